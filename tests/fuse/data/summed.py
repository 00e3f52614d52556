"""A sum of two casts, clamped offsets, a token count that only the run knows, a flat grid, aliases, an autotuner."""
import torch
import triton
from triton import language as lang


@triton.jit
def _tap(w_ptr, k, dim, ch):
    return lang.load(w_ptr + k * dim + ch, mask=ch < dim, other=0.0).to(lang.float32)


@triton.heuristics({"ROWS": lambda args: triton.next_power_of_2(max(args["n"], args["HIST"]))})
@triton.autotune([triton.Config({"UNROLL": 1})], key=[])
@triton.jit
def step(tokens, cache, w_ptr, lines, y, n, dim, xb, xc, xt, cb, cc, ct,
         HIST: lang.constexpr, TAPS: lang.constexpr, COLS: lang.constexpr, ROWS: lang.constexpr, UNROLL: lang.constexpr):
    blocks = lang.cdiv(dim, COLS)
    b, c = lang.program_id(axis=0) // blocks, lang.program_id(axis=0) % blocks
    line = lang.load(lines + b).to(lang.int64)
    if line >= 0:
        ch = c * COLS + lang.arange(0, COLS)
        r = lang.arange(0, ROWS)
        inside = (ch < dim)[None, :]
        src = tokens + b * xb + ch[None, :] * xc
        dst = cache + line * cb + ch[None, :] * cc
        total = lang.zeros((ROWS, COLS), lang.float32)
        for k in range(TAPS):
            p = (r - (TAPS - 1) + k)[:, None]
            v = lang.load(src + lang.maximum(p, 0) * xt, mask=inside & (p > -1) & (p < n), other=0).to(lang.float32)
            v += lang.load(dst + (HIST + p) * ct, mask=inside & ~(p >= 0), other=0).to(lang.float32)
            total += v * _tap(w_ptr, k, dim, ch)[None, :]
        total = total / (1 + lang.exp(-total))
        lang.store(y + (b * n + r[:, None]) * dim + ch[None, :], total, mask=inside & (r[:, None] < n))

        q = (r + n - HIST)[:, None]
        tail = lang.load(dst + (HIST + q) * ct, mask=inside & (q < 0), other=0)
        head = lang.load(src + q * xt, mask=inside & (0 <= q) & (q < n), other=0)
        lang.store(dst + r[:, None] * ct, tail + head, mask=inside & (r[:, None] < HIST))


def update(x, state, weight, slots, block):
    batch, dim, tokens = x.shape
    out = x.new_zeros(batch, tokens, dim)
    step[lambda meta: (batch * triton.cdiv(dim, meta["COLS"]),)](
        x, state, weight.T.contiguous(), slots, out, tokens, dim, *x.stride(), *state.stride(),
        HIST=state.shape[2], TAPS=weight.shape[1], COLS=block,
    )
    return out.transpose(1, 2)
