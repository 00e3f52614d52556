"""Polynomials against plain integers, and the sign prover against z3."""

import math

import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from tileport.analysis.signs import Prover
from tileport.ir.atoms import Guard, Op, Param
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol

SYMBOLS = [Symbol(name) for name in "abc"]
POINTS = st.fixed_dictionaries({symbol: st.integers(-9, 9) for symbol in SYMBOLS})


def polynomials(atoms, leaves=6):
    def combine(parts):
        pairs = st.tuples(parts, parts)
        return st.one_of(
            *(pairs.map(lambda pair, op=op: op(*pair)) for op in (Poly.__add__, Poly.__sub__, Poly.__mul__))
        )

    return st.recursive(st.one_of(st.integers(-4, 4), atoms).map(Poly.of), combine, max_leaves=leaves)


POLYS = polynomials(st.sampled_from(SYMBOLS))


def value(poly, of):
    return sum(coefficient * math.prod(map(of, monomial)) for monomial, coefficient in poly.terms.items())


@given(POLYS, POLYS, POINTS)
def test_arithmetic_agrees_with_integers(p, q, point):
    x, y = value(p, point.get), value(q, point.get)
    assert [value(result, point.get) for result in (p + q, p - q, p * q)] == [x + y, x - y, x * y]
    assert value(p.substitute({SYMBOLS[0]: q}.get), point.get) == value(p, {**point, SYMBOLS[0]: y}.get)


@given(POLYS, POLYS, POLYS)
def test_equal_expressions_have_one_form(p, q, r):
    left, right = p * (q + r), r * p + q * p
    assert left == right and hash(left) == hash(right) and repr(left) == repr(right)


@given(POLYS, POLYS)
def test_splitting_loses_nothing(p, q):
    quotient, rest = p.divmod(q)
    assert quotient * q + rest == p
    assert p.exact_quotient(p.common_factor()) is not None
    assert Poly.total(key * part for key, part in p.collect(lambda symbol: symbol == "a").items()) == p


PARAMS = [Param(name, position, False, "") for position, name in enumerate("mn")]
PLAIN = st.sampled_from([*PARAMS, Op(Ops.PROGRAM_ID, (Poly.of(0),)), Op(Ops.NUM_PROGRAMS, (Poly.of(0),))])
OPERATIONS = st.builds(
    Op, st.sampled_from([Ops.MIN, Ops.MAX, Ops.DIV, Ops.MOD, Ops.CDIV]), st.tuples(*[polynomials(PLAIN, 2)] * 2)
)
INDICES = polynomials(st.one_of(PLAIN, OPERATIONS), 4)
GUARDS = st.builds(
    Guard, st.builds(Op, st.sampled_from([Ops.LT, Ops.LE]), st.tuples(INDICES, INDICES)).map(Poly.of), st.booleans()
)


def to_z3(poly, solver):
    """As the card computes it: division rounds towards zero."""

    def divide(a, b):
        solver.add(b != 0)
        size = z3.Abs(a) / z3.Abs(b)
        return z3.If((a >= 0) == (b > 0), size, -size)

    def atom(symbol):
        if not isinstance(symbol, Op) or len(symbol.operands) == 1:
            solver.add(z3.Int(symbol) >= -9, z3.Int(symbol) <= 9)
            return z3.Int(symbol)
        a, b = (to_z3(operand, solver) for operand in symbol.operands)
        return {
            Ops.MIN: lambda: z3.If(a < b, a, b),
            Ops.MAX: lambda: z3.If(a < b, b, a),
            Ops.DIV: lambda: divide(a, b),
            Ops.MOD: lambda: a - divide(a, b) * b,
            Ops.CDIV: lambda: divide(a + b - 1, b),
            Ops.LT: lambda: z3.If(a < b, 1, 0),
            Ops.LE: lambda: z3.If(a <= b, 1, 0),
        }[symbol.name]()

    return z3.IntVal(0) + value(poly, atom)


def test_what_the_prover_proves_is_true():
    proved = []

    @settings(max_examples=400, deadline=None, derandomize=True)
    @given(INDICES, st.lists(GUARDS, max_size=2))
    def check(goal, guards):
        prover = Prover(tuple(guards))
        if goal.constant is not None or not prover.nonnegative(goal):
            return
        proved.append(goal)
        solver = z3.Solver()
        solver.add(z3.Int("program_id(0)") >= 0, z3.Int("program_id(0)") < z3.Int("num_programs(0)"))
        solver.add(*(to_z3(atom.poly, solver) >= 0 for _, atom in prover.assumed))
        solver.add(*((to_z3(guard.condition, solver) != 0) == guard.holds for guard in guards))
        solver.add(to_z3(goal, solver) < 0)
        assert solver.check() == z3.unsat, solver.model()

    check()
    assert len(proved) > 50
