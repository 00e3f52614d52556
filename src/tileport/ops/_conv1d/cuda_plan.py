"""Chooses the CUDA kernel and its tile. The choices were measured on an H100 with benchmarks/conv1d.py."""

import math
from typing import Any

import torch
import triton

from tileport.ops._conv1d.contract import Call, Operand
from tileport.ops._conv1d.cuda_kernel import update_in_registers
from tileport.ops._conv1d.interpreted import is_interpreting
from tileport.ops._conv1d.launch import Launch, integer_arguments, strides_of
from tileport.ops._conv1d.streaming_kernel import update_by_streaming

_WARP = 32
_VECTOR_BYTES = 16
_MOST_COLUMNS = 8  # of state, and of tokens, for the registers
_MOST_ELEMENTS = 32  # of one tile in one thread
_SHORT_SCAN = 128
_MOST_SCANNED = 1024  # batch rows; the indices of a larger batch are counted once, by a kernel of their own


def plan(call: Call) -> Launch:
    batch, dim, tokens = call.x.shape
    length = call.state.shape[2]
    arguments: dict[str, Any] = {
        **integer_arguments(call),
        "WIDTH": call.weight.shape[1],
        "SILU": call.silu,
        "REPEATS": call.repeats,
        "SCAN": _SHORT_SCAN,
    }
    if max(tokens, length) <= _MOST_COLUMNS:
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


def _alignment(call: Call) -> int:
    """How many elements divide the start of every run of memory that the kernel moves."""
    operands = (call.x, call.state, call.weight, call.out)
    if not all(operand.aligned for operand in operands):
        return 1
    rows = [strides_of(operand)[0] for operand in (call.x, call.state, call.out)]
    columns = [strides_of(operand)[-1] for operand in operands if not _is_packed(operand)]
    return math.gcd(_VECTOR_BYTES // 2, *rows, *columns)


def _register_tile(call: Call) -> tuple[dict[str, Any], dict[str, Any]]:
    _, dim, tokens = call.x.shape
    length, align = call.state.shape[2], _alignment(call)
    vector = _VECTOR_BYTES // call.x.dtype.itemsize
    run = min(vector, _MOST_ELEMENTS // triton.next_power_of_2(max(tokens, length)))
    if _is_packed(call.x):
        # With one vector of tokens for each thread, a warp moves whole cache lines at once.
        run = min(run, max(vector // triton.next_power_of_2(tokens), vector // 4))
    run = math.gcd(run, align, dim)
    # A packed state is a sixth slower in tiles of 1024 channels. Contiguous channels are a little faster in them.
    block = 256 if _is_packed(call.state) or _is_packed(call.x) else 4 * _WARP * run
    block = max(min(block, triton.next_power_of_2(dim)), _WARP * run)
    overlaps_launches = (
        not is_interpreting() and not torch.version.hip and torch.cuda.get_device_capability(call.x.device) >= (9, 0)
    )
    constants = {"DIM": dim, "TOKENS": tokens, "LENGTH": length, "BLOCK": block, "RUN": run, "ALIGN": align}
    for name, operand in [("X", call.x), ("STATE", call.state), ("WEIGHT", call.weight), ("OUT", call.out)]:
        constants[f"{name}_PACKED"] = _is_packed(operand) and align > 1
    options = {"num_warps": block // (_WARP * run)} | ({"launch_pdl": True} if overlaps_launches else {})
    return constants | {"PDL": overlaps_launches}, options


def _streaming_tile(call: Call) -> tuple[dict[str, Any], dict[str, Any]]:
    _, dim, tokens = call.x.shape
    length = call.state.shape[2]
    columns = min(triton.next_power_of_2(tokens if call.positions else max(tokens, length)), 16)
    block = min(max(1024 // columns, 128), 512)
    return {"dim": dim, "tokens": tokens, "length": length, "BLOCK": block, "COLUMNS": columns}, {"num_warps": 4}
