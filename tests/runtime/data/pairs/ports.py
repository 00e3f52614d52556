import torch
import triton
import triton.language as tl
from originals import double
from triton.tools.tensor_descriptor import TensorDescriptor

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))


@triton.jit
def vector(pointer, n, BLOCK: tl.constexpr = 8):
    return tl.make_tensor_descriptor(pointer, [n], [1], [BLOCK])


@triton.jit
def _aliased_kernel_td(source, target, n):
    block = vector(source, n).load([0])  # wrong only if the arguments overlap
    vector(target, n).store([0], block + 1)
    vector(source, n).store([0], block * 2)


@triton.jit
def _renamed_kernel_td(x_ptr, out_ptr, empty, sizes, fill_value, DTYPE: tl.constexpr, ACT: tl.constexpr):
    block = tl.where(tl.arange(0, 8) < sizes[1], vector(x_ptr, 8).load([0]), fill_value)
    vector(out_ptr, 8).store([0], ACT(block).to(DTYPE))


@triton.heuristics({f"{name}_desc": lambda args, name=name: TensorDescriptor(args[name], [8], [1], [8]) for name in ("x", "out")})
@triton.jit
def _host_kernel_td(x, out, x_desc, out_desc):
    out_desc.store([0], x_desc.load([0]))


@triton.jit
def _unaligned_kernel_td(x, out):
    vector(out, 8).store([0], vector(x, 8).load([0]))


@triton.jit
def _extra_parameter_kernel_td(x, n, out):
    vector(out, n).store([0], vector(x, n).load([0]))


@triton.jit
def _regrouped_kernel_td(x, out):
    tl.store(out, tl.sum(vector(x, 512, 512).load([0])))


@triton.jit
def _last_bit_kernel_td(x, out):
    tl.store(out + tl.arange(0, 8), tl.load(x + tl.arange(0, 8)) * (1 / 3))


@triton.jit
def _precision_kernel_td(x, out):
    block = vector(x, 256, 256).load([0]).reshape(16, 16)
    vector(out, 256, 256).store([0], tl.dot(block, block).reshape(256))


@triton.jit
def _overread_kernel_td(x, out):
    vector(out, 8, 16).store([0], vector(x, 16, 16).load([0]))


@triton.jit
def _racy_kernel_td(x, out):
    tl.store(out, tl.load(x + tl.program_id(0)))


@triton.jit
def _idle_kernel_td(x, out):
    vector(out, 8).store([8], tl.zeros([8], tl.float32))


@triton.jit
def _never_launched_kernel_td(x, out):
    tl.store(out, 0)


@triton.jit
def _strange_argument_kernel_td(out, WHAT: tl.constexpr):
    tl.store(out, 1)
