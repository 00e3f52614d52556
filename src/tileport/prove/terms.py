"""The value of one lane, as a term. Terms are shared, so equal ones are the same object.

An integer is exact and unbounded, and is kept as a polynomial over atoms. One that a machine holds is its signed
reading, and `wrap` brings a result back into a type. Floats are data: nothing is known of an operation on them but that
equal operands give equal results.
"""

import itertools
import math
import operator
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from tileport.prove.ttir import bits_of, is_integer

Sort = Literal["bool", "int", "data"]
Monomial = tuple["Term", ...]
Polynomial = Mapping[Monomial, int]

_SHARED: "weakref.WeakValueDictionary[Hashable, Term]" = weakref.WeakValueDictionary()
_NUMBERS = itertools.count()
_id = operator.attrgetter("id")
_NOTHING: frozenset[Any] = frozenset()


class Term:
    """`op` is one of these, and `data` holds what is no term.

    number       a polynomial; `data` has its monomials and coefficients, and `args` their atoms
    symbol       `data` is its kind, name, least and greatest value
    div, mod     by the positive number `data`, rounding down
    wrap         into `data` bits, signed
    quot, rem    by a term, rounding towards zero
    floor        by a term, rounding down
    apply        an uninterpreted function; `data` is its head and the type of its result
    ite, and, not, ge, eq, truth        `ge` and `eq` compare their one operand with zero
    """

    __slots__ = ("__weakref__", "args", "data", "heads", "high", "id", "low", "op", "sort", "symbols")

    def __init__(self, op: str, sort: Sort, args: tuple["Term", ...], data: Any, low: int, high: int) -> None:
        self.op, self.sort, self.args, self.data, self.low, self.high = op, sort, args, data, low, high
        self.id = next(_NUMBERS)
        self.symbols: frozenset[Term] = frozenset([self]) if op == "symbol" else _union(a.symbols for a in args)
        own = data[0][0] if op == "apply" else op
        self.heads: frozenset[str] = _union([frozenset([own]), *(a.heads for a in args)])  # all that occur in it

    @property
    def polynomial(self) -> Polynomial:
        return dict(self.data) if self.op == "number" else {(self,): 1}

    @property
    def constant(self) -> int | None:
        return self.low if self.op == "number" and not self.args else None

    @property
    def kind(self) -> str:
        """Of a symbol or a function."""
        return str(self.data[0] if self.op == "symbol" else self.data[0][0] if self.op == "apply" else "")

    def __add__(self, other: "Term | int") -> "Term":
        return _sum(self, other, 1)

    def __sub__(self, other: "Term | int") -> "Term":
        return _sum(self, other, -1)

    def __neg__(self) -> "Term":
        return self * -1

    def __mul__(self, other: "Term | int") -> "Term":
        if isinstance(other, int) and other:  # the monomials keep their order
            return _from_items([(m, c * other) for m, c in self.polynomial.items()])
        return from_polynomial(_times(self.polynomial, _term(other).polynomial))

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth until a launch gives it one")

    def __reduce__(self) -> tuple[Any, ...]:
        return build, (self.op, self.args, self.data)

    def __repr__(self) -> str:
        return shown(self)


def _union(sets: Iterable[frozenset[Any]]) -> frozenset[Any]:
    found = _NOTHING
    for one in sets:
        found = found if one <= found else one if found <= one else found | one
    return found


def _make(op: str, sort: Sort, args: tuple[Term, ...] = (), data: Any = None, low: int = 0, high: int = 0) -> Term:
    key = (op, data) if op == "number" else (op, args, data)
    if (term := _SHARED.get(key)) is None:
        term = _SHARED[key] = Term(op, sort, args, data, low, high)
    return term


def _term(value: Term | int) -> Term:
    return number(value) if isinstance(value, int) else value


TRUE, FALSE = _make("truth", "bool", data=True), _make("truth", "bool", data=False)


def number(value: int) -> Term:
    return _make("number", "int", (), (((), int(value)),) if value else (), int(value), int(value))


def symbol(kind: str, name: Hashable, low: int, high: int) -> Term:
    return number(low) if low == high else _make("symbol", "int", (), (kind, name, low, high), low, high)


def limits(bits: int) -> tuple[int, int]:
    return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1


def apply(head: tuple[Hashable, ...], element: str, *args: Term) -> Term:
    """The first of `head` is the function's kind."""
    if is_integer(element) or element.startswith("ptr<"):
        return _make("apply", "int", args, (head, element), *limits(bits_of(element)))
    return _make("apply", "bool" if element == "i1" else "data", args, (head, element))


