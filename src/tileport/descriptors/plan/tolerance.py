"""Trading the plainest form for one that takes the launches which would break its requirements."""

import functools
from dataclasses import replace

from tileport.analysis.host.sizes import Size
from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.breaches import Breaches, breaches_of, guard_for
from tileport.descriptors.plan.flags import assuming
from tileport.descriptors.plan.forms import choose_form, tolerant_forms
from tileport.descriptors.plan.model import AccessPlan, Form, Options
from tileport.descriptors.plan.strides import strides_of
from tileport.ir.atoms import Guard, Op
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import Need
from tileport.ir.trace import Trace
from tileport.ir.values import implied

_OF_THE_FORM = (Need.ALIGNED_BASE, Need.ALIGNED, Need.BLOCK_BYTES)
_WIDEST_WINDOW = 8192  # of elements; twice a wider block may not fit in shared memory


def forms_for_launches(trace: Trace, tile: Tile, options: Options, free: frozenset[Poly]) -> list[AccessPlan]:
    """One form, or two between which a constexpr chooses. Raises Refusal."""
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
    fits = Guard(functools.reduce(lambda a, b: Op(Ops.AND, (a, b)).poly, filter(None, tests)), True)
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
