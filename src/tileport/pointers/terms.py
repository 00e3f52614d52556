"""The user's expressions as text, with what is needed to decide where else they mean the same."""

import ast
import enum
from dataclasses import dataclass

from tileport.codegen.printer import Binding, binding_of
from tileport.pointers.code import Code, infix
from tileport.pointers.flow import Site, Version
from tileport.pointers.syntax import language_function
from tileport.source.kernels import ATOMICS, touches_memory
from tileport.source.modules import Function

_PURE_FUNCTIONS = {"program_id", "num_programs", "cdiv", "minimum", "maximum", "cast", "where", "constexpr"}
_PURE_NAMES = {"min", "max", "to", "cast", "cdiv"}

Reads = frozenset[tuple[str, Version | None]]


class Purity(enum.IntEnum):
    PURE = enum.auto()  # it may be moved and repeated
    READS = enum.auto()  # it may be repeated where it stands
    WRITES = enum.auto()


@dataclass(frozen=True)
class Term:
    code: Code
    key: object  # equal for terms that are spelt alike
    reads: Reads = frozenset()
    purity: Purity = Purity.PURE
    node: ast.expr | None = None
    is_wide: bool = False  # known to be int64

    def holds_at(self, names: dict[str, Version]) -> bool:
        return self.purity is Purity.PURE and all(names.get(name) is version for name, version in self.reads)

    @property
    def literal(self) -> int | None:
        return integer_literal(self.node)


def plus(total: Code, term: Term) -> Code:
    """`total` is int64, so that subtracting is the same as adding the negative."""
    is_negated = isinstance(term.node, ast.UnaryOp) and term.code.text.startswith("-")
    if is_negated and term.purity is Purity.PURE:
        return infix(total, "-", Code(term.code.text[1:].lstrip(), Binding.UNARY))
    return infix(total, "+", term.code)


def integer_literal(node: ast.expr | None) -> int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = integer_literal(node.operand)
        return None if value is None else -value
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def spelling(site: Site, node: ast.expr) -> Code:
    """On one line."""
    is_plain = hasattr(node, "lineno") and node.lineno == node.end_lineno
    text = site.flow.module.source.segment(node) if is_plain else ast.unparse(node)
    return Code(text, precedence(node))


def precedence(node: ast.expr) -> Binding:
    if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not):
        return Binding.UNARY
    return Binding.ATOM if isinstance(node, ast.Constant) else binding_of(node)


def read_term(site: Site, node: ast.expr, pointers: set[Version]) -> Term:
    reads, purity = [], Purity.PURE
    pending: list[ast.AST] = [node]
    for inner in pending:
        if isinstance(inner, ast.Name):
            reads.append((inner.id, site.names.get(inner.id)))
            purity = max(purity, Purity.READS) if reads[-1][1] in pointers else purity
        elif isinstance(inner, ast.BinOp):  # nearly all are, and this is much faster than the general way
            pending += inner.left, inner.right
        elif not isinstance(inner, ast.Constant):
            pending += ast.iter_child_nodes(inner)
            purity = max(purity, _purity(site, inner)) if isinstance(inner, ast.Call) else purity
    code = spelling(site, node)
    key = code.text.replace(" ", "") if purity is Purity.PURE else node
    return Term(code, key, frozenset(reads), purity, node)


def _purity(site: Site, call: ast.Call) -> Purity:
    name = language_function(site, call)
    spelt = getattr(call.func, "attr", getattr(call.func, "id", ""))
    helpers = [meaning for meaning in site.flow.module.resolve_node(call.func) if isinstance(meaning, Function)]
    if helpers:
        return Purity.WRITES if any(map(touches_memory, helpers)) else Purity.READS
    if (name or spelt) in (*ATOMICS, "store", "inline_asm_elementwise"):
        return Purity.WRITES
    return Purity.PURE if name in _PURE_FUNCTIONS or (name is None and spelt in _PURE_NAMES) else Purity.READS
