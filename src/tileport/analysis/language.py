"""What a call of `triton.language` does to abstract values: the rules that the table of operations names."""

import dataclasses
import re
from typing import cast

from tileport.analysis import operators
from tileport.analysis.calls import Call, Model, dtype_of, may_hold_pointer
from tileport.analysis.joins import distribute
from tileport.analysis.machine import common_type
from tileport.analysis.reshaping import RESHAPING
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Defined, Kind, Lane, Op, Shape, atoms
from tileport.ir.dtypes import INT1, INT32, INT64, SOME_FLOAT, IntType, at_run_time, promoted
from tileport.ir.operators import RING, Ops
from tileport.ir.poly import ONE, ZERO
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
    constant,
    is_absent,
    is_block_pointer,
    leaves,
    literal,
    may_be_none,
    shape_of,
)
from tileport.source.kernels import touches_memory
from tileport.source.modules import Function
from tileport.source.operations import OPERATIONS, ValueRule

_TOUCHES_MEMORY = re.compile(r"\b(ld|ldu|st|atom|red|cp|prefetch|multimem|tensormap)\.|(global|buffer|flat)_")


def call_language(call: Call) -> Value:
    machine = call.machine
    if (modelled := machine.trace.model_call(call)) is not None:
        return modelled
    if any(map(_is_helper_with_accesses, call.arguments)):
        raise machine.refusal(unsupported.UNKNOWN_CODE, call.node, "it is given a function that touches memory")
    if call.name not in OPERATIONS:
        return _not_in_the_table(call)
    try:
        result = _MODELS[call.operation.rule](call)
    except (KeyError, IndexError):  # an argument is missing, which Triton would reject too
        result = call.unknown()
    if call.name == "assume":
        machine.trace.constrained += leaves(result)
    if call.operation.effect and call.operation.rule not in ("access", "assembly"):
        call.record_effect(call.name, result)
    return result


def _is_helper_with_accesses(value: Value) -> bool:
    meanings = value.module.resolve(value.parts) if isinstance(value, Reference) else ()
    return any(isinstance(meaning, Function) and touches_memory(meaning) for meaning in meanings)


def _not_in_the_table(call: Call) -> Value:
    if may_hold_pointer(call.machine, call.arguments):
        message = f"`{call.name}` is not a function that tileport knows, and it may be given a pointer"
        raise call.machine.refusal(unsupported.UNKNOWN_CODE, call.node, message)
    result, owner = call.unknown(), call.positional[0] if call.is_method else None
    if not (isinstance(owner, Num) and owner.const):  # a dtype or a Python value, which answers at compile time
        call.record_effect(call.name, result)
    return result


def _access(call: Call) -> Value:
    machine, parameters = call.machine, _parameters_of_access(call)
    given = call.bind(parameters)
    if "pointer" not in given or "offsets" in given or any(isinstance(x, Items) for x in call.positional[1:2]):
        return _descriptor(call)
    if len(call.positional) > len(parameters):
        raise machine.refusal(unsupported.UNKNOWN_CODE, call.node, "it has more arguments than Triton takes")
    nodes = {parameters[key] if isinstance(key, int) else key: node for key, node in call.nodes.items()}
    if "val" in given:
        given["value"] = given.pop("val")
        nodes = {"value" if name == "val" else name: node for name, node in nodes.items()}
    arguments = {name: value for name, value in given.items() if not is_absent(value) or name == "pointer"}
    # Triton takes the axes to check for a truth value first. So a bare 0 is none, and any other number is one axis.
    if isinstance(checked := arguments.get("boundary_check"), Num):
        arguments["boundary_check"] = Items((checked,) if literal(checked) else ())
    if "mask" in arguments:
        arguments["mask"] = distribute(machine, nodes.get("mask"), [arguments["mask"]], _or_none)
    access = Access(call.name, call.node, machine.point, machine.guards, machine.tick(), arguments, nodes)
    machine.trace.accesses.append(access)
    inputs = [arguments[name] for name in ("pointer", "mask", "other") if name in arguments]
    shape = broadcast(*map(shape_of, inputs))
    if shape is None and isinstance(inputs[0], Num) and isinstance(arguments.get("mask"), Choice):
        shape = inputs[0].shape
    details = {"operands": tuple(leaf.poly for leaf in leaves(inputs[0])[:1]) or (ZERO,), **call.result_type()}
    access.result = machine.opaque(call.node, shape, inputs[2:], Flow.LANEWISE, Kind.LOAD, **details)
    return access.result


def _or_none(mask: Value) -> Value:
    """A mask that is passed in may be None, which masks nothing, though it tests false."""
    if isinstance(mask, Num) and mask.shape == () and may_be_none(mask.poly):
        return Choice(Op(Ops.IS_NONE, (mask.poly,)).poly, constant(None), mask)
    return mask


