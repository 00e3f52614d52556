import json
import shutil
import sys
import textwrap

import pytest

from tests.migrate.support import LIBRARY, kernel, migrate, report, write
from tests.support import run_python, run_tileport

TILES = """
i = tl.program_id(0)
p_x = tl.make_block_ptr(x, (M, N), (N, 1), (i * B, 0), (B, B), (1, 0))
p_y = tl.make_block_ptr(y, (M, N), (N, 1), (i * B, 0), (B, B), (1, 0))
tile = tl.load(p_x, boundary_check=(0, 1))
tl.store(p_y, tile, boundary_check=(0, 1))
"""


def to_descriptors(path):
    result = report(path, "--to", "descriptors")
    assert not result["errors"] and not result["diagnostics"]
    assert "make_block_ptr" not in path.read_text()
    return result["files"][0]["kernels"][-1]


def test_hard_kernels_give_the_same_bits_under_the_hardware_model(tmp_path):
    port = shutil.copytree(LIBRARY / "tiles", tmp_path / "tiles")
    kernels = [kernel for file in report(port, "--to", "descriptors")["files"] for kernel in file["kernels"]]
    assert sum(kernel["descriptor_accesses"] for kernel in kernels) >= 15
    assert not [f for kernel in kernels for f in kernel["fallbacks"] if f["code"] == "TP299"]
    arguments = (LIBRARY / "tiles", port, "--arch", "none", "--jobs", "1", "--json")
    result = run_tileport("verify", *arguments, "--", sys.executable, LIBRARY / "drive.py")
    assert [(k["verdict"], k["bit_for_bit"]) for k in json.loads(result.stdout)["kernels"]] == [("equal", True)] * 13
    assert migrate(port, "--to", "descriptors", "--check").exit_code == 0


@pytest.mark.parametrize("in_class", [False, True])
def test_constexpr_strides_take_descriptors_in_a_class_too(in_class, tmp_path):
    body = TILES.replace("(N, 1)", "(ROW, COLUMN)")
    text = kernel(body, parameters="x, y, M, N, ROW: tl.constexpr, COLUMN: tl.constexpr, B: tl.constexpr")
    if in_class:
        text = "class Copy:\n" + textwrap.indent(f"@staticmethod\n{text.strip()}\n", "    ")
    result = to_descriptors(write(tmp_path / "k.py", text))
    assert (result["descriptor_accesses"], result["fallbacks"]) == (2, [])
    assert "`COLUMN`: 1" in result["requires"]


def test_a_launch_that_breaks_a_reported_requirement_is_rejected_by_name(tmp_path):
    result = to_descriptors(write(tmp_path / "k.py", kernel(TILES)))
    assert (result["descriptor_accesses"], result["fallbacks"]) == (2, [])
    assert "`x`, `y`: `N` elements are a multiple of 16 bytes" in result["requires"]
    script = "import torch, k; k.kernel[(1,)](torch.ones(4, 5), torch.ones(4, 5), 4, 5, B=8)"
    launch = run_python("-c", script, cwd=tmp_path, env={"TRITON_INTERPRET": "1"})
    assert "ValueError: N=5 must be a multiple of 16 bytes of x" in launch.stderr


@pytest.mark.parametrize(
    ("extra", "descriptors", "codes"),
    [
        ("first = tl.load(x)", 2, []),
        ("first = tl.load(y)", 1, ["TP311"]),
        ("tl.store(x + M, 0.0)", 1, ["TP311"]),
        ("tl.atomic_add(y + i, 1.0)", 1, ["TP311"]),
        ("tl.store(tl.load(x).to(tl.pointer_type(tl.float32)), 1.0)", 0, ["TP311"] * 2),
        ("tl.debug_barrier()", 1, ["TP311"]),
        ("v = tl.load(tl.make_block_ptr(x, (M,), (N,), (0,), (B,), (0,)), boundary_check=(0,))", 2, ["TP310"]),
        ("v = tl.load(tl.make_block_ptr(y, (M,), (N,), (0,), (B,), (0,)), boundary_check=(0,))", 1, ["TP311", "TP310"]),
        ("v = fetch(p_x)", 1, ["TP311"]),  # `x` may be `y`, which is then read back
        ("v = fetch(p_y)", 1, ["TP311"]),
    ],
)
def test_a_written_tensor_is_never_reached_both_ways(extra, descriptors, codes, tmp_path):
    helper = [kernel("return tl.load(p, boundary_check=(0, 1))", "fetch", "p")] * ("fetch" in extra)
    path = write(tmp_path / "k.py", *helper, kernel(TILES + extra))
    result = to_descriptors(path)
    assert (result["descriptor_accesses"], [fallback["code"] for fallback in result["fallbacks"]]) == (
        descriptors,
        codes,
    )
    assert ("_checked(" in path.read_text()) == bool(descriptors)
    assert "make_block_ptr" in extra or "fetch" in extra or extra in path.read_text()


