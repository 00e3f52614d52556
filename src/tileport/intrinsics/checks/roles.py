"""Which arguments are flags.

A flag selects a modifier of the instruction. An ImmArg may as well be an immediate operand, and an i1 may be a
run-time predicate, so TableGen alone cannot say. llc can: vary the argument and watch the mnemonic. For an intrinsic
that llc was not built with, the role is inferred. Where llc is of an older LLVM, a mere guess is left undecided.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tileport.intrinsics.checks.subject import Subject
from tileport.intrinsics.llvm.lowering import Call, Lowerer
from tileport.intrinsics.llvm.usage import Usage
from tileport.intrinsics.model import Argument, Intrinsic, shared_start

_MOST_PROBED_VALUES = 4
_LARGEST_ENUM = 32
_LARGEST_WIDE_ENUM = 8  # a 64-bit constant with more values than this is a number, such as a shift


@dataclass(frozen=True)
class Role:
    is_flag: bool
    evidence: str
    measured: bool = False
    modifier: str | None = None  # what llc showed it to select
    name: str | None = None
    is_boolean: bool = False  # it turns one modifier on and off
    is_guess: bool = False


UNDECIDED = Role(False, "this llc cannot lower it, and the documentation does not decide")

Roles = dict[str, dict[int, Role]]  # by intrinsic and argument; an argument that is left out is a plain operand


def flags_of(roles: Roles, intrinsic: Intrinsic) -> dict[int, Role]:
    return {index: role for index, role in sorted(roles.get(intrinsic.name, {}).items()) if role.is_flag}


def undecided(roles: Roles, intrinsic: Intrinsic) -> list[int]:
    return [index for index, role in roles.get(intrinsic.name, {}).items() if role is UNDECIDED]


def find_roles(own: Sequence[Intrinsic], subject: Subject, usage: Usage) -> Roles:
    lowerer, others = Lowerer(subject.llc), subject.others
    first_words = {intrinsic.words[0] for intrinsic in own}
    everything = [*own, *(intrinsic for intrinsic in others if intrinsic.words[0] in first_words)]
    known = lowerer.known(everything)
    measured = _measure([item for item in everything if item.name in known], known, lowerer)
    relatives = [item for item in everything if measured.get(item.name)]
    roles: Roles = {}
    for intrinsic in everything:
        found = dict(measured.get(intrinsic.name, {}))
        inherited = {} if intrinsic.name in known else _from_relative(intrinsic, relatives, measured)
        for index, argument in enumerate(intrinsic.arguments):
            if not argument.is_integer:
                continue
            name, prose = _documented(intrinsic, index, usage)
            evidence = (found.get(index), _from_words(name, prose), inherited.get(index), _from_shape(argument))
            if candidates := [role for role in evidence if role]:
                usable = (role for role in candidates if not (role.is_guess and subject.llc_is_older))
                found[index] = next((replace(role, name=name or argument.name) for role in usable), UNDECIDED)
        roles[intrinsic.name] = found
    return roles


def _measure(intrinsics: Sequence[Intrinsic], known: Mapping[str, Intrinsic], lowerer: Lowerer) -> Roles:
    calls: list[Call] = []
    probes: list[tuple[str, int, list[int]]] = []
    for intrinsic in intrinsics:
        built = known[intrinsic.name]
        values = {
            index: _probe_values(argument)
            for index, argument in enumerate(built.arguments)
            if argument.is_integer and (_may_be_flag(argument) or intrinsic.arguments[index].immediate)
        }
        if not values:
            continue
        base = len(calls)
        calls.append(Call(built, {index: choices[0] for index, choices in values.items()}))
        for index, choices in values.items():
            probes.append((intrinsic.name, index, [base, *range(len(calls), len(calls) + len(choices) - 1)]))
            calls += [Call(built, {**calls[base].constants, index: value}) for value in choices[1:]]
    lowered = lowerer.lower(calls)
    roles: Roles = {}
    for name, index, numbers in probes:
        outcomes = [mnemonics for number in numbers if (mnemonics := lowered[number]) is not None]
        if len(outcomes) >= min(2, len(numbers)):
            roles.setdefault(name, {})[index] = _from_mnemonics(outcomes)
    return roles


def _may_be_flag(argument: Argument) -> bool:
    return argument.immediate or argument.values is not None or argument.type in ("i1", "i8")


def _probe_values(argument: Argument) -> list[int]:
    if not argument.value_count or argument.values is None:
        return [0, 1]
    return list(dict.fromkeys([*argument.values[: _MOST_PROBED_VALUES - 1], argument.values[-1]]))


def _from_mnemonics(outcomes: Sequence[tuple[str, ...]]) -> Role:
    modifiers = [{word for mnemonic in mnemonics for word in mnemonic.split(".")} for mnemonics in outcomes]
    varying = sorted(set.union(*modifiers) - set.intersection(*modifiers))
    if not varying:
        return Role(False, "llc emits the same instruction for each value", measured=True)
    shown = ", ".join(f".{word}" for word in varying)
    modifier = "".join(shared_start(varying)) or shown
    return Role(True, f"llc shows that it selects {shown}", True, modifier, is_boolean=len(varying) == 1)


def _documented(intrinsic: Intrinsic, index: int, usage: Usage) -> tuple[str | None, str]:
    for entry in usage.entries_of(intrinsic):
        if name := entry.name_of(intrinsic, index):
            return name, entry.prose
    return None, ""


def _from_words(name: str | None, prose: str) -> Role | None:
    if name is None:
        return None
    if "flag" in re.split(r"[._]", name.lower()):
        return Role(True, f"the documentation names it %{name}")
    mention = rf"[`'\"]*(?:i\d+ )?%{re.escape(name)}(?![\w])[`'\"]*"
    if re.search(rf"immediate operand {mention}|{mention} is an immediate operand", prose):
        return Role(False, "the documentation calls it an immediate operand")
    if re.search(rf"\bflag {mention}|{mention} (?:is an? (?:\w+ )?)?flag\b", prose):
        return Role(True, "the documentation calls it a flag")
    return None


def _from_relative(intrinsic: Intrinsic, relatives: Sequence[Intrinsic], measured: Roles) -> dict[int, Role]:
    """The roles in the intrinsic of the nearest name, if this one ends in the same arguments."""

    def shared_words(relative: Intrinsic) -> int:
        return len(shared_start([relative.words, intrinsic.words]))

    nearest = max(map(shared_words, relatives), default=0)
    is_close = nearest >= max(3, len(intrinsic.words) - 2)
    for relative in relatives if nearest >= 2 else ():
        if shared_words(relative) == nearest and (roles := dict(_aligned(intrinsic, relative, measured))):
            # Only a close relative can show that an argument without an ImmArg was meant as a flag.
            return {at: role for at, role in roles.items() if is_close or intrinsic.arguments[at].immediate}
    return {}


def _aligned(intrinsic: Intrinsic, relative: Intrinsic, measured: Roles) -> Iterator[tuple[int, Role]]:
    constants = {index: role for index, role in measured[relative.name].items() if relative.arguments[index].immediate}
    shift = len(intrinsic.arguments) - len(relative.arguments)
    first = min(constants, default=len(relative.arguments))
    if first + shift >= 0 and intrinsic.types[first + shift :] == relative.types[first:]:
        for index, role in constants.items():
            if role.is_flag or intrinsic.arguments[index + shift].values == relative.arguments[index].values:
                evidence = f"the same argument of {relative.name} has that role"
                yield index + shift, Role(role.is_flag, evidence, is_guess=True)


def _from_shape(argument: Argument) -> Role | None:
    count = argument.value_count
    if argument.immediate and argument.type in ("i1", "i8"):
        # PTX has no i1 immediate.
        return Role(True, f"it is a constant {argument.type}", is_guess=argument.type == "i8")
    largest = _LARGEST_WIDE_ENUM if argument.type == "i64" else _LARGEST_ENUM
    if argument.values is not None and count is not None and 2 <= count <= largest:
        return Role(True, f"its Range admits {count} values", is_guess=True)
    return Role(False, "nothing marks it as a flag", is_guess=True) if argument.immediate else None
