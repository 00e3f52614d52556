"""Plans a call as the operator does, without launching it."""

from contextlib import contextmanager
from unittest import mock

import torch

from tests.ascend.compiling import compile_launch
from tests.ascend.planned import run_planned
from tests.ops import engine_cases
from tileport.ascend.toolchain.simulation import simulated_npu
from tileport.ops._conv1d import ascend_plan, engine_update
from tileport.ops._conv1d.ascend_budget import ub_bytes
from tileport.ops._conv1d.contract import Operand, checked_call

TENSORS = ("x", "conv_state", "weight", "bias", "cache_seqlens", "conv_state_indices")


def call_of(arguments):
    tensors = [arguments[name] for name in TENSORS]
    operands = [
        None if t is None else Operand(tuple(t.shape), t.stride(), t.dtype, t.device, t.data_ptr() % 16 == 0)
        for t in tensors
    ]
    return checked_call(operands, bool(arguments["activation"]), arguments["repeats"])


def kernel_arguments(launch, call, arguments):
    """Every argument of the kernel by name, with an output full of NaN."""
    tensors = [arguments[name] for name in TENSORS]
    tensors = [t.contiguous() if position in launch.copies else t for position, t in enumerate(tensors)]
    out = torch.empty_strided(call.out.shape, call.out.strides, dtype=call.out.dtype).fill_(torch.nan)
    return dict(zip(launch.kernel.arg_names, [*tensors, out, None], strict=False)) | launch.arguments


@contextmanager
def planned_by(plan, run):
    """In this block a drop-in plans with `plan`, and gives `run` the launch and the kernel's arguments by name."""

    def launcher(call, backend):
        launch = plan(call)
        names = launch.kernel.arg_names
        launch.start = lambda *tensors: run(launch, dict(zip(names, tensors, strict=False)) | launch.arguments)
        return launch

    uncached = engine_update._prepare.__wrapped__
    with mock.patch.multiple(engine_update, launcher=launcher, _prepare=uncached):
        yield


def largest_tile(call, chip):
    """As for a batch so large that only UB limits the tile."""
    direct, copies = ascend_plan.without_gathers(call)
    for tiling in ascend_plan.tilings(direct, chip):
        if ub_bytes(tiling) <= chip.ub_bytes:
            return ascend_plan.launch_in_ub(direct, chip, tiling, copies)
    return ascend_plan.plan(call, chip)


def check_planned(case, chip):
    """Compile a drop-in's call for Ascend at its largest tile, and run the planned code against the reference."""

    def plan(call):
        with simulated_npu(chip):  # for the import of the slice operations
            return largest_tile(call, chip)

    def run(launch, named):
        compiled = compile_launch(launch.kernel, named, chip)
        assert not compiled.plan.overflow
        assert not any(access.per_element for access in compiled.scalar_accesses)
        run_planned(compiled, named, launch.programs, chip.ub_bytes)

    with planned_by(plan, run):
        # The compiler multiplies bf16 in fp32, and does not round the product.
        engine_cases.check(case.engine, case.arguments(), products=(torch.float32, torch.float16))
