"""Ranges of integers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    """Both ends are included."""

    low: int
    high: int

    def __add__(self, other: "Range") -> "Range":
        return Range(self.low + other.low, self.high + other.high)

    def __neg__(self) -> "Range":
        return Range(-self.high, -self.low)

    def __sub__(self, other: "Range") -> "Range":
        return self + -other

    def __mul__(self, other: "Range") -> "Range":
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Range(min(corners), max(corners))

    def minimum(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), min(self.high, other.high))

    def maximum(self, other: "Range") -> "Range":
        return -(-self).minimum(-other)

    def hull(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))

    def clipped(self, limits: "Range") -> "Range":
        return Range(*(min(max(end, limits.low), limits.high) for end in (self.low, self.high)))

    def is_within(self, limits: "Range") -> bool:
        return limits.low <= self.low and self.high <= limits.high


def of_bits(bits: int, is_signed: bool = True) -> Range:
    return Range(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if is_signed else Range(0, 2**bits - 1)


INT32_RANGE, INT64_RANGE, TRUTH_RANGE = of_bits(32), of_bits(64), Range(0, 1)
SIZE_RANGE = Range(-(2**56), 2**56)  # assumed of each integer that a kernel multiplies, and of each product
WIDENED_RANGE = Range(-(2**61), 2**61)  # what `_widen` leaves of any other
