"""What the functions of `triton.language` do to abstract values. Any other one yields a value of unknown shape."""

import ast
import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from tileport.analysis import operators
from tileport.analysis.joins import distribute
from tileport.analysis.machine import Machine, common_type
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Defined, Kind, Lane, Op, Shape, atoms
from tileport.ir.dtypes import INT1, INT32, INT64, DType, IntType, at_run_time, promoted
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Access, Evaluated
from tileport.ir.values import (
    BlockPtr,
    Choice,
    Flow,
    Items,
    Num,
    Reference,
    TypeOf,
    Value,
    broadcast,
    is_absent,
    leaves,
    literal,
    shape_of,
)
from tileport.source.kernels import ATOMICS
from tileport.source.modules import TL, External, Variable

_LANEWISE = {
    *("abs", "ceil", "clamp", "cos", "div_rn", "erf", "exp", "exp2", "fdiv", "floor", "fma", "log", "log2"),
    *("rand", "randint", "randn", "rsqrt", "sigmoid", "sin", "sqrt", "sqrt_rn", "umulhi"),
}
_ALONG_AN_AXIS = frozenset(["cumsum", "cumprod", "flip", "softmax", "sort", "associative_scan"])
_EFFECTS = frozenset(["debug_barrier", "device_assert", "device_print", "gdc_launch_dependents", "gdc_wait", "print"])
_TOUCHES_MEMORY = re.compile(r"\b(ld|ldu|st|atom|red|cp|prefetch|multimem|tensormap)\.|(global|buffer|flat)_")


@dataclass
class Call:
    machine: Machine
    node: ast.Call
    name: str
    positional: list[Value]
    keywords: dict[str, Value]
    nodes: dict[int | str, ast.expr]  # by position or keyword; starred arguments have none

    def bind(self, parameters: str) -> dict[str, Value]:
        return {**dict(zip(parameters.split(), self.positional, strict=False)), **self.keywords}

    def number(self, value: Value) -> Num:
        return self.machine.as_number(self.node, value)

    def unknown(self, shape: Shape | None = None, **details: object) -> Num:
        inputs = [*self.positional, *self.keywords.values()]
        return self.machine.opaque(self.node, shape, inputs, Flow.MIXED, Kind.OTHER, **details)

    def sizes(self, *values: Value) -> tuple[Poly, ...]:
        """Scalars given one by one, or as one tuple."""
        items = values[0].items if len(values) == 1 and isinstance(values[0], Items) else values
        numbers = [self.number(item) for item in items]
        self.machine.trace.observed += numbers
        return tuple(number.poly for number in numbers)


def call_language(call: Call) -> Value:
    """`call.name` is the last part of the function's name, or a method's name with its object as first argument."""
    if (modelled := call.machine.trace.model_call(call)) is not None:
        return modelled
    if call.name in _EFFECTS:
        call.machine.trace.effects.append((call.name, Evaluated(call.node, call.machine.point, call.unknown(()))))
        call.machine.trace.observed += leaves(call.machine.trace.effects[-1][1].value)
        return call.unknown(())
    if call.name in _MODELS:
        try:
            return _MODELS[call.name](call)
        except (KeyError, IndexError):  # arguments that Triton would reject too, or a signature that is new to us
            return call.unknown()
    if call.name in _LANEWISE:
        return lanewise(call)
    if call.name in _ALONG_AN_AXIS and call.positional and isinstance(value := call.positional[0], Num):
        return call.machine.opaque(call.node, value.shape, [value], kind=Kind.REDUCTION, dtype=value.dtype)
    return call.unknown()


def lanewise(call: Call) -> Num:
    return call.machine.lanewise(call.node, [*call.positional, *call.keywords.values()])


