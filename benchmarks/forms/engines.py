"""Kernels of vLLM and sglang at the shapes of real models. All but one are launched by their own wrappers."""

from types import SimpleNamespace
from typing import Any

from benchmarks.forms.case import DEVICE, Case, tensor
from benchmarks.forms.limits import cublas, cublas_fp8, sdpa

_FP8, _FP32 = "float8_e4m3fn", "float32"
_PROMPTS, _LENGTH = 4, 2048
_TOKENS = _PROMPTS * _LENGTH
_CHUNK = 256
_CHUNKS = _TOKENS // _CHUNK
_HEADS, _WIDTH, _STATE = 80, 64, 128  # Mamba-2 2.7B
_CAUSAL_ATTENTION = sdpa([_LENGTH] * _PROMPTS, 32, 128, kv_heads=8, is_causal=True, dtype="bfloat16")  # Llama 3 8B


def make_importable(package: str | None) -> None:
    """Neither engine can be imported without its compiled parts."""
    from benchmarks.ports import vllm_stand_ins
    from tileport.harness.partial_imports import import_in_part

    if package == "vllm":
        vllm_stand_ins.install()
    elif package == "sglang":
        import_in_part(package)


def _steps(start: int, stop: int, step: int) -> Any:
    import torch

    return torch.arange(start, stop, step, dtype=torch.int32, device=DEVICE)


def _bits(*shape: int, dtype: str) -> Any:
    import torch

    kind = getattr(torch, dtype)
    return torch.randint(torch.iinfo(kind).min, torch.iinfo(kind).max, shape, dtype=kind, device=DEVICE)


def _scales(*shape: int, dtype: str = _FP32) -> Any:
    return tensor(*shape, scale=0.01, dtype=dtype).abs()


def _block_fp8_gemm(module: Any) -> None:
    """DeepSeek V3's gate and up projections of one expert."""
    import torch

    a, b = tensor(2048, 7168, dtype=_FP8), tensor(4096, 7168, dtype=_FP8)
    module.w8a8_triton_block_scaled_mm(a, b, _scales(2048, 56), _scales(32, 56), [128, 128], torch.bfloat16)


def _state_passing(module: Any) -> None:
    import torch

    each = _LENGTH // _CHUNK
    states, decays = tensor(_CHUNKS, _HEADS, _WIDTH * _STATE, dtype=_FP32), -_scales(_HEADS, _CHUNKS, _CHUNK)
    module._state_passing_fwd(states, decays, _steps(each - 1, _CHUNKS, each), out_dtype=torch.bfloat16)


def _chunk_bmm(module: Any) -> None:
    """Nemotron-H 8B, which has eight groups."""
    import torch

    c, b = (tensor(_TOKENS, 8, _STATE) for _ in range(2))
    module._bmm_chunk_fwd(c, b, _CHUNK, _steps(0, _TOKENS + 1, _CHUNK), output_dtype=torch.float32)


def _gated_norm(module: Any) -> None:
    """Nemotron-H 8B."""
    x, gate = (tensor(4096, 8192) for _ in range(2))
    module.rms_norm_gated(x, tensor(8192), None, gate, group_size=1024, norm_before_gate=False)


def _prefill(module: Any) -> None:
    q, k, v, out = (tensor(_TOKENS, heads, 128) for heads in (32, 8, 8, 32))
    starts = _steps(0, _TOKENS, _LENGTH)
    module.context_attention_fwd(q, k, v, out, starts, starts.new_full([_PROMPTS], _LENGTH), _LENGTH)


def _sglang_prefill(module: Any) -> None:
    vars(module).update(_is_cuda=True, current_arch=lambda: SimpleNamespace(props=SimpleNamespace(major=9)))
    _prefill(module)