def from_polynomial(polynomial: Polynomial) -> Term:
    items = [item for item in polynomial.items() if item[1]]
    if len(items) > 1:
        items.sort(key=lambda item: [*map(_id, item[0])])
    return _from_items(items)


def _from_items(items: Sequence[tuple[Monomial, int]]) -> Term:
    if len(items) == 1 and items[0][1] == 1 and len(items[0][0]) == 1:
        return items[0][0][0]
    if (known := _SHARED.get(("number", tuple(items)))) is not None:
        return known
    atoms = tuple(dict.fromkeys(atom for monomial, _ in items for atom in monomial))
    low = high = 0
    for monomial, coefficient in items:
        least = most = coefficient
        for atom in monomial:
            corners = least * atom.low, least * atom.high, most * atom.low, most * atom.high
            least, most = min(corners), max(corners)
        low, high = low + least, high + most
    return _make("number", "int", atoms, tuple(items), low, high)


def _sum(term: Term, other: Term | int, sign: int) -> Term:
    result = dict(term.polynomial)
    for monomial, coefficient in [((), other)] if isinstance(other, int) else other.polynomial.items():
        result[monomial] = result.get(monomial, 0) + coefficient * sign
    return from_polynomial(result)


def total(terms: Iterable[Term]) -> Term:
    result: dict[Monomial, int] = {}
    for term in terms:
        for monomial, coefficient in term.polynomial.items():
            result[monomial] = result.get(monomial, 0) + coefficient
    return from_polynomial(result)


def product(factors: Iterable[Term], coefficient: int = 1) -> Term:
    result: Polynomial = {(): coefficient}
    for factor in factors:
        result = _times(result, factor.polynomial)
    return from_polynomial(result)


def _times(first: Polynomial, second: Polynomial) -> Polynomial:
    result: dict[Monomial, int] = {}
    for (left, a), (right, b) in itertools.product(first.items(), second.items()):
        monomial = tuple(sorted(left + right, key=_id)) if left and right else left or right
        result[monomial] = result.get(monomial, 0) + a * b
    return result


