"""An intrinsic, whether it was read from TableGen or designed from a spec. Types are spelled as in LLVM IR."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

PREFIX = "llvm.nvvm."

# Guidelines 1 and 2 give no number. LLVM keeps families of this many variants flat.
FEW = 12


class Profile(str, Enum):
    """How strictly the guidelines are read."""

    LITERAL = "literal"
    LLVM = "llvm"  # enums are i32, and a Range that is narrowed for each name rules out invalid combinations

    @property
    def enum_type(self) -> str:
        return "i8" if self is Profile.LITERAL else "i32"


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Argument:
    type: str  # an overloaded one is "any", "anyint", "anyfloat", "anyptr" or "anyvector"
    immediate: bool = False
    values: range | None = None
    name: str | None = None
    attributes: frozenset[str] = frozenset()

    @property
    def is_integer(self) -> bool:
        return self.type[0] == "i" and self.type[1:].isdigit()

    @property
    def value_count(self) -> int | None:
        if self.values is not None:
            return max(self.values.stop - self.values.start, 0)  # len() overflows on 64-bit ranges
        return 2 if self.type == "i1" else None


@dataclass(frozen=True)
class Intrinsic:
    name: str
    returns: tuple[str, ...]
    arguments: tuple[Argument, ...]
    properties: frozenset[str] = frozenset()
    place: Place = Place("", 1)
    # ImmArg and Range properties whose index is past the last argument. llvm-tblgen accepts them.
    strays: tuple[tuple[str, int], ...] = ()

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(argument.type for argument in self.arguments)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(self.name.removeprefix(PREFIX).split("."))

    @property
    def is_overloaded(self) -> bool:
        return any(type_.startswith("any") for type_ in (*self.returns, *self.types))


def shared_start(sequences: Iterable[Sequence[str]]) -> list[str]:
    """The words, or the letters, that all of them begin with."""
    columns = zip(*sequences, strict=False)
    return [column[0] for column in itertools.takewhile(lambda column: len(set(column)) == 1, columns)]


def return_type(returns: tuple[str, ...]) -> str:
    if len(returns) > 1:
        return "{" + ", ".join(returns) + "}"
    return returns[0] if returns else "void"
