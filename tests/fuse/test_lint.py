"""`check --target ascend`."""

import json
import re
import sys

import pytest

from tests.ascend.compiling import compiler
from tests.fuse.support import DATA, SGLANG_KERNEL, fused, sglang_file, tileport
from tileport.ascend.toolchain.reports import read_transfers
from tileport.harness.recording import RecordedLaunch, Recording

FINDINGS = DATA / "findings.py"
TILES = """\
import triton
import triton.language as tl

@triton.jit
def add(x, z, y, BLOCK: tl.constexpr):
    {comment}
    i = tl.arange(0, BLOCK)
    a = tl.load(x + i)
    b = tl.load(z + i)
    tl.store(y + i, a + b)
"""


def check(path, *options):
    done = tileport("check", "--target", "ascend", "--json", path, *options)
    return done.exit_code, json.loads(done.stdout).get("diagnostics")


def tiles(folder, settings):
    (path := folder / "tiles.py").write_text(TILES.format(comment=f"# tileport: compile {settings}"))
    return path


def test_each_finding_is_on_its_line_and_nowhere_else():
    lines = enumerate(FINDINGS.read_text().splitlines(), 1)
    expected = [(number, code) for number, line in lines for code in re.findall(r"# (TP\d+)", line)]
    status, found = check(FINDINGS)
    assert (status, [(one["line"], one["code"]) for one in found]) == (1, expected)
    assert {code for _, code in expected} >= {f"TP50{number}" for number in range(1, 9)}


def test_the_compiler_keeps_and_drops_the_masks_that_the_lint_says():
    types = {"x": "*fp16", "y": "*fp16", "n": "i32"}
    linalg, _ = compiler().lower(FINDINGS, "kept_and_dropped_masks", types, {})
    loads = [transfer for transfer in read_transfers(linalg, ()) if not transfer.writes]
    assert [transfer.skips_start for transfer in loads[:4]] == [True, False, False, False]


def test_sizes_come_from_settings_host_variables_and_recordings(tmp_path):
    path = tiles(tmp_path, "")
    path.write_text(TILES.format(comment="") + "def run(x, n):\n    add[(1,)](x, x, x, triton.next_power_of_2(n))\n")
    assert check(path) == (0, [])
    for setting in ("BLOCK=65536", "n=40000"):
        assert [one["code"] for one in check(path, "--set", setting)[1]] == ["TP505"]
    recording, tensor = Recording(tmp_path / "recording"), {"type": "tensor", "dtype": "torch.float32"}
    recording.create()
    recording.add_launch("one", RecordedLaunch("", "add", ["x", "z", "y", "BLOCK"], [1, 1, 1], [tensor] * 3 + [32768]))
    assert check(path, "--replay", recording.folder)[0] == 1
    assert check(path, "--replay", recording.folder, "--set", "x=*fp16", "--set", "z=*fp16")[0] == 0
    for bad in (["--set", "BLOK=1"], ["--set", "BLOCK=big"], ["--replay", tmp_path]):
        assert check(path, *bad)[0] == 2
    assert tileport("check", path, "--set", "BLOCK=1").exit_code == 2


def test_fuse_clears_the_findings_in_sglang():
    def codes(path):
        text = path.read_text()
        start, end = (
            text[: text.index(mark)].count("\n") for mark in (f"def {SGLANG_KERNEL}", "    if unsqueeze:\n        out")
        )
        return {one["code"] for one in check(path)[1] if start < one["line"] <= end}

    assert codes(sglang_file()) == {"TP501", "TP508", "TP510"}
    assert codes(fused(sglang_file(), SGLANG_KERNEL)) == set()


def test_the_budget_is_that_of_the_named_chip(tmp_path):
    path = tiles(tmp_path, "x=*fp32 z=*fp32 BLOCK=28672")
    assert check(path, "--arch", "Ascend910B4")[0] == 1
    assert check(path, "--arch", "Ascend950PR_9599") == (0, [])


@pytest.mark.parametrize("settings", ["BLOK=1", "BLOCK=big", "x=*f16", "BLOCK"])
def test_a_bad_comment_is_bad_input(tmp_path, settings):
    assert check(tiles(tmp_path, settings))[0] == 2


@pytest.mark.parametrize(("block", "code"), [(24576, "TP509"), (24832, "TP505")])
def test_the_planner_agrees_with_the_sum_at_the_limit(tmp_path, request, block, code):
    path = tiles(tmp_path, f"x=*fp32 z=*fp32 y=*fp32 BLOCK={block}")
    summed = check(path)[0]
    request.getfixturevalue("with_compiler")
    status, (plan,) = check(path, "--arch", "Ascend910B3")
    assert (status, plan["code"]) == (summed, code)
    assert f"{block * 8:,}" in plan["message"] and "Ascend910B3" in plan["message"] and "guessed" not in plan["message"]


def test_plan_of_a_fused_kernel(tmp_path, with_compiler):
    text = fused(DATA / "by_column.py").read_text()
    comment = "    # tileport: compile N=1 SIZE=3 K=4 PAD=4 BD=256\n    # As in"
    (path := tmp_path / "fused.py").write_text(text.replace("    # As in", comment))
    status, (plan,) = check(path)
    assert (status, plan["code"]) == (0, "TP509") and "Slots=*i32" in plan["message"]


def test_what_keeps_the_planner_from_running_is_said(tmp_path, with_compiler, monkeypatch):
    status, (advice,) = check(tiles(tmp_path, ""))
    assert (status, advice["code"]) == (0, "TP511") and "BLOCK" in advice["message"]
    monkeypatch.setenv("TILEPORT_ASCEND_PYTHON", sys.executable)
    assert check(tiles(tmp_path, "BLOCK=64"))[0] == 2
    monkeypatch.delenv("TILEPORT_ASCEND_PYTHON")
    status, found = check(tiles(tmp_path, "BLOCK=65536"))
    assert (status, [one["code"] for one in found]) == (1, ["TP511", "TP505"])
