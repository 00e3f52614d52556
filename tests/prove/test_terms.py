"""The laws by which terms are rewritten hold of machine integers. A wrong one could prove a wrong port."""

import random

import pytest

from tileport.prove import integers, lemmas
from tileport.prove.simplifying import without_remainders
from tileport.prove.terms import TRUE, floor, ite, limits, number, substitute, subterms, symbol, wrap


def signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def towards_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def machine(name, bits, a, b):
    """None where the result is not defined."""
    x, y = (a % 2**bits, b % 2**bits) if name.endswith("ui") else (a, b)
    if (name[:3] in ("div", "rem") and not b) or (name[:2] == "sh" and not 0 <= b < bits):
        return None
    operations = {
        **{"add": lambda: x + y, "sub": lambda: x - y, "mul": lambda: x * y, "min": lambda: min(x, y)},
        **{"max": lambda: max(x, y), "div": lambda: towards_zero(x, y), "rem": lambda: x - y * towards_zero(x, y)},
        **{"and": lambda: x & y, "ori": lambda: x | y, "xor": lambda: x ^ y, "shl": lambda: x << y},
        "shr": lambda: x >> y,
    }
    return signed(operations[name[:3]](), bits)


NAMES = ["addi", "addi", "subi", "muli", "muli", "divsi", "divui", "remsi", "remui", "minsi", "maxsi", "minui"]
NAMES += ["andi", "ori", "xori", "shli", "shrsi", "shrui"]


def expression(rng, bits, values, depth):
    """A term, and its value by machine arithmetic."""
    if not depth:
        constant = signed(rng.choice([0, 1, -1, 2, 3, 4, 7, 15, 16, -16, 64, 255, 2 ** (bits - 1)]), bits)
        return rng.choice([*values.items(), (number(constant), constant), (number(constant), constant)])
    (a, x), (b, y) = expression(rng, bits, values, depth - 1), expression(rng, bits, values, rng.randrange(depth))
    if rng.random() < 0.15:
        predicate = rng.randrange(10)
        p, q = (x % 2**bits, y % 2**bits) if predicate >= 6 else (x, y)
        holds = [p == q, p != q, *[p < q, p <= q, p > q, p >= q] * 2][predicate]
        (c, z), (d, w) = rng.choice([[(a, x), (b, y)], [(number(1), 1), (number(0), 0)]])
        return ite(integers.compare(predicate, bits, a, b), c, d), z if holds else w
    if rng.random() < 0.1:
        return (wrap(a, 4), signed(x, 4)) if rng.random() < 0.5 else (integers.unsigned(wrap(a, 4), 4), x % 16)
    name = rng.choice(NAMES)
    term, value = integers.binary(f"arith.{name}", bits, a, b), machine(name, bits, x, y)
    return (a, x) if value is None or any(one.op == "apply" for one in subterms([term])) else (term, value)


@pytest.mark.parametrize("bits", [8, 32])
def test_a_term_has_the_value_that_the_machine_computes(bits):
    rng, ranges = random.Random(bits), [limits(bits), limits(bits), (0, 15), (0, 1), (-3, 100)]
    for _ in range(1500):
        symbols = [symbol("argument", n, *rng.choice(ranges)) for n in range(2)]
        values = {one: rng.choice([one.low, one.high, rng.randint(one.low, one.high)]) for one in symbols}
        term, value = expression(rng, bits, values, rng.randint(1, 4))
        given = {one: number(value) for one, value in values.items()}
        assert term.low <= value <= term.high, (term, values)
        assert substitute(term, given).constant == value == substitute(without_remainders(term), given).constant


def test_every_lemma_is_true():
    a, b = (symbol("argument", name, -300, 300) for name in "ab")
    factors = [(a, b), (a, a, b), (b, wrap(a, 4)), (a, integers.rem(a, b)), (a, integers.minimum(a, b))]
    known = [lemma for each in factors for lemma in lemmas.of_product(each)]
    known += [*lemmas.of_quotient(integers.quot(a, b)), *lemmas.of_quotient(floor(a, b))]
    for step, lane, period in ((8, 0, 16), (8, 7, 8), (6, 13, 4), (-4, 3, 12)):
        known += lemmas.of_quotient(integers.quot(a * step + lane, b * period))
    known += lemmas.of_multiples((a, b), integers.mod(a * 2, 6))
    for x, y in ((x, y) for x in (-9, -4, -1, 0, 1, 3, 9) for y in (-4, -1, 1, 2, 10)):
        assert [lemma for lemma in known if substitute(lemma, {a: number(x), b: number(y)}) is not TRUE] == []
