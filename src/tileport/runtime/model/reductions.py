"""`tl.reduce` and `tl.associative_scan` on whole arrays. The interpreter calls Python once for each element."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from tileport.runtime.model.formats import Array, decode, encode, tensor_of

_BUILDER = interpreter.interpreter_builder


class BranchOnBlock(TypeError):
    """An `if` on a value with several lanes."""


def reduce(input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False, **_compiler: Any) -> Any:
    tensors = _operands(input)
    dtypes = [tensor.dtype for tensor in tensors]
    arrays = [tensor.handle.data for tensor in tensors]
    axis, rank = tl.core._unwrap_if_constexpr(axis), arrays[0].ndim
    lanes = [array.reshape(-1) if axis is None else np.moveaxis(array, axis, 0) for array in arrays]
    _note_order("reduction", combine_fn, dtypes)
    if combine_fn is tl.standard._sum_combine:
        lanes = [encode(_widened(lanes[0], dtypes[0]).sum(axis=0, keepdims=True), dtypes[0])]
    elif combine_fn in (tl.standard._elementwise_max, tl.standard._elementwise_min):
        extreme = np.fmax if combine_fn is tl.standard._elementwise_max else np.fmin
        lanes = [encode(extreme.reduce(decode(lanes[0], dtypes[0]), axis=0, keepdims=True), dtypes[0])]
    while len(lanes[0]) > 1:
        lanes = _combine(combine_fn, [lane[0::2] for lane in lanes], [lane[1::2] for lane in lanes], dtypes)
    results = [lane.reshape(lane.shape[1:]) for lane in lanes]
    if keep_dims:
        results = [np.expand_dims(result, tuple(range(rank)) if axis is None else axis) for result in results]
    return _like(input, results, dtypes)


def associative_scan(input: Any, axis: Any, combine_fn: Any, reverse: Any = False, **_compiler: Any) -> Any:
    tensors = _operands(input)
    dtypes = [tensor.dtype for tensor in tensors]
    axis, direction = tl.core._unwrap_if_constexpr(axis), -1 if reverse else 1
    lanes = [np.moveaxis(tensor.handle.data, axis, 0)[::direction] for tensor in tensors]
    _note_order("scan", combine_fn, dtypes)
    if combine_fn is tl.standard._sum_combine:
        lanes = [encode(_widened(lanes[0], dtypes[0]).cumsum(axis=0), dtypes[0])]
    else:
        for level in range(len(lanes[0]).bit_length() - 1):
            step = 1 << level
            joined = _combine(combine_fn, [np.roll(lane, step, axis=0) for lane in lanes], lanes, dtypes)
            lanes = [np.concatenate([old[:step], new[step:]]) for old, new in zip(lanes, joined, strict=True)]
    return _like(input, [np.ascontiguousarray(np.moveaxis(lane[::direction], 0, axis)) for lane in lanes], dtypes)


def _operands(input: Any) -> list[Any]:
    return [input] if isinstance(input, tl.tensor) else list(input)


def _like(input: Any, results: Sequence[Array], dtypes: Sequence[Any]) -> Any:
    tensors = tuple(map(tensor_of, results, dtypes))
    return tensors[0] if isinstance(input, tl.tensor) else tensors


def _widened(data: Array, dtype: Any) -> Array:
    """In float64 a sum hardly depends on its order, so a wider or transposed block gives the same bits."""
    return np.ascontiguousarray(decode(data, dtype), np.float64) if dtype.is_floating() else data


def _note_order(operation: str, combine_fn: Any, dtypes: Sequence[Any]) -> None:
    standard = combine_fn.fn.__module__ == tl.standard.__name__
    rounds = not standard or combine_fn in (tl.standard._sum_combine, tl.standard._prod_combine)
    if rounds and any(dtype.is_floating() for dtype in dtypes):
        _BUILDER.reorderable.add(operation)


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
