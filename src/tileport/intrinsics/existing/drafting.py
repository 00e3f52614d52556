"""Drafting a spec from a family that LLVM has. Its names give the sets, and llc the flags."""

import itertools
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tileport.errors import InputError
from tileport.intrinsics.checks.documentation import contradiction
from tileport.intrinsics.checks.roles import Roles, find_roles, flags_of
from tileport.intrinsics.checks.subject import Subject
from tileport.intrinsics.families.cover import cover
from tileport.intrinsics.families.design import design
from tileport.intrinsics.families.reading import ATTRIBUTES, MOST_COMBINATIONS, VERSION, parse_spec
from tileport.intrinsics.families.spec import LARGEST_FLAG_VALUE, Condition, Variant
from tileport.intrinsics.model import DEFAULT_PROPERTIES, PREFIX, Argument, Intrinsic, Profile
from tileport.intrinsics.types import parse_type, split_vector
from tileport.source.fields import Field, choices

T = TypeVar("T")
Table = dict[str, Any]


def draft(prefix: str, without: Sequence[str], subject: Subject) -> tuple[str, int, int]:
    """The spec's text, how many intrinsics the family has, and how many of them its design gives back."""
    stem = prefix.removeprefix(PREFIX).rstrip(".*")
    family = [item for item in subject.own if f"{item.name}.".startswith(f"{PREFIX}{stem}.")]
    if not family:
        stems = sorted({".".join(item.words[: stem.count(".") + 1]) for item in subject.own})
        hint = choices(stem, stems)
        raise InputError(f"no intrinsic's name starts with {PREFIX}{stem}" + f"; {hint}" * hint.endswith("?"))
    family = [item for item in family if not any(f".{word}." in f"{item.name}." for word in without)]
    if not family:
        raise InputError(f"--without leaves no intrinsic of {PREFIX}{stem}")
    usage = subject.usage()
    for number, item in enumerate(family):
        for entry in [entry for entry in usage.entries_of(item) if not contradiction(entry.declaration, item)][:1]:
            named = (replace(argument, name=entry.name_of(item, at)) for at, argument in enumerate(item.arguments))
            family[number] = replace(item, arguments=tuple(named))
    table = _Draft(family, find_roles(family, subject, usage)).table()
    while True:
        chosen = design(parse_spec(Field(f"the draft of {PREFIX}{stem}", "", table)), Profile.LLVM)
        named_sets = (table["modifiers"][at] for at in chosen.flags)
        if not (loose := [item for item in named_sets if f"{{{item['name']}}}" in table["name"]]):
            break
        loose[0]["first_order"] = True
    header = (
        f"# Drafted from LLVM {subject.version}. Give the sets and the operands their real names.\n"
        "# first_order marks a set that LLVM has in the name, and that would otherwise be a flag.\n"
    )
    equal = {member.intrinsic.definition for member in chosen.members} & {item.definition for item in family}
    return header + "".join(_toml(table)), len(family), len(equal)


