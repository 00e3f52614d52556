"""The output of fuse through the real lowering and UB planner. The planned code is then run against the source."""

import pytest
import torch

from tests.ascend.compiling import compile_launch
from tests.ascend.planned import run_planned
from tests.fuse.calls import outcome, own_call, sglang_call
from tests.fuse.support import DATA, OWN_KERNELS, SGLANG_KERNEL, fused, imported, npu, sglang_file, sglang_function
from tests.ops.conv1d_cases import copied, whole_storage
from tests.ops.interpreting import interpreted
from tileport.backends.ascend import CHIPS

FORTY, FORTY_EIGHT = "Ascend910B3", "Ascend910B1"


def compile_and_run(load, call, chip, indices, executes=True):
    with npu(chip) as launches:
        outcome(load(), call)
        kernel, grid, arguments = launches[-1]
        compiled = compile_launch(kernel, arguments, CHIPS[chip])
        assert not compiled.plan.overflow
        assert compiled.plan.bytes <= CHIPS[chip].ub_bytes
        assert {access.parameter for access in compiled.scalar_accesses} <= indices
        assert not any(access.per_element for access in compiled.scalar_accesses)
        assert "tensor.insert_slice" in compiled.linalg
        if not executes:
            return
        expected, planned = ({name: copied(value) for name, value in arguments.items()} for _ in range(2))
        kernel[grid](**expected)
    run_planned(compiled, planned, 2, CHIPS[chip].ub_bytes)
    for name, tensor in expected.items():
        if isinstance(tensor, torch.Tensor):
            tolerance = 0 if "state" in name.lower() or name in ("cache", "S") else 1e-2
            actual, wanted = whole_storage(planned[name]), whole_storage(tensor)
            torch.testing.assert_close(actual, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)


@pytest.mark.parametrize(
    ("chip", "settings"),
    [
        *((chip, {"layout": layout}) for chip in (FORTY, FORTY_EIGHT) for layout in ("channels", "columns")),
        (FORTY, {"layout": "columns", "tokens": 4}),
        (FORTY_EIGHT, {"layout": "columns", "dtype": torch.float32}),
        (FORTY_EIGHT, {"mode": "plain", "tokens": 5, "width": 2, "dtype": torch.bfloat16}),
        (FORTY, {"mode": "speculative", "tokens": 3}),
        (FORTY_EIGHT, {"mode": "past_the_last_line"}),
        (FORTY, {"mode": "windows", "tokens": 3}),
        (FORTY_EIGHT, {"mode": "tree", "tokens": 4, "dim": 200}),
    ],
    ids=str,
)
@interpreted
def test_sglang(chip, settings):
    compile_and_run(
        lambda: sglang_function(fused(sglang_file(), SGLANG_KERNEL), "causal_conv1d_update"),
        sglang_call(**settings),
        chip,
        {"conv_state_indices_ptr", "num_accept_tokens_ptr", "intermediate_state_indices_ptr"},
        executes=settings.get("mode") != "tree",  # its reductions to a scalar are beyond the executor
    )


@pytest.mark.parametrize("name", OWN_KERNELS)
@pytest.mark.parametrize(
    ("chip", "settings"),
    [(FORTY, {"layout": "columns"}), (FORTY_EIGHT, {"tokens": 2, "length": 5, "width": 3})],
    ids=str,
)
@interpreted
def test_own_kernels(name, chip, settings):
    call = own_call(dim=150, block=128, **settings)
    compile_and_run(
        lambda: imported(fused(DATA / f"{name}.py")).update, call, chip, {"slots_ptr", "lines", "Slots", "slots"}
    )
