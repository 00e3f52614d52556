"""The few exact laws of floats: casts of constants, of bits, and products with zero and one."""

import math
import struct

from tileport.prove.terms import Term, apply, number
from tileport.prove.ttir import is_integer

_FORMATS = {"f16": "e", "bf16": "f", "f32": "f", "f64": "d"}
_CASTS = ("arith.extf", "arith.truncf", "tt.fp_to_fp", "arith.sitofp")


def constant(value: float, element: str) -> Term:
    """All NaNs count as one."""
    return apply(("float", float(value).hex()), element) if not is_integer(element) else number(int(value))


def literal(text: str, element: str) -> Term:
    """MLIR prints a decimal that rounds to the value in its type, or else the bits."""
    if not text.startswith("0x") and float(text) in (0, 1):
        return constant(float(text), element)
    if element not in _FORMATS:
        return apply(("literal", text), element)
    code = _FORMATS[element]
    if text.startswith("0x"):
        bits = int(text, 16) << 16 * (element == "bf16")
        return constant(struct.unpack(f"<{code}", bits.to_bytes(struct.calcsize(code), "little"))[0], element)
    return constant(_rounded(float(text), element), element)


def value_of(term: Term) -> float | None:
    return float.fromhex(term.data[0][1]) if term.kind == "float" else None


def operate(head: tuple[str, ...], element: str, *args: Term) -> Term:
    name, values = head[0], [arg.constant if arg.sort == "int" else value_of(arg) for arg in args]
    if name == "bitcast" and args[0].kind == "bitcast" and args[0].data[0][1] == element:
        return args[0].args[0]
    if name == "bitcast" and _is_positive_zero(args[0]):
        return constant(0, element)
    if name in _CASTS and len(args) == 1 and values[0] is not None and _is_exact(values[0], element):
        return constant(values[0], element)
    if name == "arith.fptosi" and values[0] in (0, 1):
        return number(int(values[0] or 0))
    if name == "arith.mulf" and all(value is not None and abs(value) in (0, 1) for value in values):
        return constant(math.prod(value for value in values if value is not None), element)
    if name == "arith.mulf" and values[1] == 1 and args[0].kind in ("arith.sitofp", "arith.uitofp"):
        return args[0]
    if name in ("arith.addf", "arith.subf") and all(map(_is_positive_zero, args)):
        return args[0]
    return apply(head, element, *args)


def _is_positive_zero(term: Term) -> bool:
    return term.constant == 0 or (term.kind == "float" and term.data[0][1] == (0.0).hex())


def _is_exact(value: float, element: str) -> bool:
    return value in (0, 1) or (element in _FORMATS and (math.isnan(value) or _rounded(value, element) == value))


def _rounded(value: float, element: str) -> float:
    try:
        packed = struct.pack(f"<{_FORMATS[element]}", value)
    except OverflowError:
        return math.copysign(math.inf, value)
    if element == "bf16":
        bits = int.from_bytes(packed, "little")
        packed = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).to_bytes(4, "little")
    return float(struct.unpack(f"<{_FORMATS[element]}", packed)[0])