def dtype_of(value: Value | None) -> DType | None:
    if isinstance(value, Reference):
        for meaning in value.module.resolve(value.parts):
            if isinstance(meaning, External) and meaning.name.startswith(TL):
                return DType(meaning.name.removeprefix(TL))
            if isinstance(meaning, Variable):
                return None
    if isinstance(value, TypeOf) and isinstance(value.value, Num) and not value.pointee:
        return value.value.dtype if value.value.is_float else None
    return None


def _access(call: Call) -> Value:
    parameters = {
        "load": "pointer mask other boundary_check padding_option cache_modifier eviction_policy volatile",
        "store": "pointer value mask boundary_check cache_modifier eviction_policy",
    }.get(call.name, "pointer value mask sem scope")
    machine, arguments = call.machine, call.bind(parameters)
    if "pointer" not in arguments or isinstance(call.positional[1:2] and call.positional[1], Items):
        raise machine.refusal(unsupported.HAS_DESCRIPTORS, call.node, "this is an access through a descriptor")
    names = dict(enumerate(parameters.split()))
    nodes = {names.get(key, "") if isinstance(key, int) else key: node for key, node in call.nodes.items()}
    if "val" in arguments:
        arguments["value"], nodes["value"] = arguments.pop("val"), nodes["val"]
    arguments = {name: value for name, value in arguments.items() if not is_absent(value) or name == "pointer"}
    access = Access(call.name, call.node, machine.point, machine.guards, machine.tick(), arguments, nodes)
    machine.trace.accesses.append(access)
    given = [arguments[name] for name in ("pointer", "mask", "other") if name in arguments]
    shape = broadcast(*map(shape_of, given))
    if shape is None and isinstance(given[0], Num) and isinstance(arguments.get("mask"), Choice):
        shape = given[0].shape
    addresses = tuple(leaf.poly for leaf in leaves(given[0])[:1]) or (ZERO,)
    access.result = machine.opaque(call.node, shape, given[2:], Flow.LANEWISE, Kind.LOAD, operands=addresses)
    return access.result


def _make_block_ptr(call: Call) -> Value:
    given = call.bind("base shape strides offsets block_shape order")

    def make(base: Value, *fields: Value) -> Value:
        parts = [call.sizes(field) for field in fields]
        if not isinstance(base, Num) or len(set(map(len, parts))) != 1:
            return call.unknown()
        return BlockPtr(base, *parts)

    fields = [given[name] for name in ("base", "shape", "strides", "offsets", "block_shape")]
    return distribute(call.machine, call.node, fields, make)


def _advance(call: Call) -> Value:
    def advance(pointer: Value, given_steps: Value) -> Value:
        steps = call.sizes(given_steps)
        if not isinstance(pointer, BlockPtr) or len(steps) != len(pointer.offsets):
            return call.unknown()
        return dataclasses.replace(pointer, offsets=tuple(a + b for a, b in zip(pointer.offsets, steps, strict=True)))

    given = call.bind("base offsets")
    return distribute(call.machine, call.node, [given["base"], given["offsets"]], advance)


def _descriptor(call: Call) -> Value:
    raise call.machine.refusal(unsupported.HAS_DESCRIPTORS, call.node, "it makes a descriptor here")


def _inline_asm(call: Call) -> Value:
    given = call.bind("asm constraints args dtype is_pure pack")
    text = literal(given["asm"])
    if not isinstance(text, str) or _TOUCHES_MEMORY.search(text):
        raise call.machine.refusal(unsupported.UNKNOWN_CODE, call.node, "this inline assembly may touch memory")
    shape = broadcast(*(leaf.shape for leaf in leaves(given["args"])))
    result = call.unknown(None if isinstance(given["dtype"], Items) else shape)
    if literal(given["is_pure"]) != 1:
        name = "gdc_wait" if "griddepcontrol.wait" in text else call.name
        call.machine.trace.effects.append((name, Evaluated(call.node, call.machine.point, result)))
    return result


def _from_grid(call: Call) -> Value:
    return Num(Op(Ops(call.name), call.sizes(call.bind("axis")["axis"])).poly)


