"""The clocks. Forms take turns in a shuffled order, so that a drift of the card's speed falls on all alike."""

import functools
import random
import statistics
import time
from collections.abc import Sequence

import torch

from tileport.harness.staging import Stage
from tileport.harness.timing.replica import Replica, launch
from tileport.harness.timing.runs import Effort, Timing
from tileport.runtime.calls import entry_of

_FEWEST_ROUNDS = 5
_HEAD_START = 300_000  # cycles for which the card waits, for each launch that Python has yet to queue
_LONGEST_HEAD_START = 64 * _HEAD_START
_CPU_ROUNDS, _CPU_LAUNCHES = 10, 10


def time_all(replica: Replica, stages: Sequence[Stage], effort: Effort) -> list[Timing]:
    replica.restore()
    for stage in stages:  # loads each kernel
        replica.restore_outputs()
        launch(stage)
        replica.wait(1)
    on_card = _card_times(replica, stages, effort)
    on_cpu = _cpu_times(replica, stages, effort) if effort.with_cpu else [None] * len(stages)
    timings = []
    for samples, cpu in zip(on_card, on_cpu, strict=True):
        lower, median, upper = statistics.quantiles(samples, n=4)
        timings.append(Timing(median, lower, upper, len(samples), replica.argument_bytes, cpu))
    return timings


def _card_times(replica: Replica, stages: Sequence[Stage], effort: Effort) -> list[list[float]]:
    """Between two events, from a cold L2 cache. A round is queued whole before it starts, so Python is not timed."""
    samples: list[list[float]] = [[] for _ in stages]
    events = [(_event(), _event()) for _ in stages]
    order, shuffler, gate = list(range(len(stages))), random.Random(0), _event()
    head_start, deadline = _HEAD_START, time.monotonic() + effort.seconds
    while len(samples[0]) < (effort.rounds if time.monotonic() < deadline else _FEWEST_ROUNDS):
        shuffler.shuffle(order)
        torch.cuda._sleep(head_start * len(stages))  # type: ignore[no-untyped-call]
        gate.record()
        for number in order:
            replica.restore_outputs()
            _cache_filler().zero_()
            events[number][0].record()
            launch(stages[number])
            events[number][1].record()
        was_late = gate.query()  # type: ignore[no-untyped-call]
        replica.wait(len(stages))
        if was_late and head_start < _LONGEST_HEAD_START:
            head_start *= 2
            continue
        for kept, (start, end) in zip(samples, events, strict=True):
            kept.append(start.elapsed_time(end) * 1e3)
    return samples


def _cpu_times(replica: Replica, stages: Sequence[Stage], effort: Effort) -> list[float]:
    """From the call to its return. So few are queued at once that a launch never waits for the card."""
    samples: list[list[int]] = [[] for _ in stages]
    deadline = time.monotonic() + effort.seconds
    for _ in range(_CPU_ROUNDS):
        for kept, stage in zip(samples, stages, strict=True):
            kernel, grid, args, kwargs = entry_of(stage.kernel), stage.grid, stage.args, stage.kwargs
            for _ in range(_CPU_LAUNCHES):
                replica.restore_outputs()
                start = time.perf_counter_ns()
                kernel[grid](*args, **kwargs)
                kept.append(time.perf_counter_ns() - start)
            replica.wait(_CPU_LAUNCHES)
        if time.monotonic() > deadline:
            break
    return [statistics.median(kept) / 1e3 for kept in samples]


def _event() -> torch.cuda.Event:
    return torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]


@functools.cache
def _cache_filler() -> torch.Tensor:
    cache_bytes = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
    return torch.empty(cache_bytes, dtype=torch.int32, device="cuda")  # four times the cache
