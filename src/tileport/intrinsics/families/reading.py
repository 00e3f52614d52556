"""Reading a spec from TOML. Every mistake is reported with its key."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tileport.errors import InputError
from tileport.intrinsics.families.spec import (
    LARGEST_FLAG_VALUE,
    ONCE,
    Condition,
    Formula,
    Modifier,
    Operand,
    Spec,
    Value,
    Variant,
    holds,
    show,
)
from tileport.intrinsics.model import DEFAULT_PROPERTIES, PREFIX, Argument
from tileport.intrinsics.types import from_value_type, parse_type, to_tablegen
from tileport.source.documents import read_toml
from tileport.source.fields import Field, choices

VERSION = 2
MOST_COMBINATIONS = 20_000
_MOST_REPEATS = 128
_MOST_VALUES = 257  # as many as llvm-tblgen lets an intrinsic return
_SHIPPED = Path(__file__).parent / "specs"
_WORD = re.compile(r"\w+", re.ASCII)
_SPELLING = re.compile(r"(\w+(\.\w+)*)?", re.ASCII)
ATTRIBUTES = ("NoAlias", "NoCapture", "NoUndef", "NonNull", "ReadNone", "ReadOnly", "WriteOnly")
_PROPERTIES = (
    *("IntrNoMem", "IntrReadMem", "IntrWriteMem", "IntrArgMemOnly", "IntrInaccessibleMemOnly"),
    *("IntrInaccessibleMemOrArgMemOnly", "IntrConvergent", "IntrSpeculatable", "IntrHasSideEffects"),
    *("IntrNoDuplicate", "IntrNoMerge", "IntrCold"),
)
_NEWER_PROPERTIES = (*sorted(DEFAULT_PROPERTIES), "Commutative", "IntrNoReturn", "IntrNoCreateUndefOrPoison")
_RETURN_PROPERTY = re.compile(r"(NoAlias|NoUndef|NonNull)<RetIndex>|Range<RetIndex, -?\d{1,18}, -?\d{1,18}>", re.ASCII)


def shipped_specs() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def read_spec(name: str) -> Spec:
    """The spec in a file, or else the shipped one of that name."""
    path = Path(name)
    if not path.is_file() and name in shipped_specs():
        path = _SHIPPED / f"{name}.toml"
    elif not path.suffix and not path.exists():
        raise InputError(f"{name} is neither a file nor a shipped spec; {choices(name, shipped_specs())}")
    return parse_spec(Field(name, "", read_toml(path)))


def parse_spec(root: Field) -> Spec:
    version = root.get("version", VERSION)
    if not 1 <= version.expect(int) <= VERSION:
        version.fail(f"this tileport reads versions 1 to {VERSION}, not {version}; a newer tileport may read it")
    root = replace(root, version=version.value)
    keys = ["version", "name", "doc", "returns", "operands", "properties", "default_attributes", "invalid", "modifiers"]
    if stated := root.table(keys).get("default_attributes"):
        stated.needs(2)
    sets = root.get("modifiers", [])
    modifiers = tuple(map(_modifier, sets.items()))
    _require_distinct(sets.items(), [modifier.name for modifier in modifiers])
    combinations = math.prod(len(modifier.values) for modifier in modifiers)
    if combinations > MOST_COMBINATIONS:
        count = f"{combinations:,}" if combinations < 10**30 else "over 10^30"
        sets.fail(f"{count} combinations are past the limit of {MOST_COMBINATIONS:,}; split the family")
    spec = Spec(
        root.source,
        _pattern(root.get("name"), modifiers),
        modifiers,
        (),
        (),
        tuple(_condition(field, modifiers, required=True) for field in root.get("invalid", []).items()),
        tuple(_property(field, modifiers) for field in root.get("properties", []).items()),
        root.get("default_attributes", True).expect(bool),
        root.get("doc", "").expect(str).strip(),
    )
    if not spec.variants:
        root.get("invalid").fail("it rules out every combination")
    keys = ["type", "when", "count"]
    returns = _operands(root.get("returns", []), spec, keys)
    operands = _operands(root.get("operands", []), spec, [*keys, "name", "immediate", "attributes"])
    return replace(spec, returns=returns, operands=operands)


def _property(field: Field, modifiers: Sequence[Modifier]) -> tuple[str, Condition]:
    if isinstance(field.value, dict):
        field.needs(2)
        field.table(["name", "when"])
        return _property(field.get("name"), modifiers)[0], _condition(field.get("when", {}), modifiers)
    if not _RETURN_PROPERTY.fullmatch(field.expect(str)):
        field.one_of(_PROPERTIES + _NEWER_PROPERTIES)
    if field.value not in _PROPERTIES:
        field.needs(2)
    return field.value, {}


def _modifier(field: Field) -> Modifier:
    field.table(["name", "values", "first_order", "spelling", "doc"])
    name, listed = _word(field.get("name")), field.get("values")
    if not 1 <= len(listed.items()) <= LARGEST_FLAG_VALUE + 1:
        listed.fail(f"a set has 1 to {LARGEST_FLAG_VALUE + 1} values, and this one has {len(listed.value)}")
    kind = type(listed.value[0]) if type(listed.value[0]) in (int, bool) else str
    values: list[Value] = [item.expect(kind) for item in listed.items()]
    _require_distinct(listed.items(), list(map(show, values)))
    if kind is int and not all(abs(number) < 2**63 for number in listed.value):
        listed.fail("TableGen's integers have 64 bits")
    if kind is bool:
        values.sort()
    spellings = _spellings(field, name, values)
    first_order = field.get("first_order", False).expect(bool)
    return Modifier(name, tuple(values), spellings, first_order, field.get("doc", "").expect(str).strip())


def _spellings(field: Field, name: str, values: Sequence[Value]) -> tuple[str, ...]:
    given = field.get("spelling", {})
    spellings = {show(value): name * value if isinstance(value, bool) else str(value) for value in values}
    if isinstance(given.value, str):
        spellings = {key: text and given.value.replace("{}", text) for key, text in spellings.items()}
    else:
        spellings |= {key: item.expect(str) for key, item in given.table(spellings, "value").items()}
    result = tuple(text.replace("::", ".") for text in spellings.values())
    blamed = given if given.value else field.get("values")
    for text in result:
        if not _SPELLING.fullmatch(text):
            blamed.fail(f'"{text}" cannot be part of a name, which is words joined by dots; give it a `spelling`')
        if result.count(text) > 1:
            blamed.fail(f'two values are both spelled "{text}"')
    return result


def _pattern(field: Field, modifiers: Sequence[Modifier]) -> tuple[str | int, ...]:
    slots = {f"{{{modifier.name}}}": position for position, modifier in enumerate(modifiers)}
    words = field.expect(str).removeprefix(PREFIX).split(".")
    for word in words:
        if word.startswith("{") and word not in slots:
            field.fail(f"{word} is not the slot of a modifier set; {choices(word, slots)}")
        if word in slots and words.count(word) > 1:
            field.fail(f"{word} appears twice")
        if word not in slots and not _WORD.fullmatch(word):
            field.fail(f"expected words and {{slots}} joined by dots, found {field}")
    if all(word in slots for word in words):
        field.fail("it needs a word besides the slots")
    return tuple(slots.get(word, word) for word in [*words, *(slot for slot in slots if slot not in words)])


def _condition(field: Field, modifiers: Sequence[Modifier], *, required: bool = False) -> Condition:
    positions = {modifier.name: position for position, modifier in enumerate(modifiers)}
    condition = {}
    for name, listed in field.table(positions, "modifier set").items():
        values = [show(value) for value in modifiers[positions[name]].values]
        items = listed.items() if isinstance(listed.value, list) else [listed]
        if not items:
            listed.fail("expected at least one value")
        for item in items:
            if show(item.value) not in values:
                item.fail(f"{item} is not a value of {name}; {choices(show(item.value), values)}")
        condition[positions[name]] = frozenset(values.index(show(item.value)) for item in items)
    if required and not condition:
        field.fail("expected at least one modifier set")
    return condition


def _operands(listed: Field, spec: Spec, keys: Sequence[str]) -> tuple[Operand, ...]:
    operands = []
    for number, field in enumerate(listed.items()):
        if not isinstance(field.value, dict):
            operands.append(_typed(field, f"a{number}", spec, {}))
            continue
        field.table(keys)
        name = field.get("name", f"a{number}" + "_" * ("count" in field.value))
        if "flag" in _word(name).lower().split("_"):
            name.fail('the word "flag" marks the arguments that stand for modifier sets; choose another name')
        operand = _typed(field.get("type"), name.value, spec, _condition(field.get("when", {}), spec.modifiers))
        if operand.length != ONCE and field.get("immediate", False).value:
            field.get("immediate").fail("an immediate operand is an integer, not a vector")
        argument = _with_immediate(field.get("immediate", False), operand.argument)
        argument = _with_attributes(field.get("attributes", []), argument)
        operands.append(replace(operand, argument=argument, count=_count(field.get("count", 1), spec, operand.when)))
    for variant in spec.variants:
        amounts = (max(spec.amount(item.count, variant), 0) for item in operands if holds(item.when, variant))
        if sum(amounts) > _MOST_VALUES:
            listed.fail(f"an intrinsic has at most {_MOST_VALUES} of these")
    return tuple(operands)


def _typed(field: Field, name: str, spec: Spec, when: Condition) -> Operand:
    if type_ := parse_type(field.expect(str)):
        if type_.startswith(("any", "LLVM")) or to_tablegen(type_).startswith("LLVMType"):
            field.needs(2)
        return Operand(Argument(type_, name=name), when)
    vector = re.fullmatch(r"< *(.*[^\d ].*) x +(\w+) *>", field.value)
    if not vector or not parse_type(f"<2 x {vector[2]}>"):
        examples = '"i32", "float", "ptr addrspace(3)", "anyptr", "<4 x i32>" or "<num x i32>"'
        field.fail(f"{field} is not a type of LLVM's intrinsics, such as {examples}")
    field.needs(2)
    element = from_value_type(vector[2])
    length, amounts = _formula(replace(field, value=vector[1]), spec, when)
    for amount, variant in amounts.items():
        if amount != 1 and not parse_type(f"<{amount} x {element}>"):
            field.fail(f"LLVM's intrinsics have no <{amount} x {element}>, which {spec.describe(variant)} needs")
    return Operand(Argument(element, name=name), when, length=length)


def _with_attributes(field: Field, argument: Argument) -> Argument:
    attributes = frozenset(item.one_of(ATTRIBUTES) for item in field.items())
    if attributes - {"NoUndef"} and not argument.type.startswith(("ptr", "anyptr", "LLVMMatchType")):
        field.fail(f"only NoUndef applies to {argument.type}; the others are for pointers")
    return replace(argument, attributes=attributes)


def _with_immediate(field: Field, argument: Argument) -> Argument:
    if field.value is False:
        return argument
    if not argument.is_integer:
        field.fail(f"an immediate operand is an integer, not {argument.type}")
    if field.value is True:
        return replace(argument, immediate=True)
    bounds = [item.expect(int) for item in field.items()] if isinstance(field.value, list) else []
    limit = 2 ** (min(int(argument.type[1:]), 64) - 1)
    if len(bounds) != 2 or not -limit <= bounds[0] <= bounds[1] < limit - 1:
        field.fail(f"expected true, or [lowest, highest] within a signed {argument.type}, found {field}")
    return replace(argument, immediate=True, values=range(bounds[0], bounds[1] + 1))


def _count(field: Field, spec: Spec, when: Condition) -> Formula:
    if not isinstance(field.value, str):
        if not 1 <= field.expect(int) <= _MOST_REPEATS:
            field.fail(f"expected 1 to {_MOST_REPEATS}, found {field}")
        return (("+", field.value),)
    if not re.fullmatch(r"\w+([-+]\d+)?", field.value.replace(" ", "")):
        field.needs(2)
    count, amounts = _formula(field, spec, when)
    if max(amounts, default=0) > _MOST_REPEATS:
        field.fail(f"an operand is repeated at most {_MOST_REPEATS} times")
    return count


def _formula(field: Field, spec: Spec, when: Condition) -> tuple[Formula, dict[int, Variant]]:
    """Products come before sums, so it reads from left to right. With it, a variant for each of its amounts."""
    numeric = [item.name for item in spec.modifiers if type(item.values[0]) is int]
    term = f"(?:{'|'.join([*numeric, '[0-9]{1,4}'])})"
    text = field.value.replace(" ", "")
    if not re.fullmatch(rf"{term}(\*{term}|/[1-9][0-9]{{0,3}}){{,8}}([-+]{term}){{,8}}", text):
        expected = 'a number, or a set of integers in a short formula such as "dim - 2" or "m * n / 32"'
        field.fail(f"expected {expected}, found {field}; the sets of integers are: {', '.join(numeric) or 'none'}")
    formula = tuple(
        (sign, word if word in numeric else int(word)) for sign, word in re.findall(r"(\W)(\w+)", f"+{text}")
    )
    return formula, {spec.amount(formula, variant): variant for variant in spec.variants if holds(when, variant)}


def _word(field: Field) -> str:
    if not _WORD.fullmatch(field.expect(str)):
        field.fail(f"expected letters, digits and underscores, found {field}")
    return field.expect(str)


def _require_distinct(fields: Sequence[Field], names: Sequence[str]) -> None:
    seen = set()
    for field, name in zip(fields, names, strict=True):
        if name in seen:
            field.fail(f'"{name}" appears twice')
        seen.add(name)
