"""Evaluating expressions to abstract values."""

import ast
import builtins
import contextlib

from tileport.analysis import operators
from tileport.analysis.calls import Call, may_hold_pointer
from tileport.analysis.joins import Meeting, distribute, join
from tileport.analysis.language import call_language
from tileport.analysis.machine import Machine
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Global, Kind, Op, Param, alternatives, atoms, axes, is_const, is_defined, is_op
from tileport.ir.base_pointer import base_candidates, origins
from tileport.ir.dtypes import INT32, SOME_FLOAT, IntType
from tileport.ir.operators import FROM_SYNTAX, Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Evaluated
from tileport.ir.values import (
    BlockPtr,
    Choice,
    Items,
    Num,
    Reference,
    TypeOf,
    Value,
    constant,
    decide,
    integer,
    is_absent,
    is_block_pointer,
    leaves,
    literal,
    settle,
    shape_of,
)
from tileport.source.kernels import call_touches_memory, calls, touches_memory
from tileport.source.modules import TL, External, Function, Module, Variable
from tileport.source.operations import OPERATIONS, POINTER_API

_PYTHON_BUILTINS = frozenset(vars(builtins))


def evaluate(machine: Machine, node: ast.expr) -> Value:
    machine.tick()
    if isinstance(node, ast.Name):
        if node.id in machine.names:
            return settle(machine.names[node.id], machine.guards)
        return _global(machine, machine.point.frame.function.module, (node.id,))
    if isinstance(node, ast.Constant):
        return constant(node.value)
    if isinstance(node, ast.Tuple | ast.List) and not any(isinstance(item, ast.Starred) for item in node.elts):
        return Items(tuple(evaluate(machine, item) for item in node.elts))
    if isinstance(node, ast.Attribute):
        return _attribute(machine, node, evaluate(machine, node.value))
    if isinstance(node, ast.Subscript):
        return distribute(machine, node, [evaluate(machine, node.value)], lambda value: _index(machine, node, value))
    if isinstance(node, ast.BinOp):
        return combine(machine, node, node.op, evaluate(machine, node.left), evaluate(machine, node.right))
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        return combine(machine, node, node.ops[0], evaluate(machine, node.left), evaluate(machine, node.comparators[0]))
    if isinstance(node, ast.UnaryOp):
        operand, operation = evaluate(machine, node.operand), node.op
        return distribute(
            machine, node, [operand], lambda x: operators.unary(machine, node, operation, machine.as_number(x))
        )
    if isinstance(node, ast.BoolOp):
        return _boolean(machine, node, node.values)
    if isinstance(node, ast.IfExp):
        return _conditional(machine, node)
    if isinstance(node, ast.Call):
        return _call(machine, node)
    refuse_hidden_accesses(machine, node)
    return machine.opaque(node, None, _used(machine, node))


def _used(machine: Machine, node: ast.AST) -> list[Value | None]:
    return [machine.names.get(name.id) for name in ast.walk(node) if isinstance(name, ast.Name)]


def condition_of(machine: Machine, node: ast.expr) -> Num:
    number = machine.as_number(evaluate(machine, node), node)
    machine.trace.observed.append(number)
    return number


def decide_test(machine: Machine, test: ast.expr) -> tuple[Poly, bool | None]:
    """The condition of a branch, and which way it goes if that is known."""
    number = condition_of(machine, test)
    taken = decide(number.poly, machine.guards)
    if taken is not None:
        (machine.trace.decided if number.const else machine.trace.settled).append((machine.point.frame, test, taken))
    return number.poly, taken


def refuse_hidden_accesses(machine: Machine, node: ast.AST) -> None:
    """For syntax that is not interpreted."""
    module = machine.point.frame.function.module
    for call in calls(node):
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        is_read = any(isinstance(meaning, Function) for meaning in module.resolve_node(call.func))
        is_known = is_read or name in OPERATIONS or name in _PYTHON_BUILTINS
        if call_touches_memory(module, call) or (not is_known and may_hold_pointer(machine, _used(machine, node))):
            message = f"it stands in a construct that is not followed ({type(node).__name__})"
            raise machine.refusal(unsupported.UNKNOWN_CODE, call, message)


