"""The snapshot of the corpus's verdicts, taken of a library of three functions."""

import tileport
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
UNUSABLE = """
@triton.jit
def reverse(x, y, B: tl.constexpr):
    tl.store(y + B - 1 - tl.arange(0, B), tl.load(x + tl.arange(0, B)))

@triton.jit
def rows(y, stride, B: tl.constexpr):
    tl.store(tl.make_block_ptr(y, (B, B), (stride, 1), (0, 0), (B, B), (1, 0)), 1)

def fill(y):
    rows[(1,)](y, -16, B=16)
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


def test_a_port_is_usable_unless_it_is_slow_or_rejects_a_launch(tmp_path, monkeypatch):
    (tmp_path / "ops.py").write_text(LIBRARY + UNUSABLE)
    monkeypatch.setattr(census, "fetch", lambda _: tmp_path)
    taken = census.take_census("mine")
    found = {entry.name: (entry.is_usable, entry.is_slow, entry.launches) for entry in taken.kernels}
    assert found == {
        "ticket": (False, False, ""),
        "copy": (True, False, ""),
        "reverse": (False, True, ""),
        "rows": (False, False, "break"),
    }
    assert taken.usable_share() == "usable 2 (40.0%)"
    copy = next(entry for entry in taken.kernels if entry.name == "copy")
    assert copy.added_lines == tileport.convert(tmp_path / "ops.py", kernel="copy", arch="sm_90").count("\n") - 6
    assert 0 < copy.added_with_support < copy.added_lines
