"""Device code that the other forms share: alignment, picking lanes, and waiting for stores."""

import triton
import triton.language as tl


@triton.jit
def _as_bytes(ptr):
    """Descriptors do not take bool."""
    return ptr.to(tl.pointer_type(tl.int8)) if ptr.dtype.element_ty == tl.int1 else ptr


@triton.jit
def _as_stored(value, ptr):
    """For a bool tensor, Triton 3.9 tests a number against zero. The Tritons with block pointers keep its low byte."""
    return tl.cast(value, tl.int1) if ptr.dtype.element_ty == tl.int1 and not hasattr(tl, "advance") else value


@triton.jit
def _elements_in_16_bytes(ptr):
    return tl.cast(128 // max(ptr.dtype.element_ty.primitive_bitwidth, 8), tl.int32)


@triton.jit
def _broadcast(value, shape):
    tensor = value  # the assignment turns a constant into a tensor
    return tl.broadcast(tensor, tl.zeros(shape, tl.int1))[0]


@triton.jit
def _align(ptr):
    """The 16-byte boundary at or before a pointer, and the number of elements between the two."""
    base = ptr.to(tl.pointer_type(tl.int8)) if ptr.dtype.element_ty == tl.int1 else ptr
    lane = (base.to(tl.int64) & 15).to(tl.int32) // base.dtype.element_ty.itemsize
    return base - lane, lane


@triton.jit
def _pick(block, lane):
    """One lane of the last axis. Not by a reduction, whose result would change layout through shared memory."""
    LANES: tl.constexpr = block.shape[-1]
    for bit in tl.static_range(int(LANES).bit_length() - 1):
        even, odd = block.reshape(block.shape[:-1] + [block.shape[-1] // 2, 2]).split()
        block = tl.where(lane >> bit & 1 != 0, odd, even)
    return block.reshape(block.shape[:-1])


@triton.jit
def _load_small(desc, offsets):
    """Triton misaligns a block of under 128 bytes if it pipelines the load. A barrier stops the pipelining."""
    block = desc.load(offsets)
    if block.numel * block.dtype.primitive_bitwidth < 1024:
        tl.debug_barrier()
    return block


@triton.jit
def _finish_stores():
    """A barrier that also waits for this program's descriptor stores, which are asynchronous."""
    if not triton.knobs.runtime.interpret and tl.target_info.cuda_capability_geq(9):
        tl.inline_asm_elementwise(
            "cp.async.bulk.wait_group 0; mov.u32 $0, 0;", "=r", [], dtype=tl.int32, is_pure=False, pack=1
        )
    tl.debug_barrier()


@triton.jit
def _finish_stores_if_same(ptr, written):
    """The same, where an argument is one tensor with another that was just written."""
    if ptr is not None and written is not None and ptr.to(tl.int64) == written.to(tl.int64):
        _finish_stores()
