"""The code that takes the place of each load, store and atomic."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

from tileport.analysis.integers import is_condition
from tileport.codegen.code import Binding, Code, binding_of, call, conditional, infix, listed
from tileport.codegen.device_printer import Speller, packed
from tileport.codegen.workspace import Workspace
from tileport.descriptors.lower.descriptors import Descriptors, base_of, extent_of, strides_of
from tileport.descriptors.lower.shapes import Shaper
from tileport.descriptors.plan.forms import row_count, uses_native_rows
from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan, Tail
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Defined, Guard, Op, Shape, Width, axes, deep_atoms
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.trace import Access
from tileport.ir.values import is_zero_fill, settle, settle_shape, shape_of

_T = TypeVar("_T", Code, str)


def rewrite_access(
    workspace: Workspace, kernel: KernelPlan, descriptors: Descriptors, plans: Sequence[AccessPlan]
) -> None:
    """`plans` are the variants of one access."""
    access = plans[0].access
    editor = workspace.edits(access.point.frame).editor
    writers = [_Writer(workspace, kernel, descriptors, plan) for plan in plans]
    statement = access.point.statement
    if access.writes:
        assert statement is not None
        editor.replace_statement(statement, _choose(writers, 0, _Writer.write, _if_else))
    else:
        code = _choose(writers, 0, _Writer.load, conditional)
        is_whole_value = getattr(statement, "value", None) is access.node
        editor.replace(access.node, code.text if is_whole_value else code.within(Binding.ATOM))
    kept = {name for writer in writers for name in writer.embedded}
    lost = editor.comments_lost(access.node, [access.argument_nodes[name] for name in kept])
    if lost and workspace.can_insert(access.point):
        workspace.insert(access.point, "\n".join(lost), 2**38)
    if any(plan.waits_for_stores for plan in plans):
        if any(
            other.writes and other.clock < access.clock and access.point in other.point.ancestors()
            for other in kernel.trace.accesses
        ):
            raise Refusal(
                unsupported.OUT_OF_REACH, "it must wait for a store that a helper makes in the same statement"
            )
        workspace.insert(access.point, f"{workspace.vocabulary.use('_finish_stores')}()", -1)


def _choose(
    writers: list["_Writer"], depth: int, write: Callable[["_Writer"], _T], branch: Callable[[Code, _T, _T], _T]
) -> _T:
    if len(writers) == 1:
        return write(writers[0])
    condition = writers[0].plan.tile.variant.choices[depth].condition
    sides = [[w for w in writers if w.plan.tile.variant.choices[depth].holds == holds] for holds in (True, False)]
    chosen = [_choose(side, depth + 1, write, branch) for side in sides if side]
    access = writers[0].access
    test = Speller(writers[0].workspace, access.point, access.guards).test(Guard(condition, True))
    return branch(test, *chosen) if len(chosen) == 2 else chosen[0]


def _if_else(test: Code, then: str, otherwise: str) -> str:
    return f"if {test}:\n{_indented(then)}\nelse:\n{_indented(otherwise)}"


def _indented(text: str) -> str:
    return "\t" + text.replace("\n", "\n\t")


class _Writer:
    def __init__(self, workspace: Workspace, kernel: KernelPlan, descriptors: Descriptors, plan: AccessPlan) -> None:
        self.workspace, self.options, self.descriptors, self.plan = workspace, kernel.options, descriptors, plan
        self.access: Access = plan.access
        self.speller = Speller(workspace, self.access.point, plan.tile.variant.guards)
        self.shaper = Shaper(self.speller, plan)
        self.tl, self.use = workspace.vocabulary.tl, workspace.vocabulary.use
        self.embedded: set[str] = set()

    def load(self) -> Code:
        plan = self.plan
        if plan.form is Form.ELEMENTS or (plan.form is Form.SCALAR and not plan.tile.shape):
            is_gather = plan.form is Form.ELEMENTS and self.options.architecture.has_gather
            function = "_gather_elements" if is_gather else f"_load_{plan.form.value}"
            fill = ["other"] * (plan.keeps_mask and not self._fills_with_zero())
            return self._by_address(function, *map(self._argument, ["pointer", *["mask"] * plan.keeps_mask, *fill]))
        block = self.shaper.to_tile(self._load_block())
        if plan.may_be_bool:
            block = Code(f"{block.within(Binding.ATOM)}.to({self._element_type()})")
        if plan.tile.variant.mask is None or (self._fills_with_zero() and not plan.keeps_mask):
            return block
        fill_value = (
            "0" if self._fills_with_zero() else call(f"{self.tl}.cast", self._argument("other"), self._element_type())
        )
        if self._fills_with_zero() and plan.may_be_bool:
            fill_value = "False"
        return call(f"{self.tl}.where", self._argument("mask"), block, fill_value)

    def write(self) -> str:
        plan, operation = self.plan, self.access.operation
        if plan.form is Form.ELEMENTS or (plan.form is Form.SCALAR and not plan.tile.shape):
            names = ["pointer", "value", *["mask"] * plan.keeps_mask]
            return self._by_address(f"_{operation}_{plan.form.value}", *map(self._argument, names)).text
        value = self.shaper.to_block(self._argument("value"), self._shape_of("value"))
        mask = [self.shaper.to_block(self._argument("mask"), self._shape_of("mask"))] if plan.keeps_mask else []
        statement = self._write_rows(value) if plan.form is Form.ROWS else self._write_box(value, mask)
        if not plan.gates:
            return statement.text
        return f"if {self._all(plan.gates, 'and')}:\n\t{statement}"

    def _load_block(self) -> Code:
        plan = self.plan
        if plan.form is Form.SCALAR:
            gates = [self._all(plan.gates, "&")] if plan.gates else []
            return self._by_address("_load_scalar", base_of(self.speller, plan), *gates)
        if plan.form is Form.WINDOW:
            blocks = self.speller.sizes([dimension.block for dimension in plan.dimensions])
            gates = [self._all(plan.gates, "&")] if plan.gates else []
            return call(self.use("_load_window"), *self._view(), blocks, *gates)
        descriptor = self.descriptors.name_for(plan)
        if plan.form is Form.COLUMN and plan.spans_tensor:
            block = self._by_address("_load_column", base_of(self.speller, plan), listed(self._offsets()))
        elif plan.form is Form.ROWS:
            rows, column = self._rows(plan.live_rows), self._offsets()[-1]
            native = uses_native_rows(plan, self.options)
            block = (
                call(f"{descriptor}.gather", rows, column)
                if native
                else call(self.use("_gather_rows"), descriptor, rows, column)
            )
        elif plan.form is Form.COLUMN:
            block = call(self.use("_load_column"), descriptor, listed(self._offsets()))
        elif not plan.gates and self._may_be_small() and may_be_pipelined(self.workspace.trace, self.access.point):
            block = call(self.use("_load_small"), descriptor, listed(self._offsets()))
        else:
            block = call(f"{descriptor}.load", listed(self._offsets()))
        if not plan.gates:
            return block
        # Moving the block out of range would not do: the card then reads at the base, which may be no valid address.
        shape, dtype = self.speller.sizes(self.shaper.block), f"{descriptor}.dtype"
        padding = ["full", shape, 'float("nan")', dtype] if plan.tile.pads_with_nan else ["zeros", shape, dtype]
        return conditional(self._all(plan.gates, "and"), block, call(f"{self.tl}.{padding[0]}", *padding[1:]))

    def _may_be_small(self) -> bool:
        """A vector, or a matrix with a short side."""
        long_sides = [size for size in self.shaper.block if size.constant is None or size.constant >= 8]
        return len(long_sides) < 2

    def _write_box(self, value: Code, mask: list[Code]) -> Code:
        plan, operation = self.plan, self.access.operation
        if plan.form is Form.SCALAR:
            scalar = call(f"{self.tl}.reshape", value, "[]")
            return self._by_address(f"_{operation}_scalar", base_of(self.speller, plan), scalar)
        if plan.form is Form.COLUMN and plan.spans_tensor:
            offsets = listed(self._offsets())
            return self._by_address(f"_{operation}_column", base_of(self.speller, plan), offsets, value, *mask)
        if plan.form is not Form.TILE:
            return call(self.use(f"_{operation}_{plan.form.value}"), *self._view(), value, *mask)
        descriptor, offsets = self.descriptors.name_for(plan), listed(self._offsets())
        if plan.stores_bits:
            like = self.speller.pointer_like(plan.tile.base)
            return call(self.use("_store_lanes"), descriptor, like, offsets, value, self._last_extent(), *mask)
        if operation != "store":
            if mask or plan.tail is not Tail.ALIGNED:
                return call(self.use(f"_{operation}"), descriptor, offsets, value, *mask)
            return call(f"{descriptor}.{operation}", offsets, call(f"{self.tl}.cast", value, f"{descriptor}.dtype"))
        if plan.tail is Tail.BLEND:
            flag = self.descriptors.tail_flag(plan)
            return call(self.use("_store_exact"), descriptor, offsets, value, self._last_extent(), *flag)
        if plan.tail is Tail.MASKED:
            flag = self.descriptors.tail_flag(plan)
            return call(self.use("_store_clipped"), descriptor, base_of(self.speller, plan), offsets, value, *flag)
        return call(f"{descriptor}.store", offsets, value)

    def _write_rows(self, value: Code) -> Code:
        plan, operation = self.plan, self.access.operation
        rows, column = self._rows(plan.live_rows), self._offsets()[-1]
        if operation != "store" or plan.tail is Tail.MASKED:
            base, stride = base_of(self.speller, plan), self.speller.poly(plan.dimensions[0].stride)
            return call(self.use(f"_{operation}_rows"), base, stride, self._last_extent(), rows, column, value)
        descriptor, native = self.descriptors.name_for(plan), uses_native_rows(plan, self.options)
        if plan.tail is Tail.BLEND:
            function = self.use("_scatter_exact" if native else "_scatter_rows_exact")
            return call(function, descriptor, rows, column, value, self._last_extent())
        if native:
            return call(f"{descriptor}.scatter", call(f"{self.tl}.cast", value, f"{descriptor}.dtype"), rows, column)
        return call(self.use("_scatter_rows"), descriptor, rows, column, value)

    def _by_address(self, function: str, *arguments: object) -> Code:
        """Call a support function that takes pointers, or its twin that finds them in a descriptor of the tensor."""
        plan = self.plan
        if not plan.spans_tensor:
            return call(self.use(function), *arguments)
        start = self.speller.atom(plan.tile.base)
        return call(self.use(f"{function}_in"), self.descriptors.name_for(plan), start, *arguments)

    def _view(self) -> list[object]:
        """For the support functions that build a descriptor of their own."""
        shape = listed(extent_of(self.speller, dimension) for dimension in self.plan.dimensions)
        return [base_of(self.speller, self.plan), shape, strides_of(self.speller, self.plan), listed(self._offsets())]

    def _offsets(self) -> list[Code]:
        offsets = [self.speller.coordinate(dimension.origin) for dimension in self.plan.dimensions]
        if self.plan.form is Form.WINDOW:  # this one goes into the base, at any width
            offsets[-1] = self.speller.widened(self.plan.dimensions[-1].origin, self.plan.tile.width is Width.WIDE)
        return offsets

    def _last_extent(self) -> Code:
        return extent_of(self.speller, self.plan.dimensions[-1])

    def _rows(self, conditions: list[Poly]) -> Code:
        spanned = axes(self.plan.rows)
        rows = self.speller.coordinate(packed(self.plan.rows, spanned))
        if conditions:
            live = self._all([packed(condition, spanned) for condition in conditions], "&")
            rows = call(f"{self.tl}.where", live, rows, self.use("_UNBOUNDED"))
        # Data keep the axes of size 1 that they were made with.
        data = (
            atom for part in (self.plan.rows, *conditions) for atom in deep_atoms(part) if isinstance(atom, Defined)
        )
        is_flat = len(spanned) == 1 and (spanned != {0} or all(len(atom.view) < 2 for atom in data))
        return rows if is_flat else call(f"{self.tl}.reshape", rows, self.speller.sizes([row_count(self.plan)]))

    def _all(self, conditions: list[Poly], operator: str) -> Code:
        if operator == "&":  # with an integer, such as a constexpr flag, the result would be no mask
            conditions = [part if is_condition(part) else Op(Ops.NE, (part, ZERO)).poly for part in conditions]
        codes = [self.speller.poly(condition) for condition in dict.fromkeys(conditions)]
        return functools.reduce(lambda a, b: infix(a, operator, b), codes)

    def _argument(self, name: str) -> Code:
        self.embedded.add(name)
        node = self.access.argument_nodes[name]
        binding = binding_of(node) if node.lineno == node.end_lineno else Binding.CONDITIONAL
        return Code(self.workspace.edits(self.access.point.frame).editor.embed(node), binding)

    def _shape_of(self, name: str) -> Shape | None:
        guards = self.plan.tile.variant.guards
        shape = shape_of(settle(self.access.arguments[name], guards))
        settled = None if shape is None else settle_shape(shape, guards)
        return self.plan.tile.shape if shape == self.plan.tile.shape else settled

    def _fills_with_zero(self) -> bool:
        return is_zero_fill(self.access.arguments.get("other"))

    def _element_type(self) -> str:
        plan = self.plan
        if plan.form in (Form.TILE, Form.ROWS) and not plan.may_be_bool:
            return f"{self.descriptors.name_for(plan)}.dtype"
        return f"{self.speller.pointer_like(plan.tile.base).within(Binding.ATOM)}.dtype.element_ty"
