"""Documentation may speak of tl.make_block_ptr(x)."""

import triton
from triton import language as lang
from triton.language import make_block_ptr as block

KEYS = ["N", "GONE"]
TEMPLATE = f"p = tl.make_block_ptr({KEYS})"  # expect: TP401

if hasattr(lang, "make_tensor_descriptor"):
    describe = lang.make_tensor_descriptor
else:
    describe = lang._experimental_make_tensor_descriptor


@triton.autotune([], key=["N", "BT"])  # expect: TP402
@triton.autotune([], KEYS + ["N"])  # expect: TP402
@triton.autotune([], key=["N"], reset_to_zero=["out"])  # expect: TP402
@triton.jit
def kernel(x, N):
    p = lang.make_block_ptr(x, (N,), (1,), (0,), (64,), (0,))  # expect: TP401
    q = block(x, (N,), (1,), (0,), (64,), (0,))  # expect: TP401
    lang._experimental_descriptor_load(x, [0], [64], lang.float16)  # expect: TP403
    lang.store(q, lang.load(p))


@triton.jit
def with_a_fallback(x, N):
    describe(x, [N], [1], [64]).load([0])


@triton.jit
def _copy_kernel_td(x):
    describe(x, [64], [1], [64]).store([0], lang.load(x + lang.arange(0, 64)))  # expect: TP410
