"""How long `convert` and `scan` take. The targets: 0.5 s for one kernel; 60 s and 500 MB for sglang on two cores.

python -m benchmarks.speed
"""

import json
import statistics
from pathlib import Path

from benchmarks.corpus import fetch
from benchmarks.cost import run
from tileport.source.parallel import cores

KERNELS = Path(__file__).resolve().parent.parent / "kernels"
RUNS = 5


def main() -> None:
    chunk_o = fetch("fla-core") / "fla/ops/common/chunk_o.py"
    conversions = {folder.name: [folder / "original.py"] for folder in sorted(KERNELS.iterdir()) if folder.is_dir()}
    conversions["fla-core chunk_bwd_kernel_dqkwg"] = [chunk_o, "--kernel", "chunk_bwd_kernel_dqkwg"]
    for name, arguments in conversions.items():
        costs = [run("convert", *arguments) for _ in range(RUNS)]
        seconds, cpu = (
            statistics.median(times) for times in zip(*((c.seconds, c.cpu_seconds) for c in costs), strict=True)
        )
        print(f"convert {name}: {seconds:.2f} s ({cpu:.2f} of CPU)")
    library = fetch("sglang")
    cost = run("scan", library, "--json")
    kernels = json.loads(cost.output)["kernels"]
    internal = sum(found["code"] == "TP299" for kernel in kernels for found in kernel["diagnostics"])
    print(
        f"scan sglang: {len(list(library.rglob('*.py')))} files, {len(kernels)} kernels, {internal} internal errors, "
        f"{cost.seconds:.0f} s ({cost.cpu_seconds:.0f} of CPU) on {cores()} cores; "
        f"largest process {cost.megabytes:.0f} MB"
    )


if __name__ == "__main__":
    main()
