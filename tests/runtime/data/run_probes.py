"""`run_probes.py DEVICE [NAME...]` prints what each probe did, as JSON. On the CPU it uses the model."""
import contextlib
import hashlib
import json
import linecache
import sys

import probes
import torch

from tileport.runtime.model import HardwareFault, hardware_model


def outcome(name, device):
    probe = probes.SOUND.get(name) or probes.FAULTS[name][0]
    try:
        tensors = probe(device) or []
        if device == "cuda":
            torch.cuda.synchronize()
        return {"bytes": [hashlib.sha256(bytes(t.cpu().view(torch.uint8).tolist())).hexdigest() for t in tensors]}
    except HardwareFault as fault:
        return {"fault": fault.kind, "source": linecache.getline(fault.file, fault.line).strip()}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"[:200]}


device, *names = sys.argv[1:]
probes.set_allocator(device)
with hardware_model() if device == "cpu" else contextlib.nullcontext():
    results = {name: outcome(name, device) for name in names or [*probes.SOUND, *probes.FAULTS]}
for name, result in results.items():
    result["expected_fault"] = probes.FAULTS.get(name, (None, None))[1]
print(json.dumps(results))
