"""The time that some launches take on the card, and on the CPU."""

import time
from collections.abc import Callable

import torch


def milliseconds(step: Callable[[], object], repeats: int = 1) -> tuple[float, float]:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(10_000_000)  # the launches queue up meanwhile, so that the card never waits for Python
    start.record()
    before = time.perf_counter()
    for _ in range(repeats):
        step()
    cpu = time.perf_counter() - before
    end.record()
    torch.cuda.synchronize()
    return start.elapsed_time(end), cpu * 1000
