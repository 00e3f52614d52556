"""Chooses the Ascend kernel's tile and layouts from the UB budget, and its grid from the number of vector cores."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch
import triton

from tileport.ascend.toolchain.extension import provide_extension
from tileport.backends import ascend as ascend_chips
from tileport.backends.ascend import Chip
from tileport.ops._conv1d.ascend_budget import SCAN, Tile, Tiling, transfer_bytes, ub_bytes
from tileport.ops._conv1d.contract import Call, Operand
from tileport.ops._conv1d.launch import Launch, call_arguments
from tileport.ops._conv1d.streaming_kernel import update_by_streaming

# The smallest is two 32-byte units of 16-bit elements: the kernel copies a tile in two parts.
BLOCKS = (4096, 2048, 1024, 512, 256, 128, 64, 32)
_SMALLEST_TO_SPREAD = 256  # below this, more cores would not make up for shorter transfers
_STREAMING = {"BLOCK": 32, "COLUMNS": 4}
Copies = dict[int, tuple[int, ...]]


def current_chip(device: torch.device) -> Chip:
    driver = triton.runtime.driver.active
    name = driver.get_current_target().arch
    cores = driver.utils.get_device_properties(device.index)["num_vectorcore"]
    known = ascend_chips.CHIPS.get(name)
    return Chip(name, cores, known.ub_bytes if known else ascend_chips.SMALLEST_UB)


def plan(call: Call, chip: Chip) -> Launch:
    call, copies = without_gathers(call)
    batch, dim, _ = call.sizes
    per_core = min(dim, max(batch * dim // chip.vector_cores, _SMALLEST_TO_SPREAD))
    largest = max(triton.next_power_of_2(per_core), BLOCKS[-1])
    for tiling in tilings(call, chip):
        if tiling.block <= largest and ub_bytes(tiling) <= chip.ub_bytes:
            return launch_in_ub(call, chip, tiling, copies)
    if call.engine:  # only a gather exceeds the budget at the smallest block, and the planner still fits that
        return launch_in_ub(call, chip, tiling, copies)
    arguments = call_arguments(call) | {"SCAN": SCAN, "length": call.state.shape[2], **_STREAMING}
    programs = min(chip.vector_cores, batch * triton.cdiv(dim, _STREAMING["BLOCK"]))
    return Launch(update_by_streaming, programs, arguments, copies=copies)


def tilings(call: Call, chip: Chip) -> Iterator[Tiling]:
    """From the largest block to the smallest, each with the layouts that take least UB."""
    operands = [call.x, call.state, call.weight, call.out]
    if call.engine:  # its kernel moves one token at a time, and only the history of the state
        operands = [_narrowed(call.x, 1), _narrowed(call.state, call.history), call.weight, _narrowed(call.out, 1)]
    windows = call.engine and call.engine.windows and _narrowed(call.engine.windows, call.history)
    # A gather spoils the alignment that the borrowed axis rests on. The 950 family's compiler rejects that layout.
    may_borrow = not any(one and _needs_gather(one) for one in (*operands, windows)) and not chip.is_950
    for block in BLOCKS:
        x, state, weight, out = (_tile(one, block, may_borrow) for one in operands)
        tiling = Tiling(block, x, state, weight, out, call.positions is not None, call.repeats != "unique")
        if engine := call.engine:
            tree, gaps = bool(engine.children), bool(engine.starts and not engine.accepted)
            saved = windows and _tile(windows, block, may_borrow)
            tiling = replace(tiling, shifts=1 + tree + 2 * gaps, windows=saved, tree=tree)
        yield tiling


def _narrowed(operand: Operand, columns: int) -> Operand:
    return operand._replace(shape=(*operand.shape[:-1], columns))


def launch_in_ub(call: Call, chip: Chip, tiling: Tiling, copies: Copies | None = None) -> Launch:
    if not provide_extension():
        raise RuntimeError("the ascend backend needs the triton-ascend package")
    from tileport.ops._conv1d.ascend_kernel import update_by_token, update_in_ub

    batch, dim, tokens = call.sizes
    blocks = triton.cdiv(dim, tiling.block)
    # The fewest groups of rows that give every core the same number of shares. Weights load once for each share.
    groups = min(batch, chip.vector_cores // math.gcd(blocks, chip.vector_cores))
    arguments = call_arguments(call) | {
        "SCAN": SCAN,
        "groups": groups,
        "TOKENS": tokens,
        "LENGTH": call.state.shape[2],
        "BLOCK": tiling.block,
        "X_LAYOUT": tiling.x.layout,
        "STATE_LAYOUT": tiling.state.layout,
        "WEIGHT_LAYOUT": tiling.weight.layout,
        "OUT_LAYOUT": tiling.out.layout,
        "WINDOWS_LAYOUT": tiling.windows and tiling.windows.layout,
    }
    kernel = update_by_token if call.engine else update_in_ub
    return Launch(kernel, min(chip.vector_cores, blocks * groups), arguments, copies=copies or {})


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


def without_gathers(call: Call) -> tuple[Call, Copies]:
    """Tensors that would need a gather are copied first. The state is not: it is large, and mostly left alone."""
    _, dim, tokens = call.sizes
    copies: dict[str, tuple[int, ...]] = {}
    for name in ("x", "weight", "bias", "positions", "indices", "out"):
        operand = getattr(call, name)
        if call.engine and name in ("x", "out"):
            if _needs_gather(_narrowed(operand, 1)):
                copies[name] = (dim if call.engine.starts else tokens * dim, 1, dim)
        elif operand and _needs_gather(operand) and not (call.engine and name == "indices"):
            copies[name] = tuple(math.prod(operand.shape[axis + 1 :]) for axis in range(len(operand.shape)))
    copied = {name: getattr(call, name)._replace(strides=strides, aligned=True) for name, strides in copies.items()}
    return call._replace(**copied), {Call._fields.index(name): strides for name, strides in copies.items()}
