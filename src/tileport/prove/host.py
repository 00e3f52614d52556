"""Runs a port's launch check, and the function that describes its descriptors, on symbols. It runs in a worker.

The Python is interpreted, so that a branch on an argument becomes a choice between terms. Of a check, what cannot be
followed is left out, which only makes the proof cover more launches. Of a description, nothing may be.
"""

import ast
import builtins
import functools
import inspect
import linecache
import operator
import types
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from dataclasses import replace
from typing import Any

import triton
from triton.tools.tensor_descriptor import TensorDescriptor

from tileport.prove.findings import Unmodelled
from tileport.prove.host_values import (
    AnyFloat,
    AnyTensor,
    Choice,
    Described,
    as_condition,
    as_term,
    is_symbolic,
    merged,
    plain,
)
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    any_of,
    at_least,
    below,
    div,
    equals,
    floor,
    maximum,
    minimum,
    mod,
    negated,
)
from tileport.prove.trace import span_of
from tileport.support import support_templates


class _Raised(Exception):
    """Whatever gets here is no launch."""


class _Changes(Unmodelled):
    """What follows it cannot be trusted, so even a check ends here."""


_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv},
    **{ast.Mod: operator.mod, ast.Pow: operator.pow, ast.Div: operator.truediv, ast.LShift: operator.lshift},
    **{ast.RShift: operator.rshift, ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt},
    **{ast.GtE: operator.ge, ast.In: lambda a, b: a in b, ast.NotIn: lambda a, b: a not in b},
}
_SYMBOLIC: dict[type, Callable[[Term, Term], Term]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: floor},
    ast.Mod: lambda a, b: mod(a, b.low) if b.constant and b.low > 0 else a - floor(a, b) * b,
    **{ast.Eq: equals, ast.NotEq: lambda a, b: negated(equals(a, b)), ast.Lt: below, ast.GtE: at_least},
    **{ast.Gt: lambda a, b: below(b, a), ast.LtE: lambda a, b: at_least(b, a)},
}
_METHODS = ("data_ptr", "element_size", "storage_offset", "as_strided", "untyped_storage")
_READERS = ("items", "values", "keys", "get")
_ONLY_MOVE_VALUES = (len, zip, list, tuple, dict, enumerate, reversed)


@functools.cache
def _definition(function: Any) -> list[ast.stmt]:
    """Its body."""
    if len(found := definitions(function.__code__)) != 1:
        raise Unmodelled(f"the source of {function.__name__} cannot be read")
    return [ast.Return(found[0].body)] if isinstance(found[0], ast.Lambda) else found[0].body


