"""Stores with a negative offset, and those whose last axis may be strided.

Ascend's compiler gives each element of a strided store 32 bytes of UB, and spreads that layout to everything that the
value was computed from, the joined buffer included. A helper turns the tile first, where the strides call for it.
"""

import contextlib
from collections.abc import Collection

from tileport.analysis.masks import read_mask
from tileport.ascend.analysis.column_ranges import Layout, read_strip, unproved
from tileport.ascend.analysis.conditions import Sizes
from tileport.ascend.analysis.lower_bounds import keeps_mask, lower_bound
from tileport.ascend.analysis.operands import Operand, Operands
from tileport.ascend.analysis.planning import remaining_offset
from tileport.ascend.rewrite.columns import ColumnTerms
from tileport.ascend.rewrite.dialect import limits_first
from tileport.codegen.workspace import Workspace
from tileport.diagnostics.messages import Refusal
from tileport.ir.atoms import Lane, axes, is_const
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.terms import Source, Term, support, tl
from tileport.ir.trace import Access, Trace
from tileport.ir.values import Num, leaves, shape_of


def rewrite_stores(workspace: Workspace, blocks: Collection[Poly], borrows: bool) -> None:
    """`blocks` are the sizes of the channel axes. Raises Refusal for a negative offset that cannot be removed."""
    trace = workspace.trace
    operands = Operands(trace)
    for store in (access for access in trace.accesses if access.writes):
        operand = operands.of_load(store) if _is_plain(trace, store) else None
        shape = store.result.shape if store.result else None
        if (bound := lower_bound(store)) is not None:
            try:
                if operand is None:
                    raise unproved("it is not a plain store of a whole tile in the kernel's own body")
                _columns(workspace, store, operand, Layout.of(shape, bound[0].axis), borrows=False)
            except Refusal as refusal:
                raise remaining_offset(store, refusal.message) from None
        elif operand is not None and shape and ONE not in shape:
            stride = operand.address.divmod(Lane(0, shape[-1]).poly)[0]
            if stride == ONE or not stride or axes(stride):
                continue
            with contextlib.suppress(Refusal):
                if len(shape) == 1 and shape[0] in blocks and _is_prefix(trace, operand):
                    _one_column(workspace, store, stride)
                elif len(shape) == 2 and (shape[0] in blocks) != (shape[1] in blocks):
                    _columns(workspace, store, operand, Layout.of(shape, int(shape[1] in blocks)), borrows)


def _is_plain(trace: Trace, store: Access) -> bool:
    if store.operation != "store" or not store.arguments.keys() <= {"pointer", "value", "mask"}:
        return False
    shape = shape_of(store.arguments["value"]) if "value" in store.argument_nodes else None
    is_whole = bool(shape) and store.result is not None and shape == store.result.shape
    return is_whole and store.point.frame is trace.kernel and store.is_statement


def _is_prefix(trace: Trace, operand: Operand) -> bool:
    """Whether the mask only shortens the transfer. The compiler may apply any other by writing the padding too."""
    if not all(map(keeps_mask, leaves(operand.load.arguments.get("mask")))):
        return False
    if any(limits_first(trace, helper) for helper in trace.helpers):  # only the kernel's own are turned round
        return False
    masks = [read_mask(condition) for condition in operand.conditions]
    return not any(mask.residual or not all(bound.is_upper for bound in mask.bounds) for mask in masks)


def _one_column(workspace: Workspace, store: Access, stride: Poly) -> None:
    names = [name for name in ("pointer", "value", "mask") if name in store.arguments]
    shape = shape_of(store.arguments["value"])
    for name in names:
        value = store.arguments[name]
        if name not in store.argument_nodes or not isinstance(value, Num) or value.shape != shape:
            return
    pointer, *rest = (Source(store.argument_nodes[name]) for name in names)
    step = ColumnTerms(workspace, store.point).count(stride)
    workspace.replace(store.point, store.node, support("_store_column", pointer, step, *rest))


def _columns(workspace: Workspace, store: Access, operand: Operand, layout: Layout, borrows: bool) -> None:
    assert layout.time is not None
    strip = read_strip(operand, layout, Lane(layout.time, layout.count).poly)
    terms, sizes = ColumnTerms(workspace, store.point), Sizes((), [], may_assert=False)
    value: Term = Source(store.argument_nodes["value"])
    if layout.channel is not None and layout.time < layout.channel:
        value = tl("trans", value)
    if layout.channel is None or len(layout.shape) != 2:
        value = tl("reshape", value, terms.sizes([layout.count, layout.block]))
    skipped = sizes.largest(*strip.lowers, ZERO)
    count = sizes.smallest(*strip.uppers, layout.count)
    if borrows and not skipped and is_const(count) and (run := terms.as_run(strip, ZERO, strip.common, layout.block)):
        workspace.replace(store.point, store.node, support("_store_run", *run, value, terms.size(count)))
        return
    if skipped:
        value = support("_without_first", value, terms.index(sizes.smallest(skipped, layout.count)))
    pointers, mask = terms.first_column(strip, skipped, layout.block), terms.channel_mask(strip.common, layout.block)
    limits = [*strip.uppers, layout.count] if skipped else strip.uppers
    live = {"live": terms.count(sizes.smallest(*limits) - skipped)} if limits else {}
    workspace.replace(
        store.point, store.node, support("_store_columns", pointers, terms.stride(strip), mask, value, **live)
    )
