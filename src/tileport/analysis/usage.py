"""How a kernel uses its values: in addresses, as limits, in conditions, or in arithmetic that needs integers."""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tileport.analysis.descriptors import DescriptorAccess, DescriptorTrace
from tileport.analysis.integers import is_condition
from tileport.analysis.masks import conjuncts
from tileport.analysis.tiles import variants
from tileport.ir.atoms import (
    Atom,
    Constant,
    Defined,
    Guards,
    Kind,
    Lane,
    Op,
    Param,
    alternatives,
    atoms,
    is_defined,
    is_op,
    lone,
)
from tileport.ir.base_pointer import find_base, origins, pointer_sources
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly, Symbol
from tileport.ir.trace import Access, Trace
from tileport.ir.values import BlockPtr, Num, leaves, with_inputs
from tileport.source.graphs import reachable
from tileport.source.nodes import bound_arguments, called_name
from tileport.source.operations import OPERATIONS, following, giving

_RANKS = following("reduction") & giving("int32")


@dataclass(frozen=True)
class Reach:
    """One variant of an access, whether or not it can be ported."""

    access: Access
    guards: Guards
    tensors: list[Atom]
    offset: Poly  # in elements, from the start of the tensor
    limits: list[tuple[Poly, Poly]]  # `index < limit`, from its mask or its boundary check
    conditions: list[Poly]


def reaches(trace: Trace) -> list[Reach]:
    found = []
    for variant in (variant for access in trace.accesses for variant in variants(access)):
        pointer, limits = variant.pointer, []
        conditions = conjuncts(variant.mask.poly) if isinstance(variant.mask, Num) else []
        if isinstance(pointer, BlockPtr):
            address = pointer.base.poly
            for position, (size, origin) in enumerate(zip(pointer.block, pointer.offsets, strict=True)):
                index = origin + Lane(len(pointer.block) - 1 - position, size).poly
                address += index * pointer.strides[position]
                limits.append((index, pointer.shape[position]))
        elif isinstance(pointer, Num):
            address = pointer.poly
        else:
            continue
        tests = [(part, True) for part in conditions] + [(guard.condition, guard.holds) for guard in variant.guards]
        for test, holds in tests:
            if is_op(atom := test.symbol, Ops.LT, Ops.LE):
                limits.append((atom.operands[not holds], atom.operands[holds]))
        for tensors, offset in _from_arguments(trace, address, frozenset()):
            found.append(Reach(variant.access, variant.guards, tensors, offset, limits, conditions))
    return found + [reach for access in descriptor_accesses(trace) for reach in _through_descriptor(trace, access)]


def descriptor_accesses(trace: Trace) -> list[DescriptorAccess]:
    return trace.descriptor_accesses if isinstance(trace, DescriptorTrace) else []


def all_accesses(trace: Trace) -> list[Access]:
    return [*trace.accesses, *(found.access for found in descriptor_accesses(trace))]


def _through_descriptor(trace: Trace, found: DescriptorAccess) -> Iterator[Reach]:
    """Of a descriptor that was passed in, nothing is known: it stands for its tensor, with strides of 1."""
    descriptor, offsets = found.descriptor, [offset.poly for offset in found.offsets]
    strides = [stride.poly for stride in descriptor.strides] or [ONE] * len(offsets)
    address = descriptor.address + Poly.total(offset * stride for offset, stride in zip(offsets, strides, strict=False))
    limits = [
        (offset + Lane(0, size.poly).poly, extent.poly)
        for offset, size, extent in zip(offsets, descriptor.block, descriptor.shape, strict=False)
    ]
    for tensors, offset in _from_arguments(trace, address, frozenset()):
        yield Reach(found.access, found.access.guards, tensors, offset, limits, [])


def _from_arguments(trace: Trace, address: Poly, seen: frozenset[Atom]) -> Iterator[tuple[list[Atom], Poly]]:
    """Follow a pointer that was moved in a branch or a loop, or cast, back to the arguments."""
    base = find_base(address, trace.arithmetic)
    if base is None or base in seen or len(seen) > 6:
        return
    sources = pointer_sources(base)
    if not sources:
        yield [base], address - base.poly
    for source in sources:
        yield from _from_arguments(trace, address - base.poly + source, seen | {base})


