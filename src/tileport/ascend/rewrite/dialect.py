"""Spellings that triton-ascend 3.2 rejects, or compiles unsafely. Each change keeps the meaning."""

import ast

from tileport.codegen.dead_code import parse_function
from tileport.codegen.printer import Binding, binding_of
from tileport.ir.trace import Frame, Trace
from tileport.ir.values import Num, shape_of
from tileport.source.edits import Editor, function_splice, spliced

_TURNED = {ast.Gt: "<", ast.GtE: "<="}


def in_dialect(trace: Trace) -> str:
    """The kernel's module, with no other change. It stands for the original in a comparison of plans."""
    kernel = trace.kernel.function
    turn_operands(trace, editor := Editor(kernel.module.source, kernel.node))
    splice = function_splice(kernel, unchain_conditions(editor.render()), kernel.node.decorator_list[0].lineno)
    return spliced(kernel.module.source.text, [splice])


def limits_first(trace: Trace, frame: Frame) -> list[ast.Compare]:
    """Each `n > i` and `n >= i` of a function. The compiler drops a mask that has one, and keeps `i < n`."""
    points = (around for access in trace.accesses for around in access.point.ancestors() if around.frame is frame)
    tensors = {name for point in points for name, value in point.names.items() if shape_of(value)}
    tensors |= {name for name, value in frame.body.points[-1].names.items() if shape_of(value)}

    def is_tensor(side: ast.expr) -> bool:
        return any(getattr(n, "id", "") in tensors or getattr(n, "attr", "") == "arange" for n in ast.walk(side))

    tests = (node for node in ast.walk(frame.function.node) if isinstance(node, ast.Compare) and len(node.ops) == 1)
    return [n for n in tests if type(n.ops[0]) in _TURNED and is_tensor(n.comparators[0]) and not is_tensor(n.left)]


def turn_operands(trace: Trace, editor: Editor) -> None:
    """Those of `limits_first`, and of `constexpr & tensor`, which it can only evaluate the other way round."""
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
    for test in limits_first(trace, trace.kernel):
        editor.replace(test, f"{operand(test.comparators[0])} {_TURNED[type(test.ops[0])]} {operand(test.left)}")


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
