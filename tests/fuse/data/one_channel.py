"""One program for each channel, so the only axis of a tile is time. One join serves both output and state."""
import torch
import triton
import triton.language as tl


@triton.jit
def scan_channel(x, state, weight, slots, out, dim, xb, xd, xt, sb, sd, st,
                 T: tl.constexpr, L: tl.constexpr, W: tl.constexpr, SPAN: tl.constexpr):
    d, b = tl.program_id(0), tl.program_id(1)
    slot = tl.load(slots + b)
    if not slot >= 0:
        return
    j = tl.arange(0, SPAN)
    row = state + slot * sb + d * sd
    line = tl.load(row + j * st, mask=j < L, other=0.0)
    line = line + tl.load(x + b * xb + d * xd + (j - L) * xt, mask=(L <= j) & (j < L + T), other=0.0)
    for t in tl.static_range(T):
        k = j - (L - W + 1 + t)
        taps = tl.load(weight + d * W + k, mask=(k >= 0) & (k < W), other=0.0)
        y = tl.sum(line.to(tl.float32) * taps)
        tl.store(out + (b * dim + d) * T + t, y * tl.sigmoid(y))
    tl.store(row + (j - T) * st, line, mask=(j >= T) & (j < L + T))


def update(x, state, weight, slots, block):
    batch, dim, tokens = x.shape
    out = x.new_zeros(batch, dim, tokens)
    length = state.shape[2]
    scan_channel[(dim, batch)](
        x, state, weight, slots, out, dim, *x.stride(), *state.stride(),
        tokens, length, weight.shape[1], triton.next_power_of_2(length + tokens),
    )
    return out
