"""Chooses the Ascend kernel's tile and layouts from the UB budget, and its grid from the number of vector cores."""

import math
from collections.abc import Iterator
from typing import Any

import torch
import triton

from tileport.ascend.toolchain.extension import provide_extension
from tileport.backends import ascend as ascend_chips
from tileport.backends.ascend import Chip
from tileport.ops._conv1d.ascend_budget import SCAN, Tile, Tiling, transfer_bytes, ub_bytes
from tileport.ops._conv1d.contract import Call, Operand
from tileport.ops._conv1d.launch import Launch, integer_arguments
from tileport.ops._conv1d.streaming_kernel import update_by_streaming

# The smallest is two 32-byte units of 16-bit elements: the kernel copies a tile in two parts.
BLOCKS = (4096, 2048, 1024, 512, 256, 128, 64, 32)
_SMALLEST_TO_SPREAD = 256  # below this, more cores would not make up for shorter transfers
_STREAMING = {"BLOCK": 32, "COLUMNS": 4}


def current_chip(device: torch.device) -> Chip:
    driver = triton.runtime.driver.active
    name = driver.get_current_target().arch
    cores = driver.utils.get_device_properties(device.index)["num_vectorcore"]
    known = ascend_chips.CHIPS.get(name)
    return Chip(name, cores, known.ub_bytes if known else ascend_chips.SMALLEST_UB)


def plan(call: Call, chip: Chip) -> Launch:
    call, copies = without_gathers(call)
    batch, dim, tokens = call.x.shape
    per_core = min(dim, max(batch * dim // chip.vector_cores, _SMALLEST_TO_SPREAD))
    largest = max(triton.next_power_of_2(per_core), BLOCKS[-1])
    for tiling in tilings(call, chip):
        if tiling.block <= largest and ub_bytes(tiling) <= chip.ub_bytes:
            return launch_in_ub(call, chip, tiling, copies)
    arguments = _common_arguments(call) | {"tokens": tokens, "length": call.state.shape[2], **_STREAMING}
    programs = min(chip.vector_cores, batch * triton.cdiv(dim, _STREAMING["BLOCK"]))
    return Launch(update_by_streaming, programs, arguments, copies=copies)


def tilings(call: Call, chip: Chip) -> Iterator[Tiling]:
    """From the largest block to the smallest, each with the layouts that take least UB."""
    # A gather spoils the alignment that the borrowed axis rests on. The 950 family's compiler rejects that layout.
    may_borrow = not _needs_gather(call.state) and not chip.is_950
    for block in BLOCKS:
        x, state, weight, out = (_tile(one, block, may_borrow) for one in (call.x, call.state, call.weight, call.out))
        yield Tiling(block, x, state, weight, out, call.positions is not None, call.repeats != "unique")


def launch_in_ub(call: Call, chip: Chip, tiling: Tiling, copies: tuple[int, ...] = ()) -> Launch:
    if not provide_extension():
        raise RuntimeError("the ascend backend needs the triton-ascend package")
    from tileport.ops._conv1d.ascend_kernel import update_in_ub

    batch, dim, tokens = call.x.shape
    blocks = triton.cdiv(dim, tiling.block)
    # The fewest groups of rows that give every core the same number of shares. Weights load once for each share.
    groups = min(batch, chip.vector_cores // math.gcd(blocks, chip.vector_cores))
    arguments = _common_arguments(call) | {
        "groups": groups,
        "TOKENS": tokens,
        "LENGTH": call.state.shape[2],
        "BLOCK": tiling.block,
        "X_LAYOUT": tiling.x.layout,
        "STATE_LAYOUT": tiling.state.layout,
        "WEIGHT_LAYOUT": tiling.weight.layout,
        "OUT_LAYOUT": tiling.out.layout,
    }
    return Launch(update_in_ub, min(chip.vector_cores, blocks * groups), arguments, copies=copies)


def _common_arguments(call: Call) -> dict[str, Any]:
    constants = {"WIDTH": call.weight.shape[1], "SILU": call.silu, "REPEATS": call.repeats, "SCAN": SCAN}
    return {**integer_arguments(call), "dim": call.x.shape[1], **constants}


def _tile(operand: Operand, block: int, may_borrow: bool) -> Tile:
    dim, columns = operand.shape[-2:]
    itemsize, channel_stride = operand.dtype.itemsize, operand.strides[-2]
    if _needs_gather(operand):
        return Tile(columns, itemsize, "strided")
    if channel_stride == 1 or dim == 1:
        return Tile(columns, itemsize, "columns")
    choices = [Tile(columns, itemsize, "plain")]
    if may_borrow and channel_stride == columns and ascend_chips.borrowed_axis_is_unpadded(block, itemsize):
        choices.append(Tile(columns, itemsize, "borrowed"))
    return min(choices, key=lambda tile: transfer_bytes(tile, block))


def _needs_gather(operand: Operand) -> bool:
    """Whether neither channels nor columns are contiguous, or one of them is broadcast."""
    strides = [stride for size, stride in zip(operand.shape[-2:], operand.strides[-2:], strict=True) if size > 1]
    return bool(strides) and min(strides) != 1


def without_gathers(call: Call) -> tuple[Call, tuple[int, ...]]:
    """Inputs that would need a gather are copied first. The state is not: its copy would lose the update."""
    copied: dict[str, Any] = {}
    for name in ("x", "weight", "bias", "positions", "indices"):
        operand = getattr(call, name)
        if operand and _needs_gather(operand):
            strides = tuple(math.prod(operand.shape[axis + 1 :]) for axis in range(len(operand.shape)))
            copied[name] = operand._replace(strides=strides, aligned=True)
    return call._replace(**copied), tuple(map(Call._fields.index, copied))
