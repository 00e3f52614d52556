"""What must still work around a switched kernel, with the switch on."""

import os
from concurrent.futures import ThreadPoolExecutor

import torch
from launches import aligned, matmul, numbers, ops, others, scores
from torch.library import triton_op, wrap_triton

os.environ["TILEPORT_DESCRIPTORS"] = "1,log"
a, b = numbers(20, 24), numbers(24, 36)
k = b.T.contiguous()
with ThreadPoolExecutor(1) as thread:
    thread.submit(aligned).result()
others()
for kernel in (ops.matmul_kernel, ops.Scores.kernel.fn):
    assert "" in kernel.switch.told and not any("fails" in why for why in kernel.switch.told), kernel.switch.told

with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    captured = matmul(a, b), scores(a, k, b[0])
a += 1
graph.replay()
assert torch.equal(captured[0], a @ b) and torch.equal(captured[1], a @ b + b[0])

c, side = torch.zeros(20, 36, device="cuda"), torch.cuda.Stream()
kept = ops.matmul_kernel[2, 3](*(arguments := (a, b, c, 20, 36, 24, 24, 1, 36, 1, 16)))
for stream in (side, torch.cuda.default_stream()):
    with torch.cuda.stream(stream):
        torch.cuda._sleep(10_000_000)
        c.zero_()
    with torch.cuda.stream(torch.cuda.Stream()):  # on this one, the launch would come before the zeros
        kept[2, 3, 1](*arguments, stream=stream.cuda_stream)
    torch.cuda.synchronize()
    assert torch.equal(c, a @ b)


def with_block(a, b, kernel=ops.matmul_kernel):
    """Inductor needs each constexpr to be passed, with or without a switch."""
    c = torch.empty(20, 36, device="cuda")
    kernel[2, 3](a, b, c, 20, 36, 24, 24, 1, 36, 1, B=16)
    return c


tuned = ops.Scores.kernel


@triton_op("switches::both", mutates_args=())
def wrapped(a: torch.Tensor, b: torch.Tensor, k: torch.Tensor) -> torch.Tensor:
    return with_block(a, b, wrap_triton(ops.matmul_kernel)) + scores(a, k, b[0], wrap_triton(tuned))


assert torch.equal(torch.compile(with_block, fullgraph=True)(a, b), a @ b)
assert torch.equal(torch.compile(lambda: scores(a, k, b[0], tuned), fullgraph=True)(), a @ b + b[0])
for function in (wrapped, torch.compile(wrapped, fullgraph=True)):
    assert torch.equal(function(a, b, k), 2 * a @ b + b[0])
