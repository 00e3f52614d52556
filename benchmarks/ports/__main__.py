"""Call the wrappers of kernel libraries, port each kernel that they launch, and verify the ports on those launches.

Target, for each library: at least 20 ports, 90% of them accept every launch, and each accepted launch is equal.

It runs on the GPU if there is one, and otherwise under the hardware model with fewer rows. It exits 1 if a port
differs or does not compile, or if a wrapper fails.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.ports import report
from benchmarks.ports.cases import Mode
from tileport import api
from tileport.errors import InputError
from tileport.harness.recording import Recording
from tileport.harness.session import has_cuda_driver
from tileport.harness.workload import default_jobs

FORMS = ("plain", "host")
HERE = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="how names start: liger, fla-l2norm")
    for form in FORMS:
        parser.add_argument(f"--{form}", dest="forms", action="append_const", const=form, help=f"only {form} ports")
    parser.add_argument(
        "--dry",
        choices=["check", "compile"],
        help="run no kernel: only the ports' launch checks at full size, or those and a compile for sm_90",
    )
    parser.add_argument("--shapes", choices=["model", "test"], help="only real models', or only the libraries' tests'")
    parser.add_argument("--unaligned", action="store_true", help="convert with --unaligned")
    parser.add_argument("--port-python", default=sys.executable, metavar="EXE", help="the Python for the ports")
    parser.add_argument("--jobs", type=int, default=default_jobs(), help="processes at a time")
    launches = parser.add_mutually_exclusive_group()
    launches.add_argument("--save", type=Path, metavar="DIR", help="keep the launches in DIR")
    launches.add_argument("--replay", type=Path, metavar="DIR", help="use saved launches in place of the workloads")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write verify's whole report here")
    return parser.parse_args()


def write_port(file: str, kernel: str, out: Path, unaligned: bool) -> str:
    """As `tileport convert FILE --kernel NAME --arch sm_90` does. Returns why there is no port, if so."""
    try:
        name, host = kernel.rpartition(".")[2], out.parent.name == "host"
        text = api.convert(file, kernel=name, arch="sm_90", host=host, unaligned=unaligned)
    except api.Refused as refused:
        return " ".join(sorted({diagnostic.code for diagnostic in refused.diagnostics}))
    except InputError as error:
        return str(error)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    return ""


def write_ports(recording: Recording, folder: Path, arguments: argparse.Namespace) -> dict[tuple[str, str], str]:
    """Of each kernel that was launched, in FOLDER/FORM. Returns the refusals, by file and kernel."""
    kernels = sorted({(launch.file, launch.kernel) for launch in recording.launches().values()})
    with ProcessPoolExecutor(arguments.jobs) as pool:
        writing = [
            (kernel, pool.submit(write_port, *kernel, folder / form / f"port{number}.py", arguments.unaligned))
            for number, kernel in enumerate(kernels)
            for form in arguments.forms or FORMS
        ]
    return {kernel: written.result() for kernel, written in writing if written.result()}


def verify(ports: Path, recording: Recording, port_python: str, jobs: int) -> dict[str, Any]:
    options = {"--ports": ports, "--replay": recording.folder, "--port-python": port_python, "--jobs": jobs}
    command = [sys.executable, "-m", "tileport", "verify", "--json", *(f"{k}={v}" for k, v in options.items())]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode not in (0, 1):
        sys.exit(result.returncode)
    return json.loads(result.stdout)


def main() -> int:
    arguments = parse_arguments()
    mode: Mode = "dry" if arguments.dry else "card" if has_cuda_driver() else "model"
    os.environ["TRITON_INTERPRET"] = "1" if mode == "model" else "0"
    paths = [HERE / "startup", HERE.parents[1], os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
    from benchmarks.ports import dry, launching  # Triton reads TRITON_INTERPRET when it is imported

    start = time.monotonic()

    def done(step: str) -> None:
        print(f"{step} after {time.monotonic() - start:.0f} s", file=sys.stderr)

    with tempfile.TemporaryDirectory() as scratch:
        recording = Recording(arguments.replay or arguments.save or Path(scratch, "recording"))
        cases = launching.chosen_cases(arguments.workloads, arguments.shapes)
        problems = [] if arguments.replay else launching.record(cases, recording, mode, arguments.jobs)
        done("Recorded")
        ports = Path(scratch, "ports")
        refusals = write_ports(recording, ports, arguments)
        done("Converted")
        if arguments.dry:
            result = dry.check(ports, recording, arguments.port_python, arguments.jobs, arguments.dry == "compile")
        else:
            result = verify(ports, recording, arguments.port_python, arguments.jobs)
        done("Replayed")
        result["problems"] += problems
        if arguments.json:
            arguments.json.write_text(json.dumps(result, indent=1))
        return report.show(result, recording, refusals)


if __name__ == "__main__":
    sys.exit(main())
