"""Integer operations that tileport adds to a kernel, with operands wide enough that none can overflow."""

from collections.abc import Sequence
from dataclasses import replace

from tileport.analysis.ranges import Ranges
from tileport.codegen.host_terms import python
from tileport.ir.dtypes import INT32, INT64, IntType
from tileport.ir.intervals import INT32_RANGE, TRUTH_RANGE, WIDENED_RANGE, of_bits
from tileport.ir.operators import COMPARISONS, Ops
from tileport.ir.terms import (
    Apply,
    Cast,
    Evidence,
    Literal,
    Reason,
    Term,
    arithmetic,
    cast,
    common_type,
    may_overflow,
    number,
    support,
)
from tileport.ir.trace import Reach

_MAY_BE_SHORT = (IntType.DATA, IntType.UNSIGNED)
_HALF_OF_INT64 = of_bits(63)
_PROMOTES_CONSTANTS = COMPARISONS | {Ops.WHERE}  # as `tl.minimum` and `tl.maximum` did before Triton 3.9


def exact(ranges: Ranges, operation: Ops, operands: Sequence[Term], here: Reach, in_address: bool = False) -> Term:
    """A ring operation. An address may wrap around in int64, as the pointer to which it is added does."""
    if common_type(operands) in _MAY_BE_SHORT:
        operands = [as_signed(operand) for operand in operands]
    result = arithmetic(operation, *operands)
    if not may_overflow(operation, operands) or (in_address and result.type is IntType.INT64):
        return result
    if is_computed_by_author(ranges, result, here):
        return replace(result, evidence=Evidence(Reason.AUTHOR))
    wide = _with_int64(operands)
    if not in_address and may_overflow(operation, wide):
        wide = _with_int64([_with_room(operand) for operand in operands])
    return arithmetic(operation, *wide)


def modulo_int32(operation: Ops, operands: Sequence[Term]) -> Term:
    """A ring operation of which only the low 32 bits count."""
    if common_type(operands) is IntType.INT64:
        return arithmetic(operation, *operands)
    unsure = (*_MAY_BE_SHORT, IntType.PROMOTED)  # beside an argument of 1, which is a constant, data is not promoted
    return arithmetic(operation, *(cast(operand, INT32) if operand.type in unsure else operand for operand in operands))


def operands_for(operation: Ops, operands: Sequence[Term]) -> list[Term]:
    """For a comparison, a division or a choice."""
    needs_promotion = operation not in _PROMOTES_CONSTANTS or all(x.type is not IntType.CONSTANT for x in operands)
    computed_in = common_type(operands)
    if computed_in is IntType.UNSIGNED or (computed_in is IntType.DATA and needs_promotion):
        operands = [as_signed(operand) for operand in operands]
    # Triton makes a uint32 of a constant that is just past int32.
    operands = [_with_room(x) if isinstance(x, Apply) and x.type is IntType.CONSTANT else x for x in operands]
    if common_type(operands) is not IntType.CONSTANT and _has_long_constant(operation, operands):
        operands = _with_int64(operands)
    if operation is Ops.CDIV and may_overflow(Ops.ADD, operands):
        return _with_int64([_with_room(operand) for operand in operands])
    if operation is Ops.SELECT and IntType.INT64 in (operand.type for operand in operands):  # both arms have one type
        return [operand if operand.type is IntType.INT64 else cast(operand, INT64) for operand in operands]
    return list(operands)


def _has_long_constant(operation: Ops, operands: Sequence[Term]) -> bool:
    """Triton divides none by an int32, and 3.9 takes no minimum of the two. The plan sees to other constexprs."""
    long = (term for term in operands if term.type is IntType.CONSTANT and not term.range.is_within(INT32_RANGE))
    return any(
        isinstance(term, Literal) or operation in (Ops.MIN, Ops.MAX) or (operation is Ops.DIV and term is operands[0])
        for term in long
    )


def as_signed(term: Term) -> Term:
    """In a signed type of at least 32 bits."""
    if term.type not in _MAY_BE_SHORT:
        return term
    return cast(term, INT32 if term.range.is_within(TRUTH_RANGE) else INT64)


def is_computed_by_author(ranges: Ranges, term: Term, here: Reach | None = None) -> bool:
    """In a type that is no wider than the term's."""
    computed_in = ranges.computed_in(term.value, here) if term.value is not None else None
    is_signed = computed_in not in _MAY_BE_SHORT and term.type not in _MAY_BE_SHORT
    return computed_in is not None and term.type is not None and is_signed and computed_in <= term.type


def widened(term: Term) -> Term:
    return term if term.type is IntType.INT64 else cast(term, INT64)


def _with_int64(operands: Sequence[Term]) -> list[Term]:
    if common_type(operands) is IntType.INT64:
        return list(operands)
    first = next(operand for operand in operands if operand.type is not IntType.CONSTANT)
    return [widened(operand) if operand is first else operand for operand in operands]


def _with_room(term: Term) -> Term:
    """A value that may stand for "no limit" still does when it is cut to 2**61."""
    if term.range.is_within(_HALF_OF_INT64):
        return term
    term = cut = term.operands[0] if isinstance(term, Cast) else term
    if term.type is IntType.CONSTANT and term.range.low < -(2**63):  # no tensor would hold it
        cut = python("max", term, number(WIDENED_RANGE.low))
    return replace(
        support("_widen", cut), type=IntType.INT64, range=term.range.clipped(WIDENED_RANGE), value=term.value
    )
