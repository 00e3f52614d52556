"""Launches the ports of `repeated.py` as a program would, and prints what came of each way as JSON."""

import contextlib
import json
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import torch
import triton
from launching import DEVICE

sys.path.insert(0, ".")
from ported import _add_kernel_td, _fill_kernel_td, _scale_kernel_td, _total_kernel_td

from tileport.runtime.model import hardware_model

torch.set_default_device(DEVICE)


def rows(count=4, width=8):
    return torch.randint(1, 9, (count, width)).float()


def scale(x, factors):
    y, sums = torch.zeros(len(x), 16, device=x.device), torch.zeros(len(x), device=x.device)
    _scale_kernel_td[(len(x),)](x, factors, y, sums, x.stride(0), 16, x.shape[1], BLOCK=16)
    return y + 1, sums + 1


def is_scaled(x, factors=None, launch=scale):
    factors = rows(1, len(x))[0] if factors is None else factors
    y, sums = launch(x, factors)
    product = x * factors[:, None]
    return torch.equal(y, torch.nn.functional.pad(product, (0, 16 - x.shape[1])) + 1) and torch.equal(sums, product.sum(1) + 1)


def add(x, bias):
    y = torch.zeros_like(x)
    _add_kernel_td[lambda config: (triton.cdiv(len(x), config["BLOCK"]),)](x, bias, y, len(x))
    return y + 1


def total(x):
    result = torch.zeros(1, device=x.device)
    _total_kernel_td[lambda config: (triton.cdiv(len(x), config["BLOCK"]),)](x, result, len(x))
    return result + 1


def autotuned(add=add, total=total):
    vectors = [rows(1, 101)[0] for _ in range(3)]
    return all(
        torch.equal(add(x, x), 2 * x + 1) and torch.equal(add(x, None), x + 1) and total(x) == x.sum() + 1
        for x in vectors
    )


def changing_values():
    """Triton compiles these as a constant, as a multiple of 16, and in several widths."""
    for number, seed in enumerate([1, 2, 1, 32, 33, 48, 2**40 + 3, 5, 2**63 + 1, 9]):
        y = torch.zeros(4)
        _fill_kernel_td[(1,)](y, gain=number / 2, seed=seed)
        if y.tolist() != [seed % 7 + number / 2] * 4:
            return seed
    return True


def keeps_no_tensor():
    tensors = [rows(), rows()]
    references = [weakref.ref(x) for x in tensors]
    right = all(map(is_scaled, tensors))
    tensors.clear()
    return right and not any(reference() is not None for reference in references)


def first_in_a_new_thread():
    """The thread makes no other call of CUDA first, so it has no context."""
    x, factors, y, sums = rows(), rows(1, 4)[0], torch.zeros(4, 16), torch.zeros(4)
    scale(x, factors)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_scale_kernel_td[(4,)], x, factors, y, sums, 8, 16, 8, BLOCK=16).result()
    return torch.equal(y[:, :8], x * factors[:, None])


def first_in_backward():
    x, factors, y, sums = rows(), rows(1, 4)[0], torch.zeros(4, 16), torch.zeros(4)

    class Scaled(torch.autograd.Function):
        @staticmethod
        def forward(ctx, value):
            return value.clone()

        @staticmethod
        def backward(ctx, grad):
            _scale_kernel_td[(4,)](x, factors, y, sums, 8, 16, 8, BLOCK=16)
            return grad

    Scaled.apply(torch.ones((), requires_grad=True)).backward()
    return torch.equal(y[:, :8], x * factors[:, None])


def moved_storage():
    x = rows()
    before = is_scaled(x)
    kept, x.data = x.data, rows()
    return before and is_scaled(x) and kept.data_ptr() != x.data_ptr()


def in_a_graph():
    x, factors, graph = rows(), rows(1, 4)[0], torch.cuda.CUDAGraph()
    scale(x, factors)
    with torch.cuda.graph(graph):
        results = scale(x, factors)
    is_scaled(rows())
    x.copy_(rows())
    graph.replay()
    return is_scaled(x, factors, lambda *_: results)


def whole_graph_fails(function, *arguments):
    torch.compiler.reset()
    try:
        torch.compile(function, fullgraph=True)(*arguments)
    except torch._dynamo.exc.TorchDynamoException:
        return True
    return False


LAUNCHES = {
    "new tensors": lambda: all(is_scaled(x) for x in [rows() for _ in range(3)]),
    "new sizes": lambda: all(is_scaled(rows(5, 12)[:, :width]) for width in (12, 7, 12, 7, 1)),
    "first in a new thread": first_in_a_new_thread,
    "first in backward": first_in_backward,
    "changing values": changing_values,
    "moved storage": moved_storage,
    "keeps no tensor": keeps_no_tensor,
    "unaligned scalars": lambda: all(is_scaled(rows(), rows(1, 9)[0, start : start + 4]) for start in (0, 1, 3, 1, 5)),
    "one row for all": lambda: is_scaled(rows(1).expand(4, 8)),
    "no rows": lambda: is_scaled(rows(0)) and is_scaled(rows(0)),
    "autotuned": autotuned,
    "base, after a good launch": lambda: is_scaled(rows(4, 12)[:, :8]) and is_scaled(rows(4, 12)[:, 1:9]),
    "stride, after a good launch": lambda: is_scaled(rows()) and is_scaled(rows(4, 9)[:, :8]),
}
ON_THE_CARD = {
    "CUDA graph": in_a_graph,
    "compiled": lambda: all(is_scaled(rows(), launch=torch.compile(scale)) for _ in range(2)),
    "compiled and autotuned": lambda: autotuned(torch.compile(add), torch.compile(total)),
    "stride, compiled": lambda: is_scaled(rows(4, 9)[:, :8], launch=torch.compile(scale)),
    "one graph": lambda: [
        whole_graph_fails(scale, rows(), rows(1, 4)[0]),
        whole_graph_fails(add, rows(1, 101)[0], None),
        whole_graph_fails(total, rows(1, 101)[0]),
    ],
}
outcomes = {}
with hardware_model() if DEVICE == "cpu" else contextlib.nullcontext():
    for name, launch in (LAUNCHES | ON_THE_CARD if DEVICE == "cuda" else LAUNCHES).items():
        try:
            outcomes[name] = launch()
        except Exception as error:
            outcomes[name] = f"{type(error).__name__}: {error}"
print(json.dumps(outcomes))
