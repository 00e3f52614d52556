"""The operator with the interface of the `causal-conv1d` package."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import torch

from tileport.ops._conv1d import contract
from tileport.ops._conv1d.dispatch import kinds_of, launcher, operands_of


def causal_conv1d_update(
    x: torch.Tensor,
    conv_state: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    activation: Literal["silu", "swish"] | None = None,
    cache_seqlens: torch.Tensor | None = None,
    conv_state_indices: torch.Tensor | None = None,
    *,
    repeats: Literal["serial", "last", "error", "unique"] = "serial",
    backend: Literal["auto", "cuda", "ascend"] = "auto",
) -> torch.Tensor:
    """Convolve each channel of new tokens with its cached ones, and add the new tokens to the cache in place.

    Args:
        x: (batch, dim) or (batch, dim, tokens); fp32, fp16 or bf16. Any tensor may have any strides.
        conv_state: (rows, dim, length), with x's dtype and length >= width - 1. The last column is the newest.
        weight: (dim, width), for a width from 2 to 6.
        bias: (dim,).
        activation: applied to the fp32 sum.
        cache_seqlens: (batch,). Makes the state circular: token t goes to column `(cache_seqlens + t) % length`.
        conv_state_indices: (batch,), the state row of each batch row. An index that is negative or past the last row
            gives zeros and changes no state.
        repeats: what batch rows with the same index do. "serial": they run in order. "last": all read the old state,
            and the last one writes. "error": raise, which waits for the device. "unique": you promise there are none.
        backend: the kernel. "auto" follows the device. Under `TRITON_INTERPRET=1` either one runs on CPU tensors.

    Returns:
        A new tensor with the shape and dtype of x. It has no gradient.
    """
    contract.check_options(activation, repeats, backend)
    contract.check_tensors(
        {"x": x, "conv_state": conv_state, "weight": weight},
        {"bias": bias, "cache_seqlens": cache_seqlens, "conv_state_indices": conv_state_indices},
    )
    tensors = (x, conv_state, weight, bias, cache_seqlens, conv_state_indices)
    silu = activation is not None
    if torch.compiler.is_compiling():
        inputs = [None if tensor is None else tensor.detach() for tensor in tensors]
        out: torch.Tensor = _traced(inputs[0], conv_state, *inputs[2:], silu, repeats, backend)
        return out
    # An eager call skips the dispatcher, which is slow, and so must itself tell autograd that the state changed.
    out = _update(*tensors, silu, repeats, backend)
    torch.autograd.graph.increment_version(conv_state)
    return out


def _update(
    x: torch.Tensor,
    state: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    positions: torch.Tensor | None,
    indices: torch.Tensor | None,
    silu: bool,
    repeats: str,
    backend: str,
) -> torch.Tensor:
    tensors = (x, state, weight, bias, positions, indices)
    strides, launch = _prepare(silu, repeats, backend, *kinds_of(tensors))
    if repeats == "error" and indices is not None:
        contract.reject_repeats(indices, state.shape[0])
    out = x.new_empty_strided(x.shape, strides)
    launch(*tensors, out)
    return out


@functools.lru_cache(maxsize=4096)
def _prepare(silu: bool, repeats: str, backend: str, *kinds: Any) -> tuple[tuple[int, ...], Callable[..., None]]:
    """The output's strides, and what fills it."""
    call = contract.checked_call(operands_of(kinds), silu, repeats)
    return call.out.strides[: len(kinds[0][0])], launcher(call, backend)


_traced = torch.library.custom_op("tileport::causal_conv1d_update", _update, mutates_args=("state",))


@_traced.register_fake
def _output_like(x: torch.Tensor, *_: object) -> torch.Tensor:
    strides = contract.output_strides(tuple(x.shape), x.stride()) if x.dim() in (2, 3) else x.stride()
    return x.new_empty_strided(x.shape, strides)
