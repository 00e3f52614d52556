"""Convert the kernels of liger-kernel and fla-core with no hand edit, and verify those that the workloads launch.

    python -m benchmarks.ports [WORKLOAD...] [--host] [--json FILE]

It runs on the GPU if there is one, and otherwise under the hardware model. It exits 1 if any port differs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.corpus import fetch
from benchmarks.workloads import WORKLOADS
from tileport.backends.chips import ARCHITECTURES
from tileport.descriptors.plan.model import Options
from tileport.port.conversion import convert
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project
from tileport.source.writing import write_files

# Kernels that many ops of fla-core share.
SHARED_FOLDERS = ("fla/ops/common", "fla/ops/utils")


def source_files(names: list[str]) -> list[Path]:
    files: list[Path] = []
    for workload in (WORKLOADS[name] for name in names):
        root, module = fetch(workload.package), workload.target.partition(":")[0].replace(".", "/")
        folders = [module, *SHARED_FOLDERS] if (root / module).is_dir() else []
        files += [path for folder in folders for path in sorted((root / folder).glob("*.py"))] or [
            root / f"{module}.py"
        ]
    return list(dict.fromkeys(files))


def port_file(path: Path, folder: str, options: Options) -> None:
    """Each kernel on its own, as `tileport convert PATH --kernel NAME --arch sm_90 --out FILE` does."""
    for kernel in find_kernels(Project().open(str(path))):
        out = Path(folder, f"{path.parent.name}_{path.stem}_{kernel.name}.py")
        write_files(convert(str(path), [kernel.name], str(out), options, force=False).files)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--host", action="store_true", help="convert with --host")
    parser.add_argument("--json", type=Path, help="also write verify's whole report here")
    arguments = parser.parse_args()
    names, options = arguments.workloads or list(WORKLOADS), Options(ARCHITECTURES["sm_90"], host=arguments.host)
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(port_file, folder=folder, options=options), source_files(names)))
        verify = [sys.executable, "-m", "tileport", "verify", "--ports", folder, "--no-autotune", "--json"]
        workloads = [sys.executable, "-m", "benchmarks.workloads", *names]
        output = subprocess.run([*verify, "--", *workloads], stdout=subprocess.PIPE, text=True, check=False).stdout
    if arguments.json:
        arguments.json.write_text(output)
    return print_report(json.loads(output))


def print_report(report: dict) -> int:
    launched = [kernel for kernel in report["kernels"] if kernel["launches"]]
    for kernel in launched:
        place = "/".join(Path(kernel["file"]).parts[-3:])
        detail = "bit for bit" if kernel["bit_for_bit"] else "up to rounding"
        if kernel["verdict"] != "equal":
            detail = kernel["failures"][0]["reason"] if kernel["failures"] else kernel["reason"]
        print(f"{kernel['verdict']:<12} {kernel['launches']:>2} launches  {place}: {kernel['name']}: {detail}")
    verdicts = Counter(kernel["verdict"] for kernel in launched)
    exact = sum(kernel["verdict"] == "equal" and bool(kernel["bit_for_bit"]) for kernel in launched)
    print(*report["problems"], sep="\n")
    print(f"{dict(verdicts)}; {exact} bit for bit; on {report['gpu'] or 'the CPU'} with Triton {report['triton']}")
    return int(bool(verdicts["different"]) or not verdicts["equal"])


if __name__ == "__main__":
    sys.exit(main())
