"""A launch's arguments as the compiled kernel would see them."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter, jit
from triton.tools.tensor_descriptor import TensorDescriptor

from tileport.runtime.model.formats import tensor_of
from tileport.runtime.model.language import SEMANTIC, plain
from tileport.runtime.model.memory import origin
from tileport.runtime.model.storage import CHUNK
from tileport.runtime.tensors import tensors_in


def specialise(kernel: Any, arguments: Mapping[str, Any], numbers: Mapping[int, int]) -> dict[str, Any]:
    """`numbers` gives each storage's number in the model's memory, by its real address."""
    unspecialised = kernel.kwargs.get("do_not_specialize") or ()
    values = {}
    for position, (name, declared) in enumerate(inspect.signature(kernel.fn).parameters.items()):
        parameter, value = jit.KernelParam(position, declared, False, False), plain(arguments[name])
        if parameter.is_constexpr:
            values[name] = value
        elif parameter.annotation_type and isinstance(value, (int, float)):
            values[name] = SEMANTIC.scalar_constant(value, tl.str_to_ty(parameter.annotation_type, None))
        else:
            values[name] = _convert(value, numbers, name not in unspecialised and position not in unspecialised)
    return values


def _convert(value: Any, numbers: Mapping[int, int], folds_one: bool) -> Any:
    if isinstance(value, float):
        return SEMANTIC.scalar_constant(value, tl.float32)
    if isinstance(value, int):
        if folds_one and value == 1 and not isinstance(value, bool):
            return 1
        return SEMANTIC.scalar_constant(value, tl.str_to_ty(jit.mangle_type(value), None))
    if isinstance(value, tuple):
        items = [_convert(plain(item), numbers, folds_one) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, TensorDescriptor):
        interpreter.interpreter_builder.on_host = True
        base, block = _convert(value.base, numbers, False), list(value.block_shape)
        descriptor = SEMANTIC.make_tensor_descriptor(base, list(value.shape), list(value.strides), block, value.padding)
        interpreter.interpreter_builder.on_host = False
        descriptor.handle.rounds_to_tf32 = getattr(value, "round_f32_to_tf32", False)
        return descriptor
    for tensor in tensors_in(value):
        start = tensor.untyped_storage().data_ptr()
        address = origin(numbers[start]) + start % CHUNK + int(tensor.storage_offset()) * tensor.element_size()
        return tensor_of(np.array(address, np.uint64), tl.str_to_ty(jit.mangle_type(value), None))
    return value
