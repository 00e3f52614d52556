"""The plan and the lowered form of every example, so that a diff shows what a change to the compiler did."""

import re

from scripts.stages import ROOT, SNAPSHOTS, snapshots
from tileport.ir import lowered


def test_snapshots_are_current():
    stale = [path.name for path, text in snapshots().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: python -m scripts.stages --update"


def test_the_manual_shows_the_real_grammar_and_stages():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    known = lowered.__doc__ + (SNAPSHOTS / "hard.txt").read_text(encoding="utf-8")
    listings = re.findall(r"^ *```(\w*)\n(.*?)```", page, re.MULTILINE | re.DOTALL)
    lines = [line.strip() for language, text in listings if not language for line in text.split("\n")]
    assert len(lines) > 20 and not [line for line in lines if line not in known]
