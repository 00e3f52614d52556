import triton
import triton.language as tl


@triton.jit
def _scale_kernel_td(x_ptr, shift_ptr, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    x_desc = tl.make_tensor_descriptor(x_ptr, [n], [1], [BLOCK])
    x = x_desc.load([start]) * 2
    if shift_ptr is not None:
        x += tl.make_tensor_descriptor(shift_ptr, [n], [1], [BLOCK]).load([start])
    x_desc.store([start], x)


if __name__ == "__main__":
    from original import launch

    launch(_scale_kernel_td)