def _arange(call: Call) -> Value:
    given = call.bind("start end")
    start, end = call.sizes(given["start"], given["end"])
    size = end - start
    call.machine.trace.factors += atoms(size)
    return Num(start if size == ONE else Lane(0, size).poly + start, (size,))


def _filled(call: Call) -> Value:
    given = call.bind({"full": "shape value dtype", "zeros": "shape dtype"}.get(call.name, "input"))
    shape = shape_of(given["input"]) if "input" in given else call.sizes(given["shape"])
    value = call.number(given["value"]) if "value" in given else Num(ZERO)
    dtype = dtype_of(given.get("dtype") or TypeOf(given["input"]))
    if dtype in (INT32, INT64) and value.shape == ():
        filled = Num(value.poly, shape, [value], value.type, dtype=value.dtype)
        return operators.cast(call.machine, call.node, filled, dtype)
    return call.machine.opaque(call.node, shape, [value], Flow.LANEWISE, dtype=dtype)


def _cast(call: Call) -> Value:
    given = call.bind("input dtype fp_downcast_rounding bitcast")
    target, machine = given["dtype"], call.machine

    def convert(value: Value) -> Value:
        number = call.number(value)
        if isinstance(target, Items):  # see _pointer_type
            element = target.items[0]
            source = leaves(element.value)[0].poly if isinstance(element, TypeOf) and element.pointee else None
            details = {"dtype": dtype_of(element), "element_of": source, "type": IntType.INT32}
            return machine.lanewise(call.node, [number], kind=Kind.POINTER_CAST, **details)
        if "bitcast" in given:
            return machine.lanewise(call.node, [number], dtype=dtype_of(target))
        return operators.cast(machine, call.node, number, dtype_of(target))

    return distribute(machine, call.node, [given["input"]], convert)


def _pointer_type(call: Call) -> Value:
    return Items((call.bind("element_ty")["element_ty"],))


def _unchanged(call: Call) -> Value:
    """Hints to the compiler."""
    return call.bind("input")["input" if call.positional or "input" in call.keywords else "value"]


def _binary(name: Ops) -> Callable[[Call], Value]:
    def model(call: Call) -> Value:
        def apply(a: Value, b: Value) -> Value:
            return operators.binary(call.machine, call.node, name, call.number(a), call.number(b))

        given = list(call.bind("x y").values())
        result = given[0]
        for operand in call.positional[1:] if call.name.startswith("builtin") else [given[1]]:
            result = distribute(call.machine, call.node, [result, operand], apply)
        return result

    return model


def _where(call: Call) -> Value:
    given = call.bind("condition x y")
    inputs = [call.number(given[name]) for name in ("condition", "x", "y")]
    computed_in = common_type(inputs[1:])
    if computed_in is IntType.CONSTANT:
        computed_in = promoted(*(at_run_time(number.poly.constant) for number in inputs[1:]))
    atom = Op(Ops.WHERE, tuple(number.poly for number in inputs), computed_in)
    floats = [number.dtype for number in inputs[1:] if number.is_float]
    dtype = INT1 if all(map(operators.is_truth, inputs[1:])) else max(floats, key=str, default=None)
    if computed_in is IntType.UNSIGNED:
        return call.machine.lanewise(call.node, inputs, type=computed_in)
    result = call.machine.derive(call.node, atom, inputs, dtype)
    result.const, result.type = False, computed_in
    call.machine.trace.expressions.append(Evaluated(call.node, call.machine.point, result))
    return result


def _dot(call: Call) -> Value:
    given = call.bind("input other acc")
    a, b = call.number(given["input"]), call.number(given["other"])
    shape = (*a.shape[:-1], b.shape[-1]) if a.shape and b.shape else None
    call.machine.trace.dots.append(call.machine.point)
    product = call.machine.opaque(call.node, shape, [a, b], Flow.DOT)
    return product if is_absent(given.get("acc")) else call.machine.lanewise(call.node, [product, given["acc"]])


