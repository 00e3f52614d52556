"""How much UB the Ascend kernel needs for a tile.

It is a sum of buffers, so it is above what the compiler's planner needs: the planner reuses memory.
"""

from dataclasses import dataclass

from tileport.backends import ascend as ub

SCAN = 256  # indices that are compared at once
_SCAN_BYTES = 12 * SCAN * 8  # indices of up to 8 bytes, double-buffered, and the tiles that search them
_FLOAT = 4


@dataclass(frozen=True)
class Tile:
    """One tensor's part of a tile: `columns` of each channel."""

    columns: int
    itemsize: int
    layout: str


@dataclass(frozen=True)
class Tiling:
    block: int
    x: Tile
    state: Tile
    weight: Tile
    out: Tile
    circular: bool
    ordered: bool  # whether indices may repeat
    shifts: int = 0  # histories that the engines' kernel moves on a column at a time
    windows: Tile | None = None
    tree: bool = False


def transfer_bytes(tile: Tile, block: int) -> int:
    """To move a tile between memory and its flat form. The end that memory sees is double-buffered."""
    if tile.layout == "plain":
        return 3 * ub.transpose_bytes(block, tile.columns, tile.itemsize)
    if tile.layout == "borrowed":
        lanes = ub.lanes(tile.itemsize)
        first = ub.transpose_bytes(block // lanes, lanes * tile.columns, tile.itemsize)
        second = ub.transpose_bytes(lanes, tile.columns * block // lanes, tile.itemsize)
        return 3 * first + 3 * second  # the second has a zeroed buffer and a copy in it for its source
    return 2 * ub.tile_bytes((tile.columns, block), tile.itemsize)


def ub_bytes(tiling: Tiling) -> int:
    block, tokens, length, width = tiling.block, tiling.x.columns, tiling.state.columns, tiling.weight.columns
    itemsize = _FLOAT if tiling.shifts else tiling.x.itemsize  # that kernel works in fp32 where dtypes differ
    # Columns of x's type. A join takes a zeroed buffer and a copy of it.
    narrow = 2 * (length + tokens) + 4 * length * tiling.circular + 4 * length * tiling.ordered
    narrow += 4 * (length + tokens) * tiling.shifts  # each shift is a join and a copy
    # Columns of fp32: the bias and its load, the taps twice, a window, its product, the sum and the activation.
    wide = 3 + 2 * width + 4 * tokens
    # The state moves in and out. The output has a second store, of zeros.
    moved = [tiling.x, tiling.weight, tiling.state, tiling.state, tiling.out, tiling.out]
    moved += [tiling.windows] if tiling.windows else []
    moved += [tiling.x] * tiling.tree
    if any(tile.layout == "strided" for tile in moved):
        # A gather puts each element in 32 bytes of its own, and the compiler gives that form to all that it meets.
        transfers = (3 * ub.padded(t.columns, t.itemsize) if t.layout == "plain" else 2 * t.columns for t in moved)
        total = (narrow + wide + sum(transfers)) * block * ub.UB_ALIGNMENT
    else:
        total = sum(transfer_bytes(tile, block) for tile in moved) + (narrow * itemsize + wide * _FLOAT) * block
    return total + _SCAN_BYTES * (tiling.ordered or tiling.tree)
