"""What a case of the benchmark is, and the random tensors that it is launched with."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.corpus import fetch

ROOT = Path(__file__).resolve().parents[2]
DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


@dataclass(frozen=True)
class Limit:
    """The same work by NVIDIA's or torch's own kernel."""

    name: str
    prepare: Callable[[], Callable[[], object]]  # makes the tensors, and returns the call


@dataclass(frozen=True)
class Case:
    package: str | None  # of the corpus
    module: str
    kernel: str
    size: str
    launch: Callable[[Any], object]  # takes the module
    limit: Limit | None = None

    @property
    def root(self) -> Path:
        return fetch(self.package) if self.package else ROOT

    @property
    def file(self) -> Path:
        return self.root / f"{self.module.replace('.', '/')}.py"


def tensor(*shape: int, scale: float = 1.0, dtype: str = "bfloat16") -> Any:
    import torch

    return (torch.randn(shape, device=DEVICE) * scale).to(getattr(torch, dtype))
