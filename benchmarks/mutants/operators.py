"""The faults that can be planted in a kernel. Each operator knows a kind of mistake, and no particular kernel."""

import ast
import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass

KINDS = ("address", "extent", "mask", "fill", "type", "signature", "decorator", "arithmetic", "control")
_ACCESSES = ("load", "store", "atomic_add", "store_below", "_store_exact")
_OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Div: ast.Mult, ast.RShift: ast.LShift}
_OPERATORS |= {ast.FloorDiv: ast.Mod, ast.Mod: ast.FloorDiv, ast.BitAnd: ast.BitOr}
_COMPARISONS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Eq: ast.LtE, ast.Is: ast.IsNot}
_COMPARISONS |= {ast.IsNot: ast.Is}
_FUNCTIONS = {"exp": "exp2", "log": "log2", "rsqrt": "sqrt", "max": "min", "min": "max", "sum": "max"}
_FUNCTIONS |= {"maximum": "minimum", "minimum": "maximum", "cumsum": "cumprod", "atomic_add": "atomic_max"}


@dataclass(frozen=True)
class Fault:
    kind: str
    node: ast.AST
    replacement: str


def faults_of(kernel: ast.FunctionDef) -> Iterator[Fault]:
    yield from _signature(kernel)
    for decorator in kernel.decorator_list[:-1]:
        yield from _decorator(decorator)
    nodes = [node for statement in kernel.body for node in ast.walk(statement)]
    indexing = _indexing(nodes)
    for node in nodes:
        kind = "address" if node in indexing else "arithmetic"
        if isinstance(node, ast.Call):
            yield from _call(node, kernel)
        elif isinstance(node, ast.BinOp):
            yield from _operation(node, "mask" if isinstance(node.left, ast.Compare) else kind)
        elif isinstance(node, ast.Compare) and type(node.ops[0]) in _COMPARISONS:
            yield Fault("mask", node, _with(node, ops=[_COMPARISONS[type(node.ops[0])]()]))
            yield Fault("mask", node, f"{_text(node)} - 1")
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            yield from (Fault(kind, node, other) for other in _look_alikes(node.id, kernel))
        elif isinstance(node, ast.Constant) and isinstance(node.value, float) and node.value:
            yield from (Fault("arithmetic", node, repr(node.value * factor)) for factor in (1.04, 0.1))
        elif isinstance(node, ast.stmt):
            yield from _statement(node)


def _text(node: ast.AST) -> str:
    return ast.unparse(node)


def _with(node: ast.AST, **fields: object) -> str:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return _text(changed)


def _called(node: ast.AST) -> str:
    return getattr(node.func, "attr", getattr(node.func, "id", "")) if isinstance(node, ast.Call) else ""


def _indexing(nodes: list[ast.AST]) -> set[ast.AST]:
    """The expressions that lie in a list of coordinates, in a pointer, or beside a program's number."""

    def is_index(node: ast.AST) -> bool:
        pattern = r"program_id|num_programs|arange|_ptr\b"
        is_sum = isinstance(node, ast.BinOp) and re.search(pattern, _text(node)) and "load" not in _text(node)
        return isinstance(node, ast.List) or bool(is_sum) or _called(node) == "make_tensor_descriptor"

    return {inner for node in nodes if is_index(node) for inner in ast.walk(node)}


def _family(parameter: ast.arg) -> str:
    name = parameter.arg
    if name.endswith("_ptr") or "stride" in name:
        return "pointer" if name.endswith("_ptr") else "stride"
    return "constant" if parameter.annotation else "scalar"


def _look_alikes(name: str, kernel: ast.FunctionDef) -> list[str]:
    """The parameters of its family just before and after it."""
    own = next((parameter for parameter in kernel.args.args if parameter.arg == name), None)
    family = [other.arg for other in kernel.args.args if own and _family(other) == _family(own)]
    return [other for at, other in enumerate(family) if abs(at - family.index(name)) == 1]


