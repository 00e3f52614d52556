"""Operators with the interfaces of sglang 1.0.1."""

import torch

from tileport.ops._conv1d.contract import check_tensors
from tileport.ops._conv1d.engine_contract import Options, is_silu
from tileport.ops._conv1d.engine_update import Tensors, update

__all__ = ["causal_conv1d_update"]


def causal_conv1d_update(
    x: torch.Tensor,
    conv_state: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    activation: bool | str | None = None,
    cache_seqlens: torch.Tensor | None = None,
    conv_state_indices: torch.Tensor | None = None,
    num_accept_tokens: torch.Tensor | None = None,
    intermediate_conv_window: torch.Tensor | None = None,
    intermediate_state_indices: torch.Tensor | None = None,
    retrieve_next_token: torch.Tensor | None = None,
    retrieve_next_sibling: torch.Tensor | None = None,
    retrieve_parent_token: torch.Tensor | None = None,
    pad_slot_id: int | None = -1,
    metadata: object = None,
    validate_data: bool = False,
) -> torch.Tensor:
    """Convolve each channel of new tokens with its cached ones, and update the cache in place, as sglang's does.

    Args:
        x: (batch, dim) or (batch, dim, tokens).
        conv_state: (rows, dim, length). The history is in the first `width - 1` columns.
        weight: (dim, width), for a width from 2 to 4.
        bias: (dim,).
        activation: True, "silu" or "swish" for SiLU.
        cache_seqlens: must be None. sglang ignores it.
        conv_state_indices: (batch,), the state row of each sequence.
        num_accept_tokens: (batch,). The history then starts at column `num_accept_tokens - 1`, and the state keeps
            every new token, which takes `width - 2 + tokens` columns.
        intermediate_conv_window: (slots, tokens, dim, width - 1). Takes the history as it is after each token.
        intermediate_state_indices: (batch,), the slot of each sequence in that.
        retrieve_next_token: (batch, tokens), each token's first child or -1. The tokens are then a tree, and each is
            convolved with its ancestors.
        retrieve_next_sibling: (batch, tokens), each token's next sibling or -1.
        retrieve_parent_token: (batch, tokens). Takes each token's parent.
        pad_slot_id: the index of a sequence that writes nothing but zeros for its output.
        metadata: must be None. sglang ignores it.
        validate_data: shapes and dtypes are checked either way.

    Returns:
        A new tensor like x.
    """
    if cache_seqlens is not None:
        raise NotImplementedError("sglang ignores cache_seqlens; tileport.ops.causal_conv1d_update implements it")
    if metadata is not None:
        raise NotImplementedError("sglang ignores metadata, which must be None")
    check_tensors(
        {"x": x, "conv_state": conv_state, "weight": weight},
        {
            "bias": bias,
            "conv_state_indices": conv_state_indices,
            "num_accept_tokens": num_accept_tokens,
            "intermediate_conv_window": intermediate_conv_window,
            "intermediate_state_indices": intermediate_state_indices,
            "retrieve_next_token": retrieve_next_token,
            "retrieve_next_sibling": retrieve_next_sibling,
            "retrieve_parent_token": retrieve_parent_token,
        },
    )
    out = torch.empty_like(x)
    tensors = Tensors(
        x,
        conv_state,
        weight,
        bias,
        indices=conv_state_indices,
        out=out,
        accepted=num_accept_tokens,
        windows=intermediate_conv_window,
        slots=intermediate_state_indices,
        children=retrieve_next_token,
        siblings=retrieve_next_sibling,
        parents=retrieve_parent_token,
    )
    update(tensors, Options("sglang", is_silu(activation), null=pad_slot_id))
    return out
