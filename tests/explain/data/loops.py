import triton
import triton.language as tl


@triton.jit
def specialised(a, b, c, K):
    total = tl.zeros([64, 64], tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        total = tl.dot(a.load([0, k]), b.load([0, k]).T, total)
    c.store([0, 0], total.to(tl.float16))


@triton.jit
def rebuilds(x_ptr, n):
    for row in tl.range(n, num_stages=1):
        x = tl.make_tensor_descriptor(x_ptr.to(tl.pointer_type(tl.int32)) + row * n, [n], [1], [64])
        bits = tl.arange(0, 64)
        x.atomic_and([0], bits)
        x.atomic_or([0], bits)
        x.atomic_xor([0], bits)
        x.atomic_min([0], bits)
        x.atomic_max([0], bits)


def factory():
    @triton.jit
    def inner(x_ptr):
        tl.store(x_ptr, 0)
