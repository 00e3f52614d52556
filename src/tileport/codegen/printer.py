"""Prints terms and statements, and applies a lowered function to its author's text."""

import ast
import enum
import json
from collections.abc import Callable, Iterator, Sequence

from tileport.ir import lowered, terms
from tileport.ir.dtypes import INT32, IntType
from tileport.ir.lowered import LoweredFunction, Statement, with_else
from tileport.ir.operators import BITWISE, COMPARISONS, Ops
from tileport.ir.terms import Term, Use
from tileport.ir.trace import Point
from tileport.source.edits import Editor
from tileport.source.kernels import calls


class Binding(enum.IntEnum):
    """Python's operator precedence, loosest first."""

    CONDITIONAL = enum.auto()
    OR = enum.auto()
    AND = enum.auto()
    NOT = enum.auto()
    COMPARISON = enum.auto()
    BITWISE = enum.auto()  # all of them, so that mixed ones get brackets
    SUM = enum.auto()
    PRODUCT = enum.auto()
    UNARY = enum.auto()
    ATOM = enum.auto()


_INFIX = {
    **dict.fromkeys((*COMPARISONS, Ops.IN, Ops.NOT_IN), Binding.COMPARISON),
    **dict.fromkeys((*BITWISE, Ops.SHL, Ops.SHR), Binding.BITWISE),
    **dict.fromkeys((Ops.MUL, Ops.DIV, Ops.MOD), Binding.PRODUCT),
    **dict.fromkeys((Ops.ADD, Ops.SUB), Binding.SUM),
    Ops.AND: Binding.AND,
    Ops.OR: Binding.OR,
}
_PREFIX = {Ops.NEG: ("-", Binding.UNARY), Ops.INVERT: ("~", Binding.UNARY), Ops.NOT: ("not ", Binding.NOT)}
_FUNCTIONS = {Ops.MIN: "minimum", Ops.MAX: "maximum"}  # any other has its own name in `triton.language`

_Printed = tuple[str, Binding]


