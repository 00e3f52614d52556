"""What each integer operation of the IR gives, on the signed readings of its operands."""

from collections.abc import Callable

from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    any_of,
    apply,
    at_least,
    below,
    div,
    equals,
    ite,
    maximum,
    minimum,
    mod,
    negated,
    number,
    quot,
    rem,
    wrap,
)

# Before they are brought back into their type.
EXACT: dict[str, Callable[[Term, Term], Term]] = {
    "arith.addi": lambda a, b: a + b,
    "arith.subi": lambda a, b: a - b,
    "arith.muli": lambda a, b: a * b,
}
_LARGEST_PRODUCT = 400  # in monomials. A larger one is left uninterpreted


def signed(value: Term) -> Term:
    return ite(value, number(-1), number(0)) if value.sort == "bool" else value


def unsigned(value: Term, bits: int) -> Term:
    return ite(value, number(1), number(0)) if value.sort == "bool" else mod(value, 2**bits)


def narrowed(value: Term, bits: int) -> Term:
    return equals(mod(value, 2), 1) if bits == 1 else wrap(value, bits)


def compare(predicate: int, bits: int, a: Term, b: Term) -> Term:
    """MLIR numbers them eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge."""
    if predicate < 2:
        return negated(equals(a, b)) if predicate else equals(a, b)
    a, b = (signed(a), signed(b)) if predicate < 6 else (unsigned(a, bits), unsigned(b, bits))
    return (below(a, b), at_least(b, a), below(b, a), at_least(a, b))[(predicate - 2) % 4]


def is_too_large(name: str, a: Term, b: Term) -> bool:
    return name == "arith.muli" and len(a.polynomial) * len(b.polynomial) > _LARGEST_PRODUCT


def binary(name: str, bits: int, a: Term, b: Term) -> Term:
    if bits == 1 and name in ("arith.andi", "arith.ori", "arith.xori"):
        if name == "arith.xori":
            return negated(equals(a, b))
        return all_of([a, b]) if name == "arith.andi" else any_of([a, b])
    result = None if is_too_large(name, a, b) else _result(name, bits, signed(a), signed(b))
    return apply((name,), f"i{bits}", a, b) if result is None else narrowed(result, bits)


def truth(value: bool) -> Term:
    return TRUE if value else FALSE


def _result(name: str, bits: int, a: Term, b: Term) -> Term | None:
    if name in EXACT:
        return EXACT[name](a, b)
    operation = name.removeprefix("arith.")
    if operation in ("divui", "remui", "minui", "maxui"):
        a, b = unsigned(a, bits), unsigned(b, bits)
    ordinary = {"div": quot, "rem": rem, "min": minimum, "max": maximum}.get(operation[:-2])
    if ordinary is not None:
        return ordinary(a, b)
    if operation in ("shli", "shrsi", "shrui"):
        if (count := b.constant) is None or not 0 <= count < bits:
            return None
        return a * 2**count if operation == "shli" else div(a if operation == "shrsi" else unsigned(a, bits), 2**count)
    if operation not in ("andi", "ori", "xori"):
        return None
    return next((found for pair in ((a, b), (b, a)) if (found := _bitwise(operation, *pair)) is not None), None)


def _bitwise(operation: str, a: Term, b: Term) -> Term | None:
    mask, other = b.constant, a.constant
    if mask is not None and other is not None:
        return number({"andi": other & mask, "ori": other | mask, "xori": other ^ mask}[operation])
    if operation == "andi":
        if mask is not None and mask >= 0 and mask & (mask + 1) == 0:
            return mod(a, mask + 1)
        if mask is not None and mask < 0 and -mask & (-mask - 1) == 0:
            return a - mod(a, -mask)
        return None
    if mask == -1:
        return b if operation == "ori" else -a - 1
    if a.low >= 0 and mod(b, 2 ** a.high.bit_length()).constant == 0:  # they have no bit in common
        return a + b
    return None
