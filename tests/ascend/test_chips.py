import pytest
import torch

from tileport.backends import ascend as ascend_chips
from tileport.errors import InputError


def test_find_chip():
    assert ascend_chips.find_chip("910b3") == ascend_chips.Chip("Ascend910B3", 40, 192 * 1024)
    assert ascend_chips.find_chip("Ascend950PR_9599").vector_cores == 72
    with pytest.raises(InputError, match="Ascend910B1"):
        ascend_chips.find_chip("910")


def test_padding():
    assert ascend_chips.tile_bytes((256, 3), 2) == ascend_chips.tile_bytes((256, 1), 4) == 256 * 32
    assert ascend_chips.tile_bytes((3, 256), 2) == 3 * 256 * 2
    assert ascend_chips.transpose_bytes(3, 256, 2) == ascend_chips.transpose_bytes(256, 3, 2) == 256 * 32
    assert ascend_chips.transpose_bytes(8, 24, 4) >= 8 * 32 * 4  # as the planner pads it


@pytest.mark.parametrize("itemsize", [2, 4])
@pytest.mark.parametrize("columns", [1, 3, 5])
def test_borrowed_axis(itemsize, columns):
    lanes = ascend_chips.lanes(itemsize)
    blocks = [block for block in range(1, 600) if ascend_chips.can_borrow_axis(block, itemsize)]
    assert blocks == list(range(lanes, 600, lanes))
    for block in blocks:
        tile = torch.arange(block * columns).reshape(block, columns)
        first = tile.reshape(-1, lanes * columns).T
        second = first.reshape(lanes, -1).T
        assert torch.equal(second.flatten(), tile.T.flatten())
        sizes = {ascend_chips.transpose_bytes(*step.shape, itemsize) for step in (first, second)}
        assert (sizes == {tile.numel() * itemsize}) == ascend_chips.borrowed_axis_is_unpadded(block, itemsize)
