"""Time `intrinsics check` on all of LLVM, whose target is 10 s, and `intrinsics design` at its limit.

python benchmarks/intrinsics.py .envs/llvm
python benchmarks/intrinsics.py ~/llvm-project --llvm .envs/llvm --since origin/main
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_SECONDS = 10
RUNS = 3


def median_seconds(*arguments: str) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        result = subprocess.run([sys.executable, "-m", "tileport", "intrinsics", *arguments], stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
        if result.returncode > 1:
            sys.exit(result.returncode)
    return statistics.median(times)


def main(*options: str) -> None:
    check = median_seconds("check", *options)
    print(f"check, all of LLVM: {check:.1f} s (target: under {TARGET_SECONDS} s)")
    with tempfile.TemporaryDirectory() as folder:
        sets = (f'{{name = "m{at}", values = {list(range(size))}}}' for at, size in enumerate([2] * 5 + [5] * 4))
        spec = Path(folder) / "largest.toml"
        spec.write_text(f'name = "largest"\ninvalid = [{{m0 = 1, m5 = 4}}]\nmodifiers = [{", ".join(sets)}]')
        seconds = median_seconds("design", str(spec), "--profile", "llvm", "--out", folder)
    print(f"design, 20,000 combinations: {seconds:.1f} s")
    sys.exit(check >= TARGET_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
