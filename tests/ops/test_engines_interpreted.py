"""The drop-ins on both back ends against the reference, on CPU tensors."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace

import pytest
import torch

from tests.ops.conv1d_cases import copied
from tests.ops.engine_cases import UPDATES, EngineCase, check, check_traced, random_engine_cases
from tests.ops.interpreting import interpreted
from tileport.ascend.toolchain.simulation import simulated_npu
from tileport.backends.ascend import DEFAULT_CHIP
from tileport.runtime.model import hardware_model

both_backends = pytest.mark.parametrize("backend", ["cuda", "ascend"])
CHOSEN = [
    EngineCase("vllm", batch=1, tokens=2, width=7, spare=1, packed=True, state_layout="columns"),
    EngineCase("vllm", batch=2, tokens=18, packed=True, speculative=True),
    EngineCase("vllm", tokens=3, spare=1, packed=True, speculative=True, state_layout="columns", out="scattered"),
    EngineCase("sglang", batch=1, tokens=6, tree=True, windows="dense", x_layout="columns", dtype=torch.bfloat16),
    EngineCase("sglang", batch=1, tokens=17, width=3, windows="overlapping", state_layout="columns"),
]


def on(backend):
    return simulated_npu(replace(DEFAULT_CHIP, vector_cores=2), "backward") if backend == "ascend" else nullcontext()


@contextmanager
def under_model(backend):
    """The model adds checks of bounds, and of races between programs."""
    with hardware_model(), on(backend):
        yield


@both_backends
@pytest.mark.parametrize("case", CHOSEN + [one for name in UPDATES for one in random_engine_cases(name, 3, 4)], ids=str)
@interpreted
def test_options_in_combination(backend, case):
    with under_model(backend):
        check(case.engine, case.arguments())


@both_backends
@interpreted
def test_a_sequence_that_points_outside_a_tensor_is_left_alone(backend):
    arguments = EngineCase(batch=6, tokens=2, packed=True, speculative=True).arguments()
    arguments["conv_state_indices"] = torch.tensor([1, 2, 3, 9, 5, 6])
    arguments["num_accepted_tokens"] = torch.tensor([1, 0, 3, 1, 1, 1])
    arguments["query_start_loc"] = torch.tensor([-1, 1, 3, 5, 7, 11, 13])
    before = {name: copied(value) for name, value in arguments.items()}
    with under_model(backend):
        UPDATES["vllm"](**arguments)
    assert all(torch.equal(arguments[name], before[name]) for name in ("x", "conv_state"))


@both_backends
@interpreted
def test_index_times_stride_past_int32(backend):
    """Row 2 starts 2**31 elements in. Only the pages that are touched take memory."""
    arguments = EngineCase("sglang", batch=1, tokens=2, windows="dense").arguments()
    arguments["conv_state_indices"] = arguments["intermediate_state_indices"] = torch.tensor([2], dtype=torch.int32)
    near = {"conv_state": arguments["conv_state"][:3], "intermediate_conv_window": torch.ones(3, 2, 40, 3).half()}
    far = {n: t.new_empty_strided(t.shape, (2**30, *t.stride()[1:])).copy_(t) for n, t in near.items()}
    with on(backend):
        assert torch.equal(UPDATES["sglang"](**arguments | far), UPDATES["sglang"](**arguments | near))
    torch.testing.assert_close(far, near, rtol=0, atol=0)


@pytest.mark.parametrize(
    "case",
    [
        EngineCase(batch=0, indices=None),
        EngineCase(batch=0, tokens=2, packed=True, spare=1),
        EngineCase("sglang", dim=0),
    ],
    ids=str,
)
@interpreted
def test_empty_inputs(case):
    arguments = replace(case, indices=None).arguments()
    if case.packed:
        arguments["conv_state_indices"] = torch.zeros(0, dtype=torch.int32)
    before = arguments["x"].clone()
    assert torch.equal(UPDATES[case.engine](**arguments), before)


@interpreted
def test_vllm_needs_no_indices_and_then_has_no_null_block():
    check("vllm", EngineCase(batch=2, indices=None).arguments())


@interpreted
def test_autograd_sees_that_x_changed():
    arguments = EngineCase(batch=1).arguments()
    product = (arguments["x"] * torch.ones(1, requires_grad=True)).sum()
    UPDATES["vllm"](**arguments)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


@pytest.mark.parametrize(
    "case",
    [EngineCase(tokens=2, packed=True, speculative=True), EngineCase("sglang", tokens=2, windows="overlapping")],
    ids=str,
)
@interpreted
def test_traces_as_one_graph(case):
    check_traced(case, "aot_eager", "cpu")
