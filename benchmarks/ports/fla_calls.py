"""fla-core's ops and modules, at the default widths of its models, and at the odd shapes of its tests."""

from itertools import accumulate
from types import ModuleType
from typing import Any

import torch

from benchmarks.ports.cases import BF16, FP16, FP32, Inputs, Library

LIBRARY = Library("fla", "fla-core", "fla")
workload = LIBRARY.workload

# The lengths of a batch's sequences. Unequal ones are packed into one row, with `cu_seqlens`.
EVEN, RAGGED = [256, 256], [15, 85, 200, 900]


class Batch:
    def __init__(self, t: Inputs, lengths: list[int]) -> None:
        lengths = [t.few(length, 70) for length in lengths[: t.few(len(lengths), 2)]]
        is_packed = len(set(lengths)) > 1
        self._t, self.shape = t, (1, sum(lengths)) if is_packed else (len(lengths), lengths[0])
        self.cu_seqlens = t.integers([0, *accumulate(lengths)], torch.int64) if is_packed else None
        self.sequences = len(lengths)

    def tokens(self, *shape: int) -> torch.Tensor:
        return self._t.leaf(*self.shape, *shape, scale=0.1)

    def gates(self, *shape: int) -> torch.Tensor:
        return self._t.leaf(*self.shape, *shape, dtype=FP32).sigmoid()

    def recurrent(self, *state: int) -> dict[str, Any]:
        initial = self._t.leaf(self.sequences, *state, dtype=FP32)
        return {"initial_state": initial, "output_final_state": True, "cu_seqlens": self.cu_seqlens}


@workload(
    "ops.gated_delta_rule", models=[(BF16, EVEN, 6, 256)], tests=[(FP16, [500, 500], 3, 60), (FP16, RAGGED, 4, 100)]
)
def chunk_gated_delta_rule(op: ModuleType, t: Inputs, lengths: list[int], heads: int, width: int) -> Any:
    batch = Batch(t, lengths)
    q, k, v = (batch.tokens(heads, width) for _ in range(3))
    g, beta = batch.gates(heads).log(), batch.gates(heads).to(t.dtype)
    return op.chunk_gated_delta_rule(q, k, v, g, beta, **batch.recurrent(heads, width, width))


@workload("ops.simple_gla", models=[(BF16, EVEN, 4, 256)], tests=[(FP16, [500, 500], 3, 60), (FP16, RAGGED, 4, 100)])
def chunk_simple_gla(op: ModuleType, t: Inputs, lengths: list[int], heads: int, width: int) -> Any:
    batch = Batch(t, lengths)
    q, k, v = (batch.tokens(heads, width) for _ in range(3))
    return op.chunk_simple_gla(q, k, v, batch.gates(heads).log(), **batch.recurrent(heads, width, width))


@workload("ops.attn", models=[(BF16, EVEN, 32, 32, 64)], tests=[(FP16, [111] * 3, 2, 2, 100), (FP16, RAGGED, 2, 8, 64)])
def parallel_attn(op: ModuleType, t: Inputs, lengths: list[int], heads: int, q_heads: int, width: int) -> Any:
    batch = Batch(t, lengths)
    q, k, v = (batch.tokens(t.few(count, 2), width) for count in (q_heads, heads, heads))
    return op.parallel_attn(q, k, v, cu_seqlens=batch.cu_seqlens)


@workload("ops.hgrn", models=[(BF16, EVEN, 2048)], tests=[(FP32, [63], 500), (FP32, RAGGED, 1000)])
def fused_recurrent_hgrn(op: ModuleType, t: Inputs, lengths: list[int], width: int) -> Any:
    batch = Batch(t, [t.few(length, 3) for length in lengths])
    return op.fused_recurrent_hgrn(batch.tokens(width), batch.gates(width).log(), **batch.recurrent(width))


@workload("modules.token_shift", models=[(BF16, EVEN, 2048)], tests=[(FP32, [4, 3, 33, 88], 2560)])
def token_shift(op: ModuleType, t: Inputs, lengths: list[int], width: int) -> Any:
    batch = Batch(t, [t.few(length, 4) for length in lengths])
    return op.token_shift(batch.tokens(width), cu_seqlens=batch.cu_seqlens)


@workload("modules.l2norm", models=[(BF16, 4096, 128)], tests=[(FP32, 63, 60), (FP16, 1024, 1024)])
def l2norm(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.l2norm(t.leaf(t.few(rows), width))


@workload("modules.layernorm", models=[(BF16, 512, 2048)], tests=[(FP32, 2048, 50), (FP32, 2048, 128)])
def layer_norm(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.layer_norm(t.leaf(t.few(rows), width), t.leaf(width), t.leaf(width))


@workload("modules.fused_norm_gate", models=[(BF16, 4096, 256)], tests=[(FP32, 200, 50), (FP32, 1024, 1200)])
def rms_norm_gated(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.rms_norm_gated(t.leaf(t.few(rows), width), t.leaf(t.few(rows), width), t.leaf(width), None)


@workload("modules.activations", models=[(BF16, 256, 5632)], tests=[(FP32, 1, 64), (FP32, 1000, 1200)])
def activations(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    x, y = (t.leaf(t.few(rows, 2), width) for _ in range(2))
    return op.swiglu(x, y), op.sigmoid(x)


@workload("modules.fused_cross_entropy", models=[(BF16, 64, 32000)], tests=[(BF16, 32, 100000)])
def cross_entropy_loss(op: ModuleType, t: Inputs, rows: int, width: int) -> Any:
    return op.cross_entropy_loss(t.leaf(t.few(rows, 2), width), t.below(width, t.few(rows, 2)))[0]