def combine(machine: Machine, node: ast.expr, operation: ast.AST, left: Value, right: Value) -> Value:
    def apply(a: Value, b: Value) -> Value:
        if isinstance(operation, ast.Is | ast.IsNot) and is_absent(b):
            test = _is_none(machine, node, a)
            return test if isinstance(operation, ast.Is) else operators.unary(machine, node, ast.Not(), test)
        if isinstance(a, Items) and isinstance(b, Items) and isinstance(operation, ast.Add):
            return Items(a.items + b.items)
        x, y = machine.as_number(a), machine.as_number(b)
        if type(operation) not in FROM_SYNTAX or not isinstance(a, Num) or not isinstance(b, Num):
            return machine.lanewise(
                node, [x, y], const=(x.const and y.const) or isinstance(operation, ast.Is | ast.IsNot)
            )
        written = literal(a), literal(b)
        if ... not in written and str in map(type, written) and isinstance(operation, ast.Eq | ast.NotEq):
            return constant((literal(a) == literal(b)) == isinstance(operation, ast.Eq))
        return operators.binary(machine, node, FROM_SYNTAX[type(operation)], x, y)

    if isinstance(operation, ast.Is | ast.IsNot) and is_absent(right) and is_block_pointer(left):
        result = apply(left, right)
        machine.trace.none_tests.append(Evaluated(node, machine.point, result))
        return result
    result = distribute(machine, node, [left, right], apply)
    if isinstance(result, Num) and result.shape == () and isinstance(node, ast.BinOp | ast.Compare):
        machine.trace.expressions.append(Evaluated(node, machine.point, result))
    elif isinstance(operation, ast.Add) and isinstance(left, Num) and isinstance(right, Num):
        machine.trace.sums.append(Evaluated(node, machine.point, result))
    return result


def _is_none(machine: Machine, node: ast.expr, value: Value) -> Num:
    if is_absent(value):
        return constant(True)
    if isinstance(value, Choice):
        first, second = (_is_none(machine, node, side) for side in (value.then, value.otherwise))
        if {first.poly, second.poly} != {ZERO, ONE} or not is_const(value.condition):
            return machine.as_number(join(machine, Meeting(value.condition, node), first, second), node)
        untaken = Op(Ops.NOT, (value.condition,)).poly
        return Num(Op(Ops.NOT, (untaken,)).poly if first.poly else untaken, const=True)
    if not isinstance(value, Num) or value.poly.symbol is None or axes(value.poly):
        return constant(False)
    # After `if p is not None: p += offset`, the new `p` is None exactly when the argument is.
    atom = atoms(value.poly)[0]
    moved = is_defined(atom, Kind.JOIN) and all(base_candidates(option) for _, option in alternatives(atom))
    sources = origins(atom, machine.trace.arithmetic) if moved else []
    return Num(Op(Ops.IS_NONE, (sources[0].poly if len(sources) == 1 else value.poly,)).poly, (), [], const=True)


def _global(machine: Machine, module: Module, parts: tuple[str, ...]) -> Value:
    meanings = module.resolve(parts)
    if not meanings or not all(isinstance(meaning, Variable) for meaning in meanings):
        return Reference(module, parts)
    variable = meanings[0]
    assert isinstance(variable, Variable)
    value: ast.expr | None = variable.value if len(meanings) == 1 else None
    if isinstance(value, ast.Call) and variable.module.external_name(value.func) == TL + "constexpr" and value.args:
        value = value.args[0]
    written: object = None
    with contextlib.suppress(ValueError, TypeError):
        written = ast.literal_eval(value) if value else None
    here = Variable(module, ".".join(parts), None)
    kernel = machine.trace.kernel.function  # host code sees the kernel's parameters before the module's names
    in_kernel_module = module is kernel.module and all(parameter.arg != parts[0] for parameter in kernel.parameters)
    atom = Global(here, int(written) if isinstance(written, int) else None, in_kernel_module)
    return Num(atom.poly, type=IntType.CONSTANT, const=True)


