import triton
import triton.language as tl


@triton.jit
def narrow(x_ptr, n):
    x = tl.make_tensor_descriptor(x_ptr, [n, n], [n, 1], [8, 2])
    x.store([8, 0], x.load([0, 0]))


@triton.jit
def float_maximum(x_ptr, n):
    x = tl.make_tensor_descriptor(x_ptr, [n], [1], [64])
    x.atomic_max([64], x.load([0]))


@triton.jit
def huge(x_ptr, n):
    x = tl.make_tensor_descriptor(x_ptr, [n, n], [n, 1], [256, 128])
    x.store([256, 0], x.load([0, 0]))


@triton.jit
def asserts(x_ptr, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK > 100, "BLOCK must be over 100")
    tl.store(x_ptr, 0.0)


@triton.jit
def few_rows(x_ptr, n):
    x = tl.make_tensor_descriptor(x_ptr, [n, n], [n, 1], [1, 64])
    x.scatter(x.gather(tl.arange(0, 4), 0), tl.arange(4, 8), 0)
