"""The author's expressions as terms, with what is needed to decide where else they mean the same."""

import ast
import enum
from dataclasses import dataclass

from tileport.ir.dtypes import IntType
from tileport.ir.intervals import SIZE_RANGE
from tileport.ir.terms import Name, Source, Term, Use
from tileport.pointers.flow import Place, Version
from tileport.pointers.syntax import function_name, language_function
from tileport.source.kernels import touches_memory
from tileport.source.operations import INDEX_ARITHMETIC, WRITES, following, having

_PURE = INDEX_ARITHMETIC | following("where", "unchanged")
_WRITING = having(WRITES) | following("assembly")

Reads = frozenset[tuple[str, Version | None]]


class Purity(enum.IntEnum):
    PURE = enum.auto()  # it may be moved and repeated
    READS = enum.auto()  # it may be repeated where it stands
    WRITES = enum.auto()


@dataclass(frozen=True)
class Operand:
    term: Term
    key: object  # equal for operands that are spelt alike
    reads: Reads = frozenset()
    purity: Purity = Purity.PURE
    node: ast.expr | None = None

    def holds_at(self, names: dict[str, Version]) -> bool:
        return self.purity is Purity.PURE and all(names.get(name) is version for name, version in self.reads)

    @property
    def literal(self) -> int | None:
        return integer_literal(self.node)


def running_offset(name: str) -> Name:
    """A sum of int32 steps."""
    return Name(name, type=IntType.INT64, range=SIZE_RANGE)


def integer_literal(node: ast.expr | None) -> int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = integer_literal(node.operand)
        return None if value is None else -value
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def may_be_constant(place: Place, node: ast.expr) -> bool:
    """Whether it reads nothing but globals and constexprs."""
    if any(language_function(place, inner) == "load" for inner in ast.walk(node)):
        return False
    declared = {one.arg: one.annotation for one in place.flow.function.parameters}
    for name in (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name) and inner.id in place.names):
        origin = place.names[name].place
        annotation = getattr(origin.statement, "annotation", None) if origin else declared.get(name)
        if annotation is None or "constexpr" not in ast.unparse(annotation):
            return False
    return True


def spelling(place: Place, node: ast.expr) -> str:
    """On one line, without spaces."""
    is_plain = hasattr(node, "lineno") and node.lineno == node.end_lineno
    return (place.flow.module.source.segment(node) if is_plain else ast.unparse(node)).replace(" ", "")


def read_operand(place: Place, node: ast.expr, pointers: set[Version]) -> Operand:
    reads, purity = [], Purity.PURE
    pending: list[ast.AST] = [node]
    for inner in pending:
        if isinstance(inner, ast.Name):
            reads.append((inner.id, place.names.get(inner.id)))
            purity = max(purity, Purity.READS) if reads[-1][1] in pointers else purity
        elif isinstance(inner, ast.BinOp):  # nearly all are, and this is much faster than the general way
            pending += inner.left, inner.right
        elif not isinstance(inner, ast.Constant):
            pending += ast.iter_child_nodes(inner)
            purity = max(purity, _purity(place, inner)) if isinstance(inner, ast.Call) else purity
    # One that is not pure may hold accesses, which have edits of their own.
    use = Use.KEPT if purity is not Purity.PURE and node in place.parents else Use.REPEATED
    key = spelling(place, node) if purity is Purity.PURE else node
    return Operand(Source(node, use, type=IntType.DATA), key, frozenset(reads), purity, node)


def _purity(place: Place, call: ast.Call) -> Purity:
    if helpers := place.flow.module.functions_named(call.func):
        return Purity.WRITES if any(map(touches_memory, helpers)) else Purity.READS
    name = function_name(place, call)
    return Purity.WRITES if name in _WRITING else Purity.PURE if name in _PURE else Purity.READS