def _reduction(call: Call) -> Value:
    extras = {"sum": "keep_dims", "xor_sum": "keep_dims", "reduce": "combine_fn keep_dims"}
    given = call.bind("input axis " + extras.get(call.name, "return_indices tie_break_left keep_dims"))
    value, axis = given["input"], literal(given["axis"]) if "axis" in given else None
    keep, with_indices = (literal(given[name]) if name in given else 0 for name in ("keep_dims", "return_indices"))
    if isinstance(value, Items) or keep is ... or axis is ... or (with_indices and not call.name.startswith("arg")):
        return call.unknown()
    number = call.number(value)
    shape: Shape | None = () if axis is None and not keep else None
    moves: dict[int, int] = {}
    if number.shape and isinstance(axis, int):
        axis %= len(number.shape)
        shape = (*number.shape[:axis], *[ONE] * bool(keep), *number.shape[axis + 1 :])
        gone = len(number.shape) - 1 - axis
        moves = {old: old - (old > gone and not keep) for old in range(len(number.shape)) if old != gone}
    dtype = INT32 if call.name.startswith("arg") else number.dtype if number.is_float else None
    keeps_type = dtype is None and call.name != "reduce" and not operators.is_truth(number)
    details = {"type": number.type} if keeps_type else {"dtype": dtype}
    return call.machine.opaque(call.node, shape, [number], moves, Kind.REDUCTION, **details)


def _rearranged(call: Call) -> Value:
    """`trans`, `permute`, `expand_dims`, and reshapes that only add or drop dimensions of size 1."""
    rest = [*call.positional[1:], *(call.keywords[key] for key in ("dims", "axis", "shape") if key in call.keywords)]
    arguments = call.sizes(*rest) if rest else ()

    def apply(value: Value) -> Value:
        number = call.number(value)
        order = None if number.shape is None else _new_order(call.name, number.shape, arguments)
        if order is None:
            return call.unknown(arguments if call.name in ("reshape", "view") else None, dtype=number.dtype)
        return operators.rearrange(call.machine, call.node, number, order)

    return distribute(call.machine, call.node, [call.bind("input")["input"]], apply)


def _new_order(name: str, shape: Shape, arguments: Sequence[Poly]) -> list[int | None] | None:
    rank = len(shape)
    if name in ("reshape", "view"):
        kept = [position for position, size in enumerate(shape) if size != ONE]
        if [shape[position] for position in kept] != [size for size in arguments if size != ONE]:
            return None
        return [None if size == ONE else kept.pop(0) for size in arguments]
    numbers = [argument.constant for argument in arguments if argument.constant is not None]
    if len(numbers) != len(arguments):
        return None
    if name == "expand_dims":
        order: list[int | None] = list(range(rank))
        for position in sorted(number % (rank + len(numbers)) for number in numbers):
            order.insert(position, None)
        return order
    numbers = numbers or [*range(rank - 2), rank - 1, rank - 2]
    return list(numbers) if sorted(numbers) == list(range(rank)) else None


def _broadcast_to(call: Call) -> Value:
    given = call.bind("input shape")
    number = call.number(given["input"])
    shape = call.sizes(*(call.positional[1:] or [given["shape"]]))
    return Num(number.poly, shape, [number], number.type, dtype=number.dtype)


def _split(call: Call) -> Value:
    shape = shape_of(call.positional[0])
    halves = [call.machine.opaque(None, shape[:-1] if shape else None, call.positional) for _ in range(2)]
    return Items(tuple(halves))


def _paired(call: Call) -> Value:
    shape = broadcast(*map(shape_of, call.positional[:2]))
    if shape is None or (call.name == "interleave" and not shape):
        return call.unknown()
    return call.unknown((*shape, Poly.of(2)) if call.name == "join" else (*shape[:-1], shape[-1] * 2))


