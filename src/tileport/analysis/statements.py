"""Interpreting statements: assignments, branches, loops, returns and calls of helpers."""

import ast
import dataclasses
from collections.abc import Callable

from tileport.analysis.constexprs import Fixable, fixable_parameters, is_constexpr
from tileport.analysis.expressions import combine, condition_of, decide_test, evaluate, item_of, refuse_hidden_accesses
from tileport.analysis.joins import Meeting, join
from tileport.analysis.loops import Carried
from tileport.analysis.machine import Machine
from tileport.analysis.operators import apply
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Defined, Guard, Guards, Kind, Op, Param, atoms, is_const
from tileport.ir.dtypes import INT32, IntType, at_run_time, promoted
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Block, Evaluated, Fixed, Frame, Names, Trace, Unsure
from tileport.ir.values import Choice, Items, Num, Value, constant, implied, integer, leaves, settle
from tileport.source.modules import TL, Function, Module, Variable
from tileport.source.nodes import bound_names, global_statements

MAX_HELPER_DEPTH = 16


def trace_kernel(kernel: Function, trace: Trace | None = None, fixed: Fixed = ()) -> Trace:
    """Raises Refusal where an access could be hidden from the analysis."""
    trace = trace or Trace(Frame(kernel))
    machine = Machine(trace, _call_helper)
    if kernel.node.args.vararg or kernel.node.args.kwarg:
        raise Refusal(unsupported.UNKNOWN_CODE, "its arguments cannot be counted")
    for position, parameter in enumerate(kernel.parameters):
        annotation = _spelled_out(kernel.module, parameter.annotation) if parameter.annotation else ""
        atom = Param(parameter.arg, position, is_constexpr(kernel.module, parameter.annotation), annotation)
        trace.parameters.append(atom)
        dtype = None if atom.is_pointer else atom.dtype
        machine.names[parameter.arg] = Num(atom.poly, type=atom.type, const=atom.const, dtype=dtype)
    kinds = fixable_parameters(kernel) if fixed else {}
    trace.fixed += [(name, value) for name, value in fixed if kinds.get(name, Fixable.NO).allows(value)]
    machine.names.update({name: constant(value) for name, value in trace.fixed})
    trace.kernel.body = Block(trace.kernel, kernel.node.body, None)
    try:
        _run(machine, trace.kernel.body)
    except Refusal as refusal:
        trace.stopped_under += machine.guards if refusal.location else ()
        raise
    return trace


def _spelled_out(module: Module, annotation: ast.expr) -> str:
    """With an alias replaced by what it stands for."""
    values = [meaning.value for meaning in module.resolve_node(annotation) if isinstance(meaning, Variable)]
    return ast.unparse(values[0] if values and values[0] else annotation)


def _run(machine: Machine, block: Block) -> Block:
    block.points.clear()
    block.returns = False
    for index in range(len(block.statements) + 1):
        block.points.append(machine.arrive(block, index))
        if block.returns:
            machine.trace.unreachable += [(block.frame, statement) for statement in block.statements[index:]]
            break
        if (statement := machine.point.statement) is not None:
            block.returns = _execute(machine, statement)
    return block


def _execute(machine: Machine, statement: ast.stmt) -> bool:
    """Whether every path through the statement returns."""
    if isinstance(statement, ast.Assign):
        value = evaluate(machine, statement.value)
        for target in statement.targets:
            _assign(machine, target, value)
    elif isinstance(statement, ast.AnnAssign) and statement.value is not None:
        stays_const = is_constexpr(machine.point.frame.function.module, statement.annotation)
        _assign(machine, statement.target, evaluate(machine, statement.value), stays_const)
    elif isinstance(statement, ast.AugAssign):
        left, right = evaluate(machine, statement.target), evaluate(machine, statement.value)
        # The target stands in for a node here; only the name itself holds the result.
        _assign(machine, statement.target, combine(machine, statement.target, statement.op, left, right))
    elif isinstance(statement, ast.Expr):
        evaluate(machine, statement.value)
    elif isinstance(statement, ast.Assert):
        condition_of(machine, statement.test)
    elif isinstance(statement, ast.Return):
        value = evaluate(machine, statement.value) if statement.value else constant(None)
        machine.returned.append((machine.guards, value))
        return True
    elif isinstance(statement, ast.If):
        return _branch(machine, statement)
    elif isinstance(statement, ast.For | ast.While) and not statement.orelse:
        _loop(machine, statement)
    elif not isinstance(statement, ast.Pass):
        refuse_hidden_accesses(machine, statement)
        raise machine.refusal(unsupported.UNKNOWN_CODE, statement, "this kind of statement is not followed")
    return False


