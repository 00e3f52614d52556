"""State and tokens in one tile. The new state is stored from its tail, through a negative offset."""
import triton
import triton.language as tl
from triton.language.extra.cann import extension


@triton.jit
def _zeroed(SIZE: tl.constexpr, OLDER: tl.constexpr, NEWER: tl.constexpr):
    """A flat buffer whose type holds the values of both types exactly."""
    if OLDER == NEWER:
        joined = tl.zeros((SIZE,), OLDER)
    else:
        older, newer = tl.zeros((1,), OLDER), tl.zeros((1,), NEWER)
        tl.static_assert(older.dtype.is_floating(), "only floats can be joined to another type")
        tl.static_assert(newer.dtype.is_floating(), "only floats can be joined to another type")
        joined = tl.zeros((SIZE,), (older + newer + tl.zeros((1,), tl.float32)).dtype)
    return joined


@triton.jit
def _insert_columns(joined, at, pointers, stride, mask, COUNT: tl.constexpr, live=None, DTYPE: tl.constexpr = None):
    """Load COUNT columns, of which `live` exist, into column `at` onwards. `pointers` is the first of them."""
    if COUNT > 0:
        BLOCK: tl.constexpr = pointers.shape[0]
        columns = tl.arange(0, COUNT)
        # Triton makes a stride of 1 a constant. Contiguous columns are loaded as they lie, and then transposed.
        TRANSPOSE: tl.constexpr = False if isinstance(stride, tl.tensor) else stride == 1 and COUNT > 1
        if TRANSPOSE:
            mask = mask[:, None]
            if live is not None:
                mask &= columns[None, :] < tl.maximum(live, 0)
            tile = tl.trans(tl.load(pointers[:, None] + columns[None, :], mask, other=0))
        else:
            mask = mask[None, :]
            if live is not None:
                mask &= columns[:, None] < tl.maximum(live, 0)
            tile = tl.load(pointers[None, :] + columns[:, None].to(tl.int64) * stride, mask, other=0)
        if DTYPE is not None:
            tile = tile.to(DTYPE)
        tile = tile.to(joined.dtype)
        if isinstance(at, tl.tensor):
            # By rows, so that the compiler can see that the offset is aligned. Otherwise it pads every element.
            rows = tl.reshape(joined, (joined.shape[0] // BLOCK, BLOCK))
            joined = tl.reshape(extension.insert_slice(rows, tile, (at, 0), (COUNT, BLOCK), (1, 1)), joined.shape)
        else:
            flat = tl.reshape(tile, (COUNT * BLOCK,))
            joined = extension.insert_slice(joined, flat, (at * BLOCK,), (COUNT * BLOCK,), (1,))
    return joined


@triton.jit
def _store_columns(pointers, stride, mask, tile, live=None):
    """Store the first `live` columns of a (column, channel) tile. `pointers` is the first of them."""
    columns = tl.arange(0, tile.shape[0])
    tile = tile.to(pointers.dtype.element_ty)
    TRANSPOSE: tl.constexpr = False if isinstance(stride, tl.tensor) else stride == 1 and tile.shape[0] > 1
    if TRANSPOSE:
        mask = mask[:, None]
        if live is not None:
            mask &= columns[None, :] < tl.maximum(live, 0)
        tl.store(pointers[:, None] + columns[None, :], tl.trans(tile), mask)
    else:
        mask = mask[None, :]
        if live is not None:
            mask &= columns[:, None] < tl.maximum(live, 0)
        tl.store(pointers[None, :] + columns[:, None].to(tl.int64) * stride, tile, mask)


@triton.jit
def _without_first(tile, count):
    """A (column, channel) tile moved up by `count` columns, with zeros behind it."""
    COUNT: tl.constexpr = tile.shape[0]
    BLOCK: tl.constexpr = tile.shape[1]
    padded = extension.insert_slice(tl.zeros((2 * COUNT, BLOCK), tile.dtype), tile, (0, 0), (COUNT, BLOCK), (1, 1))
    return extension.extract_slice(padded, (count, 0), (COUNT, BLOCK), (1, 1))


@triton.jit
def _window(joined, first, COUNT: tl.constexpr, BLOCK: tl.constexpr):
    return tl.reshape(extension.extract_slice(joined, (first * BLOCK,), (COUNT * BLOCK,), (1,)), (COUNT, BLOCK))


@triton.jit
def _promoted(tile, OLDER: tl.constexpr, NEWER: tl.constexpr):
    """The tile in the type that Triton gives to a mix of the two."""
    return tile.to((tl.zeros((1,), OLDER) + tl.zeros((1,), NEWER)).dtype)


class _OnVectorCores(triton.runtime.KernelInterface):
    """Launches one program for each vector core. The grid goes to the kernel as the tiles to loop over."""

    def __init__(self, fn):
        self.fn, self.arg_names = fn, fn.arg_names

    def run(self, *args, grid, **kwargs):
        if callable(grid):
            defaults = dict(zip(self.arg_names[::-1], (self.fn.fn.__defaults__ or ())[::-1]))
            grid = grid({**defaults, **dict(zip(self.arg_names, args)), **kwargs})
        sizes = (*grid, 1, 1)[:3]
        device = next((value.device.index for value in (*args, *kwargs.values()) if hasattr(value, "device")), None)
        cores = triton.runtime.driver.active.utils.get_device_properties(device)["num_vectorcore"]
        programs = min(cores, sizes[0] * sizes[1] * sizes[2])
        return self.fn.run(*args, grid=(programs,), **kwargs, **dict(zip(self.arg_names[-3:], sizes)))


@_OnVectorCores
@triton.jit
def line_kernel(x, state, weight, slots, out, dim, T, xb, xd, xt, sb, sd, st,
                L: tl.constexpr, W: tl.constexpr, SPAN: tl.constexpr, BLOCK: tl.constexpr, grid_0, grid_1, grid_2):
    # As in the original, no two tiles may write the same state: their order is not defined.
    # tileport: repeats=unique
    for tile in range(tl.program_id(0), grid_0 * grid_1 * grid_2, tl.num_programs(0)):
        program_0 = tile % grid_0
        program_1 = tile // grid_0 % grid_1
        b = program_0
        slot = tl.load(slots + b)
        if slot >= 0:
            d = program_1 * BLOCK + tl.arange(0, BLOCK)
            # One flat buffer in UB, column after column: state, then tokens.
            tl.static_assert(L >= 0)
            SEAM: tl.constexpr = L if L < SPAN else SPAN
            STATE_TYPE: tl.constexpr = state.dtype.element_ty
            TOKEN_TYPE: tl.constexpr = x.dtype.element_ty
            joined = _zeroed(SPAN * 2 * BLOCK, STATE_TYPE, TOKEN_TYPE)
            joined = _insert_columns(joined, 0, state + d * sd + slot * sb, st, d < dim, SEAM)
            joined = _insert_columns(
                joined, SEAM, x + d * xd + b * xb, xt, d < dim, SPAN, live=tl.minimum(L + T, SPAN) - L
            )
            line = _promoted(_window(joined, 0, SPAN, BLOCK), STATE_TYPE, TOKEN_TYPE)
            for t in range(T):
                # One flat buffer in UB, column after column: zeros, then what was loaded.
                shifted = _zeroed(SPAN * 2 * BLOCK, weight.dtype.element_ty, weight.dtype.element_ty)
                shifted = _insert_columns(
                    shifted,
                    tl.minimum(tl.maximum(L - W + 1 + t, 0), SPAN),
                    weight + d + (-(L - W + 1 + t) + tl.maximum(L - W + 1 + t, 0)) * dim,
                    dim,
                    d < dim,
                    SPAN,
                    live=tl.minimum(L + t + 1, SPAN) - tl.maximum(L - W + 1 + t, 0),
                )
                taps = _window(shifted, 0, SPAN, BLOCK)
                y = tl.sum(line.to(tl.float32) * taps, 0)
                tl.store(out + (b * T + t) * dim + d, y * tl.sigmoid(y), mask=d < dim)
            _store_columns(
                state + tl.cast(d, tl.int64) * sd + tl.cast(slot, tl.int64) * sb - tl.cast(T, tl.int64) * st + tl.maximum(T, 0) * st,
                st,
                d < dim,
                _without_first(line, tl.minimum(tl.maximum(T, 0), SPAN)),
                live=tl.minimum(L + T, SPAN) - tl.maximum(T, 0),
            )


# Refactored for Ascend by tileport fuse: line_kernel.
# tileport: format=1 sha256=daeacdcfe7bb2ba1a8aa55dab430153b
