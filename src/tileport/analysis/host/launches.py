"""What a kernel's launch sites and autotune configs say about its arguments."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from tileport.analysis.host.facts import Facts, constant_of
from tileport.analysis.host.operations import last_size
from tileport.analysis.host.scope import Scope
from tileport.ir.atoms import Guard, Op, is_op, rewrite
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly, Symbol
from tileport.source.kernels import calls
from tileport.source.launches import possible_launches
from tileport.source.modules import Function, Variable, dotted_parts


def facts_of_each_launch(kernel: Function) -> list[Facts]:
    found = []
    for site in possible_launches(kernel):
        scope = Scope(kernel.module, {})
        scope.run(site.owner.body if site.owner else kernel.module.source.tree.body, until=site.call)
        is_plain = all(keyword.arg for keyword in site.call.keywords) and len(kernel.node.decorator_list) == 1
        nodes = kernel.defaults if is_plain else {}  # a decorator or a `**` may give any of them another value
        arguments = {name: scope.value(node) for name, node in nodes.items()}
        positional = [value for node in site.call.args for value in _spread(scope, node)]
        for parameter, value in zip(kernel.parameters, positional, strict=False):
            if value is None:  # the rest cannot be counted
                break
            arguments[parameter.arg] = value
        arguments |= {keyword.arg: scope.value(keyword.value) for keyword in site.call.keywords if keyword.arg}
        found.append(_simplified(scope, arguments))
    return found


@lru_cache(maxsize=32)
def tuned_values(kernel: Function, name: str) -> list[int | None]:
    """What the configs in the kernel's decorators give an argument, where they are written out in its module."""
    found: list[int | None] = []
    for root in _config_sources(kernel):
        loops = {
            loop.target.id: loop.iter.elts
            for loop in ast.walk(root)
            if isinstance(loop, ast.comprehension | ast.For)
            and isinstance(loop.target, ast.Name)
            and isinstance(loop.iter, ast.List | ast.Tuple)
        }
        for call in calls(root):
            if (dotted_parts(call.func) or [""])[-1] != "Config":
                continue
            for node in _entries(call, name):
                for value in loops.get(node.id, [node]) if isinstance(node, ast.Name) else [node]:
                    found.append(constant_of(kernel.module, value))
    return found


def _config_sources(kernel: Function) -> Iterator[ast.AST]:
    for decorator in kernel.node.decorator_list:
        yield decorator
        for node in (node for node in ast.walk(decorator) if isinstance(node, ast.Name)):
            for meaning in kernel.module.resolve([node.id]):
                if isinstance(meaning, Variable) and meaning.module is kernel.module and meaning.value is not None:
                    yield meaning.value
                elif isinstance(meaning, Function) and meaning.module is kernel.module:
                    yield meaning.node


def _entries(config: ast.Call, name: str) -> Iterator[ast.expr]:
    for table in [*config.args[:1], *(keyword.value for keyword in config.keywords if keyword.arg == "kwargs")]:
        if isinstance(table, ast.Dict):
            pairs = zip(table.keys, table.values, strict=True)
            yield from (value for key, value in pairs if isinstance(key, ast.Constant) and key.value == name)
        elif isinstance(table, ast.Call):
            yield from (keyword.value for keyword in table.keywords if keyword.arg == name)


def _spread(scope: Scope, node: ast.expr) -> list[Poly | None]:
    if not isinstance(node, ast.Starred):
        return [scope.value(node)]
    items = scope.value(node.value).symbol
    return list(items.operands) if is_op(items, Ops.TUPLE) else [None]


def _simplified(scope: Scope, arguments: dict[str, Poly]) -> Facts:
    """Say what can be said in terms of last sizes, since those are what people assert."""
    facts = [guard.condition.symbol for where, guard in scope.known if guard.holds and not where]
    contiguous = {atom.operands[0] for atom in facts if is_op(atom, Ops.IS_CONTIGUOUS)}
    equal: dict[Symbol | None, Poly] = {
        atom.operands[0].symbol: atom.operands[1]
        for atom in facts
        if is_op(atom, Ops.EQ) and is_op(atom.operands[0].symbol, Ops.ITEM) and atom.operands[1].symbol
    }

    def is_contiguous(tensor: Poly) -> bool:
        atom = tensor.symbol
        is_copy = is_op(atom, Ops.LIKE) and is_contiguous(atom.operands[0])
        return is_copy or tensor in contiguous or is_op(atom, Ops.FRESH, Ops.CONTIGUOUS)

    def plainer(atom: Symbol) -> Poly | None:
        if is_op(atom, Ops.NUMEL):
            return last_size(atom.operands[0]) * Op(Ops.ROWS, atom.operands).poly
        if is_op(atom, Ops.ITEM) and is_op(strides := atom.operands[0].symbol, Ops.STRIDE):
            tensor = strides.operands[0]
            if is_contiguous(tensor):  # an inner stride is 1, and is never asked to be aligned
                return ONE if atom.operands[1] == -ONE else last_size(tensor) * Op(Ops.ROWS, atom.operands).poly
        return None

    def simplify(poly: Poly) -> Poly:
        return rewrite(rewrite(rewrite(poly, plainer), equal.get), equal.get)

    def simplify_guard(guard: Guard) -> Guard:
        return Guard(simplify(guard.condition), guard.holds)

    known = [(tuple(map(simplify_guard, where)), simplify_guard(guard)) for where, guard in scope.known]
    dtypes = {simplify(tensor): dtype for tensor, dtype in scope.dtypes.items()}
    return Facts(known, {name: simplify(value) for name, value in arguments.items()}, dtypes)
