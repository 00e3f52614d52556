"""Chooses the CUDA kernel and its tile.

The tiles were measured on an H100, at the shapes of benchmarks/conv1d.py and benchmarks/conv1d_serving.py.
"""

import math
from typing import Any

import torch
import triton

from tileport.ops._conv1d.contract import Call, Operand
from tileport.ops._conv1d.cuda_kernel import update_in_registers
from tileport.ops._conv1d.interpreted import is_interpreting
from tileport.ops._conv1d.launch import Launch, call_arguments, strides_of
from tileport.ops._conv1d.streaming_kernel import update_by_streaming

_WARP = 32
_VECTOR_BYTES = 16
_MOST_COLUMNS = 8  # of history, and of tokens, for the registers
_MOST_DRAFTS = 16  # tokens of an engine's call, which may have to store them all in a packed tile
_CHUNK = 8  # tokens of a longer run. A thread holds two chunks
_MOST_ELEMENTS = 32  # of one tile in one thread
_FEWEST_THREADS = 1 << 15  # two warps for each scheduler of an H100; below that a thread's own work sets the time
_SHORT_SCAN = 128
_MOST_SCANNED = 1024  # batch rows; the indices of a larger batch are counted once, by a kernel of their own


def plan(call: Call) -> Launch:
    batch, dim, tokens = call.sizes
    arguments = call_arguments(call) | {"SCAN": _SHORT_SCAN}
    goes_in_chunks = call.x.strides[1] == 1 and not call.positions
    if call.engine or (call.history <= _MOST_COLUMNS and (tokens <= _MOST_COLUMNS or goes_in_chunks)):
        kernel = update_in_registers
        constants, options = _register_tile(call)
        if call.repeats != "unique" and batch > _SHORT_SCAN:
            constants["SCAN"] = _MOST_SCANNED  # one round of loads, where a loop would wait for each
    else:
        kernel = update_by_streaming
        constants, options = _streaming_tile(call)
    programs = batch * triton.cdiv(dim, constants["BLOCK"])
    counts_first = call.repeats != "unique" and batch > _MOST_SCANNED
    return Launch(kernel, programs, arguments | constants, options, counts_first=counts_first)


def _is_packed(operand: Operand) -> bool:
    """Whether the columns of a channel, and then the channels, follow one another in memory."""
    return operand.shape[-1] > 1 and operand.strides[-2:] == (operand.shape[-1], 1)


def _tiles(call: Call) -> dict[str, Operand]:
    windows = {"WINDOWS": call.engine.windows} if call.engine and call.engine.windows else {}
    return {"X": call.x, "STATE": call.state, "WEIGHT": call.weight, "OUT": call.out, **windows}


def _packed_tiles(call: Call, in_chunks: bool) -> set[str]:
    """Those that can move whole."""
    packed = {name for name, operand in _tiles(call).items() if _is_packed(operand)}
    if in_chunks or (call.engine and (call.engine.starts or call.engine.children)):
        packed -= {"X", "OUT"}
    if in_chunks or call.state.shape[2] > call.history + _MOST_DRAFTS:
        packed -= {"STATE"}
    if in_chunks and _has_one_window(call):
        packed -= {"WINDOWS"}
    return packed


def _has_one_window(call: Call) -> bool:
    return bool(call.engine and call.engine.windows and call.engine.windows.shape[1] == 1)


def _alignment(call: Call, packed: set[str]) -> int:
    """How many elements divide the start of every run of memory that the kernel moves."""
    tiles = _tiles(call)
    if not all(operand.aligned for operand in tiles.values()):
        return 1
    rows = [stride for operand in tiles.values() for stride in strides_of(operand)[:-2]]
    # The column strides of the state and the windows are constants of the kernel, so a stride of 1 does no harm there.
    exempt = packed | {name for name in tiles.keys() & {"STATE", "WINDOWS"} if _is_packed(tiles[name])}
    columns = [strides_of(operand)[-1] for name, operand in tiles.items() if name not in exempt]
    return math.gcd(_VECTOR_BYTES // 2, *rows, *columns)


def _run(call: Call, columns: int) -> int:
    """How many channels a thread takes, where alignment allows."""
    batch, dim, tokens = call.sizes
    vector = _VECTOR_BYTES // max(call.x.dtype.itemsize, call.state.dtype.itemsize, call.out.dtype.itemsize)
    run = min(vector, max(_MOST_ELEMENTS // triton.next_power_of_2(columns), 2))
    if _is_packed(call.x):
        # With one vector of tokens for each thread, a warp moves whole cache lines at once.
        run = min(run, max(vector // triton.next_power_of_2(tokens), vector // 4))
    # A call with accepted tokens is up to a tenth faster in short runs, until its batch is much larger.
    fewest = _FEWEST_THREADS * (8 if call.engine and call.engine.accepted else 1)
    while call.engine and run > 2 and batch * dim < run * fewest:
        run //= 2
    return run


def _register_tile(call: Call) -> tuple[dict[str, Any], dict[str, Any]]:
    batch, dim, tokens = call.sizes
    in_chunks = tokens > (_MOST_DRAFTS if call.engine else _MOST_COLUMNS)
    packed = _packed_tiles(call, in_chunks)
    align = _alignment(call, packed)
    packed = packed if align > 1 else set()
    chunk, length = _CHUNK if in_chunks else tokens, call.state.shape[2] if "STATE" in packed else call.history
    run = math.gcd(_run(call, 2 * chunk if in_chunks else max(chunk, length)), align, dim)
    # A packed tile is no faster with more channels, and with fewer the card cannot start programs fast enough.
    block = 256 if _is_packed(call.state) or _is_packed(call.x) else 4 * _WARP * run
    block = max(min(block, triton.next_power_of_2(dim)), _WARP * run)
    overlaps_launches = (
        not is_interpreting() and not torch.version.hip and torch.cuda.get_device_capability(call.x.device) >= (9, 0)
    )
    constants = {
        "batch": None if call.repeats == "unique" else batch,  # unused, so it must not cost a compilation
        "tokens": tokens if in_chunks else None,
        "DIM": dim,
        "TOKENS": chunk,
        "LENGTH": length,
        "BLOCK": block,
        "RUN": run,
        "ALIGN": align,
        "PDL": overlaps_launches,
        "PRELOAD": bool(call.engine and call.engine.preloads),
        "ROUNDED": call.engine is not None,
        "ONE_WINDOW": _has_one_window(call),
        **{f"{name}_PACKED": name in packed for name in ("X", "STATE", "WEIGHT", "OUT", "WINDOWS")},
    }
    return constants, {"num_warps": block // (_WARP * run)} | ({"launch_pdl": True} if overlaps_launches else {})


def _streaming_tile(call: Call) -> tuple[dict[str, Any], dict[str, Any]]:
    tokens, length = call.x.shape[2], call.state.shape[2]
    columns = min(triton.next_power_of_2(tokens if call.positions else max(tokens, length)), 16)
    block = min(max(1024 // columns, 128), 512)
    return {"length": length, "BLOCK": block, "COLUMNS": columns}, {"num_warps": 4}
