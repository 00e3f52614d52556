"""Times the drop-ins beside vLLM's and sglang's own kernels. Exits 1 if a target is missed.

It needs an NVIDIA GPU. Run `python -m benchmarks.conv1d_serving`; `--jobs` compiles in parallel first. Long runs are
also timed beside causal-conv1d, where that is installed.
"""

import argparse
import functools
import importlib.util
import itertools
import random
import statistics
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import triton

from benchmarks.conv1d import DIM, DTYPE, LAYOUTS, WIDTH, copy_of, cpu_microseconds, gpu_microseconds, print_row
from benchmarks.conv1d_engines import in_workers, own_update
from tests.ops.conv1d_cases import copied
from tests.ops.engine_cases import UPDATES, random_tree
from tileport.ops import causal_conv1d_update

MEAN_GAIN, LEAST_GAIN, SHARE_OF_COPY = 1.25, 1.0, 0.9
LAYERS = 16  # calls in a graph, each on tensors of its own


class Shape(NamedTuple):
    engine: str
    kind: str
    layout: str  # which axis of the state is contiguous. Channels are contiguous in x, as in both engines
    batch: int
    tokens: int


SHAPES = [
    *(
        Shape(engine, "decode", *size, 1)
        for engine in UPDATES
        for size in itertools.product(LAYOUTS, (1, 8, 64, 256, 1024))
    ),
    *(
        Shape(engine, kind, layout, batch, tokens)
        for engine, kind, tokens in [
            ("vllm", "speculative", 4),
            ("vllm", "packed", 4),
            ("sglang", "chain", 4),
            ("sglang", "tree", 8),
        ]
        for layout, batch in itertools.product(LAYOUTS, (1, 64, 256))
    ),
]
LONG = [Shape("vllm", "long", layout, 64, 64) for layout in LAYOUTS]


def arguments_of(shape: Shape, device: str = "cuda") -> dict[str, Any]:
    """A call as the engine's models make it."""
    _, kind, layout, batch, tokens = shape
    draw, history = random.Random(0), WIDTH - 1
    floats = functools.partial(torch.randn, device=device, dtype=DTYPE)
    integers = functools.partial(torch.tensor, device=device, dtype=torch.int32)

    def columns(*sizes: int) -> torch.Tensor:
        return floats(*sizes, DIM).transpose(-1, -2) if layout == "dim" else floats(*sizes[:-1], DIM, sizes[-1])

    accepts = kind in ("speculative", "packed")
    arguments = {
        "x": floats(batch, DIM) if kind == "decode" else floats(batch, tokens, DIM).transpose(1, 2),
        "conv_state": columns(batch + 1, history + accepts * (tokens - 1)),
        "weight": floats(DIM, WIDTH) / WIDTH,  # so that x stays finite when it is overwritten again and again
        "bias": floats(DIM),
        "activation": "silu",
        "conv_state_indices": torch.randperm(batch, device=device, dtype=torch.int32) + 1,
    }
    if accepts:
        arguments["num_accepted_tokens"] = integers([draw.randint(1, tokens) for _ in range(batch)])
    if kind == "packed":
        starts = [0, *itertools.accumulate(draw.choice((tokens, draw.randint(1, tokens))) for _ in range(batch))]
        arguments |= {"x": floats(starts[-1], DIM), "query_start_loc": integers(starts), "max_query_len": tokens}
        arguments["enable_pdl"] = True
    if kind in ("chain", "tree"):
        arguments["intermediate_state_indices"] = integers(range(batch))
        if (kind, layout) == ("chain", "state"):
            windows = columns(batch, tokens + history - 1).unfold(2, history, 1).transpose(1, 2)
        else:
            windows = columns(batch, tokens, history)
        arguments["intermediate_conv_window"] = windows
    if kind == "tree":
        children, siblings = map(integers, zip(*(random_tree(draw, tokens) for _ in range(batch)), strict=True))
        arguments |= {"retrieve_next_token": children, "retrieve_next_sibling": siblings}
        arguments["retrieve_parent_token"] = torch.zeros_like(children)
    return arguments


def updates_of(shape: Shape) -> dict[str, Callable[..., torch.Tensor]]:
    updates = {"ours": UPDATES[shape.engine], "theirs": own_update(shape.engine)}
    if shape.kind == "long":
        updates["tileport.ops"] = causal_conv1d_update
        if importlib.util.find_spec("causal_conv1d"):
            updates["causal-conv1d"] = importlib.import_module("causal_conv1d").causal_conv1d_update
    return updates


