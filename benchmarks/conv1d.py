"""Times `causal_conv1d_update` beside causal-conv1d, fla-core and sglang. Exits 1 if a target is missed.

It needs an NVIDIA GPU and `pip install --no-build-isolation causal-conv1d==1.7.0`. Run `python -m benchmarks.conv1d`.
"""

import functools
import itertools
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import torch
import triton

from benchmarks.conv1d_engines import own_update
from benchmarks.corpus import fetch
from tileport.ops import causal_conv1d_update

DIM, WIDTH, DTYPE = 8192, 4, torch.bfloat16
SIZES = [(1, 1), (64, 1), (256, 1), (1024, 1), (256, 4)]  # batch, tokens
# Beyond the targets: batch, tokens, state length, circular. Of the others only causal-conv1d has these.
OTHER_SHAPES = [(8, 1, 3, False), (4096, 1, 3, False), (256, 1, 4, True), (256, 1, 16, False), (64, 64, 3, False)]
LAYOUTS = ("dim", "state")  # which axis of the state is contiguous; x has its axes in the same order
RIVALS = ("causal-conv1d", "fla-core", "sglang")
Candidates = dict[str, Callable[[], object]]


@functools.cache
def rivals() -> dict[str, Callable[..., torch.Tensor]]:
    import causal_conv1d

    sys.path.insert(0, str(fetch("fla-core")))
    from fla.modules.conv.triton import causal_conv1d_update as fla_update

    return dict(zip(RIVALS, (causal_conv1d.causal_conv1d_update, fla_update, own_update("sglang")), strict=True))


def candidates(layout: str, batch: int, tokens: int, length: int = WIDTH - 1, circular: bool = False) -> Candidates:
    """Each candidate has been run once, and has agreed with the first on output and state."""

    def tensor(columns: int) -> torch.Tensor:
        if layout == "dim":
            return torch.randn(batch, columns, DIM, device="cuda", dtype=DTYPE).transpose(1, 2)
        return torch.randn(batch, DIM, columns, device="cuda", dtype=DTYPE)

    x, start = tensor(tokens), tensor(length)
    weight, bias = torch.randn(DIM, WIDTH, device="cuda", dtype=DTYPE), torch.randn(DIM, device="cuda", dtype=DTYPE)
    indices = torch.randperm(batch, device="cuda", dtype=torch.int32)
    positions = torch.randint(100, (batch,), device="cuda", dtype=torch.int32) if circular else None
    updates = {
        "unique": functools.partial(causal_conv1d_update, repeats="unique"),
        "serial": causal_conv1d_update,
        "causal-conv1d": rivals()["causal-conv1d"],
    }
    if (batch, tokens) in SIZES and length == WIDTH - 1:
        updates["sglang"] = rivals()["sglang"]
    state = start.clone()
    found: Candidates = {
        name: functools.partial(update, x, state, weight, bias, "silu", positions, indices)
        for name, update in updates.items()
    }
    expected, expected_state = found["unique"](), state.clone()
    for name, run in found.items():
        state.copy_(start)
        # sglang rounds each product to bf16.
        torch.testing.assert_close(run(), expected, rtol=0.03, atol=0.1, msg=f"{name}'s output differs")
        assert torch.equal(state, expected_state), f"{name}'s state differs"

    if "sglang" in found:
        # fla-core has one layout, a state of `width` columns, no indices, and one token a call.
        cache = torch.nn.functional.pad(start[indices.long()], (1, 0)).contiguous()
        steps = [step.contiguous() for step in x.unbind(2)]
        found["fla-core"] = lambda: [rivals()["fla-core"](step, cache, None, weight, bias, "silu")[0] for step in steps]
        torch.testing.assert_close(torch.stack(found["fla-core"](), 2), expected, rtol=0.03, atol=0.1)
    return found


def gpu_microseconds(found: Candidates, rounds: int = 101) -> dict[str, float]:
    """Medians from a cold L2. The order is random, because a time depends on what ran before by up to a microsecond."""
    filler = torch.empty(64 << 20, dtype=torch.int32, device="cuda")  # as in triton.testing.do_bench
    events: dict[str, list[list[torch.cuda.Event]]] = {name: [] for name in found}
    turns = list(found) * rounds
    random.Random(0).shuffle(turns)
    for name in turns:
        before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for _ in range(3):  # once would clear L2, but the CPU must also stay ahead of the card
            filler.zero_()
        before.record()
        found[name]()
        after.record()
        events[name].append([before, after])
    torch.cuda.synchronize()
    return {name: 1e3 * statistics.median(a.elapsed_time(b) for a, b in pairs) for name, pairs in events.items()}


def cpu_microseconds(run: Callable[[], object], calls: int = 200) -> float:
    samples = []
    for _ in range(9):
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(calls):
            run()
        samples.append(1e6 * (time.perf_counter() - started) / calls)
    return statistics.median(samples)


def copy_of(size: int) -> Callable[[], object]:
    """A copy that reads and writes `size` bytes in all."""
    source = torch.randn(size // 8, device="cuda")
    return functools.partial(torch.empty_like(source).copy_, source)


def missed_targets(times: dict[str, float], batch: int, bandwidth: float) -> Iterator[str]:
    if times["unique"] > min(times[name] for name in RIVALS):
        yield "slower than the best of the others"
    if times["serial"] > 1.15 * times["unique"]:
        yield "the default policy costs over 15%"
    if batch == 1024 and times["causal-conv1d"] < 1.9 * times["unique"]:
        yield "under 1.9 times causal-conv1d"
    if batch == 1024 and bandwidth < 0.85:
        yield "under 85% of copy bandwidth"


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def main() -> int:
    large = 2 << 30
    bytes_per_microsecond = large / gpu_microseconds({"copy": copy_of(large)}, rounds=11)["copy"]
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, Triton {triton.__version__}")
    print(f"A copy of 1 GiB moves {bytes_per_microsecond / 1e6:.2f} TB/s. Times are in microseconds.\n")

    names, missed = ("unique", "serial", *RIVALS, "copy"), []
    print_row("Contiguous", "Batch x tokens", *names, "Bandwidth")
    for layout, (batch, tokens) in itertools.product(LAYOUTS, SIZES):
        moved = 2 * batch * DIM * (tokens + WIDTH - 1) * DTYPE.itemsize
        times = gpu_microseconds(candidates(layout, batch, tokens) | {"copy": copy_of(moved)})
        bandwidth = moved / times["unique"] / bytes_per_microsecond
        print_row(layout, f"{batch} x {tokens}", *(times[name] for name in names), f"{bandwidth:.1%}")
        missed += [f"{layout}, {batch} x {tokens}: {target}" for target in missed_targets(times, batch, bandwidth)]

    print()
    print_row("Contiguous", "Batch x tokens", "State", *names[:3])
    for layout, (batch, tokens, length, circular) in itertools.product(LAYOUTS, OTHER_SHAPES):
        times = gpu_microseconds(candidates(layout, batch, tokens, length, circular), rounds=31)
        print_row(layout, f"{batch} x {tokens}", f"{length}{', circular' * circular}", *times.values())

    eager = {name: cpu_microseconds(run) for name, run in candidates("dim", 1, 1).items()}
    print("\nCPU time of an eager call:", ", ".join(f"{name} {value:.1f}" for name, value in eager.items()))
    print("\n".join(["", *(f"Missed: {target}" for target in missed)]) if missed else "\nAll targets are met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
