"""Python's operators, and the sizes and strides of tensors, on the host's polynomials. None means not understood."""

import ast
import functools

from tileport.analysis.descriptors import element_size
from tileport.analysis.operators import apply
from tileport.ir.atoms import Constant, Op, is_op
from tileport.ir.operators import FROM_SYNTAX, Ops
from tileport.ir.poly import ONE, ZERO, Poly


def chain(name: Ops, operands: list[Poly]) -> Poly:
    return functools.reduce(lambda a, b: Op(name, (a, b)).poly, operands)


def binary(operation: ast.AST, a: Poly, b: Poly) -> Poly | None:
    if isinstance(operation, ast.Add | ast.Sub):
        return a + b if isinstance(operation, ast.Add) else a - b
    if isinstance(operation, ast.Mult):
        return a * b if len(a.terms) * len(b.terms) < 64 else None
    if isinstance(operation, ast.Gt | ast.GtE):
        return apply(Ops.LT if isinstance(operation, ast.Gt) else Ops.LE, b, a)
    if isinstance(operation, ast.Is | ast.IsNot) and b == Constant(None).poly:
        test = Op(Ops.IS_NONE, (a,)).poly
        return test if isinstance(operation, ast.Is) else Op(Ops.NOT, (test,)).poly
    if isinstance(operation, ast.In | ast.NotIn) and is_op(options := b.symbol, Ops.TUPLE) and options.operands:
        test = chain(Ops.OR, [apply(Ops.EQ, a, option) for option in options.operands])
        return test if isinstance(operation, ast.In) else Op(Ops.NOT, (test,)).poly
    if isinstance(operation, ast.Pow) and a.constant == 2 and b.constant in range(64):
        return Poly.of(2 ** (b.constant or 0))
    if isinstance(operation, ast.LShift) and a == ONE and is_op(bits := b.symbol, Ops.BIT_LENGTH):
        return Op(Ops.NEXT_POWER_OF_2, (bits.operands[0] + 1,)).poly
    name = FROM_SYNTAX.get(type(operation))
    return None if isinstance(operation, ast.Div | ast.Pow) or name is None else apply(name, a, b)


def attribute_of(owner: Poly, name: str) -> Poly | None:
    atom = owner.symbol
    if name == "itemsize":
        return element_size(atom.operands[0] if is_op(atom, Ops.DTYPE) else owner)
    if name in ("T", "mT"):
        return Op(Ops.TRANSPOSED, (owner,)).poly
    if name == "ndim":
        return method_of(owner, "dim", [])
    if name == "shape" and is_op(atom, Ops.FRESH, Ops.VIEW):
        return atom.operands[0]
    if name == "shape" and is_op(atom, Ops.LIKE, Ops.CONTIGUOUS):
        return attribute_of(atom.operands[0], name)
    return Op(Ops(name), (owner,)).poly if name in ("shape", "dtype") else None


def method_of(owner: Poly, name: str, arguments: list[Poly]) -> Poly | None:
    if name == "element_size":
        return element_size(owner)
    if name == "t" or (name == "transpose" and {argument.constant for argument in arguments} == {-1, -2}):
        return Op(Ops.TRANSPOSED, (owner,)).poly
    if name == "dim":
        return Op(Ops.RANK, (attribute_of(owner, "shape") or ZERO,)).poly
    if name in ("view", "reshape") and len(arguments) > 1:
        rest = Op(Ops.UNKNOWN, (owner, *arguments)).poly
        sizes = (rest if size == -ONE else size for size in arguments)
        return Op(Ops.VIEW, (Op(Ops.TUPLE, tuple(sizes)).poly, owner)).poly
    if name in ("size", "stride"):
        whole = attribute_of(owner, "shape") if name == "size" else Op(Ops.STRIDE, (owner,)).poly
        return item_of(whole, arguments[0]) if whole and arguments else whole
    return Op(Ops(name), (owner,)).poly if name in ("contiguous", "is_contiguous", "numel", "bit_length") else None


def item_of(container: Poly, index: Poly) -> Poly:
    atom, position = container.symbol, index.constant
    if is_op(atom, Ops.TUPLE) and position is not None and -len(atom.operands) <= position < len(atom.operands):
        passed = atom.operands[: position + 1] if position >= 0 else atom.operands[position:]
        if not any(is_op(item.symbol, Ops.STARRED) for item in passed):
            return atom.operands[position]
    if is_op(atom, Ops.SELECT) and any(is_op(side.symbol, Ops.TUPLE) for side in atom.operands[1:]):
        return Op(Ops.SELECT, (atom.operands[0], *(item_of(side, index) for side in atom.operands[1:]))).poly
    return Op(Ops.ITEM, (container, index)).poly


def last_size(tensor: Poly) -> Poly:
    return item_of(attribute_of(tensor, "shape") or ZERO, -ONE)