def check(shape: Shape) -> None:
    """Everything that is timed agrees with the drop-in. This also leaves the kernels in Triton's cache."""
    start, results = arguments_of(shape), []
    for update in updates_of(shape).values():
        arguments = {name: copied(value, "cuda") for name, value in start.items()}
        out = update(**arguments)
        results.append((out, {name: value for name, value in arguments.items() if name not in ("x", "activation")}))
    for out, written in results[1:]:
        torch.testing.assert_close(out, results[0][0], rtol=0.02, atol=0.05, msg=f"{shape}: the outputs differ")
        torch.testing.assert_close(written, results[0][1], rtol=0, atol=0, msg=f"{shape}: the states differ")


def measure(shape: Shape) -> tuple[dict[str, float], dict[str, float]]:
    """Microseconds for one launch, and for each call of a graph, both from a cold L2."""
    layers = [arguments_of(shape) for _ in range(LAYERS)]
    alone, graphs = {}, {}
    for name, update in updates_of(shape).items():
        alone[name] = functools.partial(update, **layers[0])
        alone[name]()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):  # `torch.cuda.graph` would empty the allocator's cache each time
            graph.capture_begin()
            outputs = [update(**layer) for layer in layers]  # kept, so that each has memory of its own
            graph.capture_end()
        graphs[name] = graph.replay
        del outputs
    in_graph = {name: time / LAYERS for name, time in gpu_microseconds(graphs, rounds=11).items()}
    return gpu_microseconds(alone, rounds=51), in_graph


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    in_workers(check, reversed(SHAPES + LONG), parser.parse_args().jobs)
    large = 2 << 30
    bytes_per_microsecond = large / gpu_microseconds({"copy": copy_of(large)}, rounds=11)["copy"]
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, Triton {triton.__version__}")
    print(f"A copy of 1 GiB moves {bytes_per_microsecond / 1e6:.2f} TB/s. Times are microseconds: ours / theirs.\n")

    methods, missed = ("alone", "in a graph"), []
    times = {shape: dict(zip(methods, measure(shape), strict=True)) for shape in SHAPES + LONG}
    print_row("Engine", "Call", "Contiguous", "Batch x tokens", "Alone", "In a graph")
    for shape, timed in times.items():
        cells = [" / ".join(f"{time:.1f}" for time in found.values()) for found in timed.values()]
        print_row(*shape[:3], f"{shape.batch} x {shape.tokens}", *cells)
    print("The long rows are", " / ".join(updates_of(LONG[0])), "\n")

    for engine, method in itertools.product(UPDATES, methods):
        gains = [times[s][method]["theirs"] / times[s][method]["ours"] for s in SHAPES if s.engine == engine]
        mean = statistics.geometric_mean(gains)
        print(f"{engine}, {method}: geometric mean {mean:.2f}, least {min(gains):.2f}")
        missed += [f"{engine}, {method}: a mean under {MEAN_GAIN}"] * (mean < MEAN_GAIN)
        missed += [f"{engine}, {method}: slower on some shape"] * (min(gains) < LEAST_GAIN)
    moved = 2 * 1024 * DIM * WIDTH * DTYPE.itemsize
    ceiling = moved / gpu_microseconds({"copy": copy_of(moved)})["copy"] / bytes_per_microsecond
    print(f"A copy of as many bytes as batch 1024 moves: {ceiling:.1%} of copy speed alone")
    for shape in (shape for shape in SHAPES if shape.batch == 1024):
        alone, in_graph = (moved / found["ours"] / bytes_per_microsecond for found in times[shape].values())
        print(f"{shape.engine}, {shape.layout}, batch 1024: {alone:.1%} of copy speed alone, {in_graph:.1%} in a graph")
        missed += [f"{shape.engine}, {shape.layout}: under {SHARE_OF_COPY:.0%} of copy speed"] * (alone < SHARE_OF_COPY)
    for shape in LONG:
        found = times[shape]["alone"]
        if "causal-conv1d" not in found:
            print(f"Not measured: 64 x 64, {shape.layout}, beside causal-conv1d, which is not installed")
        elif max(found["ours"], found["tileport.ops"]) > found["causal-conv1d"]:
            missed.append(f"64 x 64, {shape.layout}: slower than causal-conv1d")
    for engine in UPDATES:
        shape = Shape(engine, "decode", "dim", 1, 1)
        eager = [cpu_microseconds(functools.partial(one, **arguments_of(shape))) for one in updates_of(shape).values()]
        print(f"{engine}, CPU time of an eager call: {eager[0]:.0f} / {eager[1]:.0f}")
    print("\n".join(["", *(f"Missed: {target}" for target in missed)]) if missed else "\nNo measured target is missed.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