def _parameters_of_access(call: Call) -> list[str]:
    """The hints moved up when `boundary_check` left. What stands in its place shows which order the author meant."""
    old, new = call.operation.parameters(), call.operation.parameters(9)
    extra = call.positional[old.index("boundary_check") :] if "boundary_check" in old else []
    if not extra or is_block_pointer(call.positional[0]) or len(call.positional) > len(new):
        return old
    is_check = isinstance(extra[0], Items) or is_absent(extra[0]) or isinstance(literal(extra[0]), int)
    return old if is_check or (extra[2:] and isinstance(literal(extra[2]), str)) else new


def _make_block_ptr(call: Call) -> Value:
    given = call.given

    def make(base: Value, *fields: Value) -> Value:
        parts = [call.sizes(field) for field in fields]
        if not isinstance(base, Num) or len(set(map(len, parts))) != 1:
            return call.unknown()
        shape, strides, offsets, block = parts
        if call.machine.trace.follows_types and any(map(_may_wrap_below_zero, leaves(fields[0]))):
            message = "its shape is computed in an unsigned type, where a negative extent is a huge one"
            raise call.machine.refusal(unsupported.UNKNOWN_ADDRESS, call.node, message)
        order = given.get("order")
        first = literal(order.items[0]) if isinstance(order, Items) and order.items else None
        return BlockPtr(base, shape, strides, offsets, block, first if isinstance(first, int) else None)

    fields = [given[name] for name in ("base", "shape", "strides", "offsets", "block_shape")]
    return distribute(call.machine, call.node, fields, make)


def _may_wrap_below_zero(extent: Num) -> bool:
    return extent.type is IntType.UNSIGNED and len(extent.poly.terms) > 1


def _advance(call: Call) -> Value:
    def advance(pointer: Value, given_steps: Value) -> Value:
        steps = call.sizes(given_steps)
        if not isinstance(pointer, BlockPtr) or len(steps) != len(pointer.offsets):
            return call.unknown()
        return dataclasses.replace(pointer, offsets=tuple(a + b for a, b in zip(pointer.offsets, steps, strict=True)))

    return distribute(call.machine, call.node, [call.operand(0), call.operand(1)], advance)


def _descriptor(call: Call) -> Value:
    makes_one = call.operation.rule == "descriptor" and not call.operation.effect
    message = "it makes a descriptor here" if makes_one else "this is an access through a descriptor"
    raise call.machine.refusal(unsupported.HAS_DESCRIPTORS, call.node, message)


def _inline_asm(call: Call) -> Value:
    given = call.given
    text = literal(given.get("asm"))
    if not isinstance(text, str) or _TOUCHES_MEMORY.search(text):
        raise call.machine.refusal(unsupported.UNKNOWN_CODE, call.node, "this inline assembly may touch memory")
    shape = broadcast(*(leaf.shape for leaf in leaves(given["args"])))
    result = call.unknown(None if isinstance(given["dtype"], Items) else shape)
    if literal(given["is_pure"]) != 1:
        gdc = re.search(r"griddepcontrol\.wait", text) or re.search(r"griddepcontrol\.launch_dependents", text)
        call.record_effect(gdc[0].replace("griddepcontrol.", "gdc_") if gdc else call.name, result)
    return result


def _arange(call: Call) -> Value:
    start, end = call.sizes(call.operand(0), call.operand(1))
    size = end - start
    call.machine.trace.factors += atoms(size)
    call.machine.trace.blocks.append(size)
    return Num(start if size == ONE else Lane(0, size).poly + start, (size,))


def _filled(call: Call) -> Value:
    given = call.given
    shape = call.sizes(given["shape"]) if "shape" in given else shape_of(call.operand())
    value = call.number(given["value"]) if "value" in given else Num(ZERO)
    dtype = dtype_of(given.get("dtype") or TypeOf(call.operand()))
    if dtype in (INT32, INT64) and value.shape == ():
        filled = Num(value.poly, shape, [value], value.type, dtype=value.dtype)
        return operators.cast(call.machine, call.node, filled, dtype)
    return call.machine.opaque(call.node, shape, [value], Flow.LANEWISE, dtype=dtype)


def _cast(call: Call) -> Value:
    given = call.given
    target, machine = given["dtype"], call.machine

    def convert(value: Value) -> Value:
        number = call.number(value)
        if isinstance(target, Items):  # what `tl.pointer_type` gives
            element = target.items[0]
            source = leaves(element.value)[0].poly if isinstance(element, TypeOf) and element.pointee else None
            details = {"dtype": dtype_of(element), "element_of": source, "type": IntType.INT32}
            return machine.lanewise(call.node, [number], kind=Kind.POINTER_CAST, **details)
        if "bitcast" in given:
            return machine.lanewise(call.node, [number], dtype=dtype_of(target))
        return operators.cast(machine, call.node, number, dtype_of(target))

    return distribute(machine, call.node, [call.operand()], convert)


