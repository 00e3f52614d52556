"""What a workload is: a function that calls a library's wrapper, and the shapes to call it with."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch

# On the GPU; under the hardware model; or on the CPU with no kernel run.
Mode = Literal["card", "model", "dry"]
# A real model's, or one of those that the library's own tests use.
Origin = Literal["model", "test"]
Shape = tuple[Any, ...]  # the dtype, and then the workload's own arguments
Call = Callable[..., Any]

BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32


@dataclass(frozen=True)
class Inputs:
    """Makes the tensors of one case."""

    mode: Mode
    dtype: torch.dtype

    @property
    def device(self) -> str:
        return "cuda" if self.mode == "card" else "cpu"

    def few(self, count: int, most: int = 5) -> int:
        """The hardware model runs one program at a time, so it gets few rows. Their widths stay."""
        return min(count, most) if self.mode == "model" else count

    def data(self, *shape: int, dtype: torch.dtype | None = None, scale: float = 1.0) -> torch.Tensor:
        return (torch.randn(shape, device=self.device) * scale).to(dtype or self.dtype)

    def leaf(self, *shape: int, dtype: torch.dtype | None = None, scale: float = 1.0) -> torch.Tensor:
        return self.data(*shape, dtype=dtype, scale=scale).requires_grad_()

    def empty(self, *shape: int, dtype: torch.dtype | None = None) -> torch.Tensor:
        return torch.zeros(shape, dtype=dtype or self.dtype, device=self.device)

    def below(self, limit: int, *shape: int, dtype: torch.dtype = torch.int64) -> torch.Tensor:
        return torch.randint(limit, shape, dtype=dtype, device=self.device)

    def integers(self, values: Sequence[int], dtype: torch.dtype = torch.int32) -> torch.Tensor:
        return torch.tensor(values, dtype=dtype, device=self.device)


@dataclass(frozen=True)
class Case:
    package: str  # in the corpus
    workload: str
    module: str  # the call gets it imported, then the Inputs, then the rest of the shape
    call: Call
    origin: Origin
    shape: Shape

    def run(self, inputs: Inputs) -> list[torch.Tensor]:
        """Forward and backward. Returns the tensors among the results."""
        torch.manual_seed(0)
        returned = self.call(importlib.import_module(self.module), inputs, *self.shape[1:])
        results = [x for x in (returned if isinstance(returned, tuple) else [returned]) if isinstance(x, torch.Tensor)]
        if outputs := [result for result in results if result.requires_grad]:
            torch.autograd.backward(outputs, [torch.randn_like(output) for output in outputs])
        return results


class Library:
    def __init__(self, name: str, package: str, root_module: str) -> None:
        self._name, self._package, self._root_module = name, package, root_module
        self.cases: list[Case] = []

    def workload(self, module: str, *, models: Sequence[Shape], tests: Sequence[Shape]) -> Callable[[Call], Call]:
        """Whatever the function returns that needs a gradient is also run backward."""

        def register(call: Call) -> Call:
            name, dotted = f"{self._name}-{call.__name__}", f"{self._root_module}.{module}"
            self.cases += [Case(self._package, name, dotted, call, "model", shape) for shape in models]
            self.cases += [Case(self._package, name, dotted, call, "test", shape) for shape in tests]
            return call

        return register
