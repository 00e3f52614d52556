"""A value that is a masked load, seen through the casts, transposes and selections on its way to a join."""

import ast
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

from tileport.analysis.integers import is_condition
from tileport.analysis.tiles import infer_tile, prover_for, variants
from tileport.ascend.analysis.conditions import at_least, split
from tileport.diagnostics.messages import Refusal
from tileport.ir.atoms import Atom, Constant, Defined, Definition, Kind, Op, is_op, lone, move_axes
from tileport.ir.base_pointer import find_base
from tileport.ir.dtypes import IntType
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.trace import Access, Trace
from tileport.ir.values import Num, Value, settle


@dataclass(frozen=True)
class ElementType:
    """A type of `triton.language` by its name, or whatever a pointer points to."""

    name: str | None = None
    pointer: Atom | None = None


@dataclass(frozen=True)
class Operand:
    """Equal to the memory at `address` in the lanes where every condition holds, and to zero in the others."""

    load: Access
    base: Atom
    address: Poly
    conditions: tuple[Poly, ...]
    is_wide: bool
    element: ElementType
    flaw: str | None = None  # why that is not quite so

    @property
    def is_converted(self) -> bool:
        return self.element.pointer != self.base

    def only_where(self, *conditions: Poly) -> "Operand":
        return dataclasses.replace(self, conditions=(*self.conditions, *conditions))

    def moved(self, moves: Mapping[int, int]) -> "Operand":
        conditions = tuple(move_axes(condition, moves) for condition in self.conditions)
        return dataclasses.replace(self, address=move_axes(self.address, moves), conditions=conditions)


class Operands:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._loads = {
            atom.definition: access
            for access in trace.accesses
            if not access.writes and access.result and (atom := lone(access.result.poly, Defined)) is not None
        }

    def read(self, poly: Poly) -> Operand | None:
        atom = poly.symbol
        if is_op(atom, Ops.WHERE) and is_condition(atom.operands[0]) and _is_zero(atom.operands[2]):
            inner = self.read(atom.operands[1])
            return inner and inner.only_where(*split(atom.operands[0]))
        if not isinstance(atom, Defined):
            return None
        definition, operand = atom.definition, None
        if definition in self._loads:
            operand = self.of_load(self._loads[definition])
        elif definition.kind in (Kind.CONVERSION, Kind.CAST) and (inner := self.read(definition.operands[0])):
            operand = self.converted_to(inner, self._type_cast_to(definition))
        return operand and operand.moved(dict(enumerate(atom.view)))

    def of_load(self, load: Access, ignore_fill: bool = False) -> Operand | None:
        paths = list(variants(load))
        if len(paths) != 1:
            return None
        try:
            tile = infer_tile(self.trace, paths[0], prover_for(paths[0]))
        except Refusal:
            return None
        conditions = [part for condition in (*tile.mask.gates, *tile.mask.residual) for part in split(condition)]
        for bound in tile.mask.bounds:
            lane, prover = bound.lane.poly, prover_for(paths[0])
            if bound.condition is not None:
                conditions.append(bound.condition)
            elif bound.is_upper:  # of a block pointer
                origin = -Poly({monomial: c for monomial, c in bound.limit.terms.items() if c < 0})
                conditions.append(Op(Ops.LT, (origin + lane, origin + bound.limit)).poly)
            elif not prover.nonnegative(bound.limit) or prover.assumed:
                conditions.append(at_least(lane + bound.limit, ZERO))
        fill, flaw = load.arguments.get("other"), None
        if tile.pads_with_nan or not (ignore_fill or fill is None or (isinstance(fill, Num) and _is_zero(fill.poly))):
            flaw = f"the load on line {load.node.lineno} fills its masked lanes with something other than zero"
        elif "volatile" in load.arguments:
            flaw = f"the load on line {load.node.lineno} is volatile"
        element = ElementType(pointer=tile.base)
        return Operand(load, tile.base, tile.address, tuple(conditions), tile.type is IntType.INT64, element, flaw)

    @staticmethod
    def converted_to(inner: Operand, element: ElementType | None) -> Operand:
        if element is None or (inner.is_converted and element != inner.element):
            flaw = f"the conversions of the load on line {inner.load.node.lineno} are not one cast to a known type"
            return dataclasses.replace(inner, flaw=flaw)
        return dataclasses.replace(inner, element=element)

    def _type_cast_to(self, cast: Definition) -> ElementType | None:
        node = cast.node
        if not isinstance(node, ast.Call) or any(keyword.arg != "dtype" for keyword in node.keywords):
            return None
        is_method = cast.point.frame.function.module.external_name(node.func) is None
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)][not is_method :]
        if len(arguments) != 1:  # a rounding mode
            return None
        owner = arguments[0]
        is_pointee = isinstance(owner, ast.Attribute) and owner.attr == "element_ty"
        owner = owner.value if isinstance(owner, ast.Attribute) and is_pointee else owner
        if not isinstance(owner, ast.Attribute) or owner.attr not in ("dtype", "type"):
            return ElementType(cast.dtype.name) if cast.dtype else None
        held: Value | None = cast.point.names.get(getattr(owner.value, "id", ""))
        held = held and settle(held, cast.point.guards)
        if not isinstance(held, Num):
            return None
        if is_pointee:
            base = find_base(held.poly, self.trace.arithmetic)
            return ElementType(pointer=base) if base is not None and not base.axes else None
        operand = self.read(held.poly)
        return operand.element if operand and not operand.flaw else None


def _is_zero(poly: Poly) -> bool:
    constant = lone(poly, Constant)
    return not poly or (constant is not None and constant.value == 0)