def ingredients(polys: Iterable[Poly]) -> list[Atom]:
    """The atoms that integers are made of, through branches, loops and casts, up to the loads that they come from."""
    found: dict[Atom, None] = {}
    pending = list(polys)
    while pending:
        poly = pending.pop()
        if any(isinstance(atom, Constant) and isinstance(atom.value, float) for atom in atoms(poly)):
            continue
        for atom in (atom for atom in atoms(poly) if atom not in found):
            found[atom] = None
            if is_op(atom, Ops.WHERE, Ops.SELECT):
                pending += atom.operands[1:]
            elif isinstance(atom, Op):
                pending += atom.operands
            elif isinstance(atom, Lane):
                pending.append(atom.size)
            elif is_defined(atom, Kind.CAST, Kind.ITERATION):
                pending += atom.definition.operands
            else:
                pending += [value for _, value in alternatives(atom)]
    return list(found)


def loaded_from(trace: Trace, atom: Symbol | None) -> list[Atom]:
    """The tensors that the atom may have been read from."""
    if not is_defined(atom, Kind.LOAD):
        return []
    base = find_base(atom.definition.operands[0], trace.arithmetic)
    return [] if base is None else origins(base, trace.arithmetic)


def operations(trace: Trace) -> list[Op]:
    """Every operation that steers the kernel, or that an address, a mask or a stored value depends on."""
    operands = (operand for access in all_accesses(trace) for operand in access.operands)
    numbers = with_inputs([*operands, *trace.observed])

    def among(polys: Iterable[Poly]) -> list[Op]:
        return [atom for poly in polys for atom in atoms(poly) if isinstance(atom, Op)]

    return reachable(among(number.poly for number in numbers), lambda operation: among(operation.operands))


def index_tensors(trace: Trace, *, by_tests: bool) -> set[Atom]:
    """The tensors whose elements flow into an address or a bound. `by_tests` adds those that are compared or ranked."""
    pending = [*trace.observed, *(leaf for access in trace.accesses for leaf in leaves(access.arguments["pointer"]))]
    for found in descriptor_accesses(trace):
        made = found.descriptor
        pending += filter(None, (*found.offsets, made.base, *made.shape, *made.strides))
    numbers = reachable(pending, lambda number: number.inputs if by_tests or not _hides_its_inputs(number) else ())
    return {tensor for number in numbers for tensor in loaded_from(trace, number.poly.symbol)}


def _hides_its_inputs(number: Num) -> bool:
    """A test, a rank or a shape is an integer whatever the type of the tensor that it comes from."""
    node = atom.definition.node if isinstance(atom := number.poly.symbol, Defined) else None
    is_rank = isinstance(node, ast.Call) and called_name(node) in _RANKS
    return is_condition(number.poly) or is_rank or isinstance(node, ast.Attribute)


def arguments_at(trace: Trace, places: Callable[[ast.AST], Iterable[ast.expr]]) -> set[Param]:
    """The arguments that are named at some places of the syntax, in the kernel or in a helper."""
    found = set()
    for frame in (trace.kernel, *trace.helpers):
        names = {
            name.id for node in ast.walk(frame.function.node) for name in places(node) if isinstance(name, ast.Name)
        }
        values = (leaf for point in frame.body.points[:1] for name in names for leaf in leaves(point.names.get(name)))
        found |= {parameter for value in values if (parameter := lone(value.poly, Param)) is not None}
    return found


def tests_in(node: ast.AST) -> list[ast.expr]:
    return [node.test] if isinstance(node, ast.If | ast.IfExp) else []


def types_in(node: ast.AST) -> list[ast.expr]:
    if not isinstance(node, ast.Call):
        return []
    operation = OPERATIONS.get(called_name(node))
    given = bound_arguments(node, operation.parameters() if operation else ())
    is_cast = operation is not None and operation.rule == "cast"  # which is a method too
    return [value for name, value in given.items() if name.endswith("dtype")] + (node.args[-1:] if is_cast else [])
