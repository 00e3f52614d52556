"""The interpreter's memory operations, sent through the model's memory."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import triton.language as tl
from triton._C.libtriton import ir
from triton.runtime import interpreter

from tileport.runtime.allocator import has_allocator
from tileport.runtime.model.arithmetic import Arithmetic
from tileport.runtime.model.descriptors import Descriptor
from tileport.runtime.model.faults import HardwareFault, current_place
from tileport.runtime.model.formats import Array, decode, encode, numpy_type, rounded_to_tf32
from tileport.runtime.model.memory import Memory, number_at
from tileport.runtime.model.pipelines import Pipeline
from tileport.runtime.model.storage import as_byte_rows

_ATOMICS: dict[str, Callable[[Array, Array], Array]] = {
    "ADD": np.add,
    "FADD": np.add,
    "MIN": np.fmin,
    "MAX": np.fmax,
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "XCHG": lambda old, new: new,
}


class AtomicResult(interpreter.TensorHandle):  # type: ignore[misc]
    """Programs that use the result of an atomic talk to each other on purpose."""

    def __init__(self, old: Array, dtype: Any, builder: "Builder") -> None:
        self._old, self._builder, self.dtype = old, builder, dtype

    @property
    def data(self) -> Array:
        self._builder.synchronises = True
        return self._old


class Builder(Arithmetic):
    memory: Memory
    synchronises: bool
    gathers: bool
    on_host: bool  # descriptors that are passed as arguments need no allocator
    pipeline: Pipeline  # of the innermost loop
    orders: set[tuple[int, str]]  # each storage through which an atomic does "acquire" or "release"
    signals: set[tuple[int, str]]  # the same, of the loads and stores that are there for nothing else

    def begin(self, memory: Memory) -> None:
        self.memory, self.reorderable = memory, set()
        self.synchronises = self.gathers = self.on_host = self.has_floats = False
        self.pipeline, self.orders, self.signals = Pipeline(), set(), set()

    def create_barrier(self, *_scope: Any) -> None:
        self.pipeline.is_certain = False

    def create_masked_load(self, ptrs: Any, mask: Any, other: Any, *_hints: Any, **_named_hints: Any) -> Any:
        dtype = ptrs.get_element_ty()
        fill = np.zeros((), numpy_type(dtype)) if other is None else other.data
        return self._load(*pointer_lanes(ptrs, mask), fill, dtype)

    def create_make_block_ptr(self, base: Any, shape: Any, strides: Any, offsets: Any, *layout: Any) -> Any:
        """The compiler takes an unsigned offset for a signed one."""
        signed = [interpreter.TensorHandle(offset.data.astype(np.int32), tl.int32) for offset in offsets]
        return super().create_make_block_ptr(base, shape, strides, signed, *layout)

    def create_tensor_pointer_load(self, ptr: Any, boundary_check: Any, padding: Any, *_hints: Any) -> Any:
        """The interpreter pads bf16 with zero where NaN is asked for."""
        ptrs, mask = ptr.materialize_pointers(boundary_check)
        dtype = ptrs.get_element_ty()
        fill = encode(np.array([np.nan if padding == ir.PADDING_OPTION.PAD_NAN else 0.0]), dtype)
        return self._load(*pointer_lanes(ptrs, mask), fill, dtype)

    def create_masked_store(self, ptrs: Any, value: Any, mask: Any, *_hints: Any) -> None:
        addresses, active = pointer_lanes(ptrs, mask)
        self.memory.store(addresses[active], value.data.reshape(active.shape)[active])

    def create_atomic_rmw(self, rmwOp: Any, ptr: Any, val: Any, mask: Any, sem: Any, scope: Any) -> Any:
        self._order(ptr, sem)
        old = self._atomic(rmwOp.name, *pointer_lanes(ptr, mask), val.data, val.dtype.scalar)
        return AtomicResult(old, val.dtype.scalar, self)

    def create_atomic_load(self, ptr: Any, mask: Any, sem: Any, scope: Any) -> Any:
        self.signals |= self._order(ptr, sem)
        dtype = ptr.get_element_ty()
        loaded = self._load(*pointer_lanes(ptr, mask), np.zeros((), numpy_type(dtype)), dtype)
        return AtomicResult(loaded.data, dtype, self)

    def create_atomic_store(self, ptr: Any, val: Any, mask: Any, sem: Any, scope: Any) -> None:
        self.signals |= (orders := self._order(ptr, sem))
        if orders and self.memory.checked and self.memory.in_flight:
            reason = f"this release does not publish the program's descriptor write to `{self.memory.in_flight}`"
            raise HardwareFault("mixed-access", reason)
        bits = val.data.view(f"u{val.data.itemsize}")
        self._atomic("XCHG", *pointer_lanes(ptr, mask), bits, tl.core.get_int_dtype(8 * bits.itemsize, False))

    def create_atomic_poll(self, ptr: Any, expected: Any, timeout: Any, sem: Any, scope: Any) -> Any:
        """Programs run one after another, so what has not come by now never will."""
        self.synchronises = True
        self.signals |= self._order(ptr, sem)
        has_come = self.create_load(ptr, None, True).data == expected.data
        if not has_come.all() and not isinstance(timeout, interpreter.TensorHandle):
            raise NotImplementedError(
                f"{current_place()}: atomic_poll waits for a value that no earlier program stored"
            )
        return interpreter.TensorHandle(has_come, tl.int1)

    def create_atomic_cas(self, ptr: Any, cmp: Any, val: Any, sem: Any, scope: Any) -> Any:
        self._order(ptr, sem)
        bits = np.dtype(f"u{val.data.itemsize}")
        expected, new = (np.broadcast_to(x.data, ptr.data.shape).ravel().view(bits) for x in (cmp, val))
        old = self.memory.update(
            ptr.data.astype(np.int64).ravel(),
            bits,
            lambda old, lanes: np.where(old == expected[lanes], new[lanes], old),
            np.ones((len(new), 1), np.bool_),
        )
        return AtomicResult(old.view(val.data.dtype).reshape(ptr.data.shape), val.dtype.scalar, self)

    def create_make_tensor_descriptor(
        self, base: Any, shape: Any, strides: Any, block: Any, is_signed: bool, padding: Any
    ) -> Descriptor:
        if self.memory.checked and not self.on_host and not has_allocator():
            raise HardwareFault("no-allocator", "the launching thread has not called triton.set_allocator")
        self.pipeline.is_certain = False
        pads_with_nan = padding == ir.PADDING_OPTION.PAD_NAN
        address, dtype = base.data.item(), base.get_element_ty()
        return Descriptor(address, _numbers(shape), _numbers(strides), list(block), dtype, pads_with_nan)

    def create_descriptor_load(self, desc: Descriptor, indices: Any, *_hints: Any, **_named_hints: Any) -> Any:
        if self.memory.checked:
            self.pipeline.note_load(math.prod(desc.block) * desc.itemsize)
        return self._load_block(desc, *self._lanes(desc, _numbers(indices), writes=False))

    def create_descriptor_store(self, desc: Descriptor, value: Any, indices: Any) -> None:
        addresses, inside = self._lanes(desc, _numbers(indices), writes=True)
        self.memory.store(addresses[inside], _written(desc, value)[inside], by_descriptor=True)

    def create_descriptor_reduce(self, kind: Any, desc: Descriptor, value: Any, indices: Any) -> None:
        addresses, inside = self._lanes(desc, _numbers(indices), writes=True)
        if self.memory.checked and kind.name in ("AND", "OR", "XOR") and desc.dtype.name == "int64":
            raise HardwareFault("unsupported-atomic", "bitwise descriptor atomics take uint64, but not int64")
        self._atomic(kind.name, addresses, inside, _written(desc, value), desc.dtype, by_descriptor=True)

    def create_descriptor_gather(self, desc: Descriptor, x_offsets: Any, y_offset: Any, type: Any) -> Any:
        return self._load_block(desc, *self._rows(desc, x_offsets, y_offset, writes=False))

    def create_descriptor_scatter(self, desc: Descriptor, value: Any, x_offsets: Any, y_offset: Any) -> None:
        addresses, inside = self._rows(desc, x_offsets, y_offset, writes=True)
        self.memory.store(addresses[inside], _written(desc, value)[inside], by_descriptor=True)

    def _order(self, ptr: Any, sem: Any) -> set[tuple[int, str]]:
        number = number_at(int(ptr.data.flat[0]))
        orders = {(number, half) for half in ("acquire", "release") if half in sem.name.lower()}
        self.orders |= orders
        return orders

    def _lanes(self, desc: Descriptor, offsets: list[int], *, writes: bool) -> tuple[Array, Array]:
        addresses, inside = desc.lanes(offsets, writes=writes)
        if self.memory.checked:
            desc.check(offsets, writes=writes)
            if not writes and not inside.any():
                self.memory.check_readable(desc.base)  # the card reads there instead
            if writes and (kept := max(desc.extents[-1] - offsets[-1], 0)) < desc.block[-1]:
                self.memory.note_spill(addresses[..., kept:][inside[..., kept:]], desc.itemsize)
        return addresses, inside

    def _rows(self, desc: Descriptor, rows: Any, column: Any, *, writes: bool) -> tuple[Array, Array]:
        self.gathers = True
        each = [self._lanes(desc, [row, column.data.item()], writes=writes) for row in rows.data.tolist()]
        return np.concatenate([addresses for addresses, _ in each]), np.concatenate([inside for _, inside in each])

    def _load_block(self, desc: Descriptor, addresses: Array, inside: Array) -> Any:
        fill = encode(np.array([np.nan if desc.pads_with_nan else 0.0]), desc.dtype)
        block = self._load(addresses, inside, fill, desc.dtype, by_descriptor=True)
        return interpreter.TensorHandle(rounded_to_tf32(block.data), desc.dtype) if desc.rounds_to_tf32 else block

    def _load(self, addresses: Array, active: Array, fill: Array, dtype: Any, *, by_descriptor: bool = False) -> Any:
        self.pipeline.is_certain &= dtype.is_floating()
        values = np.empty(active.shape, numpy_type(dtype))
        values[...] = fill
        values[active] = self.memory.load(addresses[active], values.dtype, by_descriptor=by_descriptor)
        return interpreter.TensorHandle(values, dtype)

    def _atomic(
        self, name: str, addresses: Array, active: Array, data: Array, dtype: Any, *, by_descriptor: bool = False
    ) -> Array:
        operands = np.broadcast_to(data, active.shape)[active]
        if name in ("UMIN", "UMAX"):
            name, operands = name[1:], operands.view(f"u{operands.itemsize}")
        values = decode(operands, dtype)
        if name in ("ADD", "FADD") and dtype.is_floating():
            self.note_sum("atomic add", (int(np.count_nonzero(values)),), values[values != 0])

        def change(old: Array, lanes: Array) -> Array:
            new = _ATOMICS[name](decode(old, dtype), values[lanes])
            return encode(new, dtype) if dtype.is_floating() else new

        effective = _effective_bytes(name, operands, values)
        old = np.zeros(active.shape, operands.dtype)
        old[active] = self.memory.update(addresses[active], old.dtype, change, effective, by_descriptor=by_descriptor)
        return old.view(data.dtype)


def _effective_bytes(name: str, operands: Array, values: Array) -> Array:
    """An atomic with a neutral operand writes nothing, and so conflicts with nothing."""
    if name in ("XOR", "OR", "AND"):
        return np.not_equal(as_byte_rows(operands), 0xFF if name == "AND" else 0)
    if name in ("MIN", "MAX"):
        floating = values.dtype.kind == "f"
        lowest, highest = (-np.inf, np.inf) if floating else (np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
        return np.not_equal(values, highest if name == "MIN" else lowest)[:, None]
    return (np.not_equal(values, 0) | (name == "XCHG"))[:, None]


def pointer_lanes(ptrs: Any, mask: Any) -> tuple[Array, Array]:
    return ptrs.data.astype(np.int64), np.broadcast_to(np.asarray(mask.data, np.bool_), ptrs.data.shape)


def _numbers(handles: Sequence[Any]) -> list[int]:
    return [int(handle.data.item()) for handle in handles]


def _written(desc: Descriptor, value: Any) -> Array:
    given, wanted = value.dtype.scalar, desc.dtype
    if given != wanted and not (given.is_int() and wanted.is_int() and given.int_bitwidth == wanted.int_bitwidth):
        raise TypeError(f"a descriptor of {wanted} cannot take a value of {given}: only `store` casts")
    data: Array = value.data.view(numpy_type(wanted))
    return data
