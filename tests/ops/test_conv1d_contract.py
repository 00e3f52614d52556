"""A wrong call raises before anything runs, so these need neither a device nor the interpreter."""

import itertools

import pytest
import torch

from tests.ops.conv1d_cases import Case
from tests.ops.conv1d_planning import call_of
from tileport.ops import causal_conv1d_update

HALF = {"dtype": torch.float16}
WRONG_CALLS = [
    ("x", torch.ones(40, **HALF), ValueError, r"x must be \(batch, dim\)"),
    ("x", torch.ones(3, 40, 1, 1, **HALF), ValueError, r"x must be \(batch, dim\)"),
    ("x", torch.ones(3, 40, dtype=torch.float64), TypeError, "x must have the dtype"),
    ("x", None, TypeError, "x must be a tensor"),
    ("conv_state", torch.ones(7, 40, 2, **HALF), ValueError, "length >= 3"),
    ("conv_state", torch.ones(7, 3, 40, **HALF), ValueError, r"conv_state must be \(rows, 40, length\)"),
    ("conv_state", torch.ones(7, 40, 3), TypeError, "conv_state must have the dtype torch.float16"),
    ("conv_state", torch.ones(40, 3, **HALF).expand(7, 40, 3), ValueError, "overlap"),
    ("conv_state", torch.ones(7, 42, **HALF).unfold(1, 3, 1), ValueError, "overlap"),
    ("weight", torch.ones(40, 1), ValueError, "width from 2 to 6"),
    ("weight", torch.ones(40, 7), ValueError, "width from 2 to 6"),
    ("weight", torch.ones(40, 1, 4), ValueError, r"weight must be \(40, width\)"),
    ("weight", torch.ones(40, 4, dtype=torch.int8), TypeError, "weight must have the dtype"),
    ("weight", torch.ones(40, 4, device="meta"), ValueError, "weight is on meta"),
    ("bias", torch.ones(41), ValueError, r"bias must have the shape \(40,\)"),
    ("activation", "relu", ValueError, "activation must be"),
    ("activation", True, ValueError, "activation must be"),
    ("cache_seqlens", torch.ones(3), TypeError, "cache_seqlens must have the dtype"),
    ("cache_seqlens", torch.ones(7, dtype=torch.int32), ValueError, r"cache_seqlens must have the shape \(3,\)"),
    ("conv_state_indices", None, ValueError, "must have 3 rows"),
    ("conv_state_indices", [0, 1, 2], TypeError, "conv_state_indices must be a tensor"),
    ("conv_state_indices", torch.ones(3, 1, dtype=torch.int32), ValueError, "conv_state_indices must have the shape"),
    ("repeats", "first", ValueError, "repeats must be"),
    ("backend", "rocm", ValueError, "backend must be"),
    ("backend", "ascend", ValueError, "needs tensors on npu"),
    ("backend", "auto", ValueError, "set TRITON_INTERPRET=1"),
]


@pytest.mark.parametrize(("name", "value", "error", "message"), WRONG_CALLS)
def test_wrong_call(name, value, error, message):
    arguments = Case().arguments() | {name: value}
    before = arguments["conv_state"].clone()
    with pytest.raises(error, match=message):
        causal_conv1d_update(**arguments)
    assert torch.equal(arguments["conv_state"], before)


def test_a_state_is_refused_exactly_when_its_elements_overlap():
    arguments = Case(dim=3, length=2, width=2).arguments()
    for rows, strides in itertools.product((1, 4), itertools.product((0, 1, 2, 3, 5, 7), repeat=3)):
        places = torch.arange(60).as_strided((rows, 3, 2), strides)
        arguments["conv_state"] = torch.ones(60, **HALF).as_strided(places.shape, strides)
        if len(places.unique()) == places.numel():
            call_of(arguments)
        else:
            with pytest.raises(ValueError, match="overlap"):
                call_of(arguments)
