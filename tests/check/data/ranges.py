import triton
import triton.language as tl


@triton.jit
def sequences(x, cu_seqlens, BT: tl.constexpr):
    bos, eos = tl.load(cu_seqlens + tl.program_id(0)), tl.load(cu_seqlens + tl.program_id(0) + 1)
    T = eos - bos
    tl.make_tensor_descriptor(x + bos * 64, [T, 64], [64, 1], [BT, 64]).load([0, 0])  # expect: TP423
    tl.make_tensor_descriptor(x + bos * 64, [tl.maximum(T, 1), 64], [64, 1], [BT, 64]).load([0, 0])
    desc = tl.make_tensor_descriptor(x + bos * 64, [T, 64], [64, 1], [BT, 64])
    for i in range(tl.cdiv(T, BT)):
        desc.load([i * BT, 0])
    for start in range(0, T, BT):
        desc.load([start, 0])
    if T != 0:
        desc.load([0, 0])
    if tl.program_id(1) * BT >= T:
        return
    desc.load([0, 0])


@triton.jit
def sequences_through_casts(x, bounds, BT: tl.constexpr):
    bos, eos = tl.load(bounds).to(tl.int32), tl.load(bounds + 1).to(tl.int32)
    desc = tl.make_tensor_descriptor(x + bos * 64, [eos - bos, 64], [64, 1], [BT, 64])
    for start in range(0, eos - bos, BT):
        desc.store([start.to(tl.int32), 0], tl.zeros([BT, 64], tl.float32))


@triton.jit
def remainders(x, lengths, N, BN: tl.constexpr, IS_VARLEN: tl.constexpr):
    start = tl.program_id(0) * BN
    tl.make_tensor_descriptor(x + start, [N - start], [1], [BN]).load([0])  # expect: TP423
    tl.make_tensor_descriptor(x, [0], [1], [BN]).load([0])  # expect: TP423
    tl.make_tensor_descriptor(x, [N * 2], [1], [BN]).load([0])
    tile = tl.program_id(0) % tl.cdiv(N, BN)
    tl.make_tensor_descriptor(x + tile * BN, [min(N - tile * BN, BN)], [1], [BN]).load([0])
    tl.make_tensor_descriptor(x, [N - tile * BN - BN], [1], [BN]).load([0])  # expect: TP423
    if IS_VARLEN:
        N = tl.load(lengths)
    tl.make_tensor_descriptor(x, [N], [1], [BN]).load([0])  # expect: TP423


@triton.jit
def shifted(x, out, M, shift, BM: tl.constexpr):
    row = tl.program_id(0) * BM
    value = tl.make_tensor_descriptor(x, [M, 64], [64, 1], [BM, 64]).load([row - 1, 0])
    desc = tl.make_tensor_descriptor(out, [M, 64], [64, 1], [BM, 64])
    desc.store([row - 1, 0], value)  # expect: TP424
    desc.atomic_add([row - shift, 0], value)  # expect: TP424
    desc.store([tl.maximum(row - shift, 0), 0], value)
    if tl.program_id(0) != 0:
        desc.store([row - BM, 0], value)
        desc.store([row - 2 * BM, 0], value)  # expect: TP424
    if row >= shift:
        desc.store([row - shift, 0], value)
    desc.store([tl.minimum(row, M - 1), 0], value)
    blocks = tl.cdiv(M, BM)
    desc.store([(blocks - 1 - tl.program_id(0)) * BM, 0], value)
    for i in range(blocks):
        desc.store([(blocks - 1 - i) * BM, 0], value)
    for i in range(-1, blocks):
        desc.store([i * BM, 0], value)  # expect: TP424


@triton.jit
def swizzled(c_desc, M, N, BM: tl.constexpr, BN: tl.constexpr, GROUP: tl.constexpr):
    pid = tl.program_id(0)
    width = GROUP * tl.cdiv(N, BN)
    first = pid // width * GROUP
    size = min(tl.cdiv(M, BM) - first, GROUP)
    c_desc.store([(first + pid % size) * BM, pid % width // size * BN], tl.zeros([BM, BN], tl.float32))


@triton.jit
def backwards(x, M):
    tl.make_tensor_descriptor(x + (M - 1) * 64, [M, 64], [-64, 1], [8, 64]).load([0, 0])  # expect: TP425
    tl.make_tensor_descriptor(x, [M, 64], [0, 1], [8, 64]).load([0, 0])


@triton.jit
def listed_chunks(x, cu_seqlens, chunks, order, T, BT: tl.constexpr, IS_VARLEN: tl.constexpr):
    i_t = tl.program_id(0)
    if IS_VARLEN:
        i_n, i_t = tl.load(chunks + i_t * 2).to(tl.int32), tl.load(chunks + i_t * 2 + 1).to(tl.int32)
        T = tl.load(cu_seqlens + i_n + 1).to(tl.int32) - tl.load(cu_seqlens + i_n).to(tl.int32)
    tl.make_tensor_descriptor(x, [T, 64], [64, 1], [BT, 64]).load([i_t * BT, 0])
    # A table that only orders the sequences may list an empty one.
    n = tl.load(order + tl.program_id(0))
    length = tl.load(cu_seqlens + n + 1) - tl.load(cu_seqlens + n)
    tl.make_tensor_descriptor(x, [length, 64], [64, 1], [BT, 64]).load([i_t * BT, 0])  # expect: TP423