def definitions(code: types.CodeType) -> list[ast.Lambda | ast.FunctionDef]:
    """Those that it may come from. One line may have several."""
    return [
        node
        for node in _functions_in(code.co_filename)
        if [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
        and getattr(node, "name", "<lambda>") == code.co_name
        and [one.arg for one in (*node.args.posonlyargs, *node.args.args)] == [*code.co_varnames[: code.co_argcount]]
    ]


@functools.cache
def _functions_in(file: str) -> list[ast.Lambda | ast.FunctionDef]:
    nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    return [node for node in nodes if isinstance(node, (ast.Lambda, ast.FunctionDef))]


def _is_carried(function: Any, name: str) -> bool:
    """Whether it is, unedited, the function of this name that ports carry."""
    carried: Any = ast.parse(support_templates()[name]).body[0]
    return function.__name__ == name and [*map(ast.dump, _definition(function))] == [*map(ast.dump, carried.body)]


class Host:
    def __init__(self) -> None:
        self.requirements: list[Term] = []
        self.spans: set[str] = set()  # the tensors whose last element it takes for the end of what is used
        self._path, self._is_lenient = TRUE, False

    def check(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._is_lenient = True
        try:
            self._call(function, args, kwargs)
        except _Raised:
            self.requirements.append(FALSE)
        except Unmodelled:
            pass

    def describe(self, function: Any, arguments: Mapping[str, Any]) -> Any:
        self._is_lenient = False
        try:
            return self._call(function, (), arguments)
        except _Raised:
            self.requirements.append(FALSE)
            return {}

    def _under(self, condition: Term, work: Callable[[], Any]) -> Any:
        """Its result, or `_Raised` if the condition must not hold."""
        outer, self._path = self._path, all_of([self._path, condition])
        try:
            return work()
        except _Raised:
            self.requirements.append(negated(self._path))
            return _Raised
        finally:
            self._path = outer

    def _either(self, condition: Term, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if condition.op == "truth":
            return then() if condition is TRUE else otherwise()
        a, b = self._under(condition, then), self._under(negated(condition), otherwise)
        if a is _Raised and b is _Raised:
            raise _Raised
        return b if a is _Raised else a if b is _Raised else merged(condition, a, b)

    def _call(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        for at, arg in enumerate(args):
            if isinstance(arg, Choice):
                a, b = ([*args[:at], arm, *args[at + 1 :]] for arm in (arg.then, arg.otherwise))
                return self._either(
                    arg.condition, *(functools.partial(self._call, function, one, kwargs) for one in (a, b))
                )
        if isinstance(function, functools.partial) and getattr(function.func, "__self__", None) is self:
            return function(*args, **kwargs)
        if function is TensorDescriptor:
            return Described(*args, **kwargs)
        if function is map:
            return [self._call(args[0], items, {}) for items in zip(*args[1:], strict=False)]
        is_concrete = not is_symbolic([args, kwargs]) or any(function is one for one in _ONLY_MOVE_VALUES)
        if is_concrete and not isinstance(function, types.FunctionType):
            return _natively(function, *args, **kwargs)
        if (known := self._known(function, args)) is not NotImplemented and not kwargs:
            return known
        if not isinstance(function, types.FunctionType):
            raise Unmodelled(f"the call of {getattr(function, '__name__', function)} is not modelled")
        if function.__module__.partition(".")[0] in ("triton", "torch") and not is_symbolic([args, kwargs]):
            return _natively(function, *args, **kwargs)
        bound = _natively(inspect.signature(function, follow_wrapped=False).bind, *args, **kwargs)
        bound.apply_defaults()
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        outer = {name: cell.cell_contents for name, cell in cells}
        names = ChainMap(dict(bound.arguments), outer, function.__globals__, vars(builtins))
        return self._body(_definition(function), names)

    def _known(self, function: Any, args: Sequence[Any]) -> Any:
        first = args[0] if args else None
        items = list(first) if len(args) == 1 and isinstance(first, (list, tuple)) else list(args)
        if function is min or function is max:
            return plain(functools.reduce(minimum if function is min else maximum, map(as_term, items)))
        if function is any or function is all:
            return plain((any_of if function is any else all_of)([as_condition(item) for item in items]))
        if function is int or function is bool or function is abs:
            value = as_condition(first) if function is bool else as_term(first)
            return plain(maximum(value, -value) if function is abs else value)
        if function is isinstance and isinstance(first, (Term, AnyFloat)):
            kind = float if isinstance(first, AnyFloat) else bool if first.sort == "bool" else int
            return issubclass(kind, args[1])
        if function is isinstance and args[1] in (int, float, list) and isinstance(first, AnyTensor):
            return False
        if function is isinstance and isinstance(first, (list, tuple)):
            return isinstance(first, args[1])
        if function is triton.cdiv:
            return plain(floor(as_term(args[0]) + as_term(args[1]) - 1, as_term(args[1])))
        if not isinstance(first, AnyTensor):
            return NotImplemented
        if function is triton.reinterpret:
            return replace(first, dtype=args[1], is_argument=False)
        if function is getattr and args[1:2] == ["base"] and first.is_argument:
            return args[2]
        if function is hasattr and args[1] in ("storage_offset", "data_ptr") and first.is_argument:
            return True
        if isinstance(function, types.FunctionType) and first.is_argument and _is_carried(function, "_span"):
            self.spans.add(first.name)
            return span_of(first.name)
        return NotImplemented

    def _method(self, tensor: AnyTensor, name: str, *args: Any) -> Any:
        size = tensor.dtype.itemsize
        if name == "as_strided":
            return replace(tensor, pointer=tensor.start + as_term(args[2]) * size, is_argument=False)
        if name == "untyped_storage" and tensor.is_argument:
            length = tensor.pointer - tensor.start + span_of(tensor.name) * size
            return types.SimpleNamespace(nbytes=functools.partial(self._given, length))
        if name == "untyped_storage":
            raise Unmodelled("the storage of a view is not modelled")
        if name == "storage_offset":
            return div(tensor.pointer - tensor.start, size)
        return tensor.pointer if name == "data_ptr" else size

    def _given(self, value: Any) -> Any:
        return value

    def _body(self, statements: Sequence[ast.stmt], names: ChainMap[str, Any]) -> Any:
        """Runs them to the end of their function, and gives its result."""
        for at, statement in enumerate(statements):
            rest = statements[at + 1 :]
            match statement:
                case ast.Return(value=value):
                    return self._value(value, names) if value else None
                case ast.Continue():
                    return self._body(rest[next(n for n, one in enumerate(rest) if isinstance(one, _Next)) :], names)
                case ast.For(target=target, iter=items, body=body, orelse=[]):
                    steps = [(_Next(target, item), *body) for item in self._items(items, names)]
                    return self._body([*(one for step in steps for one in step), _Next(None, None), *rest], names)
                case ast.If(test=test, body=body, orelse=orelse):
                    taken = as_condition(self._value(test, names))
                    if taken.op == "truth":
                        return self._body([*(body if taken is TRUE else orelse), *rest], names)
                    inside = [one for arm in (body, orelse) for each in arm for one in ast.walk(each)]
                    if any(
                        isinstance(one, (ast.Attribute, ast.Subscript)) and isinstance(one.ctx, ast.Store)
                        for one in inside
                    ):
                        raise Unmodelled("a change to an object under a branch is not modelled")
                    goes_on = any(isinstance(one, (ast.Return, ast.Continue, ast.Store, ast.Import)) for one in inside)
                    arms = ([*arm, *(rest if goes_on else ())] for arm in (body, orelse))
                    result = self._either(
                        taken, *(functools.partial(self._body, arm, names.new_child()) for arm in arms)
                    )
                    if goes_on:
                        return result
                case _:
                    self._simple(statement, names)
        return None

    def _simple(self, statement: ast.stmt, names: ChainMap[str, Any]) -> None:
        match statement:
            case ast.Raise():
                raise _Raised
            case ast.Assert(test=test):
                self.requirements.append(any_of([negated(self._path), as_condition(self._value(test, names))]))
            case _Next(target=target, item=item) if target:
                self._assign(target, item, names)
            case ast.Assign(targets=[target], value=value):
                self._assign(target, self._value(value, names), names)
            case ast.Expr(value=value):
                try:
                    self._value(value, names)
                except Unmodelled as unmodelled:
                    if not self._is_lenient or isinstance(unmodelled, _Changes):
                        raise
            case ast.Import() | ast.ImportFrom(level=0):
                exec(compile(ast.Module([statement], []), "<import>", "exec"), {}, names.maps[0])
            case ast.Pass() | _Next():
                pass
            case _:
                raise Unmodelled(f"the statement `{ast.unparse(statement)[:60]}` is not modelled")

    def _assign(self, target: ast.expr, value: Any, names: ChainMap[str, Any]) -> None:
        match target:
            case ast.Name(id=name):
                names[name] = value
            case ast.Tuple(elts=targets) if isinstance(value, (list, tuple)) and len(value) == len(targets):
                for one, item in zip(targets, value, strict=True):
                    self._assign(one, item, names)
            case ast.Attribute(value=holder, attr=name) if isinstance(found := self._value(holder, names), Described):
                if name not in vars(found):
                    raise Unmodelled(f"a descriptor's `{name}` is not modelled")
                setattr(found, name, value)
            case ast.Subscript(value=holder, slice=at) if isinstance(found := self._value(holder, names), (list, dict)):
                _natively(operator.setitem, found, self._fixed(at, names), value)
            case _:
                raise Unmodelled(f"the assignment to `{ast.unparse(target)}` is not modelled")

    def _fixed(self, node: ast.expr | None, names: ChainMap[str, Any]) -> Any:
        if is_symbolic(value := node and self._value(node, names)):
            raise Unmodelled("an index that depends on the arguments is not modelled")
        return value

    def _items(self, node: ast.expr, names: ChainMap[str, Any]) -> list[Any]:
        items: list[Any] = _natively(list, self._value(node, names))
        return items

    def _spread(self, nodes: Sequence[ast.expr], names: ChainMap[str, Any]) -> Iterator[Any]:
        for node in nodes:
            yield from self._items(node.value, names) if isinstance(node, ast.Starred) else [self._value(node, names)]

    def _value(self, node: ast.expr, names: ChainMap[str, Any]) -> Any:
        value = functools.partial(self._value, names=names)
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name) if name in names:
                return names[name]
            case ast.JoinedStr():
                return _Message()
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return (list if isinstance(node, ast.List) else tuple)(self._spread(items, names))
            case ast.Dict(keys=keys, values=values):
                pairs = (
                    value(v).items() if k is None else [(self._fixed(k, names), value(v))]
                    for k, v in zip(keys, values, strict=True)
                )
                return dict(pair for each in pairs for pair in each)
            case ast.ListComp(elt=item, generators=[loop]) | ast.GeneratorExp(elt=item, generators=[loop]) if (
                not loop.ifs
            ):
                scopes = [(names.new_child(), one) for one in self._items(loop.iter, names)]
                return [self._assign(loop.target, one, scope) or self._value(item, scope) for scope, one in scopes]  # type: ignore[func-returns-value]
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(*(self._fixed(part, names) for part in (lower, upper, step)))
            case ast.Subscript(value=holder, slice=at):
                return _natively(operator.getitem, value(holder), self._fixed(at, names))
            case ast.Attribute(value=holder, attr=name):
                return self._attribute(value(holder), name)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return self._either(as_condition(value(test)), lambda: value(body), lambda: value(orelse))
            case ast.BoolOp(op=op, values=[first, *others]):
                head, rest = value(first), others[0] if len(others) == 1 else ast.BoolOp(op, others)
                stops = as_condition(head) if isinstance(op, ast.Or) else negated(as_condition(head))
                is_flag = isinstance(head, Term) and head.sort == "bool"
                return self._either(stops, lambda: isinstance(op, ast.Or) if is_flag else head, lambda: value(rest))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return plain(negated(as_condition(value(operand))))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self._operate(ast.Sub, 0, value(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return self._operate(type(op), value(left), value(right))
            case ast.Compare(left=left, ops=ops, comparators=others):
                sides = [value(side) for side in (left, *others)]
                tests = (self._operate(type(op), a, b) for op, a, b in zip(ops, sides, sides[1:], strict=False))
                return plain(all_of([as_condition(test) for test in tests]))
            case ast.Call(func=function, args=args, keywords=keywords):
                named = (value(k.value).items() if k.arg is None else [(k.arg, value(k.value))] for k in keywords)
                return self._call(
                    value(function), list(self._spread(args, names)), dict(p for each in named for p in each)
                )
        raise Unmodelled(f"the expression `{ast.unparse(node)[:60]}` is not modelled")

    def _attribute(self, holder: Any, name: str) -> Any:
        if isinstance(holder, AnyTensor) and name in _METHODS:
            return functools.partial(self._method, holder, name)
        if isinstance(holder, (list, dict, set)) and name not in _READERS:  # both arms of a branch would see it
            raise _Changes(f"`.{name}` of a {type(holder).__name__} is not modelled")
        if is_symbolic(holder) and not isinstance(holder, Described):
            is_known = name == "dtype" if isinstance(holder, AnyTensor) else name in _READERS
            if not is_known:
                raise Unmodelled(f"`.{name}` of an argument is not modelled")
        return _natively(getattr, holder, name)

    def _operate(self, operation: type, a: Any, b: Any) -> Any:
        for at, side in enumerate((a, b)):
            if isinstance(side, Choice):
                arms = ((arm, b) if at == 0 else (a, arm) for arm in (side.then, side.otherwise))
                return self._either(
                    side.condition, *(functools.partial(self._operate, operation, *arm) for arm in arms)
                )
        if operation in (ast.Is, ast.IsNot):
            if (isinstance(a, Term) and b is not None) or (isinstance(b, Term) and a is not None):
                raise Unmodelled("`is` between numbers is not modelled")
            return (a is b) == (operation is ast.Is)
        joins_lists = operation in (ast.Add, ast.Mult) and isinstance(a, (list, tuple)) and not isinstance(b, Term)
        if operation in _ARITHMETIC and (joins_lists or not is_symbolic([a, b])):
            return _natively(_ARITHMETIC[operation], a, b)
        if operation is ast.Add and AnyFloat in (type(a), type(b)):
            return AnyFloat()
        if operation not in _SYMBOLIC:
            raise Unmodelled(f"{operation.__name__} of an argument is not modelled")
        return plain(_SYMBOLIC[operation](as_term(a), as_term(b)))


class _Message(AnyFloat):
    """Text that shows an argument. Nothing may depend on it."""


class _Next(ast.stmt):
    """The start of an iteration of a loop that has been unrolled, or its end."""

    __match_args__ = ("target", "item")

    def __init__(self, target: ast.expr | None, item: Any) -> None:
        self.target, self.item = target, item


def _natively(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        result = function(*args, **kwargs)
        is_lazy = isinstance(result, (Iterator, MappingView))
        return list(result) if is_lazy else result  # so that its terms are seen
    except Exception as error:
        raise Unmodelled(f"{type(error).__name__}: {error}") from error
