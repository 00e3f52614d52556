"""Python's operators, and the sizes and strides of tensors, on the host's polynomials. None means not understood."""

import ast
import functools

from tileport.analysis.descriptors import element_size
from tileport.analysis.operators import apply
from tileport.ir.atoms import Constant, Op, is_op
from tileport.ir.poly import ONE, ZERO, Poly

_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.FloorDiv: "//", ast.Mod: "%", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<"},
    **{ast.RShift: ">>", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!="},
}


def chain(name: str, operands: list[Poly]) -> Poly:
    return functools.reduce(lambda a, b: Op(name, (a, b)).poly, operands)


def binary(operation: ast.AST, a: Poly, b: Poly) -> Poly | None:
    if isinstance(operation, ast.Add | ast.Sub):
        return a + b if isinstance(operation, ast.Add) else a - b
    if isinstance(operation, ast.Mult):
        return a * b if len(a.terms) * len(b.terms) < 64 else None
    if isinstance(operation, ast.Gt | ast.GtE):
        return apply("<" if isinstance(operation, ast.Gt) else "<=", b, a)
    if isinstance(operation, ast.Is | ast.IsNot) and b == Constant(None).poly:
        test = Op("is None", (a,)).poly
        return test if isinstance(operation, ast.Is) else Op("not", (test,)).poly
    if isinstance(operation, ast.In | ast.NotIn) and is_op(options := b.symbol, "tuple") and options.operands:
        test = chain("or", [apply("==", a, option) for option in options.operands])
        return test if isinstance(operation, ast.In) else Op("not", (test,)).poly
    if isinstance(operation, ast.Pow) and a.constant == 2 and b.constant in range(64):
        return Poly.of(2 ** (b.constant or 0))
    if isinstance(operation, ast.LShift) and a == ONE and is_op(bits := b.symbol, "bit_length"):
        return Op("next_power_of_2", (bits.operands[0] + 1,)).poly
    return apply(_OPERATORS[type(operation)], a, b) if type(operation) in _OPERATORS else None


def attribute_of(owner: Poly, name: str) -> Poly | None:
    atom = owner.symbol
    if name == "itemsize":
        return element_size(atom.operands[0] if is_op(atom, "dtype") else owner)
    if name == "shape" and is_op(atom, "fresh", "like", "contiguous"):
        return atom.operands[0] if atom.name == "fresh" else attribute_of(atom.operands[0], name)
    return Op(name, (owner,)).poly if name in ("shape", "dtype") else None


def method_of(owner: Poly, name: str, arguments: list[Poly]) -> Poly | None:
    if name == "element_size":
        return element_size(owner)
    if name in ("size", "stride"):
        whole = attribute_of(owner, "shape") if name == "size" else Op(name, (owner,)).poly
        return item_of(whole, arguments[0]) if whole and arguments else whole
    return Op(name, (owner,)).poly if name in ("contiguous", "is_contiguous", "numel", "bit_length") else None


def item_of(container: Poly, index: Poly) -> Poly:
    atom, position = container.symbol, index.constant
    if is_op(atom, "tuple") and position is not None and -len(atom.operands) <= position < len(atom.operands):
        return atom.operands[position]
    return Op("item", (container, index)).poly


def last_size(tensor: Poly) -> Poly:
    return item_of(attribute_of(tensor, "shape") or ZERO, -ONE)
