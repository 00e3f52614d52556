"""What cuBLAS and `scaled_dot_product_attention` take for the work of a case."""

from collections import Counter
from collections.abc import Callable, Sequence

from benchmarks.forms.case import Limit, tensor


def cublas(m: int, n: int, k: int, dtype: str = "float16", batch: int = 1) -> Limit:
    def prepare() -> Callable[[], object]:
        a, b = tensor(batch, m, k, dtype=dtype).squeeze(0), tensor(batch, k, n, dtype=dtype).squeeze(0)
        return lambda: a @ b

    return Limit("cuBLAS", prepare)


def cublas_fp8(m: int, n: int, k: int) -> Limit:
    """With one scale for each operand."""

    def prepare() -> Callable[[], object]:
        import torch

        a, b = (tensor(rows, k, dtype="float8_e4m3fn") for rows in (m, n))
        scale = torch.ones((), device=a.device)
        return lambda: torch._scaled_mm(a, b.T, scale, scale, out_dtype=torch.bfloat16)

    return Limit("cuBLAS", prepare)


def sdpa(lengths: Sequence[int], heads: int, dim: int, *, kv_heads: int = 0, is_causal: bool, dtype: str) -> Limit:
    """It takes no ragged batch, so each length has a call of its own."""

    def prepare() -> Callable[[], object]:
        from torch.nn.functional import scaled_dot_product_attention

        counts = (heads, kv_heads or heads, kv_heads or heads)
        batches = [
            [tensor(batch, count, length, dim, dtype=dtype) for count in counts]
            for length, batch in Counter(lengths).items()
        ]
        options = {"is_causal": is_causal, "enable_gqa": bool(kv_heads)}
        return lambda: [scaled_dot_product_attention(*qkv, **options) for qkv in batches]

    return Limit("SDPA", prepare)
