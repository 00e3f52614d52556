"""`torch.cuda` and its relatives, for a device whose work is done by the time each call returns."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from tileport.backends.chips import DEFAULT_ARCHITECTURE, capability_of
from tileport.runtime.as_cuda.tensors import CUDA, names_gpu

MARK = "_tileport_stands_in"
# Few enough that a persistent kernel loops at test sizes, and more than one so that its programs can race.
MULTIPROCESSORS = 4
CAPABILITY = divmod(capability_of(DEFAULT_ARCHITECTURE.name), 10)
_MEMORY = 80 << 30
_IDLE = (  # with nothing to do
    "init synchronize set_stream empty_cache empty_host_cache ipc_collect set_sync_debug_mode _sleep "
    "reset_peak_memory_stats reset_max_memory_allocated reset_accumulated_memory_stats set_per_process_memory_fraction"
)
_ZERO = "current_device current_device_index memory_allocated max_memory_allocated memory_reserved max_memory_reserved"
_captures: list["_Graph"] = []


def device_properties(name: str) -> SimpleNamespace:
    return SimpleNamespace(
        name=name,
        gcnArchName=name,
        major=CAPABILITY[0],
        minor=CAPABILITY[1],
        multi_processor_count=MULTIPROCESSORS,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=DEFAULT_ARCHITECTURE.shared_bytes,
        shared_memory_per_multiprocessor=DEFAULT_ARCHITECTURE.shared_bytes + 1024,
        L2_cache_size=50 << 20,
        total_memory=_MEMORY,
        warp_size=DEFAULT_ARCHITECTURE.warp_size,
    )


def launch_obstacle() -> str:
    """Why a launch that is made now is not the one that a GPU would run, if so."""
    return _lacks("the capture of a CUDA graph") if _captures else ""


def _lacks(feature: str) -> str:
    return f"--as-cuda cannot stand in for {feature}"


def _needs_the_driver() -> NoReturn:
    """torch calls this before any real use of CUDA."""
    caller = sys._getframe(1)
    module = caller.f_globals.get("__name__", "")
    feature = f"{module}.{caller.f_code.co_name}" if module.startswith("torch.") else "this use of CUDA"
    raise NotImplementedError(_lacks(feature))


def _always(answer: object) -> Callable[..., Any]:
    return lambda *_args, **_kwargs: answer


class _Guard(contextlib.nullcontext[None]):
    def __init__(self, device: object = None) -> None:
        super().__init__()
        names_gpu(device)


class _Event:
    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        self._time = 0.0

    def record(self, stream: object = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return 1000 * (end._time - self._time)

    wait = synchronize = _always(None)
    query = _always(True)


class _Stream(contextlib.nullcontext[None]):
    device, device_index, cuda_stream, stream_id, priority = CUDA, 0, 0, 0, 0

    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        super().__init__()

    def record_event(self, event: _Event | None = None) -> _Event:
        (event := event or _Event()).record()
        return event

    def is_capturing(self) -> bool:
        return bool(_captures)

    wait_event = wait_stream = synchronize = _always(None)
    query = _always(True)


class _Graph:
    """What is captured runs at once, where a GPU would put it off."""

    def capture_begin(self, *_args: Any, **_kwargs: Any) -> None:
        _captures.append(self)

    def capture_end(self) -> None:
        _captures.remove(self)

    def replay(self) -> NoReturn:
        raise NotImplementedError(_lacks("the replay of a CUDA graph"))

    pool = reset = _always(None)


@contextlib.contextmanager
def _capture(cuda_graph: _Graph, *_args: Any, **_kwargs: Any) -> Iterator[None]:
    cuda_graph.capture_begin()
    try:
        yield
    finally:
        cuda_graph.capture_end()


class _AnyGenerator(type(torch._C.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch._C.Generator, metaclass=_AnyGenerator):
    def __new__(cls, device: Any = "cpu") -> Any:
        return torch._C.Generator("cpu" if names_gpu(device) else device)


class _Autocast:
    """That of the CPU does the casting. With no device named, these functions mean CUDA."""

    def __init__(self) -> None:
        self._is_enabled, self._enable = torch.is_autocast_enabled, torch.set_autocast_enabled
        self._get_dtype, self._set_dtype = torch.get_autocast_dtype, torch.set_autocast_dtype
        self._dtype = torch.float16

    def is_autocast_enabled(self, device_type: str = "cuda") -> bool:
        return self._is_enabled(device_type.replace("cuda", "cpu"))

    def set_autocast_enabled(self, *args: Any) -> None:
        self._enable(args[0].replace("cuda", "cpu") if len(args) > 1 else "cpu", args[-1])

    def get_autocast_dtype(self, device_type: str = "cuda") -> torch.dtype:
        return self._dtype if device_type == "cuda" else self._get_dtype(device_type)

    def set_autocast_dtype(self, device_type: str, dtype: torch.dtype) -> None:
        if device_type == "cuda":
            self._dtype, device_type, dtype = dtype, "cpu", dtype if self._is_enabled("cpu") else torch.bfloat16
        self._set_dtype(device_type, dtype)

    get_autocast_gpu_dtype = get_autocast_dtype


def install() -> None:
    generator, stream, properties = torch.default_generator, _Stream(), device_properties("NVIDIA H100 (--as-cuda)")
    shared = {
        **dict.fromkeys(_IDLE.split(), _always(None)),
        **dict.fromkeys(_ZERO.split(), _always(0)),
        **dict.fromkeys(("is_available", "is_bf16_supported", "is_tf32_supported"), _always(True)),
        **dict.fromkeys(("current_stream", "default_stream"), _always(stream)),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), _always((_MEMORY, _MEMORY))),
        **dict.fromkeys(("device", "device_index", "set_device", "set_device_index"), _Guard),
        **dict.fromkeys(("stream", "Stream", "device_of"), _Stream),
        "device_count": _always(1),
        "current_accelerator": _always(torch.device("cuda")),
    }
    own = {
        MARK: True,
        "_lazy_init": _needs_the_driver,
        "get_device_properties": _always(properties),
        "get_device_name": _always(properties.name),
        "get_device_capability": _always(CAPABILITY),
        "get_arch_list": _always([DEFAULT_ARCHITECTURE.name]),
        "Event": _Event,
        "CUDAGraph": _Graph,
        "graph": _capture,
        "graph_pool_handle": _always(None),
        "is_current_stream_capturing": stream.is_capturing,
        # One generator serves both devices.
        "default_generators": (generator,),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), lambda seed: generator.manual_seed(int(seed))),
        "initial_seed": generator.initial_seed,
        "get_rng_state": lambda device=None: generator.get_state(),
        "set_rng_state": lambda new_state, device=None: generator.set_state(new_state),
        "get_rng_state_all": lambda: [generator.get_state()],
        "set_rng_state_all": lambda new_states: generator.set_state(new_states[0]),
    }
    for module in (torch.cuda, torch.cuda.memory, torch.accelerator):
        vars(module).update({name: value for name, value in shared.items() if hasattr(module, name)})
    vars(torch.cuda).update(own)
    vars(torch.cuda.nvtx).update(dict.fromkeys(("range_push", "range_pop", "mark"), _always(0)))
    vars(torch).update(Generator=_Generator)
    setattr(torch.Tensor, "record_stream", _always(None))  # noqa: B010
    torch.version.cuda = torch.version.cuda or "12.8"
    autocast = _Autocast()
    vars(torch).update({name: getattr(autocast, name) for name in vars(_Autocast) if "autocast" in name})
