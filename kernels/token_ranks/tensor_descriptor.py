# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of token_ranks_kernel.
# Original: kernels/token_ranks/original.py
# Changes summarized in kernels/token_ranks/conversion-notes.md.

import triton
import triton.language as tl


@triton.jit
def _token_ranks_kernel_td(logits_ptr, token_ids_ptr, ranks_ptr, logits_stride, vocab_size, BLOCK: tl.constexpr,
                           LOGITS_STRIDE_ALIGNED: tl.constexpr = False):
    """Count the logits of each row that are above the chosen token's."""
    row = tl.program_id(0)
    row_ptr = logits_ptr + row * logits_stride
    chosen = _load_scalar(row_ptr + _load_scalar(token_ids_ptr + row))

    rank = 0
    if LOGITS_STRIDE_ALIGNED:
        logits_desc = tl.make_tensor_descriptor(
            logits_ptr, [tl.num_programs(0), vocab_size], [logits_stride, 1], [1, BLOCK]
        )

    for start in range(0, vocab_size, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        logits = (
            tl.where(
                cols < vocab_size,
                logits_desc.load([row, start]).reshape(BLOCK),
                tl.cast(-float("inf"), logits_desc.dtype),
            )
            if LOGITS_STRIDE_ALIGNED
            else tl.where(
                cols < vocab_size,
                _load_window(row_ptr, [vocab_size], [1], [start], [BLOCK]),
                tl.cast(-float("inf"), logits_ptr.dtype.element_ty),
            )
        )
        rank += tl.sum((logits > chosen).to(tl.int32))
    _store_scalar(ranks_ptr + row, rank)


@triton.jit
def _widen(value):
    """Any integer as int64, with room to add a few of them."""
    number = value  # the assignment turns a constant into a tensor
    if number.dtype == tl.uint64:
        number = tl.minimum(number, 2**61)
    return tl.minimum(tl.maximum(number.to(tl.int64), -(2**61)), 2**61)


@triton.jit
def _extent(count):
    return tl.minimum(tl.maximum(_widen(count), 0), 2**31 - 1).to(tl.int32)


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
def _make_word_descriptor(base, shape, strides, block_shape):
    """The same memory as integers of at least 32 bits, which bitwise atomics need."""
    PACK: tl.constexpr = max(32 // max(base.dtype.element_ty.primitive_bitwidth, 8), 1)
    words = base.to(tl.pointer_type(tl.uint64 if base.dtype.element_ty.primitive_bitwidth == 64 else tl.uint32))
    sizes = [tl.minimum(tl.maximum(tl.cast(size, tl.int64), 0), 2**31 - 1) for size in shape]
    extents, steps = sizes[:-1] + [(sizes[-1] + PACK - 1) // PACK], [stride // PACK for stride in strides[:-1]]
    return tl.make_tensor_descriptor(words, extents, steps + [1], block_shape[:-1] + [block_shape[-1] // PACK])


@triton.jit
def _packed(desc, bits, WIDTH: tl.constexpr):
    """Elements of WIDTH bits as the words of a descriptor."""
    PACK: tl.constexpr = max(32 // WIDTH, 1)
    if PACK > 1:
        bits <<= (tl.arange(0, bits.shape[-1]) % PACK * WIDTH).to(desc.dtype)
        bits = tl.reduce_or(bits.reshape(bits.numel // PACK, PACK), axis=1).reshape(desc.block_shape)
    return bits


@triton.jit
def _store_bits(desc, offsets, value, mask):
    """Store some lanes only, by two atomics that commute. Other programs may be writing the other lanes."""
    WIDTH: tl.constexpr = value.dtype.primitive_bitwidth
    bits = value.to(tl.core.get_int_dtype(WIDTH, False), bitcast=True).to(desc.dtype)
    position = offsets[:-1] + [offsets[-1] // max(32 // WIDTH, 1)]
    kept = _packed(desc, tl.where(mask, bits, 2**WIDTH - 1), WIDTH)
    if triton.knobs.runtime.interpret:  # which has no descriptor atomics
        desc.store(position, desc.load(position) & kept | _packed(desc, tl.where(mask, bits, 0), WIDTH))
    elif WIDTH < 32:
        desc.atomic_and(position, kept)
        desc.atomic_or(position, _packed(desc, tl.where(mask, bits, 0), WIDTH))
    else:  # of several values stored to one element, this leaves one whole
        desc.atomic_min(position, kept)
        desc.atomic_max(position, tl.where(mask, bits, 0))


@triton.jit
def _store_masked(base, shape, strides, offsets, value, mask=True):
    words = _make_word_descriptor(base, shape, strides, value.shape)
    mine = mask & (tl.arange(0, value.shape[-1]) < tl.maximum(shape[-1], 0) - offsets[-1])
    _store_bits(words, offsets, value.to(base.dtype.element_ty), mine)


@triton.jit
def _load_scalar(ptr, mask=True, other=0.0):
    """One element, out of the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    value = tl.cast(other, base.dtype.element_ty)
    # `lane >= 0` always holds. The branch lets Triton pipeline a loop around this descriptor.
    if mask and lane >= 0:
        desc = tl.make_tensor_descriptor(base, [lane + 1], [1], [LANES])
        value = _pick(desc.load([0]), lane)
    return value.to(ptr.dtype.element_ty)


@triton.jit
def _store_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _store_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _locate_window(ptr, width, offset, STEP: tl.constexpr, BLOCK: tl.constexpr):
    """For a block's live columns: an aligned base, where the first lies in it and in the block, and their count."""
    start = _widen(offset)
    first = tl.maximum(start, 0)
    count = tl.maximum(tl.minimum(_widen(width), start + BLOCK) - first, 0).to(tl.int32)
    base, lane = _align(ptr + first * STEP)
    return base, lane, tl.minimum(first - start, BLOCK).to(tl.int32), count


@triton.jit
def _load_window(ptr, shape, strides, offsets, block_shape, mask=True):
    """A block whose last axis is unaligned, short or interleaved: load an aligned span, and shift it into place."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, block_shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(block_shape[-1] * triton.next_power_of_2(STEP), LANES)
    span = tl.full(block_shape[:-1] + [SPAN], 0, base.dtype.element_ty)
    if mask and count > 0 and lane >= 0:  # `lane` keeps it a run-time branch, which Triton's pipeliner needs
        extents = [_extent(size) for size in shape[:-1] + [lane + (count - 1) * STEP + 1]]
        desc = tl.make_tensor_descriptor(base, extents, strides[:-1] + [1], block_shape[:-1] + [SPAN])
        span = desc.load(offsets[:-1] + [0])
    columns = tl.arange(0, block_shape[-1]) - skipped
    # The span's last lane is past the extent, so it holds zero.
    sources = tl.where((columns >= 0) & (columns < count), lane + columns * STEP, SPAN - 1)
    return tl.gather(span, _broadcast(sources, block_shape), len(block_shape) - 1).to(ptr.dtype.element_ty)


def _check_token_ranks_launch(logits_ptr, ranks_ptr, logits_stride, vocab_size, BLOCK, **_):
    _require(logits_stride >= 0, f"{logits_stride=} must be at least 0")
    _require(not isinstance(vocab_size, float), f"{vocab_size=} must be an integer")
    _require(str(ranks_ptr.dtype) != "torch.bool", "ranks_ptr cannot be bool")
    if logits_stride % 8 == 0:
        _require(vocab_size < 2**31, f"{vocab_size=} must be below 2**31")
        _check_aligned("logits_ptr", logits_ptr, {"logits_stride": logits_stride, "BLOCK": BLOCK})


def _describe_token_ranks_launch(logits_stride, **_):
    return {
        "LOGITS_STRIDE_ALIGNED": logits_stride % 8 == 0,
    }


def _require(condition, message):
    if not condition:
        raise ValueError(f"{message} for tensor descriptors")


def _check_aligned(name, tensor, counts, may_be_bool=False):
    _require(may_be_bool or str(tensor.dtype) != "torch.bool", f"{name} cannot be bool")
    _require(tensor.data_ptr() % 16 == 0, f"{name} must start on a 16-byte boundary")
    for what, count in counts.items():
        _require(count * tensor.dtype.itemsize % 16 == 0, f"{what}={count} must be a multiple of 16 bytes of {name}")


def _checked(kernel, check, describe=lambda **_: {}):
    """Check each launch, and give it scratch memory. torch.compile would skip both, so its graph breaks."""
    import torch

    def allocate(size, alignment, stream):
        _require(size <= 2**32, "the grid must take at most 4 GiB of scratch memory")
        start = 2**31 * (size > 2**31)  # Triton 3.6 and 3.7 index it by an int32, which wraps
        return torch.empty(start + size, dtype=torch.int8, device=torch.accelerator.current_accelerator())[start:]

    def run(*args, **kwargs):
        _require(version >= [3, 6], "Triton must be 3.6 or later")
        check(**(named := dict(zip(kernel.arg_names, args, strict=False), **kwargs)))
        own = triton.runtime._allocation._allocator.get()
        own = allocate if type(own).__name__ == "NullAllocator" else own  # as in each new thread
        triton.set_allocator(lambda size, *rest: (allocate if size > 2**31 else own)(size, *rest))
        try:
            return kernel.run(*args, **kwargs, **describe(**named))
        except triton.OutOfResources as error:
            raise type(error)(error.required, error.limit, f"{error.name} for descriptors' blocks") from None
        finally:
            triton.set_allocator(own)

    version = [int(part) for part in triton.__version__.split(".")[:2]]
    port = triton.heuristics({"launch this port in a custom_op": lambda a: (check, describe, allocate, a)})(kernel)
    port.run = lambda *a, **k: (torch.compiler.disable(run) if torch.compiler.is_compiling() else run)(*a, **k)
    return port


_token_ranks_kernel_td = _checked(_token_ranks_kernel_td, _check_token_ranks_launch, _describe_token_ranks_launch)


# tileport: source=ece23d152ad86fa4
# tileport: format=2 sha256=d86256ba4c503b4cb5e1d69eb3ac69fd