def _attribute(machine: Machine, node: ast.Attribute, value: Value) -> Value:
    if (modelled := machine.trace.model_attribute(value, node.attr)) is not None:
        return modelled
    if isinstance(value, Reference):
        return _global(machine, value.module, (*value.parts, node.attr))
    if isinstance(value, TypeOf):
        if node.attr != "element_ty":
            return machine.opaque(node, (), [], const=True)
        inner = node.value
        if isinstance(inner, ast.Attribute) and (inner.attr == "dtype" or isinstance(value.value, BlockPtr)):
            machine.trace.type_queries.append(Evaluated(node, machine.point, value.value))
        return TypeOf(value.value, pointee=True)
    if node.attr in ("dtype", "type"):
        return TypeOf(value)
    if node.attr == "value" and isinstance(value, Num) and value.const:
        return value
    shape = shape_of(value)
    if node.attr == "shape" and shape is not None and not isinstance(value, BlockPtr):
        return Items(tuple(Num(size, type=IntType.CONSTANT, const=True) for size in shape))
    if node.attr == "T" and shape is not None and len(shape) == 2:
        return operators.rearrange(machine, node, machine.as_number(value), [1, 0])
    return machine.opaque(node, None, [value])


def _index(machine: Machine, node: ast.Subscript, value: Value) -> Value:
    entries = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    is_new = [isinstance(entry, ast.Constant) and entry.value is None for entry in entries]
    is_whole = [isinstance(entry, ast.Slice) and not (entry.lower or entry.upper or entry.step) for entry in entries]
    if isinstance(value, Num) and all(a or b for a, b in zip(is_new, is_whole, strict=True)):
        order: list[int | None] = list(range(len(value.shape or ())))
        for position in (position for position, new in enumerate(is_new) if new):
            order.insert(position, None)
        return operators.rearrange(machine, node, value, order)
    key = evaluate(machine, node.slice)
    index = literal(key)
    if isinstance(value, Items) and isinstance(index, int) and -len(value.items) <= index < len(value.items):
        return value.items[index]
    return item_of(machine, node, value, key)


def item_of(machine: Machine, node: ast.expr | None, container: Value, key: Value) -> Num:
    """One entry of a tuple that was passed as an argument, or of something unknown."""
    whole = container.poly.symbol if isinstance(container, Num) else None
    is_argument = isinstance(whole, Param) or is_op(whole, Ops.ITEM)
    if isinstance(container, Num) and isinstance(key, Num) and is_argument and key.shape == ():
        item = Op(Ops.ITEM, (container.poly, key.poly))
        return Num(item.poly, type=item.type, const=container.const and key.const)
    items = container.items if isinstance(container, Items) else ()
    shapes = {item.shape if isinstance(item, Num) else None for item in items}
    is_one_item = isinstance(key, Num) and key.shape == () and len(shapes) == 1
    return machine.opaque(node, shapes.pop() if is_one_item else None, [container, key])


def _boolean(machine: Machine, node: ast.BoolOp, operands: list[ast.expr]) -> Value:
    """Operands that are known at compile time cut the evaluation short; the others do not."""
    first = evaluate(machine, operands[0])
    if len(operands) == 1:
        return first
    is_and = isinstance(node.op, ast.And)
    left = machine.as_number(first, operands[0])
    settled = decide(left.poly, machine.guards) if left.const else None
    if settled is not None and settled != is_and:
        machine.trace.unreachable += [(machine.point.frame, operand) for operand in operands[1:]]
        return left
    with machine.assuming(left.poly if left.const else ONE, is_and or not left.const):
        rest = _boolean(machine, node, operands[1:])
    return (
        rest
        if settled is not None
        else distribute(machine, node, [first, rest], lambda a, b: _logic(machine, node, a, b))
    )


def _logic(machine: Machine, node: ast.BoolOp, a: Value, b: Value) -> Value:
    name = FROM_SYNTAX[type(node.op)]
    return operators.binary(machine, node, name, machine.as_number(a), machine.as_number(b))


def _conditional(machine: Machine, node: ast.IfExp) -> Value:
    condition, taken = decide_test(machine, node.test)
    if taken is not None:
        machine.trace.unreachable.append((machine.point.frame, node.orelse if taken else node.body))
        return evaluate(machine, node.body if taken else node.orelse)
    with machine.assuming(condition, True):
        first = evaluate(machine, node.body)
    with machine.assuming(condition, False):
        second = evaluate(machine, node.orelse)
    return join(machine, Meeting(condition, node), first, second)


