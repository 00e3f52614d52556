import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(x_ptr, shift_ptr, n, BLOCK: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + lanes, lanes < n) * 2
    if shift_ptr is not None:
        x += tl.load(shift_ptr + lanes, lanes < n)
    tl.store(x_ptr + lanes, x, lanes < n)


def launch(kernel):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=device))
    for n in (64, 128):
        kernel[(n // 32,)](torch.ones(n, dtype=torch.float16, device=device), None, n, BLOCK=32)
    x = torch.ones(64, dtype=torch.int32, device=device)
    kernel[(4,)](x, x.clone(), 64, BLOCK=16, num_warps=2)


if __name__ == "__main__":
    launch(scale_kernel)
