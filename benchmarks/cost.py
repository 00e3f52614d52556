"""What one run of the `tileport` command costs."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # workers included
    megabytes: float  # of the largest process
    output: bytes


def run(*arguments: object) -> Cost:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        command = [sys.executable, "-m", "tileport", *map(str, arguments)]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=errors).pid, 0)
        seconds = time.perf_counter() - start
        for file in (output, errors):
            file.seek(0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit(f"tileport {arguments[0]} failed: {errors.read().decode(errors='replace')}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())
