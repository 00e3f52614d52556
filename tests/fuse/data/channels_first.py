"""(channel, time) tiles and tl.where; indexed state, an early return, and pointers that are advanced in place."""
import torch
import triton
import triton.language as tl


@triton.jit
def update_kernel(
    x_ptr, state_ptr, w_ptr, slots_ptr, out_ptr, dim,
    x_row, x_ch, x_tok, s_row, s_ch, s_tok,
    T: tl.constexpr, L: tl.constexpr, W: tl.constexpr, PT: tl.constexpr, PL: tl.constexpr, BLOCK: tl.constexpr,
):
    """The state keeps its newest column last."""
    row = tl.program_id(1)
    slot = tl.load(slots_ptr + row)
    if slot < 0:
        return
    ch = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    ok = ch[:, None] < dim
    x_ptr += row * x_row + ch[:, None] * x_ch
    state_ptr += slot.to(tl.int64) * s_row + ch[:, None] * s_ch

    t = tl.arange(0, PT)[None, :]
    acc = tl.zeros((BLOCK, PT), tl.float32)
    for k in tl.static_range(W):
        j = t + k + L - (W - 1)
        old = tl.load(state_ptr + j * s_tok, mask=ok & (j < L), other=0.0)
        new = tl.load(x_ptr + (j - L) * x_tok, mask=ok & (j >= L) & (j - L < T), other=0.0)
        acc += tl.where(j < L, old, new).to(tl.float32) * tl.load(w_ptr + k * dim + ch[:, None], mask=ok)
    tl.store(out_ptr + (row * T + t) * dim + ch[:, None], acc * tl.sigmoid(acc), mask=ok & (t < T))

    i = tl.arange(0, PL)[None, :]
    kept = tl.load(state_ptr + (i + T) * s_tok, mask=ok & (i + T < L), other=0.0)
    fresh = tl.load(x_ptr + (i + T - L) * x_tok, mask=ok & (i + T >= L) & (i < L), other=0.0)
    tl.store(state_ptr + i * s_tok, tl.where(i + T < L, kept, fresh), mask=ok & (i < L))


def update(x, state, weight, slots, block):
    batch, dim, tokens = x.shape
    out = x.new_zeros(batch, tokens, dim)
    length = state.shape[2]
    grid = lambda meta: (triton.cdiv(dim, meta["BLOCK"]), batch)
    update_kernel[grid](
        x, state, weight.T.contiguous(), slots, out, dim, *x.stride(), *state.stride(),
        T=tokens, L=length, W=weight.shape[1],
        PT=triton.next_power_of_2(tokens), PL=triton.next_power_of_2(length), BLOCK=block,
    )
    return out.transpose(1, 2)
