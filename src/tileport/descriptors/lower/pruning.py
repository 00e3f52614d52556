"""The guards under whose failure Triton does not compile an access at all.

A condition can be constant and still be tested at run time: after `use = MODE == 1`, or in `tl.cdiv(N, B) > 1`. The
code after `if FLAG: return` is compiled too.
"""

import ast

from tileport.analysis.tiles import Variant
from tileport.descriptors.emit.launch_check import tests_tensor
from tileport.descriptors.plan.obligations import host_guards
from tileport.ir.atoms import Guards, is_const
from tileport.ir.trace import Point, Trace
from tileport.ir.values import Num, implied


def pruning_guards(trace: Trace, variant: Variant) -> Guards:
    """As far as the host can test them. The port tests a variant's constant choices at compile time."""
    guards = [guard for choice in variant.choices if is_const(choice.condition) for guard in implied(choice)]
    for point in variant.access.point.ancestors():
        branch = point.block.parent
        if branch is not None and point.block.condition is not None and isinstance(branch.statement, ast.If):
            own = [guard for guard in point.block.points[0].guards if guard not in branch.guards]
            guards[:0] = own if _is_static(branch.statement.test, branch) else []
    return tuple(
        g for g in host_guards(tuple(guards)) if is_const(g.condition) and not tests_tensor(trace, g.condition)
    )


def _is_static(node: ast.expr, point: Point) -> bool:
    if isinstance(node, ast.Name):
        value = point.names.get(node.id)
        return value is None or (isinstance(value, Num) and value.const)  # a global is a constexpr
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot) and len(node.ops) == 1:
        return True
    if isinstance(node, ast.BoolOp | ast.UnaryOp | ast.BinOp | ast.Compare):
        return all(_is_static(part, point) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return isinstance(node, ast.Constant)