def _assign(machine: Machine, target: ast.expr, value: Value, stays_const: bool = False) -> None:
    if isinstance(target, ast.Name):
        if isinstance(value, Num) and value.const and not stays_const:  # Triton makes it a run-time scalar
            value = dataclasses.replace(value, const=False, type=at_run_time(value.poly.constant))
        machine.assign(target.id, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for position, element in enumerate(target.elts):
            _assign(machine, element, _unpack(machine, value, position, len(target.elts)))
    else:
        raise machine.refusal(unsupported.UNKNOWN_CODE, target, "this kind of assignment is not followed")


def _unpack(machine: Machine, value: Value, position: int, count: int) -> Value:
    if isinstance(value, Items) and len(value.items) == count:
        return value.items[position]
    if isinstance(value, Choice):
        first, second = (_unpack(machine, side, position, count) for side in (value.then, value.otherwise))
        return join(machine, Meeting(value.condition), first, second)
    return item_of(machine, None, value, integer(position))


def _branch(machine: Machine, statement: ast.If) -> bool:
    point = machine.point
    condition, taken = decide_test(machine, statement.test)
    names, guards = machine.names, machine.guards
    arms = point.arms
    outcomes: list[tuple[Names, Guards]] = []
    unsure: Unsure = {}
    for holds, statements in ((True, statement.body), (False, statement.orelse)):
        if taken not in (None, holds):
            machine.trace.unreachable += [(point.frame, skipped) for skipped in statements]
            continue
        machine.names, machine.unsure = dict(names), point.unsure
        machine.guards = guards + (implied(Guard(condition, holds)) if taken is None else ())
        arms.append(_run(machine, Block(point.frame, statements, point, condition)))
        if not arms[-1].returns:
            outcomes.append((machine.names, machine.guards))
            unsure |= {name: unsure.get(name, needed) | needed for name, needed in machine.unsure.items()}
    machine.point, machine.unsure = point, unsure
    # A name that only one arm sets exists only where that arm has run.
    for arm_names, arm_guards in outcomes:
        for name in arm_names.keys() - names.keys():
            if len(outcomes) == 1 or any(name not in other for other, _ in outcomes):
                unsure[name] = unsure.get(name, frozenset()).union(arm_guards[len(guards) :])
    if len(outcomes) == 1:
        machine.names, machine.guards = outcomes[0]
    elif outcomes:
        (first, first_guards), (second, second_guards) = outcomes
        meeting = Meeting(condition, arms=(arms[0], arms[1]))
        machine.guards = guards
        machine.names = {**first, **second}
        for name in (name for name in first if name in second):
            a, b = settle(first[name], first_guards), settle(second[name], second_guards)
            machine.names[name] = first[name] if first[name] is second[name] else join(machine, meeting, a, b, name)
    return not outcomes


def _loop(machine: Machine, statement: ast.For | ast.While) -> None:
    point, guards = machine.point, machine.guards
    bounds = _range(machine, statement) if isinstance(statement, ast.For) else None
    before = dict(machine.names)
    counter = bound_names(statement)
    assigned = dict.fromkeys(name for inner in global_statements(statement.body) for name in bound_names(inner))
    carried = [Carried.guess(name, before[name]) for name in assigned if name in before and name not in counter]
    mark, returned = machine.trace.mark(), len(machine.returned)
    while True:
        machine.point, machine.guards, machine.names, machine.unsure = point, guards, dict(before), point.unsure
        clock = machine.tick()
        body = Block(point.frame, statement.body, point, is_loop=True)
        so_far, in_all = _count_passes(machine, statement, body, bounds)
        unset = [name for name in assigned if name not in machine.names and bounds and bounds[0].const]
        earlier = {name: machine.opaque(None, None, []) for name in unset}  # unrolled, a pass reads the last one's
        machine.names.update(earlier)
        machine.names.update({variable.name: variable.enter(machine, clock, so_far) for variable in carried})
        if isinstance(statement, ast.While):
            machine.arrive(body, 0)
            machine.guards += implied(Guard(condition_of(machine, statement.test).poly, True))
        _run(machine, body)
        ends = {name: settle(value, machine.guards) for name, value in machine.names.items()}
        verdicts = [variable.confirm(ends[variable.name], clock, in_all is not None) for variable in carried]
        if all(verdicts):
            break
        machine.trace.rewind(mark)
        del machine.returned[returned:]
    machine.point, machine.guards, machine.names, machine.unsure = point, guards, dict(before), point.unsure
    for name, value in earlier.items():
        value.inputs += leaves(ends[name])
    for name in (name for name in (*counter, *assigned) if name in ends):
        last = ends[name]
        machine.names[name] = machine.opaque(None, last.shape if isinstance(last, Num) else None, [last])
    for variable in carried:
        machine.names[variable.name] = variable.leave(machine, ends[variable.name], point, body, in_all or so_far)


def _range(machine: Machine, statement: ast.For) -> list[Num]:
    call = statement.iter
    if isinstance(call, ast.Call) and isinstance(statement.target, ast.Name) and 1 <= len(call.args) <= 3:
        name = machine.point.frame.function.module.external_name(call.func) or ast.unparse(call.func)
        if name in ("range", TL + "range", TL + "static_range"):
            given = dict(zip(("arg1", "arg2", "step"), call.args, strict=False))
            given.update({keyword.arg or "": keyword.value for keyword in call.keywords})
            values = {key: condition_of(machine, node) for key, node in given.items()}
            start, stop = (values["arg1"], values["arg2"]) if "arg2" in values else (integer(0), values["arg1"])
            bounds = [start, stop, values.get("step", integer(1))]
            machine.trace.arithmetic += [atom for bound in bounds for atom in atoms(bound.poly)]
            machine.trace.factors += [atom for bound in bounds for atom in atoms(bound.poly)]
            return [dataclasses.replace(bound, const=name.endswith("static_range")) for bound in bounds]
    raise machine.refusal(unsupported.UNKNOWN_CODE, call, "only loops over a range are followed")


_Distance = Callable[[Poly], Poly]


def _count_passes(
    machine: Machine, statement: ast.For | ast.While, body: Block, bounds: list[Num] | None
) -> tuple[_Distance, _Distance | None]:
    """How far a fixed step has gone at the top of a pass, and after the last pass where that can be said."""
    if bounds is None:
        count = machine.define(Kind.JOIN, (), None, label="passes", dtype=INT32)
        count.definition.alternatives += [((), ZERO), ((), count.poly + 1)]
        count.definition.updates += [(machine.point, ZERO), (body, count.poly + 1)]
        body.iteration = count
        return (lambda step: step * count.poly,) * 2
    assert isinstance(statement, ast.For) and isinstance(statement.target, ast.Name)
    start, stop, stride = (bound.poly for bound in bounds)
    counted_in, const = promoted(IntType.INT32, *(bound.type for bound in bounds)), bounds[0].const
    details = {"operands": (start, stop, stride), "type": counted_in, "const": const}
    index: Defined = machine.define(Kind.ITERATION, (), None, **details)
    body.iteration = index
    machine.assign(statement.target.id, Num(index.poly, type=index.type, const=const))

    def so_far(step: Poly) -> Poly:
        ratio = step.exact_quotient(stride)
        return step * apply(Ops.DIV, index.poly - start, stride) if ratio is None else ratio * (index.poly - start)

    signs = {coefficient > 0 for coefficient in stride.terms.values()}
    if len(signs) != 1:
        return so_far, None
    direction = ONE if signs == {True} else -ONE
    if stride.constant is None and is_const(stride):  # a constexpr may have either sign
        direction = Op(Ops.SELECT, (apply(Ops.LT, stride, ZERO), -ONE, ONE)).poly
    passes = apply(Ops.MAX, apply(Ops.CDIV, (stop - start) * direction, stride * direction), ZERO)
    return so_far, lambda step: step * passes


def _call_helper(machine: Machine, function: Function, call: ast.Call, arguments: Names) -> Value:
    site, names, guards, returned = machine.point, machine.names, machine.guards, machine.returned
    if len(list(site.frame.callers())) > MAX_HELPER_DEPTH:
        raise machine.refusal(unsupported.TOO_COMPLEX, call, f"helpers nest more than {MAX_HELPER_DEPTH} deep")
    frame = Frame(function, call, site, guards)
    frame.body = Block(frame, function.node.body, site)
    machine.trace.helpers.append(frame)
    machine.names, machine.returned, machine.unsure = {}, [], {}
    machine.arrive(frame.body, 0)
    defaults = {name: evaluate(machine, node) for name, node in function.defaults.items() if name not in arguments}
    machine.names = {**defaults, **arguments}
    if not _run(machine, frame.body).returns:
        machine.returned.append((machine.guards, constant(None)))
    outcomes = machine.returned
    machine.point, machine.names, machine.guards, machine.returned = site, names, guards, returned
    machine.unsure = site.unsure
    result = outcomes[-1][1]
    for taken, value in reversed(outcomes[:-1]):
        result = join(machine, Meeting(_conjunction(taken[len(guards) :]), call), value, result)
    if guards == site.guards:
        machine.trace.results.append(Evaluated(call, site, result))
    return result


def _conjunction(guards: Guards) -> Poly:
    tests = [guard.condition if guard.holds else Op(Ops.NOT, (guard.condition,)).poly for guard in guards]
    total = tests[0] if tests else ONE
    for test in tests[1:]:
        total = Op(Ops.AND, (total, test)).poly
    return total
