"""What takes the place of each load, store and atomic."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from tileport.analysis.integers import as_test
from tileport.codegen.device_terms import DeviceTerms
from tileport.codegen.host_terms import python
from tileport.codegen.workspace import Workspace
from tileport.descriptors.lower.descriptors import Descriptors
from tileport.descriptors.lower.shapes import Shaper
from tileport.descriptors.lower.views import View, through
from tileport.descriptors.plan.costs import is_native_gather
from tileport.descriptors.plan.forms import row_count, uses_native_rows
from tileport.descriptors.plan.model import AccessPlan, Form, Options, Tail
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.ir.atoms import Guard, Op, Param, Shape, axes, lone, packed
from tileport.ir.intervals import INT32_RANGE
from tileport.ir.lowered import LAST, Comment, Evaluate, If, Stage, Statement
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.terms import (
    UNBOUNDED,
    Literal,
    Source,
    Support,
    Term,
    attribute,
    call,
    joined,
    listed,
    number,
    select,
    support,
    tl,
)
from tileport.ir.values import Num, is_zero_fill, leaves, settle, settle_shape, shape_of, with_inputs

_T = TypeVar("_T", Term, Statement)


def lower_access(workspace: Workspace, options: Options, descriptors: Descriptors, plans: Sequence[AccessPlan]) -> None:
    """`plans` are the variants of one access."""
    access = plans[0].access
    variants = [_Variant(workspace, options, descriptors, plan) for plan in plans]
    if access.writes:
        statement = _choose(variants, 0, _Variant.write, lambda test, then, otherwise: If(test, [then], [otherwise]))
        workspace.replace_statement(access.point, [statement])
    else:
        workspace.replace(access.point, access.node, _choose(variants, 0, _Variant.load, select))
    kept = {access.argument_nodes[name] for variant in variants for name in variant.kept}
    lost = workspace.editor(access.point.frame).comments_lost(access.node, kept)
    if lost and workspace.can_insert(access.point):
        workspace.insert(access.point, (LAST, Stage.COMMENT), *map(Comment, lost))


def _choose(
    variants: list["_Variant"], depth: int, lower: Callable[["_Variant"], _T], branch: Callable[[Term, _T, _T], _T]
) -> _T:
    if len(variants) == 1:
        return lower(variants[0])
    condition, access = variants[0].plan.tile.variant.choices[depth].condition, variants[0].access
    sides = [[v for v in variants if v.plan.tile.variant.choices[depth].holds == holds] for holds in (True, False)]
    chosen = [_choose(side, depth + 1, lower, branch) for side in sides if side]
    if chosen[0] == chosen[-1]:
        return chosen[0]
    return branch(variants[0].terms.at(access.point, access.guards).test(Guard(condition, True)), *chosen)


class _Variant:
    def __init__(self, workspace: Workspace, options: Options, descriptors: Descriptors, plan: AccessPlan) -> None:
        self.options, self.descriptors, self.plan, self.access = options, descriptors, plan, plan.access
        self.terms = DeviceTerms(workspace, self.access.point, plan.tile.variant.guards)
        self.view, self.shaper = View(self.terms, plan), Shaper(self.terms, plan)
        self.kept: set[str] = set()  # the arguments that stay as their author wrote them

    def load(self) -> Term:
        plan, fills_with_zero = self.plan, is_zero_fill(self.access.arguments.get("other"))
        if plan.keeps_address:
            pointer, mask = self._argument("pointer"), self._mask()
            if plan.form is Form.SCALAR:
                function = self._scalar_function(mask)
            else:
                function = "_gather_elements" if is_native_gather(plan, self.options) else f"_load_{plan.form_name}"
            return self._at(function, pointer, mask=mask, other=None if fills_with_zero or not mask else self._fill())
        block = self.shaper.to_tile(self._load_block())
        if plan.may_be_bool and not plan.tile.is_block_pointer:
            block = call(attribute(block, "to"), self._element_type())
        if plan.tile.variant.mask is None or plan.drops_fill or (fills_with_zero and not plan.keeps_mask):
            return block
        if not fills_with_zero:
            return tl("where", self._argument("mask"), block, tl("cast", self._fill(), self._element_type()))
        return tl("where", self._argument("mask"), block, number(0) if plan.is_never_bool else Literal(False))

    def write(self) -> Statement:
        plan = self.plan
        if plan.keeps_address:
            function, pointer = f"_{self.access.operation}_{plan.form_name}", self._argument("pointer")
            return Evaluate(self._at(function, pointer, value=self._value(), mask=self._mask()))
        value = self.shaper.to_block(self._value(), self._shape_of("value"))
        mask = self.shaper.to_block(self._argument("mask"), self._shape_of("mask")) if plan.keeps_mask else None
        write = Evaluate(self._write_rows(value) if plan.form is Form.ROWS else self._write_box(value, mask))
        return If(self._all(plan.gates, Ops.AND), [write]) if plan.gates else write

    def _load_block(self) -> Term:
        plan, view = self.plan, self.view
        if plan.form in (Form.SCALAR, Form.WINDOW):
            gate = self._all(plan.gates, Ops.BIT_AND) if plan.gates else None
            if plan.form is Form.SCALAR:
                return self._at(self._scalar_function(gate), view.base(), mask=gate)
            return self._with_own_descriptor(f"_load_{plan.form_name}", block_shape=view.block(), mask=gate)
        descriptor = self.descriptors.of(plan)
        if plan.form is Form.COLUMN and plan.spans_tensor:
            block = self._at("_load_column", view.base(), offsets=view.offsets())
        elif plan.form is Form.ROWS and uses_native_rows(plan, self.options):
            block = through(attribute(descriptor, "gather"), **self._rows())
        elif plan.form is Form.ROWS:
            block = through(Support("_gather_rows"), desc=descriptor, **self._rows())
        elif plan.form is Form.COLUMN:
            block = through(Support("_load_column"), desc=descriptor, offsets=view.offsets())
        elif (
            not plan.gates and self._may_be_small() and may_be_pipelined(self.terms.workspace.trace, self.access.point)
        ):
            block = through(Support("_load_small"), desc=descriptor, offsets=view.offsets())
        else:
            block = through(attribute(descriptor, "load"), offsets=view.offsets())
        if not plan.gates:
            return block
        # Moving the block out of range would not do: the card then reads at the base, which may be no valid address.
        shape, dtype = self.terms.sizes(self.shaper.block), attribute(descriptor, "dtype")
        padding = (
            tl("full", shape, python("float", Literal("nan")), dtype)
            if plan.tile.pads_with_nan
            else tl("zeros", shape, dtype)
        )
        return select(self._all(plan.gates, Ops.AND), block, padding)

    def _scalar_function(self, mask: Term | None) -> str:
        is_bare_index = self.plan.spans_tensor and not mask and self._is_pipelined_index()
        return "_load_index" if is_bare_index else "_load_scalar"

    def _is_pipelined_index(self) -> bool:
        trace, result = self.terms.workspace.trace, self.access.result
        if result is None or not may_be_pipelined(trace, self.access.point):
            return False
        loop = self.access.point.loops()[0]
        loads = (other for other in trace.accesses if not other.writes and loop in other.point.loops())
        return result in with_inputs([leaf for other in loads for leaf in leaves(other.arguments["pointer"])])

    def _may_be_small(self) -> bool:
        """A vector, or a matrix with a short side."""
        is_short = sum(size.constant is None or size.constant >= 8 for size in self.shaper.block) < 2
        return is_short and not self.options.switched  # where a requirement sees to it

    def _write_box(self, value: Term, mask: Term | None) -> Term:
        plan, view, operation = self.plan, self.view, self.access.operation
        if plan.form is Form.SCALAR:
            return self._at(f"_{operation}_scalar", view.base(), value=tl("reshape", value, listed([])))
        if plan.form is Form.COLUMN and plan.spans_tensor:
            return self._at(f"_{operation}_column", view.base(), offsets=view.offsets(), value=value, mask=mask)
        if plan.form is not Form.TILE:
            return self._with_own_descriptor(f"_{operation}_{plan.form_name}", value=value, mask=mask)
        desc, offsets = self.descriptors.of(plan), view.offsets()
        if plan.stores_bits:
            like, width = self.terms.pointer_like(plan.tile.base), self._width()
            return through(
                Support("_store_lanes"), desc=desc, base=like, offsets=offsets, value=value, width=width, mask=mask
            )
        if operation != "store":
            return through(Support(f"_{operation}"), desc=desc, offsets=offsets, operand=value, mask=mask)
        if plan.tail is Tail.ALIGNED:
            return through(attribute(desc, "store"), offsets=offsets, value=value)
        flag = self.descriptors.tail_flag(plan)
        if plan.tail is Tail.BLEND:
            return through(
                Support("_store_exact"),
                desc=desc,
                offsets=offsets,
                value=value,
                width=self._width(),
                MAY_HAVE_TAIL=flag,
            )
        base = view.start() if plan.spans_tensor else view.base()
        return through(
            Support("_store_clipped"), desc=desc, base=base, offsets=offsets, value=value, MAY_HAVE_TAIL=flag
        )

    def _write_rows(self, value: Term) -> Term:
        plan, operation, rows = self.plan, self.access.operation, self._rows()
        if operation != "store" or plan.tail is Tail.MASKED:
            base, stride, width = self.view.base(), self.terms.poly(plan.dimensions[0].stride), self._width()
            return through(Support(f"_{operation}_rows"), base=base, stride=stride, width=width, **rows, value=value)
        desc, is_native = self.descriptors.of(plan), uses_native_rows(plan, self.options)
        if plan.tail is Tail.BLEND:
            function = Support("_scatter_exact" if is_native else "_scatter_rows_exact")
            return through(function, desc=desc, **rows, value=value, width=self._width())
        if is_native:
            return through(attribute(desc, "scatter"), value=tl("cast", value, attribute(desc, "dtype")), **rows)
        return through(Support("_scatter_rows"), desc=desc, **rows, value=value)

    def _at(self, function: str, pointer: Term, **rest: Term | None) -> Term:
        """Call a support function that takes pointers, or its twin that finds them in a descriptor of the tensor."""
        if self.plan.spans_tensor:
            desc = self.descriptors.of(self.plan)
            return through(Support(f"{function}_in"), desc=desc, base=self.view.start(), ptr=pointer, **rest)
        return through(Support(function), **{"ptrs" if self.plan.form is Form.ELEMENTS else "ptr": pointer, **rest})

    def _with_own_descriptor(self, function: str, **rest: Term | None) -> Term:
        view = self.view
        return through(
            Support(function),
            ptr=view.base(),
            shape=view.shape(),
            strides=view.strides(),
            offsets=view.offsets(),
            **rest,
        )

    def _width(self) -> Term:
        return self.view.extent(self.plan.dimensions[-1])

    def _rows(self) -> dict[str, Term]:
        plan, spanned = self.plan, axes(self.plan.rows)
        indices = rows = self.view.coordinate(plan.dimensions[0], packed(plan.rows, spanned))
        if plan.live_rows:
            live = self._all([packed(condition, spanned) for condition in plan.live_rows], Ops.BIT_AND)
            rows = tl("where", live, rows, UNBOUNDED)
        if len(spanned) > 1 or spanned == {0}:  # a name for the last axis may have axes of size 1 before it
            rows = tl("reshape", rows, self.terms.sizes([row_count(plan)]))
        rows = replace(rows, type=indices.type, range=INT32_RANGE)
        return {"rows": rows, "column": self.view.coordinate(plan.dimensions[-1], plan.dimensions[-1].origin)}

    def _all(self, conditions: list[Poly], operation: Ops) -> Term:
        if operation is Ops.BIT_AND:  # with an integer, such as a constexpr flag, the result would be no mask
            conditions = list(map(as_test, conditions))
        return joined(operation, map(self.terms.poly, dict.fromkeys(conditions)))

    def _argument(self, name: str) -> Term:
        self.kept.add(name)
        return Source(self.access.argument_nodes[name])

    def _value(self) -> Term:
        plan, value = self.plan, self._argument("value")
        if plan.may_be_bool and plan.stores_numbers:
            return support("_as_stored", value, self.terms.pointer_like(plan.tile.base))
        return value

    def _fill(self) -> Term:
        """One that the kernel lets be None leaves the masked lanes undefined."""
        fill, kernel = self.access.arguments["other"], self.terms.workspace.trace.kernel.function
        given = lone(fill.poly, Param) if isinstance(fill, Num) else None
        default = kernel.defaults.get(given.name) if given is not None else None
        if given is None or not isinstance(default, ast.Constant) or default.value is not None:
            return self._argument("other")
        is_none = self.terms.test(Guard(Op(Ops.IS_NONE, (given.poly,)).poly, True))
        return select(is_none, number(0), self._argument("other"))

    def _mask(self) -> Term | None:
        return self._argument("mask") if self.plan.keeps_mask else None

    def _shape_of(self, name: str) -> Shape | None:
        guards = self.plan.tile.variant.guards
        shape = shape_of(settle(self.access.arguments[name], guards))
        settled = None if shape is None else settle_shape(shape, guards)
        return self.plan.tile.shape if shape == self.plan.tile.shape else settled

    def _element_type(self) -> Term:
        plan = self.plan
        if plan.form in (Form.TILE, Form.ROWS) and not plan.may_be_bool:
            return attribute(self.descriptors.of(plan), "dtype")
        return attribute(self.terms.pointer_like(plan.tile.base), "dtype", "element_ty")
