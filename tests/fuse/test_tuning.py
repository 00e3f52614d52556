"""The weights as one tile, and what the UB plan chooses: the block and the borrowed axis."""

import json
import os
import subprocess
from unittest import mock

import pytest
import torch

from tests.ascend.compiling import compiler, users_environment
from tests.fuse.calls import assert_same, outcome
from tests.fuse.support import DATA, fused, imported, npu, tileport
from tests.fuse.test_compiled import FORTY, compile_and_run
from tests.ops.interpreting import interpreted
from tileport.analysis.statements import trace_kernel
from tileport.ascend.analysis.blocks import block_literal, split_of
from tileport.ascend.analysis.signatures import Signature
from tileport.ascend.rewrite.tuning import Comparison, Cost, Tuning, notes_on_tuning
from tileport.source.kernels import find_kernels
from tileport.source.launches import find_launches
from tileport.source.modules import Project

TAPS = DATA / "taps.py"


def call(width, dim):
    torch.manual_seed(0)
    shapes = {"x": (2, dim), "state": (2, dim, width - 1), "weight": (dim, width)}
    return {name: torch.randn(shape).half() for name, shape in shapes.items()}


def changed(folder, old, new):
    assert old in TAPS.read_text()
    (path := folder / "changed.py").write_text(TAPS.read_text().replace(old, new))
    return path


@interpreted
def test_the_taps_are_one_load_of_no_more_columns_than_there_are(tmp_path):
    assert "tl.load(taps" not in fused(TAPS).read_text()
    with_a_gap = changed(tmp_path, "if WIDTH >= 4:", "if WIDTH >= 5:")  # its tests are not those of one width
    assert "tl.load(taps, live)" in fused(with_a_gap).read_text()
    with npu(3):
        for source, width in ((TAPS, 2), (TAPS, 3), (TAPS, 4), (with_a_gap, 4)):
            original, port = imported(source).update, imported(fused(source)).update
            assert_same(outcome(port, call(width, 130)), outcome(original, call(width, 130)))


@interpreted
def test_the_plan_chooses_the_block_and_the_borrowed_axis(tmp_path):
    out, settings = tmp_path / "out.py", ["WIDTH=4", "dim=512", "ssd=3", "sst=1", "swd=4"]
    with mock.patch.dict(os.environ, users_environment()):
        done = tileport("fuse", TAPS, "--out", out, "--json", *(f"--set={setting}" for setting in settings))
    (kernel,) = json.loads(done.stdout)["kernels"]
    (plan,) = kernel["plans"]
    assert kernel["block"] == {"name": "BLOCK", "size": 512, "written": True} and "BLOCK=512)" in out.read_text()
    assert plan["before"]["strided_loads"] > plan["after"]["strided_loads"] == 0
    assert plan["before"]["ub_bytes"] > plan["after"]["ub_bytes"] and not plan["worse"]
    assert "= _insert_run(" in out.read_text() and "  _store_run(" in out.read_text()
    with npu(2):
        assert_same(outcome(imported(out).update, call(4, 700)), outcome(imported(TAPS).update, call(4, 700)))
    compile_and_run(lambda: imported(out).update, call(4, 700), FORTY, set())


def test_a_worse_plan_is_said():
    before, after = Cost(100, True), Cost(200, True)
    assert "WORSE" in notes_on_tuning(Tuning([Comparison(Signature(), before, after)]))[-1]
    assert "WORSE" not in notes_on_tuning(Tuning([Comparison(Signature(), after, before)]))[-1]


@pytest.mark.parametrize(
    ("old", "new", "may_change"),
    [
        ("BLOCK=128", "BLOCK=64", True),
        ("total, live)", "total - tl.max(total), live)", False),
        ("total, live)", "tl.cumsum(total), live)", False),
        ("total, live)", "total / BLOCK, live)", False),
        ("total, live)", "total + tl.arange(0, BLOCK), live)", False),
        ("total, live)", "total + tl.program_id(1), live)", False),
        ("total, live)", "total)", False),
        ("    if WIDTH >= 4:", "    if BLOCK < 256:", False),
        ("    taps = ", "    tl.store(y + tl.program_id(1), 0.0)\n    taps = ", False),
        ("    taps = ", "    tl.atomic_add(y, 1.0)\n    taps = ", False),
        ('meta["BLOCK"]', "128", False),
        ('triton.cdiv(dim, meta["BLOCK"])', 'dim // meta["BLOCK"]', False),
        ("triton.cdiv(dim,", "triton.cdiv(dim - 1,", False),
    ],
)
def test_the_block_changes_only_if_it_just_shares_out_the_channels(tmp_path, old, new, may_change):
    (kernel,) = find_kernels(Project().open(str(changed(tmp_path, old, new))))
    trace = trace_kernel(kernel)
    split = split_of(trace, trace.parameters[-1])
    assert bool(split and block_literal(find_launches(kernel)[0], trace.parameters[-1], *split)) == may_change


@pytest.mark.parametrize(("then", "may_change"), [("pass", True), ("other[grid](y, BLOCK=128)", False)])
def test_a_block_in_a_variable_changes_only_if_its_grid_serves_no_other_launch(tmp_path, then, may_change):
    text = (
        TAPS.read_text().replace("grid = lambda meta: ", "BLOCK = 128\n    grid = ").replace('meta["BLOCK"]', "BLOCK")
    )
    (path := tmp_path / "shared.py").write_text(text.replace("BLOCK=128)", f"BLOCK=BLOCK)\n    {then}"))
    (kernel,) = find_kernels(Project().open(str(path)))
    trace = trace_kernel(kernel)
    split = split_of(trace, trace.parameters[-1])
    assert bool(block_literal(find_launches(kernel)[0], trace.parameters[-1], *split)) == may_change


@pytest.mark.parametrize(("mask", "is_padded"), [("dim > d", True), ("d - dim < 0", False)])
def test_a_store_is_padded_only_under_a_mask_that_the_compiler_keeps(tmp_path, mask, is_padded):
    path = changed(tmp_path, "row * sx + d, total, live", f"row * sx + d * sst, total, {mask}")
    text = fused(path).read_text()
    assert ("sst, total, d < dim)" in text) == ("_store_column(" in text) == is_padded


def test_the_output_imports_on_the_oldest_triton_ascend():
    code = "import runpy, sys; assert runpy.run_path(sys.argv[1])['extension'].insert_slice"
    subprocess.run([compiler().python, "-I", "-c", code, fused(TAPS)], check=True)
