"""Guidelines 7, 8, 9 and 11, which take a spec to decide, and the operands that it gives for guideline 10."""

from collections.abc import Iterator, Sequence

from tileport.intrinsics.checks.finding import Finding, code_of
from tileport.intrinsics.checks.membership import Encoding
from tileport.intrinsics.families.design import reason_to_name
from tileport.intrinsics.families.spec import Spec, Variant, show, with_value
from tileport.intrinsics.model import PREFIX, Profile
from tileport.source.files import Location

Problem = tuple[int, str, str]  # the guideline, the finding's key and its message


def check_family(spec: Spec, encodings: Sequence[Encoding], profile: Profile) -> Iterator[Finding]:
    positions = range(len(spec.modifiers))
    valid = set(spec.variants)
    as_flag = {position: list(_problems_as_flag(spec, position, profile)) for position in positions}
    should_be_flags = [position for position in positions if reason_to_name(spec, position) is None]
    covered: set[Variant] = set()
    for encoding in encodings:
        admitted = encoding.admitted(spec)
        covered.update(admitted)
        problems = list(_problems_of_member(spec, encoding, admitted, valid))
        for position in encoding.flags or ():
            problems += as_flag[position]
        for position in set(should_be_flags) & set(encoding.named):
            name = spec.modifiers[position].name
            problems.append((7, name, f"{name} is supplementary and valid everywhere, but is in the name, not a flag"))
        for (guideline, key), message in {problem[:2]: problem[2] for problem in problems}.items():
            yield Finding(encoding.intrinsic.place, code_of(guideline), encoding.intrinsic.name, key, message)
    if missing := [variant for variant in spec.variants if variant not in covered]:
        place = min((encoding.intrinsic.place for encoding in encodings), default=Location(spec.source, 1))
        message = f"no intrinsic gives {len(missing)} of the {len(valid)} variants in {spec.source}"
        message += f", such as {spec.describe(missing[0])}" * bool(spec.modifiers)
        yield Finding(place, code_of(11), f"{PREFIX}{spec.stem}.*", f"{len(missing)} missing", message)


def _problems_as_flag(spec: Spec, position: int, profile: Profile) -> Iterator[Problem]:
    modifier = spec.modifiers[position]
    if modifier.first_order:
        yield 7, modifier.name, f"{modifier.name} is first-order, but is a flag; put it in the name"
    if members := spec.invalid_members(position):
        yield 8, modifier.name, f"{modifier.name} is a flag, but has invalid members: {', '.join(map(show, members))}"
    if profile is Profile.LITERAL and (conflict := spec.conflict(position)):
        yield 9, modifier.name, f"{modifier.name} is a flag, but has invalid combinations, such as {conflict}"


def _problems_of_member(
    spec: Spec, encoding: Encoding, admitted: Sequence[Variant], valid: set[Variant]
) -> Iterator[Problem]:
    intrinsic = encoding.intrinsic
    sample = next((variant for variant in admitted if variant in valid), None)
    if sample is None:
        yield 11, "invalid", f"it gives no variant that {spec.source} allows"
        return
    if encoding.flags is None:
        sets = ", ".join(spec.modifiers[position].name for position in encoding.unnamed) or "none"
        yield 11, "flags", f"it does not have one flag for each set that its name leaves open ({sets})"
        return
    operands = [item.type for item in encoding.operands]
    expected = [argument.type for argument in spec.operands_of(sample, encoding.flags)]
    # A spec may name one instance of an overloaded type.
    is_comparable = not intrinsic.overloads or any(
        type_.startswith("any") for type_ in (*expected, *spec.returns_of(sample))
    )
    if is_comparable and not any(map(spec.changes_signature, encoding.flags)):
        if operands != expected:
            yield 10, "spec", f"its operands are ({', '.join(operands)}), but {spec.source} has ({', '.join(expected)})"
        elif intrinsic.returns != (returns := spec.returns_of(sample)):
            ours, theirs = ", ".join(intrinsic.returns), ", ".join(returns)
            yield 10, "spec", f"it returns ({ours}), but {spec.source} has ({theirs})"
    invalid = [variant for variant in admitted if variant not in valid]
    for position, index in encoding.flags.items():
        modifier, values = spec.modifiers[position], intrinsic.arguments[index].values
        name, numbers = modifier.name, modifier.numbers
        if values is not None and (values.start < numbers.start or values.stop > numbers.stop):
            yield 8, name, f"the Range of {name} admits values besides its members, {numbers[0]} to {numbers[-1]}"
        if invalid and (variant := _mendable(spec, position, invalid, valid)):
            yield 9, name, f"{name} is a flag, and admits the invalid combination {spec.why_invalid(variant)}"


def _mendable(spec: Spec, position: int, invalid: Sequence[Variant], valid: set[Variant]) -> Variant | None:
    """An invalid variant that another value of this set would mend, though its own is valid elsewhere."""
    used = spec.used_values[position]
    for variant in invalid:
        if variant[position] in used and any(with_value(variant, position, value) in valid for value in used):
            return variant
    return None
