"""Walking a host function: what its names hold, and which conditions it has enforced."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from tileport.algebra.poly import ONE, ZERO, Poly
from tileport.analysis.atoms import Constant, Guard, Guards, Op, is_op
from tileport.analysis.descriptors import element_size
from tileport.analysis.operators import apply
from tileport.analysis.values import implied
from tileport.lint.host.facts import Known, constant_of, symbol
from tileport.lint.support import support_name
from tileport.source.modules import Function, Module, bound_names, child_blocks, global_statements

_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.FloorDiv: "//", ast.Mod: "%", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<"},
    **{ast.RShift: ">>", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=", ast.And: "and", ast.Or: "or"},
}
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
        elif isinstance(target, ast.Tuple | ast.List):
            starred = next((i for i, item in enumerate(target.elts) if isinstance(item, ast.Starred)), None)
            for position, item in enumerate(target.elts):
                is_last = position == len(target.elts) - 1 and starred != position
                index = Poly.of(-1 if is_last else position)
                self._assign(item, _item(value, index) if is_last or starred is None else self._unknown(item))
            if starred is None and is_op(sizes := value.symbol, "shape", "stride"):
                self.require(apply("==", _item(value, Poly.of(len(target.elts) - 1)), _item(sizes.poly, -ONE)))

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
                self.names[name] = Op("select", (condition, self.names[name], other)).poly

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
            return _attribute(self.value(node.value), node.attr)
        if isinstance(node, ast.Tuple | ast.List | ast.Set):
            return Op("tuple", tuple(map(self.value, node.elts))).poly
        if isinstance(node, ast.Subscript):
            return _item(self.value(node.value), self.value(node.slice))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.Not):
            operand = self.value(node.operand)
            return -operand if isinstance(node.op, ast.USub) else Op("not", (operand,)).poly
        if isinstance(node, ast.BinOp):
            return _binary(node.op, self.value(node.left), self.value(node.right))
        if isinstance(node, ast.BoolOp):
            return _chain(_OPERATORS[type(node.op)], [self.value(operand) for operand in node.values])
        if isinstance(node, ast.Compare):
            sides = [self.value(side) for side in (node.left, *node.comparators)]
            tests = [_binary(test, *sides[i : i + 2]) or self._unknown(node) for i, test in enumerate(node.ops)]
            return _chain("and", tests)
        if isinstance(node, ast.IfExp):
            return Op("select", tuple(map(self.value, (node.test, node.body, node.orelse)))).poly
        return self._call(node) if isinstance(node, ast.Call) else None

    def _call(self, node: ast.Call) -> Poly | None:
        meanings = self.module.resolve_node(node.func)
        if len(meanings) == 1 and isinstance(meanings[0], Function):
            return self._inline(meanings[0], node)
        name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        if name == "all" and node.args and isinstance(node.args[0], ast.GeneratorExp | ast.ListComp):
            return self._all(node.args[0])
        arguments = [self.value(argument) for argument in node.args]
        if name in ("cdiv", "min", "max") and len(arguments) == 2:
            return apply(name, arguments[0], arguments[1])
        if name in ("int", "bool", "next_power_of_2") and len(arguments) == 1:
            return Op(name, (arguments[0],)).poly if name == "next_power_of_2" else arguments[0]
        if name in ("TensorDescriptor", "from_tensor") and arguments:
            shape = arguments[1] if name == "TensorDescriptor" and arguments[1:] else _attribute(arguments[0], "shape")
            return Op("descriptor", (arguments[0], _item(shape or ZERO, -ONE))).poly  # its tensor and last extent
        if not isinstance(node.func, ast.Attribute):
            return None
        if name in _FRESH_TENSORS or name.endswith("_like"):
            return self._new_tensor(node, name, arguments)
        return _method(self.value(node.func.value), name, arguments)

    def _all(self, node: ast.GeneratorExp | ast.ListComp) -> Poly | None:
        loop = node.generators[0]
        if len(node.generators) > 1 or loop.ifs or not isinstance(loop.iter, ast.Tuple | ast.List):
            return None
        before, tests = dict(self.names), [ONE]
        for item in loop.iter.elts:
            self._assign(loop.target, self.value(item))
            tests.append(self.value(node.elt))
        self.names = before
        return _chain("and", tests)

    def _new_tensor(self, node: ast.Call, name: str, arguments: list[Poly]) -> Poly | None:
        if not arguments:
            return None
        origin = symbol(f"tensor at {node.lineno}:{node.col_offset}")
        if name.endswith("_like"):
            tensor = Op("like", (arguments[0], origin)).poly
        else:
            is_spread = len(arguments) > 1 and not name.endswith("full")
            is_whole = is_op(arguments[0].symbol, "tuple", "shape")
            sizes = arguments[0] if is_whole and not is_spread else Op("tuple", tuple(arguments)).poly
            tensor = Op("fresh", (sizes, origin)).poly
        for keyword in node.keywords:
            if keyword.arg == "dtype" and (dtype := self.module.external_name(keyword.value) or "").startswith(
                "torch."
            ):
                self.dtypes[tensor] = dtype.removeprefix("torch.")
        return tensor

    def _inline(self, function: Function, node: ast.Call) -> Poly | None:
        if (name := support_name(function)) is not None:
            for condition in self._checked_by(name, node):
                self.require(condition)
            return None
        if self.depth >= _MAX_DEPTH or function.jit_decorator is not None:
            return None
        names = {p.arg: self.value(argument) for p, argument in zip(function.parameters, node.args, strict=False)}
        names |= {keyword.arg: self.value(keyword.value) for keyword in node.keywords if keyword.arg}
        inner = Scope(function.module, {}, self.known, self.dtypes, self.guards, self.depth + 1)
        inner.names = {name: inner.value(default) for name, default in function.defaults.items()} | names
        return inner._result(function.node.body)

    def _result(self, block: list[ast.stmt]) -> Poly | None:
        """What a function returns. `if bad: return False` reads as `not bad and ...`."""
        tests: list[Poly] = []
        for statement in block:
            if isinstance(statement, ast.Return) and statement.value is not None:
                return _chain("and", [*tests, self.value(statement.value)])
            exits = [inner for inner in global_statements([statement]) if isinstance(inner, ast.Return)]
            if any(not isinstance(inner.value, ast.Constant) or inner.value.value is not False for inner in exits):
                return None
            if isinstance(statement, ast.If) and statement.body[-1] in exits:
                tests.append(Op("not", (self.value(statement.test),)).poly)
            self._execute(statement)
        return None

    def _checked_by(self, name: str, node: ast.Call) -> Iterator[Poly]:
        """The conditions that a function of a generated launch check enforces."""
        table = next((argument for argument in node.args if isinstance(argument, ast.Dict)), None)
        limits = {keyword.arg: self.value(keyword.value) for keyword in node.keywords}
        size = element_size(self.value(node.args[1])) if node.args[1:] else ONE
        for value in map(self.value, table.values if table else []):
            if name in ("_check_aligned", "_check_blocks"):  # a block is a power of two
                yield apply("==", Op("%", (value * size, Poly.of(16))).poly, ZERO)
            if name == "_check_blocks":
                yield Op("fills_a_row", (value,)).poly
            elif name == "_check_integers":
                yield from [apply("==", value, limits["equal_to"])] if "equal_to" in limits else []
                yield from [Op("<=", (limits["at_least"], value)).poly] if "at_least" in limits else []
                yield from [Op("fits_int32", (value,)).poly] if "below" in limits else []


def _chain(name: str, operands: list[Poly]) -> Poly:
    return functools.reduce(lambda a, b: Op(name, (a, b)).poly, operands)


def _binary(operation: ast.AST, a: Poly, b: Poly) -> Poly | None:
    if isinstance(operation, ast.Add | ast.Sub):
        return a + b if isinstance(operation, ast.Add) else a - b
    if isinstance(operation, ast.Mult):
        return a * b if len(a.terms) * len(b.terms) < 64 else None
    if isinstance(operation, ast.Gt | ast.GtE):
        return apply("<" if isinstance(operation, ast.Gt) else "<=", b, a)
    if isinstance(operation, ast.Is | ast.IsNot) and b == Constant(None).poly:
        test = Op("is None", (a,)).poly
        return test if isinstance(operation, ast.Is) else Op("not", (test,)).poly
    if isinstance(operation, ast.In | ast.NotIn) and is_op(options := b.symbol, "tuple") and options.operands:
        test = _chain("or", [apply("==", a, option) for option in options.operands])
        return test if isinstance(operation, ast.In) else Op("not", (test,)).poly
    if isinstance(operation, ast.Pow) and a.constant == 2 and b.constant in range(64):
        return Poly.of(2 ** (b.constant or 0))
    if isinstance(operation, ast.LShift) and a == ONE and is_op(bits := b.symbol, "bit_length"):
        return Op("next_power_of_2", (bits.operands[0] + 1,)).poly
    return apply(_OPERATORS[type(operation)], a, b) if type(operation) in _OPERATORS else None


def _attribute(owner: Poly, name: str) -> Poly | None:
    atom = owner.symbol
    if name == "itemsize":
        return element_size(atom.operands[0] if is_op(atom, "dtype") else owner)
    if name == "shape" and is_op(atom, "fresh", "like", "contiguous"):
        return atom.operands[0] if atom.name == "fresh" else _attribute(atom.operands[0], name)
    return Op(name, (owner,)).poly if name in ("shape", "dtype") else None


def _method(owner: Poly, name: str, arguments: list[Poly]) -> Poly | None:
    if name == "element_size":
        return element_size(owner)
    if name in ("size", "stride"):
        whole = _attribute(owner, "shape") if name == "size" else Op(name, (owner,)).poly
        return _item(whole, arguments[0]) if whole and arguments else whole
    return Op(name, (owner,)).poly if name in ("contiguous", "is_contiguous", "numel", "bit_length") else None


def _item(container: Poly, index: Poly) -> Poly:
    atom, position = container.symbol, index.constant
    if is_op(atom, "tuple") and position is not None and -len(atom.operands) <= position < len(atom.operands):
        return atom.operands[position]
    return Op("item", (container, index)).poly


def last_size(tensor: Poly) -> Poly:
    return _item(_attribute(tensor, "shape") or ZERO, -ONE)
