import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


@triton.jit
def unchecked(x, out, M, N, stride, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.make_tensor_descriptor(x, [M, N], [stride, 1], [BM, BN])  # expect: TP421
    flat = tl.make_tensor_descriptor(out, [N], [1], [BN])
    flat.store([tl.program_id(0) * BN], tl.sum(rows.load([0, tl.program_id(0) * BN]), axis=0))  # expect: TP420


@triton.jit
def atomic_tail(out, N, BN: tl.constexpr):
    tl.make_tensor_descriptor(out, [N], [1], [BN]).atomic_add([0], tl.zeros([BN], tl.float32))  # expect: TP420


@triton.jit
def literals(x, out, M):
    odd = tl.make_tensor_descriptor(x, [M, 100], [100, 1], [8, 32])  # expect: TP421
    even = tl.make_tensor_descriptor(out, [M, 96], [104, 1], [8, 32])
    even.store([0, 64], odd.load([3, 32]))
    even.store([8, 0], odd.load([0, 33]))  # expect: TP422


@triton.jit
def words(x: tl.pointer_type(tl.float32), y: tl.pointer_type(tl.int8), M):
    tl.make_tensor_descriptor(x, [M, 100], [100, 1], [8, 32]).load([0, 4])
    tl.make_tensor_descriptor(y, [M, 24], [24, 1], [8, 32]).load([0, 0])  # expect: TP421


@triton.jit
def starts(x, starts_ptr, N, BN: tl.constexpr):
    row = tl.program_id(0)
    tl.make_tensor_descriptor(x + row * N, [N], [1], [BN]).load([0])  # expect: TP422
    whole = tl.make_tensor_descriptor(x + row * BN, [N], [1], [BN])
    start = tl.load(starts_ptr + row)
    whole.load([start])  # expect: TP422
    whole.load([start // 16 * 16])
    whole.load([tl.multiple_of(tl.load(starts_ptr), 16)])
    LANES: tl.constexpr = 128 // x.dtype.element_ty.primitive_bitwidth
    whole.load([start // LANES * LANES])
    moving = 0
    for _ in range(N):
        whole.load([moving])  # expect: TP422
        moving += 2


@triton.jit
def asserted_in_the_kernel(x, out, M, N: tl.constexpr, K: tl.constexpr, J, BN: tl.constexpr):
    tl.static_assert(N % BN == 0)
    tl.static_assert(K * out.dtype.element_ty.primitive_bitwidth % 128 == 0)
    value = tl.make_tensor_descriptor(x, [M, N], [N, 1], [8, BN]).load([0, 0])
    tl.make_tensor_descriptor(out, [M, K], [K, 1], [8, BN]).store([0, 0], value)
    if J % 16 == 0:
        tl.make_tensor_descriptor(out, [M, J], [J, 1], [8, BN]).store([8, 0], value)


@triton.jit
def asserted_in_debug_mode_only(x, M, N):
    tl.device_assert(N % 16 == 0)
    tl.make_tensor_descriptor(x, [M, N], [N, 1], [8, 32]).load([0, 0])  # expect: TP421


@triton.jit
def by_the_host(x, out, M, N, x_stride, out_stride):
    value = tl.make_tensor_descriptor(x, [M, N], [x_stride, 1], [8, 32]).load([0, 0])
    tl.make_tensor_descriptor(out, [M, N], [out_stride, 1], [8, 32]).store([0, 0], value)


def suits(x, width):
    if not x.is_cuda:
        return False
    return (x.dtype == torch.float16 and width % 8 == 0) or (x.dtype == torch.float32 and width % 4 == 0)


def launch_with_assertions(x):
    M, N = x.shape
    assert x.stride(0) * x.element_size() % 16 == 0
    if N % 8:
        raise ValueError("N")
    out = torch.empty((M, N), dtype=x.dtype)
    by_the_host[(1,)](x, out, M, N, x.stride(0), out.stride(0))


def launch_behind_a_test(x):
    x = x.contiguous()
    out = torch.empty_like(x)
    kernel = by_the_host
    if suits(x, x.shape[-1]):
        kernel[(1,)](x, out, len(x), x.size(-1), out_stride=out.stride(0), x_stride=x.stride(0))


@triton.jit
def by_one_host_of_two(x, M, N):
    tl.make_tensor_descriptor(x, [M, N], [N, 1], [8, 32]).load([0, 0])  # expect: TP421


def careful(x, M, N):
    assert N in (16, 32, 64)
    by_one_host_of_two[(1,)](x, M, N)


def careless(x, M, N):
    assert M % 16 == 0
    by_one_host_of_two[(1,)](x, M, N)


@triton.jit
def changed_after_the_assertion(x, M, N):
    tl.make_tensor_descriptor(x, [M, N], [N, 1], [8, 32]).load([0, 0])  # expect: TP421


def shrink(x, M, N):
    assert N % 16 == 0
    N -= 1
    changed_after_the_assertion[(1,)](x, M, N)


@triton.jit
def asserted_on_another_path(x, M, N):
    tl.make_tensor_descriptor(x, [M, N], [N, 1], [8, 32]).load([0, 0])  # expect: TP421


def sometimes(x, M, N, strict):
    if strict:
        assert N % 16 == 0
    assert N % 16 == 0 or M == 1
    asserted_on_another_path[(1,)](x, M, N)


@triton.jit
def passed_in(rows, flat, whole, shift, BN: tl.constexpr):
    start = tl.program_id(0) * BN
    value = tl.sum(rows.load([0, start]), axis=0)
    rows.load([0, start + shift])  # expect: TP422
    flat.store([start], value)  # expect: TP420
    whole.store([start], value)


def launch_passed_in(x, y, shift):
    z = torch.empty(1024)
    made = TensorDescriptor.from_tensor
    passed_in[(1,)](made(x, [8, 32]), TensorDescriptor.from_tensor(y, [32]), TensorDescriptor.from_tensor(z, [32]), shift, 32)


@triton.jit
def load_tile(desc, column):
    return desc.load([0, column])  # expect: TP422


@triton.jit
def through_branches_and_helpers(x, y, M, N, WIDE: tl.constexpr):
    if WIDE:
        desc = tl.make_tensor_descriptor(x, [M, 64], [64, 1], [8, 32])
    else:
        desc = tl.make_tensor_descriptor(y, [M, N], [N, 1], [8, 32])  # expect: TP421
    load_tile(desc, 32)
    load_tile(desc, 1)
    tl.make_tensor_descriptor(x + 1, [M, N], [N, 1], [8, 32])  # never used, which the card allows


@triton.jit
def hooked(x, M, N, K):
    tl.make_tensor_descriptor(x, [M, N], [N, 1], [8, 32]).load([0, 0])
    tl.make_tensor_descriptor(x, [M, K], [K, 1], [8, 32]).load([0, 0])  # expect: TP421


def before_each_launch(tensor, rows, width, depth, **options):
    assert all(size % (16 // tensor.element_size()) == 0 for size in (rows, width))


hooked.add_pre_run_hook(before_each_launch)


@triton.jit
def paths_that_no_launch_takes(x, M, stride, shift, A: tl.constexpr, B: tl.constexpr):
    if B:
        x += shift
        if A and not B:
            tl.make_tensor_descriptor(x, [M, 64], [stride, 1], [8, 64]).load([0, 0])
    if A and not B:
        tl.make_tensor_descriptor(x, [M, 64], [64, 1], [8, 64]).load([0, 0])
    if A and B:
        tl.make_tensor_descriptor(x, [M, 64], [64, 1], [8, 64]).load([0, 0])  # expect: TP422
