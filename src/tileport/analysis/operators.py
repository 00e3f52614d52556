"""Arithmetic, comparisons, casts and changes of shape on abstract numbers."""

import ast
import dataclasses
import operator
from collections.abc import Callable, Sequence

from tileport.analysis.integers import integer_sources, is_condition
from tileport.analysis.machine import Machine, widest
from tileport.ir.atoms import (
    Atom,
    Defined,
    Global,
    Kind,
    Op,
    Param,
    Shape,
    Width,
    atoms,
    deep_atoms,
    is_const,
    is_defined,
    is_op,
    lone,
    move_axes,
)
from tileport.ir.operators import BITWISE, COMPARISONS, MIRRORED, ROUNDED, Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol
from tileport.ir.values import Num, constant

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
_INDEX_TYPES = {"int32": Width.NARROW, "int64": Width.WIDE}


def apply(name: Ops, a: Poly, b: Poly, width: Width = Width.NARROW) -> Poly:
    """A binary operation on integer polynomials, folded where that is exact."""
    x, y = a.constant, b.constant
    if x is not None and y is not None:
        if name in _FOLDS:
            return Poly.of(int(_FOLDS[name](x, y)))
        if name in _DIVISIONS and x >= 0 and y > 0:
            return Poly.of(_DIVISIONS[name](x, y))
    if name in (Ops.DIV, Ops.CDIV) and (quotient := a.exact_quotient(b)) is not None and (name == Ops.DIV or b == ONE):
        return quotient
    return Op(name, (a, b), width).poly


def binary(machine: Machine, node: ast.expr, name: Ops, a: Num, b: Num) -> Num:
    if name in (Ops.GT, Ops.GE):
        name, a, b = MIRRORED[name], b, a
    if name not in (Ops.ADD, Ops.SUB, Ops.EQ, Ops.NE, Ops.AND, Ops.OR):
        machine.trace.arithmetic += atoms(a.poly) + atoms(b.poly)
    dtype = _promoted(a.dtype, b.dtype)
    both_conditions = is_truth(a) and is_truth(b) and (not (a.const and b.const) or name in BITWISE)
    if name == Ops.MUL and both_conditions:
        name = Ops.BIT_AND
    shift = b.poly.constant
    if name in (Ops.TRUE_DIV, Ops.POW) or (
        name in (Ops.ADD, Ops.SUB) and (both_conditions or _may_wrap(a, b) or _may_wrap(b, a))
    ):
        const = a.const and b.const
        return machine.lanewise(node, [a, b], dtype="float" if name == Ops.TRUE_DIV else None, const=const)
    if name == Ops.ADD:
        return machine.derive(node, a.poly + b.poly, [a, b], dtype)
    if name == Ops.SUB:
        return machine.derive(node, a.poly - b.poly, [a, b], dtype)
    if name == Ops.MUL:
        return machine.derive(node, a.poly * b.poly, [a, b], dtype)
    if name == Ops.SHL and shift is not None and 0 <= shift < 63:
        return machine.derive(node, a.poly * 2**shift, [a, b], dtype)
    keeps_truths = name in BITWISE and None in (a.poly.constant, b.poly.constant)
    left, right = (_as_condition(operand) if keeps_truths else operand.poly for operand in (a, b))
    result = apply(name, left, right, widest([a, b]))
    if name in ROUNDED and is_op(result.symbol, name) and _may_round_either_way(a, b):
        details = {"dtype": dtype or "int32", "width": widest([a, b]), "const": a.const and b.const}
        return machine.lanewise(node, [a, b], kind=Kind.DIVISION, **details)
    if name in COMPARISONS or (both_conditions and name in (*BITWISE, Ops.AND, Ops.OR)):
        dtype = "int1"
    return machine.derive(node, lone(result, Op) or result, [a, b], dtype)


def _may_round_either_way(a: Num, b: Num) -> bool:
    """Constants round down, and run-time values towards zero. A polynomial does not say which of them it was.

    An assignment makes a run-time value of a constant, and a launch makes a constant of an argument that is 1.
    """
    inside = [atom for number in (a, b) for atom in deep_atoms(number.poly)]
    if not all(atom.const or atom.on_host for atom in inside):
        return False
    if (
        a.const and b.const and not any(is_op(atom, Ops.MIN, Ops.MAX, Ops.CDIV) for atom in inside)
    ):  # which may be tensors
        return False
    if all(atom.const for atom in inside) and not (a.const and b.const):
        return True
    ones: dict[Symbol, Poly] = {atom: ONE for atom in inside if isinstance(atom, Param) and not atom.const}
    operands = (a.poly - b.poly + 1 if a.poly.contains(b.poly - 1) else a.poly, b.poly)  # rounding up adds no sign
    return any(coefficient < 0 for poly in operands for coefficient in poly.substitute(ones.get).terms.values())


def is_truth(value: Num) -> bool:
    return value.dtype == "int1" or is_condition(value.poly)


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
    if isinstance(operation, ast.USub):
        return machine.derive(node, -value.poly, [value], None if is_truth(value) else value.dtype)
    if isinstance(operation, ast.Not) and value.poly.constant is not None and value.shape == ():
        return dataclasses.replace(constant(not value.poly.constant), const=value.const)
    negates = isinstance(operation, ast.Not) or (is_truth(value) and not value.const)
    return machine.derive(node, Op(Ops.NOT if negates else Ops.INVERT, (_as_condition(value),), value.width), [value])


def cast(machine: Machine, node: ast.expr, value: Num, dtype: str | None) -> Num:
    """A cast between index types changes no value, because the original is assumed not to overflow."""
    if dtype in _INDEX_TYPES and "float" not in (value.dtype or "") and not is_condition(value.poly):
        atom = lone(value.poly, Atom)
        of_unknown_type = isinstance(atom, Defined) and atom.width is Width.UNKNOWN
        if not of_unknown_type and (sources := integer_sources(value.poly)) is not None:
            machine.trace.taken_as_integers += sources
            return Num(value.poly, value.shape, [value], width=_INDEX_TYPES[dtype], dtype=dtype)
    kind = Kind.CAST if "int" in (dtype or "") else Kind.CONVERSION
    return machine.lanewise(node, [value], kind=kind, dtype=dtype, width=_INDEX_TYPES.get(dtype or "", Width.UNKNOWN))


def rearrange(machine: Machine, node: ast.expr, value: Num, order: Sequence[int | None]) -> Num:
    """Give the result one dimension for each entry: a dimension of the value, or None for a new one of size 1."""
    if value.shape is None:
        return machine.opaque(node, None, [value])
    last, new_last = len(value.shape) - 1, len(order) - 1
    moves = {last - source: new_last - target for target, source in enumerate(order) if source is not None}
    shape: Shape = tuple(ONE if source is None else value.shape[source] for source in order)
    poly = move_axes(value.poly, moves)
    return Num(poly, shape, [value], flow=moves, width=value.width, dtype=value.dtype)


def _promoted(a: str | None, b: str | None) -> str | None:
    """Only what later decisions need: whether it is surely a float, and whether it is at least fp32."""
    if "float32" in (a, b):
        return "float32"
    return "float" if "float" in f"{a}{b}" else None
