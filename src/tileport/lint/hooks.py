"""The host functions that run before each launch of a kernel, and what they make sure of."""

import ast
import itertools
import re
from collections.abc import Iterator

from tileport.analysis.descriptors import DescriptorTrace, element_size
from tileport.analysis.host.facts import Facts, Known
from tileport.analysis.host.launches import from_heuristics
from tileport.analysis.host.scope import Scope
from tileport.analysis.operators import apply
from tileport.ir.atoms import Guard, Guards, Op, deep_atoms, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.values import implied
from tileport.lint.support import support_name
from tileport.source.kernels import calls
from tileport.source.modules import Function, Module
from tileport.source.nodes import dotted_parts, global_statements


def launch_hooks(kernel: Function) -> list[tuple[Function, bool]]:
    """Host functions that are given the arguments before each launch, and whether `convert` attached each."""
    module, found = kernel.module, [(hook, True) for hook in _given_to_launcher(kernel, 0)]
    has_own = re.search(rf"\b{kernel.name}(\.fn)*\.add_pre_run_hook", module.source.text)
    for call in calls(module.source.tree) if has_own else ():
        parts = dotted_parts(call.func) or [""]
        if parts[0] == kernel.name and parts[-1] == "add_pre_run_hook" and call.args:
            found += [(hook, False) for hook in functions_named(module, call.args[0])]
    return found


def describers(kernel: Function) -> list[Function]:
    """The host function that lays out the descriptors of a `--host` port."""
    return _given_to_launcher(kernel, 1)


def _given_to_launcher(kernel: Function, position: int) -> list[Function]:
    """A port is wrapped by a decorator, or by an assignment below it. The first release's took no kernel."""
    module, found = kernel.module, list[Function]()
    assigned = [
        statement.value
        for statement in global_statements(module.source.tree.body)
        if isinstance(statement, ast.Assign) and (dotted_parts(statement.targets[0]) or [""])[0] == kernel.name
    ]
    for node in [*kernel.node.decorator_list, *assigned]:
        for call in (inner for inner in ast.walk(node) if isinstance(inner, ast.Call)):
            names = {support_name(function) for function in functions_named(module, call.func)}
            given = call.args[1:] if names & {"_checked", "_hosted"} else call.args * ("_before_launch" in names)
            found += [function for one in given[position : position + 1] for function in functions_named(module, one)]
    return found


def functions_named(module: Module, node: ast.expr) -> list[Function]:
    return [meaning for meaning in module.resolve_node(node) if isinstance(meaning, Function)]


def facts_of_every_launch(trace: DescriptorTrace) -> Facts:
    """From the kernel's own assertions and from its hooks."""
    kernel = trace.kernel.function
    known: list[Known] = list(trace.promises)
    hooks = launch_hooks(kernel)
    for hook, is_generated in hooks:  # the launcher passes arguments by name, and Triton by position
        declared = [p.name for p in trace.parameters] if is_generated else [own.arg for own in hook.parameters]
        names = {name: given.poly for name, given in zip(declared, trace.parameters, strict=False)}
        CheckScope(hook.module, names, known, depth=1).run(hook.node.body)
    own = {parameter.name: parameter.poly for parameter in trace.parameters}
    for name, condition in (
        rule for rule in from_heuristics(kernel, own).items() if rule[0] in own
    ):  # a switch, perhaps
        known += [((Guard(own[name], True),), guard) for guard in implied(Guard(condition, True))]
    known = [(_unless_unused(where, guard), guard) for where, guard in known]
    flags: dict[Guard, list[Guard]] = {}
    for test, flag in _flags(trace):
        flags.setdefault(test, []).append(flag)
    for where, guard in list(known) if flags else ():
        known += [(spelling, guard) for spelling in itertools.product(*(flags.get(one, [one]) for one in where))]
    return Facts(known, is_complete=any(is_generated for _, is_generated in hooks))


