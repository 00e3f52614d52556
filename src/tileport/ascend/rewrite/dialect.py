"""Spellings that today's Triton accepts and triton-ascend 3.2 does not. Each change keeps the meaning."""

import ast

from tileport.codegen.dead_code import parse_function
from tileport.codegen.printer import Binding, binding_of
from tileport.ir.trace import Trace
from tileport.ir.values import Num
from tileport.source.edits import Editor, function_splice, spliced


def in_dialect(trace: Trace) -> str:
    """The kernel's module, with no other change. It stands for the original in a comparison of plans."""
    kernel = trace.kernel.function
    put_constants_last(trace, editor := Editor(kernel.module.source, kernel.node))
    splice = function_splice(kernel, unchain_conditions(editor.render()), kernel.node.decorator_list[0].lineno)
    return spliced(kernel.module.source.text, [splice])


def put_constants_last(trace: Trace, editor: Editor) -> None:
    """It cannot evaluate `constexpr & tensor`, only `tensor & constexpr`."""
    constants = {found.node for found in trace.expressions if isinstance(found.value, Num) and found.value.const}
    names = {parameter.name for parameter in trace.parameters if parameter.const}

    def is_constant(node: ast.expr) -> bool:
        return node in constants or (isinstance(node, ast.Name) and node.id in names)

    def operand(node: ast.expr) -> str:
        return editor.embed(node) if binding_of(node) is Binding.ATOM else f"({editor.embed(node)})"

    for node in ast.walk(trace.kernel.function.node):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr):
            sign = "&" if isinstance(node.op, ast.BitAnd) else "|"
            if is_constant(node.left) and not is_constant(node.right):
                editor.replace(node, f"{operand(node.right)} {sign} {operand(node.left)}")


def unchain_conditions(text: str) -> str:
    """It rejects `a and b and c`, and accepts `(a and b) and c`."""
    source, function = parse_function(text)
    brackets = []
    for node in ast.walk(function):
        if isinstance(node, ast.BoolOp):
            for value in node.values[1:-1]:
                brackets += [(source.span(node)[0], "("), (source.span(value)[1], ")")]
    header = len(source.text) - len(text) - 1
    return spliced(text, [(offset - header, offset - header, bracket) for offset, bracket in brackets])
