"""Types, between their spellings in LLVM IR and in TableGen."""

import re

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_SHORT = {long: short for short, long in _FLOATS.items()}
_INTEGERS = ("i1", "i8", "i16", "i32", "i64", "i128")
# The vectors that Intrinsics.td names: powers of two up to this length.
_LONGEST_VECTOR = {"i1": 256, "i8": 256, "i16": 128, "i32": 256, "i64": 32, "f16": 32, "bf16": 32, "f32": 32, "f64": 16}
_VECTOR = re.compile(r"v(\d{1,4})(\w+)|<\s*(\d{1,4})\s*x\s*(\w+)\s*>")
_POINTER = re.compile(r"ptr(?:\s*addrspace\s*\(\s*(\d{1,3})\s*\))?")


def pointer(address_space: int) -> str:
    return f"ptr addrspace({address_space})" if address_space else "ptr"


def from_value_type(name: str) -> str:
    """The IR spelling of a name from ValueTypes.td, such as v2bf16."""
    if vector := _VECTOR.fullmatch(name):
        return f"<{vector[1]} x {from_value_type(vector[2])}>"
    return _FLOATS.get(name, name)


def parse_type(text: str) -> str | None:
    """The IR spelling of a type written either way, if TableGen has a name for it."""
    text = text.strip()
    if match := _POINTER.fullmatch(text):
        return pointer(int(match[1] or 0))
    if match := _VECTOR.fullmatch(text):
        length, element = int(match[1] or match[3]), match[2] or match[4]
        element = _SHORT.get(element, element)
        named = length & (length - 1) == 0 and 2 <= length <= _LONGEST_VECTOR.get(element, 0)
        return from_value_type(f"v{length}{element}") if named else None
    return from_value_type(text) if text in (*_INTEGERS, *_FLOATS, *_SHORT) else None


def to_tablegen(type_: str) -> str:
    if match := _POINTER.fullmatch(type_):
        return f"LLVMQualPointerType<{match[1]}>" if match[1] else "llvm_ptr_ty"
    if match := _VECTOR.fullmatch(type_):
        return f"llvm_v{match[3]}{_SHORT.get(match[4], match[4])}_ty"
    return f"llvm_{type_}_ty"
