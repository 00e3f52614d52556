"""`interpreted_ports.py MODULE...`: under Triton's own interpreter, each launch runs a kernel and `ported_MODULE`'s port.

Prints a JSON object of the kernels that ran, each with what went wrong, or null.
"""
import copy
import importlib
import json
import sys
import traceback

import launching
import torch
import triton

RESULTS = {}


class Both(triton.runtime.KernelInterface):
    def __init__(self, name, original, port):
        self.name, self.original, self.port = name, original, port

    def run(self, *args, grid, warmup, **kwargs):
        copies = copy.deepcopy((args, kwargs))
        try:
            self.original[grid](*args, **kwargs)
        except Exception:  # the interpreter has faults of its own
            return
        RESULTS.setdefault(self.name, None)
        try:
            self.port[grid](*copies[0], **copies[1])
            for ours, theirs in zip([*copies[0], *copies[1].values()], [*args, *kwargs.values()]):
                if isinstance(ours, torch.Tensor):
                    assert ours.untyped_storage().tolist() == theirs.untyped_storage().tolist()
        except Exception:
            RESULTS[self.name] = traceback.format_exc()


for name in sys.argv[1:]:
    module, ports = importlib.import_module(name), importlib.import_module(f"ported_{name}")
    for kernel, original in list(vars(module).items()):
        if port := getattr(ports, f"_{kernel.removesuffix('_kernel').strip('_')}_kernel_td", None):
            setattr(module, kernel, Both(kernel, original, port))
for launcher, size in launching.LAUNCHERS:
    torch.manual_seed(0)
    launcher(*size)
print(json.dumps(RESULTS))
