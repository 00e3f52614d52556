"""Guidelines 4, 5 and 6: the type of a flag, its ImmArg and its position."""

from collections.abc import Iterator

from tileport.diagnostics.wording import counted
from tileport.intrinsics.checks.finding import Finding, code_of
from tileport.intrinsics.checks.roles import Role, Roles, flags_of, undecided
from tileport.intrinsics.model import Intrinsic, Profile


def describe(intrinsic: Intrinsic, index: int, role: Role) -> str:
    """Such as "%flag_ch (i1)". Without a name, the ArgIndex."""
    return f"{f'%{role.name}' if role.name else f'argument {index}'} ({intrinsic.types[index]})"


def check_flags(intrinsic: Intrinsic, roles: Roles, profile: Profile) -> Iterator[Finding]:
    flags = flags_of(roles, intrinsic)

    def finding(guideline: int, indices: list[int], problem: str) -> Finding:
        listed = " and ".join(describe(intrinsic, index, flags[index]) for index in indices)
        verb = "is a flag" if len(indices) == 1 else "are flags"
        message = f"{listed} {verb} ({flags[indices[0]].evidence}){problem}"
        return Finding(intrinsic.place, code_of(guideline), intrinsic.name, ",".join(map(str, indices)), message)

    allowed = {"i1", "i8", profile.enum_type}
    wide = [index for index in flags if intrinsic.types[index] not in allowed]
    booleans = [index for index in flags if _is_wide_boolean(intrinsic, index, flags[index])]
    if wide or booleans:
        enum_types = " or ".join(sorted(allowed - {"i1"}, reverse=True))
        yield finding(4, sorted({*wide, *booleans}), f": a boolean flag is i1, and any other is {enum_types}")

    if variable := [index for index in flags if not intrinsic.arguments[index].immediate]:
        yield finding(5, variable, ": add " + ", ".join(f"ImmArg<ArgIndex<{index}>>" for index in variable))
    for kind, index in intrinsic.strays:
        message = f"{kind} names ArgIndex<{index}>, but the intrinsic has {counted(len(intrinsic.types), 'argument')}"
        yield Finding(intrinsic.place, code_of(5), intrinsic.name, f"{kind} {index}", message)

    last_operand = max(set(range(len(intrinsic.arguments))) - {*flags, *undecided(roles, intrinsic)}, default=-1)
    if early := [index for index in flags if index < last_operand]:
        yield finding(6, early, f", but the {intrinsic.types[last_operand]} operand follows: put flags last")


def _is_wide_boolean(intrinsic: Intrinsic, index: int, role: Role) -> bool:
    """Two values alone do not make a boolean: they may be an enum, or what a narrowed Range leaves of one."""
    return intrinsic.types[index] != "i1" and role.is_boolean and intrinsic.arguments[index].value_count in (None, 2)
