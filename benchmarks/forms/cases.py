"""The kernels of the benchmark, and one launch of each. `python -m benchmarks.forms.cases NAME` makes it."""

import importlib
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any

from benchmarks.forms.case import Case, Limit, tensor
from benchmarks.forms.engines import MORE_DOTS, VLLM, make_importable
from benchmarks.forms.limits import cublas, sdpa
from tileport.harness.jobs import Job


def _blocks(size: int, block: int) -> int:
    return -(-size // block)


def _matmul(size: int) -> Case:
    def launch(module: Any) -> None:
        a, b, c = (tensor(size, size, dtype="float16") for _ in range(3))
        module.matmul_kernel[lambda meta: (_blocks(size, meta["BLOCK_M"]), _blocks(size, meta["BLOCK_N"]))](
            a, b, c, size, size, size, *a.stride(), *b.stride(), *c.stride()
        )

    return Case(None, "kernels.matmul.original", "matmul_kernel", f"{size}³", launch, cublas(size, size, size))


def _grouped_matmul(m: int, n: int, k: int) -> Case:
    def launch(module: Any) -> None:
        a, b, c = (tensor(*shape, dtype="float16") for shape in ((m, k), (k, n), (m, n)))
        module.grouped_matmul_kernel[lambda meta: (_blocks(m, meta["BLOCK_M"]) * _blocks(n, meta["BLOCK_N"]),)](
            a, b, c, m, n, k, k, n, n, GROUP=8
        )

    return Case(None, "benchmarks.forms.kernels", "grouped_matmul_kernel", f"{m}x{n}x{k}", launch, cublas(m, n, k))


def _attention(heads: int, length: int, dim: int) -> Case:
    def launch(module: Any) -> None:
        q, k, v, out = (tensor(heads, length, dim, dtype="float16") for _ in range(4))
        module.attention_kernel[lambda meta: (_blocks(length, meta["BLOCK_M"]), heads)](
            q, k, v, out, math.log2(math.e) / math.sqrt(dim), length, length * dim, DIM=dim
        )

    limit = sdpa([length], heads, dim, is_causal=False, dtype="float16")
    return Case(None, "benchmarks.forms.kernels", "attention_kernel", f"{heads}x{length}x{dim}", launch, limit)


_PROMPTS = (2048, 700, 1301, 47)


def _prefill(module: Any) -> None:
    lengths, heads, dim = _PROMPTS, 16, 128
    q, k, v, out = (tensor(sum(lengths), heads, dim) for _ in range(4))
    ends = q.int().new_tensor([0, *itertools.accumulate(lengths)])
    module.prefill_attention_kernel[_blocks(max(lengths), 64), heads, len(lengths)](
        q, k, v, out, ends, dim**-0.5, q.stride(0), q.stride(1), HEAD_DIM=dim, BLOCK_M=64, BLOCK_N=64
    )


def _rms_norm(module: Any) -> None:
    x, weight, out = tensor(128, 4096), tensor(4096), tensor(128, 4096)
    module.rms_norm_kernel[(128,)](x, weight, out, 4096, 4096, 4096, 1e-6, BLOCK=4096)


def _softmax(module: Any) -> None:
    x, out = tensor(8192, 2048, dtype="float32"), tensor(8192, 2048, dtype="float32")
    module.softmax_kernel[(1024,)](x, out, 2048, 2048, 8192, 2048, BLOCK=2048)


_BATCH, _TOKENS, _HEADS, _DIM, _CHUNK = 2, 4096, 16, 128, 64
_FLA_SIZE = f"{_BATCH}x{_TOKENS}x{_HEADS}x{_DIM}"


def _heads(width: int = _DIM) -> Any:
    return tensor(_BATCH, _TOKENS, _HEADS, width, scale=0.2)


def _states() -> Any:
    return tensor(_BATCH, _TOKENS // _CHUNK, _HEADS, _DIM, _DIM, scale=0.2)


def _decays(*more: int) -> Any:
    """Logarithms of gates, summed within each chunk."""
    steps = tensor(_BATCH, _TOKENS // _CHUNK, _CHUNK, _HEADS, *more, dtype="float32").sigmoid().log() / 16
    return steps.cumsum(2).flatten(1, 2)


def _fla(module: str, kernel: str, launch: Callable[[Any], object], limit: Limit | None = None) -> Case:
    return Case("fla-core", f"fla.{module}", kernel, _FLA_SIZE, launch, limit)


def _liger(module: str, kernel: str, rows: int, width: int, launch: Callable[[Any, Any], object]) -> Case:
    size = f"{rows}x{width}"
    return Case("liger_kernel", f"liger_kernel.ops.{module}", kernel, size, lambda m: launch(m, tensor(rows, width)))


OWN = {
    "matmul-small": _matmul(1024),
    "matmul-large": _grouped_matmul(4096, 4096, 4096),
    "attention-short": _attention(256, 512, 64),
    "attention-long": _attention(32, 4096, 128),
    "prefill": Case(
        None,
        "kernels.prefill_attention.original",
        "prefill_attention_kernel",
        "4096x16x128",
        _prefill,
        sdpa(_PROMPTS, 16, 128, is_causal=True, dtype="bfloat16"),
    ),
    "rms-norm-small": Case(None, "kernels.rms_norm.original", "rms_norm_kernel", "128x4096", _rms_norm),
    "softmax": Case(None, "kernels.softmax.original", "softmax_kernel", "8192x2048", _softmax),
    "fla-chunk-h": _fla(
        "ops.common.chunk_h", "chunk_fwd_kernel_h", lambda m: m.chunk_fwd_h(_heads(), _heads(), _decays())
    ),
    "fla-chunk-o": _fla(
        "ops.common.chunk_o",
        "chunk_fwd_kernel_o",
        lambda m: m.chunk_fwd_o(_heads(), _heads(), _heads(), _states(), _decays()),
    ),
    "fla-gla-o": _fla(
        "ops.gla.chunk",
        "chunk_gla_fwd_kernel_o",
        lambda m: m.chunk_gla_fwd_o_gk(_heads(), _heads(), _decays(_DIM), _heads(_CHUNK).float(), _states(), 0.1),
    ),
    "fla-wy": _fla(
        "ops.gated_delta_rule.wy_fast",
        "recompute_w_u_fwd_kernel",
        lambda m: m.recompute_w_u_fwd(_heads(), _heads(), _heads(1)[..., 0].sigmoid(), _heads(_CHUNK), _decays()),
    ),
    "fla-attention": _fla(
        "ops.attn.parallel",
        "parallel_attn_fwd_kernel",
        lambda m: m.parallel_attn_fwd(_heads(), _heads(), _heads(), None, 0.1),
        sdpa([_TOKENS] * _BATCH, _HEADS, _DIM, is_causal=True, dtype="bfloat16"),
    ),
    "fla-l2norm": _fla("modules.l2norm", "l2norm_fwd_kernel", lambda m: m.l2norm_fwd(_heads())),
    "liger-rms-norm": _liger(
        "rms_norm",
        "_rms_norm_forward_kernel",
        8192,
        4096,
        lambda m, x: m.rms_norm_forward(x, x[0].clone(), 1e-6, 0.0, "llama", None),
    ),
    "liger-layer-norm": _liger(
        "layer_norm",
        "_layer_norm_forward_kernel",
        32768,
        1024,
        lambda m, x: m.layer_norm_forward(x, x[0].clone(), x[1].clone(), 1e-6),
    ),
    "liger-swiglu": _liger(
        "swiglu", "_swiglu_forward_kernel", 2048, 11008, lambda m, x: m.swiglu_forward(x, x.flip(0))
    ),
}
CASES = OWN | VLLM | MORE_DOTS
GROUPS = {"own": OWN, "vllm": VLLM, "more-dots": MORE_DOTS}


# The block sizes that each original's autotuner picks on a quiet H100. Left to itself it sometimes picks among
# near ties by chance, and a worse pick would flatter the ports. Warps and stages are searched later, for every form.
BLOCKS = {
    "matmul-small": {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64},
    "matmul-large": {"BLOCK_M": 128, "BLOCK_N": 256, "BLOCK_K": 64},
    "attention-short": {"BLOCK_M": 64, "BLOCK_N": 64},
    "attention-long": {"BLOCK_M": 64, "BLOCK_N": 64},
    "fla-chunk-h": {"BK": 64, "BV": 64},
    "fla-chunk-o": {"BK": 64, "BV": 64},
    "fla-gla-o": {"BK": 64, "BV": 128},
    "fla-l2norm": {"BT": 16},
    "vllm-state-passing": {"BLOCK_SIZE": 2048},
    "vllm-chunk-bmm": {"BLOCK_SIZE_M": 128, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 32},
    "sglang-chunk-state": {"BLOCK_SIZE_M": 64, "BLOCK_SIZE_N": 128, "BLOCK_SIZE_K": 32},
    "sglang-chunk-scan": {"BLOCK_SIZE_M": 64, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 32},
}


def pin_blocks(blocks: dict[str, int]) -> None:
    import triton

    from tileport.runtime.autotuning import run_first_config

    def usual_first(tuner: Any, _kwargs: Any) -> list[Any]:
        configs = [config for config in tuner.configs if config.kwargs == blocks]
        return sorted(configs, key=lambda config: (abs(config.num_warps - 4), abs(config.num_stages - 3)))

    triton.runtime.Autotuner.prune_configs = usual_first
    triton.runtime.Autotuner.run = run_first_config


def time_limit(_job: Job, name: str) -> float:
    """In the card's worker. The median in microseconds, from a cold L2 cache as for the forms."""
    import triton

    return 1e3 * triton.testing.do_bench(CASES[name].limit.prepare(), return_mode="median")


def main(name: str) -> None:
    import torch

    case = CASES[name]
    pin_blocks(BLOCKS.get(name, {}))
    make_importable(case.package)
    torch.manual_seed(0)
    sys.path.insert(0, str(case.root))
    case.launch(importlib.import_module(case.module))


if __name__ == "__main__":
    main(sys.argv[1])
