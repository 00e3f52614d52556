"""The host code that ports carry: what checks ask of tensors, and the layouts of descriptors."""
import pickle

import torch
import triton
import triton.language as tl
from pasted import (
    _as_words, _BlockTooSmall, _coordinate, _descriptor, _hosted, _load_scalar_in, _moved_back, _require,
    _require_block, _scalar_descriptor, _span, _storage_offset, _store_lanes, _whole_rows,
)
from running import DEVICE, error_of, main
from triton.runtime.jit import MockTensor


def test_a_requirement_raises_its_message():
    _require(1, "holds"), _require_block(1, "holds")
    error = error_of(lambda: _require(0, "too long"))
    assert (type(error), str(error)) == (ValueError, "too long for tensor descriptors")
    error = pickle.loads(pickle.dumps(error_of(lambda: _require_block(0, "too short"), triton.OutOfResources)))
    assert (type(error), str(error), isinstance(error, ValueError)) == (_BlockTooSmall, "too short for tensor descriptors", True)


def test_where_a_tensor_lies():
    x = torch.zeros(8, 16, device=DEVICE)
    as_bytes, stand_in = triton.reinterpret(x[2], tl.int8), MockTensor(torch.float32)
    views = [x, x[2:4, 1:3], x.T, x[0, :1].expand(9), x[1, 1], x[3:3], as_bytes, None, stand_in]
    assert [_span(view) for view in views] == [128, 18, 128, 1, 1, 0, 64, 0, 1]
    assert [_storage_offset(view) for view in views] == [0, 33, 0, 0, 17, 48, 128, 0, 0]


def describe_look_back(x, **_others):
    before = _storage_offset(x) // 4 * 4
    return {"block": _descriptor(_moved_back(x, before), [2**40], [1], [4]), "one": _scalar_descriptor(_moved_back(x, before)), "before": before}


@lambda kernel: _hosted(kernel, lambda **_: None, describe_look_back)
@triton.jit
def look_back(x, out, block=None, one=None, before=None):
    tl.store(out + tl.arange(0, 4), block.load([_coordinate(before - 4)]))
    tl.store(out + 4, _load_scalar_in(one, x - before, x - 1))


def test_a_descriptor_may_start_before_its_tensor():
    x, out = torch.arange(64, dtype=torch.int32, device=DEVICE), torch.zeros(5, dtype=torch.int32, device=DEVICE)
    for start in (8, 20, 8, 21, 20):  # views that differ only in their offset, each more than once
        for view in (x[start:][:8], triton.reinterpret(x.view(torch.float32)[start:][:8], tl.int32)):
            look_back[(1,)](view, out.zero_())
            assert out.tolist() == [*range(start // 4 * 4 - 4, start // 4 * 4), start - 1]


@lambda kernel: _hosted(kernel, lambda **_: None, lambda x, n, **_: {"words": _as_words(_descriptor(x, [n], [1], [16]))})
@triton.jit
def store_odd_lanes(x, n, words=None):
    i = tl.arange(0, 16)
    _store_lanes(words, x, [tl.program_id(0)], -i, n, i % 2 == 1)


def test_words_and_rounded_rows_take_any_width():
    for dtype in (torch.int8, torch.int32, torch.int64):
        for n in (10, 2**31 - 1, 2**40):
            store_odd_lanes[(1,)](x := torch.full([16], 7, dtype=dtype, device=DEVICE), n)
            assert x.tolist() == [-i if i % 2 and i < n else 7 for i in range(16)]
    widths = [_descriptor(x, [_whole_rows(n, x)], [1], [16]).shape for n in (5, 2**31 - 3, 2**31 - 1, 2**40)]
    assert widths == [[6], [2**31 - 2], [2**31 - 1], [2**31 - 1]]


main(globals())
