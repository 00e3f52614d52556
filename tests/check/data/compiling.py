"""Triton refuses each kernel with an `expect`, and compiles the others. Each takes fp32 `x` and an `n` of 1."""

import triton
import triton.language as tl


@triton.jit
def plain(x, n):
    row = tl.program_id(0).to(tl.int64)
    desc = tl.make_tensor_descriptor(x + row * 64, [tl.cast(n, tl.int32), 64], [64, n], [8, 4], padding_option="nan")
    desc.store([row.to(tl.int32), 0], desc.load([0, 0]))


@triton.jit
def short_block(x, n):
    tl.make_tensor_descriptor(x, [n], [1], [2]).load([0])  # expect: TP426


@triton.jit
def wide_offset(x, n):
    row = tl.program_id(0).to(tl.int64)
    tl.make_tensor_descriptor(x, [n, 64], [64, 1], [8, 64]).load([row * 8, 0])  # expect: TP427


@triton.jit
def transposed(x, n):
    tl.make_tensor_descriptor(x, [64, 64], [64, 64], [8, 64]).load([0, 0])  # expect: TP428


@triton.jit(do_not_specialize=["n"])
def stride_kept_variable(x, n):
    tl.make_tensor_descriptor(x, [64], [n], [64]).load([0])  # expect: TP428


@triton.jit
def cast_of_one(x, n):
    tl.make_tensor_descriptor(x, [n.to(tl.int32)], [1], [64]).load([0])  # expect: TP434


@triton.jit(do_not_specialize=["n"])
def cast_of_a_variable(x, n):
    tl.make_tensor_descriptor(x, [n.to(tl.int32)], [1], [64]).load([0])


@triton.jit
def cast_of_a_copy(x, n):
    count = n
    tl.make_tensor_descriptor(x, [count.to(tl.int32)], [1], [64]).load([0])


@triton.jit
def six_axes(x, n):
    tl.make_tensor_descriptor(x, [1, 1, 1, 1, 1, 16], [16, 16, 16, 16, 16, 1], [1, 1, 1, 1, 1, 16]).load([0, 0, 0, 0, 0, 0])  # expect: TP435


@triton.jit
def odd_block(x, n):
    tl.make_tensor_descriptor(x, [n], [1], [48]).load([0])  # expect: TP435


@triton.jit
def padded_with_ones(x, n):
    tl.make_tensor_descriptor(x, [n], [1], [64], padding_option="one").load([0])  # expect: TP435


@triton.jit
def too_few_offsets(x, n):
    tl.make_tensor_descriptor(x, [n, 64], [64, 1], [8, 64]).load([0])  # expect: TP435


@triton.jit
def cache_hint(x, n):
    tl.make_tensor_descriptor(x, [n], [1], [64]).load([0], eviction_policy="evict_last")  # expect: TP435


@triton.jit
def broadcast_store(x, n):
    row = tl.zeros([64], tl.float32)[None, :]
    tl.make_tensor_descriptor(x, [n, 64], [64, 1], [8, 64]).store([0, 0], row)  # expect: TP435


@triton.jit
def float_maximum(x, n):
    desc = tl.make_tensor_descriptor(x.to(tl.pointer_type(tl.float32)), [64], [1], [64])
    desc.atomic_max([0], tl.zeros([64], tl.float32))  # expect: TP435


@triton.jit
def few_rows(x, n):
    tl.make_tensor_descriptor(x, [n, 64], [64, 1], [1, 64]).gather(tl.arange(0, 4), 0)  # expect: TP432 TP435


@triton.jit
def gather_of_tall_blocks(x, n):
    tl.make_tensor_descriptor(x, [n, 64], [64, 1], [8, 64]).gather(tl.arange(0, 8), 0)  # expect: TP432 TP435
