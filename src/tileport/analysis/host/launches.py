"""What a kernel's launch sites and autotune configs say about its arguments."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from tileport.analysis.host.facts import Facts, constant_of, symbol
from tileport.analysis.host.scope import Scope
from tileport.analysis.host.tensors import Stride, Tensors
from tileport.ir.atoms import Constant, Guard, Op, is_op, lone, rewrite
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.source.files import Location
from tileport.source.kernels import calls
from tileport.source.launches import LaunchSite, launches_elsewhere, possible_launches
from tileport.source.modules import Function, Variable
from tileport.source.nodes import bound_arguments, called_name, dotted_parts


@dataclass(frozen=True, eq=False)
class Launch:
    """What one launch site passes."""

    location: Location
    facts: Facts
    strides: dict[str, Stride]  # by parameter
    names: dict[Poly, list[str]]  # what the host calls its values


def facts_of_each_launch(kernel: Function) -> list[Facts]:
    """Those in its own module."""
    return [_read(site).facts for site in possible_launches(kernel)]


@lru_cache(maxsize=4)
def launches_of(kernel: Function) -> list[Launch]:
    """Those in its own module, or failing that in the rest of its package."""
    return [_read(site) for site in possible_launches(kernel) or launches_elsewhere(kernel)]


def _read(site: LaunchSite) -> Launch:
    kernel, scope = site.kernel, Scope(site.module, {})
    scope.run(site.owner.body if site.owner else site.module.source.tree.body, until=site.call)
    is_plain = all(keyword.arg for keyword in site.call.keywords) and len(kernel.decorators) == 1
    nodes = kernel.defaults if is_plain else {}  # a decorator or a `**` may give any of them another value
    given = {name: Scope(kernel.module, {}).value(node) for name, node in nodes.items()}
    keywords = {keyword.arg: scope.value(keyword.value) for keyword in site.call.keywords if keyword.arg}
    values = [scope.value(node) for node in site.call.args]
    tensors = Tensors(scope.known)
    given |= _by_position(site, values, tensors) | keywords
    given |= from_heuristics(kernel, given)

    def plain(guard: Guard) -> Guard:
        return Guard(tensors.simplify(guard.condition), guard.holds)

    known = [(tuple(map(plain, where)), plain(guard)) for where, guard in scope.known]
    dtypes = {tensors.simplify(tensor): dtype for tensor, dtype in scope.dtypes.items()}
    facts = Facts(known, {name: tensors.simplify(value) for name, value in given.items()}, dtypes)
    strides = {name: stride for name, value in given.items() if (stride := tensors.as_stride(value)) is not None}
    names: dict[Poly, list[str]] = {}
    for name, value in (*scope.names.items(), *given.items()):
        names.setdefault(tensors.simplify(value), []).append(name)
    return Launch(site.location, facts, strides, names)


def _by_position(site: LaunchSite, values: list[Poly], tensors: Tensors) -> dict[str, Poly]:
    """A star of unknown length takes the parameters that are left. Among several, only the two ends can be counted."""
    names = [parameter.arg for parameter in site.kernel.parameters]
    values = [item for value in values for item in tensors.spread(value)]
    stars = {at: star.operands[0] for at, value in enumerate(values) if is_op(star := value.symbol, Ops.STARRED)}
    if not stars or (count := _positional_count(site)) is None or count < len(values):
        return dict(zip(names, values[: min(stars, default=None)], strict=False))
    each, rest = divmod(count - len(values) + len(stars), len(stars))
    shapes = {tensors.shape_behind(star) for star in stars.values()}
    if not rest and len(shapes) == 1:
        tensors.ranks[shapes.pop()] = each
        return dict(zip(names, (item for value in values for item in tensors.spread(value)), strict=False))
    before, middle, after = values[: min(stars)], values[min(stars) : max(stars) + 1], values[max(stars) + 1 :]
    are_strides = all(is_op(star.symbol, Ops.STRIDE) for star in stars.values()) and all(
        is_op(value.symbol, Ops.STARRED) or tensors.as_stride(value) for value in middle
    )
    between = [
        Op(Ops.ITEM, (Op(Ops.STRIDE, (symbol(name),)).poly, symbol(name))).poly if are_strides else symbol(name)
        for name in names[len(before) : count - len(after)]
    ]
    return dict(zip(names, [*before, *between, *after], strict=False))


def _positional_count(site: LaunchSite) -> int | None:
    """Up to the first parameter that gets its value in another way."""
    kernel, keywords = site.kernel, {keyword.arg for keyword in site.call.keywords}
    may_be_filled_in = None in keywords or len(kernel.decorators) > 1
    trailing = [
        parameter.arg in keywords
        or parameter.arg in kernel.defaults
        or (may_be_filled_in and "constexpr" in ast.unparse(parameter) and "stride" not in parameter.arg)
        for parameter in kernel.parameters
    ]
    count = trailing.index(True) if any(trailing) else len(trailing)
    return count if all(trailing[count:]) else None


def from_heuristics(kernel: Function, given: dict[str, Poly]) -> dict[str, Poly]:
    """What they make of these arguments."""
    table, found = symbol("the arguments"), {}

    def looked_up(atom: Symbol) -> Poly | None:
        key = lone(atom.operands[1], Constant) if is_op(atom, Ops.ITEM) and atom.operands[0] == table else None
        return given.get(str(key.value), symbol(f"argument {key.value}")) if key is not None else None

    decorators = (node for node in kernel.decorators if isinstance(node, ast.Call))
    given_rules = (bound_arguments(node, ["values"]) for node in decorators if called_name(node) == "heuristics")
    for rules in (arguments.get("values") for arguments in given_rules):
        for key, rule in zip(rules.keys, rules.values, strict=True) if isinstance(rules, ast.Dict) else ():
            if isinstance(key, ast.Constant) and isinstance(rule, ast.Lambda) and rule.args.args:
                value = Scope(kernel.module, {rule.args.args[0].arg: table}).value(rule.body)
                found[str(key.value)] = rewrite(value, looked_up)
            elif isinstance(key, ast.Constant) and isinstance(rule, ast.Name):
                value = Scope(kernel.module, {"": table}).value(ast.Call(rule, [ast.Name("")], []))
                found[str(key.value)] = rewrite(value, looked_up)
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
    for decorator in kernel.decorators:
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
