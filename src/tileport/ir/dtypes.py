"""Machine types, as far as they can be known before a launch gives the arguments theirs."""

import enum
import re
from dataclasses import dataclass

_SPELLING = re.compile(r"\b(bfloat|bf|float|fp|uint|u|int|i)(1|8|16|32|64)(?:_t)?\b")
_PREFIXES = {"bf": "bfloat", "fp": "float", "u": "uint", "i": "int"}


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

    @staticmethod
    def named_in(annotation: str) -> "DType | None":
        """As in `tl.uint32`, "fp16" or `tl.pointer_type(tl.int8)`."""
        match = _SPELLING.search(annotation)
        return DType(_PREFIXES.get(match[1], match[1]) + match[2]) if match else None


INT1, INT32, INT64 = DType("int1"), DType("int32"), DType("int64")
FLOAT32, FLOAT64 = DType("float32"), DType("float64")
SOME_FLOAT = DType("float")


class IntType(enum.IntEnum):
    """The type in which a value is computed, if it is an integer. Where two meet, the later one is the result."""

    CONSTANT = enum.auto()  # a Python integer: exact, and of the type of whatever it meets
    DATA = enum.auto()  # as it was loaded or cast: it may be short, unsigned or a bool
    INT32 = enum.auto()
    ARGUMENT = enum.auto()  # int32, or int64 if an argument needs that
    PROMOTED = enum.auto()  # at least as wide as int32, such as data that has met one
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


def either(a: IntType, b: IntType) -> IntType:
    """What is known of a value that a compile-time branch chose. Nothing promotes it."""
    if IntType.UNSIGNED not in (a, b) and IntType.DATA in (a, b):
        return IntType.DATA
    return IntType.PROMOTED if a != b and max(a, b) is IntType.INT64 else max(a, b)


def at_run_time(constant: int | None) -> IntType:
    """The type that Triton gives a constant when it makes a tensor of it."""
    if constant is None:
        return IntType.ARGUMENT
    if -(2**31) <= constant < 2**31:
        return IntType.INT32
    return IntType.UNSIGNED if 2**31 <= constant < 2**32 or constant >= 2**63 else IntType.INT64
