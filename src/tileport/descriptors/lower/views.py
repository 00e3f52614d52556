"""The parts of one access's descriptor as terms: its base, extents, strides and coordinates."""

from dataclasses import replace

from tileport.analysis.operators import apply
from tileport.codegen.device_terms import DeviceTerms
from tileport.descriptors.plan.int32_limits import FAR
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form
from tileport.ir.base_pointer import origins
from tileport.ir.dtypes import IntType
from tileport.ir.intervals import INT32_RANGE, WIDENED_RANGE, Range
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.terms import (
    UNBOUNDED,
    DescriptorCall,
    List,
    Term,
    joined,
    listed,
    number,
    support,
    tl,
)


def through(function: Term, keywords: tuple[str, ...] = (), /, **arguments: Term | None) -> DescriptorCall:
    """Arguments are named as the function's parameters are. Those that are None are left out."""
    given = {role: term for role, term in arguments.items() if term is not None}
    return DescriptorCall((function, *given.values()), tuple(name for name in keywords if name in given), tuple(given))


class View:
    def __init__(self, terms: DeviceTerms, plan: AccessPlan) -> None:
        self._terms, self._plan = terms, plan

    def base(self) -> Term:
        terms, plan = self._terms, self._plan
        base = terms.address(plan.base, plan.tile.base)
        if plan.base_valid_if:
            (tensor,) = origins(plan.tile.base, terms.workspace.trace.arithmetic)
            base = tl("where", joined(Ops.BIT_AND, map(terms.poly, plan.base_valid_if)), base, terms.pointer(tensor))
        # The other forms see to bools themselves, and give them back as bools, which a block pointer does not.
        is_plain = plan.form in (Form.TILE, Form.ROWS, Form.COLUMN) or plan.tile.is_block_pointer
        return support("_as_bytes", base) if plan.may_be_bool and is_plain else base

    def start(self) -> Term:
        """Of a descriptor that spans its tensor."""
        return self._terms.address(self._plan.tile.base.poly - self._plan.before, self._plan.tile.base)

    def shape(self) -> List:
        return listed(map(self.extent, self._plan.dimensions))

    def strides(self) -> List:
        return listed(self._terms.poly(dimension.stride) for dimension in self._plan.dimensions)

    def block(self) -> List:
        return self._terms.sizes(dimension.block for dimension in self._plan.dimensions)

    def offsets(self) -> List:
        return listed(self.coordinate(dimension, dimension.origin) for dimension in self._plan.dimensions)

    def extent(self, dimension: Dimension) -> Term:
        if dimension.extent is None:
            return number(WIDENED_RANGE.high) if self._is_in_base(dimension) else UNBOUNDED
        if dimension.extent_fits is not None:
            return self._terms.narrowed(dimension.extent, dimension.extent_fits, is_extent=True)
        saturated = apply(Ops.MIN, dimension.extent, Poly.of(INT32_RANGE.high))
        return self._terms.poly(dimension.extent if self._is_in_base(dimension) else saturated)

    def coordinate(self, dimension: Dimension, index: Poly) -> Term:
        if dimension.origin_fits is not None:
            return self._terms.narrowed(index, dimension.origin_fits)
        if self._is_in_base(dimension):
            return self._terms.poly(index)
        return replace(support("_coordinate", self._terms.poly(index)), type=IntType.INT32, range=Range(-FAR, FAR))

    def _is_in_base(self, dimension: Dimension) -> bool:
        return self._plan.form is Form.WINDOW and dimension is self._plan.dimensions[-1]
