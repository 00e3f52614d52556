"""A wrong call of a drop-in raises before anything runs, so these need neither a device nor the interpreter."""

import inspect

import pytest
import torch

from benchmarks.conv1d_engines import own_update
from tests.ops.engine_cases import UPDATES, EngineCase

HALF, INT = {"dtype": torch.float16}, {"dtype": torch.int32}
DECODE, PACKED = EngineCase("vllm"), EngineCase("vllm", tokens=2, packed=True, speculative=True)
TREE = EngineCase("sglang", tokens=2, tree=True, windows="dense")
WRONG_CALLS = [
    (DECODE, "x", torch.ones(40, **HALF), r"x must be \(batch, dim\)"),
    (DECODE, "x", torch.ones(3, 40, **INT), "must be fp32, fp16 or bf16"),
    (DECODE, "x", torch.ones(40, **HALF).expand(3, 40), "the output is written in place"),
    (DECODE, "conv_state", torch.ones(6, 40, 3, dtype=torch.float64), "must be fp32, fp16 or bf16"),
    (DECODE, "conv_state", torch.ones(6, 40, 2), "length >= 3"),
    (DECODE, "conv_state", torch.ones(6, 3, 40), r"conv_state must be \(rows, 40, length\)"),
    (DECODE, "conv_state", torch.ones(40, 3).expand(6, 40, 3), "overlap"),
    (DECODE, "weight", torch.ones(40, 1), "width from 2 to 7"),
    (DECODE, "weight", torch.ones(40, 8), "width from 2 to 7"),
    (DECODE, "weight", torch.ones(40, 4, **INT), "weight must have the dtype"),
    (DECODE, "bias", torch.ones(41), "bias must have the shape"),
    (DECODE, "activation", "relu", "activation must be"),
    (DECODE, "conv_state_indices", torch.ones(3), "conv_state_indices must have the dtype"),
    (DECODE, "conv_state_indices", torch.ones(2, **INT), "conv_state_indices must have the shape"),
    (DECODE, "conv_state_indices", torch.ones(3, 0, **INT), "conv_state_indices must have the shape"),
    (DECODE, "out", torch.ones(3, 40, 1, **HALF), "out must have the shape"),
    (DECODE, "out", torch.ones(3, 40), "out must have the dtype of x"),
    (DECODE, "out", torch.ones(3, 40, device="meta", **HALF), "out is on meta"),
    (DECODE, "validate_data", False, "set TRITON_INTERPRET=1"),
    (EngineCase(indices=None), "conv_state", torch.ones(2, 40, 3), "needs 3 rows"),
    (PACKED, "x", torch.ones(3, 40, 2, **HALF), r"x must be \(tokens, dim\)"),
    (PACKED, "conv_state_indices", None, "needs conv_state_indices"),
    (PACKED, "max_query_len", -1, "needs max_query_len"),
    (PACKED, "max_query_len", 3, "length >= 5"),
    (PACKED, "query_start_loc", torch.ones(3, **INT), r"query_start_loc must have the shape \(4,\)"),
    (PACKED, "num_accepted_tokens", torch.ones(2, **INT), r"num_accepted_tokens must have the shape \(3,\)"),
    (TREE, "x", torch.ones(3, 40, 2, dtype=torch.float64), "x must have the dtype"),
    (TREE, "weight", torch.ones(40, 5), "width from 2 to 4"),
    (TREE, "num_accept_tokens", torch.ones(3, **INT), "with num_accept_tokens and 2 tokens"),
    (TREE, "intermediate_state_indices", None, "needs intermediate_state_indices"),
    (TREE, "intermediate_conv_window", torch.ones(4, 1, 40, 3), "intermediate_conv_window must have the shape"),
    (TREE, "intermediate_conv_window", torch.ones(4, 40, 4).unfold(2, 3, 1).transpose(1, 2), "overlap"),
    (TREE, "retrieve_next_sibling", None, "a tree needs all of"),
    (TREE, "retrieve_next_token", torch.ones(3, **INT), "retrieve_next_token must have the shape"),
    (TREE, "retrieve_parent_token", torch.ones(3, 2), "retrieve_parent_token must have the dtype"),
]


@pytest.mark.parametrize(("case", "name", "value", "message"), WRONG_CALLS)
def test_wrong_call(case, name, value, message):
    arguments = case.arguments() | {name: value}
    before = arguments["conv_state"].clone()
    with pytest.raises(ValueError, match=message):
        UPDATES[case.engine](**arguments)
    assert torch.equal(arguments["conv_state"], before)


@pytest.mark.parametrize("name", ["cache_seqlens", "metadata"])
def test_what_sglang_ignores_is_refused(name):
    with pytest.raises(NotImplementedError, match=name):
        UPDATES["sglang"](**TREE.arguments() | {name: torch.ones(3, **INT)})


@pytest.mark.parametrize("engine", UPDATES)
def test_a_list_is_not_a_tensor(engine):
    with pytest.raises(TypeError, match="conv_state_indices must be a tensor"):
        UPDATES[engine](**EngineCase(engine).arguments() | {"conv_state_indices": [1, 2, 3]})


@pytest.mark.parametrize("engine", UPDATES)
def test_the_signature_is_the_engines(engine):
    ours, theirs = (inspect.signature(update).parameters.values() for update in (UPDATES[engine], own_update(engine)))
    assert [(one.name, one.kind, one.default) for one in ours] == [(one.name, one.kind, one.default) for one in theirs]
