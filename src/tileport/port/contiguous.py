"""`--contiguous TENSOR=STRIDE`: reading it, and seeing that some kernel has such a tensor and such a stride."""

import re
from collections.abc import Iterable, Mapping, Sequence

from tileport.descriptors.plan.model import Options
from tileport.descriptors.plan.strides import stride_arguments
from tileport.errors import InputError
from tileport.ir.trace import Trace
from tileport.source.modules import Function

_NAME = r"\s*(\w+(?:\[-?\d+\])?)\s*"  # an argument, or an item of a tuple
Choices = Mapping[str, Sequence[str]]  # the strides of each tensor


def read_contiguous(texts: Iterable[str]) -> tuple[tuple[str, str], ...]:
    strides: dict[str, str] = {}
    for text in texts:
        match = re.fullmatch(f"{_NAME}={_NAME}", text)
        if match is None:
            raise InputError(f"--contiguous takes TENSOR=STRIDE, the names of two arguments, and not {text!r}")
        if strides.setdefault(match[1], match[2]) != match[2]:
            raise InputError(f"--contiguous gives {match[1]} two strides, {strides[match[1]]} and {match[2]}")
    return tuple(sorted(strides.items()))


def choices_of(kernel: Function, trace: Trace | None) -> Choices:
    """In a kernel that cannot be followed, any argument may be either."""
    names = [parameter.arg for parameter in kernel.parameters]
    return dict.fromkeys(names, names) if trace is None else stride_arguments(trace)


def check_contiguous(options: Options, kernels: Sequence[Choices]) -> None:
    for tensor, stride in options.contiguous:
        owners = [choices[tensor] for choices in kernels if tensor in choices]
        if not owners:
            tensors = _listed("tensors", (name for choices in kernels for name in choices))
            raise InputError(f"--contiguous {tensor}={stride}: no kernel has a tensor named {tensor}{tensors}")
        if not any(stride in strides for strides in owners):
            strides = _listed("choices", (name for names in owners for name in names))
            raise InputError(f"--contiguous {tensor}={stride}: {stride} is not a stride of {tensor}{strides}")


def _listed(kind: str, names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return f"; the {kind} are {', '.join(distinct)}" if 0 < len(distinct) <= 20 else ""
