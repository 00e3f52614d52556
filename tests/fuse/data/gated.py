"""No early return: a scalar in each mask keeps padded rows out. The state is read whole, and the tokens one by one."""
import torch
import triton
import triton.language as tl


@triton.jit
def roll_and_convolve(x, state, weight, slots, out, dim, xb, xd, xt, sb, sd, st, ob, od, ot,
                      T: tl.constexpr, L: tl.constexpr, W: tl.constexpr, P: tl.constexpr, BLOCK: tl.constexpr):
    b = tl.program_id(0)
    d = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    slot = tl.load(slots + b)
    real = (slot >= 0) & (d < dim)
    tokens = x + b * xb + d * xd
    history = state + slot * sb + d * sd
    i = tl.arange(0, P)[:, None]
    whole = tl.load(history[None, :] + i * st, mask=(i < L) & real[None, :], other=0.0)
    from_state = (i < L - T) & real[None, :]
    a = tl.load(history[None, :] + (i + T) * st, mask=from_state, other=0.0)
    c = tl.load(tokens[None, :] + (i - (L - T)) * xt, mask=(i >= L - T) & (i < L) & real[None, :], other=0.0)
    rolled = tl.where(~from_state, c.to(a.dtype), a)
    for t in tl.static_range(T):
        y = tl.zeros((BLOCK,), tl.float32)
        for k in tl.static_range(W):
            if t + k >= W - 1:
                v = tl.load(tokens + (t + k - (W - 1)) * xt, mask=real, other=0.0).to(tl.float32)
            else:
                v = tl.sum(tl.where(i == L - (W - 1) + t + k, whole.to(tl.float32), 0.0), 0)
            y += v * tl.load(weight + k * dim + d, mask=d < dim, other=0.0)
        tl.store(out + b * ob + d * od + t * ot, y * tl.sigmoid(y), mask=d < dim)
    tl.store(history[None, :] + i * st, rolled, mask=(i < L) & real[None, :])


def update(x, state, weight, slots, block):
    batch, dim, tokens = x.shape
    out = torch.zeros_like(x)
    length = state.shape[2]
    roll_and_convolve[(batch, triton.cdiv(dim, block))](
        x, state, weight.T.contiguous(), slots, out, dim, *x.stride(), *state.stride(), *out.stride(),
        tokens, length, weight.shape[1], triton.next_power_of_2(length), block,
    )
    return out
