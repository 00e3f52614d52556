"""Walking a host function: what its names hold, and which conditions it has enforced."""

import ast
from dataclasses import dataclass, field

from tileport.analysis.host.facts import Known, constant_of, symbol
from tileport.analysis.host.operations import attribute_of, binary, chain, item_of, method_of
from tileport.analysis.operators import apply
from tileport.ir.atoms import Constant, Guard, Guards, Op, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.values import implied
from tileport.source.modules import Function, Module
from tileport.source.nodes import bound_names, child_blocks, global_statements

_FRESH_TENSORS = ("empty", "zeros", "ones", "full", "new_empty", "new_zeros", "new_ones", "new_full")
_MAX_DEPTH, _MAX_TEXT = 3, 2000


@dataclass
class Scope:
    """A tensor is an atom, and so is each of its sizes and strides. Operations on tensors are `Op`s of their own."""

    module: Module
    names: dict[str, Poly]
    known: list[Known] = field(default_factory=list)
    dtypes: dict[Poly, str] = field(default_factory=dict)
    guards: Guards = ()
    depth: int = 0

    def run(self, block: list[ast.stmt], until: ast.AST | None = None) -> bool:
        """Follow the statements, up to the one that holds a node. Whether that was reached."""
        for statement in block:
            if until is not None and any(node is until for node in ast.walk(statement)):
                self._enter(statement, until)
                return True
            self._execute(statement)
        return False

    def require(self, condition: Poly, holds: bool = True) -> None:
        self.known += [(self.guards, guard) for guard in implied(Guard(condition, holds))]

    def value(self, node: ast.expr) -> Poly:
        result = self._value(node)
        return result if result is not None and len(repr(result)) < _MAX_TEXT else self._unknown(node)

    def _enter(self, statement: ast.stmt, until: ast.AST) -> None:
        if isinstance(statement, ast.For | ast.While):
            self._forget(statement)
        for block in child_blocks(statement):
            if any(node is until for inner in block for node in ast.walk(inner)):
                if isinstance(statement, ast.If):
                    self.require(self.value(statement.test), block is statement.body)
                self.run(block, until)

    def _execute(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is not None:
            value = self.value(statement.value)
            for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                self._assign(target, value)
        elif isinstance(statement, ast.Assert):
            self.require(self.value(statement.test))
        elif isinstance(statement, ast.Expr):
            self.value(statement.value)
        elif isinstance(statement, ast.If):
            self._branch(statement)
        elif isinstance(statement, ast.With):
            self.run(statement.body)
        elif isinstance(statement, ast.For) and isinstance(statement.iter, ast.Tuple | ast.List):
            for item in statement.iter.elts:
                self._assign(statement.target, self.value(item))
                self.run(statement.body)
        else:
            self._forget(statement)

    def _assign(self, target: ast.expr, value: Poly) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = value
        elif isinstance(target, ast.Starred):
            self._assign(target.value, self._unknown(target))
        elif isinstance(target, ast.Tuple | ast.List) and (star := _only_star(value)) and not _has_star(target):
            items, at = star  # as in `B, T, H, K, V = *k.shape, v.shape[-1]`
            end = max(len(target.elts) - len(items) + at + 1, at)
            targets = [*target.elts[:at], ast.Tuple(target.elts[at:end]), *target.elts[end:]]
            for own, part in zip(targets, items, strict=False):
                self._assign(own, part)
        elif isinstance(target, ast.Tuple | ast.List):
            starred = next((i for i, item in enumerate(target.elts) if isinstance(item, ast.Starred)), None)
            for position, item in enumerate(target.elts):
                is_last = position == len(target.elts) - 1 and starred != position
                index = Poly.of(-1 if is_last else position)
                self._assign(item, item_of(value, index) if is_last or starred is None else self._unknown(item))
            if starred is None and is_op(sizes := value.symbol, Ops.SHAPE, Ops.STRIDE):
                self.require(apply(Ops.EQ, item_of(value, Poly.of(len(target.elts) - 1)), item_of(sizes.poly, -ONE)))

    def _branch(self, statement: ast.If) -> None:
        condition, before, outer = self.value(statement.test), self.names, self.guards
        survivors = []
        for holds, block in ((True, statement.body), (False, statement.orelse)):
            self.names, self.guards = dict(before), outer + implied(Guard(condition, holds))
            self.run(block)
            self.guards = outer
            if block and isinstance(block[-1], ast.Raise | ast.Return | ast.Continue):
                # A predicate or a checker that returns early has ruled nothing out for its caller.
                if self.depth == 0 or isinstance(block[-1], ast.Raise):
                    self.require(condition, not holds)
            else:
                survivors.append(self.names)
        self.names = dict(survivors[0] if survivors else before)
        for name, other in survivors[1].items() if len(survivors) == 2 else ():
            if self.names.setdefault(name, other) != other:
                self.names[name] = Op(Ops.SELECT, (condition, self.names[name], other)).poly

    def _forget(self, statement: ast.stmt) -> None:
        for inner in global_statements([statement]):
            if not isinstance(inner, ast.Import | ast.ImportFrom):
                self.names.update({name: symbol(f"{name} at {inner.lineno}") for name in bound_names(inner)})

    def _unknown(self, node: ast.expr) -> Poly:
        """The same text over the same values is the same unknown."""
        used = [self.names[name.id] for name in ast.walk(node) if isinstance(name, ast.Name) and name.id in self.names]
        return symbol(f"{ast.unparse(node)[:200]} of {hash(tuple(used))}" if used else ast.unparse(node))

    def _value(self, node: ast.expr) -> Poly | None:
        if isinstance(node, ast.Constant):
            return Poly.of(int(node.value)) if isinstance(node.value, int) else Constant(node.value).poly
        if isinstance(node, ast.Name) and node.id in self.names:
            return self.names[node.id]
        if isinstance(node, ast.Name | ast.Attribute) and (number := constant_of(self.module, node)) is not None:
            return Poly.of(number)
        if isinstance(node, ast.Attribute):
            return attribute_of(self.value(node.value), node.attr)
        if isinstance(node, ast.Starred):
            return Op(Ops.STARRED, (self.value(node.value),)).poly
        if isinstance(node, ast.Tuple | ast.List | ast.Set):
            return Op(Ops.TUPLE, tuple(map(self.value, node.elts))).poly
        if isinstance(node, ast.Subscript):
            return item_of(self.value(node.value), self.value(node.slice))
        if isinstance(node, ast.Slice):
            parts = (node.lower or ast.Constant(0), node.upper or ast.Constant(None), node.step or ast.Constant(1))
            return Op(Ops.SLICE, tuple(map(self.value, parts))).poly
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.Not):
            operand = self.value(node.operand)
            return -operand if isinstance(node.op, ast.USub) else Op(Ops.NOT, (operand,)).poly
        if isinstance(node, ast.BinOp):
            return binary(node.op, self.value(node.left), self.value(node.right))
        if isinstance(node, ast.BoolOp):
            return chain(
                Ops.AND if isinstance(node.op, ast.And) else Ops.OR, [self.value(operand) for operand in node.values]
            )
        if isinstance(node, ast.Compare):
            sides = [self.value(side) for side in (node.left, *node.comparators)]
            tests = [binary(test, *sides[i : i + 2]) or self._unknown(node) for i, test in enumerate(node.ops)]
            return chain(Ops.AND, tests)
        if isinstance(node, ast.IfExp):
            return Op(Ops.SELECT, tuple(map(self.value, (node.test, node.body, node.orelse)))).poly
        return self._call(node) if isinstance(node, ast.Call) else None

    def _call(self, node: ast.Call) -> Poly | None:
        meanings = self.module.resolve_node(node.func)
        if len(meanings) == 1 and isinstance(meanings[0], Function):
            return self.inline(meanings[0], node)
        name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        if name == "all" and node.args and isinstance(node.args[0], ast.GeneratorExp | ast.ListComp):
            return self._all(node.args[0])
        arguments = [self.value(argument) for argument in node.args]
        if name in ("cdiv", "min", "max") and len(arguments) == 2:
            return apply(Ops(name), arguments[0], arguments[1])
        if name in ("int", "bool", "next_power_of_2") and len(arguments) == 1:
            return Op(Ops(name), (arguments[0],)).poly if name == "next_power_of_2" else arguments[0]
        if name in ("TensorDescriptor", "from_tensor") and arguments:
            shape = (
                arguments[1] if name == "TensorDescriptor" and arguments[1:] else attribute_of(arguments[0], "shape")
            )
            return Op(Ops.DESCRIPTOR, (arguments[0], item_of(shape or ZERO, -ONE))).poly  # its tensor and last extent
        if not isinstance(node.func, ast.Attribute):
            return None
        if name in _FRESH_TENSORS or name.endswith("_like"):
            return self._new_tensor(node, name, arguments)
        return method_of(self.value(node.func.value), name, arguments)

    def _all(self, node: ast.GeneratorExp | ast.ListComp) -> Poly | None:
        loop = node.generators[0]
        if len(node.generators) > 1 or loop.ifs or not isinstance(loop.iter, ast.Tuple | ast.List):
            return None
        before, tests = dict(self.names), [ONE]
        for item in loop.iter.elts:
            self._assign(loop.target, self.value(item))
            tests.append(self.value(node.elt))
        self.names = before
        return chain(Ops.AND, tests)

    def _new_tensor(self, node: ast.Call, name: str, arguments: list[Poly]) -> Poly | None:
        if not arguments:
            return None
        origin = symbol(f"tensor at {node.lineno}:{node.col_offset}")
        if name.endswith("_like"):
            tensor = Op(Ops.LIKE, (arguments[0], origin)).poly
        else:
            is_spread = len(arguments) > 1 and not name.endswith("full")
            is_whole = is_op(arguments[0].symbol, Ops.TUPLE, Ops.SHAPE)
            sizes = arguments[0] if is_whole and not is_spread else Op(Ops.TUPLE, tuple(arguments)).poly
            tensor = Op(Ops.FRESH, (sizes, origin)).poly
        for keyword in node.keywords:
            if keyword.arg == "dtype" and (dtype := self.module.external_name(keyword.value) or "").startswith(
                "torch."
            ):
                self.dtypes[tensor] = dtype.removeprefix("torch.")
        return tensor

    def inline(self, function: Function, node: ast.Call) -> Poly | None:
        """What a call of one of the user's functions gives."""
        if self.depth >= _MAX_DEPTH or function.jit_decorator is not None:
            return None
        names = {p.arg: self.value(argument) for p, argument in zip(function.parameters, node.args, strict=False)}
        names |= {keyword.arg: self.value(keyword.value) for keyword in node.keywords if keyword.arg}
        inner = type(self)(function.module, {}, self.known, self.dtypes, self.guards, self.depth + 1)
        inner.names = {name: inner.value(default) for name, default in function.defaults.items()} | names
        return inner._result(function.node.body)

    def _result(self, block: list[ast.stmt]) -> Poly | None:
        """What a function returns. `if bad: return False` reads as `not bad and ...`."""
        tests: list[Poly] = []
        for statement in block:
            if isinstance(statement, ast.Return) and statement.value is not None:
                return chain(Ops.AND, [*tests, self.value(statement.value)])
            exits = [inner for inner in global_statements([statement]) if isinstance(inner, ast.Return)]
            if any(not isinstance(inner.value, ast.Constant) or inner.value.value is not False for inner in exits):
                return None
            if isinstance(statement, ast.If) and statement.body[-1] in exits:
                tests.append(Op(Ops.NOT, (self.value(statement.test),)).poly)
            self._execute(statement)
        return None


def _only_star(value: Poly) -> tuple[list[Poly], int] | None:
    """The items of a tuple, with what is behind its one star in the place of that, and this place."""
    items = list(value.symbol.operands) if is_op(value.symbol, Ops.TUPLE) else []
    stars = {at: star.operands[0] for at, item in enumerate(items) if is_op(star := item.symbol, Ops.STARRED)}
    return ([stars.get(at, item) for at, item in enumerate(items)], min(stars)) if len(stars) == 1 else None


def _has_star(target: ast.Tuple | ast.List) -> bool:
    return any(isinstance(item, ast.Starred) for item in target.elts)
