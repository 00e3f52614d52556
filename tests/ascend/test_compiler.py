import sys
from pathlib import Path

import pytest
import torch

from tests.ascend.compiling import compiler
from tests.ascend.planned import run_planned
from tests.support import run_python
from tileport.ascend.toolchain.compiler import AscendCompileError, AscendCompiler
from tileport.backends.ascend import CHIPS, DEFAULT_CHIP
from tileport.errors import InputError

KERNELS = Path(__file__).parent / "data" / "kernels.py"
PLAIN = {"source": "*fp32", "target": "*fp32", "n": "i32"}
INDEXED = {"source": "*fp32", "indices": "*i32", "target": "*fp32"}


def accesses(name, signature, **constants):
    found = compiler().compile(KERNELS, name, signature, {"BLOCK": 64, **constants}).scalar_accesses
    lines = KERNELS.read_text().splitlines()
    assert all(access.file == KERNELS and f"tl.{access.kind}(" in lines[access.line - 1] for access in found)
    return [(access.kind, access.parameter, access.per_element) for access in found]


def test_plan_of_a_kernel_whose_module_cannot_be_imported():
    compiled = compiler().compile(KERNELS, "scale", PLAIN, {"BLOCK": 1000})
    assert compiled.parameters == ("source", "target", "n")
    assert compiled.scalar_accesses == ()
    assert {(buffer.shape, buffer.element, buffer.bytes) for buffer in compiled.plan.buffers} == {
        ((1000,), "f32", 4000)
    }
    assert 4000 <= compiled.plan.bytes <= 16000
    source, target = torch.randn(1500), torch.zeros(1600)
    run_planned(compiled, {"source": source, "target": target, "n": 1500}, 2, DEFAULT_CHIP.ub_bytes)
    assert torch.equal(target, torch.cat([2 * source, torch.zeros(100)]))


@pytest.mark.parametrize("chip", ["Ascend910B1", "Ascend910B4", "Ascend910_9382", "Ascend910_9589", "Ascend950PR_9599"])
def test_the_planner_overflows_where_the_table_says(chip):
    size = CHIPS[chip].ub_bytes
    fits, over = (
        compiler().compile(KERNELS, "scale", PLAIN, {"BLOCK": n // 4}, CHIPS[chip]) for n in (size, size + 1024)
    )
    assert (fits.plan.overflow, fits.plan.bytes) == (False, size)
    assert (over.plan.overflow, over.plan.bytes, over.planned_ir) == (True, size + 1024, None)


def test_scalar_accesses():
    assert accesses("gather_wrapped", PLAIN) == [("load", "source", True)]
    assert accesses("scatter", INDEXED) == [("store", "target", True)]
    assert accesses("gather_rows", INDEXED, ROWS=4) == []
    looped = accesses("gather_in_loop", INDEXED | {"steps": "i32"})
    assert looped == [("load", "source", True), ("load", "indices", False)]


def test_the_compiler_gets_a_flat_transpose_wrong():
    """Why the conv1d kernel loads such a tile in two dimensions. If this fails, the compiler has been mended."""
    compiled = compiler().compile(KERNELS, "transpose_flat_tile", PLAIN, {"BLOCK": 64})
    source, target = torch.randn(192), torch.zeros(192)
    run_planned(compiled, {"source": source, "target": target, "n": 192}, 1, DEFAULT_CHIP.ub_bytes)
    assert not torch.equal(target, source.reshape(64, 3).T.flatten())


@pytest.mark.parametrize(
    ("name", "signature", "constants", "message"),
    [
        ("mismatched_slice", {"source": "*fp32", "target": "*fp16"}, {"BLOCK": 64}, "Assertion"),  # aborts the worker
        ("absent", {}, {}, "does not define absent"),
        ("scale", PLAIN, {}, "needs a type or a value for BLOCK"),
        ("scale", PLAIN, {"BLOCK": 8, "BLOK": 8}, "has no parameter BLOK"),
        ("scale", PLAIN | {"source": "i32"}, {"BLOCK": 8}, "tl.load"),
    ],
)
def test_rejected_kernel(name, signature, constants, message):
    with pytest.raises(AscendCompileError, match=message):
        compiler().compile(KERNELS, name, signature, constants)


def test_missing_tools(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="does not have triton-ascend"):
        AscendCompiler.find(sys.executable, compiler().planner).compile(KERNELS, "scale", PLAIN, {"BLOCK": 8})
    with pytest.raises(InputError, match="cannot run the Python"):
        AscendCompiler.find(tmp_path / "python")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="comes with CANN"):
        AscendCompiler.find()


def test_needs_neither_torch_nor_triton():
    code = "import sys, tileport.ascend.toolchain.compiler; assert not {'torch', 'triton'} & set(sys.modules)"
    done = run_python("-c", code)
    assert done.returncode == 0, done.stderr
