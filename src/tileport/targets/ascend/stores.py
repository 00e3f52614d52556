"""Stores whose last axis may be strided.

Ascend's compiler gives each element of such a store 32 bytes of UB, and spreads that layout to everything that the
value was computed from, the joined buffer included. A helper turns the tile first, where the strides call for it.
"""

import contextlib
from collections.abc import Collection

from tileport.algebra.poly import ONE, Poly
from tileport.analysis.atoms import Lane, axes, is_const
from tileport.analysis.masks import read_mask
from tileport.analysis.trace import Access
from tileport.analysis.values import Num, shape_of
from tileport.legality.concatenation.conditions import Sizes
from tileport.legality.concatenation.operands import Operand, Operands
from tileport.legality.concatenation.strips import Layout, read_strip
from tileport.report.diagnostics import Refusal
from tileport.targets.ascend.columns import ColumnSpeller
from tileport.targets.code import call
from tileport.targets.workspace import Workspace


def rewrite_strided_stores(workspace: Workspace, blocks: Collection[Poly]) -> None:
    """`blocks` are the sizes of the channel axes. A store of any other form stays as it is."""
    trace = workspace.trace
    operands = Operands(trace)
    for store in trace.accesses:
        is_plain = store.operation == "store" and store.arguments.keys() <= {"pointer", "value", "mask"}
        if not is_plain or store.point.frame is not trace.kernel or not store.is_statement:
            continue
        shape = shape_of(store.arguments["value"]) if "value" in store.argument_nodes else None
        if not shape or ONE in shape or not store.result or shape != store.result.shape:
            continue
        operand = operands.of_load(store)
        stride = operand.address.divmod(Lane(0, shape[-1]).poly)[0] if operand else ONE
        if operand is None or stride == ONE or not stride or axes(stride):
            continue
        with contextlib.suppress(Refusal):
            if len(shape) == 1 and shape[0] in blocks and _is_prefix(operand):
                _one_column(workspace, store, stride)
            elif len(shape) == 2 and (shape[0] in blocks) != (shape[1] in blocks):
                _columns(workspace, store, operand, Layout.of(shape, int(shape[1] in blocks)))


def _is_prefix(operand: Operand) -> bool:
    """Whether the mask only shortens the transfer. The compiler may apply any other by writing the padding too."""
    masks = [read_mask(condition) for condition in operand.conditions]
    return not any(mask.residual or not all(bound.is_upper for bound in mask.bounds) for mask in masks)


def _one_column(workspace: Workspace, store: Access, stride: Poly) -> None:
    names = [name for name in ("pointer", "value", "mask") if name in store.arguments]
    shape = shape_of(store.arguments["value"])
    for name in names:
        value = store.arguments[name]
        if name not in store.argument_nodes or not isinstance(value, Num) or value.shape != shape:
            return
    editor, speller = workspace.edits(store.point.frame).editor, ColumnSpeller(workspace, store.point)
    pointer, *rest = (editor.embed(store.argument_nodes[name]) for name in names)
    step = speller.size(stride) if is_const(stride) else speller.poly(stride)
    editor.replace(store.node, call(workspace.vocabulary.use("_store_column"), pointer, step, *rest).text)


def _columns(workspace: Workspace, store: Access, operand: Operand, layout: Layout) -> None:
    assert layout.time is not None
    strip = read_strip(operand, layout, Lane(layout.time, layout.count).poly)
    if strip.lowers:
        return
    editor, speller = workspace.edits(store.point.frame).editor, ColumnSpeller(workspace, store.point)
    value = editor.embed(store.argument_nodes["value"])
    arguments: list[object] = [
        speller.address(strip.origin, operand.base, operand.is_wide),
        speller.stride(strip),
        speller.channel_mask(strip.common, layout.block),
        value if layout.time else call(f"{speller.tl}.trans", value),
    ]
    if strip.uppers:
        live = Sizes((), [], may_assert=False).smallest(*strip.uppers)
        arguments.append(f"live={speller.number(live) if is_const(live) else speller.poly(live)}")
    editor.replace(store.node, call(workspace.vocabulary.use("_store_columns"), *arguments).text)
