"""vLLM's attention, state-space, quantisation and sampling wrappers, which have no backward pass.

Models are Llama 3 8B unless noted. Tests' shapes are the oddest that vLLM's tests have for the wrapper.
"""

from itertools import accumulate
from types import ModuleType
from typing import Any

import torch

from benchmarks.ports.cases import BF16, FP16, FP32, Inputs, Library

LIBRARY = Library("vllm", "vllm", "vllm")
workload = LIBRARY.workload

ATTENTION, LAYERS = "v1.attention.ops", "model_executor.layers"
PROMPTS = [138, 225, 1]
# Llama 3's, and GPT-2's, which nothing divides.
VOCABULARIES = [(FP32, 128256), (FP32, 50257)]


def _prompts(t: Inputs) -> tuple[list[int], torch.Tensor]:
    """Their lengths, and where each starts and ends."""
    lengths = [t.few(length, 20) for length in PROMPTS]
    return lengths, t.integers([0, *accumulate(lengths)])


def _pages(t: Inputs, sequences: int, each: int) -> torch.Tensor:
    return torch.randperm(sequences * each, dtype=torch.int32, device=t.device).view(sequences, each)


@workload("third_party.flash_linear_attention.ops.chunk", models=[(BF16, 16, 32, 128)], tests=[])  # Qwen3-Next
def chunk_gated_delta_rule(op: ModuleType, t: Inputs, k_heads: int, heads: int, width: int) -> Any:
    lengths, starts = _prompts(t)
    tokens, k_heads, heads = sum(lengths), t.few(k_heads, 4), t.few(heads, 8)
    q, k, v = (t.data(1, tokens, count, width) for count in (k_heads, k_heads, heads))
    g, beta = t.data(1, tokens, heads, dtype=FP32).sigmoid().log(), t.data(1, tokens, heads).sigmoid()
    state = t.data(len(lengths), heads, width, width, dtype=FP32)
    return op.chunk_gated_delta_rule(q, k, v, g, beta, None, state, True, starts, use_qk_l2norm_in_kernel=True)


@workload(  # Mamba-2 2.7B
    f"{LAYERS}.mamba.ops.ssd_combined", models=[(BF16, 80, 64, 1, 128, 256)], tests=[(FP32, 4, 5, 4, 5, 128)]
)
def mamba_chunk_scan(op: ModuleType, t: Inputs, heads: int, width: int, groups: int, state: int, chunk: int) -> Any:
    lengths, starts = _prompts(t)
    tokens, heads = sum(lengths), t.few(heads, 8)
    chunks = [[min(chunk, length - at) for at in range(0, length, chunk)] for length in lengths]
    x, b, c = t.data(tokens, heads, width), t.data(tokens, groups, state), t.data(tokens, groups, state)
    return op.mamba_chunk_scan_combined_varlen(
        x,
        t.data(tokens, heads).abs() / 50,
        -t.data(heads, dtype=FP32).exp(),
        b,
        c,
        chunk,
        cu_seqlens=starts,
        cu_chunk_seqlens=t.integers([0, *accumulate(size for sizes in chunks for size in sizes)]),
        last_chunk_indices=t.integers([*accumulate(map(len, chunks))]) - 1,
        seq_idx=t.integers([number for number, sizes in enumerate(chunks) for _ in sizes]),
        out=torch.zeros_like(x),
    )


@workload(f"{LAYERS}.mamba.ops.mamba_ssm", models=[(BF16, 80, 64, 128, True)], tests=[(BF16, 1, 2064, 16, False)])
def selective_state_update(op: ModuleType, t: Inputs, heads: int, width: int, state: int, is_tied: bool) -> Any:
    """Mamba-2 has one decay and one step for each head, which it expands."""
    batch, heads, width = t.few(4, 1), t.few(heads, 2), t.few(width, 80)
    own = 1 if is_tied else width
    x, dt = t.data(batch, heads, width), t.data(batch, heads, own).expand(-1, -1, width)
    a = t.data(heads, own, 1 if is_tied else state, dtype=FP32).exp().neg().expand(-1, width, state)
    d, bias = (t.data(heads, own).expand(-1, width) for _ in range(2))
    b, c = (t.data(batch, 1, state) for _ in range(2))
    states, slots = t.data(batch + 1, heads, width, state), t.integers(range(batch, 0, -1))
    out = torch.zeros_like(x)
    op.selective_state_update(states, x, dt, a, b, c, d, bias, dt_softplus=True, state_batch_indices=slots, out=out)