def _unless_unused(where: Guards, checked: Guard) -> Guards:
    """The simple guards, less that an argument of the check is not None: the kernel cannot use one that is."""
    given = {Guard(Op(Ops.IS_NONE, (atom.poly,)).poly, False) for atom in deep_atoms(checked.condition)}
    return tuple(one for one in implied(*where) if len(implied(one)) == 1 and one not in given)


def _flags(trace: DescriptorTrace) -> Iterator[tuple[Guard, Guard]]:
    """Tests of the arguments, each with the value of a constexpr that the launcher gives only where the test holds."""
    names = {parameter.name: parameter.poly for parameter in trace.parameters}
    for function in describers(trace.kernel.function):
        table = getattr(function.node.body[-1], "value", None)
        for key, node in zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ():
            if isinstance(key, ast.Constant) and key.value in names and isinstance(node, ast.Compare | ast.BoolOp):
                test, flag = Scope(function.module, dict(names)).value(node), names[str(key.value)]
                for holds in (True, False):
                    yield from ((guard, Guard(flag, holds)) for guard in implied(Guard(test, holds)))


class CheckScope(Scope):
    """It also knows the support functions of a generated launch check."""

    def inline(self, function: Function, node: ast.Call) -> Poly | None:
        if (name := support_name(function)) is None:
            return super().inline(function, node)
        for condition in self._checked_by(name, node):
            self.require(condition)
        return None

    def _checked_by(self, name: str, node: ast.Call) -> Iterator[Poly]:
        """The conditions that a function of a generated launch check enforces."""
        if name in ("_require", "_require_block") and node.args:
            for condition in map(self.value, _one_by_one(node.args[0])):
                yield condition
                test = condition.symbol
                if is_op(test, Ops.LE) and "must cover" in ast.unparse(node):  # a block, so a power of two
                    size = test.operands[1].common_factor(lambda atom: is_op(atom, Ops.ELEMENT_SIZE))
                    yield apply(Ops.EQ, Op(Ops.MOD, (test.operands[1], Poly.of(16))).poly, ZERO)
                    yield Op(Ops.FILLS_A_ROW, (test.operands[1].divmod(size)[0],)).poly
        # All but `_check_aligned` are of the first release.
        table = next((argument for argument in node.args if isinstance(argument, ast.Dict)), None)
        limits = {keyword.arg: self.value(keyword.value) for keyword in node.keywords}
        size = element_size(self.value(node.args[1])) if node.args[1:] else ONE
        for value in map(self.value, table.values if table else []):
            if name in ("_check_aligned", "_check_blocks"):  # a block is a power of two
                yield apply(Ops.EQ, Op(Ops.MOD, (value * size, Poly.of(16))).poly, ZERO)
                yield Op(Ops.FILLS_A_ROW, (value,)).poly
            elif name == "_check_integers":
                yield from [apply(Ops.EQ, value, limits["equal_to"])] if "equal_to" in limits else []
                yield from [Op(Ops.LE, (limits["at_least"], value)).poly] if "at_least" in limits else []
                yield from [Op(Ops.FITS_INT32, (value,)).poly] if "below" in limits else []


def _one_by_one(test: ast.expr) -> Iterator[ast.expr]:
    """The test, and what it says of each number in `min(...) >= n`, `size * min(...) >= n` or `max(...) < n`."""
    yield test
    match test:
        case ast.BoolOp(op=ast.And(), values=parts):
            yield from (one for part in parts for one in _one_by_one(part))
        case (
            ast.Compare(left=ast.Call(func=ast.Name(id="min"), args=each), ops=[ast.GtE()])
            | ast.Compare(left=ast.Call(func=ast.Name(id="max"), args=each), ops=[ast.Lt()])
        ):
            yield from (ast.Compare(one, test.ops, test.comparators) for one in each)
        case ast.Compare(
            left=ast.BinOp(size, ast.Mult(), ast.Call(func=ast.Name(id="min"), args=each)), ops=[ast.GtE()]
        ):
            yield from (ast.Compare(ast.BinOp(size, ast.Mult(), one), test.ops, test.comparators) for one in each)
