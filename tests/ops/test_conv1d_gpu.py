"""What only a card shows: races between threads, graphs, synchronisation."""

from dataclasses import replace

import pytest
import torch

from tests.ops.conv1d_cases import Case, check, check_far_row, check_traced, random_cases
from tileport.ops import causal_conv1d_update

pytestmark = pytest.mark.gpu


def crowded(batch):
    """Indices that mostly repeat, with some padding."""
    return tuple(torch.randint(-2, batch // 3, (batch,), generator=torch.Generator().manual_seed(0)).tolist())


@pytest.mark.parametrize("case", random_cases(seed=2, count=60, dims=(1, 7, 40, 259, 1024, 2056)), ids=str)
def test_options_in_combination(case):
    for _ in range(2):  # the second call skips Triton's look-up
        check(causal_conv1d_update, case.arguments("cuda"))


@pytest.mark.parametrize("repeats", ["serial", "last"])
@pytest.mark.parametrize("layout", ["channels", "columns", "sliced"])
@pytest.mark.parametrize(("batch", "length", "circular"), [(300, 3, False), (1100, 4, True), (100, 40, False)])
def test_many_repeats(repeats, layout, batch, length, circular):
    case = Case(dim=1040, indices=crowded(batch), repeats=repeats, state_layout=layout, length=length)
    check(causal_conv1d_update, replace(case, circular=circular, dtype=torch.bfloat16).arguments("cuda"))


@pytest.mark.parametrize("length", [3, 12])
def test_index_times_stride_past_int32(length):
    check_far_row(causal_conv1d_update, length, "cuda")


def test_misaligned_tensors_after_aligned_ones():
    arguments = Case(dim=256, state_layout="channels").arguments("cuda")
    check(causal_conv1d_update, arguments)
    for name in ("x", "conv_state", "weight", "bias", "conv_state_indices"):
        tensor = arguments[name]
        shifted = tensor.new_zeros(tensor.numel() + 1).as_strided(tensor.shape, tensor.stride(), 1).copy_(tensor)
        check(causal_conv1d_update, arguments | {name: shifted})


@pytest.mark.parametrize(("repeats", "batch"), [("serial", 30), ("serial", 1100), ("last", 30), ("unique", 30)])
def test_graph_replays_with_new_indices(repeats, batch):
    arguments = Case(dim=512, indices=tuple(range(batch)), repeats=repeats).arguments("cuda")
    causal_conv1d_update(**arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = causal_conv1d_update(**arguments)

    def replay(**_):
        graph.replay()
        return out

    for _ in range(2):
        indices = torch.randperm(batch) if repeats == "unique" else torch.randint(-1, batch // 3, (batch,))
        arguments["conv_state_indices"].copy_(indices)
        check(replay, arguments)


def test_overlapped_launches_see_each_other():
    """Each call reads the output and the state of the one before, in a graph, where launches are closest."""
    arguments = Case(dim=8192, indices=tuple(range(64))).arguments("cuda")
    state, steps = arguments["conv_state"].clone(), 20

    def decode(state, between):
        x = arguments["x"]
        for _ in range(steps):
            x = causal_conv1d_update(**arguments | {"x": x, "conv_state": state, "weight": weight})
            between()
        return x

    weight = arguments["weight"] / 4
    expected = decode(arguments["conv_state"], torch.cuda.synchronize)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = decode(state, lambda: None)
    graph.replay()
    assert torch.equal(out, expected)
    assert torch.equal(state, arguments["conv_state"])


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_only_the_error_policy_waits_for_the_device():
    arguments = Case().arguments("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        for repeats in ("serial", "last", "unique"):
            causal_conv1d_update(**arguments | {"repeats": repeats})
        with pytest.raises(RuntimeError, match="synchronizing"):
            causal_conv1d_update(**arguments | {"repeats": "error"})
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_error_policy_refuses_capture():
    arguments = Case(repeats="error").arguments("cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="CUDA graph cannot"):
        causal_conv1d_update(**arguments)


def test_inductor():
    check_traced("inductor", "cuda")