@workload(f"{LAYERS}.mamba.ops.causal_conv1d", models=[(BF16, 5376, 4)], tests=[(BF16, 2064, 3)])
def causal_conv1d(op: ModuleType, t: Inputs, channels: int, taps: int) -> Any:
    lengths, starts = _prompts(t)
    channels, slots = t.few(channels, 272), t.integers([3, 1, 2])
    weight, bias, states = t.data(channels, taps), t.data(channels), t.data(4, taps - 1, channels).transpose(1, 2)
    has_state = t.integers([1, 0, 1], torch.bool)
    op.causal_conv1d_fn(t.data(sum(lengths), channels).T, weight, bias, states, starts, slots, has_state)
    op.causal_conv1d_update(t.data(3, channels), states, weight, bias, "silu", slots)


@workload(f"{LAYERS}.mamba.ops.layernorm_gated", models=[(BF16, 5120)], tests=[])
def rms_norm_gated(op: ModuleType, t: Inputs, width: int) -> Any:
    rows = t.few(93)
    return op.rms_norm_gated(t.data(rows, width), t.data(width), None, t.data(rows, width), norm_before_gate=False)


@workload(f"{LAYERS}.lightning_attn", models=[(FP32, 8, 300, 128)], tests=[(FP32, 4, 16, 64)])  # MiniMax, on 8 GPUs
def lightning_attention(op: ModuleType, t: Inputs, heads: int, tokens: int, width: int) -> Any:
    heads, tokens = t.few(heads, 1), t.few(tokens, 40)
    slopes = t.data(heads, dtype=FP32).sigmoid()
    op.lightning_attention(*(t.data(1, heads, tokens, width, scale=0.1) for _ in range(3)), slopes)
    q, k, v = (t.data(3, heads, 1, width, scale=0.1) for _ in range(3))
    states = t.data(3, heads, width, width, dtype=FP32)
    op.linear_decode_forward_triton(q, k, v, states, slopes, t.integers([2, -1, 0], torch.int64))


@workload(f"{ATTENTION}.triton_prefill_attention", models=[(BF16, 32, 8, 128)], tests=[(BF16, 32, 32, 72)])
def prefill_attention(op: ModuleType, t: Inputs, heads: int, kv_heads: int, width: int) -> Any:
    lengths, starts = _prompts(t)
    q, k, v = (t.data(sum(lengths), t.few(count, 2), width) for count in (heads, kv_heads, kv_heads))
    op.context_attention_fwd(q, k, v, torch.zeros_like(q), starts[:-1], t.integers(lengths), max(lengths))


