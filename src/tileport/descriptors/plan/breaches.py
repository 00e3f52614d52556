"""The requirements that a kernel's launches break, or may well break. No port is right or wrong by this."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tileport.analysis.host.launches import Launch, launches_of
from tileport.analysis.host.sizes import ROUND, Size, Sizes, Value, size_named
from tileport.analysis.host.tensors import offset_of
from tileport.analysis.operators import apply
from tileport.backends.tma import ALIGNMENT
from tileport.descriptors.plan.model import AccessPlan, Form, Options
from tileport.descriptors.plan.strides import addresses, strides_of
from tileport.ir.atoms import (
    Atom,
    Guard,
    Lane,
    Op,
    Param,
    atoms,
    deep_atoms,
    is_const,
    is_op,
    lone,
    on_host,
    only_on_device,
)
from tileport.ir.operators import ROUNDED, Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.trace import Trace
from tileport.source.files import Location

_HEADS = re.compile(r"H[QKV]?")  # or a hidden size, if it multiplies no width
_OPEN = {Size.UNKNOWN, Size.WIDTH}
_Verdict = tuple[list[Value], dict[Value, bool]]  # all the values, and for those that fail, whether they surely do


@dataclass(frozen=True)
class Breach:
    requirement: Requirement
    launch: Location | None  # None where the kernel alone shows it
    value: Value  # that breaks it
    is_sure: bool = False
    is_in_every_launch: bool = False


@functools.lru_cache(maxsize=1)
def breaches_of(trace: Trace, options: Options) -> "Breaches":
    return Breaches(trace, options)


class Breaches:
    def __init__(self, trace: Trace, options: Options) -> None:
        self._options, self._kernel = options, trace.kernel.function
        launches: list[Launch | None] = [*launches_of(self._kernel)] or [None]
        used_as, self._strides = _uses(trace), strides_of(trace, options)
        found = (address for access in trace.accesses for address in addresses(access.arguments["pointer"]))
        self._addresses = [address for address in found if not any(lone(x, Lane) for x in address.summands())]
        self._sizes = {launch: Sizes(self._kernel, launch, used_as) for launch in launches}

    def of(self, plan: AccessPlan) -> list[Breach]:
        """At most one for each requirement."""
        found = []
        for requirement in plan.requirements:
            each = [self._at(launch, plan, requirement) for launch in self._reaching(requirement)]
            if worst := max(filter(None, each), key=lambda breach: breach.is_sure, default=None):
                found.append(replace(worst, is_in_every_launch=all(one and one.is_sure for one in each)))
        return [breach for breach in found if breach.is_sure or not self._options.assume_aligned]

    def values(self, poly: Poly) -> list[Value]:
        """In any launch."""
        return [value for sizes in self._sizes.values() for value in sizes.values(poly)]

    def _reaching(self, requirement: Requirement) -> Iterator[Launch | None]:
        return (launch for launch in self._sizes if not (launch and launch.facts.excludes(requirement.guards)))

    def _at(self, launch: Launch | None, plan: AccessPlan, requirement: Requirement) -> Breach | None:
        if requirement.need is Need.ALIGNED_BASE:
            values, failing = self._start(launch, plan, requirement)
        elif requirement.need in (Need.ALIGNED, Need.BLOCK_BYTES):
            values, failing = self._bytes(launch, plan, requirement)
        elif requirement.need in (Need.EQUALS, Need.AT_LEAST) and requirement.bound.constant is not None:
            values, failing = self._number(launch, requirement)
        else:
            return None
        if not failing:
            return None
        # A flag that the launch leaves open may keep the access from running.
        is_reached = all(launch and _is_known(launch, guard) for guard in requirement.guards)
        is_sure = is_reached and len(failing) == len(values) and all(failing.values())
        return Breach(requirement, launch.location if launch else None, next(iter(failing)), is_sure)

    def _bytes(self, launch: Launch | None, plan: AccessPlan, requirement: Requirement) -> _Verdict:
        count, is_block = requirement.value, requirement.need is Need.BLOCK_BYTES
        if _is_ensured(launch, requirement) or self._is_tested(plan, requirement):
            return [], {}
        values, size = self._sizes[launch].values(count), _element_bytes(launch, requirement)
        doubtful = {Size.COUNT, Size.LENGTH, Size.VOCABULARY}

        def fails(number: int, size: int) -> bool:
            return number * size < (requirement.bound.constant or 0) if is_block else number * size % ALIGNMENT != 0

        def surely_fails(value: Value) -> bool:
            return isinstance(value, int) and fails(value, size or ROUND)

        is_broken = bool(values) and all(map(surely_fails, values))
        is_anything = self._options.unaligned and count.constant is None and not is_broken
        if is_anything or (not is_block and (_is_a_lower_bound(plan, count) or self._has_odd_rows(plan, count))):
            values = [*values, Size.LENGTH]
        elif plan.form is Form.COLUMN:  # its stride counts heads or the like
            kinds = _OPEN if _HEADS.fullmatch(lone(count, Param) or "") else {Size.UNKNOWN}
            values = [Size.COUNT if value in kinds else value for value in values]
        elif any(map(self._strides.is_of_tokens, atoms(count))):  # that of the last dimension, which is 1 for one token
            values = [*values, Size.COUNT]
        elif set(values) <= _OPEN and lone(count, Param) and not is_block and (width := _row_width(plan)):
            values += [value for value in self._sizes[launch].values(width) if value in doubtful]  # if rows are dense

        failing: dict[Value, bool] = {}
        for value in values:
            if value in doubtful or (isinstance(value, int) and fails(value, size or ALIGNMENT // ROUND)):
                failing[value] = surely_fails(value)
        return values, failing

    def _is_tested(self, plan: AccessPlan, requirement: Requirement) -> bool:
        """Whether another form takes the launches that would break it."""
        others = replace(requirement, guards=tuple(g for g in requirement.guards if g not in plan.chosen_if))
        return bool(plan.chosen_if) and any(g.condition == guard_for(others, self._options) for g in plan.chosen_if)

    def _has_odd_rows(self, plan: AccessPlan, stride: Poly) -> bool:
        """A row of a round width may end with one more element, such as its scale, which has an access of its own."""
        width = _row_width(plan)
        if width is None or stride.symbol is None or stride == width:
            return False
        return any(
            address.contains(plan.tile.base.poly + width) and stride.symbol in atoms(address)
            for address in self._addresses
        )

    def _start(self, launch: Launch | None, plan: AccessPlan, requirement: Requirement) -> _Verdict:
        """A slice starts anywhere, unless it is of whole rows, which have a requirement of their own."""
        assert isinstance(requirement.element, Atom)
        has_rows = any(other.need is Need.ALIGNED for other in plan.requirements)
        offset = launch and offset_of(launch.facts.translate(requirement.element.poly), is_flat=not has_rows)
        if not offset:
            return [], {}
        values, size = self._sizes[launch].of_host(offset), _element_bytes(launch, requirement)
        odd = (v for v in values if (v * (size or 2) % ALIGNMENT if isinstance(v, int) else v is not Size.WIDTH))
        return values, {v: False for v in odd if not has_rows or v is not Size.UNKNOWN}

    def _number(self, launch: Launch | None, requirement: Requirement) -> _Verdict:
        least, is_exact = requirement.bound.constant or 0, requirement.need is Need.EQUALS
        values = self._sizes[launch].values(requirement.value)
        if launch and is_exact and requirement.bound == ONE and (argument := lone(requirement.value, Param)):
            stride, given = launch.strides.get(argument.name), launch.facts.translate(argument.poly).symbol
            is_a_size = is_op(given, Ops.ITEM) and is_op(given.operands[0].symbol, Ops.SHAPE)
            if stride.is_outer if stride else is_a_size:
                return [Size.UNKNOWN], {Size.UNKNOWN: True}
        numbers = (value for value in values if isinstance(value, int))
        failing: dict[Value, bool] = {
            number: True for number in numbers if number < least or (is_exact and number != least)
        }
        # Beside another value, a 0 stands for a tensor that is absent.
        return values, {} if len(values) > 1 and set(failing) == {0} else failing


def _row_width(plan: AccessPlan) -> Poly | None:
    last = plan.dimensions[-1] if plan.dimensions else None
    return last.extent if last and last.clips and last.extent and lone(last.extent, Param) else None


def _is_a_lower_bound(plan: AccessPlan, count: Poly) -> bool:
    """A section or a halo starts anywhere."""
    if plan.tile.is_block_pointer or plan.form not in (Form.TILE, Form.ROWS):
        return False
    limits = plan.tile.mask.limits(plan.dimensions[-1].axis or 0, upper=False)
    starts = {atom for limit in limits for term in filter(on_host, limit.summands()) for atom in deep_atoms(term)}
    return bool(starts.intersection(deep_atoms(count)))


def _is_known(launch: Launch, guard: Guard) -> bool:
    return launch.facts.translate(guard.condition).constant is not None


def _is_ensured(launch: Launch | None, requirement: Requirement) -> bool:
    """By an assertion of the launch."""
    if launch is None or requirement.need is not Need.ALIGNED or not isinstance(requirement.element, Atom):
        return False
    return launch.facts.factor(requirement.value, requirement.element.poly, [], requirement.guards).number >= ROUND


def guard_for(requirement: Requirement, options: Options) -> Poly | None:
    """A compile-time test for it that needs no element type. But for `--unaligned`, it is not enough for 8 bits."""
    value, step = requirement.value, ALIGNMENT if options.unaligned else ROUND
    if requirement.need not in (Need.ALIGNED, Need.BLOCK_BYTES) or value.constant is not None or not on_host(value):
        return None
    if requirement.need is Need.BLOCK_BYTES:
        return apply(Ops.LE, Poly.of((requirement.bound.constant or 0) * step // ALIGNMENT), value)
    return multiple_test(value, Poly.of(step), bool(requirement.guards), options)


def multiple_test(value: Poly, step: Poly, may_be_unused: bool, options: Options) -> Poly | None:
    """A compile-time test that a value of the arguments is a multiple of a block's size, or of a number."""
    test = apply(Ops.EQ, apply(Ops.MOD, value, step), ZERO)
    if is_const(value):
        return test
    # Every launch makes this test, also one that leaves the access out: it may divide by no argument, nor meet a None.
    divisors = (atom.operands[1] for atom in deep_atoms(value) if is_op(atom, *ROUNDED))
    is_plain = all(isinstance(atom, Param) or is_op(atom, *ROUNDED) for atom in deep_atoms(value))
    if options.bare or not is_plain or not all(divisor.constant for divisor in divisors):
        return None
    if step.constant is None and not lone(step, Param):
        return None
    if step.constant is None and may_be_unused:
        test = Op(Ops.AND, (apply(Ops.LT, ZERO, step), test)).poly
    for given in Requirement(Need.ALIGNED, value=value, bound=step).if_given().guards[::-1] if may_be_unused else ():
        test = Op(Ops.AND, (Op(Ops.NOT, (given.condition,)).poly, test)).poly
    return Op(Ops.AT_LAUNCH, (test,)).poly


