"""A mask as bounds on single axes, scalar conditions, and whatever is left."""

from dataclasses import dataclass, field

from tileport.analysis.integers import as_test
from tileport.analysis.operators import apply
from tileport.analysis.signs import as_inequality
from tileport.ir.atoms import Guard, Lane, Op, axes, is_op, lone, varies_by_lane
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly


@dataclass(frozen=True)
class Bound:
    """`lane < limit`, or `lane + limit >= 0` for a lower bound."""

    lane: Lane
    limit: Poly
    is_upper: bool
    condition: Poly | None = None  # as it stood in the mask

    def as_condition(self) -> Poly:
        sides = (self.lane.poly, self.limit) if self.is_upper else (-self.limit - 1, self.lane.poly)
        return self.condition or apply(Ops.LT, *sides)


@dataclass
class Mask:
    bounds: list[Bound] = field(default_factory=list)
    gates: list[Poly] = field(default_factory=list)  # the same for every lane
    residual: list[Poly] = field(default_factory=list)

    def limits(self, axis: int, upper: bool) -> list[Poly]:
        found = (bound.limit for bound in self.bounds if bound.lane.axis == axis and bound.is_upper == upper)
        return list(dict.fromkeys(found))


def conjuncts(condition: Poly) -> list[Poly]:
    """Conditions that all hold exactly when this one does."""
    atom = condition.symbol
    if is_op(atom, Ops.BIT_AND, Ops.AND):
        return list(dict.fromkeys(part for operand in atom.operands for part in conjuncts(operand)))
    if (
        is_op(atom, Ops.NE)
        and not atom.operands[1]
        and (atom.operands[0] == ONE or is_op(atom.operands[0].symbol, Ops.WHERE))
    ):
        return conjuncts(atom.operands[0])
    if is_op(atom, Ops.WHERE) and not atom.operands[2]:
        return conjuncts(Op(Ops.BIT_AND, tuple(map(as_test, atom.operands[:2]))).poly)
    if is_op(atom, Ops.NOT) and is_op(inner := atom.operands[0].symbol, Ops.BIT_OR, Ops.OR):
        return [part for operand in inner.operands for part in conjuncts(Op(Ops.NOT, (operand,)).poly)]
    return [] if condition.constant else [condition]


def read_mask(condition: Poly) -> Mask:
    mask = Mask()
    for part in conjuncts(condition):
        if not axes(part):
            mask.gates.append(part)
        elif (bound := _as_bound(part)) is not None:
            mask.bounds.append(bound)
        else:
            mask.residual.append(part)
    return mask


def _as_bound(condition: Poly) -> Bound | None:
    slack = as_inequality(Guard(condition, True))
    if slack is None:
        return None
    varying = slack.having(varies_by_lane)
    rest, step = slack - varying, varying.common_factor(lambda _: False)
    if (lane := lone(varying, Lane)) is not None:
        return Bound(lane, rest, False, condition)
    lane = lone(varying.divmod(-step)[0], Lane)
    if lane is None:
        return None
    # With a step above one, a limit below zero may round either way; it admits no lane in both.
    return Bound(lane, rest + 1 if step == ONE else apply(Ops.CDIV, rest + 1, step), True, condition)