def _awq_gemm(module: Any) -> None:
    """Llama 3 8B's output projection, in 4 bits."""
    weights, zeros = (_bits(rows, 4096 // 8, dtype="int32") for rows in (4096, 4096 // 128))
    scales = _scales(4096 // 128, 4096, dtype="float16")
    module.awq_gemm_triton(tensor(128, 4096, dtype="float16"), weights, scales, zeros, 8)


def _scaled_gemm(module: Any) -> None:
    """Llama 3 8B's query, key and value projections, with a scale for each token and each channel."""
    import torch

    a, b = tensor(4096, 4096, dtype=_FP8), tensor(6144, 4096, dtype=_FP8)
    module.triton_scaled_mm(a, b.T, _scales(4096, 1), _scales(6144, 1), torch.bfloat16)


def _fused_moe(module: Any) -> None:
    """Qwen3-30B-A3B's gate and up projections with 8-bit weights, for 32 of its experts. Each gets 64 tokens."""
    import torch
    import triton.language as tl

    tokens, top_k, experts, n, k, block = 256, 8, 32, 1536, 2048, 64
    a, b, c = tensor(tokens, k), _bits(experts, n, k, dtype="uint8"), tensor(tokens * top_k, n)
    scales, routed = _scales(experts, n, k // 128, dtype="bfloat16"), tokens * top_k
    order, owners = torch.randperm(routed, dtype=torch.int32, device=DEVICE), _steps(0, experts, 1)
    b_strides, scale_strides = (weights.mT.stride() for weights in (b, scales))
    module.fused_moe_kernel_gptq_awq[(experts * n // block,)](
        *(a, b, c, scales, None, _scales(tokens, top_k), order, owners, order.new_tensor([routed])),
        *(n, k, routed, routed, *a.stride(), *b_strides, *c.stride(), *scale_strides, 0, 0, 0),
        group_size=128,
        BLOCK_SIZE_M=block,
        BLOCK_SIZE_N=block,
        BLOCK_SIZE_K=32,
        GROUP_SIZE_M=1,
        MUL_ROUTED_WEIGHT=False,
        top_k=top_k,
        compute_type=tl.bfloat16,
        has_zp=False,
        use_int4_w4a16=False,
        use_int8_w8a16=True,
        even_Ks=True,
    )


def _mamba_inputs() -> tuple[Any, Any, Any, Any]:
    """The input, B or C, the steps, and the sums of their decays within each chunk."""
    steps = _scales(1, _HEADS, _CHUNKS, _CHUNK)
    return tensor(1, _TOKENS, _HEADS, _WIDTH), tensor(1, _TOKENS, 1, _STATE), steps, -steps.cumsum(-1)


def _chunk_state(module: Any) -> None:
    x, b, steps, decays = _mamba_inputs()
    module._chunk_state_fwd(b, x, steps, decays)


def _chunk_scan(module: Any) -> None:
    x, c, steps, decays = _mamba_inputs()
    products, states = tensor(1, _CHUNKS, 1, _CHUNK, _CHUNK, dtype=_FP32), tensor(1, _CHUNKS, _HEADS, _WIDTH, _STATE)
    module._chunk_scan_fwd(products, x, steps, decays, c, states, out=x.clone())


_LAYERS, _OPS = "vllm.model_executor.layers", "sglang.kernels.ops"
_ATTENTION_SIZE, _MAMBA_SIZE = f"{_PROMPTS}x{_LENGTH}x32x128", f"{_TOKENS}x{_HEADS}x{_WIDTH}x{_STATE}"

VLLM = {
    "vllm-fp8-gemm": Case(
        "vllm",
        f"{_LAYERS}.quantization.utils.fp8_utils",
        "_w8a8_triton_block_scaled_mm",
        "2048x4096x7168",
        _block_fp8_gemm,
        cublas_fp8(2048, 4096, 7168),
    ),
    "vllm-state-passing": Case(
        "vllm", f"{_LAYERS}.mamba.ops.ssd_state_passing", "_state_passing_fwd_kernel", _MAMBA_SIZE, _state_passing
    ),
    "vllm-chunk-bmm": Case(
        "vllm", f"{_LAYERS}.mamba.ops.ssd_bmm", "_bmm_chunk_fwd_kernel", f"{_TOKENS}x8x{_STATE}", _chunk_bmm
    ),
    "vllm-gated-norm": Case(
        "vllm", f"{_LAYERS}.mamba.ops.layernorm_gated", "_layer_norm_fwd_1pass_kernel", "4096x8x1024", _gated_norm
    ),
    "vllm-prefill": Case(
        "vllm",
        "vllm.v1.attention.ops.triton_prefill_attention",
        "_fwd_kernel",
        _ATTENTION_SIZE,
        _prefill,
        _CAUSAL_ATTENTION,
    ),
}

MORE_DOTS = {
    "vllm-awq-gemm": Case(
        "vllm",
        f"{_LAYERS}.quantization.awq_triton",
        "awq_gemm_kernel",
        "128x4096x4096",
        _awq_gemm,
        cublas(128, 4096, 4096),
    ),
    "sglang-scaled-gemm": Case(
        "sglang",
        f"{_OPS}.gemm.fp8_kernel",
        "scaled_mm_kernel",
        "4096x6144x4096",
        _scaled_gemm,
        cublas_fp8(4096, 6144, 4096),
    ),
    "sglang-fused-moe": Case(
        "sglang",
        f"{_OPS}.moe.fused_moe_triton_kernels",
        "fused_moe_kernel_gptq_awq",
        "32x64x1536x2048",
        _fused_moe,
        cublas(64, 1536, 2048, "bfloat16", batch=32),
    ),
    "sglang-prefill": Case(
        "sglang",
        f"{_OPS}.attention.prefill_attention",
        "_fwd_kernel",
        _ATTENTION_SIZE,
        _sglang_prefill,
        _CAUSAL_ATTENTION,
    ),
    "sglang-chunk-state": Case(
        "sglang", f"{_OPS}.mamba.triton_ops.ssd_chunk_state", "_chunk_state_fwd_kernel", _MAMBA_SIZE, _chunk_state
    ),
    "sglang-chunk-scan": Case(
        "sglang", f"{_OPS}.mamba.triton_ops.ssd_chunk_scan", "_chunk_scan_fwd_kernel", _MAMBA_SIZE, _chunk_scan
    ),
}
