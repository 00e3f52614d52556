"""The ops of fla-core, Liger and vLLM that launch dot kernels."""

from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any

import torch

from benchmarks import migrate_ops
from benchmarks.ports import vllm_calls
from benchmarks.ports.cases import BF16, FP16, FP32, Case, Inputs, Library

LIGER = Library("liger", "liger_kernel", "liger_kernel.ops")
_VLLM = (
    *("chunk_gated_delta_rule", "mamba_chunk_scan", "lightning_attention", "prefill_attention", "prefix_prefill"),
    *("decode_attention", "awq", "block_fp8_matmul", "batch_invariant"),
)


@dataclass(frozen=True)
class KeptInputs(Inputs):
    """Keeps what it makes, since an op may write to any of it."""

    is_transposed: bool = False
    made: list[torch.Tensor] = field(default_factory=list)

    def data(self, *shape: int, dtype: torch.dtype | None = None, scale: float = 1.0) -> torch.Tensor:
        return self.keep(super().data(*shape, dtype=dtype, scale=scale))

    def empty(self, *shape: int, dtype: torch.dtype | None = None) -> torch.Tensor:
        return self.keep(super().empty(*shape, dtype=dtype))

    def keep(self, tensor: torch.Tensor) -> torch.Tensor:
        self.made.append(tensor.mT.contiguous().mT if self.is_transposed and tensor.ndim > 1 else tensor)
        return self.made[-1]


@LIGER.workload("fused_neighborhood_attention", models=[(BF16, 512, 64)], tests=[(FP32, 37, 20)])
def neighborhood_attention(op: ModuleType, t: Inputs, tokens: int, width: int) -> Any:
    q, k, v = (t.leaf(1, t.few(4, 1), t.few(tokens, 48), width) for _ in range(3))
    return op.LigerFusedNeighborhoodAttentionFunction.apply(q, k, v)


@LIGER.workload("fused_moe", models=[(BF16, 512, 1024, 512)], tests=[(FP16, 37, 97, 47)])
def moe(op: ModuleType, t: Inputs, tokens: int, width: int, inner: int) -> Any:
    tokens, width, inner, experts = t.few(tokens, 16), t.few(width, 128), t.few(inner, 64), t.few(8, 2)
    weights = t.leaf(experts, 2 * inner, width, scale=0.05), t.leaf(experts, width, inner, scale=0.05)
    chosen = torch.rand(tokens, experts, device=t.device).topk(2).indices.int()
    return op.LigerFusedMoEFunction.apply(t.leaf(tokens, width), *weights, chosen, t.leaf(tokens, 2).softmax(-1))


def _fla_op(name: str, _op: ModuleType, t: KeptInputs, length: int, width: int) -> Any:
    inputs = migrate_ops.make_inputs(name, (1, t.few(length, 70), t.few(4, 1), width), t.dtype, t.device)
    return tuple(migrate_ops.forward_and_backward(name, [t.keep(x.detach()).requires_grad_() for x in inputs]))


def _odd_width(op: migrate_ops.Op) -> int:
    """No multiple of 16 bytes, unless the op needs a power of two."""
    return op.small_width if op.small_width.bit_count() == 1 else 20


CASES = [
    *(
        Case("fla-core", f"fla-{name}", f"fla.ops.{op.module}", partial(_fla_op, name), origin, shape)
        for name, op in migrate_ops.OPS.items()
        for origin, shape in (
            ("model", (BF16, 2048, 64)),
            ("test", (FP16, 70, _odd_width(op))),
        )
    ),
    *(case for case in vllm_calls.LIBRARY.cases if case.workload.removeprefix("vllm-") in _VLLM),
    *LIGER.cases,
]
