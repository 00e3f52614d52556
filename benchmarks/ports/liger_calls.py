"""Liger's autograd functions, at the widths of Llama 3 8B unless noted, and at the odd shapes of Liger's tests."""

from types import ModuleType
from typing import Any

import torch

from benchmarks.ports.cases import BF16, FP32, Inputs, Library

LIBRARY = Library("liger", "liger_kernel", "liger_kernel.ops")
workload = LIBRARY.workload

HIDDEN, INTERMEDIATE, VOCABULARY = [(BF16, 256, 4096)], [(BF16, 128, 14336)], [(BF16, 16, 128256)]


def odd(*shape: Any) -> list[tuple[Any, ...]]:
    """The tests run each shape in both types."""
    return [(dtype, *shape) for dtype in (BF16, FP32)]


@workload("rms_norm", models=HIDDEN, tests=odd(615, 123))
def rms_norm(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.LigerRMSNormFunction.apply(t.leaf(t.few(rows), width), t.leaf(width), 1e-6)


@workload("layer_norm", models=[(BF16, 256, 768)], tests=odd(1, 1023))  # GPT-2
def layer_norm(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.LigerLayerNormFunction.apply(t.leaf(t.few(rows), width), t.leaf(width), t.leaf(width), 1e-6)


@workload("fused_add_rms_norm", models=HIDDEN, tests=odd(615, 123))
def fused_add_rms_norm(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    x, residual = (t.leaf(t.few(rows), width) for _ in range(2))
    return op.LigerFusedAddRMSNormFunction.apply(x, residual, t.leaf(width), 1e-6)


@workload("poly_norm", models=HIDDEN, tests=odd(615, 123))
def poly_norm(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.LigerPolyNormFunction.apply(t.leaf(t.few(rows), width), t.leaf(3), t.leaf())


@workload("group_norm", models=[(FP32, 2, 320, 32, 1024)], tests=[(FP32, 2, 63, 21, 2163)])  # Stable Diffusion
def group_norm(op: ModuleType, t: Inputs, batch: int, channels: int, groups: int, width: int) -> Any:
    x = t.leaf(t.few(batch, 1), channels, width)
    return op.LigerGroupNormFunction.apply(x, t.leaf(channels), t.leaf(channels), channels, groups, 1e-6)


@workload("dyt", models=HIDDEN, tests=[(FP32, 1, 1023)])
def dyt(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    op.infer_device = lambda: "cuda"  # its backward knows no CPU
    return op.LigerDyTFunction.apply(t.leaf(t.few(rows), width), t.leaf(1), t.leaf(width), t.leaf(width))


@workload("swiglu", models=INTERMEDIATE, tests=odd(252, 431))
def swiglu(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.LigerSiLUMulFunction.apply(t.leaf(t.few(rows), width), t.leaf(t.few(rows), width))


@workload("geglu", models=INTERMEDIATE, tests=odd(369, 4231))
def geglu(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.LigerGELUMulFunction.apply(t.leaf(t.few(rows), width), t.leaf(t.few(rows), width))


@workload("relu_squared", models=INTERMEDIATE, tests=odd(1, 1023))
def relu_squared(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.LigerReLUSquaredFunction.apply(t.leaf(t.few(rows), width))


@workload("softmax", models=HIDDEN, tests=odd(1, 1023))
def softmax(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.LigerSoftmaxFunction.apply(t.leaf(t.few(rows), width))


@workload("sparsemax", models=HIDDEN, tests=[(FP32, 615, 123)])
def sparsemax(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.LigerSparsemaxFunction.apply(t.leaf(t.few(rows), width), -1)


def _heads(t: Inputs, batch: int, tokens: int, heads: int, width: int) -> torch.Tensor:
    """No leaf, since the kernels rotate in place."""
    return t.leaf(batch, tokens, heads, width).transpose(1, 2) * 1


@workload("rope", models=[(BF16, 1, 128, 32, 8, 128)], tests=odd(3, 23, 73, 155, 92))
def rope(op: ModuleType, t: Inputs, batch: int, tokens: int, q_heads: int, k_heads: int, width: int) -> Any:
    tokens = t.few(tokens, 2)
    q, k = (_heads(t, batch, tokens, heads, width) for heads in (q_heads, k_heads))
    return op.LigerRopeFunction.apply(q, k, t.data(1, tokens, width), t.data(1, tokens, width))


@workload("qwen2vl_mrope", models=[(BF16, 28, 4, [16, 24, 24])], tests=odd(12, 2, [8, 12, 12]))  # Qwen2-VL 7B
def qwen2vl_mrope(op: ModuleType, t: Inputs, q_heads: int, k_heads: int, sections: list[int]) -> Any:
    tokens, width = t.few(131, 2), 2 * sum(sections)
    q, k = (_heads(t, 2, tokens, heads, width) for heads in (q_heads, k_heads))
    cos, sin = (t.data(3, 2, tokens, width) for _ in range(2))
    return op.LigerQwen2VLMRopeFunction.apply(q, k, cos, sin, sections)


@workload("kl_div", models=VOCABULARY, tests=odd(401, 1271))
def kl_div(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    rows = t.few(rows, 2)
    return op.LigerKLDivLossFunction.apply(t.leaf(rows, width).log_softmax(-1), t.data(rows, width).softmax(-1))


@workload("tvd", models=VOCABULARY, tests=odd(401, 1271))
def tvd(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    rows = t.few(rows, 2)
    return op.LigerTVDLossFunction.apply(t.leaf(rows, width).softmax(-1), t.data(rows, width).softmax(-1))


@workload("jsd", models=VOCABULARY, tests=odd(401, 1271))
def jsd(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    rows = t.few(rows, 2)
    return op.LigerJSDFunction.apply(t.leaf(rows, width).log_softmax(-1), t.data(rows, width).log_softmax(-1))


@workload("cross_entropy", models=VOCABULARY, tests=odd(63, 41))
def cross_entropy(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    rows = t.few(rows, 3)
    labels = t.below(width, rows)
    labels[1] = -100
    return op.LigerCrossEntropyFunction.apply(t.leaf(rows, width) * 1, labels, None)
