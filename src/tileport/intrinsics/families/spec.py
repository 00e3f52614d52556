"""An instruction family: its modifier sets, the combinations that exist, and the operands of each."""

import itertools
import operator
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

from tileport.errors import InputError
from tileport.intrinsics.model import DEFAULT_PROPERTIES, PREFIX, Argument

LARGEST_FLAG_VALUE = 126  # so that the end of its Range fits a signed i8

Value = str | int | bool
Variant = tuple[int, ...]  # for each modifier set, the position of its value
Condition = Mapping[int, frozenset[int]]  # for some of the sets, the positions of the values that satisfy it
Formula = tuple[tuple[str, str | int], ...]  # steps from 0, left to right: an operator, and a set's name or a number

ONCE: Formula = (("+", 1),)
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}


def holds(condition: Condition, variant: Variant) -> bool:
    return all(variant[position] in values for position, values in condition.items())


def with_value(variant: Variant, position: int, value: int) -> Variant:
    return (*variant[:position], value, *variant[position + 1 :])


def show(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Modifier:
    name: str
    values: tuple[Value, ...]
    spellings: tuple[str, ...]  # in an intrinsic's name; an empty one is left out
    first_order: bool = False
    doc: str = ""

    @property
    def is_boolean(self) -> bool:
        return len(self.values) == 2 and isinstance(self.values[0], bool)

    def spelled_as(self, text: str) -> int:
        return [spelling.replace(".", "_") for spelling in self.spellings].index(text.replace(".", "_"))

    @property
    def numbers(self) -> range:
        """What a flag passes for each value: consecutive integers stand for themselves, others count from 0."""
        first = self.values[0]
        if isinstance(first, int) and 0 <= first <= LARGEST_FLAG_VALUE + 1 - len(self.values):
            own = range(first, first + len(self.values))
            if self.values == tuple(own):
                return own
        return range(len(self.values))


@dataclass(frozen=True)
class Operand:
    argument: Argument
    when: Condition
    count: Formula = ONCE
    length: Formula = ONCE  # of a vector of `argument.type`; one that is 1 long is the scalar


@dataclass(frozen=True)
class Spec:
    source: str
    pattern: tuple[str | int, ...]  # the words of a name; an integer is the slot of that modifier set
    modifiers: tuple[Modifier, ...]
    returns: tuple[Operand, ...]
    operands: tuple[Operand, ...]
    invalid: tuple[Condition, ...]
    properties: tuple[tuple[str, Condition], ...] = ()
    default_attributes: bool = True
    doc: str = ""

    @property
    def stem(self) -> str:
        return ".".join(word for word in self.pattern if isinstance(word, str))

    @cached_property
    def variants(self) -> list[Variant]:
        """The valid combinations."""
        every = itertools.product(*(range(len(modifier.values)) for modifier in self.modifiers))
        return [variant for variant in every if not any(holds(condition, variant) for condition in self.invalid)]

    @cached_property
    def used_values(self) -> list[set[int]]:
        """For each set, the positions of the values that some variant has."""
        return [set(column) for column in zip(*self.variants, strict=True)]

    def fail(self, key: str, reason: str) -> NoReturn:
        raise InputError(f"{self.source}: {key}: {reason}")

    def describe(self, variant: Variant, among: Collection[int] | None = None) -> str:
        positions = range(len(variant)) if among is None else sorted(among)
        return ", ".join(
            f"{self.modifiers[at].name}={show(self.modifiers[at].values[variant[at]])}" for at in positions
        )

    def name_of(self, variant: Variant, flags: Collection[int]) -> str:
        words = (
            word if isinstance(word, str) else self.modifiers[word].spellings[variant[word]]
            for word in self.pattern
            if word not in flags
        )
        return PREFIX + ".".join(filter(None, words))

    def amount(self, formula: Formula, variant: Variant) -> int:
        total = 0
        for sign, term in formula:
            if isinstance(term, str):
                at = [modifier.name for modifier in self.modifiers].index(term)
                term = int(self.modifiers[at].values[variant[at]])
            total = _OPERATORS[sign](total, term)
        return total

    def returns_of(self, variant: Variant) -> tuple[str, ...]:
        return tuple(argument.type for item in self.returns for argument in self.expand(item, variant))

    def operands_of(self, variant: Variant, flags: Collection[int]) -> list[Argument]:
        variant = self.switched_on(variant, flags)
        return [argument for item in self.operands for argument in self.expand(item, variant)]

    def switched_on(self, variant: Variant, flags: Collection[int]) -> Variant:
        """The operand that a boolean flag turns on is always passed, and is ignored while the flag is off."""
        return tuple(1 if at in flags and self.modifiers[at].is_boolean else value for at, value in enumerate(variant))

    def properties_of(self, variant: Variant) -> frozenset[str]:
        stated = frozenset(name for name, when in self.properties if holds(when, variant))
        return stated | DEFAULT_PROPERTIES if self.default_attributes else stated

    def changes_signature(self, position: int) -> bool:
        """Whether one definition cannot serve every value of this set."""
        modifier = self.modifiers[position]
        switch = frozenset([1]) if modifier.is_boolean else None
        terms = {term for item in (*self.returns, *self.operands) for _, term in item.count + item.length}
        return (
            modifier.name in terms
            or any(position in item.when for item in self.returns)
            or any(item.when.get(position, switch) != switch for item in self.operands)
            or any(position in when for _, when in self.properties)
        )

    def invalid_members(self, position: int) -> list[Value]:
        """The values of a set that no variant has."""
        used = self.used_values[position]
        return [value for at, value in enumerate(self.modifiers[position].values) if at not in used]

    def conflict(self, position: int) -> str | None:
        """An invalid combination of this set with others, if its valid values depend on theirs."""
        used = self.used_values[position]
        rests = {variant[:position] + variant[position + 1 :] for variant in self.variants}
        if len(used) * len(rests) == len(self.variants):
            return None
        valid = set(self.variants)
        neighbours = (with_value(variant, position, value) for variant in self.variants for value in sorted(used))
        invalid = next(variant for variant in neighbours if variant not in valid)
        return self.why_invalid(invalid)

    def why_invalid(self, variant: Variant) -> str:
        return self.describe(variant, next(condition for condition in self.invalid if holds(condition, variant)))

    def expand(self, operand: Operand, variant: Variant) -> list[Argument]:
        if not holds(operand.when, variant):
            return []
        item = operand.argument
        if (length := self.amount(operand.length, variant)) != 1:
            item = replace(item, type=f"<{length} x {item.type}>")
        if operand.count == ONCE:
            return [item]
        return [replace(item, name=f"{item.name}{number}") for number in range(self.amount(operand.count, variant))]
