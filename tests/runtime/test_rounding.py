"""What a run on the card reads from a kernel's IR, to set its tolerance."""

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from tileport.harness.comparison import compare
from tileport.harness.expectation import Expectation
from tileport.harness.outcomes import Reference
from tileport.harness.rounding import has_narrow_sum, narrowest_step, reorderable_operations
from tileport.harness.staging import Buffer
from tileport.harness.tolerances import by_storage


@triton.jit
def kernel(x_ptr, out_ptr, WORK: tl.constexpr):
    cells = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    x = tl.load(x_ptr + cells).to(tl.float32)
    if WORK == "max":
        x -= tl.max(x)
    elif WORK == "integer sum":
        x *= tl.sum(cells)
    elif WORK == "sum":
        x /= tl.sum(x)
    elif WORK == "rounded sum":
        x /= tl.sum(x).to(tl.bfloat16).to(tl.float32)
    elif WORK == "bf16 sum":
        x /= tl.sum(x.to(tl.bfloat16))
    elif WORK == "cumsum":
        x = tl.cumsum(x, 0)
    elif WORK == "tf32 dot":
        x = tl.dot(x, x)
    elif WORK == "fp16 dot":
        x = tl.dot((x + 1).to(tl.float16), (x + 2).to(tl.float16))
    elif WORK == "atomic":
        tl.atomic_add(x_ptr + cells, x)
    tl.store(out_ptr + cells, x + 1)


@pytest.mark.parametrize(
    ("work", "operations", "step"),
    [
        ("max", [], 0),
        ("integer sum", [], 0),
        ("sum", ["reduction"], 0),
        ("rounded sum", ["reduction"], 2**-7),
        ("bf16 sum", ["reduction"], 2**-7),
        ("cumsum", ["scan"], 0),
        ("tf32 dot", ["dot"], 2**-10),
        ("fp16 dot", ["dot"], 2**-10),
        ("atomic", ["atomic add"], 0),
    ],
)
def test_only_float_sums_allow_a_tolerance_and_only_intermediate_rounding_widens_it(work, operations, step):
    signature = {"x_ptr": "*fp32", "out_ptr": "*bf16", "WORK": "constexpr"}
    source = triton.compiler.ASTSource(kernel, signature, {"WORK": work})
    ir = triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ttir"]
    assert (reorderable_operations(ir), narrowest_step(ir)) == (operations, step)
    assert has_narrow_sum(ir) == (work == "bf16 sum")


@pytest.mark.parametrize(("error", "is_rounding"), [(1e-6, True), (1e-4, False)])
def test_the_zeros_of_a_sparse_output_do_not_change_the_tolerance(error, is_rounding):
    ours = torch.tensor([0.5, 0.005] + [0.0] * 9998)
    theirs = ours.clone()
    theirs[1] += error
    allowed, _ = by_storage(Reference(True, ["reduction"]))(0, ours, ours >= 0)
    assert bool(((ours - theirs).abs() <= allowed).all()) == is_rounding


@pytest.mark.parametrize(
    ("operation", "neighbour", "verdict"),
    [("atomic add", 0x7FFF, "equal"), ("atomic add", 0, "different"), ("reduction", 0x7FFF, "different")],
)
def test_only_an_atomic_add_may_turn_an_unwritten_nan_into_another(operation, neighbour, verdict):
    ours, theirs = (torch.tensor([0x3F80, bits], dtype=torch.int16).view(torch.uint8) for bits in (0x7FC1, neighbour))
    written = torch.tensor([True, True, False, False])
    buffer = Buffer(theirs, 0, 4, {"x": theirs.view(torch.bfloat16)})
    outcome = compare([buffer], Expectation([ours], [ours], [written]), Reference(True, [operation]), [written])
    assert outcome.verdict == verdict
