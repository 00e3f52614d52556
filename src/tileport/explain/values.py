"""Stand-ins for a kernel's arguments: read from `--set`, or assumed, and written back as `--set` would take them."""

import ast
import re
from typing import Any

import torch
import triton.language as tl
from triton.runtime.jit import mangle_type
from triton.tools.tensor_descriptor import TensorDescriptor

from tileport.errors import InputError
from tileport.explain.results import Use

SIZE = 1024
BLOCK = 64
_DTYPES = {
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp32": torch.float32,
    "fp64": torch.float64,
    "fp8e4nv": torch.float8_e4m3fn,
    "fp8e4b8": torch.float8_e4m3fnuz,
    "fp8e5": torch.float8_e5m2,
    "fp8e5b16": torch.float8_e5m2fnuz,
    "u1": torch.bool,
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
}
_TYPED = re.compile(r"(\*)?(?:tl\.|torch\.)?([a-z]\w*)(?:\[(\d{1,7}(?:,\d{1,7}){0,4})\])?")
_FRACTION = re.compile(r"(^|_)(eps|epsilon|scale|scaling|alpha|beta\d?|lr|p|prob|temperature|softcap)($|_)")


def assume(parameter: Any, use: Use) -> Any:
    """The default for a parameter that nothing gives a value."""
    dtype = torch.int32 if use.points_to_indices else torch.float32
    annotation = parameter.annotation_type or ""
    if annotation.startswith("*"):
        return tensor(_DTYPES.get(annotation.lstrip("*k"), dtype))
    if not parameter.is_constexpr:
        if use.pointer:
            return tensor(dtype)
        if use.descriptor_rank:
            return _descriptor(dtype, _default_block(use))
        if re.search("ptr|pointer", parameter.name.lower()):
            return tensor(dtype)
    if use.unit_stride:
        return 1
    if use.dtype or use.text:
        return use.text or tl.float32
    if not use.index and (use.condition or annotation == "u1"):
        return False
    if annotation.startswith(("fp", "bf")) or (not use.index and _FRACTION.search(parameter.name.lower())):
        return 0.5
    return BLOCK if parameter.is_constexpr else SIZE


def tensor(dtype: torch.dtype = torch.float32, shape: tuple[int, ...] = (SIZE, SIZE)) -> torch.Tensor:
    """On the meta device, it has a type, a shape and an aligned address, and takes no memory."""
    return torch.empty(shape, dtype=dtype, device="meta")


def parse(text: str, name: str, parameter: Any, use: Use) -> Any:
    """`parameter` is None for a launch option."""
    compact = re.sub(r"^tensordesc<(.*)>$", r"\1", text.replace(" ", ""))
    typed = _TYPED.fullmatch(compact)
    if typed and (dtype := _dtype(typed[2])) and parameter is not None:
        sizes = tuple(map(int, typed[3].split(","))) if typed[3] else ()
        try:
            return _typed_value(bool(typed[1]), dtype, sizes, parameter, use)
        except (AssertionError, ValueError, RuntimeError) as error:
            raise InputError(f"--set {name}={text}: {error}") from error
    try:
        value = ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text, text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = text
    if parameter is None and not isinstance(value, (int, type(None))):
        raise InputError(f"--set {name}={text}: expected a whole number")
    if parameter is not None and not parameter.is_constexpr:
        if isinstance(value, (str, list, dict, set)):
            raise InputError(
                f"--set {name}={text}: expected a number, None, a pointer such as *fp16, or a host descriptor such as "
                f"fp16[64,64]; the types are {', '.join(_DTYPES)}"
            )
        if use.pointer and isinstance(value, (int, float)):
            raise InputError(f"--set {name}={text}: {name} is a pointer, so give its type, such as *fp16, or None")
    return tuple(value) if isinstance(value, list) else value


def show(value: Any) -> str:
    if isinstance(value, tl.constexpr):
        return show(value.value)
    if isinstance(value, TensorDescriptor):
        return f"{mangle_type(value.base)[1:]}[{','.join(map(str, value.block_shape))}]"
    if hasattr(value, "data_ptr"):
        return str(mangle_type(value))
    if isinstance(value, tuple):
        return f"({','.join(map(show, value))})"
    return str(getattr(value, "__name__", value))


def _typed_value(is_pointer: bool, dtype: torch.dtype, sizes: tuple[int, ...], parameter: Any, use: Use) -> Any:
    if parameter.is_constexpr and (is_pointer or sizes):
        raise ValueError("a tl.constexpr cannot be a pointer or a descriptor")
    if is_pointer:
        return tensor(dtype, sizes or (SIZE, SIZE))
    if sizes or (use.descriptor_rank and not use.pointer):
        return _descriptor(dtype, sizes or _default_block(use))
    if parameter.is_constexpr:
        return tl.str_to_ty(mangle_type(tensor(dtype))[1:], None)
    if isinstance(assume(parameter, use), torch.Tensor):
        return tensor(dtype)
    # Triton takes a scalar's type from its value.
    scalars = {torch.bool: False, torch.int32: SIZE, torch.int64: 2**32, torch.uint64: 2**63, torch.float32: 0.5}
    if dtype not in scalars:
        raise ValueError("a scalar argument is u1, i32, i64, u64 or fp32; for a pointer, write a * first")
    return scalars[dtype]


def _dtype(name: str) -> torch.dtype | None:
    found = _DTYPES.get(name) or vars(torch).get(name)
    return found if found in _DTYPES.values() else None


def _default_block(use: Use) -> tuple[int, ...]:
    if use.gathers:
        return 1, BLOCK
    return (1,) * (use.descriptor_rank - 2) + (BLOCK,) * min(use.descriptor_rank, 2)


def _descriptor(dtype: torch.dtype, block: tuple[int, ...]) -> Any:
    return TensorDescriptor.from_tensor(tensor(dtype, tuple(max(size, 16) for size in block)), list(block))
