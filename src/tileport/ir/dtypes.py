"""Machine types, as far as they can be known before a launch gives the arguments theirs."""

import enum
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class DType:
    """An element type, by its name in `triton.language`."""

    name: str

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.name.startswith(("float", "bfloat"))

    @property
    def is_integer(self) -> bool:
        return self.name.startswith(("int", "uint"))

    @property
    def bits(self) -> int | None:
        digits = re.search(r"\d+", self.name)
        return int(digits.group()) if digits else None

    @property
    def int_type(self) -> "IntType":
        if self in (INT32, INT64):
            return IntType.INT32 if self == INT32 else IntType.INT64
        return IntType.UNSIGNED if self.name in ("uint32", "uint64") else IntType.DATA


INT1, INT32, INT64 = DType("int1"), DType("int32"), DType("int64")
FLOAT32, FLOAT64 = DType("float32"), DType("float64")
SOME_FLOAT = DType("float")


class IntType(enum.IntEnum):
    """The type in which a value is computed, if it is an integer. Where two meet, the later one is the result."""

    CONSTANT = enum.auto()  # a Python integer: exact, and of the type of whatever it meets
    DATA = enum.auto()  # as it was loaded or cast: it may be short, unsigned or a bool
    INT32 = enum.auto()
    ARGUMENT = enum.auto()  # int32, or int64 if an argument needs that
    PROMOTED = enum.auto()  # data that has met an int32: at least as wide as that
    INT64 = enum.auto()
    UNSIGNED = enum.auto()  # uint32 or uint64, in which a negative number is a large one

    @property
    def is_narrow(self) -> bool:
        """Whether it is int32 in every launch whose arguments are."""
        return self in (IntType.CONSTANT, IntType.INT32, IntType.ARGUMENT)


def promoted(*types: IntType) -> IntType:
    """Triton's rule for arithmetic."""
    result = max(types, default=IntType.CONSTANT)
    return IntType.PROMOTED if IntType.DATA in types and IntType.DATA < result < IntType.PROMOTED else result