class _Draft:
    def __init__(self, family: Sequence[Intrinsic], roles: Roles) -> None:
        self.sets: list[Table] = []
        self.words: list[str] = []
        # For each set and each intrinsic, the positions of the values that it has.
        columns = [self._add_word(column) for column in _name_columns(family)]
        flags = list(_shared_flags(family, roles))[::-1]
        for name, arguments in flags:
            ranges = [item.values or range(2) for item in arguments]
            values = range(min(item.start for item in ranges), max(item.stop for item in ranges))
            self._add_set(name, values=[False, True] if arguments[0].type == "i1" else list(values))
            columns.append([range(item.start - values.start, item.stop - values.start) for item in ranges])
        if (count := math.prod(len(item["values"]) for item in self.sets)) > MOST_COMBINATIONS:
            raise InputError(
                f"these are several families, with {count:,} combinations; give a longer prefix, or --without"
            )
        self.members = {
            variant: replace(item, arguments=item.arguments[: len(item.arguments) - len(flags)])
            for number, item in enumerate(family)
            for variant in itertools.product(*(column[number] for column in columns if column))
        }

    def table(self) -> Table:
        members = self.members
        every = itertools.product(*(range(len(item["values"])) for item in self.sets))
        invalid = [variant for variant in every if variant not in members]
        has_defaults = all(item.properties >= DEFAULT_PROPERTIES for item in members.values())
        stated = {name for item in members.values() for name in item.properties}
        properties = [
            {"name": name, "when": when} if when else name
            for name in sorted(stated - DEFAULT_PROPERTIES if has_defaults else stated)
            for when in self._whens([variant for variant, item in members.items() if name in item.properties])
        ]
        returns = self._operands([[Argument(type_) for type_ in item.returns] for item in members.values()])
        return {
            "version": VERSION,
            "name": ".".join(self.words),
            "default_attributes": has_defaults,
            "properties": properties,
            "returns": [{key: value for key, value in item.items() if key != "name"} for item in returns],
            "operands": list(self._operands([item.arguments for item in members.values()])),
            "invalid": list(map(self._when, cover(invalid, list(members)))),
            "modifiers": self.sets,
        }

    def _add_word(self, column: Sequence[str]) -> list[range]:
        texts = sorted(set(column), key=lambda text: [int(n) if n.isdigit() else n for n in re.split(r"(\d+)", text)])
        if len(texts) == 1:
            self.words.append(texts[0])
            return []
        numbered = [re.fullmatch(r"([A-Za-z]*)([1-9]\d*)([A-Za-z]*)", text) for text in texts]
        forms = {match and f"{match[1]}{{}}{match[3]}" for match in numbered}
        if len(texts) == 2 and not texts[0]:
            is_plain = _fresh(texts[1], "", [item["name"] for item in self.sets]) == texts[1]
            name = self._add_set(texts[1], values=[False, True], spelling={} if is_plain else texts[1])
        elif len(forms) == 1 and (form := forms.pop()):
            name = self._add_set(
                f"n{form.format('')}", values=[int(match[2]) for match in numbered if match], spelling=form
            )
        else:
            none = "-" if "none" in texts else "none"
            name = self._add_set(
                "", values=[text or none for text in texts], spelling={none: ""} if "" in texts else {}
            )
        self.words.append(f"{{{name}}}")
        return [range(texts.index(text), texts.index(text) + 1) for text in column]

    def _add_set(self, hint: str, **keys: object) -> str:
        name = _fresh(hint, f"set{len(self.sets)}", [item["name"] for item in self.sets])
        self.sets.append({"name": name, **keys})
        return name

    def _operands(self, signatures: Sequence[Sequence[Argument]]) -> Iterator[Table]:
        # Like arguments in a row are one operand with a count, unless all members document one by the same name.
        common = set.intersection(*({item.name for item in row if item.name == _stem(item)} for row in signatures))

        def key(item: Argument) -> Argument:
            return replace(item, name=item.name if item.name in common else None)

        rows = [[list(run) for _, run in itertools.groupby(row, key)] for row in signatures]
        names: list[str] = []
        for column in _columns(rows, lambda run: replace(key(run[0]), type=split_vector(run[0].type)[1])):
            runs = {variant: run for variant, run in zip(self.members, column, strict=True) if run}
            hint = next((_stem(run[0]) for run in runs.values() if len(set(map(_stem, run))) == 1), None)
            names.append(_fresh(hint or "", f"arg{len(names)}" + "_" * any(run[1:] for run in runs.values()), names))
            options = {variant: list(self._spellings(variant, run)) for variant, run in runs.items()}
            while options:
                ((best, _),) = Counter(itertools.chain(*options.values())).most_common(1)
                having = [variant for variant in options if best in options[variant]]
                options = {variant: listed for variant, listed in options.items() if best not in listed}
                item, count = best
                keys = {
                    "name": names[-1],
                    "type": item.type,
                    "count": count != 1 and count,
                    "immediate": item.immediate and ([item.values[0], item.values[-1]] if item.values else True),
                    "attributes": sorted(item.attributes.intersection(ATTRIBUTES)),
                }
                for when in self._whens(having):
                    yield {name: value for name, value in (keys | {"when": when}).items() if value}

    def _spellings(self, variant: Variant, run: Sequence[Argument]) -> Iterator[tuple[Argument, int | str]]:
        """Each way to give a run of like arguments, the plainest first."""
        length, element = split_vector(run[0].type)
        can_grow = parse_type(f"<2 x {element}>") and not run[0].immediate and not run[0].type.startswith("<1 x")
        types = [run[0].type, *(f"<{text} x {element}>" for text in self._formulas(variant, length) if can_grow)]
        counts: list[int | str] = [len(run), *self._formulas(variant, len(run))]
        return ((replace(run[0], type=type_, name=None), count) for type_ in types for count in counts)

    def _formulas(self, variant: Variant, amount: int) -> Iterator[str]:
        for item, at in zip(self.sets, variant, strict=True):
            if type(value := item["values"][at]) is int and "spelling" in item:
                yield from [item["name"]] * (amount == value)
                yield from [f"{item['name']} * {amount // value}"] * (amount > value and amount % value == 0)
                yield from [f"{item['name']} {'-+'[amount > value]} {abs(amount - value)}"] * (amount != value)

    def _whens(self, having: Sequence[Variant]) -> Iterator[Table]:
        return map(self._when, cover(sorted(having), sorted(self.members.keys() - set(having)), overlap=False))

    def _when(self, condition: Condition) -> Table:
        listed = {
            self.sets[at]["name"]: [self.sets[at]["values"][n] for n in sorted(values)]
            for at, values in condition.items()
        }
        return {name: values if len(values) > 1 else values[0] for name, values in listed.items()}


