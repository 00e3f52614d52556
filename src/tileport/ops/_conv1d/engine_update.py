"""The operator behind vLLM's and sglang's interfaces. It writes in place, and returns nothing."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from tileport.ops._conv1d import engine_contract, interpreted
from tileport.ops._conv1d.dispatch import kinds_of, launcher, operands_of


def _update(
    x: torch.Tensor | None,  # None: `out` holds the tokens. A traced operator's arguments may not alias.
    state: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    indices: torch.Tensor | None,
    out: torch.Tensor,
    accepted: torch.Tensor | None,
    starts: torch.Tensor | None,
    windows: torch.Tensor | None,
    slots: torch.Tensor | None,
    children: torch.Tensor | None,
    siblings: torch.Tensor | None,
    parents: torch.Tensor | None,
    engine: str,
    silu: bool,
    null: int | None,
    longest: int,
    preloads: bool,
) -> None:
    tensors = (out if x is None else x, state, weight, bias, None, indices, out)
    extras = (accepted, starts, windows, slots, children, siblings, parents)
    backend = interpreted.simulated_backend()
    _prepare(backend, (engine, silu, null, longest, preloads), *kinds_of(tensors + extras))(*tensors, *extras)


@functools.lru_cache(maxsize=4096)
def _prepare(backend: str, options: tuple[Any, ...], *kinds: Any) -> Callable[..., None]:
    return launcher(engine_contract.checked_call(operands_of(kinds), *options), backend)


_WRITTEN = {"state": 1, "out": 5, "windows": 8, "parents": 12}
_traced = torch.library.custom_op("tileport::engine_conv1d_update", _update, mutates_args=tuple(_WRITTEN))


def update(*arguments: Any) -> None:
    """It takes the arguments of `_update`."""
    if torch.compiler.is_compiling():
        with torch.no_grad():
            _traced(*arguments)
        return
    # An eager call skips the dispatcher, which is slow, and so must itself tell autograd what changed.
    _update(*arguments)
    torch.autograd.graph.increment_version([arguments[at] for at in _WRITTEN.values() if arguments[at] is not None])
