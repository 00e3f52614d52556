"""Stores that are read back too early, and windows that several programs rewrite."""

import dataclasses
from collections.abc import Iterator

from tileport.analysis.descriptors import WAITS_FOR_STORES, DescriptorAccess
from tileport.analysis.signs import Prover
from tileport.analysis.tiles import Tile, infer_tile, prover_for, variants
from tileport.descriptors.plan.ordering import is_hazard
from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.diagnostics.rules import lint
from tileport.ir.atoms import (
    Atom,
    Defined,
    Kind,
    Op,
    alternatives,
    atoms,
    deep_atoms,
    is_defined,
    is_op,
    only_on_device,
)
from tileport.ir.operators import CONDITIONS, Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.trace import Access
from tileport.ir.values import BlockPtr, Items, Num, integer, leaves
from tileport.lint.hazards.blending import kept_load, same_block_loads
from tileport.lint.hazards.kernel import Kernel, without_casts
from tileport.source.graphs import reachable


def unfinished_stores(kernel: Kernel) -> Iterator[Diagnostic]:
    """By the test that makes `convert` wait."""
    trace = kernel.trace
    tiles = [tile for access in kernel.accesses for tile in _tiles(kernel, _as_pointers(access))]
    tiles += [tile for access in trace.element_accesses for tile in _tiles(kernel, access)]
    writes = [tile for tile in tiles if tile.access.writes]
    if not writes:
        return
    waits = [event.point for name, event in trace.effects if name == WAITS_FOR_STORES]
    barriers = [event.point for name, event in trace.effects if name == "debug_barrier"]
    by_pointer = [tile for access in trace.accesses for tile in _tiles(kernel, access)]
    for later in (*by_pointer, *tiles):
        is_pointer = later.access in trace.accesses
        for write in writes:
            if later.access.operation == "store" or (later.access.writes and not is_pointer):
                continue
            if not _same_memory(kernel, write.base, later.base) or not is_hazard(write, later, waits):
                continue
            line = write.access.location.line
            if is_pointer:
                message = f"the descriptor write on line {line} may not have reached this memory yet"
                yield Diagnostic(lint.UNFINISHED_STORE, later.access.location, message)
            elif is_hazard(write, later, waits + barriers):
                message = (
                    f"this may read what the write on line {line} is still sending, with not even a barrier between"
                )
                yield Diagnostic(lint.UNFINISHED_STORE, later.access.location, message)
            else:
                message = f"only a barrier stands between this and the write on line {line}"
                yield Diagnostic(lint.UNPROMISED_ORDER, later.access.location, message)


def _as_pointers(found: DescriptorAccess) -> Access:
    """The same access through a block pointer."""
    descriptor, offsets = found.descriptor, tuple(without_casts(offset.poly) for offset in found.offsets)
    shape, strides, block = (
        tuple(x.poly for x in part) for part in (descriptor.shape, descriptor.strides, descriptor.block)
    )
    base = descriptor.base or Num(descriptor.handle.poly)
    if descriptor.call is None:
        # Its layout is unknown. The host gives it the block that the kernel steps by.
        axes = [Poly.of(axis) for axis in range(len(offsets))]
        shape, strides = ((*(Op(part, (base.poly, axis)).poly for axis in axes),) for part in (Ops.SHAPE, Ops.STRIDE))
        block = tuple(_step(offset) for offset in offsets)
    rank = len(offsets) - (descriptor.aligns_last_axis and block[-1:] == (Poly.of(1),) and offsets[-1:] == (ZERO,))
    pointer: BlockPtr | Num
    if not len(shape) == len(strides) == len(block) == len(offsets) > 0:
        pointer = Num(base.poly + Op(Ops.UNKNOWN, (Poly.of(found.access.clock),)).poly)
    elif any(offset.shape != () for offset in found.offsets):  # rows that are picked by indices
        columns = Poly.of(0) + offsets[-1]
        pointer = Num(base.poly + offsets[0] * strides[0] + columns, found.offsets[0].shape)
    else:
        pointer = BlockPtr(base, shape[:rank], strides[:rank], offsets[:rank], block[:rank])
    checked = Items(tuple(integer(axis) for axis in range(rank)))
    operation = {"gather": "load", "scatter": "store"}.get(found.access.operation, found.access.operation)
    return dataclasses.replace(
        found.access, operation=operation, arguments={"pointer": pointer, "boundary_check": checked}
    )


def _step(offset: Poly) -> Poly:
    counters = [atom for atom in atoms(offset) if is_defined(atom, Kind.ITERATION) and offset.contains(atom.poly)]
    if counters:
        return counters[0].definition.operands[2]
    return offset.having(only_on_device).common_factor(lambda atom: getattr(atom, "const", False))


def _tiles(kernel: Kernel, access: Access) -> Iterator[Tile]:
    for variant in variants(access):
        try:
            yield infer_tile(kernel.trace, variant, prover_for(variant))
        except Refusal:  # no tensor can be named, so it overlaps none that can
            continue


