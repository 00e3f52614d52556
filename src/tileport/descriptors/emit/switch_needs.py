"""The decorator of a switched kernel: what a launch must meet, and the descriptors that the host builds.

A launch that fails a test takes pointers. So a test may ask for more than a requirement does, where that is shorter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tileport.analysis.ranges import Ranges
from tileport.codegen.host_terms import HOST, python, shown
from tileport.codegen.printer import Printer
from tileport.codegen.vocabulary import unique
from tileport.descriptors.emit.predicates import predicate_of, predicate_of_numbers
from tileport.descriptors.lower.host_layouts import HostParameter
from tileport.descriptors.lower.kernel import LoweredKernel
from tileport.descriptors.plan.int32_limits import MAX_STEPS
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration
from tileport.ir.atoms import Atom, Guards, deep_atoms
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.terms import UNBOUNDED, Apply, Literal, Name, Support, Term, attribute, joined, listed, select, support
from tileport.source.layout import LINE_WIDTH, wrap

_OF_ANY_ALIGNED = (Need.ALIGNED_BASE, Need.NOT_BOOL, Need.SPAN_FITS_INT32, Need.STORAGE_FITS_INT32)


def needs_of(kernel: LoweredKernel) -> list[str]:
    """As the decorator lists them."""
    return [Printer().text(test) for test in _tests(kernel)]


def switch_decorator(kernel: LoweredKernel, chips: Sequence[str], indent: str, unit: str) -> str:
    """Whole lines, to go directly above `triton.jit`. Raises Refusal."""
    printer, tests = Printer(kernel.workspace.vocabulary.rename), [*_tests(kernel)]
    for helper in (inner for test in tests for inner in test.walk() if isinstance(inner, Support)):
        if helper.name.startswith("_"):
            raise Refusal(migration.NOT_A_PLAIN_TILE, f"its launch would need more tests (`{helper.name}`)")
    opening = f"@{printer.text(Support('with_descriptors'))}(on={printer.text(listed(map(Literal, chips)))},"
    lines = _filled([opening, *_lambda(kernel, "needs", tests, "[")], indent, indent + unit * 2)
    filled = _filled([f"{printer.text(test)}," for test in tests], indent + unit)
    lines += [part for line in filled for part in wrap(line, unit, is_inside=True)]
    if layouts := {str(one.plan.tile.base): _layout(one) for one in kernel.parameters if one.plan}:
        entries = [f"{printer.text(Literal(tensor))}: {printer.text(layout)}," for tensor, layout in layouts.items()]
        lines += _filled(["],", *_lambda(kernel, "host", [*layouts.values()], "{")], indent, indent + unit * 2)
        lines += _filled(entries, indent + unit)
    return "".join(f"{line}\n" for line in [*lines, indent + ("})" if layouts else "])")])


def _lambda(kernel: LoweredKernel, keyword: str, terms: Sequence[Term], bracket: str) -> list[str]:
    """The words of its head. It is given all arguments by name, and declares those that it reads."""
    read = {inner.id for term in terms for inner in term.walk() if isinstance(inner, Name)}
    given = [parameter.arg for parameter in kernel.workspace.trace.kernel.function.parameters]
    first, *rest = [*(f"{name}," for name in given if name in read), f"**{unique('_', set(given))}: {bracket}"]
    return [f"{keyword}=lambda {first}", *rest]


def _filled(words: Sequence[str], indent: str, later_indent: str | None = None) -> list[str]:
    lines: list[str] = []
    for word in words:
        if lines and len(f"{lines[-1]} {word}".expandtabs(4)) <= LINE_WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append((later_indent if lines and later_indent else indent) + word)
    return lines


def _tests(kernel: LoweredKernel) -> Iterator[Term]:
    requirements = _with_fewer_guards(kernel.requirements)
    by_guards: dict[Guards, list[Requirement]] = {(): []}
    for requirement in requirements:
        by_guards.setdefault(requirement.guards, []).append(requirement)
    for guards, own in by_guards.items():
        known = [one for one in requirements if set(one.guards) <= set(guards)]
        tests = dict.fromkeys([*_of_tensors(own, known), *_of_numbers(own, known, kernel.workspace.ranges)])
        if tests and guards:
            yield joined(Ops.OR, [*(HOST.guard(guard.negated()) for guard in guards), joined(Ops.AND, tests)])
        else:
            yield from tests


def _with_fewer_guards(requirements: Sequence[Requirement]) -> list[Requirement]:
    """What concerns only numbers and tensors that every launch has tested already may as well always hold."""
    always = [one for one in requirements if not one.guards]
    tensors, counts = {one.element for one in always}, {one.value for one in always if _is_count(one)}
    numbers = {atom for one in always for atom in deep_atoms(one.value)}

    def is_mild(one: Requirement) -> bool:
        if one.element is not None:
            return one.element in tensors and (one.value in counts or one.need in _OF_ANY_ALIGNED)
        return one.need is not Need.EQUALS and not one.bound and numbers.issuperset(deep_atoms(one.value))

    return list(dict.fromkeys(replace(one, guards=()) if is_mild(one) else one for one in requirements))


def _is_count(requirement: Requirement) -> bool:
    """Of elements that are a multiple of 16 bytes. A block is a power of two, so one of at least 16 bytes is."""
    is_block = requirement.need is Need.BLOCK_BYTES and requirement.bound == Poly.of(16)
    return isinstance(requirement.element, Atom) and (is_block or requirement.need is Need.ALIGNED)


def _of_tensors(own: list[Requirement], known: list[Requirement]) -> Iterator[Term]:
    """`known` also has what is tested under fewer guards."""
    counts: dict[Atom, set[Poly]] = {}
    tensors, others = {one.element for one in known if one.need is Need.ALIGNED_BASE}, []
    for one in (one for one in own if one.element is not None):
        if isinstance(one.element, Atom) and (_is_count(one) or one.need is Need.ALIGNED_BASE):
            counts.setdefault(one.element, set()).update([one.value] * _is_count(one))
        elif one.need not in _OF_ANY_ALIGNED or one.element not in tensors:
            others.append(one)
    alike: dict[tuple[Poly, ...], list[Term]] = {}
    for tensor, values in counts.items():
        alike.setdefault(tuple(sorted(values, key=shown)), []).append(HOST.atom(tensor))
    for shared, group in alike.items():
        yield support("aligned", listed(group) if group[1:] else group[0], *map(HOST.poly, shared))
    yield from map(_test_of, others)


def _of_numbers(own: list[Requirement], known: list[Requirement], ranges: Ranges) -> Iterator[Term]:
    def fits_sizes(one: Requirement) -> bool:
        is_below = one.need is Need.BELOW and (one.bound.constant or 0) >= MAX_STEPS
        return is_below or one.need is Need.INTEGER or (one.need, one.bound) == (Need.AT_LEAST, ZERO)

    numbers = [one for one in own if one.element is None and one.unless is None]
    counts = {one.value for one in known if _is_count(one)}
    numbers = [one for one in numbers if (one.need, one.bound) != (Need.AT_LEAST, ZERO) or one.value not in counts]
    # Any other may stand for "no limit".
    sized = {one.value for one in numbers if fits_sizes(one) and (one.need is Need.BELOW or ranges.is_sized(one.value))}
    yield from [support("sizes", *map(HOST.poly, sorted(sized, key=shown)))] if sized else []
    kinds: dict[Requirement, list[Poly]] = {}
    for one in (one for one in numbers if one.value not in sized or not fits_sizes(one)):
        kinds.setdefault(replace(one, value=ZERO), []).append(one.value)
    yield from (predicate_of_numbers(sorted(values, key=shown), [kind]).test for kind, values in kinds.items())
    yield from (_test_of(one) for one in own if one.element is None and one.unless is not None)


def _test_of(requirement: Requirement) -> Term:
    if isinstance(requirement.element, Atom) and requirement.need in (Need.HOLDS_INDICES, Need.NOT_SHORT):
        dtype = python("str", attribute(HOST.atom(requirement.element), "dtype"))
        return Apply((dtype, listed([Literal("torch.int32"), Literal("torch.int64")])), Ops.IN)
    return predicate_of(requirement).test


def _layout(parameter: HostParameter) -> Term:
    """The arguments of a `TensorDescriptor`, after its tensor."""
    assert parameter.plan is not None
    dimensions, padding = parameter.plan.dimensions, [Literal("nan")] * parameter.plan.tile.pads_with_nan
    shape = listed(UNBOUNDED if one.extent is None else HOST.poly(one.extent) for one in dimensions)
    strides, block = (
        listed(HOST.poly(one.stride) for one in dimensions),
        listed(HOST.poly(one.block) for one in dimensions),
    )
    layout = listed([shape, strides, block, *padding])
    return layout if parameter.test is None else select(parameter.test, layout, Literal(None))
