"""Arithmetic, comparisons, casts and changes of shape on abstract numbers.

A number's polynomial is its exact value. So whatever may wrap around or round becomes an atom of its own, in its
author's type. Only signed arithmetic in 32 or 64 bits is taken not to overflow.
"""

import ast
import dataclasses
import operator
from collections.abc import Callable, Sequence

from tileport.analysis.integers import data_sources, depends_on_memory, integer_sources, is_condition
from tileport.analysis.machine import Machine, common_type
from tileport.ir.atoms import (
    Atom,
    Defined,
    Global,
    Kind,
    Op,
    Param,
    Shape,
    atoms,
    deep_atoms,
    is_const,
    is_defined,
    is_op,
    lone,
    move_axes,
)
from tileport.ir.base_pointer import base_candidates
from tileport.ir.dtypes import FLOAT32, INT1, INT32, INT64, SOME_FLOAT, DType, IntType, at_run_time, promoted
from tileport.ir.operators import BITWISE, COMPARISONS, MIRRORED, RING, ROUNDED, Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol
from tileport.ir.values import Num, constant, integer
from tileport.source.graphs import reachable

_FOLDS: dict[Ops, Callable[[int, int], int]] = {
    Ops.LT: operator.lt,
    Ops.LE: operator.le,
    Ops.EQ: operator.eq,
    Ops.NE: operator.ne,
    Ops.BIT_AND: operator.and_,
    Ops.BIT_OR: operator.or_,
    Ops.BIT_XOR: operator.xor,
    Ops.MIN: min,
    Ops.MAX: max,
}
# Python and the card round differently below zero, so these fold only above it.
_DIVISIONS: dict[Ops, Callable[[int, int], int]] = {
    Ops.DIV: operator.floordiv,
    Ops.MOD: operator.mod,
    Ops.SHR: operator.rshift,
    Ops.CDIV: lambda a, b: -(-a // b),
}
_MAY_GIVE_TENSORS = (Ops.MIN, Ops.MAX, Ops.CDIV)  # even of constants
_LARGEST_INDEX_FACTOR = 2**16  # a larger literal makes a hash, which a cast to int32 is meant to cut


def apply(name: Ops, a: Poly, b: Poly, computed_in: IntType | None = None) -> Poly:
    """A binary operation on integer polynomials, folded where that is exact."""
    x, y = a.constant, b.constant
    if x is not None and y is not None:
        if name in _FOLDS:
            return Poly.of(int(_FOLDS[name](x, y)))
        if name in _DIVISIONS and x >= 0 and y > 0:
            return Poly.of(_DIVISIONS[name](x, y))
    if name in (Ops.DIV, Ops.CDIV) and (quotient := a.exact_quotient(b)) is not None and (name == Ops.DIV or b == ONE):
        return quotient
    return Op(name, (a, b), computed_in).poly


def binary(machine: Machine, node: ast.expr, name: Ops, a: Num, b: Num) -> Num:
    if name in (Ops.GT, Ops.GE):
        name, a, b = MIRRORED[name], b, a
    if name not in (Ops.ADD, Ops.SUB, Ops.EQ, Ops.NE, Ops.AND, Ops.OR):
        machine.trace.arithmetic += atoms(a.poly) + atoms(b.poly)
    if name in (Ops.MUL, Ops.CDIV, Ops.DIV, Ops.MOD, Ops.TRUE_DIV):
        machine.trace.factors += atoms(b.poly) + (atoms(a.poly) if name in (Ops.MUL, Ops.CDIV) else [])
    if name in (Ops.CDIV, Ops.DIV, Ops.MOD):
        machine.trace.constrained.append(b)
    both_conditions = is_truth(a) and is_truth(b) and (not (a.const and b.const) or name in BITWISE)
    if name == Ops.MUL and both_conditions:
        name = Ops.BIT_AND
    if name is Ops.POW and a.const and b.const and a.poly.constant == 2 and b.poly.constant in range(65):
        return integer(2 ** (b.poly.constant or 0))
    if name in (Ops.TRUE_DIV, Ops.POW) or (
        name in (Ops.ADD, Ops.SUB) and (both_conditions or _may_wrap(a, b) or _may_wrap(b, a))
    ):
        dtype = SOME_FLOAT if name == Ops.TRUE_DIV else None
        return machine.lanewise(node, [a, b], dtype=dtype, const=a.const and b.const)
    if name == Ops.SHL and (shift := b.poly.constant) is not None and 0 <= shift < 63:
        name, b = Ops.MUL, dataclasses.replace(b, poly=Poly.of(2**shift))
    if name in RING:
        return _ring(machine, node, name, a, b)
    is_condition_too = name in COMPARISONS or (both_conditions and name in (*BITWISE, Ops.AND, Ops.OR))
    dtype, computed_in = INT1 if is_condition_too else _float_type(a, b), _type_of_operation(name, a, b)
    if machine.trace.follows_types and _depends_on_its_types(name, a, b):
        return machine.lanewise(node, [a, b], dtype=dtype, type=IntType.INT32 if is_condition_too else computed_in)
    keeps_truths = name in BITWISE and None in (a.poly.constant, b.poly.constant)
    left, right = (_as_condition(operand) if keeps_truths else operand.poly for operand in (a, b))
    if name == Ops.CDIV and computed_in is IntType.DATA:  # which adds before it divides
        if not _is_kept_if_wide(machine, Op(name, (left, right)).poly):
            return machine.lanewise(node, [a, b])
        computed_in = IntType.PROMOTED
    result = apply(name, left, right, computed_in)
    if name in ROUNDED and is_op(result.symbol, name) and _may_round_either_way(a, b):
        details = {"dtype": dtype or INT32, "type": computed_in, "const": a.const and b.const}
        return machine.lanewise(node, [a, b], kind=Kind.DIVISION, **details)
    number = machine.derive(node, lone(result, Op) or result, [a, b], dtype)
    number.may_be_tensor = name in _MAY_GIVE_TENSORS
    return number


def _ring(machine: Machine, node: ast.expr, name: Ops, a: Num, b: Num) -> Num:
    dtype = _float_type(a, b)
    if dtype is not None and machine.trace.follows_types:
        return machine.lanewise(node, [a, b], dtype=dtype, const=a.const and b.const)
    exact = a.poly * b.poly if name is Ops.MUL else a.poly + b.poly if name is Ops.ADD else a.poly - b.poly
    if exact.symbol is not None and is_condition(exact) and not (a.const and b.const) and machine.trace.follows_types:
        # `test * 1` is a number, which negates and divides otherwise than the bit that its polynomial would be.
        return machine.lanewise(node, [a, b])
    if machine.trace.follows_types and _may_be_in_uint32(name, a, b):
        return machine.lanewise(node, [a, b], type=IntType.UNSIGNED)
    if name is Ops.SUB and b.type is IntType.DATA and not b.const:
        machine.trace.subtracted.append((a.poly, b.poly))
    if not _is_data(machine, a, b):
        return _computed(machine, node, exact, [a, b], dtype)
    if name is Ops.MUL and _is_kept_if_wide(machine, exact):  # the factor says how the address is aligned
        result = _computed(machine, node, exact, [a, b], None)
        result.type = IntType.PROMOTED
        return result
    return machine.derive(node, Op(name, (a.poly, b.poly), IntType.DATA), [a, b])


def _computed(machine: Machine, node: ast.expr, exact: Poly, inputs: list[Num], dtype: DType | None) -> Num:
    result = machine.derive(node, exact, inputs, dtype)
    machine.note_computed(result)
    return result


def _is_data(machine: Machine, *operands: Num) -> bool:
    """Whether arithmetic on them is in the type of loaded data, which a constant does not widen."""
    return machine.trace.follows_types and common_type(operands) is IntType.DATA and not any(map(is_truth, operands))


def _may_be_in_uint32(name: Ops, a: Num, b: Num) -> bool:
    """Arithmetic in uint64 wraps around as an address does, and so does that on what may be a pointer."""
    if common_type([a, b]) is not IntType.UNSIGNED or IntType.INT64 in (a.type, b.type):
        return False
    may_point = name is not Ops.MUL and bool(base_candidates(a.poly) or base_candidates(b.poly))
    return not may_point and not any(map(_is_uint64, atoms(a.poly) + atoms(b.poly)))


def _is_uint64(atom: Atom) -> bool:
    dtype = atom.definition.dtype if isinstance(atom, Defined) else atom.dtype if isinstance(atom, Param) else None
    return dtype is not None and dtype.name == "uint64"


def _is_kept_if_wide(machine: Machine, product: Poly) -> bool:
    """Whether a launch check can see to it that the product does not wrap around."""
    if machine.trace.follows_types and data_sources(product) is None:
        return False
    machine.trace.data_products.append(product)
    return True


def _type_of_operation(name: Ops, a: Num, b: Num) -> IntType:
    # Triton 3.9 takes the minimum of short data and a constant in the short type. Earlier ones widen both.
    if name not in (Ops.MIN, Ops.MAX) or common_type([a, b]) in (IntType.CONSTANT, IntType.DATA):
        return common_type([a, b])
    return promoted(*(at_run_time(x.poly.constant) if x.const else x.type for x in (a, b)))


def _depends_on_its_types(name: Ops, a: Num, b: Num) -> bool:
    """Whether the operation could give another result if its operands were computed anew, as exact integers."""
    if _type_of_operation(Ops.MIN if name in COMPARISONS else name, a, b) is IntType.UNSIGNED:
        return True
    compound = (number.poly for number in (a, b) if number.poly.symbol is None)
    return name in COMPARISONS and any(
        isinstance(atom, Defined) and atom.axes and atom.type is IntType.DATA
        for poly in compound
        for atom in deep_atoms(poly)
    )


def _may_round_either_way(a: Num, b: Num) -> bool:
    """Constants round down, and run-time values towards zero. A polynomial does not say which of them it was.

    An assignment makes a run-time value of a constant, and a launch makes a constant of an argument that is 1.
    """
    inside = [atom for number in (a, b) for atom in deep_atoms(number.poly)]
    if not all(atom.const or atom.on_host for atom in inside):
        return False
    if a.const and b.const and not any(is_op(atom, *_MAY_GIVE_TENSORS) for atom in inside) and not _is_folded(a, b):
        return False
    if all(atom.const for atom in inside) and not (a.const and b.const):
        return True
    ones: dict[Symbol, Poly] = {atom: ONE for atom in inside if isinstance(atom, Param) and not atom.const}
    operands = (a.poly - b.poly + 1 if a.poly.contains(b.poly - 1) else a.poly, b.poly)  # rounding up adds no sign
    return any(coefficient < 0 for poly in operands for coefficient in poly.substitute(ones.get).terms.values())


def _is_folded(*constants: Num) -> bool:
    return any(number.may_be_tensor for number in reachable(constants, lambda number: number.inputs))


def is_truth(value: Num) -> bool:
    return value.dtype == INT1 or is_condition(value.poly)


def _may_wrap(a: Num, b: Num) -> bool:
    """Whether their sum may be one of int1, in which 1 + 1 is 0."""
    is_flag = is_truth(a) or (_may_be_bool(a) and is_const(a.poly) and is_const(b.poly))
    return is_flag and not a.const and _may_be_bool(b)


def _may_be_bool(value: Num) -> bool:
    """An argument, a global or loaded data, as it came."""
    atom = value.poly.symbol
    return value.dtype is None and (isinstance(atom, Param | Global) or is_defined(atom, Kind.LOAD))


def _as_condition(value: Num) -> Poly:
    """A polynomial holds True as 1. Spelled so beside a condition, it would make an int32 of it."""
    return Op(Ops.NE, (value.poly, ZERO)).poly if is_truth(value) and not is_condition(value.poly) else value.poly


def unary(machine: Machine, node: ast.expr, operation: ast.unaryop, value: Num) -> Num:
    if isinstance(operation, ast.UAdd):
        return value
    may_be_flag = is_const(value.poly) and not value.const and value.poly.constant is None and not is_truth(value)
    if may_be_flag and (isinstance(operation, ast.Invert) or (isinstance(operation, ast.USub) and _may_be_bool(value))):
        return machine.lanewise(node, [value])  # a constexpr True in a variable is an int1, whose inverse is not -2
    if isinstance(operation, ast.USub) and is_truth(value) and not value.const:
        return value  # in one bit, -1 is 1
    if isinstance(operation, ast.USub) and _is_data(machine, value) and not value.is_float:
        return machine.derive(node, Op(Ops.NEG, (value.poly,), value.type), [value], value.dtype)
    if isinstance(operation, ast.USub):
        return _computed(machine, node, -value.poly, [value], None if is_truth(value) else value.dtype)
    if isinstance(operation, ast.Not) and value.poly.constant is not None and value.shape == ():
        return dataclasses.replace(constant(not value.poly.constant), const=value.const)
    negates = isinstance(operation, ast.Not) or (is_truth(value) and not value.const)
    return machine.derive(node, Op(Ops.NOT if negates else Ops.INVERT, (_as_condition(value),), value.type), [value])


def cast(machine: Machine, node: ast.expr, value: Num, dtype: DType | None) -> Num:
    """A cast that changes no integer leaves the polynomial as it is."""
    is_number = not value.is_float and not is_condition(value.poly)
    sources = integer_sources(value.poly) if dtype in (INT32, INT64) and is_number else None
    if dtype is not None and sources is not None and _keeps_value(machine, value, dtype):
        machine.trace.taken_as_integers += sources
        return Num(value.poly, value.shape, [value], dtype.int_type, dtype=dtype)
    kind = Kind.CAST if dtype is not None and dtype.is_integer else Kind.CONVERSION
    return machine.lanewise(node, [value], kind=kind, dtype=dtype)


def _keeps_value(machine: Machine, value: Num, dtype: DType) -> bool:
    if value.type in (IntType.DATA, IntType.UNSIGNED):
        return False
    if dtype == INT64 or value.type is IntType.INT32 or not machine.trace.follows_types:
        return True
    if value.poly.constant is not None:
        return at_run_time(value.poly.constant) is IntType.INT32
    # What is left of an index into the grid. An argument or loaded data may well be cut.
    # So may a product with a constexpr, unless that is the size of a block.
    blocks = [atom for size in machine.trace.blocks for atom in atoms(size)]
    given = (atom for atom in deep_atoms(value.poly) if isinstance(atom, Param | Global))
    is_from_grid = all(atom in blocks for atom in given)
    is_small = all(abs(coefficient) < _LARGEST_INDEX_FACTOR for coefficient in value.poly.terms.values())
    return is_from_grid and is_small and not depends_on_memory(value.poly)


def rearrange(machine: Machine, node: ast.expr, value: Num, order: Sequence[int | None]) -> Num:
    """Give the result one dimension for each entry: a dimension of the value, or None for a new one of size 1."""
    if value.shape is None:
        return machine.opaque(node, None, [value])
    last, new_last = len(value.shape) - 1, len(order) - 1
    moves = {last - source: new_last - target for target, source in enumerate(order) if source is not None}
    shape: Shape = tuple(ONE if source is None else value.shape[source] for source in order)
    poly = move_axes(value.poly, moves)
    return Num(poly, shape, [value], flow=moves, type=value.type, dtype=value.dtype)


def _float_type(a: Num, b: Num) -> DType | None:
    """Only what later decisions need: whether it is surely a float, and whether it is at least fp32."""
    if FLOAT32 in (a.dtype, b.dtype):
        return FLOAT32
    return SOME_FLOAT if a.is_float or b.is_float else None