def _element_bytes(launch: Launch | None, requirement: Requirement) -> int | None:
    element = requirement.element
    if not isinstance(element, Atom):
        return element
    bits = re.search(r"\d+", (launch.facts.dtype_of(element.poly) if launch else None) or "")
    return max(int(bits[0]) // 8, 1) if bits else None


def _uses(trace: Trace) -> dict[Atom, Size]:
    """Blocks are widths, and so are the extents and strides of contiguous rows. What multiplies one counts heads."""
    rows: list[Poly] = []
    steps: list[Poly] = []
    for access in trace.accesses:
        for address in addresses(access.arguments["pointer"]):
            by_index = address.collect(only_on_device)
            own = [step for index, step in by_index.items() if index != ONE]
            steps += own
            if any(lone(index, Lane) and step == ONE for index, step in by_index.items()):
                rows += [step for step in own if step.symbol is not None]
        rows += access.result.shape or () if access.result else ()
    widths = {atom for row in rows if (atom := lone(row, Atom)) and size_named(atom) is Size.UNKNOWN}
    products = [term for step in steps for term in step.summands() if term.degree > 1]
    heads = {
        atom for term in products for atom in atoms(term) if _HEADS.fullmatch(atom) and widths & {*atoms(term)} - {atom}
    }
    return dict.fromkeys(widths, Size.WIDTH) | dict.fromkeys(heads, Size.COUNT)
