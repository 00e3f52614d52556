"""Runs each case's kernel and its rewrites, at each size, and prints those whose outputs differ.

    compare_cases.py REWRITES CASE...

REWRITES has a folder for each way of rewriting. Nothing is copied, so a case may use a tensor of 2**31 elements.
"""

import contextlib
import importlib.util
import json
import sys
from pathlib import Path

import torch
from launching import DEVICE

from tileport.runtime.allocator import supply_allocator
from tileport.runtime.model import hardware_model


def load(path):
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.modules.pop("_descriptors", None)  # each migrated folder has its own
    sys.path.insert(0, str(path.parent))
    spec.loader.exec_module(module)
    del sys.path[0]
    return module


def outputs(case, kernel, size):
    with hardware_model() if DEVICE == "cpu" else contextlib.nullcontext():
        return [output.cpu() for output in case.run(kernel, DEVICE, size)]


def verdict(case, kernel, size, expected):
    try:
        return "equal" if all(map(torch.equal, outputs(case, kernel, size), expected)) else "different"
    except Exception as error:
        return f"{type(error).__name__}: {error}"


verdicts = {}
if Path(sys.argv[1], "bare").exists():  # whose caller sets one
    supply_allocator(DEVICE)
for path in map(Path, sys.argv[2:]):
    case, name = load(path), f"{path.stem}_kernel"
    rewrites = {found.parent.name: load(found) for found in sorted(Path(sys.argv[1]).glob(f"*/{path.name}"))}
    # Triton 3.9 cannot run an original with block pointers.
    original = getattr(rewrites["pointers"] if "pointers" in rewrites and not hasattr(case.tl, "advance") else case, name)
    for size in case.SIZES:
        expected = outputs(case, original, size)
        for way, module in rewrites.items():
            kernel = getattr(module, f"_{name}_td", None) or getattr(module, name)
            verdicts[f"{path.stem} {way} {size}"] = verdict(case, kernel, size, expected)
print(json.dumps(verdicts))