def _gather(call: Call) -> Value:
    given = call.bind("src index axis")
    if len(call.positional) == 3 and shape_of(given["src"]) == ():
        raise call.machine.refusal(unsupported.HAS_DESCRIPTORS, call.node, "this is an access through a descriptor")
    return call.unknown(shape_of(given["index"]))


def _slice(call: Call) -> Value:
    """Ascend's operations on parts of a tensor."""
    if call.name == "extract_slice":
        return call.unknown(call.sizes(call.bind("ful offsets sizes")["sizes"]))
    return call.unknown(shape_of(call.bind("ful")["ful"]) if call.name == "insert_slice" else ())


def _swizzle(call: Call) -> Value:
    pair = [call.machine.opaque(None, (), call.positional, dtype=INT32, type=IntType.PROMOTED) for _ in range(2)]
    given = call.bind("i j size_i size_j size_g")
    if len(given) == 5 and all(shape_of(value) == () for value in given.values()):
        i, j, rows, columns, group = (
            call.number(given[name]).poly for name in ("i", "j", "size_i", "size_j", "size_g")
        )
        first = operators.apply(Ops.DIV, i * columns + j, group * columns) * group
        height, place = (
            operators.apply(Ops.MIN, rows - first, group),
            operators.apply(Ops.MOD, i * columns + j, group * columns),
        )
        values = first + operators.apply(Ops.MOD, place, height), operators.apply(Ops.DIV, place, height)
        for result, value in zip(pair, values, strict=True):
            # Reached by its name, as the result of a branch is. What it holds serves the proofs.
            definition = cast(Defined, result.poly.symbol).definition
            definition.kind, definition.alternatives = Kind.JOIN, [((), value)]
    return Items(tuple(pair))


def _next_power_of_2(call: Call) -> Value:
    number = call.number(call.positional[0])
    return call.machine.derive(call.node, Op(Ops.NEXT_POWER_OF_2, (number.poly,)), [number])


_MODELS: dict[str, Callable[[Call], Value]] = {
    **dict.fromkeys(("load", "store", *ATOMICS), _access),
    **dict.fromkeys(("program_id", "num_programs"), _from_grid),
    **dict.fromkeys(("zeros", "full", "zeros_like"), _filled),
    **dict.fromkeys(("to", "cast"), _cast),
    **dict.fromkeys(("multiple_of", "max_contiguous", "max_constancy", "constexpr"), _unchanged),
    **dict.fromkeys(("sum", "max", "min", "argmax", "argmin", "xor_sum", "reduce"), _reduction),
    **dict.fromkeys(("trans", "permute", "expand_dims", "reshape", "view"), _rearranged),
    **dict.fromkeys(("join", "interleave"), _paired),
    **dict.fromkeys(("make_tensor_descriptor", "_experimental_make_tensor_descriptor"), _descriptor),
    **dict.fromkeys(("load_tensor_descriptor", "store_tensor_descriptor"), _descriptor),
    **dict.fromkeys(("_experimental_descriptor_load", "_experimental_descriptor_store"), _descriptor),
    **dict.fromkeys(("minimum", "builtin_min"), _binary(Ops.MIN)),
    **dict.fromkeys(("maximum", "builtin_max"), _binary(Ops.MAX)),
    **dict.fromkeys(("insert_slice", "extract_slice", "get_element"), _slice),
    "advance": _advance,
    "arange": _arange,
    "broadcast_to": _broadcast_to,
    "cdiv": _binary(Ops.CDIV),
    "dot": _dot,
    "gather": _gather,
    "inline_asm_elementwise": _inline_asm,
    "logical_and": _binary(Ops.AND),
    "logical_or": _binary(Ops.OR),
    "make_block_ptr": _make_block_ptr,
    "next_power_of_2": _next_power_of_2,
    "pointer_type": _pointer_type,
    "split": _split,
    "swizzle2d": _swizzle,
    "where": _where,
}
