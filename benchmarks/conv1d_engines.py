"""Compares the drop-ins with vLLM's and sglang's own kernels on random calls. Exits 1 if any differs.

Run `python -m benchmarks.conv1d_engines` on an NVIDIA GPU. With `TRITON_INTERPRET=1` it runs on the CPU, under the
hardware model, and compares both back ends. Neither engine need be installed: one file of each comes from the corpus.
"""

import argparse
import collections
import contextlib
import functools
import multiprocessing
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import triton

from benchmarks.corpus import fetch
from tests.ops.conv1d_cases import copied, whole_storage
from tests.ops.engine_cases import DEFAULT_NULL, NULL, UPDATES, EngineCase, random_engine_cases
from tileport.ascend.toolchain.definitions import load_definition
from tileport.ascend.toolchain.simulation import simulated_npu
from tileport.ops._conv1d import cuda_plan
from tileport.runtime.model import hardware_model

FILES = {
    "vllm": "vllm/model_executor/layers/mamba/ops/causal_conv1d.py",
    "sglang": "sglang/kernels/ops/mamba/causal_conv1d_triton.py",
}
ON_CPU = triton.knobs.runtime.interpret
CALLS = 512  # for each engine
# On a card each case is compiled, which takes a thousand times as long as a call.
CASES, SIZES = (512, {}) if ON_CPU else (48, {"dims": (1, 7, 40, 259, 1024, 2056), "batches": (1, 3, 16)})
VERDICTS = ("identical", "within rounding", "different")


@functools.cache
def own_update(engine: str) -> Callable[..., torch.Tensor]:
    """The engine's function. To import it would need its whole serving stack."""
    has_pdl = not ON_CPU and torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0)
    platform = SimpleNamespace(is_arch_support_pdl=lambda: has_pdl, is_cpu=lambda: False)
    provided = {"triton": triton, "tl": triton.language, "NULL_BLOCK_ID": 0, "current_platform": platform}
    return load_definition(fetch(engine) / FILES[engine], "causal_conv1d_update", provided | vars(platform))


def in_workers(work: Callable[[Any], Any], items: Iterable[Any], jobs: int) -> list[Any]:
    """The workers are forked, to share the imports, so this process must not have used the card."""
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), torch.set_num_threads, (1,)) as pool:
        return list(pool.map(work, items))


def run(update: Callable[..., torch.Tensor], arguments: dict[str, Any]) -> dict[str, torch.Tensor]:
    """What the function returns, and all the memory round each argument afterwards."""
    arguments = {name: copied(value, "cpu" if ON_CPU else "cuda") for name, value in arguments.items()}
    returned = update(**arguments)
    tensors = {name: value for name, value in arguments.items() if isinstance(value, torch.Tensor)}
    shared = torch.tensor([tensor.data_ptr() == returned.data_ptr() for tensor in tensors.values()])
    after = {name: whole_storage(tensor).cpu() for name, tensor in tensors.items()}
    return after | {"returned": returned.cpu(), "shared": shared}


def verdict(case: EngineCase, arguments: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    if case.engine == "sglang":  # it leaves the output of padding uninitialised
        indices = arguments.get("conv_state_indices", torch.arange(case.batch)).tolist()
        null = arguments.get(NULL["sglang"], DEFAULT_NULL["sglang"])
        theirs["returned"][torch.tensor([index == null for index in indices])] = 0
    unequal = {name for name in ours if ours[name].dtype != theirs[name].dtype or not ours[name].equal(theirs[name])}
    if not unequal:
        return "identical"
    if case.engine == "sglang" and case.state_dtype not in (None, case.dtype) and unequal == {"returned"}:
        # sglang rounds each product here too, and tileport does not.
        x, state, weight = (arguments[name] for name in ("x", "conv_state", "weight"))
        unit = max(torch.finfo(tensor.dtype).eps for tensor in (x, state, weight))
        products = weight.float().abs().sum(1).max() * max(x.abs().max(), state.abs().max())
        if torch.allclose(ours["returned"].float(), theirs["returned"].float(), rtol=unit, atol=unit * float(products)):
            return "within rounding"
    print(f"{case.engine}, {case}: differs in {', '.join(sorted(unequal))}", flush=True)
    return "different"


def compare(numbered: tuple[int, EngineCase]) -> list[tuple[str, str, str]]:
    number, case = numbered
    backends = {"cuda": contextlib.nullcontext} | ({"ascend": simulated_npu} if ON_CPU else {})
    verdicts = []
    # Every other case takes the tile of a large batch.
    threads = mock.patch.object(cuda_plan, "_FEWEST_THREADS", cuda_plan._FEWEST_THREADS * (number % 2))
    with threads, hardware_model() if ON_CPU else contextlib.nullcontext():
        for seed in range(number, CALLS, CASES):
            arguments = case.arguments(seed=seed)
            if (case.dtype, case.state_dtype) == (torch.float16, torch.bfloat16):
                # sglang moves such a state through fp16, which would round its smallest values.
                arguments["conv_state"].copy_(arguments["conv_state"].half())
            theirs = run(own_update(case.engine), arguments)
            for backend, chosen in backends.items():
                with chosen():
                    ours = run(UPDATES[case.engine], arguments)
                verdicts.append((case.engine, backend, verdict(case, arguments, ours, theirs)))
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cases = {engine: random_engine_cases(engine, options.seed, CASES, **SIZES) for engine in UPDATES}
    for engine, drawn in cases.items():
        values = {field.name: {getattr(case, field.name) for case in drawn} for field in fields(EngineCase)}
        print(f"{engine}: {CASES} cases vary in", ", ".join(name for name in values if len(values[name]) > 1))
    results = in_workers(compare, [pair for drawn in cases.values() for pair in enumerate(drawn)], options.jobs)
    counts = collections.Counter(result for verdicts in results for result in verdicts)
    print(f"\nOn {'the CPU' if ON_CPU else torch.cuda.get_device_name()}, with Triton {triton.__version__}:")
    for engine, backend in dict.fromkeys(result[:2] for result in counts):
        print(f"{engine}, {backend}:", ", ".join(f"{counts[engine, backend, name]} {name}" for name in VERDICTS))
    return int(any(result[2] == "different" for result in counts))


if __name__ == "__main__":
    sys.exit(main())
