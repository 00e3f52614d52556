"""What only a card shows of the drop-ins: races between threads, graphs, synchronisation."""

from dataclasses import replace

import pytest
import torch

from tests.ops.engine_cases import UPDATES, EngineCase, check, check_traced

pytestmark = pytest.mark.gpu
serving_calls = pytest.mark.parametrize(
    "case",
    [
        EngineCase("vllm", dim=1024, tokens=4, packed=True, speculative=True, pdl=True),
        EngineCase("vllm", dim=1024, dtype=torch.bfloat16, state_dtype=torch.float32),
        EngineCase("sglang", dim=1024, tokens=4, windows="overlapping", state_layout="columns"),
        EngineCase("sglang", dim=1024, tokens=4, tree=True, windows="transposed"),
    ],
    ids=["packed", "mixed", "chain", "tree"],
)


@serving_calls
def test_graph_replays_with_new_values(case):
    arguments = case.arguments("cuda")
    UPDATES[case.engine](**arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = UPDATES[case.engine](**arguments)

    def replay(**_):
        graph.replay()
        return out

    for seed in (1, 2):
        for name, value in case.arguments("cuda", seed).items():
            if isinstance(value, torch.Tensor):
                arguments[name].untyped_storage().copy_(value.untyped_storage())
        check(case.engine, arguments, replay)


@serving_calls
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_never_waits_for_the_device(case):
    def update(**arguments):
        torch.cuda.set_sync_debug_mode("error")
        try:
            return UPDATES[case.engine](**arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    check(case.engine, replace(case, batch=5).arguments("cuda"), update)


@serving_calls
def test_inductor(case):
    check_traced(case, "inductor", "cuda")


@pytest.mark.parametrize("pdl", [False, True])
def test_overlapped_launches_see_each_other(pdl):
    """Each call reads the x and the state that the one before wrote, in a graph, where launches are closest."""
    case = EngineCase(batch=64, dim=8192, tokens=4, packed=True, speculative=True, pdl=pdl)
    expected, arguments = case.arguments("cuda"), case.arguments("cuda")
    weight, steps = arguments["weight"] / 4, 20
    for _ in range(steps):
        torch.cuda.synchronize()
        UPDATES["vllm"](**expected | {"weight": weight})
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(steps):
            UPDATES["vllm"](**arguments | {"weight": weight})
    graph.replay()
    assert all(torch.equal(arguments[name], expected[name]) for name in ("x", "conv_state"))
