"""Operators with the interfaces of vLLM 0.36.0."""

import torch

from tileport.ops._conv1d.contract import FLOATS, check_tensors
from tileport.ops._conv1d.engine_contract import Options, is_silu
from tileport.ops._conv1d.engine_update import Tensors, update

__all__ = ["causal_conv1d_update"]


def causal_conv1d_update(
    x: torch.Tensor,
    conv_state: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    activation: bool | str | None = None,
    conv_state_indices: torch.Tensor | None = None,
    num_accepted_tokens: torch.Tensor | None = None,
    query_start_loc: torch.Tensor | None = None,
    max_query_len: int = -1,
    null_block_id: int | None = 0,
    validate_data: bool = False,
    out: torch.Tensor | None = None,
    enable_pdl: bool = False,
) -> torch.Tensor:
    """Convolve each channel of new tokens with its cached ones, and update the cache in place, as vLLM's does.

    Args:
        x: (batch, dim) or (batch, dim, tokens), or (all tokens, dim) with `query_start_loc`.
        conv_state: (rows, dim, length). The history is in the first `width - 1` columns. x is rounded to its dtype.
        weight: (dim, width), for a width from 2 to 7.
        bias: (dim,).
        activation: True, "silu" or "swish" for SiLU.
        conv_state_indices: (batch,), the state row of each sequence. Of a table, (batch, n), the first column counts.
        num_accepted_tokens: (batch,). The history then starts at column `num_accepted_tokens - 1`, and the state keeps
            every new token, which takes `width - 2 + tokens` columns.
        query_start_loc: (batch + 1,), where each sequence starts in x.
        max_query_len: the most tokens in one of those sequences.
        null_block_id: the index of a sequence whose state and output are left alone.
        validate_data: shapes and dtypes are checked either way.
        out: takes the output, with the shape and dtype of x.
        enable_pdl: you promise that the kernel before this one does not write weight or bias, so they load sooner.

    Returns:
        `out`, or else x, overwritten. If x and the state differ in dtype, x stays and the output is new.
    """
    check_tensors(
        {"x": x, "conv_state": conv_state, "weight": weight},
        {
            "bias": bias,
            "conv_state_indices": conv_state_indices,
            "num_accepted_tokens": num_accepted_tokens,
            "query_start_loc": query_start_loc,
            "out": out,
        },
    )
    silu = is_silu(activation)
    if x.dtype not in FLOATS or conv_state.dtype not in FLOATS:
        raise ValueError(f"x and conv_state must be fp32, fp16 or bf16, not {x.dtype} and {conv_state.dtype}")
    if out is not None and out.dtype != x.dtype:
        raise ValueError(f"out must have the dtype of x, {x.dtype}, not {out.dtype}")
    tokens = x if x.dtype == conv_state.dtype else x.to(conv_state.dtype)
    target = tokens if out is None else out
    tensors = Tensors(
        None if target is tokens else tokens,
        conv_state,
        weight,
        bias,
        indices=conv_state_indices,
        out=target,
        accepted=num_accepted_tokens,
        starts=query_start_loc,
    )
    null = None if conv_state_indices is None else null_block_id
    update(tensors, Options("vllm", silu, null, longest=max_query_len, preloads=enable_pdl))
    return target if target.dtype == x.dtype else target.to(x.dtype)