def _stem(argument: Argument) -> str | None:
    return argument.name and argument.name.rstrip("0123456789")


def _fresh(hint: str, fallback: str, taken: Sequence[str]) -> str:
    name = "_".join(word for word in re.findall(r"[A-Za-z0-9]+", hint) if word.lower() != "flag")
    return name if name[:1].isalpha() and name not in taken else fallback


def _shared_flags(family: Sequence[Intrinsic], roles: Roles) -> Iterator[tuple[str, list[Argument]]]:
    """The flags that all members end in, the last first. Other flags, and enums without a Range, stay operands."""
    for back in range(1, min(len(item.arguments) for item in family) + 1):
        found = [flags_of(roles, item).get(len(item.arguments) - back) for item in family]
        arguments = [item.arguments[-back] for item in family]
        labels = [{item.name for item in arguments} - {None}, {role.modifier for role in found if role} - {None}]
        are_sets = all(
            item.immediate
            and (item.type == "i1" or (item.values and 0 <= item.values[0] <= item.values[-1] <= LARGEST_FLAG_VALUE))
            for item in arguments
        )
        if None in found or min(map(len, labels)) > 1 or len({item.type for item in arguments}) > 1 or not are_sets:
            return
        yield min(filter(None, labels[1] or labels[0]), default=""), arguments


def _name_columns(family: Sequence[Intrinsic]) -> list[list[str]]:
    """For each place in the names, what each intrinsic has there. A word that refines the one before it joins it."""
    merged: list[list[str]] = []
    for found in _columns([item.words for item in family], lambda word: re.sub(r"\d+", "0", word)):
        column, before = [word or "" for word in found], defaultdict(set)
        for word, previous in zip(column, merged[-1] if merged else column, strict=True):
            before[word].add(previous)
        if merged and len(set(merged[-1])) > 1 and all(len(before[word]) == 1 for word in column if word):
            column = [".".join(filter(None, pair)) for pair in zip(merged.pop(), column, strict=True)]
        merged.append(column)
    return merged


def _columns(rows: Sequence[Sequence[T]], kind: Callable[[T], Hashable]) -> Iterator[list[T | None]]:
    """The rows, aligned. An item waits while its kind is still to come, behind another, in some row."""
    while any(rows):
        heads = [kind(row[0]) if row else None for row in rows]
        later = {kind(item) for row, head in zip(rows, heads, strict=True) for item in row[1:] if kind(item) != head}
        ready = (set(heads) - later - {None}) or set(heads) - {None}
        yield [row[0] if head in ready else None for row, head in zip(rows, heads, strict=True)]
        rows = [row[1:] if head in ready else row for row, head in zip(rows, heads, strict=True)]


def _toml(table: Table) -> Iterator[str]:
    for key, value in table.items():
        if key == "modifiers":
            yield from ("\n[[modifiers]]\n" + "".join(_toml(item)) for item in value)
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            yield f"{key} = [\n" + "".join(f"  {_inline(item)},\n" for item in value) + "]\n"
        elif value not in ([], {}) and (key, value) != ("default_attributes", True):
            yield f"{key} = {_inline(value)}\n"


def _inline(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_inline(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)
