"""The plan and the lowered form of every example, so that a diff shows what a change to the compiler did."""

from scripts.stages import snapshots


def test_snapshots_are_current():
    stale = [path.name for path, text in snapshots().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: python -m scripts.stages --update"
