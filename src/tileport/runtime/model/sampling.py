"""Which programs of a launch run, when there is no time for all."""

import contextvars
import math
import random
from collections.abc import Iterable, Sequence

SAMPLE = contextvars.ContextVar("sample", default=0)  # how many. 0: all


def programs(grid: Sequence[int], backward: bool) -> Iterable[tuple[int, ...]]:
    """As (z, y, x). A sample has the first and the last, which lie on the edges, and is the same each time."""
    step, total, count = -1 if backward else 1, math.prod(grid), SAMPLE.get()
    numbers: Sequence[int] = range(total)
    if 0 < count < total:
        numbers = sorted({0, total - 1, *random.Random(0).sample(range(1, total - 1), max(count - 2, 0))})
    return ((n // (grid[0] * grid[1]), n // grid[0] % grid[1], n % grid[0]) for n in numbers[::step])