def _call(machine: Machine, node: ast.Call) -> Value:
    call = Call(machine, node, "", [], {}, {})
    callee: Value | None = None
    if isinstance(node.func, ast.Attribute):
        owner = evaluate(machine, node.func.value)
        if isinstance(owner, TypeOf):
            return machine.opaque(node, (), [], const=True)
        if isinstance(owner, Reference):
            callee = Reference(owner.module, (*owner.parts, node.func.attr))
        else:
            call.name, call.positional, call.nodes = node.func.attr, [owner], {0: node.func.value}
    else:
        callee = evaluate(machine, node.func)
    _evaluate_arguments(call)
    if callee is None:
        return call_language(call)
    meanings = callee.module.resolve(callee.parts) if isinstance(callee, Reference) else ()
    externals = [meaning.name for meaning in meanings if isinstance(meaning, External)]
    functions = [meaning for meaning in meanings if isinstance(meaning, Function)]
    if isinstance(callee, Reference) and not meanings and callee.parts[0] in _PYTHON_BUILTINS:
        return _python_builtin(call, callee.parts[0])
    if len(functions) == 1 and len(meanings) == 1 and functions[0].jit_decorator is not None:
        return _helper(call, functions[0])
    names = {name.rpartition(".")[2] for name in externals}
    if any(map(touches_memory, functions)) or (len(names) > 1 and names & POINTER_API):
        raise machine.refusal(unsupported.UNKNOWN_CODE, node, "which definition of this helper runs is not known")
    if externals and externals[0].startswith("triton."):
        path, _, call.name = externals[0].rpartition(".")
        has_row = call.name in OPERATIONS and call.operation.rule == "lanewise"  # libdevice's `max` is no reduction
        return call.lanewise() if path.endswith(("libdevice", ".math")) and not has_row else call_language(call)
    return machine.trace.model_call(call) or _unread_function(call, is_readable=bool(functions) and not externals)


def _evaluate_arguments(call: Call) -> None:
    machine = call.machine
    for argument in call.node.args:
        if not isinstance(argument, ast.Starred):
            call.nodes[len(call.positional)] = argument
            call.positional.append(evaluate(machine, argument))
        elif isinstance(items := evaluate(machine, argument.value), Items):
            call.positional += items.items
        else:
            raise machine.refusal(unsupported.UNKNOWN_CODE, argument, "these arguments cannot be counted")
    for keyword in call.node.keywords:
        if keyword.arg is None:
            raise machine.refusal(unsupported.UNKNOWN_CODE, keyword, "these arguments cannot be counted")
        call.nodes[keyword.arg] = keyword.value
        call.keywords[keyword.arg] = evaluate(machine, keyword.value)


def _python_builtin(call: Call, name: str) -> Value:
    if name in ("min", "max", "print"):
        call.name = "device_print" if name == "print" else f"builtin_{name}"
        return call_language(call)
    first = call.positional[0] if call.positional else None
    if name == "len" and isinstance(first, Items):
        return integer(len(first.items))
    return call.unknown((), const=True, dtype={"float": SOME_FLOAT, "int": INT32}.get(name))


def _helper(call: Call, function: Function) -> Value:
    if (modelled := call.machine.trace.model_call(call, function)) is not None:
        return modelled
    parameters = [parameter.arg for parameter in function.parameters]
    if function.node.args.vararg or len(call.positional) > len(parameters):
        raise call.machine.refusal(unsupported.UNKNOWN_CODE, call.node, "these arguments cannot be counted")
    return call.machine.call_helper(call.machine, function, call.node, call.bind(parameters))


def _unread_function(call: Call, is_readable: bool) -> Value:
    """A function that is not followed. It must not be handed a pointer, unless its source shows no access."""
    arguments = [leaf for value in call.arguments for leaf in leaves(value)]
    if not is_readable and may_hold_pointer(call.machine, call.arguments):
        message = "this function's source was not found, and it may be given a pointer"
        raise call.machine.refusal(unsupported.UNKNOWN_CODE, call.node, message)
    # Most such functions work lane by lane. If this one does not, the port fails to compile; it cannot go wrong.
    result = call.unknown(call.lanewise().shape, const=bool(arguments) and all(number.const for number in arguments))
    statement = call.machine.point.statement
    if isinstance(statement, ast.Expr) and statement.value is call.node:
        call.record_effect("call", result)
    return result