class Printer:
    """`rename` gives the output file's name for `tl`, `triton` and each support function."""

    address_plus = " + "
    joins_lines = False  # of the author's expressions, which are then broken anew with the code around them

    def __init__(self, rename: Callable[[str], str] = str, editor: Editor | None = None) -> None:
        self._rename, self._editor = rename, editor

    def text(self, term: Term, within: Binding = Binding.CONDITIONAL) -> str:
        text, binding = self.printed(term)
        return text if binding >= within else f"({text})"

    def block(self, statements: Sequence[Statement], indent: str = "\t") -> str:
        return "\n".join(self._lines(statements, indent))

    def printed(self, term: Term) -> _Printed:
        if isinstance(term, terms.Literal):
            return _literal(term.constant)
        if isinstance(term, terms.Source):
            return self._source(term)
        if isinstance(term, terms.Apply | terms.Offset):
            return self._operation(term)
        if isinstance(term, terms.Narrowed):
            return self.printed(terms.cast(term.operands[0], INT32) if term.is_cast else term.operands[0])
        if isinstance(term, terms.Cast):
            value, dtype = term.operands[0], terms.Builtin(term.dtype.name)
            method = terms.call(terms.attribute(value, "to"), dtype)
            return self.printed(method if term.is_method else terms.tl("cast", value, dtype))
        return self._primary(term), Binding.ATOM

    def _primary(self, term: Term) -> str:
        if isinstance(term, terms.Name):
            return term.id
        if isinstance(term, terms.Builtin):
            return f"{self._rename(term.package)}.{term.name}" if term.package else term.name
        if isinstance(term, terms.Support):
            return self._rename(term.name)
        if isinstance(term, terms.Message):
            return self._message(term)
        if isinstance(term, terms.Dict):
            return f"{{{', '.join(self._entries(term))}}}"
        if isinstance(term, terms.List):
            return f"[{', '.join(map(self.text, term.operands))}]"
        owner, items = self.text(term.children[0], Binding.ATOM), [self.text(item) for item in term.children[1:]]
        if isinstance(term, terms.Attribute):
            return f"{owner}.{term.name}"
        if isinstance(term, terms.Subscript):
            return f"{owner}[{', '.join(items)}]"
        assert isinstance(term, terms.Call)
        labels = [""] * (len(items) - len(term.keywords)) + [f"{keyword}=" for keyword in term.keywords]
        return f"{owner}({', '.join(label + item for label, item in zip(labels, items, strict=True))})"

    def _operation(self, term: terms.Apply | terms.Offset) -> _Printed:
        name, operands = term.operation, term.operands
        if name in _INFIX:
            binding = _INFIX[name]
            tighter = Binding(binding + 1)
            is_chain = binding is not Binding.BITWISE or getattr(operands[0], "operation", None) is name
            left = self.text(operands[0], binding if is_chain and binding is not Binding.COMPARISON else tighter)
            sign = self.address_plus if isinstance(term, terms.Offset) and name is Ops.ADD else f" {name} "
            return sign.join([left, *(self.text(operand, tighter) for operand in operands[1:])]), binding
        if name in _PREFIX:
            sign, binding = _PREFIX[name]
            return sign + self.text(operands[0], max(binding, Binding.BITWISE)), binding
        if name in (Ops.IS_NONE, Ops.IS_NOT_NONE):
            return f"{self.text(operands[0], Binding.BITWISE)} {name}", Binding.COMPARISON
        if name is Ops.SELECT:
            test, then = (self.text(operand, Binding.OR) for operand in operands[:2])
            otherwise, binding = self.printed(operands[2])
            if term.type is None and then == otherwise:  # two variants of an access came to the same code
                return otherwise, binding
            return f"{then} if {test} else {otherwise}", Binding.CONDITIONAL
        if term.type is IntType.CONSTANT:
            return self.printed(terms.call(terms.Builtin(str(name), package=""), *operands))
        return self.printed(terms.tl(_FUNCTIONS.get(name, str(name)), *operands))

    def _source(self, term: terms.Source) -> _Printed:
        node, is_one_line = term.node, hasattr(term.node, "lineno") and term.node.lineno == term.node.end_lineno
        if self._editor is None or (term.use is Use.REPEATED and not is_one_line):
            return ast.unparse(node), binding_of(node)
        if term.use is Use.REPEATED:
            return self._editor.source.segment(node), binding_of(node)
        text = self._editor.embed(node, is_hoisted=term.use is Use.HOISTED, joins_lines=self.joins_lines)
        if term.use is Use.HOISTED and not is_one_line and not isinstance(node, ast.Call):
            return f"({text})", Binding.ATOM
        return text, binding_of(node) if is_one_line else Binding.CONDITIONAL

    def _entries(self, table: terms.Dict) -> Iterator[str]:
        return (
            f"{_literal(key)[0]}: {self.text(value)}" for key, value in zip(table.keys, table.operands, strict=True)
        )

    def _message(self, term: terms.Message) -> str:
        shown = [self.text(operand) for operand in term.operands]
        if not shown or any(sign in text for text in shown for sign in '"\\#{}'):  # which no f-string can hold
            return json.dumps(term.text.format(*shown), ensure_ascii=False)
        return "f" + json.dumps(term.text.format(*(f"{{{text}=}}" for text in shown)), ensure_ascii=False)

    def _lines(self, statements: Sequence[Statement], indent: str) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, lowered.If):
                for head, body in (
                    (f"if {self.text(statement.test)}:", statement.then),
                    ("else:", statement.otherwise),
                ):
                    yield from [head, *(indent + line for line in self._lines(body, indent))] if body else ()
            elif isinstance(statement, lowered.Return) and isinstance(table := statement.value, terms.Dict):
                yield from ["return {", *(f"{indent}{entry}," for entry in self._entries(table)), "}"]
            else:
                comment = statement.comment if isinstance(statement, lowered.Evaluate | lowered.Return) else ""
                yield self._line(statement) + (f"  # {comment}" if comment else "")

    def _line(self, statement: Statement) -> str:
        if isinstance(statement, lowered.Assign):
            annotation = f": {self._rename('tl')}.constexpr" if statement.is_constexpr else ""
            return f"{statement.target}{annotation} = {self.text(statement.value)}"
        if isinstance(statement, lowered.Increment):
            return f"{statement.target} {statement.operation}= {self.text(statement.value)}"
        if isinstance(statement, lowered.Evaluate):
            return self.text(statement.value)
        if isinstance(statement, lowered.Return):
            return "return" if statement.value is None else f"return {self.text(statement.value)}"
        return statement.text if isinstance(statement, lowered.Comment) else "pass"


