"""Describing a set of variants by a few conditions."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tileport.intrinsics.families.spec import Condition, Variant


def cover(wanted: Sequence[Variant], banned: Sequence[Variant], *, overlap: bool = True) -> Iterator[Condition]:
    """Conditions that together hold for the wanted variants, and for none of the banned. Others do not matter."""
    variants = [*wanted, *banned]
    having: dict[tuple[int, int], int] = defaultdict(int)  # for a set and a value, a bit for each variant
    for number, variant in enumerate(variants):
        for pair in enumerate(variant):
            having[pair] |= 1 << number
    everything, left = (1 << len(variants)) - 1, (1 << len(wanted)) - 1
    barred = everything - left

    def meeting(condition: Condition) -> int:
        masks = (sum(having[at, value] for value in values) for at, values in condition.items())
        return functools.reduce(operator.and_, masks, everything)

    while left:
        condition = {at: frozenset([value]) for at, value in enumerate(variants[(left & -left).bit_length() - 1])}
        for dropped in sorted(condition, reverse=True):
            wider = {at: values for at, values in condition.items() if at != dropped}
            condition = condition if meeting(wider) & barred else wider
        for at, value in (pair for pair in having if pair[0] in condition):
            wider = condition | {at: condition[at] | {value}}
            if not meeting(wider) & barred and meeting(wider) & ~meeting(condition) & left:
                condition = wider
        yield condition
        left &= ~meeting(condition)
        barred |= 0 if overlap else meeting(condition)
