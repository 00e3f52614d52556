"""Run on a card, after both dot kernels got descriptors, new blocks and a loop over tiles."""

import os
import threading

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from shop import ops
from shop._tuning import tuned

torch.manual_seed(0)


def numbers(*shape):
    return torch.randn(*shape, device="cuda").half()


def check_matmul(rows, columns, inner, matmul=ops.matmul):
    a, b = numbers(rows, inner), numbers(inner, columns)
    torch.testing.assert_close(matmul(a, b).float(), a.float() @ b.float(), atol=0.1, rtol=0.01)


def check_attention(length, attention=ops.attention):
    q, k, v = (numbers(5, length, 16) for _ in range(3))
    expected = F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1 / 16)
    torch.testing.assert_close(attention(q, k, v), expected, atol=0.01, rtol=0.01)


def grids(step):
    """Those with which the kernels are started."""
    seen, run = [], triton.JITFunction.run

    def noting(kernel, *args, grid, **kwargs):
        given = grid(dict(zip(kernel.arg_names, args), **kwargs)) if callable(grid) else grid
        seen.append((*given, 1, 1)[:3])
        return run(kernel, *args, grid=grid, **kwargs)

    triton.JITFunction.run = noting
    try:
        step()
    finally:
        triton.JITFunction.run = run
    return seen


def the_winner_joins_the_autotuner():
    multiprocessors = torch.cuda.get_device_properties(0).multi_processor_count
    assert {(multiprocessors, 1, 1), (32 * 32, 1, 1), (64 * 32, 1, 1)} <= {*grids(lambda: check_matmul(1024, 1024, 256))}
    assert ops.matmul_kernel.best_config.kwargs["BN"] in (32, 64) and len(ops.matmul_kernel.configs) == 2
    assert grids(lambda: check_attention(4096)) == [(multiprocessors, 1, 1)]


def other_sizes():
    check_matmul(1000, 999, 77)
    for length in (1, 33, 3001):
        check_attention(length)


def a_launch_like_an_earlier_one():
    """It has other tensors, or tensors that no descriptor takes."""
    check_attention(2048)
    assert grids(lambda: check_attention(2048)) == []

    def off_a_boundary(*tensors):
        return ops.attention(*(torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape) for x in tensors))

    assert len(grids(lambda: check_attention(2048, off_a_boundary))) == 1
    for _ in range(2):
        check_matmul(512, 512, 256)


def a_new_thread():
    done = []
    thread = threading.Thread(target=lambda: done.append(check_attention(4096)))
    thread.start()
    thread.join()
    assert done


def a_graph():
    def replayed(*tensors):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            out = ops.attention(*tensors)
        graph.replay()
        return out

    check_attention(4096, replayed)


def torch_compile():
    check_attention(512, torch.compile(ops.attention, fullgraph=True))
    check_matmul(256, 256, 256, torch.compile(ops.matmul, fullgraph=True))


@tuned(on="sm_90", cases=[({"B": 64}, {"B": 128})], grid=lambda n, B, **_: [(n - 1) // B + 1])
@triton.heuristics({"EVEN": lambda args: args["n"] % args["B"] == 0})
@triton.jit
def double_kernel(x, y, n, B: tl.constexpr, EVEN: tl.constexpr):
    at = tl.program_id(0) * B + tl.arange(0, B)
    if EVEN:
        tl.store(y + at, 2 * tl.load(x + at))
    else:
        tl.store(y + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)


def above_heuristics():
    def double(x):
        y = torch.zeros_like(x)
        double_kernel[lambda meta: (triton.cdiv(192, meta["B"]),)](x, y, 192, B=64)
        return y

    x = numbers(256)
    assert grids(lambda: double(x)) == [(2, 1, 1)]
    for y in (double(x), torch.compile(double, fullgraph=True)(x)):
        assert torch.equal(y[:192], 2 * x[:192]) and not y[192:].any()


def switched_off():
    os.environ["TILEPORT_DESCRIPTORS"] = "0"
    assert grids(lambda: check_attention(4096)) == [(128, 5, 1)]


STEPS = [the_winner_joins_the_autotuner, other_sizes, a_launch_like_an_earlier_one, a_new_thread, a_graph]
STEPS += [torch_compile, above_heuristics, switched_off]

if __name__ == "__main__":
    for step in STEPS:
        step()
