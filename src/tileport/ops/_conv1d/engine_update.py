"""The operator behind vLLM's and sglang's interfaces. It writes in place, and returns nothing."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from tileport.ops._conv1d import engine_contract, interpreted
from tileport.ops._conv1d.dispatch import kinds_of, launcher, operands_of
from tileport.ops._conv1d.engine_contract import Options


class Tensors(NamedTuple):
    """In the kernels' order. `contract.EngineCall` says what the engines' own are."""

    x: torch.Tensor | None  # None: `out` holds the tokens. A traced operator's arguments may not alias
    state: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor | None = None
    positions: None = None  # no engine has a circular state
    indices: torch.Tensor | None = None
    out: torch.Tensor | None = None
    accepted: torch.Tensor | None = None
    starts: torch.Tensor | None = None
    windows: torch.Tensor | None = None
    slots: torch.Tensor | None = None
    children: torch.Tensor | None = None
    siblings: torch.Tensor | None = None
    parents: torch.Tensor | None = None


_WRITTEN = ("state", "out", "windows", "parents")


def update(tensors: Tensors, options: Options) -> None:
    if torch.compiler.is_compiling():
        with torch.no_grad():
            _traced(*tensors, *options)
        return
    # An eager call skips the dispatcher, which is slow, and so must itself tell autograd what changed.
    _update(tensors, options)
    written = (getattr(tensors, name) for name in _WRITTEN)
    torch.autograd.graph.increment_version([tensor for tensor in written if tensor is not None])


def _update(tensors: Tensors, options: Options) -> None:
    given = (tensors.out, *tensors[1:]) if tensors.x is None else tensors
    _prepare(interpreted.simulated_backend(), options, *kinds_of(given))(*given)


@functools.lru_cache(maxsize=4096)
def _prepare(backend: str, options: Options, *kinds: Any) -> Callable[..., None]:
    return launcher(engine_contract.checked_call(operands_of(kinds), options), backend)


_TENSORS = ", ".join(f"Tensor({name}!)? {name}" if name in _WRITTEN else f"Tensor? {name}" for name in Tensors._fields)


@torch.library.custom_op(
    "tileport::engine_conv1d_update",
    mutates_args=_WRITTEN,
    schema=f"({_TENSORS}, str engine, bool silu, SymInt? null, SymInt longest, bool preloads) -> ()",
)
def _traced(*arguments: Any) -> None:
    """An operator takes no named tuples, so this takes their fields."""
    count = len(Tensors._fields)
    _update(Tensors(*arguments[:count]), Options(*arguments[count:]))
