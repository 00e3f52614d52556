"""Training steps of one layer, on whichever fla is imported.

python -m benchmarks.workload.step LAYER [--shape BATCH LENGTH HEADS WIDTH] [--time FILE]
"""

import argparse
import statistics
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from fla.modules import FusedRMSNormGated, ShortConvolution
from fla.ops.forgetting_attn import parallel_forgetting_attn
from fla.ops.gated_delta_rule import chunk_gated_delta_rule
from torch import nn

SHAPE = (2, 8192, 16, 128)
_WARM_UP, _ROUNDS, _STEPS = 5, 9, 10


class GatedDeltaNet(nn.Module):
    """Projections, short convolutions, the gated delta rule and a gated norm."""

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        hidden, self.heads = heads * width, (heads, width)
        self.inputs = nn.ModuleList(nn.Linear(hidden, hidden, bias=False) for _ in "qkv")
        self.convolutions = nn.ModuleList(ShortConvolution(hidden, 4, activation="silu") for _ in "qkv")
        self.decay, self.rate = (nn.Linear(hidden, heads, bias=False) for _ in range(2))
        self.gate, self.output = (nn.Linear(hidden, hidden, bias=False) for _ in range(2))
        self.norm = FusedRMSNormGated(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        pairs = zip(self.inputs, self.convolutions, strict=True)
        q, k, v = (convolve(project(x))[0].unflatten(-1, self.heads) for project, convolve in pairs)
        decay, rate = -F.softplus(self.decay(x).float() - 3), self.rate(x).sigmoid()
        mixed, _ = chunk_gated_delta_rule(q, k, v, decay, rate, use_qk_l2norm_in_kernel=True)
        return self.output(self.norm(mixed, self.gate(x).unflatten(-1, self.heads)).flatten(-2))


class ForgettingAttention(nn.Module):
    """Projections, and causal softmax attention with a forget gate."""

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        hidden, self.heads = heads * width, (heads, width)
        self.inputs = nn.ModuleList(nn.Linear(hidden, hidden, bias=False) for _ in "qkv")
        self.forget, self.output = nn.Linear(hidden, heads), nn.Linear(hidden, hidden, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (project(x).unflatten(-1, self.heads) for project in self.inputs)
        return self.output(parallel_forgetting_attn(q, k, v, F.logsigmoid(self.forget(x).float() + 4)).flatten(-2))


LAYERS = {layer.__name__: layer for layer in (GatedDeltaNet, ForgettingAttention)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("layer", choices=LAYERS)
    parser.add_argument("--shape", type=int, nargs=4, default=SHAPE)
    parser.add_argument("--time", type=Path, metavar="FILE", help="time more steps, and save that with the gradients")
    arguments = parser.parse_args()
    batch, length, heads, width = arguments.shape
    torch.manual_seed(0)
    layer = LAYERS[arguments.layer](heads, width).to("cuda", torch.bfloat16)
    optimizer = torch.optim.SGD(layer.parameters(), lr=1e-6)
    x, upstream = (torch.randn(batch, length, heads * width, device="cuda", dtype=torch.bfloat16) for _ in range(2))

    def step() -> list[torch.Tensor]:
        optimizer.zero_grad()
        (out := layer(given := x.detach().requires_grad_())).backward(upstream)
        optimizer.step()
        return [out.detach(), given.grad, *(parameter.grad for parameter in layer.parameters())]

    def milliseconds(steps: int) -> float:
        """By the wall clock, so that the CPU's part counts."""
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps * 1e3

    results = step()
    if arguments.time:
        results = [result.cpu() for result in results]
        milliseconds(_WARM_UP)
        median = statistics.median(milliseconds(_STEPS) for _ in range(_ROUNDS))
        torch.save({"milliseconds": median, "results": results}, arguments.time)


if __name__ == "__main__":
    main()
