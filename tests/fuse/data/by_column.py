"""One column at a time, chosen by a scalar; the state joined through `other=` in a helper; a nested return."""
import torch
import triton
import triton.language as tl


@triton.jit
def shifted(old_ptrs, new_ptrs, old_step, new_step, live, SHIFT: tl.constexpr, SIZE: tl.constexpr, PAD: tl.constexpr):
    i = tl.arange(0, PAD)[:, None] + SHIFT
    old = tl.load(old_ptrs[None, :] + i * old_step, mask=live[None, :] & (i < SIZE), other=0.0)
    is_new = live[None, :] & (i >= SIZE) & (i < SIZE + SHIFT)
    return tl.load(new_ptrs[None, :] + (i - SIZE) * new_step, mask=is_new, other=old)


@triton.jit
def decode(X, S, Wt, Slots, Y, D, sxb, sxd, sxt, ssb, ssd, sst,
           N: tl.constexpr, SIZE: tl.constexpr, K: tl.constexpr, PAD: tl.constexpr, BD: tl.constexpr,
           INDEXED: tl.constexpr = True):
    b = tl.program_id(2)
    if INDEXED:
        s = tl.load(Slots + b)
        if s == -1: return
    else:
        s = b
    d = tl.program_id(0) * BD + tl.arange(0, BD)
    live = d < D
    xs = X + b * sxb + d * sxd
    ss = S + s * ssb + d * ssd
    for n in tl.static_range(N):
        y = tl.zeros([BD], dtype=tl.float32)
        for back in tl.static_range(K):
            at = n - back
            before = tl.load(ss + (SIZE + at) * sst, mask=live & (at < 0), other=0.0)
            now = tl.load(xs + at * sxt, mask=live & (at >= 0), other=0.0)
            y += tl.where(at >= 0, now, before).to(tl.float32) * tl.load(Wt + (K - 1 - back) * D + d, mask=live)
        tl.store(Y + (b * N + n) * D + d, y * tl.sigmoid(y), mask=live)
    rows = tl.arange(0, PAD)[:, None]
    tl.store(ss[None, :] + rows * sst, shifted(ss, xs, sst, sxt, live, N, SIZE, PAD), mask=live[None, :] & (rows < SIZE))


def update(x, state, weight, slots, block):
    batch, dim, tokens = x.shape
    out = x.new_zeros(batch, tokens, dim)
    size = state.shape[2]
    decode[triton.cdiv(dim, block), 1, batch](
        x, state, weight.T.contiguous(), slots, out, dim, *x.stride(), *state.stride(),
        tokens, size, weight.shape[1], triton.next_power_of_2(size), block,
    )
    return out.transpose(1, 2)
