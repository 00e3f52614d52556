"""What a call through vLLM's or sglang's interface must look like. It reads shapes and strides only."""

from typing import NamedTuple

from tileport.ops._conv1d import contract
from tileport.ops._conv1d.contract import FLOATS, INTEGERS, Call, EngineCall, Operand


class Options(NamedTuple):
    engine: str
    silu: bool
    null: int | None  # the index that marks padding
    longest: int = -1  # the most tokens in a sequence of a packed batch
    preloads: bool = False


class _Interface(NamedTuple):
    widths: range
    accepted: str  # its name for the counts of accepted tokens
    zeroes_padding: bool


_INTERFACES = {
    "vllm": _Interface(range(2, 8), "num_accepted_tokens", zeroes_padding=False),
    "sglang": _Interface(range(2, 5), "num_accept_tokens", zeroes_padding=True),  # its output starts uninitialised
}
_TREE = ("retrieve_next_token", "retrieve_next_sibling", "retrieve_parent_token")


def is_silu(activation: object) -> bool:
    if not isinstance(activation, bool) and activation not in contract.ACTIVATIONS:
        raise ValueError(f"activation must be None, a bool, 'silu' or 'swish', not {activation!r}")
    return bool(activation)


def checked_call(operands: list[Operand | None], options: Options) -> Call:
    x, state, weight, bias, _, indices, out, accepted, starts, windows, slots, children, siblings, parents = operands
    assert x and state and weight and out
    interface, tree = _INTERFACES[options.engine], [children, siblings, parents]
    contract.check_axes(x, state, weight, interface.widths)
    if indices and len(indices.shape) == 2 and indices.shape[1]:  # vLLM passes whole block tables
        indices = indices._replace(shape=indices.shape[:1], strides=indices.strides[:1])
    batch, dim, tokens = _packed_shape(x, indices, options.longest) if starts else contract.with_token_axis(x).shape
    history = weight.shape[1] - 1
    if indices is None and state.shape[0] < batch:
        raise ValueError(f"without conv_state_indices, conv_state needs {batch} rows like x, not {state.shape[0]}")
    if accepted and state.shape[2] < history + tokens - 1:
        raise ValueError(
            f"with {interface.accepted} and {tokens} tokens, conv_state must have length >= {history + tokens - 1}, "
            f"not {state.shape[2]}"
        )
    if windows and not slots:
        raise ValueError("intermediate_conv_window needs intermediate_state_indices")
    if any(tree) and not all(tree):
        raise ValueError(f"a tree needs all of {', '.join(_TREE)}")
    # The engines size these for the largest batch, and pass them whole.
    accepted, slots, starts = _first(accepted, batch), _first(slots, batch), _first(starts, batch + 1)
    children, siblings, parents = tree = [_first(operand, batch, tokens) for operand in tree]
    slot_count = windows.shape[0] if windows and windows.shape else 0
    windows = _first(windows, slot_count, tokens)
    expected = [
        ("x", x, x.shape, FLOATS),
        ("conv_state", state, state.shape, FLOATS),
        ("weight", weight, weight.shape, FLOATS),
        ("bias", bias, (dim,), FLOATS),
        ("out", out, x.shape, FLOATS),
        ("conv_state_indices", indices, (batch,), INTEGERS),
        (interface.accepted, accepted, (batch,), INTEGERS),
        ("query_start_loc", starts, (batch + 1,), INTEGERS),
        ("intermediate_conv_window", windows, (slot_count, tokens, dim, history), FLOATS),
        ("intermediate_state_indices", slots, (batch,), INTEGERS),
        *((name, operand, (batch, tokens), INTEGERS) for name, operand in zip(_TREE, tree, strict=True)),
    ]
    contract.check_operands(expected, x.device, wrong_dtype=ValueError)
    if windows and not children and windows.strides[1] == windows.strides[3]:
        # Each window of a chain is the one before it, moved on a column. sglang stores them as one row.
        windows = windows._replace(
            shape=(slot_count, 1, dim, history + tokens - 1), strides=(windows.strides[0], 0, *windows.strides[2:])
        )
    contract.check_written(
        {"conv_state": state, "the output": out, "intermediate_conv_window": windows, "retrieve_parent_token": parents}
    )

    if starts:
        x, out = (one._replace(shape=(*one.shape, tokens), strides=(*one.strides, one.strides[0])) for one in (x, out))
    x, out = contract.with_token_axis(x), contract.with_token_axis(out)
    extras = (accepted, starts, windows, slots if windows else None, children, siblings, parents)
    engine_call = EngineCall(*extras, options.null, interface.zeroes_padding, options.preloads)
    return Call(x, state, weight, bias, None, indices, out, options.silu, "unique", engine_call)


def _packed_shape(x: Operand, indices: Operand | None, longest: int) -> tuple[int, int, int]:
    if len(x.shape) != 2:
        raise ValueError(f"with query_start_loc, x must be (tokens, dim), not {x.shape}")
    if not indices or not indices.shape:
        raise ValueError("query_start_loc needs conv_state_indices, with one for each sequence")
    if longest < min(x.shape[0], 1):
        raise ValueError(f"query_start_loc needs max_query_len, the most tokens in a sequence; it is {longest}")
    return indices.shape[0], x.shape[1], longest


def _first(operand: Operand | None, *counts: int) -> Operand | None:
    """No more than so many along its first axes."""
    return operand and operand._replace(shape=(*map(min, operand.shape, counts), *operand.shape[len(counts) :]))
