"""A design beside LLVM's own intrinsics for the same family."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tileport.diagnostics.wording import counted, some_of
from tileport.intrinsics.checks.membership import Encoding, find_encodings, spelled_names
from tileport.intrinsics.checks.roles import find_roles
from tileport.intrinsics.checks.subject import Subject
from tileport.intrinsics.families.design import Design, intrinsic_of
from tileport.intrinsics.families.spec import Variant
from tileport.intrinsics.model import PREFIX, Argument, Intrinsic


@dataclass(frozen=True)
class Difference:
    aspect: str
    design: str
    llvm: str
    guideline: int | None = None
    reason: str = "the spec gives it"


@dataclass(frozen=True)
class Comparison:
    version: str
    intrinsics: int  # LLVM's
    equal: int
    differences: dict[Difference, list[str]]  # with the intrinsics that have each

    def as_json(self) -> dict[str, object]:
        differences = [{**vars(item), "intrinsics": names} for item, names in self.differences.items()]
        return {"llvm": self.version, "intrinsics": self.intrinsics, "equal": self.equal, "differences": differences}

    def lines(self) -> Iterator[str]:
        yield f"LLVM {self.version} has {counted(self.intrinsics, 'intrinsic')} of it; {self.equal} equal the design's."
        for item, names in self.differences.items():
            yield f"  {item.aspect}, in {some_of(names)}"
            yield from (f"    design  {item.design}", f"    LLVM    {item.llvm}")
            yield f"    {f'guideline {item.guideline}' if item.guideline else 'no guideline'}: {item.reason}"


def compare(design: Design, subject: Subject) -> Comparison:
    spec, valid = design.spec, set(design.spec.variants)
    theirs = {intrinsic.definition: intrinsic for intrinsic, _ in spelled_names(spec, subject.own)}
    equal = [member for member in design.members if theirs.pop(member.intrinsic.definition, None)]
    family = [*theirs.values(), *(member.intrinsic for member in equal)]
    encodings = find_encodings(spec, family, find_roles(family, subject, subject.usage())) if theirs else []
    encodings = [encoding for encoding in encodings if encoding.intrinsic.definition in theirs]
    covered = {variant for member in equal for variant in member.variants}
    differences = defaultdict(list)
    for encoding in encodings:
        variants = [variant for variant in encoding.admitted(spec) if variant in valid]
        covered.update(variants)
        for difference in _differences(design, encoding, variants):
            if difference.design != difference.llvm:
                differences[difference].append(encoding.intrinsic.name)
    if missing := [variant for variant in spec.variants if variant not in covered]:
        ours = f"{len(missing)} more, such as {spec.describe(missing[0])}"
        differences[Difference("variants", ours, "none", 11, "design the whole family")] = [f"{PREFIX}{spec.stem}.*"]
    return Comparison(subject.version or "unknown", len(equal) + len(encodings), len(equal), differences)


def _differences(design: Design, encoding: Encoding, variants: Sequence[Variant]) -> Iterator[Difference]:
    spec, theirs, flags = design.spec, encoding.intrinsic, encoding.flags
    if not variants:
        yield Difference("variants", "none", "this one", 11, "the spec rules it out")
        return
    if flags is None:
        sets = ", ".join(spec.modifiers[position].name for position in encoding.unnamed) or "none"
        yield Difference("flags", sets, "more flags, or fewer", 11, "each set that the name leaves open has one flag")
        return
    for position, decision in enumerate(design.decisions):
        ours, llvm = ("a flag" if is_flag else "in the name" for is_flag in (decision.is_flag, position in flags))
        yield Difference(decision.modifier.name, ours, llvm, decision.guideline, decision.reason)
    # The rest is what would still differ if the design had LLVM's choice of flags.
    order = sorted(flags)
    alike = intrinsic_of(spec, variants, order, design.profile)
    count = len(alike.arguments) - len(order)
    if alike.name != theirs.name:
        yield Difference("spelling", _extra_words(alike, theirs), _extra_words(theirs, alike))
    yield Difference("returns", ", ".join(alike.returns) or "void", ", ".join(theirs.returns) or "void")
    yield Difference("operands", _shown(alike.arguments[:count]), _shown(encoding.operands))
    reason = "the spec's properties and default_attributes give them"
    yield Difference("properties", _extra_properties(alike, theirs), _extra_properties(theirs, alike), None, reason)
    if min(flags.values(), default=len(theirs.arguments)) < len(encoding.operands):
        yield Difference("flags", "last", "before an operand", 6, "flags come last")
    orders = (order, sorted(flags, key=flags.__getitem__))
    ours, llvm = (", ".join(spec.modifiers[at].name for at in side) for side in orders)
    yield Difference("order of flags", ours, llvm, 10, "a family keeps one order, which is the spec's")
    for position, flag in zip(order, alike.arguments[count:], strict=True):
        name, other = spec.modifiers[position].name, theirs.arguments[flags[position]]
        reason = f"an enum is {design.profile.enum_type}, a boolean i1"
        yield Difference(f"type of {name}", flag.type, other.type, 4, reason)
        yield Difference(name, "ImmArg", "ImmArg" if other.immediate else "a variable", 5, "a flag is a constant")
        yield Difference(f"Range of {name}", _range(flag), _range(other), 8, "a flag admits only valid values")


def _extra_words(one: Intrinsic, other: Intrinsic) -> str:
    return ".".join(word for word in one.words if word not in other.words)


def _extra_properties(one: Intrinsic, other: Intrinsic) -> str:
    return ", ".join(sorted(one.properties - other.properties)) or "no more"


def _range(argument: Argument) -> str:
    return "none" if argument.values is None else f"[{argument.values.start}, {argument.values.stop})"


def _shown(arguments: Sequence[Argument]) -> str:
    words = (
        [item.type, *sorted(item.attributes), *["ImmArg"] * item.immediate, *[_range(item)] * bool(item.values)]
        for item in arguments
    )
    return ", ".join(map(" ".join, words)) or "none"