@workload(f"{ATTENTION}.prefix_prefill", models=[(BF16, 32, 8, 128)], tests=[(FP16, 64, 1, 24)])
def prefix_prefill(op: ModuleType, t: Inputs, heads: int, kv_heads: int, width: int) -> Any:
    lengths, starts = _prompts(t)
    q, k, v = (t.data(sum(lengths), t.few(count, 2), width) for count in (heads, kv_heads, kv_heads))
    pages, totals = _pages(t, len(lengths), 10), t.integers(lengths) + 37
    caches = t.data(30, k.shape[1], width // 8, 32, 8), t.data(30, k.shape[1], width, 32)
    scale = t.integers(1, FP32)
    out = torch.zeros_like(q)
    op.context_attention_fwd(q, k, v, out, "auto", *caches, pages, starts, totals, 320, max(lengths), scale, scale)


@workload(f"{ATTENTION}.triton_decode_attention", models=[(BF16, 32, 8, 128, 128)], tests=[(BF16, 32, 32, 192, 128)])
def decode_attention(op: ModuleType, t: Inputs, heads: int, kv_heads: int, width: int, v_width: int) -> Any:
    heads, kv_heads, splits = t.few(heads, 2 * heads // kv_heads), t.few(kv_heads, 2), t.few(8, 2)
    k, v = (t.data(45, 16, kv_heads, size) for size in (width, v_width))
    out, lse = t.empty(3, heads, v_width), t.empty(3, heads)
    partial = t.empty(3, heads, splits, v_width + 1, dtype=FP32)  # each row ends with its log-sum-exp
    lengths = t.integers(_prompts(t)[0])
    op.decode_attention_fwd(
        t.data(3, heads, width), k, v, out, lse, _pages(t, 3, 15), lengths, partial, splits, 0.1, 16
    )


@workload(f"{ATTENTION}.triton_merge_attn_states", models=[(BF16, 256, 32, 128)], tests=[(FP16, 613, 4, 48)])
def merge_attn_states(op: ModuleType, t: Inputs, tokens: int, heads: int, width: int) -> Any:
    tokens, heads = t.few(tokens), t.few(heads, 2)
    out, prefix, suffix = (t.data(tokens, heads, width) for _ in range(3))
    out_lse, prefix_lse, suffix_lse = (t.data(heads, tokens, dtype=FP32) for _ in range(3))
    op.merge_attn_states(out, prefix, prefix_lse, suffix, suffix_lse, out_lse)


@workload(f"{ATTENTION}.triton_reshape_and_cache_flash", models=[(BF16, 8, 128)], tests=[])
def reshape_and_cache(op: ModuleType, t: Inputs, heads: int, width: int) -> Any:
    tokens, scale = t.few(42), t.integers(1, FP32)
    slots = _pages(t, 1, 16 * 8)[0, :tokens].long()
    slots[-1] = -1
    k, v = t.data(tokens, 2, heads, width).unbind(1)
    op.triton_reshape_and_cache_flash(k, v, *t.data(8, 2, 16, heads, width).unbind(1), slots, "auto", scale, scale)


@workload(f"{LAYERS}.rotary_embedding.mrope", models=[(BF16, 28, 4, [16, 24, 24])], tests=[])  # Qwen2-VL 7B
def mrope(op: ModuleType, t: Inputs, heads: int, kv_heads: int, sections: list[int]) -> Any:
    tokens, width = t.few(11), 2 * sum(sections)
    q, k = (t.data(tokens, count * width) for count in (heads, kv_heads))
    return op.triton_mrope(q, k, *t.data(3, tokens, width).chunk(2, -1), sections, width, width, False, True)


@workload(f"{LAYERS}.quantization.awq_triton", models=[(FP16, 16, 4096, 1024)], tests=[(FP32, 17, 128, 24)])
def awq(op: ModuleType, t: Inputs, rows: int, inner: int, columns: int) -> Any:
    inner, columns = t.few(inner, 256), t.few(columns, 64)
    weights, zeros = (t.below(2**31 - 1, count, columns // 8, dtype=torch.int32) for count in (inner, inner // 128))
    scales = t.data(inner // 128, columns, scale=0.01)
    op.awq_dequantize_triton(weights, scales, zeros)
    op.awq_gemm_triton(t.data(rows, inner), weights, scales, zeros, 8)


@workload(  # DeepSeek V3
    f"{LAYERS}.quantization.utils.fp8_utils", models=[(BF16, 83, 7168, 576)], tests=[(BF16, 7, 3884, 576)]
)
def block_fp8_matmul(op: ModuleType, t: Inputs, rows: int, inner: int, columns: int) -> Any:
    a, b = (t.data(count, inner, dtype=torch.float8_e4m3fn) for count in (t.few(rows), t.few(columns, 130)))
    groups = -(-inner // 128)
    a_scales, b_scales = (t.data(count, groups, dtype=FP32).abs() for count in (len(a), -(-len(b) // 128)))
    return op.w8a8_triton_block_scaled_mm(a, b, a_scales, b_scales, [128, 128], t.dtype)


@workload(f"{LAYERS}.quantization.utils.int8_utils", models=[(BF16, 4096)], tests=[])
def per_token_quant_int8(op: ModuleType, t: Inputs, width: int) -> Any:
    return op.per_token_quant_int8(t.data(t.few(83), width))


@workload("model_executor.determinism.batch_invariant", models=[(BF16, 4096)], tests=[])
def batch_invariant(op: ModuleType, t: Inputs, width: int) -> Any:
    x = t.data(t.few(300), width)
    op.rms_norm_batch_invariant(x, t.data(width))
    op.log_softmax(x)
    op.mean_dim(x, -1)
    op.matmul_persistent(x, t.data(t.few(1024, 128), width).T)
    op.bmm_batch_invariant(t.data(2, len(x), 128), t.data(2, 512, 128).transpose(1, 2))


def _requests(t: Inputs, vocabulary: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Logits, the request of each row, and a setting between 0 and 1 for each request."""
    rows = t.few(7, 1)
    return t.data(rows, vocabulary), _pages(t, 1, rows)[0], t.data(rows, dtype=FP32).sigmoid()


@workload("v1.worker.gpu.sample.gumbel", models=VOCABULARIES, tests=[])
def gumbel_sample(op: ModuleType, t: Inputs, vocabulary: int) -> Any:
    logits, requests, temperatures = _requests(t, vocabulary)
    op.apply_temperature(logits, requests, temperatures)
    seeds, positions = (t.below(1000, len(logits)) for _ in range(2))
    return op.gumbel_sample(logits, requests, temperatures, seeds, positions, False, False)


@workload("v1.worker.gpu.sample.min_p", models=VOCABULARIES, tests=[])
def min_p(op: ModuleType, t: Inputs, vocabulary: int) -> Any:
    op.apply_min_p(*_requests(t, vocabulary))


@workload("v1.worker.gpu.sample.logprob", models=VOCABULARIES, tests=[])
def logprobs(op: ModuleType, t: Inputs, vocabulary: int) -> Any:
    logits, _, _ = _requests(t, vocabulary)
    return op.compute_token_logprobs(logits, t.below(vocabulary, len(logits), 6))
