"""How existing intrinsics encode the modifier sets of a spec: which in the name, and which in what flag."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tileport.intrinsics.checks.roles import Role, Roles, flags_of
from tileport.intrinsics.families.spec import Modifier, Spec, Variant
from tileport.intrinsics.model import PREFIX, Argument, Intrinsic


@dataclass(frozen=True)
class Encoding:
    intrinsic: Intrinsic
    named: dict[int, int]  # the value of each set that the name gives
    unnamed: list[int]  # the other sets
    flags: dict[int, int] | None  # the argument of each of those; None if it has too few flags, or too many

    @property
    def operands(self) -> list[Argument]:
        return [item for index, item in enumerate(self.intrinsic.arguments) if index not in (self.flags or {}).values()]

    def admitted(self, spec: Spec) -> list[Variant]:
        """Every combination, valid or not, that a call can ask for."""
        choices = []
        for position, modifier in enumerate(spec.modifiers):
            if position in self.named:
                choices.append([self.named[position]])
            else:
                values = self.intrinsic.arguments[self.flags[position]].values if self.flags else None
                choices.append([at for at, number in enumerate(modifier.numbers) if values is None or number in values])
        return list(itertools.product(*choices))


def find_encodings(spec: Spec, intrinsics: Sequence[Intrinsic], roles: Roles) -> list[Encoding]:
    """The members of the family. Flags that only the spec reveals are added to `roles`."""
    spelled = spelled_names(spec, intrinsics)
    # A set that may be spelled as nothing leaves a name ambiguous. It is in the name if a sibling spells it, if it is
    # never anything else, or if no flag is left for it.
    silent = {at for at, modifier in enumerate(spec.modifiers) if "" in modifier.spellings}
    in_names = {position for _, words in spelled for position in words}
    in_some_name = silent & in_names
    always_silent = {at for at in silent if spec.used_values[at] == {spec.modifiers[at].spellings.index("")}}
    readings = [in_some_name | always_silent, in_some_name, silent]
    encodings = []
    for intrinsic, words in spelled:
        options = (_encoding(spec, intrinsic, dict.fromkeys(named, "") | words, roles) for named in readings)
        convincing = next((option for option in options if _is_convincing(spec, option)), None)
        encodings.append(convincing or _encoding(spec, intrinsic, dict.fromkeys(in_some_name, "") | words, roles))
    # A name that lacks a word which the members have, with no flag in its place, is that of a sibling family.
    return [item for item in encodings if item.flags is not None or not (in_names - silent) & set(item.unnamed)]


def _is_convincing(spec: Spec, encoding: Encoding) -> bool:
    types = encoding.intrinsic.types
    return encoding.flags is not None and all(
        spec.modifiers[position].is_boolean == (types[index] == "i1") for position, index in encoding.flags.items()
    )


def spelled_names(spec: Spec, intrinsics: Sequence[Intrinsic]) -> list[tuple[Intrinsic, dict[int, str]]]:
    """The intrinsics whose names fit the spec, each with the sets that it spells. `_` and `.` are one to TableGen."""
    parts = [PREFIX.rstrip(".")]
    for word in spec.pattern:
        if isinstance(word, str):
            parts.append(f"_{word}")
        else:
            parts.append(f"(?:_(?P<s{word}>{'|'.join(filter(None, spec.modifiers[word].spellings))}))?")
    pattern = re.compile("".join(parts).replace(".", "_"))
    return [
        (intrinsic, {int(key[1:]): text for key, text in match.groupdict().items() if text})
        for intrinsic in intrinsics
        if (match := pattern.fullmatch(intrinsic.name.replace(".", "_")))
    ]


def _encoding(spec: Spec, intrinsic: Intrinsic, words: dict[int, str], roles: Roles) -> Encoding:
    named = {position: spec.modifiers[position].spelled_as(text) for position, text in words.items()}
    unnamed = [position for position in range(len(spec.modifiers)) if position not in named]
    flags = flags_of(roles, intrinsic)
    if len(flags) < len(unnamed):
        variant = tuple(named.get(position, 0) for position in range(len(spec.modifiers)))
        trailing = range(len(spec.operands_of(variant, unnamed)), len(intrinsic.arguments))
        fits = len(trailing) == len(unnamed) and all(intrinsic.arguments[index].is_integer for index in trailing)
        if fits and set(flags) <= set(trailing):
            flags = {index: flags.get(index, Role(True, f"{spec.source} has a set for it")) for index in trailing}
            roles[intrinsic.name].update(flags)
    if len(flags) != len(unnamed):
        return Encoding(intrinsic, named, unnamed, None)
    arguments = {}
    for position in unnamed:
        fit = {at: _fit(spec.modifiers[position], intrinsic.arguments[at], role) for at, role in flags.items()}
        arguments[position] = max(fit, key=fit.__getitem__)
        del flags[arguments[position]]
    return Encoding(intrinsic, named, unnamed, arguments)


def _fit(modifier: Modifier, argument: Argument, role: Role) -> tuple[bool, bool, bool]:
    """How well a flag suits a set. Among equals, the order of the spec decides."""
    values, numbers = argument.values, modifier.numbers
    return (
        modifier.is_boolean == (argument.type == "i1"),
        modifier.name in (role.modifier or role.name or ""),
        values is None or (numbers.start <= values.start and values.stop <= numbers.stop),
    )
