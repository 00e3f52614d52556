"""The guards under whose failure Triton does not compile an access at all.

A condition can be constant and still be tested at run time: after `use = MODE == 1`, or in `tl.cdiv(N, B) > 1`. The
code after `if FLAG: return` is compiled too.
"""

import ast
from collections.abc import Iterator

from tileport.analysis.tiles import Variant
from tileport.ir.atoms import Guard, Guards, atoms, deep_atoms, is_const, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import host_guards
from tileport.ir.trace import Point, Trace
from tileport.ir.values import Num, implied


def pruning_guards(trace: Trace, variant: Variant) -> Guards:
    """As far as the host can test them. The port tests a variant's constant choices at compile time."""
    guards = [guard for choice in variant.choices if is_const(choice.condition) for guard in implied(choice)]
    for own, is_static in _branches(variant):
        guards[:0] = own if is_static else []
    return tuple(
        g for g in host_guards(tuple(guards)) if is_const(g.condition) and not tests_tensor(trace, g.condition)
    )


def tested_at_run_time(variant: Variant) -> Guards:
    """The constant guards that Triton compiles the access without."""
    return tuple(guard for own, is_static in _branches(variant) if not is_static for guard in own)


def _branches(variant: Variant) -> Iterator[tuple[list[Guard], bool]]:
    """The constant guards of each `if` around the access, from the inside out, and whether Triton decides by them."""
    for point in variant.access.point.ancestors():
        branch = point.block.parent
        if branch is not None and point.block.condition is not None and isinstance(branch.statement, ast.If):
            own = [guard for guard in point.block.points[0].guards if guard not in branch.guards]
            test, constant = branch.statement.test, [guard for guard in own if is_const(guard.condition)]
            # A static operand of `and` decides it alone. The count shows that no constant guard comes from another.
            operands = test.values if isinstance(test, ast.BoolOp) else []
            is_cut_short = len(constant) == sum(_is_static(operand, branch) for operand in operands)
            yield constant, _is_static(test, branch) or is_cut_short


def tests_tensor(trace: Trace, condition: Poly) -> bool:
    """A pointer has a truth value in a kernel; a tensor has none on the host."""
    tested = {operand.symbol for atom in deep_atoms(condition) if is_op(atom, Ops.IS_NONE) for operand in atom.operands}
    return any(atom in trace.tensors and atom not in tested for atom in deep_atoms(condition)) or not atoms(condition)


def _is_static(node: ast.expr, point: Point) -> bool:
    if isinstance(node, ast.Name):
        value = point.names.get(node.id)
        return value is None or (isinstance(value, Num) and value.const)  # a global is a constexpr
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot) and len(node.ops) == 1:
        return True
    if isinstance(node, ast.BoolOp | ast.UnaryOp | ast.BinOp | ast.Compare):
        return all(_is_static(part, point) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return isinstance(node, ast.Constant)