def test_an_empty_extent_does_not_skip_a_pointer_store(tmp_path):
    path = write(
        tmp_path / "k.py", kernel(TILES + "tl.store(done + i, 1)", parameters="x, y, done, M, N, B: tl.constexpr")
    )
    assert to_descriptors(path)["descriptor_accesses"] == 2
    assert "return" not in path.read_text().partition("def kernel")[2]


@pytest.mark.parametrize(
    ("last_store", "descriptors", "has_exit"),
    [
        ("tl.make_block_ptr(y, (rows,), (N,), (0,), (B,), (0,)), tl.sum(total, 1), boundary_check=(0,)", 1, True),
        ("tl.make_block_ptr(y, (rows,), (N,), (0,), (B,), (0,)), tl.sum(total, 1)", 0, False),
        ("y, tl.sum(total)", 0, False),
    ],
)
def test_a_load_in_a_hot_loop_is_never_put_under_a_condition(last_store, descriptors, has_exit, tmp_path):
    body = f"""
        rows = tl.load(lengths).to(tl.int32)
        total = tl.zeros([B, B], tl.float32)
        for i in range(M):
            p_x = tl.make_block_ptr(x, (rows, N), (N, 1), (i * B, 0), (B, B), (1, 0))
            tile = tl.load(p_x, boundary_check=(0, 1))
            total += tl.dot(tile, tile)
        tl.store({last_store})
    """
    path = write(tmp_path / "k.py", kernel(body, parameters="x, y, lengths, M, N, B: tl.constexpr"))
    result = to_descriptors(path)
    assert result["descriptor_accesses"] == descriptors
    assert ("TP313" in [fallback["code"] for fallback in result["fallbacks"]]) == (not descriptors)
    assert ("if rows <= 0:" in path.read_text()) == has_exit


def test_a_kernel_that_another_file_calls_gets_no_descriptor_since_no_launch_check_would_run(tmp_path):
    write(tmp_path / "a.py", kernel(TILES, "copy"))
    write(tmp_path / "b.py", "from a import copy as move\n", kernel("move(x, y, M, N, B)"))
    (result,) = report(tmp_path, "--to", "descriptors")["files"][0]["kernels"]
    assert [fallback["code"] for fallback in result["fallbacks"]] == ["TP312"] * 2


def test_no_stride_is_required_to_be_both_1_and_a_multiple_of_16_bytes(tmp_path):
    body = """
        p_x = tl.make_block_ptr(x, (N, N), (s0, s1), (0, 0), (B, B), (1, 0))
        p_y = tl.make_block_ptr(y + tl.program_id(0) * s1, (N, N), (N, 1), (0, 0), (B, B), (1, 0))
        tl.store(p_y, tl.load(p_x, boundary_check=(0, 1)), boundary_check=(0, 1))
    """
    launch = "def run(x, y):\n    kernel[(1,)](x, y, 8, x.stride(0), x.stride(-1), 8)\n"
    path = write(tmp_path / "k.py", kernel(body, parameters="x, y, N, s0, s1, B: tl.constexpr"), launch)
    result = to_descriptors(path)
    assert result["descriptor_accesses"] == 1 and "`s1`: equal to 1" not in result["requires"]