def _multiples(value: Term, divisor: int) -> tuple[Term, Term]:
    """`whole` and `rest`, where the value is `whole * divisor + rest`."""
    items = value.polynomial.items()
    whole = {m: c // divisor for m, c in items if c % divisor == 0 or not m}
    return from_polynomial(whole), from_polynomial({m: c if m else c % divisor for m, c in items if c % divisor})


def div(value: Term, divisor: int) -> Term:
    whole, rest = _multiples(value, divisor)
    low, high = rest.low // divisor, rest.high // divisor
    if low == high:
        return whole + low
    if (common := math.gcd(divisor, *(c for m, c in rest.polynomial.items() if m))) > 1:
        return whole + div(_multiples(rest, common)[0], divisor // common)
    if rest.op == "div":
        return whole + div(rest.args[0], rest.data * divisor)
    return whole + _make("div", "int", (rest,), divisor, low, high)


def congruent(value: Term, modulus: int) -> Term:
    """An integer with the same remainder, less each `wrap` and `mod` that cannot change it."""

    def bare(atom: Term, coefficient: int) -> Term:
        period = 2**atom.data if atom.op == "wrap" else atom.data if atom.op == "mod" else None
        if period is None or period * coefficient % modulus:
            return atom
        return congruent(atom.args[0], modulus // math.gcd(modulus, coefficient))

    if not value.heads & {"wrap", "mod"}:
        return value
    return total(product((bare(atom, c) for atom in m), c) for m, c in value.polynomial.items())


def mod(value: Term, modulus: int) -> Term:
    for candidate in (value, congruent(value, modulus)):
        rest = _multiples(candidate, modulus)[1]
        if rest.low // modulus == rest.high // modulus:
            return rest - rest.low // modulus * modulus
    if (common := math.gcd(modulus, *(c for m, c in rest.polynomial.items() if m))) > 1:
        whole, left = _multiples(rest, common)
        return mod(whole, modulus // common) * common + left
    return _make("mod", "int", (rest,), modulus, 0, modulus - 1)


def wrap(value: Term, bits: int) -> Term:
    low, high = limits(bits)
    if value.constant is not None:
        return number((value.constant - low) % 2**bits + low)
    if low <= value.low and value.high <= high:
        return value
    bare = congruent(value, 2**bits)
    if low <= bare.low and bare.high <= high:
        return bare
    return _make("wrap", "int", (value,), bits, low, high)


def fits(value: Term, bits: int) -> Term:
    return between(limits(bits)[0], value, limits(bits)[1] + 1)


def quot(a: Term, b: Term) -> Term:
    if (divisor := b.constant) is None or divisor == 0:
        most = max(-a.low, a.high) if b.low > 0 or b.high < 0 else max(-a.low, a.high, 2**63)
        return _make("quot", "int", (a, b), None, 0 if a.low >= 0 and b.low > 0 else -most, most)
    size = abs(divisor)
    return ite(at_least(a, 0), div(a, size), -div(-a, size)) * (divisor // size)


def rem(a: Term, b: Term) -> Term:
    if (divisor := b.constant) is None or divisor == 0:
        most = max(-b.low, b.high) - 1 if b.low > 0 or b.high < 0 else 2**63
        return _make("rem", "int", (a, b), None, 0 if a.low >= 0 and b.low > 0 else -most, most)
    return ite(at_least(a, 0), mod(a, abs(divisor)), -mod(-a, abs(divisor)))


def floor(a: Term, b: Term) -> Term:
    """Python's `//`."""
    if divisor := b.constant:
        return div(a, divisor) if divisor > 0 else div(-a, -divisor)
    most = max(-a.low, a.high)
    return _make("floor", "int", (a, b), None, -most, most)


def ite(condition: Term, a: Term, b: Term) -> Term:
    if condition is TRUE or a is b:
        return a
    if condition is FALSE:
        return b
    if condition.op == "not":
        return ite(condition.args[0], b, a)
    if a.sort == "bool":
        return any_of([all_of([condition, a]), all_of([negated(condition), b])])
    if condition.op == "eq" and (a.constant, b.constant, condition.args[0].low, condition.args[0].high) == (0, 1, 0, 1):
        return condition.args[0]
    a = a.args[1] if a.op == "ite" and a.args[0] is condition else a
    b = b.args[2] if b.op == "ite" and b.args[0] is condition else b
    low, high = min(a.low, b.low), max(a.high, b.high)
    if a.sort == "int" and condition.op == "ge":
        low = max(a.low, b.low) if condition is at_least(a, b) else low
        high = min(a.high, b.high) if condition is at_least(b, a) else high
    return a if a is b else _make("ite", a.sort, (condition, a, b), None, low, high)


def minimum(a: Term, b: Term) -> Term:
    return ite(at_least(b, a), a, b)


def maximum(a: Term, b: Term) -> Term:
    return ite(at_least(a, b), a, b)


def _lifted(value: Term, test: Callable[[Term], Term]) -> Term | None:
    """A comparison of a choice between two numbers is a condition again."""
    choices = value.args if value.op == "number" else (value,)
    if len(choices) != 1 or choices[0].op != "ite" or any(a.constant is None for a in choices[0].args[1:]):
        return None
    condition, a, b = choices[0].args
    return ite(condition, test(substitute(value, {choices[0]: a})), test(substitute(value, {choices[0]: b})))


def _not_negative(value: Term) -> Term:
    if value.low >= 0 or value.high < 0:
        return TRUE if value.low >= 0 else FALSE
    if (lifted := _lifted(value, _not_negative)) is not None:
        return lifted
    common = math.gcd(*(c for m, c in value.polynomial.items() if m))
    return _make("ge", "bool", (_multiples(value, common)[0] if common > 1 else value,))


def _zero(value: Term) -> Term:
    if value.low > 0 or value.high < 0 or value.low == value.high:
        return TRUE if value.low == value.high == 0 else FALSE
    if (lifted := _lifted(value, _zero)) is not None:
        return lifted
    coefficients = [c for m, c in value.polynomial.items() if m]
    whole, rest = _multiples(value, math.gcd(*coefficients))
    return FALSE if rest.constant else _make("eq", "bool", (whole if coefficients[0] > 0 else -whole,))


def at_least(a: Term | int, b: Term | int) -> Term:
    return _not_negative(_term(a) - b)


def below(a: Term | int, b: Term | int) -> Term:
    return _not_negative(_term(b) - a - 1)


def between(low: Term | int, value: Term, end: Term | int) -> Term:
    return all_of([at_least(value, low), below(value, end)])


def equals(a: Term, b: Term | int) -> Term:
    if a.sort == "bool":
        assert isinstance(b, Term)
        return TRUE if a is b else ite(a, b, negated(b))
    return _zero(a - b)


def divides(divisor: int, value: Term) -> Term:
    return equals(mod(value, divisor), 0)


def negated(condition: Term) -> Term:
    if condition.op == "truth":
        return FALSE if condition is TRUE else TRUE
    if condition.op == "ge":
        return _not_negative(-condition.args[0] - 1)
    return condition.args[0] if condition.op == "not" else _make("not", "bool", (condition,))


def conjuncts(condition: Term) -> tuple[Term, ...]:
    return condition.args if condition.op == "and" else () if condition is TRUE else (condition,)


def all_of(conditions: Iterable[Term]) -> Term:
    """They keep their order, since a later one may make sense only where the earlier ones hold."""
    parts = dict.fromkeys(part for condition in conditions for part in conjuncts(condition))
    if FALSE in parts or any(part.op == "not" and part.args[0] in parts for part in parts):
        return FALSE
    return TRUE if not parts else next(iter(parts)) if len(parts) == 1 else _make("and", "bool", tuple(parts))


def any_of(conditions: Iterable[Term]) -> Term:
    options = [conjuncts(condition) for condition in conditions if condition is not FALSE]
    shared = [part for part in options[0] if all(part in option for option in options)] if options else []
    rests = [all_of(part for part in option if part not in shared) for option in options]
    if any(negated(rest) in rests for rest in rests):
        return all_of(shared)
    return all_of([*shared, negated(all_of(map(negated, rests)))])


def implies(condition: Term, consequence: Term) -> Term:
    return negated(all_of([condition, negated(consequence)]))


def build(op: str, args: Sequence[Term], data: Any) -> Term:
    """For a polynomial, only `data` counts."""
    match op:
        case "number":
            return total(product(monomial, coefficient) for monomial, coefficient in data)
        case "symbol":
            return symbol(*data)
        case "apply":
            return apply(data[0], data[1], *args)
        case "truth":
            return TRUE if data else FALSE
        case "and":
            return all_of(args)
        case "div" | "mod" | "wrap":
            return {"div": div, "mod": mod, "wrap": wrap}[op](args[0], data)
    builders: dict[str, Callable[..., Term]] = {"ite": ite, "not": negated, "ge": _not_negative, "eq": _zero}
    return {**builders, "quot": quot, "rem": rem, "floor": floor}[op](*args)


def with_args(term: Term, args: Sequence[Term]) -> Term:
    if all(new is old for new, old in zip(args, term.args, strict=True)):
        return term
    if term.op != "number":
        return build(term.op, args, term.data)
    changed = {old: new for old, new in zip(term.args, args, strict=True) if new is not old}
    kept = {monomial: coefficient for monomial, coefficient in term.data if changed.keys().isdisjoint(monomial)}
    others = (product((changed.get(atom, atom) for atom in m), c) for m, c in term.data if m not in kept)
    return total([from_polynomial(kept), *others])


def substitute(term: Term, replacements: Mapping[Term, Term]) -> Term:
    done = dict(replacements)
    symbols = frozenset(replacements) if all(one.op == "symbol" for one in replacements) else None

    def visit(one: Term) -> Term:
        if one not in done:
            if symbols is not None and symbols.isdisjoint(one.symbols):
                return one
            done[one] = with_args(one, [visit(arg) for arg in one.args])
        return done[one]

    return visit(term)


def subterms(terms: Iterable[Term]) -> Iterator[Term]:
    seen, waiting = set[Term](), list(terms)
    while waiting:
        if (term := waiting.pop()) not in seen:
            seen.add(term)
            waiting += term.args
            yield term


def shown(term: Term, depth: int = 6) -> str:
    if term.op == "symbol":
        return str(term.data[1] if term.kind == "argument" else f"{term.kind}({term.data[1]})")
    if term.op == "number":
        parts = [[str(c)] * (c != 1 or not m) + [shown(atom, depth) for atom in m] for m, c in term.data]
        return " + ".join("*".join(part) for part in parts) or "0"
    args = [shown(arg, depth - 1) for arg in term.args] if depth else ["..."]
    if term.op == "apply":
        return f"{':'.join(map(str, term.data[0][:2]))}({', '.join(args)})"
    return f"{term.op}({', '.join(args + [str(term.data)] * (term.data is not None))})"
