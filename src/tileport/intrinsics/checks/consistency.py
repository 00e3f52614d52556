"""Guideline 10: intrinsics whose names differ in one word agree in the order of operands and the use of flags."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from tileport.intrinsics.checks.finding import Finding, code_of
from tileport.intrinsics.checks.roles import Roles, flags_of
from tileport.intrinsics.llvm.usage import Usage
from tileport.intrinsics.model import Intrinsic


def siblings(intrinsics: Sequence[Intrinsic]) -> Iterator[list[Intrinsic]]:
    """Groups whose names differ only in one word after the first, which some may lack."""
    by_words = {intrinsic.words: intrinsic for intrinsic in intrinsics}
    groups = defaultdict(list)
    for words, intrinsic in by_words.items():
        for at in range(1, len(words)):
            groups[words[:at], words[at + 1 :]].append(intrinsic)
    for (before, after), group in groups.items():
        group += [by_words[before + after]] if before + after in by_words else []
        if len(group) > 1:
            yield group


class _Shape:
    def __init__(self, intrinsic: Intrinsic, roles: Roles, usage: Usage) -> None:
        self.intrinsic = intrinsic
        flags, entries = flags_of(roles, intrinsic), usage.entries_of(intrinsic)
        operands = {at: item for at, item in enumerate(intrinsic.arguments) if at not in flags}
        self.operands = [item.type + " immarg" * item.immediate for item in operands.values()]
        self.operand_names = [entries[0].name_of(intrinsic, at) if entries else None for at in operands]
        self.flag_types = [intrinsic.arguments[at].type for at in flags]
        ranges = [intrinsic.arguments[at].values for at in flags]
        # What tells flags of one type apart, the best evidence first. The end of a Range may be narrowed.
        self.flag_labels: list[list[Hashable]] = [
            [role.modifier for role in flags.values()],
            [role.name for role in flags.values()],
            [values.start if values else None for values in ranges],
        ]
        labels = (
            f" %{role.name}" if role.name else f" in [{values.start}, {values.stop})" if values else ""
            for role, values in zip(flags.values(), ranges, strict=True)
        )
        listed = [type_ + label for type_, label in zip(self.flag_types, labels, strict=True)]
        self.shown = {"operands": ", ".join(self.operands), "flags": ", ".join(listed) or "none"}


def check_consistency(
    own: Sequence[Intrinsic], others: Sequence[Intrinsic], roles: Roles, usage: Usage
) -> Iterator[Finding]:
    own_names = {intrinsic.name for intrinsic in own}
    shapes = {intrinsic.name: _Shape(intrinsic, roles, usage) for intrinsic in (*own, *others)}
    conflicts = [
        (first, second, aspect)
        for group in siblings([*others, *own])
        for first, second in itertools.combinations(group, 2)
        if first.name in own_names or second.name in own_names
        if (aspect := _disagreement(shapes[first.name], shapes[second.name]))
    ]
    counts = Counter(intrinsic.name for conflict in conflicts for intrinsic in conflict[:2])
    findings: dict[tuple[str, str], Finding] = {}
    for first, second, aspect in conflicts:
        # The odd one out is to blame, or else the later one.
        usual, odd = sorted((first, second), key=lambda item: (item.name in own_names, counts[item.name], item.place))
        ours, theirs = (shapes[item.name].shown[aspect] for item in (odd, usual))
        message = f"its {aspect} ({ours}) do not agree with those of {usual.name} ({theirs})"
        findings.setdefault((odd.name, aspect), Finding(odd.place, code_of(10), odd.name, aspect, message))
    yield from findings.values()


def _disagreement(first: _Shape, second: _Shape) -> str | None:
    if _operands_moved(first, second):
        return "operands"
    if first.flag_types != second.flag_types and (
        _reordered(first.flag_types, second.flag_types) or _same_instruction(first, second)
    ):
        return "flags"
    for ours, theirs in zip(first.flag_labels, second.flag_labels, strict=True):
        if None not in ours + theirs:
            return "flags" if _reordered(ours, theirs) else None
    return None


def _operands_moved(first: _Shape, second: _Shape) -> bool:
    """An operand that only the first has, and one of the same type that only the second has, look like a move."""
    ours, theirs = Counter(first.operands), Counter(second.operands)
    if not (ours <= theirs or theirs <= ours) or not _reordered(first.operands, second.operands):
        return False
    names = (first.operand_names, second.operand_names)
    return None in names[0] + names[1] or set(names[0]) == set(names[1]) or _reordered(*names)


def _same_instruction(first: _Shape, second: _Shape) -> bool:
    """Whether the word that differs is a size or a last detail. Another word may well bring flags of its own."""
    if re.sub(r"\d+", "0", first.intrinsic.name) == re.sub(r"\d+", "0", second.intrinsic.name):
        return True
    ours, theirs = ((shape.operands, shape.intrinsic.returns, shape.intrinsic.words[:-1]) for shape in (first, second))
    return ours == theirs


def _reordered(first: Sequence[Hashable], second: Sequence[Hashable]) -> bool:
    """Whether what the two have in common cannot be read in one order."""
    if first == second:
        return False
    longest = [0] * (len(second) + 1)  # common subsequences, one row at a time
    for item in first:
        previous = longest[:]
        for at, other in enumerate(second):
            longest[at + 1] = previous[at] + 1 if item == other else max(previous[at + 1], longest[at])
    return longest[-1] < (Counter(first) & Counter(second)).total()
