"""Masks and offsets that Ascend's compiler handles badly, and writes that may race."""

import contextlib
from collections.abc import Iterator

from tileport.ascend.analysis.concat_proof import find_joins, prove
from tileport.ascend.analysis.directives import POLICIES, stated_policy
from tileport.ascend.analysis.lower_bounds import hides_negative_offset, keeps_mask, starts_before_tensor
from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.diagnostics.rules import ascend
from tileport.ir.atoms import UNKNOWN_AXIS, Atom, Defined, Kind, Lane, Op, alternatives, atoms, is_defined, is_op
from tileport.ir.base_pointer import find_base
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Access, Trace
from tileport.ir.values import leaves

_NOT_AFFINE = {Ops.MAX: "tl.maximum", Ops.MIN: "tl.minimum", Ops.WHERE: "tl.where", Ops.CDIV: "tl.cdiv"}
_NOT_AFFINE |= {name: name.value for name in (Ops.MOD, Ops.DIV, Ops.SHR, Ops.BIT_AND, Ops.BIT_XOR)}


def negative_offsets(trace: Trace) -> Iterator[Diagnostic]:
    partners: dict[Access, Access] = {}
    for join in find_joins(trace):
        with contextlib.suppress(Refusal):
            older, newer = prove(join).loads
            partners |= {older: newer, newer: older}
    for access in trace.accesses:
        masks = leaves(access.arguments.get("mask"))
        if access in partners and hides_negative_offset(access):
            message = f"it is joined to the load on line {partners[access].node.lineno} by a negative offset and a mask"
        elif hides_negative_offset(access) and not all(map(keeps_mask, masks)):
            message = f"this {access.operation} starts below its first element, under a mask that is dropped"
        elif starts_before_tensor(trace, access):
            message = f"in the first program this {access.operation} starts before its tensor"
        else:
            continue
        yield Diagnostic(ascend.NEGATIVE_OFFSET, access.location, message)


def scalar_accesses(trace: Trace) -> Iterator[Diagnostic]:
    for access in trace.accesses:
        parts = (atom for leaf in leaves(access.arguments["pointer"]) for atom in atoms(leaf.poly) if atom.axes)
        causes = [(0 not in atom.axes, cause) for atom in parts if (cause := _cause(atom)) is not None]
        if not causes:
            continue
        by_rows, cause = min(causes)
        # A store whose mask is not kept cannot be made by rows.
        if by_rows and (not access.writes or all(map(keeps_mask, leaves(access.arguments.get("mask"))))):
            yield Diagnostic(ascend.ROW_ACCESS, access.location, f"its rows come from {cause}")
        else:
            message = f"its offsets come from {cause}, so it moves one element at a time"
            yield Diagnostic(ascend.SCALAR_ACCESS, access.location, message)


def _cause(atom: Atom) -> str | None:
    if UNKNOWN_AXIS in atom.axes:  # it may be a scalar
        return None
    if is_op(atom, *_NOT_AFFINE):
        return _NOT_AFFINE[atom.name]
    if isinstance(atom, Lane) or not any(load.axes for load in _loads_behind(atom.poly)):
        return None
    return "loaded indices"


def unordered_writes(trace: Trace) -> Iterator[Diagnostic]:
    policy = stated_policy(trace.kernel.function)
    if policy in POLICIES:
        return
    boundaries, reported = _boundary_tables(trace), set()
    for store in (access for access in trace.accesses if access.operation == "store"):
        for leaf in leaves(store.arguments["pointer"]):
            tables = {find_base(load.definition.operands[0], trace.arithmetic) for load in _loads_behind(leaf.poly)}
            tensor = find_base(leaf.poly, trace.arithmetic)
            if (indices := sorted(table for table in tables - boundaries if table)) and tensor not in reported:
                reported.add(tensor)
                source = f"`{indices[0]}`" if indices[0].isidentifier() else "memory"
                stated = "no policy is stated" if policy is None else f"`{policy}` is none of {', '.join(POLICIES)}"
                message = f"it writes where an index from {source} says, and {stated}"
                yield Diagnostic(ascend.UNORDERED_WRITES, store.location, message)


def _boundary_tables(trace: Trace) -> set[Atom | None]:
    """Tensors that are read at `i` and `i + 1` hold the ends of ranges, which do not repeat as indices do."""
    addresses = [leaf.poly for a in trace.accesses if not a.writes for leaf in leaves(a.arguments["pointer"])]
    scalars = {address for address in addresses if not any(atom.axes for atom in atoms(address))}
    steps = {atom.poly for address in scalars for atom in atoms(address) if atom in trace.factors and atom.on_host}
    ends = (address for address in scalars if any(address - step in scalars for step in (ONE, *steps)))
    return {find_base(address, trace.arithmetic) for address in ends}


def _loads_behind(poly: Poly, seen: set[Atom] | None = None) -> Iterator[Defined]:
    """The loads whose values a number is computed from. A loop's bounds do not count."""
    seen = set() if seen is None else seen
    for atom in atoms(poly):
        if atom in seen or is_defined(atom, Kind.ITERATION):
            continue
        seen.add(atom)
        if is_defined(atom, Kind.LOAD):
            yield atom
        elif isinstance(atom, Op | Defined):
            operands = atom.operands if isinstance(atom, Op) else atom.definition.operands
            for operand in [value for _, value in alternatives(atom)] or operands:
                yield from _loads_behind(operand, seen)
