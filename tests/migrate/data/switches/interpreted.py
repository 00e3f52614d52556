"""Under Triton's own interpreter, with each setting of the switch. Prints what each logs."""

import contextlib
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

from launches import aligned, ops, others

logs = {}
for setting in ("log", "0,log", "1,log"):
    os.environ["TILEPORT_DESCRIPTORS"] = setting
    for kernel in (ops.matmul_kernel, ops.Scores.kernel.fn):
        kernel.switch.told.clear()
    with contextlib.redirect_stderr(io.StringIO()) as log, ThreadPoolExecutor(1) as thread:
        for launch in (aligned, aligned, others):
            thread.submit(launch).result()
    logs[setting] = log.getvalue().splitlines()
# A launch that takes pointers does not mind that its source has changed.
with open(ops.__file__, "w") as file:
    file.write("changed\n")
for setting in ("1", "1,log"):
    os.environ["TILEPORT_DESCRIPTORS"] = setting
    vars(ops.matmul_kernel.switch).pop("_listed", None)
    others()
print(json.dumps(logs))