def _signature(kernel: ast.FunctionDef) -> Iterator[Fault]:
    parameters = kernel.args.args
    for at, (first, second) in enumerate(zip(parameters, parameters[1:], strict=False)):  # noqa: RUF007
        if _family(first) == _family(second) and at + 1 < len(parameters) - len(kernel.args.defaults):
            swapped = [*parameters[:at], second, first, *parameters[at + 2 :]]
            yield Fault("signature", kernel.args, _with(kernel.args, args=swapped))
    for parameter, default in zip(parameters[::-1], kernel.args.defaults[::-1], strict=False):
        value = ast.literal_eval(default)
        yield Fault("signature", default, repr(not value if isinstance(value, bool) else value * 2))
        uses = (node for statement in kernel.body for node in ast.walk(statement) if isinstance(node, ast.Name))
        yield from (Fault("signature", use, _text(default)) for use in uses if use.id == parameter.arg)


def _decorator(decorator: ast.expr) -> Iterator[Fault]:
    yield Fault("decorator", decorator, "triton.heuristics({})")
    for node in ast.walk(decorator):
        if isinstance(node, ast.Lambda):
            body = _text(node.body)
            wrong = ["True", "False"] if isinstance(node.body, ast.Compare) else [f"min({body}, {n})" for n in (16, 64)]
            yield from (Fault("decorator", node.body, text) for text in wrong)
        elif isinstance(node, ast.Dict):
            yield from (Fault("decorator", value, "2") for value in node.values if isinstance(value, ast.Constant))
        elif isinstance(node, ast.keyword) and node.arg in ("reset_to_zero", "restore_value"):
            yield Fault("decorator", node.value, "None")


def _operation(node: ast.BinOp, kind: str) -> Iterator[Fault]:
    if type(node.op) in _OPERATORS:
        yield Fault(kind, node, _with(node, op=_OPERATORS[type(node.op)]()))
    yield Fault(kind, node, _text(node.left))
    if isinstance(node.op, ast.Add | ast.Mult | ast.BitAnd):
        yield Fault(kind, node, _text(node.right))
    if kind == "arithmetic" and isinstance(node.op, ast.Div):
        yield Fault(kind, node.right, f"{_text(node.right)} + 1e-6")
    if kind == "arithmetic" and isinstance(node.op, ast.Mult | ast.Div):
        yield Fault(kind, node, f"{_text(node)} * 1.001")


