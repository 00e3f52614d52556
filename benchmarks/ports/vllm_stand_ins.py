"""Lets vLLM's Triton modules be imported from its Python files alone, with no compiled extension or server.

The modules of REAL are imported as they are. Any other is an empty stand-in, but for the few things that the wrappers
ask of it, which are answered as on an H100. Whatever else is taken from one raises if it is called.
"""

import importlib.abc
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import Mock

from tileport.backends.chips import ARCHITECTURES

REAL = (
    "vllm._descriptors",  # after `migrate --to both`
    "vllm._tuning",  # after `tune --in-place`
    "vllm.envs",
    "vllm.model_executor.determinism.batch_invariant",
    "vllm.model_executor.layers.lightning_attn",
    "vllm.model_executor.layers.mamba.ops.",
    "vllm.model_executor.layers.quantization.awq_triton",
    "vllm.model_executor.layers.quantization.utils.fp8_utils",
    "vllm.model_executor.layers.quantization.utils.int8_utils",
    "vllm.model_executor.layers.rotary_embedding.mrope",
    "vllm.model_executor.warmup.jit_warmup",
    "vllm.third_party.flash_linear_attention.ops.",
    "vllm.triton_utils",
    "vllm.utils.math_utils",
    "vllm.v1.attention.ops.",
    "vllm.v1.worker.gpu.sample.",
    "vllm.v1.worker.gpu.spec_decode.draft_logits",
)


def _answers(module: str) -> dict[str, Any]:
    import torch

    def always(value: object) -> Any:
        return lambda *_args, **_kwargs: value

    platform = SimpleNamespace(
        **dict.fromkeys(["is_cuda", "is_cuda_alike", "is_arch_support_pdl", "supports_fp8"], always(True)),
        **dict.fromkeys(["is_rocm", "is_xpu", "is_cpu", "is_fp8_fnuz"], always(False)),
        device_type="cuda",
        fp8_dtype=always(torch.float8_e4m3fn),
        get_device_name=always("NVIDIA H100 80GB HBM3"),
        get_device_capability=always(SimpleNamespace(major=9, minor=0)),
        has_device_capability=lambda capability: capability <= 90,
        is_device_capability=lambda capability: capability == 90,
        is_device_capability_family=lambda capability: capability == 90,
    )
    return {
        "vllm.logger": {"init_logger": lambda _name: Mock()},
        "vllm.model_executor.layers.quantization.utils.quant_utils": {"get_fp8_min_max": always((-448.0, 448.0))},
        "vllm.platforms": {"current_platform": platform},
        "vllm.triton_utils.importing": {"HAS_TRITON": True},
        "vllm.utils.gpu_sync_debug": {"gpu_sync_allowed": nullcontext},
        "vllm.utils.mem_utils": {"get_max_shared_memory_bytes": always(ARCHITECTURES["sm_90"].shared_bytes)},
        "vllm.utils.platform_utils": {"num_compute_units": always(132), "get_device_name_as_file_name": always("H100")},
        "vllm.utils.torch_utils": {"direct_register_custom_op": always(None), "async_tensor_h2d": torch.as_tensor},
        "vllm.v1.attention.backends.utils": {"PAD_SLOT_ID": -1, "NULL_BLOCK_ID": 0},
        "vllm.v1.kv_cache_interface": {"is_quantized_kv_cache": lambda name: name != "auto"},
    }.get(module, {})


class _Absent:
    """Can be a base class or an annotation, and no more."""

    def __new__(cls, *_args: object, **_kwargs: object) -> "_Absent":
        raise NotImplementedError(f"{cls.__name__} needs a stand-in")


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> type:
        if name.startswith("__") or PathFinder.find_spec(name, self.__path__):  # a submodule is still to be imported
            raise AttributeError(name)
        return type(f"{self.__name__}.{name}", (_Absent,), {})


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "vllm" or (name.startswith(REAL) and not _answers(name)):
            return None
        if (real := PathFinder.find_spec(name, path)) is None:
            return None
        spec = ModuleSpec(name, self)
        spec.submodule_search_locations = list(real.submodule_search_locations or ())
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_answers(module.__name__))


def install() -> None:
    sys.meta_path.insert(0, _Finder())
