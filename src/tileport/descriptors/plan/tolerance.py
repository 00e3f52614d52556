"""Forms for a kernel's launches: one that takes those which the plainest would reject, or a faster one for some."""

import contextlib
import functools
import itertools
from collections.abc import Iterable
from dataclasses import replace

from tileport.analysis.host.sizes import Size
from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.breaches import Breaches, breaches_of, guard_for, multiple_test
from tileport.descriptors.plan.costs import cost_of, is_slow
from tileport.descriptors.plan.flags import assuming
from tileport.descriptors.plan.forms import choose_form, tolerant_forms
from tileport.descriptors.plan.model import AccessPlan, Form, Options
from tileport.descriptors.plan.periods import within_periods
from tileport.descriptors.plan.pipelining import check_loop_nest
from tileport.descriptors.plan.strides import strides_of
from tileport.diagnostics.messages import Refusal
from tileport.ir.atoms import Guard, Op
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.trace import Trace
from tileport.ir.values import implied

_OF_THE_FORM = (Need.ALIGNED_BASE, Need.ALIGNED, Need.BLOCK_BYTES)
_SMALL_BLOCK = 32  # of those that no launch shows, few are smaller
_MOST_PERIODS = 2  # few launches would pass more tests
_WIDEST_WINDOW = 8192  # of elements; twice a wider block may not fit in shared memory


def forms_for_launches(trace: Trace, tile: Tile, options: Options, free: frozenset[Poly]) -> list[AccessPlan]:
    """One form, or a few between which constexprs choose. Raises Refusal."""
    general = _accepting(trace, tile, options, free)
    with contextlib.suppress(Refusal):
        return general if options.switched else _by_period(trace, tile, general, options, free) or general
    return general


def _by_period(
    trace: Trace, tile: Tile, general: list[AccessPlan], options: Options, free: frozenset[Poly]
) -> list[AccessPlan]:
    """A cheaper form for the launches whose blocks lie within one period of a division, before the general ones."""
    found, judge = tile.indexed and within_periods(trace, tile), breaches_of(trace, options)
    if not found or len(found.periods) > _MOST_PERIODS or not all(_may_divide(judge, *pair) for pair in found.periods):
        return []
    tests = [multiple_test(*pair, bool(tile.variant.guards), options) for pair in found.periods]
    if None in tests or ZERO in tests:
        return []
    guards = [_all_hold(tests)] if tests else []
    variant = replace(tile.variant, choices=(*tile.variant.choices, *guards))
    special = _accepting(trace, replace(found.tile, variant=variant), options, free)
    if special[0].form in (Form.WINDOW, Form.ELEMENTS) or cost_of(special[0], judge) >= cost_of(general[0], judge):
        return []
    # Only a slow form is worth the launches that another would reject.
    if not (options.assume_aligned or is_slow(general[0], options) or _layout(special) <= _layout(general)):
        return []
    for plan in special:
        check_loop_nest(plan)
        plan.requirements += [one.under(one.guards + implied(*guards)) for one in found.requirements]
        plan.chosen_if += implied(*guards)
    return [*special, *(_otherwise(plan, tile, guard.negated()) for guard in guards for plan in general)]


def _layout(plans: list[AccessPlan]) -> set[Requirement]:
    """What these require of a tensor's start and strides, and of a block."""
    needs = (*_OF_THE_FORM, Need.EQUALS)
    return {replace(one, guards=()) for plan in plans for one in plan.requirements if one.need in needs}


def _may_divide(judge: Breaches, period: Poly, block: Poly) -> bool:
    """In some launch."""
    sizes = [max(size, 1) if isinstance(size, int) else _SMALL_BLOCK for size in judge.values(block)]
    return any(
        value % size == 0 if isinstance(value, int) else value not in (Size.COUNT, Size.LENGTH)
        for value, size in itertools.product(judge.values(period), sizes)
    )


def _otherwise(plan: AccessPlan, tile: Tile, guard: Guard) -> AccessPlan:
    """The guard comes before those between which the plan was chosen for this tile."""
    before, own = tile.variant.choices, plan.tile.variant
    variant = replace(own, choices=(*before, guard, *own.choices[len(before) :]))
    chosen_if = (*implied(guard), *plan.chosen_if)
    return replace(plan, tile=replace(plan.tile, variant=variant), chosen_if=chosen_if, is_fallback=True)


def _all_hold(tests: Iterable[Poly | None]) -> Guard:
    return Guard(functools.reduce(lambda a, b: Op(Ops.AND, (a, b)).poly, filter(None, tests)), True)


def _accepting(trace: Trace, tile: Tile, options: Options, free: frozenset[Poly]) -> list[AccessPlan]:
    plain, judge = choose_form(trace, tile, options, free), breaches_of(trace, options)
    breaches = [] if options.switched else judge.of(plain)
    is_stated = strides_of(trace, options).is_stated(tile)  # the user's word counts for more than the launches
    if not breaches or (is_stated and any(breach.requirement.need is Need.EQUALS for breach in breaches)):
        return [plain]
    is_useless = any(breach.is_in_every_launch for breach in breaches)
    others = (one for one in tolerant_forms(trace, tile, options, free) if is_useless or one.form is not Form.ELEMENTS)
    other = min((plain, *others), key=lambda plan: _count_against(plan, judge))
    avoided = [breach for breach in breaches if breach.requirement not in other.requirements]
    if is_useless or not avoided:
        return [other]
    is_small = all(breach.value is Size.COUNT or isinstance(breach.value, int) for breach in avoided)
    is_narrow = _is_narrow(other, judge)
    if not (is_narrow or options.unaligned or any(breach.is_sure for breach in avoided)):
        return [plain]
    # Outside a loop, a descriptor on the device is built once either way.
    costs_little = is_small and is_narrow and not options.host and not tile.access.point.loops()
    tests = dict.fromkeys(guard_for(breach.requirement, options) for breach in avoided)
    if costs_little or None in tests:
        is_rare = any(breach.value is Size.VOCABULARY for breach in avoided) and not options.unaligned
        return [plain if is_rare else other]
    fits = _all_hold(tests)
    return [_only_if(plain, fits), _only_if(replace(other, is_fallback=True), fits.negated())]


def _count_against(plan: AccessPlan, judge: Breaches) -> tuple[int, bool, int]:
    breaches = judge.of(plan)
    return sum(breach.is_in_every_launch for breach in breaches), plan.form is Form.ELEMENTS, len(breaches)


def _is_narrow(plan: AccessPlan, judge: Breaches) -> bool:
    widths = judge.values(plan.dimensions[-1].block)
    return not any(width is Size.LENGTH or (isinstance(width, int) and width > _WIDEST_WINDOW) for width in widths)


def _only_if(plan: AccessPlan, guard: Guard) -> AccessPlan:
    chosen = replace(assuming(plan, guard), chosen_if=implied(guard))
    chosen.requirements = [
        requirement.under((*requirement.guards, *implied(guard))) if requirement.need in _OF_THE_FORM else requirement
        for requirement in plan.requirements
    ]
    return chosen