def _same_memory(kernel: Kernel, first: Atom, second: Atom) -> bool:
    """One argument, or two that a launch makes from one tensor."""
    ours, theirs = kernel.tensors(first), kernel.tensors(second)
    if set(ours) & set(theirs):
        return True
    for launch in kernel.launches:
        made = (launch.translate(tensor.poly).symbol for tensor in ours)
        if any(
            is_op(atom, Ops.DESCRIPTOR) and launch.translate(t.poly) == atom.operands[0]
            for atom in made
            for t in theirs
        ):
            return True
    return False


def races(kernel: Kernel) -> Iterator[Diagnostic]:
    for store in kernel.accesses:
        if store.access.operation == "atomic_xor":
            yield from _repeated_xor(kernel, store)
        blend = kept_load(kernel, store) if store.access.operation in ("store", "scatter") else None
        if blend is not None and (reason := _why_shared(kernel, store, blend.condition)):
            message = f"it writes back lanes that line {blend.load.access.location.line} loaded, and {reason}"
            yield Diagnostic(lint.SHARED_WINDOW, store.access.location, message)


def _why_shared(kernel: Kernel, store: DescriptorAccess, condition: Poly) -> str | None:
    descriptor = store.descriptor
    address = [*(offset.poly for offset in store.offsets), descriptor.base.poly if descriptor.base else ZERO]
    fixed = {atom for part in address for atom in atoms(without_casts(part))}
    fixed |= {inner for atom in fixed for _, option in alternatives(atom) for inner in atoms(option)}
    # Rows that are picked by loaded indices are taken to be distinct, as `convert` takes them.
    is_picked = any(is_defined(atom, Kind.LOAD, Kind.CAST) for atom in fixed)
    if not is_picked and any(not _follows_from(atom, fixed) for atom in _tested(without_casts(condition))):
        return "which lanes are its own depends on more than the block's place"
    for offset, size in zip(store.offsets, descriptor.block, strict=False):
        for index, step in offset.poly.collect(only_on_device).items():
            covers = step.exact_quotient(size.poly) or Prover((), sizes=[size.poly]).nonnegative(step - size.poly)
            # A step of another name may well be larger, unless the mask cuts the block down to it.
            is_short = step.constant is not None or set(atoms(step)) & set(deep_atoms(condition))
            is_counter = any(is_defined(atom, Kind.ITERATION) for atom in atoms(index))
            if _grid_axes(index) and is_short and not covers and not is_counter:
                apart, block = kernel.show(step, store), kernel.show(size.poly, store)
                return f"programs start `{apart}` apart with blocks of `{block}`"
    return None


def _tested(condition: Poly) -> Iterator[Atom]:
    """The scalars that a mask compares its lanes with."""
    for atom in atoms(condition):
        if isinstance(atom, Op) and (atom.axes or atom.name in CONDITIONS):
            yield from (inner for operand in atom.operands for inner in _tested(operand))
        elif not atom.axes:
            yield atom


def _follows_from(atom: Atom, fixed: set[Atom]) -> bool:
    """Whether programs that agree on the fixed atoms agree on this one."""
    if atom in fixed or not _grid_axes(atom.poly):
        return True
    if is_op(atom, Ops.PROGRAM_ID):  # as its quotient and remainder, it may be all there
        parts = {part.name for part in fixed if is_op(part, Ops.DIV, Ops.MOD) and atom in deep_atoms(part.poly)}
        return len(parts) == 2
    return all(_follows_from(part, fixed) for part in _parts(atom) if part.born < atom.born or isinstance(atom, Op))


def _parts(atom: Atom) -> list[Atom]:
    operands = atom.operands if isinstance(atom, Op) else ()
    if isinstance(atom, Defined):
        operands = (*atom.definition.operands, *(option for _, option in alternatives(atom)))
    return [part for operand in operands for part in atoms(operand)]


def _grid_axes(value: Poly) -> set[Atom]:
    """The program ids that went into a value."""
    return {atom for atom in reachable(atoms(value), _parts) if is_op(atom, Ops.PROGRAM_ID)}


def _repeated_xor(kernel: Kernel, store: DescriptorAccess) -> Iterator[Diagnostic]:
    """`atomic_xor(old ^ new)` stores a value once. A second program that does the same undoes it."""
    loads = same_block_loads(kernel, store)
    values = [value.poly for value in leaves(store.access.arguments.get("value"))]
    inner = [atom for value in values for atom in deep_atoms(value)]
    if not any(is_op(atom, Ops.BIT_XOR) and any(side in loads for side in atom.operands) for atom in inner):
        return
    descriptor, point = store.descriptor, store.access.point
    picks = [atom.operands[0] for atom in inner if is_op(atom, Ops.WHERE)]
    picks += [offset.poly for offset in store.offsets] + [guard.condition for guard in store.access.guards]
    picks += [descriptor.base.poly] if descriptor.base else []
    named = [leaf.poly for outer in point.ancestors() for value in outer.names.values() for leaf in leaves(value)]
    unused = set().union(*map(_grid_axes, named)) - set().union(*map(_grid_axes, picks))
    if unused:
        axis = kernel.show(min(unused).poly, store)
        message = f"programs that differ only in `{axis}` xor the same change into the same lanes, which undoes it"
        yield Diagnostic(lint.SHARED_WINDOW, store.access.location, message)
