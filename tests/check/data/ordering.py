import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def read_back(tmp, other, M):
    row, lanes = tl.program_id(0), tl.arange(0, 64)
    before = tl.load(tmp + row * 64 + lanes)
    desc = tl.make_tensor_descriptor(tmp, [M, 64], [64, 1], [1, 64])
    desc.store([row, 0], before[None, :])
    desc.load([row, 0])  # expect: TP429
    tl.debug_barrier()
    tl.load(other + lanes)
    tl.load(tmp + row * 64 + lanes)  # expect: TP429
    desc.load([row, 0])  # expect: TP437
    tl.inline_asm_elementwise("cp.async.bulk.wait_group 0; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1)
    tl.debug_barrier()
    desc.load([row, 0])


@triton.jit
def recurrence(state, T):
    desc = tl.make_tensor_descriptor(state, [64], [1], [64])
    for _ in range(T):
        value = tl.load(state + tl.arange(0, 64))  # expect: TP429
        desc.store([0], value + 1)


@triton.jit
def in_place(x, passed_in, M, BM: tl.constexpr, FAST: tl.constexpr):
    desc = tl.make_tensor_descriptor(x, [M, 64], [64, 1], [BM, 64])
    if FAST:
        for row in range(0, M, BM):
            desc.store([row, 0], desc.load([row, 0]) * 2)
            passed_in.store([row, 0], passed_in.load([row, 0]) * 2)
    else:
        tl.load(x + tl.arange(0, 64))


@triton.jit
def under_two_names(desc, pointer):
    desc.store([0, 0], tl.zeros([8, 64], tl.float32))
    tl.load(pointer + tl.arange(0, 64))  # expect: TP429


def launch(x):
    under_two_names[(1,)](TensorDescriptor.from_tensor(x, [8, 64]), x)


@triton.jit
def scalar_by_blending(out):
    pid, lanes = tl.program_id(0), tl.arange(0, 4)
    desc = tl.make_tensor_descriptor(out, [1024], [1], [4])
    old = desc.load([pid // 4 * 4])
    desc.store([pid // 4 * 4], tl.where(lanes == pid % 4, 1.0, old).to(desc.dtype))  # expect: TP430


@triton.jit
def short_rows_by_blending(out, N: tl.constexpr, BN: tl.constexpr):
    tl.static_assert(N % 16 == 0)
    start = tl.program_id(0) * N
    desc = tl.make_tensor_descriptor(out, [1024], [1], [BN])
    desc.store([start], tl.where(tl.arange(0, BN) < N, 1.0, desc.load([start])))  # expect: TP430


@triton.jit
def sequences_by_blending(out, cu_seqlens, BT: tl.constexpr):
    bos, eos = tl.load(cu_seqlens + tl.program_id(0)), tl.load(cu_seqlens + tl.program_id(0) + 1)
    desc = tl.make_tensor_descriptor(out, [1024, 64], [64, 1], [BT, 64])
    mine = (bos + tl.arange(0, BT) < eos)[:, None]
    desc.store([bos, 0], tl.where(mine, 1.0, desc.load([bos, 0])))  # expect: TP430


@triton.jit
def own_block_by_blending(out, N, BN: tl.constexpr):
    start = tl.program_id(0) * BN
    desc = tl.make_tensor_descriptor(out, [tl.cdiv(N, 16) * 16], [1], [BN])
    desc.store([start], tl.where(start + tl.arange(0, BN) < N, 1.0, desc.load([start])))


@triton.jit
def scalar_by_xor(once, twice):
    row, column, lanes = tl.program_id(0), tl.program_id(1), tl.arange(0, 4)
    index = row * 8 + column
    desc = tl.make_tensor_descriptor(once, [1024], [1], [4])
    desc.atomic_xor([index // 4 * 4], tl.where(lanes == index % 4, desc.load([index // 4 * 4]) ^ 7, 0))
    desc = tl.make_tensor_descriptor(twice, [1024], [1], [4])
    desc.atomic_xor([row // 4 * 4], tl.where(lanes == row % 4, desc.load([row // 4 * 4]) ^ 7, 0))  # expect: TP430
