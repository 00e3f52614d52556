"""Each kind of requirement as a predicate of the arguments, as the error if it fails, and in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from tileport.codegen.host_terms import HOST, python, shown
from tileport.codegen.printer import Printer
from tileport.descriptors.plan.int32_limits import MAX_STEPS
from tileport.diagnostics.wording import in_a_list
from tileport.ir.atoms import Atom, Guards, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.terms import Apply, Builtin, Literal, Message, Term, attribute, call, joined, listed, number, support

# The comparison, the function that gives the hardest of several values, and the words.
_RELATIONS = {
    Need.EQUALS: (Ops.EQ, "", ""),
    Need.AT_LEAST: (Ops.GE, "min", "at least "),
    Need.BELOW: (Ops.LT, "max", "below "),
}


@dataclass(frozen=True)
class Predicate:
    test: Term
    error: Message  # it names the argument
    subject: str  # and these two make a line of the notes
    words: str


def predicate_of(requirement: Requirement) -> Predicate:
    is_number = requirement.element is None
    own = predicate_of_numbers([requirement.value], [requirement]) if is_number else _of_a_tensor(requirement)
    if requirement.unless is None:
        return own
    other = predicate_of(requirement.unless)
    words = f"{own.words}, unless {other.subject} is {other.words}"
    return Predicate(joined(Ops.OR, [other.test, own.test]), own.error, own.subject, words)


def describe(requirements: Sequence[Requirement]) -> list[str]:
    """In words, with one line for all the arguments that something is required of."""
    subjects: dict[tuple[str, Guards], list[str]] = {}
    for requirement in sorted(requirements, key=lambda requirement: requirement.need.value):
        predicate = predicate_of(requirement)
        subjects.setdefault((predicate.words, requirement.guards), []).append(predicate.subject)
    return [
        f"{', '.join(dict.fromkeys(names))}: {words}"
        + (f", if `{Printer().text(HOST.guards(guards))}`" if guards else "")
        for (words, guards), names in subjects.items()
    ]


def predicate_of_numbers(values: Sequence[Poly], kinds: Sequence[Requirement]) -> Predicate:
    """That each value meets each requirement, whose own value is not read."""
    terms = [HOST.poly(value) for value in values]
    tests: list[Term] = []
    limits = []
    for kind in kinds:
        if kind.need is Need.INTEGER:
            is_float = python("isinstance", joined(Ops.ADD, terms), Builtin("float", package=""))
            tests.append(Apply((is_float,), Ops.NOT))
        else:
            operation, hardest, relation = _RELATIONS[kind.need]
            sides = [python(hardest, *terms)] if hardest and len(terms) > 1 else terms
            tests.append(Apply((*sides, HOST.poly(kind.bound)), operation))
            bound = shown(kind.bound)
            limits.append(relation + (bound if bound.isdigit() else f"`{bound}`"))
    noun = ["an integer" if len(terms) == 1 else "integers"] if len(limits) < len(kinds) else []
    words = " ".join([*noun, " and ".join(limits)]).strip()
    error = f"{', '.join(['{}'] * len(terms))} must be " + words.replace("`", "").replace("{", "{{").replace("}", "}}")
    subject = ", ".join(f"`{shown(value)}`" for value in values)
    return Predicate(joined(Ops.AND, tests), Message(tuple(terms), error), subject, words)


def predicate_of_blocks(requirements: Sequence[Requirement]) -> Predicate:
    """That one size of a block is enough for each of some tensors."""
    value, least = requirements[0].value, requirements[0].bound.constant or 0
    sizes, names = zip(*map(_size_and_name, requirements), strict=True)
    in_bytes = Apply((HOST.poly(value), python("min", *sizes) if len(sizes) > 1 else sizes[0]), Ops.MUL)
    error = Message((HOST.poly(value),), f"{{}} must cover at least {least} bytes of {in_a_list(names)}")
    words = f"`{shown(value)}` elements are at least {least} bytes"
    return Predicate(Apply((in_bytes, number(least)), Ops.GE), error, _subject(requirements[0]), words)


def _size_and_name(requirement: Requirement) -> tuple[Term, str]:
    if isinstance(element := requirement.element, Atom):
        return attribute(HOST.atom(element), "dtype", "itemsize"), shown(element.poly)
    return number(element or 0), f"a view of {element}-byte elements"


def _subject(requirement: Requirement) -> str:
    name = _size_and_name(requirement)[1]
    return f"`{name}`" if isinstance(requirement.element, Atom) else name


def _of_a_tensor(requirement: Requirement) -> Predicate:
    element, need, count = requirement.element, requirement.need, HOST.poly(requirement.value)
    (size, name), subject = _size_and_name(requirement), _subject(requirement)
    tensor = HOST.atom(element) if isinstance(element, Atom) else size
    in_bytes, elements = Apply((count, size), Ops.MUL), f"`{shown(requirement.value)}` elements"
    dtype = python("str", attribute(tensor, "dtype"))

    def predicate(test: Term, error: str, words: str) -> Predicate:
        return Predicate(test, Message((count,) if "{}" in error else (), error), subject, words)

    if need is Need.ALIGNED_BASE:
        test = _is_multiple_of_16(call(attribute(tensor, "data_ptr")))
        return predicate(test, f"{name} must start on a 16-byte boundary", "aligned to 16 bytes")
    if need is Need.NOT_BOOL:
        return predicate(Apply((dtype, Literal("torch.bool")), Ops.NE), f"{name} cannot be bool", "not bool")
    if need is Need.HOLDS_INDICES:
        words = "integers other than uint32 and uint64"
        return predicate(support("_holds_indices", tensor), f"{name} must hold {words}", words)
    if need is Need.NOT_SHORT:
        test = joined(Ops.OR, [Apply((size, number(4)), Ops.GE), Apply((Literal("int"), dtype), Ops.NOT_IN)])
        return predicate(test, f"{name} must hold at least 32 bits", "no integers of under 32 bits")
    if need is Need.DTYPE:
        allowed = " or ".join(requirement.dtypes)
        test = Apply(
            (call(attribute(dtype, "removeprefix"), Literal("torch.")), listed(map(Literal, requirement.dtypes))),
            Ops.IN,
        )
        return predicate(test, f"{name} must be {allowed}", f"of type {allowed}")
    if need is Need.ALIGNED:
        error = f"{{}} must be a multiple of 16 bytes of {name}"
        return predicate(_is_multiple_of_16(in_bytes), error, f"{elements} are a multiple of 16 bytes")
    if need is Need.BLOCK_BYTES:
        return predicate_of_blocks([requirement])
    span: Term = support("_span", tensor)
    span = Apply((support("_storage_offset", tensor), span), Ops.ADD) if need is Need.STORAGE_FITS_INT32 else span
    counts_windows = is_op(requirement.value.symbol, Ops.ELEMENTS_IN_16_BYTES)
    is_positive = requirement.value.constant or counts_windows
    steps = span if requirement.value == ONE else Apply((span, count), Ops.DIV)
    test = Apply((steps, number(MAX_STEPS)), Ops.LT)
    test = test if is_positive else joined(Ops.OR, [Apply((count,), Ops.NOT), test])
    if counts_windows and need is Need.STORAGE_FITS_INT32:
        words = "in the first 32 GiB of its storage"
        return predicate(test, f"{name} must lie {words}", words)
    if counts_windows:
        return predicate(test, f"{name} must be under 32 GiB", "under 32 GiB")
    if requirement.value == ONE:
        return predicate(test, f"{name} must span under 2**31 elements", "fewer than `2**31` elements")
    return predicate(test, f"{name} must span under 2**31 steps of {{}}", f"fewer than `2**31` steps of {elements}")


def _is_multiple_of_16(count: Term) -> Term:
    return Apply((Apply((count, number(16)), Ops.MOD), number(0)), Ops.EQ)
