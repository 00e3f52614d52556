"""The snapshot of the corpus's verdicts, taken of a library of three functions."""

from benchmarks import census, verdicts

LIBRARY = """\
import triton
import triton.language as tl

@triton.jit
def fetch(x, B: tl.constexpr):
    return tl.load(x + tl.arange(0, B))

@triton.jit
def ticket(counter, out):
    tl.store(out, tl.atomic_add(counter, 1))

@triton.jit
def copy(x, y, B: tl.constexpr):
    tl.store(y + tl.arange(0, B), fetch(x, B))
"""


def test_a_package_replaces_only_its_own_lines(tmp_path, monkeypatch):
    (tmp_path / "ops.py").write_text(LIBRARY)
    monkeypatch.setattr(census, "fetch", lambda _: tmp_path)
    snapshot, header = tmp_path / "verdicts.tsv", list(verdicts.Row._fields)
    other, stale = ([library, "old.py", "gone", "1", "ported", "-", "tile=1"] for library in ("other", "mine"))
    snapshot.write_text("".join("\t".join(row) + "\n" for row in (header, stale, other)))
    taken = census.take_census("mine")
    verdicts.update(snapshot, "mine", taken)
    assert [line.split("\t") for line in snapshot.read_text().splitlines()] == [
        header,
        ["mine", "ops.py", "copy", "13", "ported", "-", "tile=2"],
        ["mine", "ops.py", "fetch", "5", "helper ported", "-", "-"],
        ["mine", "ops.py", "ticket", "9", "refused", "TP104", "-"],
        other,
    ]
    assert taken.portable_share().endswith("3, portable 2 (66.7%)")
