"""The values that a port's host code computes with, when the launch's arguments are symbols."""

from dataclasses import dataclass, replace
from typing import Any

from tileport.prove.findings import Unmodelled
from tileport.prove.integers import truth
from tileport.prove.terms import (
    Term,
    equals,
    ite,
    negated,
    number,
)
from tileport.prove.trace import room_before


@dataclass(frozen=True)
class AnyTensor:
    """A tensor of which only the dtype is known."""

    name: str
    dtype: Any
    pointer: Term
    start: Term  # of its storage
    is_argument: bool = False


class AnyFloat:
    pass


@dataclass
class Described:
    base: AnyTensor
    shape: list[Any]
    strides: list[Any]
    block_shape: list[Any]
    padding: str = "zero"


@dataclass(frozen=True)
class Choice:
    """Between values that make different kernels."""

    condition: Term
    then: Any
    otherwise: Any


def as_term(value: Any) -> Term:
    if isinstance(value, Term):
        return ite(value, number(1), number(0)) if value.sort == "bool" else value
    if isinstance(value, int):
        return number(value)
    raise Unmodelled(f"a {type(value).__name__} is no integer")


def is_symbolic(value: Any) -> bool:
    if isinstance(value, (list, tuple, dict)):
        return any(map(is_symbolic, value.values() if isinstance(value, dict) else value))
    return isinstance(value, (Term, AnyTensor, AnyFloat, Described, Choice))


def plain(term: Term) -> Any:
    return term.data if term.op == "truth" else term if term.constant is None else term.constant


def as_condition(value: Any) -> Term:
    if isinstance(value, Choice):
        return ite(value.condition, as_condition(value.then), as_condition(value.otherwise))
    if isinstance(value, (AnyTensor, AnyFloat)):
        raise Unmodelled("the truth of a tensor or a float is not known")
    if isinstance(value, Term):
        return value if value.sort == "bool" else negated(equals(value, 0))
    return truth(bool(value))


def merged(condition: Term, a: Any, b: Any) -> Any:
    if a is b or (type(a) is type(b) and not is_symbolic([a, b]) and a == b):
        return a
    if all(isinstance(one, (Term, int)) for one in (a, b)):
        flags = [isinstance(one, bool) or (isinstance(one, Term) and one.sort == "bool") for one in (a, b)]
        if flags[0] == flags[1]:
            return plain(ite(condition, *map(as_condition if flags[0] else as_term, (a, b))))
    if isinstance(a, AnyTensor) and isinstance(b, AnyTensor) and (a.name, a.dtype) == (b.name, b.dtype):
        is_zero = condition.op == "eq" and any((a.pointer - b.pointer) is condition.args[0] * n for n in (1, 2, 4, 8))
        return replace(a, pointer=b.pointer if is_zero else ite(condition, a.pointer, b.pointer), is_argument=False)
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return [merged(condition, x, y) for x, y in zip(a, b, strict=True)]
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return {key: merged(condition, a[key], b[key]) for key in a}
    if isinstance(a, Described) and isinstance(b, Described):
        parts = merged(condition, vars(a), vars(b))
        if not is_symbolic([parts["block_shape"], parts["padding"]]) and Choice not in map(type, parts.values()):
            return Described(**parts)
    return Choice(condition, a, b)


def any_tensor(name: str, dtype: Any, pointer: Term) -> AnyTensor:
    return AnyTensor(name, dtype, pointer, pointer - room_before(name) * dtype.itemsize, is_argument=True)
