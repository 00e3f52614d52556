"""Plans a call as the operator does, without launching it."""

import torch

from tileport.ops._conv1d.contract import Operand, checked_call

TENSORS = ("x", "conv_state", "weight", "bias", "cache_seqlens", "conv_state_indices")


def call_of(arguments):
    tensors = [arguments[name] for name in TENSORS]
    operands = [
        None if t is None else Operand(tuple(t.shape), t.stride(), t.dtype, t.device, t.data_ptr() % 16 == 0)
        for t in tensors
    ]
    return checked_call(operands, bool(arguments["activation"]), arguments["repeats"])


def kernel_arguments(launch, call, arguments):
    """Every argument of the kernel by name, with an output full of NaN."""
    tensors = [arguments[name] for name in TENSORS]
    tensors = [t.contiguous() if position in launch.copies else t for position, t in enumerate(tensors)]
    out = torch.empty_strided(call.out.shape, call.out.strides, dtype=call.out.dtype).fill_(torch.nan)
    return dict(zip(launch.kernel.arg_names, [*tensors, out, None], strict=False)) | launch.arguments
