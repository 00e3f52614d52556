from contextlib import ExitStack
from dataclasses import replace

import pytest
import torch
import triton
import triton.language as tl

from tests.ops.interpreting import interpreted
from tileport.ascend.toolchain.simulation import simulated_npu
from tileport.backends.ascend import CHIPS, DEFAULT_CHIP
from tileport.runtime.model import hardware_model


@triton.jit
def move_slice(source, target, start, ROWS: tl.constexpr, DTYPE: tl.constexpr = tl.float32):
    lanes = tl.arange(0, 5)[:, None] * 6 + tl.arange(0, 6)[None, :]
    tile = tl.load(source + lanes)
    part = tl.extra.cann.extension.extract_slice(tile, (start, 1), (ROWS, 3), (1, 2))
    moved = tl.insert_slice(tile, part.to(DTYPE), (0, 0), (ROWS, 3), (2, 1))
    tl.store(target + lanes, moved - tile + tl.extra.cann.extension.get_element(tile, (start, 5)))


@triton.jit
def note_order(order, count):
    tl.store(order + tl.atomic_add(count, 1), tl.program_id(0))


@pytest.mark.parametrize("checked", [False, True])
@interpreted
def test_slices(checked):
    source, target = torch.arange(30.0).reshape(5, 6), torch.zeros(5, 6)
    with ExitStack() as stack:
        if checked:
            stack.enter_context(hardware_model())
        stack.enter_context(simulated_npu())
        move_slice[(1,)](source, target, 3, 2)
        with pytest.raises(Exception, match="does not fit an axis of 5"):
            move_slice[(1,)](source, target, 4, 2)
        with pytest.raises(Exception, match="cannot insert"):
            move_slice[(1,)](source, target, 3, 2, tl.float16)
    expected = source.clone()
    expected[0:4:2, :3] = source[3:, 1::2]
    assert torch.equal(target, expected - source + source[3, 5])
    with pytest.raises(Exception, match="power of 2"):
        move_slice[(1,)](source, target, 3, 2)


@interpreted
def test_program_orders():
    seen = {}
    for order in ("forward", "backward", "shuffled"):
        programs = torch.zeros(8, dtype=torch.int32)
        with simulated_npu(order=order):
            note_order[(8,)](programs, torch.zeros(1, dtype=torch.int32))
        seen[order] = programs.tolist()
    assert seen["forward"] == seen["backward"][::-1] == sorted(seen["shuffled"]) == list(range(8))
    assert seen["shuffled"] not in (seen["forward"], seen["backward"])


@interpreted
def test_the_driver_reports_the_chip():
    for chip in (CHIPS["Ascend910B3"], replace(DEFAULT_CHIP, vector_cores=3)):
        with simulated_npu(chip):
            assert triton.runtime.driver.active.utils.get_device_properties(0)["num_vectorcore"] == chip.vector_cores
            with pytest.raises(ValueError, match="65535 programs"):
                note_order[(256, 256)](torch.zeros(1), torch.zeros(1))
