"""An intrinsic, whether it was read from TableGen or designed from a spec. Types are spelled as in LLVM IR."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

from tileport.source.files import Location

PREFIX = "llvm.nvvm."

# Guidelines 1 and 2 give no number. LLVM keeps families of this many variants flat.
FEW = 12

# Each overloaded type, with the plainest type that it admits and that one's suffix in a name.
OVERLOADED = {
    "any": ("i32", "i32"),
    "anyint": ("i32", "i32"),
    "anyfloat": ("float", "f32"),
    "anyptr": ("ptr", "p0"),
    "anyvector": ("<2 x i32>", "v2i32"),
}
MANGLED = r"(?:p\d+|(?:v\d+)?(?:i|f|bf)\d+)"  # any such suffix
MATCH_TYPE = re.compile(r"LLVMMatchType<(\d)>")
_NOWHERE = Location("", 1)
DEFAULT_PROPERTIES = frozenset(["IntrNoCallback", "IntrNoFree", "IntrNoSync", "IntrWillReturn"])


class Profile(str, Enum):
    """How strictly the guidelines are read."""

    LITERAL = "literal"
    LLVM = "llvm"  # enums are i32, and a Range that is narrowed for each name rules out invalid combinations

    @property
    def enum_type(self) -> str:
        return "i8" if self is Profile.LITERAL else "i32"


@dataclass(frozen=True)
class Argument:
    type: str  # one that depends on an overloaded type keeps its spelling in TableGen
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
    properties: frozenset[str] = frozenset()  # with the default ones, and those of the return value
    place: Location = _NOWHERE
    # ImmArg and Range properties whose index is past the last argument. llvm-tblgen accepts them.
    strays: tuple[tuple[str, int], ...] = ()

    @cached_property
    def types(self) -> tuple[str, ...]:
        return tuple(self._resolved(argument.type) for argument in self.arguments)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(self.name.removeprefix(PREFIX).split("."))

    @property
    def overloads(self) -> list[str]:
        return [type_ for type_ in (*self.returns, *(item.type for item in self.arguments)) if type_ in OVERLOADED]

    def concrete(self, pointer: str = "ptr") -> "Intrinsic":
        """One instance of an overloaded intrinsic."""
        chosen = {kind: plain for kind, (plain, _) in OVERLOADED.items()} | {"anyptr": pointer}
        pairs = zip(self.arguments, self.types, strict=True)
        arguments = tuple(replace(item, type=chosen.get(type_, type_)) for item, type_ in pairs)
        returns = tuple(chosen.get(type_, type_) for type_ in map(self._resolved, self.returns))
        return replace(self, returns=returns, arguments=arguments)

    def as_called(self) -> "Intrinsic":
        return replace(self.concrete(), name=self.name + "".join(f".{OVERLOADED[kind][1]}" for kind in self.overloads))

    @property
    def definition(self) -> tuple[object, ...]:
        """All that LLVM makes of it."""
        return self.name, self.returns, tuple(replace(item, name=None) for item in self.arguments), self.properties

    def _resolved(self, type_: str) -> str:
        if (match := MATCH_TYPE.fullmatch(type_)) and int(match[1]) < len(self.overloads):
            return self.overloads[int(match[1])]
        return "any" if type_.startswith("LLVM") else type_


def shared_start(sequences: Iterable[Sequence[str]]) -> list[str]:
    """The words, or the letters, that all of them begin with."""
    columns = zip(*sequences, strict=False)
    return [column[0] for column in itertools.takewhile(lambda column: len(set(column)) == 1, columns)]


def return_type(returns: tuple[str, ...]) -> str:
    if len(returns) > 1:
        return "{" + ", ".join(returns) + "}"
    return returns[0] if returns else "void"
