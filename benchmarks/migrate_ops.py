"""Ops of fla-core, forward and backward. As a script it is the command for `tileport verify`, on small CPU tensors.

python benchmarks/migrate_ops.py [OP...]
"""

import importlib
import sys
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F


@dataclass(frozen=True)
class Op:
    module: str  # under fla.ops
    inputs: str  # the kind of each positional argument; see `_input`
    takes_lengths: bool = True
    options: dict[str, object] = field(default_factory=dict)
    small_width: int = 24  # which no tile divides; some ops need a power of two
    small_length: int = 70  # more than one chunk


_STATE = {"output_final_state": True}
OPS = {
    "chunk_simple_gla": Op("simple_gla", "q k v decay", options=_STATE),
    "fused_chunk_simple_gla": Op("simple_gla", "q k v decay", options=_STATE),
    "parallel_simple_gla": Op("simple_gla", "q k v decay"),
    "chunk_gla": Op("gla", "q k v decays", options=_STATE),
    "chunk_retention": Op("retention", "q k v", options=_STATE),
    "fused_chunk_retention": Op("retention", "q k v"),
    "parallel_retention": Op("retention", "q k v"),
    "chunk_linear_attn": Op("linear_attn", "q k v", False, {"normalize": False}),
    "chunk_delta_rule": Op("delta_rule", "q k v beta", options=_STATE),
    "chunk_gated_delta_rule": Op("gated_delta_rule", "q k v decay beta", options={"use_qk_l2norm_in_kernel": True}),
    "chunk_comba": Op("comba", "q k v k decay beta", options=_STATE),
    "chunk_kda": Op("kda", "q k v decays beta", options=_STATE),
    "chunk_gated_oja_rule": Op("gated_oja_rule", "q k k decays beta"),
    "chunk_gated_delta_product": Op("gated_delta_product", "q k v decay beta", options={"num_householder": 1}),
    "chunk_rwkv6": Op("rwkv6", "q k v decays per_head", options=_STATE),
    "chunk_rwkv7": Op("rwkv7", "q decays k v k k", options=_STATE),
    "chunk_gsa": Op("gsa", "q k v v decays"),
    "chunk_abc": Op("abc", "q k v v", False, small_width=16),
    "chunk_hgrn": Op("hgrn", "flat flat_decays", False, small_length=150),
    "chunk_mesa_net": Op("mesa_net", "q k v decay beta positive", options={"max_CG_iteration": 3}),
    "chunk_ttt_linear": Op("ttt", "q k v per_head per_head rate", False, small_width=32),
    # With the default `eps`, its first chunk is scaled by 1,000, and a fifth of its fp16 gradients are NaN.
    "fused_chunk_ttt_linear": Op("ttt", "q k v per_head per_head rate", False, {"eps": 0.1}, small_width=32),
    "parallel_attn": Op("attn", "q k v"),
    "parallel_forgetting_attn": Op("forgetting_attn", "q k v decay"),
    "fused_chunk_based": Op("based", "feature feature v", False, small_width=16),
    "parallel_based": Op("based", "feature feature v", False),
    "parallel_rebased": Op("rebased", "feature feature v", False),
}


def _input(kind: str, shape: tuple[int, int, int, int], dtype: torch.dtype, device: str) -> torch.Tensor:
    batch, length, heads, width = shape
    sizes = {
        **dict.fromkeys(("decay", "beta"), (batch, length, heads)),
        **dict.fromkeys(("flat", "flat_decays"), (batch, length, heads * width)),
        **dict.fromkeys(("per_head", "positive"), (heads, width)),
        "feature": (batch, length, heads, 16),
        "rate": (batch, length, heads, 1),
    }
    values = torch.randn(sizes.get(kind, shape), device=device)
    if "decay" in kind:
        return F.logsigmoid(values + 3)
    if kind in ("beta", "positive", "rate"):
        return (values.sigmoid() * (0.01 if kind == "rate" else 1) + 0.25 * (kind == "positive")).to(dtype)
    return (F.normalize(values, dim=-1) if kind in ("q", "k") else values).to(dtype)


def make_inputs(name: str, shape: tuple[int, int, int, int], dtype: torch.dtype, device: str) -> list[torch.Tensor]:
    """`shape` is batch, length, heads and width."""
    torch.manual_seed(0)
    return [_input(kind, shape, dtype, device).requires_grad_() for kind in OPS[name].inputs.split()]


def forward_and_backward(name: str, inputs: list[torch.Tensor], **options: object) -> list[torch.Tensor]:
    """The outputs, then the gradients."""
    op = getattr(importlib.import_module(f"fla.ops.{OPS[name].module}"), name)
    returned = op(*inputs, **OPS[name].options, **options)
    outputs = [x for x in (returned if isinstance(returned, tuple) else [returned]) if isinstance(x, torch.Tensor)]
    gradients = torch.autograd.grad(outputs[0], inputs, outputs[0].detach(), allow_unused=True)
    return [x.detach() for x in (*outputs, *gradients) if x is not None]


def main(names: list[str]) -> None:
    """No tile divides these lengths."""
    for name in names:
        width = OPS[name].small_width
        forward_and_backward(name, make_inputs(name, (1, OPS[name].small_length, 2, width), torch.float16, "cpu"))
        if OPS[name].takes_lengths:
            inputs = make_inputs(name, (1, 83, 1, width), torch.float16, "cpu")
            forward_and_backward(name, inputs, cu_seqlens=torch.tensor([0, 13, 83]))
        print(f"{name}: ran", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(OPS))