def _is_copy(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and isinstance(node.value, ast.Name)


def _statement(node: ast.stmt) -> Iterator[Fault]:
    if isinstance(node, ast.If):
        yield from (Fault("control", node.test, text) for text in ("False", "True"))
    elif isinstance(node, ast.AugAssign):
        yield Fault("control", node, f"{_text(node.target)} = {_text(node.value)}")
        yield Fault("control", node, "pass")
    elif (isinstance(node, ast.Expr) and _called(node.value)) or _is_copy(node):
        yield Fault("control", node, "pass")
    elif isinstance(node, ast.For) and isinstance(node.iter, ast.Call):
        bounds = [_text(bound) for bound in node.iter.args]
        start, stop, step = ["0", *bounds, "1"] if len(bounds) == 1 else [*bounds, "1"][:3]
        for wrong in (
            f"{start} + {step}, {stop}, {step}",
            f"{start}, {stop} - 1, {step}",
            f"{start}, {stop} + 1, {step}",
            f"{start}, ({stop}) // ({step}) * ({step}), {step}",
            f"{start}, min({stop}, {start} + 2 * ({step})), {step}",
            f"{start}, max({stop}, 1), {step}",
        ):
            yield Fault("control", node.iter, f"{_text(node.iter.func)}({wrong})")


def _call(node: ast.Call, kernel: ast.FunctionDef) -> Iterator[Fault]:
    name, arguments = _called(node), node.args
    if name == "make_tensor_descriptor":
        yield from _descriptor(node, kernel)
    elif name in _ACCESSES:
        yield from _access(node)
    elif name in ("program_id", "num_programs"):
        yield Fault("address", arguments[0], str(int(not ast.literal_eval(arguments[0]))))
        yield Fault("address", node, f"{_text(node)} % 2")
    elif name == "where":
        yield Fault("mask", node, _text(arguments[1]))
        yield from _fill(arguments[2])
    elif name == "full":
        yield from _fill(arguments[1])
    elif name == "zeros":
        yield Fault("fill", node, f"{_text(node)} + 1")
    elif name == "to" and "dtype" not in _text(arguments[0]):
        yield Fault("type", node, _text(node.func.value))
        yield Fault("type", node, f"{_text(node.func.value)}.to(tl.bfloat16).to({_text(arguments[0])})")
    elif name == "dot":
        precision = "tf32" if node.keywords else "ieee"
        yield Fault("type", node, _with(node, keywords=[ast.keyword("input_precision", ast.Constant(precision))]))
        yield Fault("type", node, f"{_text(node)}.to(tl.float16).to(tl.float32)")
    elif name in ("abs", "sigmoid"):
        yield Fault("arithmetic", node, _text(arguments[0]))
    if name in ("maximum", "minimum"):
        yield from (Fault("arithmetic", node, _text(argument)) for argument in arguments)
    if name in ("sum", "cumsum"):
        yield Fault("type", arguments[0], f"({_text(arguments[0])}).to(tl.float16)")
    if name in _FUNCTIONS and isinstance(node.func, ast.Attribute):
        yield Fault("arithmetic", node.func, _with(node.func, attr=_FUNCTIONS[name]))
    if name == "max" and any(keyword.arg == "return_indices" for keyword in node.keywords):
        yield Fault("arithmetic", arguments[0], f"tl.flip({_text(arguments[0])}, 1)")


def _fill(node: ast.expr) -> Iterator[Fault]:
    if "inf" in _text(node):
        sign = "-" * _text(node).startswith("-")
        yield from (Fault("fill", node, text) for text in ("0.0", f"{sign}100.0", f"{sign}1e4"))
    elif isinstance(node, ast.Constant | ast.UnaryOp):
        yield from (Fault("fill", node, f"{_text(node)} + {change}") for change in ("1", "1e-6"))


def _descriptor(node: ast.Call, kernel: ast.FunctionDef) -> Iterator[Fault]:
    base, shape, strides, _ = node.args
    yield Fault("address", base, f"{_text(base)} + 16")
    yield Fault("fill", node, _with(node, keywords=[ast.keyword("padding_option", ast.Constant("nan"))]))
    for extent in shape.elts:
        text = _text(extent)
        wrong = [f"{text} - 1", f"{text} + 1", f"tl.cdiv({text}, 16) * 16", f"tl.minimum({text}, 64)"]
        yield from (Fault("extent", extent, one) for one in wrong)
        if isinstance(extent, ast.Call) and len(extent.args) == 2:
            yield Fault("extent", extent, _text(extent.args[0]))
    if len(shape.elts) == 2:
        yield Fault("extent", shape, _with(shape, elts=shape.elts[::-1]))
        yield Fault("extent", shape.elts[1], _text(strides.elts[0]))
        yield Fault("address", strides.elts[0], f"tl.cdiv({_text(shape.elts[1])}, 16) * 16")


def _access(node: ast.Call) -> Iterator[Fault]:
    name, text = _called(node), _text(node)
    lists = [argument for argument in node.args if isinstance(argument, ast.List)]
    for coordinates in lists:
        for offset in coordinates.elts:
            wrong = [f"{_text(offset)} + 1", f"{_text(offset)} + 16", "0"]
            yield from (Fault("address", offset, one) for one in wrong if one != _text(offset))
        if len(coordinates.elts) == 2:
            yield Fault("address", coordinates, _with(coordinates, elts=coordinates.elts[::-1]))
    if unmasked := [keyword for keyword in node.keywords if keyword.arg == "mask"]:
        yield Fault("mask", unmasked[0].value, "None")
    if name == "load":
        yield from (Fault("type", node, f"{text}.to(tl.{short}).to({text}.dtype)") for short in ("float16", "int8"))
    elif name in ("store_below", "_store_exact"):
        desc, offsets, value, width = map(_text, node.args[:4])
        yield Fault("mask", node, f"{desc}.store({offsets}, ({value}).to({desc}.dtype))")
        yield Fault("mask", node.args[3], f"{width} + 1")
        rounded = f"({value}).to(tl.float32).to({desc}.dtype, fp_downcast_rounding='rtz')"
        yield Fault("type", node.args[2], rounded)
