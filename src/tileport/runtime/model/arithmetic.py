"""The interpreter's arithmetic, mended, and the same in every Triton version."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton._C.libtriton import ir
from triton.runtime import interpreter

from tileport.runtime.model.formats import Array, decode, encode, handle_of, numpy_type, values_of

Sum = tuple[tuple[int, ...], int]  # how its terms are grouped, and a checksum of them
_MMA_DEPTH = 16  # products that a tensor core adds before it rounds


class Arithmetic(interpreter.InterpreterBuilder):  # type: ignore[misc]
    # The operations of the current launch whose rounding depends on an order that the card chooses.
    reorderable: set[str]
    sums: list[Sum] | None = None  # each of them in turn, if they are wanted
    has_floats = False  # it has made a float out of an integer
    cuts_to_tf32 = False  # as tensor cores do with fp32 operands, unless the kernel asks for more

    def note_sum(self, operation: str, grouping: tuple[int, ...], terms: Array) -> None:
        self.reorderable.add(operation)
        if self.sums is not None:
            self.sums.append((grouping, zlib.crc32(np.ascontiguousarray(terms, np.float64).data)))

    def get_bf16(self, value: float) -> Any:
        return handle_of(np.array([value]), tl.bfloat16)

    def get_all_ones_value(self, type: Any) -> Any:
        return interpreter.TensorHandle(~np.zeros(1, numpy_type(type)), type.scalar)

    def cast_impl(self, src: Any, dst_type: Any) -> Any:
        values = values_of(src)
        if values.dtype.kind == "f" and dst_type.scalar.is_int():
            limits = np.iinfo(numpy_type(dst_type))  # the card saturates, and turns NaN into 0
            values = np.nan_to_num(values.astype(np.float64)).clip(limits.min, np.nextafter(limits.max + 1.0, 0))
        self.has_floats |= values.dtype.kind != "f" and dst_type.scalar.is_floating()
        return handle_of(values, dst_type)

    def create_fp_to_fp(self, src: Any, dst_type: Any, rounding_mode: Any) -> Any:
        values = values_of(src)
        data = encode(values, dst_type)
        if rounding_mode == ir.ROUNDING_MODE.RTZ:
            overshot = np.abs(decode(data, dst_type)) > np.abs(values)
            data = (data.view(f"u{data.itemsize}") - overshot).view(data.dtype)
        return interpreter.TensorHandle(data, dst_type.scalar)

    def binary_op(self, lhs: Any, rhs: Any, op: Callable[..., Array]) -> Any:
        if lhs.data.dtype == np.bool_ and op in (np.add, np.subtract):
            op = np.not_equal  # one-bit integers wrap around
        result = op(values_of(lhs), values_of(rhs))
        return handle_of(result, tl.int1 if result.dtype == np.bool_ else lhs.dtype)

    def unary_op(self, arg: Any, op: Callable[..., Array]) -> Any:
        return handle_of(op(values_of(arg)), arg.dtype)

    def create_ashr(self, lhs: Any, rhs: Any) -> Any:
        signed = f"i{lhs.data.itemsize}"
        return handle_of(lhs.data.view(signed) >> rhs.data.astype(signed), lhs.dtype)

    def create_umulhi(self, lhs: Any, rhs: Any) -> Any:
        size = lhs.data.itemsize
        left, right = (x.data.view(f"u{size}").astype(np.uint64 if size < 8 else object) for x in (lhs, rhs))
        return handle_of((left * right >> 8 * size).astype(f"u{size}"), lhs.dtype)

    def create_minnumf(self, lhs: Any, rhs: Any) -> Any:
        return self.binary_op(lhs, rhs, np.fmin)

    def create_maxnumf(self, lhs: Any, rhs: Any) -> Any:
        return self.binary_op(lhs, rhs, np.fmax)

    def create_clampf(self, arg: Any, lo: Any, hi: Any, propagate_nans: Any) -> Any:
        if propagate_nans == ir.PROPAGATE_NAN.NONE:
            return self.create_minnumf(self.create_maxnumf(arg, lo), hi)
        return handle_of(np.clip(values_of(arg), values_of(lo), values_of(hi)), arg.dtype)

    def create_fneg(self, arg: Any) -> Any:
        # Triton 3.6 negates by subtracting from zero. Doing so always keeps the sign of zero alike across versions.
        return self.unary_op(arg, lambda values: 0 - values)

    def create_fma(self, x: Any, y: Any, z: Any) -> Any:
        return handle_of(values_of(x).astype(np.float64) * values_of(y) + values_of(z), z.dtype)

    def create_dot(self, a: Any, b: Any, d: Any, precision: Any, *_accumulation: Any) -> Any:
        # In float64 the result hardly depends on the operands' layout or on zero padding.
        wide = np.float64 if d.dtype.is_floating() else np.int64
        operands = [values_of(a), values_of(b)]
        if self.cuts_to_tf32 and precision == ir.INPUT_PRECISION.TF32 and a.dtype.scalar.is_fp32():
            operands = [(x.view(np.uint32) >> 13 << 13).view(np.float32) for x in operands]
        left, right = (np.ascontiguousarray(x, wide) for x in operands)
        products, depth = left @ right, left.shape[-1]
        if wide is np.float64:
            self.note_sum("dot", (depth, products.size, bool(d.data.any())), products)
        if not d.dtype.is_fp16():
            return handle_of(products + values_of(d), d.dtype)
        for part in (slice(first, first + _MMA_DEPTH) for first in range(0, depth, _MMA_DEPTH)):
            d = handle_of(left[..., part] @ right[..., part, :] + values_of(d), d.dtype)
        return d

    def create_assume(self, condition: Any) -> None:
        """The card does not check an assumption."""
