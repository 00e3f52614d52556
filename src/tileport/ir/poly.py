"""Polynomials with integer coefficients, in a normal form, so that equal expressions compare equal."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator


class Symbol(str):
    """A variable. Its text is its identity, which makes hashing and ordering cheap and repeatable."""


Monomial = tuple[Symbol, ...]  # sorted; a power repeats its symbol


class Poly:
    """Immutable. Terms keep the order in which they were written, which has no bearing on equality."""

    __slots__ = ("_degree", "_hash", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash: int | None = None
        self._degree: int | None = None

    @staticmethod
    def of(value: "int | Symbol | Poly") -> "Poly":
        if isinstance(value, Poly):
            return value
        if isinstance(value, Symbol):
            return Poly({(value,): 1})
        return Poly({(): value} if value else {})

    @staticmethod
    def total(polys: Iterable["Poly"]) -> "Poly":
        terms: dict[Monomial, int] = {}
        for poly in polys:
            for monomial, coefficient in poly.terms.items():
                _accumulate(terms, monomial, coefficient)
        return Poly(terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __repr__(self) -> str:
        terms = sorted(self.terms.items())
        return "+".join("*".join([str(c)] * (c != 1 or not m) + list(m)) for m, c in terms) or "0"

    def __add__(self, other: "Poly | int") -> "Poly":
        terms = dict(self.terms)
        for monomial, coefficient in Poly.of(other).terms.items():
            _accumulate(terms, monomial, coefficient)
        return Poly(terms)

    def __neg__(self) -> "Poly":
        return Poly({monomial: -coefficient for monomial, coefficient in self.terms.items()})

    def __sub__(self, other: "Poly | int") -> "Poly":
        return self + -other

    def __mul__(self, other: "Poly | int") -> "Poly":
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in Poly.of(other).terms.items():
                _accumulate(terms, tuple(sorted(left + right)), a * b)
        return Poly(terms)

    @property
    def constant(self) -> int | None:
        """The value, if no symbol is left."""
        if not self.terms:
            return 0
        return self.terms.get(()) if len(self.terms) == 1 else None

    @property
    def symbol(self) -> Symbol | None:
        """The symbol, if the polynomial is nothing else."""
        if len(self.terms) == 1:
            ((monomial, coefficient),) = self.terms.items()
            if coefficient == 1 and len(monomial) == 1:
                return monomial[0]
        return None

    @property
    def degree(self) -> int:
        if self._degree is None:
            self._degree = max(map(len, self.terms), default=0)
        return self._degree

    def symbols(self) -> list[Symbol]:
        return list(dict.fromkeys(itertools.chain.from_iterable(self.terms)))

    def summands(self) -> Iterator["Poly"]:
        return (Poly({monomial: coefficient}) for monomial, coefficient in self.terms.items())

    def contains(self, part: "Poly") -> bool:
        """Whether every term of `part` stands here, with the same coefficient."""
        return all(self.terms.get(monomial) == coefficient for monomial, coefficient in part.terms.items())

    def having(self, test: Callable[[Symbol], bool]) -> "Poly":
        """The terms in which some symbol passes the test."""
        return Poly({monomial: c for monomial, c in self.terms.items() if any(map(test, monomial))})

    def collect(self, test: Callable[[Symbol], bool]) -> dict["Poly", "Poly"]:
        """Group as `key * value`, where each key is a product of the symbols that pass the test."""
        groups: dict[Monomial, dict[Monomial, int]] = {}
        for monomial, coefficient in self.terms.items():
            key = tuple(symbol for symbol in monomial if test(symbol))
            groups.setdefault(key, {})[tuple(symbol for symbol in monomial if symbol not in key)] = coefficient
        return {Poly({key: 1}): Poly(terms) for key, terms in groups.items()}

    def substitute(self, replace: Callable[[Symbol], "Poly | None"]) -> "Poly":
        """Replace each symbol for which `replace` returns a polynomial."""
        replacements = {symbol: value for symbol in self.symbols() if (value := replace(symbol)) is not None}
        if not replacements:
            return self
        result = ZERO
        for monomial, coefficient in self.terms.items():
            term = Poly({tuple(symbol for symbol in monomial if symbol not in replacements): coefficient})
            for symbol in monomial:
                if symbol in replacements:
                    term *= replacements[symbol]
            result += term
        return result

    def divmod(self, divisor: "Poly") -> tuple["Poly", "Poly"]:
        """`(q, r)` with `self == q * divisor + r`, where `q` takes the whole multiples that stand in `self`."""
        if not divisor:
            return ZERO, self
        lead, lead_coefficient = max(divisor.terms.items(), key=lambda term: (len(term[0]), term[0]))
        quotient, rest = ZERO, self
        for monomial in self.terms:
            coefficient, cofactor = rest.terms.get(monomial), _without(monomial, lead)
            if coefficient and cofactor is not None and coefficient % lead_coefficient == 0:
                factor = Poly({cofactor: coefficient // lead_coefficient})
                if rest.contains(multiple := factor * divisor):
                    quotient, rest = quotient + factor, rest - multiple
        return quotient, rest

    def exact_quotient(self, divisor: "Poly") -> "Poly | None":
        quotient, rest = self.divmod(divisor)
        return None if rest else quotient

    def common_factor(self, allowed: Callable[[Symbol], bool] = lambda _: True) -> "Poly":
        """The largest positive term, made of allowed symbols, that divides every term. That of zero is one."""
        if not self.terms:
            return ONE
        shared: Monomial = ()
        for symbol in filter(allowed, next(iter(self.terms))):
            if all(_without(monomial, (*shared, symbol)) is not None for monomial in self.terms):
                shared = (*shared, symbol)
        return Poly({shared: math.gcd(*self.terms.values())})


def _accumulate(terms: dict[Monomial, int], monomial: Monomial, coefficient: int) -> None:
    if total := terms.get(monomial, 0) + coefficient:
        terms[monomial] = total
    else:
        terms.pop(monomial, None)


def _without(monomial: Monomial, factor: Monomial) -> Monomial | None:
    rest = list(monomial)
    for symbol in factor:
        if symbol not in rest:
            return None
        rest.remove(symbol)
    return tuple(rest)


ZERO = Poly({})
ONE = Poly({(): 1})
