"""How long `convert` and `scan` take. The targets: 0.5 s for one kernel; 60 s and 500 MB for sglang on two cores.

python -m benchmarks.speed
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.corpus import fetch

KERNELS = Path(__file__).resolve().parent.parent / "kernels"
RUNS = 5


def run(*arguments: object) -> tuple[float, float, bytes]:
    """Seconds from start to exit, megabytes of the largest process, and what it printed."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        command = [sys.executable, "-m", "tileport", *map(str, arguments)]
        _, _, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL).pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        return seconds, usage.ru_maxrss / 1024, output.read()


def main() -> None:
    chunk_o = fetch("fla-core") / "fla/ops/common/chunk_o.py"
    conversions = {folder.name: [folder / "original.py"] for folder in sorted(KERNELS.iterdir()) if folder.is_dir()}
    conversions["fla-core chunk_bwd_kernel_dqkwg"] = [chunk_o, "--kernel", "chunk_bwd_kernel_dqkwg"]
    for name, arguments in conversions.items():
        print(f"convert {name}: {statistics.median(run('convert', *arguments)[0] for _ in range(RUNS)):.2f} s")
    library = fetch("sglang")
    seconds, megabytes, output = run("scan", library, "--json")
    kernels = json.loads(output)["kernels"]
    internal = sum(found["code"] == "TP299" for kernel in kernels for found in kernel["diagnostics"])
    print(
        f"scan sglang: {len(list(library.rglob('*.py')))} files, {len(kernels)} kernels, {internal} internal errors, "
        f"{seconds:.0f} s on {len(os.sched_getaffinity(0))} cores; largest process {megabytes:.0f} MB"
    )


if __name__ == "__main__":
    main()
