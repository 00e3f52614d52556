"""Launches each kernel from a thread of a subprocess."""
import contextvars
import subprocess
import sys
import threading

if sys.argv[1:] != ["child"]:
    sys.exit(subprocess.run([sys.executable, __file__, "child"]).returncode)

import originals
import ports
import torch
import triton.language as tl


def launch_all():
    torch.manual_seed(0)
    x, out = torch.randn(512), torch.zeros(256)
    shared = torch.randn(12)
    originals.aliased_kernel[(1,)](shared, shared[4:], 8)
    originals.renamed_kernel[(1,)](x, out, torch.empty(0), (1, 5), fill=-float("inf"), DTYPE=tl.float16, ACT=originals.double)
    for _ in range(5):
        originals.host_kernel[(1,)](torch.randn(8), out)
    originals.unaligned_kernel[(1,)](torch.from_numpy(x.numpy()[1:]), out)
    ports._extra_parameter_kernel_td[(1,)](x, 8, out)
    for name in ("regrouped", "last_bit", "precision", "idle"):
        getattr(originals, f"{name}_kernel")[(1,)](x, out)
    originals.overread_kernel[(1,)](x[:8].clone(), out)
    originals.racy_kernel[(2,)](x, out)
    originals.strange_argument_kernel[(1,)](out, {1})


thread = threading.Thread(target=contextvars.copy_context().run, args=[launch_all])
thread.start()
thread.join()
