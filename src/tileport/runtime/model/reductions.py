"""`tl.reduce` and `tl.associative_scan` on whole arrays. The interpreter calls Python once for each element."""

from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from tileport.runtime.model.bounds import Bounding, follow, radius_of, widen_sum
from tileport.runtime.model.formats import Array, decode, encode, tensor_of, values_of

_BUILDER = interpreter.interpreter_builder
_Move = Callable[[Array], Array]


class BranchOnBlock(TypeError):
    """An `if` on a value with several lanes."""


def reduce(input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False, **_compiler: Any) -> Any:
    axis = tl.core._unwrap_if_constexpr(axis)

    def arrange(array: Array) -> Array:
        return array.reshape(-1) if axis is None else np.moveaxis(array, axis, 0)

    def restore(lane: Array) -> Array:
        result, rank = lane.reshape(lane.shape[1:]), len(_operands(input)[0].shape)
        return np.expand_dims(result, tuple(range(rank)) if axis is None else axis) if keep_dims else result

    return _fold("reduction", input, combine_fn, arrange, restore)


def associative_scan(input: Any, axis: Any, combine_fn: Any, reverse: Any = False, **_compiler: Any) -> Any:
    axis, direction = tl.core._unwrap_if_constexpr(axis), -1 if reverse else 1

    def restore(lane: Array) -> Array:
        return np.ascontiguousarray(np.moveaxis(lane[::direction], 0, axis))

    return _fold("scan", input, combine_fn, lambda array: np.moveaxis(array, axis, 0)[::direction], restore)


def _fold(operation: str, input: Any, combine_fn: Any, arrange: _Move, restore: _Move) -> Any:
    """`arrange` brings the lanes to the first axis, and `restore` gives a result its shape."""
    tensors, fold = _operands(input), _scan if operation == "scan" else _reduce
    dtypes, handles = [tensor.dtype for tensor in tensors], [tensor.handle for tensor in tensors]

    def compute(*operands: Any) -> tuple[Any, ...]:
        lanes = fold(combine_fn, [arrange(operand.data) for operand in operands], dtypes)
        return tuple(map(interpreter.TensorHandle, lanes, dtypes))

    folded = follow(compute, *handles)
    is_standard = combine_fn.fn.__module__ == tl.standard.__name__
    rounds = not is_standard or combine_fn in (tl.standard._sum_combine, tl.standard._prod_combine)
    for handle, result in zip(handles, folded, strict=True):
        if rounds and handle.dtype.is_floating():
            terms = arrange(values_of(handle))
            _BUILDER.note_sum(operation, (len(terms), terms.size), terms)
            if isinstance(_BUILDER, Bounding):
                sizes, kept = np.abs(terms, dtype=np.float64), slice(-len(result.data), None)
                widen_sum(result, (sizes**2).cumsum(axis=0)[kept], sizes.cumsum(axis=0)[kept], len(terms))
    results = tuple(tensor_of(restore(result.data), result.dtype) for result in folded)
    for tensor, result in zip(results, folded, strict=True):
        if isinstance(radius := radius_of(result), np.ndarray):
            tensor.handle.radius = restore(radius).reshape(tensor.handle.data.shape)
    return results[0] if isinstance(input, tl.tensor) else results


def _reduce(combine_fn: Any, lanes: list[Array], dtypes: list[Any]) -> list[Array]:
    if _is_wide_sum(combine_fn, dtypes[0]):
        return [encode(_widened(lanes[0], dtypes[0]).sum(axis=0, keepdims=True), dtypes[0])]
    if combine_fn in (tl.standard._elementwise_max, tl.standard._elementwise_min):
        extreme = np.fmax if combine_fn is tl.standard._elementwise_max else np.fmin
        return [encode(extreme.reduce(decode(lanes[0], dtypes[0]), axis=0, keepdims=True), dtypes[0])]
    while len(lanes[0]) > 1:
        lanes = _combine(combine_fn, [lane[0::2] for lane in lanes], [lane[1::2] for lane in lanes], dtypes)
    return lanes


def _scan(combine_fn: Any, lanes: list[Array], dtypes: list[Any]) -> list[Array]:
    if _is_wide_sum(combine_fn, dtypes[0]):
        return [encode(_widened(lanes[0], dtypes[0]).cumsum(axis=0), dtypes[0])]
    for level in range(len(lanes[0]).bit_length() - 1):
        step = 1 << level
        joined = _combine(combine_fn, [np.roll(lane, step, axis=0) for lane in lanes], lanes, dtypes)
        lanes = [np.concatenate([old[:step], new[step:]]) for old, new in zip(lanes, joined, strict=True)]
    return lanes


def _operands(input: Any) -> list[Any]:
    return [input] if isinstance(input, tl.tensor) else list(input)


def _is_wide_sum(combine_fn: Any, dtype: Any) -> bool:
    """One of 16-bit floats is rounded at each step, as on the card."""
    return combine_fn is tl.standard._sum_combine and not (dtype.is_floating() and dtype.primitive_bitwidth < 32)


def _widened(data: Array, dtype: Any) -> Array:
    """In float64 a sum hardly depends on its order, so a wider or transposed block gives the same bits."""
    return np.ascontiguousarray(decode(data, dtype), np.float64) if dtype.is_floating() else data


def _combine(combine_fn: Any, left: list[Array], right: list[Array], dtypes: list[Any]) -> list[Array]:
    shape = left[0].shape
    try:
        results = combine_fn(*map(tensor_of, left + right, dtypes + dtypes))
    except BranchOnBlock:
        each = [
            _combine(combine_fn, [x[(*at, ...)] for x in left], [x[(*at, ...)] for x in right], dtypes)
            for at in np.ndindex(shape)
        ]
        return [np.array(column).reshape(shape) for column in zip(*each, strict=True)]
    results = results if isinstance(results, (tuple, tl.tuple)) else [results]
    arrays = [interpreter.interpreter_semantic.to_tensor(result).handle.data for result in results]
    return [np.broadcast_to(array, shape) if shape else array.reshape(()) for array in arrays]