def _arithmetic(call: Call) -> Value:
    name, (result, *rest) = Ops(call.operation.operator), (call.operand(0), call.operand(1))
    rest = list(rest[0].items) if isinstance(rest[0], Items) else rest
    has_options = len(call.arguments) > 1 + len(rest)  # about NaNs or overflow
    if has_options or (name in RING and all(number.const for x in call.arguments for number in leaves(x))):
        return call.lanewise()  # `tl.add` makes a tensor of two constants, where `+` does not

    def apply(a: Value, b: Value) -> Value:
        return operators.binary(call.machine, call.node, name, call.number(a), call.number(b))

    for operand in rest:
        result = distribute(call.machine, call.node, [result, operand], apply)
    return result


def _where(call: Call) -> Value:
    given = call.given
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
    given = call.given
    a, b = call.number(given["input"]), call.number(given["other"])
    shape = (*a.shape[:-1], b.shape[-1]) if a.shape and b.shape else None
    call.machine.trace.dots.append(call.machine.point)
    acc = [] if is_absent(given.get("acc")) else [call.number(given["acc"])]
    dtype = SOME_FLOAT if any(number.is_float for number in (a, b, *acc)) else None
    product = call.machine.opaque(call.node, shape, [a, b], Flow.DOT, dtype=dtype)
    return call.machine.lanewise(call.node, [product, *acc], dtype=dtype) if acc else product


def _reduction(call: Call) -> Value:
    given = call.given
    value, axis = call.operand(), literal(given["axis"]) if "axis" in given else None
    keep, with_indices = (literal(given[name]) if name in given else 0 for name in ("keep_dims", "return_indices"))
    if isinstance(value, Items) or keep is ... or axis is ... or with_indices is ...:
        return call.unknown()
    number = call.number(value)
    shape: Shape | None = () if axis is None and not keep else None
    moves: dict[int, int] = {}
    if number.shape and isinstance(axis, int):
        axis %= len(number.shape)
        shape = (*number.shape[:axis], *[ONE] * bool(keep), *number.shape[axis + 1 :])
        gone = len(number.shape) - 1 - axis
        moves = {old: old - (old > gone and not keep) for old in range(len(number.shape)) if old != gone}
    if with_indices:
        return Items(tuple(call.machine.opaque(None, shape, [number], dtype=dtype) for dtype in (None, INT32)))
    return _mixed(call, number, shape, moves)


def _top_k(call: Call) -> Value:
    shape = shape_of(call.operand()) if is_absent(call.given.get("dim")) else None
    return call.unknown((*shape[:-1], *call.sizes(call.given["k"])) if shape else None, **call.result_type())


def _scan(call: Call) -> Value:
    value = call.operand()
    return _mixed(call, value, value.shape, Flow.MIXED) if isinstance(value, Num) else call.unknown()


def _mixed(call: Call, operand: Num, shape: Shape | None, flow: Flow | dict[int, int]) -> Num:
    keeps_kind = is_absent(call.given.get("dtype")) or dtype_of(call.given["dtype"]) is not None
    kind = Kind.REDUCTION if keeps_kind else Kind.OTHER
    return call.machine.opaque(call.node, shape, [operand], flow, kind, **call.result_type())


def _gather(call: Call) -> Value:
    if shape_of(call.operand()) == ():  # a tensor that gathers has lanes
        return _descriptor(call)
    return call.unknown(shape_of(call.given["index"]), **call.result_type())


def _swizzle(call: Call) -> Value:
    pair = [call.machine.opaque(None, (), call.arguments, dtype=INT32, type=IntType.PROMOTED) for _ in range(2)]
    given = call.given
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
    number = call.number(call.operand())
    return call.machine.derive(call.node, Op(Ops.NEXT_POWER_OF_2, (number.poly,)), [number])


_MODELS: dict[ValueRule, Model] = {
    **RESHAPING,
    "access": _access,
    "advance": _advance,
    "arange": _arange,
    "arithmetic": _arithmetic,
    "assembly": _inline_asm,
    "block pointer": _make_block_ptr,
    "cast": _cast,
    "descriptor": _descriptor,
    "dot": _dot,
    "filled": _filled,
    "gather": _gather,
    "grid": lambda call: Num(Op(Ops(call.operation.operator), call.sizes(call.operand())).poly),
    "lanewise": lambda call: call.lanewise(**call.result_type()),
    "next power of 2": _next_power_of_2,
    "opaque": lambda call: call.unknown(**call.result_type()),
    "pointer type": lambda call: Items((call.operand(),)),
    "reduction": _reduction,
    "scalar": lambda call: call.unknown((), **call.result_type()),
    "scan": _scan,
    "swizzle": _swizzle,
    "top k": _top_k,
    "unchanged": Call.operand,
    "where": _where,
}
