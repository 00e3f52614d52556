"""The validator refuses what a faulty lowering would print, and added arithmetic is exact at the ends of its types."""

import ast
import itertools
import operator
import random
from dataclasses import replace

import pytest

from tests.convert.support import attempt, kernel_text
from tileport.analysis.ranges import ranges_of
from tileport.codegen import materialize, widening
from tileport.codegen.device_terms import DeviceTerms
from tileport.descriptors.lower import kernel as lowering
from tileport.descriptors.lower.descriptors import Descriptors
from tileport.descriptors.lower.views import View
from tileport.descriptors.plan import int32_limits
from tileport.ir import terms
from tileport.ir.dtypes import IntType
from tileport.ir.intervals import INT32_RANGE, INT64_RANGE, of_bits
from tileport.ir.operators import Ops
from tileport.ir.trace import Reach

COPY = "at = tl.arange(0, B)\ntl.store(y_ptr + at, tl.load(x_ptr + at, mask={mask}, other=0.0))"
LOOKUP = """
r, c = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
rows = x_ptr + tl.load(y_ptr + tl.arange(0, B))[:, None] * ld + c
tl.store(y_ptr + r * B + c, tl.load(rows + ld))
"""
COUNTER = "@triton.jit\ndef counted(value, ptr):\n    tl.store(ptr, 1)\n    return value\n"


def as_written(_ranges, operation, operands, _guards, _in_address=False):
    return terms.arithmetic(operation, *operands)


def unknown_term(self):
    return terms.Dict((terms.number(1),), ("stride",))


def forgetful(_self, *requirements):
    return requirements


FAULTS = {
    "a sum that overflows": (widening, "exact", as_written, COPY.format(mask="at <= last"), "may overflow"),
    "a sum in a short type": (
        widening,
        "modulo_int32",
        lambda operation, operands: terms.arithmetic(operation, *operands),
        LOOKUP,
        "may wrap around in a short or unsigned type",
    ),
    "an extent past int32": (
        View,
        "extent",
        lambda self, dimension: self._terms.poly(dimension.extent),
        COPY.format(mask="at < last"),
        "is an extent, and may not fit int32",
    ),
    "a wide coordinate": (
        View,
        "coordinate",
        lambda self, _dimension, index: self._terms.poly(index),
        "at = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)\ntl.store(y_ptr + at, 1.0, mask=at < N)",
        "is a coordinate, and may not be an int32",
    ),
    "a lost requirement": (int32_limits._Fitter, "_require", forgetful, COPY.format(mask="at < N"), "no launch check"),
    "another value": (
        DeviceTerms,
        "total",
        lambda self, summands: next(iter(summands))[1],
        COPY.format(mask="at + 3 < N"),
        "is not what the plan asked for",
    ),
    "a name that has moved on": (
        Descriptors,
        "_slide_up",
        lambda self, plan, point, parts: point.block.points[0],
        "x_ptr += tl.program_id(0) * ld\n" + COPY.format(mask="at < N"),
        "holds another value there",
    ),
    "an offset that a loop has yet to move": (
        Descriptors,
        "_slide_up",
        lambda self, plan, point, parts: point.block.points[point.index - 1],
        "p = y_ptr + tl.arange(0, B)\nfor i in range(N):\n    p += i * ld\ntl.store(p, 1.0)",
        "has yet to be moved",
    ),
    "a variable that is set too late": (
        materialize,
        "Stage",
        type("Stage", (), {"BOUND": 99}),
        COPY.format(mask="at < last"),
        "is not yet set",
    ),
    "an effect under a gate": (
        lowering,
        "hoist_effects",
        lambda workspace, access: None,
        "tl.store(y_ptr + tl.arange(0, B), counted(1.0, x_ptr), mask=tl.program_id(0) < N)",
        "has an effect",
    ),
    "an unknown construct": (View, "strides", unknown_term, COPY.format(mask="at < N"), "does not know"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_lowering_is_refused_with_a_line_and_a_reason(monkeypatch, fault):
    owner, name, faulty, body, reason = FAULTS[fault]
    text = kernel_text(body, "x_ptr, y_ptr, last, N, ld, B: tl.constexpr", before=COUNTER)
    assert not attempt(text).refusals
    monkeypatch.setattr(owner, name, faulty)
    (refusal,) = attempt(text).refusals
    assert refusal.rule.code == "TP208" and reason in refusal.message
    assert refusal.location.line > ast.parse(text).body[-1].lineno


# The types that a launch may give a term, as (bits, is_signed).
MACHINE_TYPES = {
    IntType.INT32: [(32, True)],
    IntType.INT64: [(64, True)],
    IntType.ARGUMENT: [(32, True), (64, True)],
    IntType.DATA: [(8, True), (8, False), (16, True), (32, True), (32, False), (64, True)],
    IntType.UNSIGNED: [(32, False)],
}
OPERATORS = {Ops.ADD: operator.add, Ops.SUB: operator.sub}


def wrapped(value, machine_type):
    limits = of_bits(*machine_type)
    return (value - limits.low) % 2 ** machine_type[0] + limits.low, machine_type


def run(term, given):
    """As Triton computes it: a value and its type, which a constant does not have."""
    if isinstance(term, terms.Name | terms.Literal):
        return given[term.id] if isinstance(term, terms.Name) else (term.constant, None)
    if isinstance(term, terms.Cast):
        return wrapped(run(term.operands[0], given)[0], (term.dtype.bits, True))
    if isinstance(term, terms.Call):  # _widen
        return max(min(run(term.operands[1], given)[0], 2**61), -(2**61)), (64, True)
    values, types = zip(*(run(operand, given) for operand in term.operands), strict=True)
    return wrapped(OPERATORS[term.operation](*values), max(filter(None, types), key=lambda t: (t[0], not t[1])))


def test_added_sums_are_exact_or_stay_beyond_every_size():
    trace = attempt(kernel_text(COPY.format(mask="at < N"))).trace
    ranges, here, rng = ranges_of(trace), Reach((), trace.kernel.start), random.Random(0)
    for first, second, operation in itertools.product(MACHINE_TYPES, [*MACHINE_TYPES, None], OPERATORS):
        a = terms.Name("a", type=first, range=INT32_RANGE if first is IntType.INT32 else INT64_RANGE)
        b = terms.number(200) if second is None else replace(a, id="b", type=second, range=terms.range_of_type(second))
        term = widening.exact(ranges, operation, [a, b], here)
        for _ in range(40):
            types = {"a": rng.choice(MACHINE_TYPES[first]), "b": rng.choice(MACHINE_TYPES[second or first])}
            ends = {name: of_bits(*machine_type) for name, machine_type in types.items()}
            given = {name: (rng.choice([end.low, end.high, 0, 1]), types[name]) for name, end in ends.items()}
            values = [run(operand, given)[0] for operand in (a, b)]
            exact, computed = OPERATORS[operation](*values), run(term, given)[0]
            if max(map(abs, values)) < 2**61:
                assert computed == exact
            elif min(map(abs, values)) < 2**61:  # one of them stands for "no limit"
                assert abs(computed) > 2**60 and (computed > 0) == (exact > 0)
