"""State and tokens in one tile. The new state is stored from its tail, through a negative offset."""
import triton
import triton.language as tl


@triton.jit
def line_kernel(x, state, weight, slots, out, dim, T, xb, xd, xt, sb, sd, st,
                L: tl.constexpr, W: tl.constexpr, SPAN: tl.constexpr, BLOCK: tl.constexpr):
    b = tl.program_id(0)
    slot = tl.load(slots + b)
    if not slot >= 0:
        return
    d = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    j, ok = tl.arange(0, SPAN)[:, None], (d < dim)[None, :]
    row = state + slot * sb + d[None, :] * sd
    line = tl.load(row + j * st, mask=ok & (j < L), other=0.0)
    line = line + tl.load(x + b * xb + d[None, :] * xd + (j - L) * xt, mask=ok & (L <= j) & (j < L + T), other=0.0)
    for t in range(T):
        k = j - (L - W + 1 + t)
        taps = tl.load(weight + k * dim + d[None, :], mask=ok & (k >= 0) & (k < W), other=0.0)
        y = tl.sum(line.to(tl.float32) * taps, 0)
        tl.store(out + (b * T + t) * dim + d, y * tl.sigmoid(y), mask=d < dim)
    tl.store(row + (j - T) * st, line, mask=ok & (j >= T) & (j < L + T))
