import triton
import triton.language as tl
from helpers import describe, fetch
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.autotune(
    [triton.Config({"BLOCK": size}, num_warps=4, num_stages=3) for size in (2, 512, 32, 64)],
    key=["K"],
)
@triton.heuristics({"HAS_BIAS": lambda args: args["bias"] is not None})
@triton.jit
def _matmul_kernel_td(a, b, c, bias, K, stride, last, BLOCK: tl.constexpr, HAS_BIAS: tl.constexpr):
    tl.static_assert(BLOCK >= 16, "BLOCK is too small")
    tl.static_assert(BLOCK <= 256, "BLOCK is too large")
    left = describe(a, K, K, stride, last, BLOCK, BLOCK)
    right = describe(b, K, K, stride, last, BLOCK, BLOCK)
    total = tl.zeros([BLOCK, BLOCK], tl.float32)
    for k in range(0, K, BLOCK):
        total = tl.dot(fetch(left, 0, k), fetch(right, k, 0), total)
    if HAS_BIAS:
        total += tl.make_tensor_descriptor(bias, [K], [1], [BLOCK]).load([0])[None, :]
    out = describe(c, K, K, stride, last, BLOCK, BLOCK)
    out.store([0, 0], total.to(out.dtype))


def set_block(args):
    args["source"].block_shape = args["target"].block_shape = [2, 8, args["BLOCK"]]


@triton.autotune([triton.Config({"BLOCK": 32}, pre_hook=set_block)], key=[])
@triton.jit
def host(source, target, BLOCK: tl.constexpr):
    unused = source.load([1, 0, 0])
    é = 0; tl.store_tensor_descriptor(target, [é, 0, 0], source.load([0, 0, 0]))


@triton.heuristics({"tiles": lambda args: TensorDescriptor(args["x"], [args["n"], 64], [args["s0"], args["s1"]], [8, 64])})
@triton.jit
def host_from_heuristics(x, n, s0, s1, tiles):
    tiles.store([8, 0], tiles.load([0, 0]))


@triton.jit
def assumed(x, starts, out, n, eps, MODE: tl.constexpr, KIND: tl.constexpr, SKIP: tl.constexpr, WIDTH: tl.constexpr = 8):
    if SKIP:
        return
    start = tl.load(starts + tl.program_id(0))
    x += start * n
    values = tl.load(tl.arange(0, WIDTH) + x)
    if MODE == "root":
        values = tl.sqrt(values + tl.sqrt(eps))
    tl.store(out + tl.arange(0, WIDTH), values.to(KIND))
