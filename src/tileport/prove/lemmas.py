"""What linear arithmetic needs to know of products and quotients, which it takes for unrelated numbers."""

import math
from collections.abc import Iterator

from tileport.prove.terms import (
    Monomial,
    Term,
    all_of,
    at_least,
    below,
    between,
    div,
    equals,
    fits,
    floor,
    implies,
    ite,
    mod,
    negated,
    product,
    quot,
    rem,
)

_MOST_CHOICES = 3  # in one product: each doubles the number of products


def of_product(factors: Monomial) -> Iterator[Term]:
    whole = product(factors)
    for factor in dict.fromkeys(factors[:1] if len(factors) == 2 else factors):
        others = list(factors)
        others.remove(factor)
        rest = product(others)
        for a, b in ((factor, rest), (rest, factor)):
            yield implies(equals(a, 0), equals(whole, 0))
            yield implies(equals(a, 1), equals(whole, b))
            for x in (a, -a)[: 1 + (a.low < 0)]:
                for y in (b, -b)[: 1 + (b.low < 0)]:
                    yield implies(all_of([at_least(x, 1), at_least(y, 0)]), at_least(x * y, y))
    # A simplified term has what these stand for.
    choices = [factor for factor in factors if factor.op in ("ite", "wrap", "rem")]
    if 0 < len(choices) <= _MOST_CHOICES:
        others = list(factors)
        others.remove(choice := choices[0])
        for condition, value in _readings(choice):
            yield implies(condition, equals(whole, product(others) * value))


def _readings(atom: Term) -> list[tuple[Term, Term]]:
    first = atom.args[0]
    if atom.op == "ite":
        return [(first, atom.args[1]), (negated(first), atom.args[2])]
    return [(fits(first, atom.data) if atom.op == "wrap" else between(0, first, atom.args[1]), first)]


def of_quotient(atom: Term) -> Iterator[Term]:
    a, b = atom.args
    if atom.op == "floor":
        left = a - b * floor(a, b)
        yield implies(at_least(b, 1), between(0, left, b))
        yield implies(below(b, 0), between(0, -left, -b))
        return
    whole, left, size = quot(a, b), rem(a, b), ite(at_least(b, 0), b, -b)
    is_defined = negated(equals(b, 0))
    yield implies(is_defined, equals(a, b * whole + left))
    yield implies(all_of([is_defined, at_least(a, 0)]), between(0, left, size))
    yield implies(all_of([is_defined, at_least(0, a)]), between(0, -left, size))
    yield implies(between(0, a, b), all_of([equals(whole, 0), equals(left, a)]))
    yield implies(all_of([at_least(a, 0), at_least(b, 1)]), all_of([between(0, whole, a + 1), at_least(a, left)]))
    yield from _of_blocks(a, b)


def _of_blocks(a: Term, b: Term) -> Iterator[Term]:
    """If the divisor is a whole number of blocks, the quotient is the same in each lane of a block."""
    steps = (step for monomial, step in a.polynomial.items() if monomial and abs(step) > 1)
    if (block := math.gcd(*b.polynomial.values(), *steps)) < 2:
        return
    first, lane, period = div(a, block), mod(a, block), div(b, block)
    same = all_of([equals(quot(a, b), quot(first, period)), equals(rem(a, b), rem(first, period) * block + lane)])
    yield implies(all_of([at_least(a, 0), negated(equals(b, 0))]), same)


def of_multiples(factors: Monomial, remainder: Term) -> Iterator[Term]:
    """A product is a multiple of whatever some of its factors are together."""
    if len(items := list(remainder.args[0].polynomial.items())) != 1:
        return
    ((some, coefficient),), others = items, list(factors)
    for factor in some:
        if factor not in others:
            return
        others.remove(factor)
    if others:
        yield implies(equals(remainder, 0), equals(mod(product(factors, coefficient), remainder.data), 0))
