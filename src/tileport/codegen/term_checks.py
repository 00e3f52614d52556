"""Checks that no integer operation in a term overflows, unless only the low bits of its result count."""

from tileport.codegen.printer import Printer
from tileport.ir import terms
from tileport.ir.dtypes import INT32, INT64, IntType
from tileport.ir.intervals import INT32_RANGE, TRUTH_RANGE, Range
from tileport.ir.operators import COMPARISONS, RING, ROUNDED, Ops
from tileport.ir.terms import Evidence, Reason, Term, common_type, may_overflow

_STRUCTURE = (terms.Builtin, terms.Support, terms.Source, terms.List, terms.Attribute, terms.Subscript)


class Unsafe(Exception):
    def __init__(self, term: Term, problem: str) -> None:
        super().__init__(f"the port would compute `{Printer().text(term)}`, which {problem}")


class TermChecker:
    """By types and ranges alone. Raises Unsafe."""

    def check(self, term: Term, exact_bits: int | None = None) -> None:
        """Only the low `exact_bits` of the result count; None for all of them."""
        inner: list[int | None] = [None] * len(term.children)
        if isinstance(term, terms.Apply) and term.operation in RING and not _is_as_written(term.evidence):
            self._ring(term, exact_bits)
            inner = [exact_bits] * len(term.operands)
        elif isinstance(term, terms.Apply):
            self._operation(term)
        elif isinstance(term, terms.Cast):
            if term.dtype not in (INT32, INT64):
                raise Unsafe(term, "is a cast that the validator does not know")
            if term.dtype == INT32 and exact_bits != 32 and not term.operands[0].range.is_within(INT32_RANGE):
                raise Unsafe(term, "may lose its high bits")
            inner = [32 if exact_bits == 32 else None]
        elif isinstance(term, terms.Offset):
            if term.operation is Ops.SUB and term.operands[1].type in (None, IntType.DATA, IntType.UNSIGNED):
                raise Unsafe(term, "negates an offset that may be short or unsigned")
            inner = [None, *[64] * len(term.operands[1:])]
        elif isinstance(term, terms.Narrowed | terms.DescriptorCall):
            self._for_descriptor(term)
            inner = [32] if isinstance(term, terms.Narrowed) else inner
        elif isinstance(term, terms.Literal):
            if type(term.constant) is int and not Range(term.constant, term.constant).is_within(term.range):
                raise Unsafe(term, "lies outside its own range")
        elif not isinstance(term, (*_STRUCTURE, terms.Name, terms.Call)):
            raise Unsafe(term, "is of a kind that the validator does not know")
        for child, bits in zip(term.children, inner, strict=True):
            self.check(child, bits)

    def _ring(self, term: terms.Apply, exact_bits: int | None) -> None:
        computed_in = common_type(term.operands)
        if term.value != terms.arithmetic(term.operation, *term.operands).value or term.type is not computed_in:
            raise Unsafe(term, "is not what the plan asked for")
        if computed_in in (IntType.DATA, IntType.UNSIGNED):
            raise Unsafe(term, "may wrap around in a short or unsigned type")
        may_wrap = exact_bits == 32 or (exact_bits == 64 and computed_in is IntType.INT64)
        if not may_wrap and may_overflow(term.operation, term.operands) and not self._is_authors(term):
            raise Unsafe(term, "may overflow")

    def _operation(self, term: terms.Apply) -> None:
        values = term.operands[1:] if term.operation in (Ops.SELECT, Ops.WHERE) else term.operands
        if term.evidence is not None or any(value.type is None for value in values):
            return  # the author's own, or not of integers
        types = {value.type for value in values}
        mixes_signs = IntType.UNSIGNED in types or (types == {IntType.DATA} and len(values) > 1)
        is_of_truths = all(value.range.is_within(TRUTH_RANGE) for value in values)
        if term.operation in COMPARISONS | ROUNDED | {Ops.MIN, Ops.MAX} and mixes_signs and not is_of_truths:
            raise Unsafe(term, "may take a negative number for a large one")
        if term.operation is Ops.SHL or (term.operation is Ops.CDIV and may_overflow(Ops.ADD, values)):
            raise Unsafe(term, "may overflow")

    def _is_authors(self, term: Term) -> bool:
        return False

    def _for_descriptor(self, term: terms.Narrowed | terms.DescriptorCall) -> None:
        raise Unsafe(term, "cannot be checked without a plan")


def _is_as_written(evidence: Evidence | None) -> bool:
    return evidence is not None and evidence.reason is Reason.AS_WRITTEN
