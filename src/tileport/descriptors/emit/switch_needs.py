"""The decorator of a switched kernel: what a launch must meet, and the descriptors that the host builds.

A launch that fails a test takes pointers. So a test may ask for more than a requirement does, where that is shorter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tileport.codegen.host_terms import HOST, python, shown
from tileport.codegen.printer import Printer
from tileport.codegen.vocabulary import unique
from tileport.descriptors.emit.predicates import predicate_of, predicate_of_numbers
from tileport.descriptors.lower.host_layouts import HostParameter
from tileport.descriptors.lower.kernel import LoweredKernel
from tileport.descriptors.plan.int32_limits import MAX_STEPS
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration
from tileport.ir.atoms import Atom, Guards
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.terms import UNBOUNDED, Apply, Literal, Name, Support, Term, attribute, joined, listed, select, support
from tileport.source.layout import LINE_WIDTH

_OF_ANY_ALIGNED = (Need.ALIGNED_BASE, Need.NOT_BOOL, Need.SPAN_FITS_INT32, Need.STORAGE_FITS_INT32)


def switch_decorator(kernel: LoweredKernel, chips: Sequence[str], indent: str, unit: str) -> str:
    """Whole lines, to go directly above `triton.jit`. Raises Refusal."""
    printer = Printer(kernel.workspace.vocabulary.rename)
    tests, layouts = (
        [*_tests(kernel.requirements)],
        {one.plan.tile.base: _layout(one) for one in kernel.parameters if one.plan},
    )
    for helper in (inner for test in tests for inner in test.walk() if isinstance(inner, Support)):
        if helper.name.startswith("_"):
            raise Refusal(migration.NOT_A_PLAIN_TILE, f"its launch would need more tests (`{helper.name}`)")
    lines = _function(kernel, "", tests, [*map(printer.text, tests)], "[]", indent + unit, unit)
    if layouts:
        entries = [f"{printer.text(Literal(str(tensor)))}: {printer.text(term)}" for tensor, term in layouts.items()]
        lines += _function(kernel, "host=", [*layouts.values()], entries, "{}", indent + unit, unit)
    on = f"{indent}{unit}on={printer.text(listed(map(Literal, chips)))},"
    return "".join(
        f"{line}\n" for line in [f"{indent}@{printer.text(Support('with_descriptors'))}(", *lines, on, f"{indent})"]
    )


def _function(
    kernel: LoweredKernel,
    label: str,
    terms: Sequence[Term],
    items: Sequence[str],
    brackets: str,
    indent: str,
    unit: str,
) -> list[str]:
    """A lambda that is given all arguments by name, and declares those that it reads."""
    read = {inner.id for term in terms for inner in term.walk() if isinstance(inner, Name)}
    given = [parameter.arg for parameter in kernel.workspace.trace.kernel.function.parameters]
    head = [*(f"{name}," for name in given if name in read), f"**{unique('_', set(given))}: {brackets[0]}"]
    head[0] = f"{label}lambda {head[0]}"
    whole = f"{indent}{' '.join(head)}{', '.join(items)}{brackets[1]},"
    if len(whole.expandtabs(4)) <= LINE_WIDTH:
        return [whole]
    body = _filled([f"{item}," for item in items], indent + unit)
    return [*_filled(head, indent), *body, f"{indent}{brackets[1]},"]


def _filled(words: Sequence[str], indent: str) -> list[str]:
    lines: list[str] = []
    for word in words:
        if lines and len(f"{lines[-1]} {word}".expandtabs(4)) <= LINE_WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(indent + word)
    return lines


def _tests(requirements: Sequence[Requirement]) -> Iterator[Term]:
    by_guards: dict[Guards, list[Requirement]] = {(): []}
    for requirement in requirements:
        by_guards.setdefault(requirement.guards, []).append(requirement)
    for guards, own in by_guards.items():
        # What holds under fewer guards holds here too.
        known = [one for one in requirements if set(one.guards) <= set(guards)]
        if not (tests := [*dict.fromkeys(_unguarded(own, known))]) or not guards:
            yield from tests
        else:
            yield joined(Ops.OR, [*(HOST.guard(guard.negated()) for guard in guards), joined(Ops.AND, tests)])


def _unguarded(own: list[Requirement], known: list[Requirement]) -> Iterator[Term]:
    counts: dict[Atom, list[Poly]] = {}
    tensors = {one.element for one in known if one.need is Need.ALIGNED_BASE}
    left = []
    for one in own:
        # A block is a power of two, so one of at least 16 bytes is a multiple of that.
        is_count = one.need is Need.ALIGNED or (one.need is Need.BLOCK_BYTES and one.bound == Poly.of(16))
        if isinstance(one.element, Atom) and (is_count or one.need is Need.ALIGNED_BASE):
            counts.setdefault(one.element, []).extend([one.value] * is_count)
        elif one.need not in _OF_ANY_ALIGNED or one.element not in tensors:
            left.append(one)
    alike: dict[tuple[Poly, ...], list[Term]] = {}
    for tensor, values in counts.items():
        alike.setdefault(tuple(sorted(set(values), key=shown)), []).append(HOST.atom(tensor))
    for shared, group in alike.items():
        yield support("aligned", listed(group) if group[1:] else group[0], *map(HOST.poly, shared))
    numbers = [one for one in left if one.element is None and one.unless is None]
    sized = [one.value for one in numbers if one.need is Need.BELOW and (one.bound.constant or 0) >= MAX_STEPS]
    yield from [support("sizes", *map(HOST.poly, sorted(set(sized), key=shown)))] if sized else []
    natural = {*sized, *(value for values in counts.values() for value in values)}
    kinds: dict[Requirement, list[Poly]] = {}
    for one in numbers:
        is_covered = (one.need, one.bound) == (Need.AT_LEAST, ZERO) and one.value in natural
        is_covered |= one.value in sized and (
            one.need is Need.INTEGER or ((one.bound.constant or 0) >= MAX_STEPS > 0 and one.need is Need.BELOW)
        )
        if not is_covered:
            kinds.setdefault(replace(one, value=ZERO), []).append(one.value)
    yield from (predicate_of_numbers(sorted(values, key=shown), [kind]).test for kind, values in kinds.items())
    yield from (_test_of(one) for one in left if one not in numbers)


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