def apply_edits(function: LoweredFunction, editor: Editor, printer: Printer) -> None:
    for node, name in function.hoisted.items():
        editor.hoist(node, name)
    for node, (point, term) in function.expressions.items():
        text, binding = printer.printed(term)
        editor.replace(node, text if binding is Binding.ATOM or _stands_alone(function, node, point) else f"({text})")
    for statement, (_, new) in function.statements.items():
        if not new:
            editor.remove(statement)
        else:
            is_elif = editor.is_elif(statement)
            editor.replace_statement(statement, _as_else(printer.block(new)) if is_elif else printer.block(new))
    # An `else` that is added to a branch comes before whatever else follows that branch.
    for point in sorted(function.inserted, key=lambda point: bool(point.block.statements)):
        texts = [printer.block([statement]) for statement in with_else(function.before(point))]
        for text in texts if point.block.statements else [_as_else("\n".join(texts))]:
            _insert(editor, point, text)


def _stands_alone(function: LoweredFunction, node: ast.expr, point: Point) -> bool:
    """As a whole part of its statement, or as an argument of a call that stays, it needs no brackets."""
    if node in (getattr(point.statement, part, None) for part in ("value", "target", "test")):
        return True
    if (statement := point.statement) is None:
        return False
    own = getattr(statement, "value", None) if statement in function.statements else None
    staying = (call for call in calls(statement) if call is not own and call not in function.expressions)
    return any(node in (*call.args, *(keyword.value for keyword in call.keywords)) for call in staying)


def _insert(editor: Editor, point: Point, text: str) -> None:
    block = point.block
    if point.statement is not None:
        editor.insert_above(point.statement, text)
    elif block.statements:
        editor.insert_below(block.statements[-1], text)
    else:
        assert block.parent is not None and block.parent.statement is not None
        editor.insert_below(block.parent.statement, text)


def _as_else(text: str) -> str:
    return "else:\n\t" + text.replace("\n", "\n\t")


def _literal(constant: object) -> _Printed:
    if constant is ...:
        return ":", Binding.ATOM
    if isinstance(constant, str):
        quoted = json.dumps(constant, ensure_ascii=False) if constant.isprintable() else repr(constant)
        return quoted.replace("`", "\\x60"), Binding.ATOM  # which would end a code span in the notes
    if type(constant) is int and constant >= 2**20 and constant.bit_count() == 1:
        return f"2**{constant.bit_length() - 1}", Binding.UNARY
    if type(constant) is int and 0 < 2**31 - constant <= 2**21:
        return f"2**31 - {_literal(2**31 - constant)[0]}", Binding.SUM
    return repr(constant), Binding.UNARY if type(constant) in (int, float) else Binding.ATOM


def binding_of(node: ast.expr) -> Binding:
    if isinstance(node, ast.BinOp):
        if isinstance(node.op, ast.Add | ast.Sub):
            return Binding.SUM
        return Binding.PRODUCT if isinstance(node.op, ast.Mult | ast.FloorDiv | ast.Mod | ast.Div) else Binding.BITWISE
    if isinstance(node, ast.Compare):
        return Binding.COMPARISON
    if isinstance(node, ast.Constant) or (isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not)):
        return Binding.UNARY
    is_primary = isinstance(node, ast.Name | ast.Call | ast.Subscript | ast.Attribute)
    return Binding.ATOM if is_primary else Binding.CONDITIONAL
