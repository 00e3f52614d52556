"""Calls of Liger and fla-core ops, forward and backward, at sizes that their tiles do and do not divide.

`python -m benchmarks.workloads [NAME...]` runs them, several at a time on a GPU.
"""

import importlib
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from benchmarks.corpus import fetch

ON_GPU = os.environ.get("TRITON_INTERPRET") != "1"


@dataclass(frozen=True)
class Sizes:
    tokens: int
    width: int
    head: int
    dtype: str
    ragged: bool

    def tensor(self, *shape: int, scale: float = 1.0) -> Any:
        import torch

        data = torch.randn(shape, device="cuda" if ON_GPU else "cpu") * scale
        return data.to(getattr(torch, self.dtype)).requires_grad_()

    def matrix(self) -> Any:
        return self.tensor(self.rows, self.width)

    def vector(self) -> Any:
        return self.tensor(self.width)

    def distribution(self) -> Any:
        return self.matrix().softmax(-1).detach()

    def labels(self) -> Any:
        labels = self.tensor(self.rows).detach().mul(100).long() % self.width
        labels[1] = -100
        return labels

    def heads(self) -> Any:
        return self.tensor(1, self.tokens, self.head_count, self.head, scale=0.2)

    def gates(self, *more: int) -> Any:
        return self.tensor(1, self.tokens, self.head_count, *more).sigmoid().detach().requires_grad_()

    def decays(self, *more: int) -> Any:
        return (self.gates(*more).float().log() / 8).detach().requires_grad_()

    def sequences(self) -> dict[str, Any]:
        return {"cu_seqlens": self.labels().new_tensor([0, 5, 70, self.tokens])} if self.ragged else {}

    @property
    def rows(self) -> int:
        return self.tokens if ON_GPU else self.tokens // 16

    @property
    def head_count(self) -> int:
        return 8 if self.dtype == "bfloat16" else 4  # a column of one head needs rows of 16 bytes


DIVISIBLE = Sizes(tokens=128, width=1024, head=64, dtype="bfloat16", ragged=False)
ODD = Sizes(tokens=93, width=1000, head=48, dtype="float32", ragged=True)


@dataclass(frozen=True)
class Workload:
    package: str
    target: str  # `module:attribute`
    call: Callable[[Any, Sizes], Any]

    def run(self) -> None:
        import torch

        sys.path.insert(0, str(fetch(self.package)))
        module, _, name = self.target.partition(":")
        operation = getattr(importlib.import_module(module), name)
        for sizes in (DIVISIBLE, ODD):
            torch.manual_seed(0)
            results = self.call(getattr(operation, "apply", operation), sizes)
            outputs = [out for out in (results if isinstance(results, tuple) else [results]) if out is not None]
            outputs = [out for out in outputs if out.requires_grad]
            if outputs:
                torch.autograd.backward(outputs, [torch.randn_like(out) for out in outputs])


def _liger(module: str, function: str, call: Callable[[Any, Sizes], Any]) -> tuple[str, Workload]:
    return f"liger-{module}", Workload("liger_kernel", f"liger_kernel.ops.{module}:Liger{function}", call)


def _fla(module: str, function: str, call: Callable[[Any, Sizes], Any]) -> tuple[str, Workload]:
    return f"fla-{function}", Workload("fla-core", f"fla.{module}:{function}", call)


def _rope(op: Any, s: Sizes) -> Any:
    q, k = (s.tensor(1, s.rows, heads, s.head).transpose(1, 2) * 1 for heads in (6, 3))
    return op(q, k, *(s.tensor(1, s.rows, s.head).detach() for _ in range(2)))


WORKLOADS = dict(
    [
        _liger("rms_norm", "RMSNormFunction", lambda op, s: op(s.matrix(), s.vector(), 1e-6)),
        _liger("layer_norm", "LayerNormFunction", lambda op, s: op(s.matrix(), s.vector(), s.vector(), 1e-6)),
        _liger(
            "fused_add_rms_norm", "FusedAddRMSNormFunction", lambda op, s: op(s.matrix(), s.matrix(), s.vector(), 1e-6)
        ),
        _liger("poly_norm", "PolyNormFunction", lambda op, s: op(s.matrix(), s.tensor(3), s.tensor())),
        _liger("swiglu", "SiLUMulFunction", lambda op, s: op(s.matrix(), s.matrix())),
        _liger("geglu", "GELUMulFunction", lambda op, s: op(s.matrix(), s.matrix())),
        _liger("relu_squared", "ReLUSquaredFunction", lambda op, s: op(s.matrix())),
        _liger("softmax", "SoftmaxFunction", lambda op, s: op(s.matrix())),
        _liger("sparsemax", "SparsemaxFunction", lambda op, s: op(s.matrix(), -1)),
        _liger("rope", "RopeFunction", _rope),
        _liger("kl_div", "KLDivLossFunction", lambda op, s: op(s.matrix().log_softmax(-1), s.distribution())),
        _liger("tvd", "TVDLossFunction", lambda op, s: op(s.matrix().softmax(-1), s.distribution())),
        _liger("jsd", "JSDFunction", lambda op, s: op(s.matrix().log_softmax(-1), s.distribution().log())),
        _liger("cross_entropy", "CrossEntropyFunction", lambda op, s: op(s.matrix() * 1, s.labels(), None)),
        _fla("modules.l2norm", "l2norm", lambda op, s: (op(s.heads()), op(s.matrix()))),
        _fla("modules.layernorm", "layer_norm", lambda op, s: op(s.matrix(), s.vector(), s.vector())),
        _fla(
            "modules.fused_norm_gate", "rms_norm_gated", lambda op, s: op(s.heads(), s.heads(), s.tensor(s.head), None)
        ),
        _fla("modules.activations", "swiglu", lambda op, s: op(s.matrix(), s.matrix())),
        _fla("modules.activations", "sigmoid", lambda op, s: op(s.matrix())),
        _fla("modules.fused_cross_entropy", "cross_entropy_loss", lambda op, s: op(s.matrix(), s.labels())[0]),
        _fla("modules.token_shift", "token_shift", lambda op, s: op(s.tensor(1, s.tokens, s.head), **s.sequences())),
        _fla("ops.hgrn", "fused_recurrent_hgrn", lambda op, s: op(s.heads()[:, :, 0], s.decays(s.head)[:, :, 0])),
        _fla("ops.attn", "parallel_attn", lambda op, s: op(s.heads(), s.heads(), s.heads(), **s.sequences())),
        _fla(
            "ops.simple_gla",
            "chunk_simple_gla",
            lambda op, s: op(s.heads(), s.heads(), s.heads(), s.decays(), **s.sequences()),
        ),
        _fla(
            "ops.gated_delta_rule",
            "chunk_gated_delta_rule",
            lambda op, s: op(s.heads(), s.heads(), s.heads(), s.decays(), s.gates(), **s.sequences()),
        ),
    ]
)


def main(names: list[str]) -> int:
    if len(names) == 1:
        WORKLOADS[names[0]].run()
        return 0
    commands = [[sys.executable, "-m", "benchmarks.workloads", name] for name in names or WORKLOADS]
    with ThreadPoolExecutor(os.cpu_count() if ON_GPU else 1) as pool:
        return int(any(list(pool.map(subprocess.call, commands))))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
