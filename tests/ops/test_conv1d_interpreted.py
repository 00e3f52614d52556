"""Both back ends against the reference, on CPU tensors."""

import functools
import itertools
from dataclasses import replace

import pytest
import torch

from tests.ops.conv1d_cases import Case, check, check_far_row, check_traced, random_cases
from tests.ops.interpreting import interpreted
from tileport.ascend.toolchain.simulation import simulated_npu
from tileport.backends.ascend import CHIPS, DEFAULT_CHIP
from tileport.ops import causal_conv1d_update
from tileport.runtime.model import hardware_model

both_backends = pytest.mark.parametrize("backend", ["cuda", "ascend"])
REPEATED = (2, 5, 2, -1, 2, 5)


def on(backend):
    return functools.partial(causal_conv1d_update, backend=backend)


def check_under_model(backend, case, chip=DEFAULT_CHIP, order="forward"):
    """The model adds checks of bounds, and of races between programs."""
    with hardware_model(), simulated_npu(chip, order):
        check(on(backend), case.arguments())


@both_backends
@pytest.mark.parametrize("case", random_cases(seed=0, count=40), ids=str)
@interpreted
def test_options_in_combination(backend, case):
    check_under_model(backend, case)


@both_backends
@pytest.mark.parametrize("activation", [None, "silu"])
@pytest.mark.parametrize(("width", "length", "tokens"), [(2, 1, 1), (3, 2, 5), (4, 3, 3), (4, 8, 2), (6, 5, 1)])
@interpreted
def test_shapes_with_repeated_and_unique_indices(backend, activation, width, length, tokens):
    case = Case(dim=19, width=width, length=length, tokens=tokens, activation=activation, repeats="serial")
    for indices in [(1, 0), (3, 3)]:
        check_under_model(backend, replace(case, indices=indices))


@pytest.mark.parametrize("order", ["forward", "backward", "shuffled"])
@pytest.mark.parametrize("cores", [1, 3, 40, 48])
@interpreted
def test_ascend_at_any_core_count_and_order(cores, order):
    case = Case(dim=600, tokens=2, indices=REPEATED, repeats="last" if cores == 3 else "serial", circular=cores == 40)
    check_under_model("ascend", case, replace(DEFAULT_CHIP, vector_cores=cores), order)


@pytest.mark.parametrize("repeats", ["serial", "last"])
@interpreted
def test_cuda_in_any_order(repeats):
    check_under_model("cuda", Case(dim=300, indices=REPEATED, repeats=repeats), order="backward")


@both_backends
@pytest.mark.parametrize("circular", [False, True])
@pytest.mark.parametrize("repeats", ["serial", "last"])
@interpreted
def test_state_too_long_for_the_chip(backend, circular, repeats):
    small = replace(CHIPS["Ascend910B3"], vector_cores=2, ub_bytes=1024)
    for length, tokens in [(21, 6), (9, 20)]:
        case = Case(dim=35, length=length, tokens=tokens, circular=circular, indices=(2, -1, 2), repeats=repeats)
        check_under_model(backend, case, small, "backward")


@both_backends
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@interpreted
def test_plain_interpreter_needs_no_set_up(backend, dtype):
    for length in (3, 12):
        check(on(backend), Case(dtype=dtype, length=length, indices=(1, 9, 1), repeats="serial").arguments())


@both_backends
@interpreted
def test_repeats_far_apart(backend):
    """The rows that share a state lie in different blocks of the scan."""
    indices = [-1] * 270
    indices[3] = indices[140] = indices[269] = 5
    check(on(backend), Case(dim=2, width=2, length=1, indices=tuple(indices), repeats="serial").arguments())


@interpreted
def test_large_batch_counts_its_indices_first():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tileport.ops._conv1d.cuda_plan._MOST_SCANNED", 4)
        for repeats, length in [("serial", 3), ("last", 9)]:
            check_under_model("cuda", Case(indices=(*REPEATED, 99), repeats=repeats, length=length))


@both_backends
@pytest.mark.parametrize("length", [3, 12])
@interpreted
def test_index_times_stride_past_int32(backend, length):
    check_far_row(on(backend), length, "cpu")


@both_backends
@interpreted
def test_index_past_int32_is_padding(backend):
    case = Case(indices=(2**32 + 1, 1, -(2**32) + 1), integers=torch.int64, repeats="serial")
    check_under_model(backend, case)


@both_backends
@interpreted
def test_padding_gives_zeros_even_for_nan_tokens(backend):
    for length in (3, 12):
        arguments = Case(indices=(-1, 7), length=length, tokens=5).arguments()
        arguments["x"].fill_(torch.nan)
        assert not on(backend)(**arguments).any()


@both_backends
@interpreted
def test_broadcast_inputs(backend):
    arguments = Case(tokens=2, repeats="serial", circular=True).arguments()
    for name in ("x", "weight", "bias", "cache_seqlens", "conv_state_indices"):
        arguments[name] = arguments[name].as_strided(arguments[name].shape, [0] * arguments[name].dim())
    check(on(backend), arguments)


@both_backends
@interpreted
def test_empty_inputs(backend):
    for batch, dim, tokens in itertools.permutations((0, 2, 3)):
        state = torch.ones(batch, dim, 3)
        assert on(backend)(torch.ones(batch, dim, tokens), state, torch.ones(dim, 4)).shape == (batch, dim, tokens)
        assert state.all()
    indices = torch.tensor([0, -1])
    out = on(backend)(torch.ones(2, 3), torch.ones(0, 3, 3), torch.ones(3, 4), conv_state_indices=indices)
    assert not out.any()


@interpreted
def test_error_policy_raises_before_the_state_is_touched():
    arguments = Case(indices=(-1, 4, -1, 4), repeats="error").arguments()
    before = arguments["conv_state"].clone()
    with pytest.raises(ValueError, match="repeats the index 4"):
        causal_conv1d_update(**arguments)
    assert torch.equal(arguments["conv_state"], before)


@interpreted
def test_autograd_sees_that_the_state_changed():
    state = torch.ones(1, 2, 3)
    product = (state * torch.ones(3, requires_grad=True)).sum()
    causal_conv1d_update(torch.ones(1, 2), state, torch.ones(2, 4))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


@interpreted
def test_inference_mode():
    with torch.inference_mode():
        check(causal_conv1d_update, Case().arguments())


@interpreted
def test_traces_as_one_graph():
    check_traced("aot_eager", "cpu")
