"""Types, between their spellings in LLVM IR and in TableGen."""

import re

from tileport.intrinsics.model import MATCH_TYPE, OVERLOADED

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_SHORT = {long: short for short, long in _FLOATS.items()}
_INTEGERS = ("i1", "i8", "i16", "i32", "i64", "i128")
# The vectors that Intrinsics.td names: powers of two from 2 to this length. ValueTypes.td has more.
_LONGEST_VECTOR = {"i1": 256, "i8": 256, "i16": 128, "i32": 256, "i64": 32, "f16": 32, "bf16": 32, "f32": 32, "f64": 16}
_SPACES = {1: "global", 3: "shared", 4: "constant", 5: "local", 6: "tmem", 7: "shared_cluster"}
NVVM_POINTERS = {f"ptr addrspace({number})": f"llvm_{name}_ptr_ty" for number, name in _SPACES.items()}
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
    """The IR spelling of a type written either way, if TableGen has it."""
    text = text.strip()
    if text in OVERLOADED or MATCH_TYPE.fullmatch(text):
        return text
    if match := _POINTER.fullmatch(text):
        return pointer(int(match[1] or 0)) if int(match[1] or 0) < 256 else None
    if match := _VECTOR.fullmatch(text):
        length, element = int(match[1] or match[3]), match[2] or match[4]
        name, longest = f"v{length}{to_value_type(element)}", _LONGEST_VECTOR.get(to_value_type(element))
        exists = longest and length.bit_count() == 1 and length <= max(longest, 128) and name != "v1bf16"
        return from_value_type(name) if exists else None
    return from_value_type(text) if text in (*_INTEGERS, *_FLOATS, *_SHORT) else None


def split_vector(type_: str) -> tuple[int, str]:
    """The length and the element. A scalar is one long."""
    match = _VECTOR.fullmatch(type_)
    return (int(match[3]), match[4]) if match else (1, type_)


def to_value_type(scalar: str) -> str:
    return _SHORT.get(scalar, scalar)


def to_tablegen(type_: str) -> str:
    if match := _POINTER.fullmatch(type_):
        return NVVM_POINTERS.get(type_) or (f"LLVMQualPointerType<{match[1]}>" if match[1] else "llvm_ptr_ty")
    if match := _VECTOR.fullmatch(type_):
        length, element = int(match[3]), to_value_type(match[4])
        name = f"v{length}{element}"
        return f"llvm_{name}_ty" if 2 <= length <= _LONGEST_VECTOR[element] else f"LLVMType<{name}>"
    return type_ if MATCH_TYPE.fullmatch(type_) else f"llvm_{type_}_ty"
