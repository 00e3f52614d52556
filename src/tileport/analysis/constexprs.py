"""Which of a kernel's parameters Triton knows at compile time."""

import ast
import enum

from tileport.source.kernels import with_helpers
from tileport.source.modules import TL, Function, Module


class Fixable(enum.Enum):
    """The values that a port can assert of a parameter."""

    ANY = enum.auto()
    NONE = enum.auto()  # it is tested for None, of which Triton makes a constexpr
    NO = enum.auto()

    def allows(self, value: object) -> bool:
        return self is Fixable.ANY or (self is Fixable.NONE and value is None)


def is_constexpr(module: Module, annotation: ast.expr | None) -> bool:
    if annotation is None:
        return False
    return module.external_name(annotation) == TL + "constexpr" or "constexpr" in ast.unparse(annotation)


def fixable_parameters(kernel: Function) -> dict[str, Fixable]:
    nodes = (node for function in with_helpers(kernel) for node in ast.walk(function.node))
    tests = (node for node in nodes if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot))
    optional = {getattr(test.left, "id", "") for test in tests}
    kinds = {one.arg: Fixable.NONE if one.arg in optional else Fixable.NO for one in kernel.parameters}
    return kinds | {one.arg: Fixable.ANY for one in kernel.parameters if is_constexpr(kernel.module, one.annotation)}
