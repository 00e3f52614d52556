"""The form that serving engines use: one load for each tap and each column of the state, and a block at the launch."""
import triton
import triton.language as tl


@triton.jit
def step(x, state, weight, y, dim, sx: tl.constexpr, ss: tl.constexpr, ssd: tl.constexpr, sst: tl.constexpr,
         swd: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    d = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live = d < dim
    history = state + row * ss + d * ssd
    i = tl.arange(0, 4)[:, None]
    old = tl.load(history + (i + 1) * sst, mask=live & (i + 1 < WIDTH - 1), other=0.0)
    new = tl.load(x + row * sx + d + (i - (WIDTH - 2)) * dim, mask=live & (i - (WIDTH - 2) >= 0) & (i < WIDTH - 1), other=0.0)
    taps = weight + d * swd
    total = tl.load(taps, live).to(tl.float32) * tl.load(history, live, 0.0)
    if WIDTH >= 2:
        tap = tl.load(taps + 1, live)
    if WIDTH >= 3:
        total += tap * tl.load(history + sst, live, 0.0)
        tap = tl.load(taps + 2, live)
    if WIDTH >= 4:
        total += tap * tl.load(history + 2 * sst, live, 0.0)
        tap = tl.load(taps + 3, live)
    total += tap * tl.load(x + row * sx + d, live, 0.0)
    tl.store(history + i * sst, old + new, mask=live & (i < WIDTH - 1))
    tl.store(y + row * sx + d, total, live)


def update(x, state, weight):
    y = x.new_zeros(x.shape)
    batch, dim = x.shape
    grid = lambda meta: (batch, triton.cdiv(dim, meta["BLOCK"]))
    step[grid](x, state, weight, y, dim, x.stride(0), *state.stride(), weight.stride(0), WIDTH=weight.shape[1], BLOCK=128)
    return y
