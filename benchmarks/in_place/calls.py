"""Calls each case once, with the kernels of the working folder.

python -m benchmarks.in_place.calls CASE... [--time FILE]
"""

import argparse
import functools
import importlib
import json
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.forms.case import Case
from benchmarks.forms.cases import BLOCKS, CASES, pin_blocks
from benchmarks.forms.engines import make_importable


def module_of(case: Case) -> str:
    """The project's own kernels get a name that the project does not have."""
    return case.module if case.package else case.module.replace(".", "_")


def pin(blocks: dict[str, int]) -> None:
    """The original keeps the blocks that its autotuner picks on a quiet card. A winner that joined them comes first."""
    import triton

    pin_blocks(blocks)
    pinned = triton.runtime.Autotuner.prune_configs

    def prune(tuner: Any, kwargs: Any) -> list[Any]:
        is_joined = hasattr(tuner, "tuned") and tuner.tuned.kernel is not tuner
        return tuner.configs if is_joined else pinned(tuner, kwargs)

    triton.runtime.Autotuner.prune_configs = prune


def call(name: str, is_timed: bool) -> float | None:
    """The microseconds of its launch, through all the kernel's decorators. They grow if the CPU cannot keep up."""
    import torch
    import triton

    case = CASES[name]
    pin(BLOCKS.get(name, {}))
    torch.manual_seed(0)
    module = importlib.import_module(module_of(case))
    kernel = getattr(module, case.kernel)
    with mock.patch.object(kernel, "run", wraps=kernel.run) as run:
        case.launch(module)
    again = functools.partial(kernel.run, *run.call_args.args, **run.call_args.kwargs)
    return 1e3 * triton.testing.do_bench(again, return_mode="median") if is_timed else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", metavar="CASE")
    parser.add_argument("--time", type=Path, metavar="FILE", help="time each, and save that as JSON")
    arguments = parser.parse_args()
    for package in {CASES[name].package for name in arguments.cases}:
        make_importable(package)
    times = {name: call(name, bool(arguments.time)) for name in arguments.cases}
    if arguments.time:
        arguments.time.write_text(json.dumps(times))


if __name__ == "__main__":
    main()
