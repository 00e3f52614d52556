"""Ascend chips, and the arithmetic of UB: the buffer that each vector core computes in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tileport.errors import InputError

MAX_PROGRAMS = 65_535
UB_ALIGNMENT = 32
_TRANSPOSE_UNIT = 16  # elements


@dataclass(frozen=True)
class Chip:
    name: str
    vector_cores: int
    ub_bytes: int

    @property
    def is_950(self) -> bool:
        """That family has a compiler of its own."""
        return self.name.startswith(("Ascend950", "Ascend910_95"))


_MODELS = {  # by vector cores and KiB of UB, as the compiler's own table has them
    (48, 192): "910B1 910B2 910B2C 910_9381 910_9382 910_9391 910_9392",
    (40, 192): "910B3 910B4 910_9362 910_9372",
    (56, 248): "910_9579 950PR_9579 950DT_9571 950DT_9572",
    (64, 248): "910_9589 950PR_9589 950DT_9581 950DT_9582",
    (72, 248): "910_9599 950PR_9599 950DT_9591 950DT_9592",
}
CHIPS = {
    f"Ascend{model}": Chip(f"Ascend{model}", cores, kib * 1024)
    for (cores, kib), models in _MODELS.items()
    for model in models.split()
}
DEFAULT_CHIP = CHIPS["Ascend910B1"]
SMALLEST_UB = min(chip.ub_bytes for chip in CHIPS.values())


def find_chip(name: str) -> Chip:
    """The chip called `Ascend910B3` or `910b3`."""
    for chip in CHIPS.values():
        if chip.name.lower() in (name.lower(), f"ascend{name.lower()}"):
            return chip
    raise InputError(f"unknown Ascend chip {name!r}; the known ones are {', '.join(CHIPS)}")


def lanes(itemsize: int) -> int:
    """How many elements make one aligned unit of UB."""
    return UB_ALIGNMENT // itemsize


def padded(extent: int, itemsize: int) -> int:
    return -(-extent // lanes(itemsize)) * lanes(itemsize)


def tile_bytes(shape: Sequence[int], itemsize: int) -> int:
    """The size of a tile in UB, where its last axis is padded to 32 bytes."""
    return math.prod(shape[:-1]) * padded(shape[-1], itemsize) * itemsize


def transpose_bytes(rows: int, columns: int, itemsize: int) -> int:
    """The size of a transpose's source, and of its result. Each axis is last in one of them, so both are padded."""
    rows, columns = padded(rows, itemsize), padded(columns, itemsize)
    if rows % _TRANSPOSE_UNIT and columns % _TRANSPOSE_UNIT:
        # With 4-byte elements one axis grows further. The compiler chooses which, so count the dearer.
        return (rows * columns + -rows % _TRANSPOSE_UNIT * max(rows, columns)) * itemsize
    return rows * columns * itemsize


def can_borrow_axis(block: int, itemsize: int) -> bool:
    """Whether a (block, short) tile can be transposed by way of (block / lanes, lanes * short)."""
    return block % lanes(itemsize) == 0


def borrowed_axis_is_unpadded(block: int, itemsize: int) -> bool:
    """For any short axis. Where it is padded the compiler has been seen to transpose the wrong buffer."""
    return block % (lanes(itemsize) * max(lanes(itemsize), _TRANSPOSE_UNIT)) == 0
