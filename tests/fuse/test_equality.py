"""A fused kernel leaves exactly the output and the state of its original, under the interpreter."""

import random

import pytest
import torch

from tests.fuse.calls import assert_same, outcome, own_call, sglang_call
from tests.fuse.support import (
    DATA,
    OWN_KERNELS,
    SGLANG_KERNEL,
    fused,
    imported,
    npu,
    sglang_file,
    sglang_function,
)
from tests.ops.conv1d_cases import reference
from tests.ops.interpreting import interpreted
from tests.support import CASES

SCHEDULES = [(1, "forward"), (3, "backward"), ("Ascend910B4", "shuffled"), (5, "shuffled")]


@pytest.mark.parametrize("name", OWN_KERNELS)
@interpreted
def test_own_kernels(name):
    calls = [
        own_call(dim=20),
        own_call(dim=20, tokens=5, layout="columns", state_dtype=torch.float32),
        own_call(dim=20, tokens=2, length=5, width=3, layout="scattered"),
        own_call(dim=3, tokens=3, length=1, width=2, dtype=torch.bfloat16, state_dtype=torch.float16),
    ]
    for call, (cores, order) in zip(calls, SCHEDULES, strict=True):
        with npu(cores, order):
            original, port = (imported(path).update for path in (DATA / f"{name}.py", fused(DATA / f"{name}.py")))
            assert_same(outcome(port, call), outcome(original, call))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"layout": "columns", "dtype": torch.float32},
        {"tokens": 2, "layout": "sliced", "width": 3},
        {"tokens": 3, "layout": "columns", "dim": 1},
        {"mode": "plain", "tokens": 6, "width": 2},
        {"mode": "speculative", "tokens": 3},
        {"mode": "speculative", "tokens": 4, "width": 2, "layout": "columns"},
        {"mode": "past_the_last_line"},
        {"mode": "windows", "tokens": 3},
        {"mode": "shared_windows", "tokens": 3},
        {"mode": "tree", "tokens": 4, "dim": 200},
        {"tokens": 2, "dtype": torch.bfloat16, "state_dtype": torch.float16},
        {"tokens": 2, "state_dtype": torch.float32},
    ],
    ids=str,
)
@interpreted
def test_sglang(settings):
    call = sglang_call(**settings)
    with npu(*random.Random(str(settings)).choice(SCHEDULES)):
        paths = sglang_file(), fused(sglang_file(), SGLANG_KERNEL)
        original, port = (sglang_function(path, "causal_conv1d_update") for path in paths)
        assert_same(outcome(port, call), outcome(original, call))


@interpreted
def test_sglang_against_pytorch_with_one_program_for_each_core():
    call = sglang_call(tokens=2, dim=17 * 256, dtype=torch.float32)
    state = call["conv_state"].clone()
    expected = reference(call["x"], state, call["weight"], call["bias"], "silu", None, call["conv_state_indices"], "")
    for chip, cores in (("Ascend910B4", 40), ("Ascend910B1", 48)):
        with npu(chip) as launches:
            result = outcome(sglang_function(fused(sglang_file(), SGLANG_KERNEL), "causal_conv1d_update"), call)
        assert [grid for _, grid, _ in launches] == [(cores,)]
        torch.testing.assert_close(result["out"], expected[[0, 2]].float())
        assert torch.equal(result["conv_state"].as_strided(state.shape, state.stride()), state)


@interpreted
def test_sglang_prefill():
    """Its kernel joins at a length that only the run knows, inside run-time branches."""
    from tests.ops.conv1d_cases import laid_out

    lengths = [1, 2, 11, 3]
    call = {
        "x": torch.randn(sum(lengths), 20).T,
        "weight": torch.randn(20, 4),
        "bias": torch.randn(20),
        "conv_states": laid_out("channels", 6, 20, 3, torch.float32),
        "query_start_loc": torch.tensor([0, *lengths]).cumsum(0).int(),
        "seq_lens_cpu": lengths,
        "cache_indices": torch.tensor([4, 0, 2, 5], dtype=torch.int32),
        "has_initial_state": torch.tensor([True, False, True, True]),
    }
    with npu(3):
        original, port = (
            sglang_function(path, "_causal_conv1d_fn_triton") for path in (sglang_file(), fused(sglang_file()))
        )
        assert_same(outcome(port, call), outcome(original, call))


@interpreted
def test_fla_with_block_pointers():
    from benchmarks.corpus import fetch

    source, name = fetch("fla-core") / "fla/modules/conv/triton/kernels.py", "causal_conv1d_update_kernel"
    flags = {"USE_INITIAL_STATE": True, "HAS_WEIGHT": True, "HAS_BIAS": False, "HAS_RESIDUAL": False}

    def launcher(path, grid, **sizes):
        def update(x, cache, weight):
            y, width = torch.zeros_like(x), weight.shape[1]
            arguments = x, cache, None, y, weight, None, 20, 1, 20, 1, 20, width, 8, 4, "silu"
            sglang_function(path, name)[grid](*arguments, **flags, **sizes)
            return y

        return update

    for width in (2, 3, 4):
        call = {"x": torch.randn(2, 20), "cache": torch.randn(2, 20, width), "weight": torch.randn(20, width)}
        with npu():
            port = launcher(fused(source, name), (4,), grid_0=3, grid_1=2, grid_2=1)
            assert_same(outcome(port, call), outcome(launcher(source, (3, 2)), call))


@interpreted
def test_a_kernel_that_is_launched_under_another_name():
    source = CASES / "negative_offset_conv.py"
    with npu(2) as launches:
        original, port = imported(source), imported(fused(source))
        for size in original.SIZES:
            expected = original.run(original.negative_offset_conv_kernel, "cpu", size)
            assert_same(port.run(port.negative_offset_conv_kernel, "cpu", size), expected)
            assert launches[-1][1] == (min(2, size[0]),)
