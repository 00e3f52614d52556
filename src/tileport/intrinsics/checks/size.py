"""Guidelines 1 and 2: a small family stays flat, and a large one consolidates. Both need judgement, so both advise."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tileport.intrinsics.checks.consistency import siblings
from tileport.intrinsics.checks.finding import Finding, code_of
from tileport.intrinsics.checks.roles import Roles, flags_of, undecided
from tileport.intrinsics.model import FEW, PREFIX, Intrinsic, shared_start


def advise_flat(own: Sequence[Intrinsic], others: Sequence[Intrinsic], roles: Roles) -> Iterator[Finding]:
    own_names = {intrinsic.name for intrinsic in own}
    families = defaultdict(list)
    for intrinsic in [*own, *others]:
        families[intrinsic.words[0]].append(intrinsic)
    for family in families.values():
        flagged = [intrinsic for intrinsic in family if intrinsic.name in own_names and flags_of(roles, intrinsic)]
        if flagged and (variants := sum(_variant_count(intrinsic, roles) for intrinsic in family)) <= FEW:
            message = f"the family has only {variants} variants; names for all of them would need no flags"
            yield Finding(flagged[0].place, code_of(1), _family_name(family), "", message)


def advise_flags(intrinsics: Sequence[Intrinsic]) -> Iterator[Finding]:
    # What only reads a special register names that register, such as tid.x: its words are no modifiers.
    groups = list(siblings([item for item in intrinsics if item.arguments or not item.returns]))
    for family in _connected(groups):
        if len(family) <= FEW:
            continue
        names = {intrinsic.name for intrinsic in family}
        covered: Counter[tuple[str, ...]] = Counter()
        for group in groups:
            if group[0].name in names and len({(intrinsic.returns, intrinsic.types) for intrinsic in group}) == 1:
                covered[_varying_words(group)] += len(group)
        # A set that every member has, with no invalid combination and no effect on the signature.
        if free := sorted(words for words, count in covered.items() if count == len(family)):
            sets = " and ".join("{" + ", ".join(words) + "}" for words in free)
            fewer = max(len(family) // math.prod(map(len, free)), 1)
            message = f"{len(family)} intrinsics would be {fewer} with a flag for {sets}, unless that is first-order"
            yield Finding(min(item.place for item in family), code_of(2), _family_name(family), sets, message)


def _variant_count(intrinsic: Intrinsic, roles: Roles) -> int:
    """An enum without a Range may have any number of values."""
    indices = [*flags_of(roles, intrinsic), *undecided(roles, intrinsic)]
    return math.prod(intrinsic.arguments[index].value_count or FEW + 1 for index in indices)


def _connected(groups: Sequence[Sequence[Intrinsic]]) -> list[list[Intrinsic]]:
    family_of: dict[str, dict[str, Intrinsic]] = {}
    for group in groups:
        parts = [family_of.setdefault(item.name, {item.name: item}) for item in group]
        largest = max(parts, key=len)
        for part in parts:
            if part is not largest:
                largest.update(part)
                family_of.update(dict.fromkeys(part, largest))
    return [list(family.values()) for family in {id(family): family for family in family_of.values()}.values()]


def _varying_words(group: Sequence[Intrinsic]) -> tuple[str, ...]:
    length = max(len(intrinsic.words) for intrinsic in group)
    at = len(shared_start(intrinsic.words for intrinsic in group))
    return tuple(sorted(f".{item.words[at]}" if len(item.words) == length else "none" for item in group))


def _family_name(family: Sequence[Intrinsic]) -> str:
    if len(family) == 1:
        return family[0].name
    return PREFIX + ".".join(shared_start(intrinsic.words for intrinsic in family)) + ".*"
