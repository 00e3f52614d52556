"""Choosing, by the guidelines, which modifier sets go in the name and which become flags."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tileport.intrinsics.families.spec import Modifier, Spec, Variant, show
from tileport.intrinsics.model import FEW, MANGLED, MATCH_TYPE, Argument, Intrinsic, Profile

_RESPELL = "give a set another `spelling`"


@dataclass(frozen=True)
class Decision:
    modifier: Modifier
    is_flag: bool
    guideline: int
    reason: str
    saves: int = 0  # how many more intrinsics there would be with this one set in the name


@dataclass(frozen=True)
class Member:
    intrinsic: Intrinsic
    variants: tuple[Variant, ...]


@dataclass(frozen=True)
class Design:
    spec: Spec
    profile: Profile
    decisions: tuple[Decision, ...]
    members: tuple[Member, ...]

    @property
    def flags(self) -> list[int]:
        """The positions of the sets that are flags, in the order of their arguments."""
        return [position for position, decision in enumerate(self.decisions) if decision.is_flag]


def design(spec: Spec, profile: Profile) -> Design:
    named = {at: reason for at in range(len(spec.modifiers)) if (reason := reason_to_name(spec, at))}
    if profile is Profile.LLVM and len(spec.variants) > FEW:
        for position in _narrowable(spec, named):
            del named[position]
    flags = [position for position in range(len(spec.modifiers)) if position not in named]
    groups = _by_name(spec, flags)
    decisions = tuple(
        Decision(modifier, False, *named[position]) if position in named else _flag(spec, position, flags, len(groups))
        for position, modifier in enumerate(spec.modifiers)
    )
    members = tuple(Member(intrinsic_of(spec, group, flags, profile), tuple(group)) for group in groups)
    _require_distinct_names(spec, members, named)
    overloaded = {member.intrinsic.name for member in members if member.intrinsic.overloads}
    for member in members:
        _require_sound(spec, member.intrinsic, overloaded)
    return Design(spec, profile, decisions, members)


def reason_to_name(spec: Spec, position: int) -> tuple[int, str] | None:
    """The guideline that, read to the letter, keeps a set in the name, and why."""
    modifier = spec.modifiers[position]
    if len(spec.variants) <= FEW:
        return 1, f"a family of {FEW} variants or fewer stays flat"
    if modifier.first_order:
        return 7, "it is first-order"
    if members := spec.invalid_members(position):
        return 8, f"it has invalid members: {', '.join(map(show, members))}"
    if conflict := spec.conflict(position):
        return 9, f"it has invalid combinations, such as {conflict}"
    if any(position in when for _, when in spec.properties):
        return 1, "it changes the properties"
    if spec.changes_signature(position):
        return 1, "it changes the instruction's own arguments"
    if len(modifier.values) == 1:
        return 1, "it has one value"
    return None


def _narrowable(spec: Spec, named: dict[int, tuple[int, str]]) -> list[int]:
    """The sets with invalid combinations that can be flags all the same, because a Range for each name excludes those.

    Of two sets that conflict, one must stay in the name. The larger goes first, since it saves more.
    """
    free = [position for position in range(len(spec.modifiers)) if position not in named]
    candidates = [at for at, (guideline, _) in named.items() if guideline == 9 and not spec.changes_signature(at)]
    chosen: list[int] = []
    for position in sorted(candidates, key=lambda at: -len(spec.modifiers[at].values)):
        flags = [*free, *chosen, position]
        if all(_fills_ranges(group, flags) for group in _by_name(spec, flags)):
            chosen.append(position)
    return chosen


def _fills_ranges(group: Sequence[Variant], flags: Sequence[int]) -> bool:
    lengths = [len(_span(group, position)) for position in flags]
    return min(lengths) >= 2 and math.prod(lengths) == len(group)


def _span(group: Sequence[Variant], position: int) -> range:
    values = [variant[position] for variant in group]
    return range(min(values), max(values) + 1)


def _by_name(spec: Spec, flags: Collection[int]) -> list[list[Variant]]:
    named = [position for position in range(len(spec.modifiers)) if position not in flags]
    groups = defaultdict(list)
    for variant in spec.variants:
        groups[tuple(variant[position] for position in named)].append(variant)
    return list(groups.values())


def _flag(spec: Spec, position: int, flags: Collection[int], count: int) -> Decision:
    saves = len(_by_name(spec, set(flags) - {position})) - count
    detail = "a Range for each name excludes its invalid values" if spec.conflict(position) else "every value is valid"
    return Decision(spec.modifiers[position], True, 2, f"it is supplementary, and {detail}", saves)


def intrinsic_of(spec: Spec, group: Sequence[Variant], flags: Sequence[int], profile: Profile) -> Intrinsic:
    arguments = spec.operands_of(group[0], flags)
    for position in flags:
        modifier, span = spec.modifiers[position], _span(group, position)
        values = None if modifier.is_boolean else modifier.numbers[span.start : span.stop]
        arguments.append(Argument("i1" if values is None else profile.enum_type, True, values, f"flag_{modifier.name}"))
    first = group[0]
    return Intrinsic(spec.name_of(first, flags), spec.returns_of(first), tuple(arguments), spec.properties_of(first))


def _require_sound(spec: Spec, intrinsic: Intrinsic, overloaded: Collection[str]) -> None:
    name = intrinsic.name
    for suffix in re.finditer(rf"\.{MANGLED}?(?=[._]|$)", name):
        if (stem := name[: suffix.start()]) in overloaded:
            spec.fail("modifiers", f"{name} would read as an instance of the overloaded {stem}; {_RESPELL}")
    for shared, count in Counter(argument.name for argument in intrinsic.arguments).most_common(1):
        if count > 1:
            spec.fail("operands", f"two are named {shared} in {name}")
    if len(memory := sorted(intrinsic.properties & {"IntrNoMem", "IntrReadMem", "IntrWriteMem"})) > 1:
        spec.fail("properties", f"{name} cannot be both {memory[0]} and {memory[1]}")
    if not intrinsic.returns and any("RetIndex" in text for text in intrinsic.properties):
        spec.fail("properties", f"{name} returns nothing, so it has no RetIndex")
    for key, types in {"returns": intrinsic.returns, "operands": [item.type for item in intrinsic.arguments]}.items():
        for match in filter(None, map(MATCH_TYPE.fullmatch, types)):
            if int(match[1]) >= len(intrinsic.overloads):
                spec.fail(key, f"{name} has no overloaded type for {match[0]}")


def _require_distinct_names(spec: Spec, members: Sequence[Member], named: Collection[int]) -> None:
    seen: dict[str, Member] = {}
    for member in members:
        # TableGen's record names have underscores for dots.
        other = seen.setdefault(member.intrinsic.name.replace(".", "_"), member)
        if other is not member:
            first, second = (spec.describe(item.variants[0], named) for item in (other, member))
            spec.fail("modifiers", f"({first}) and ({second}) would both be {member.intrinsic.name}; {_RESPELL}")
