"""Calls of the conv1d wrappers that the tests fuse."""

import torch

from tests.ops.conv1d_cases import copied, laid_out, whole_storage

ROWS = 7


def own_call(tokens=1, length=3, width=4, layout="channels", dim=40, block=16, dtype=torch.float16, state_dtype=None):
    torch.manual_seed(0)
    return {
        "x": laid_out(layout, 4, dim, tokens, dtype),
        "state": laid_out(layout, ROWS, dim, length, state_dtype or dtype),
        "weight": torch.randn(dim, width).to(dtype),
        "slots": torch.tensor([5, -1, 0, 2], dtype=torch.int32),
        "block": block,
    }


def sglang_call(mode="indexed", tokens=1, width=4, layout="channels", dim=300, dtype=torch.float16, state_dtype=None):
    torch.manual_seed(0)
    batch = 3
    length = width - 1 + (tokens - 1) * (mode == "speculative")
    call = {
        "x": laid_out(layout, batch, dim, tokens, dtype),
        "conv_state": laid_out(layout, ROWS, dim, length, state_dtype or dtype),
        "weight": torch.randn(dim, width).to(dtype),
        "bias": None if mode == "plain" else torch.randn(dim).to(dtype),
        "activation": None if mode == "plain" else "silu",
        "conv_state_indices": None if mode == "plain" else torch.tensor([5, -1, 2], dtype=torch.int32),
    }
    if mode == "speculative":
        call["num_accept_tokens"] = torch.tensor([tokens, 1, 1], dtype=torch.int32)
    if mode == "past_the_last_line":  # the join then drops the state, while the windows still read it
        call["conv_state"] = call["conv_state"][:4]
    if mode in ("windows", "shared_windows", "tree"):
        call["intermediate_state_indices"] = torch.tensor([1, 0, 2], dtype=torch.int32)
        call["intermediate_conv_window"] = torch.zeros(batch, tokens, dim, width - 1, dtype=dtype)
    if mode == "shared_windows":
        rows = torch.zeros(batch, dim, tokens + width - 2, dtype=dtype)
        call["intermediate_conv_window"] = rows.unfold(2, width - 1, 1).transpose(1, 2)
    if mode == "tree":
        call["retrieve_next_token"] = torch.tensor([[1, 3, -1, -1]] * batch)
        call["retrieve_next_sibling"] = torch.tensor([[-1, 2, -1, -1]] * batch)
        call["retrieve_parent_token"] = torch.zeros(batch, tokens, dtype=torch.int64)
    return call


def outcome(function, call):
    """The output of the rows that are not padding, and all the memory of every argument afterwards."""
    arguments = {name: copied(value) for name, value in call.items()}
    out = function(**arguments)
    indices = call.get("conv_state_indices")
    memory = {name: whole_storage(value) for name, value in arguments.items() if isinstance(value, torch.Tensor)}
    return {"out": out if indices is None else out[indices >= 0], **memory}  # an argument may be the output


def assert_same(actual, expected, context=""):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, msg=lambda message: f"{context} {message}")
