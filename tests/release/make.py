"""Have a release write its fixtures. README.md says how to run this."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from scenarios import DATA, HOST, INTRINSICS, ON_CPU, SCENARIOS, TUNED, play, tileport
from surface import surface

PLAIN_KERNELS = " ".join(f"--kernel {name}" for name in ("scalar", "column", "rows", "neighbours", "two_strides"))
WRITING = [
    "convert rms_norm",
    f"convert rms_norm/original.py --host --out {HOST}",
    f"convert matmul/original.py --out {TUNED}",  # only so that its launch is recorded
    f"verify --ports . {ON_CPU} --save recordings/ports -- python launches.py",
    f"tune matmul/original.py --replay recordings/ports --out {TUNED}",
    f"convert forms.py --arch sm_90 {PLAIN_KERNELS} --out ports/forms_plain.py",
    "convert forms.py --host --out ports/forms_host.py",
    "migrate new/tiles/pointers.py --to pointers",
    "migrate new/tiles/device.py --to descriptors",
    "migrate new/tiles/host.py --to descriptors --host",
    f"verify old new {ON_CPU} --save recordings/migration -- python launches.py",
    "fuse line.py --out fused.py",
    "intrinsics design intrinsics/move.toml --profile llvm --out intrinsics",
    f"{INTRINSICS} --write-baseline intrinsics/baseline.json",
]


def main(release):
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(DATA / "project", Path(scratch, "made", "project")))
        inputs = [path for path in project.rglob("*") if path.is_file()]
        shutil.copytree(project / "old", project / "new")
        (project / "ports").mkdir()
        for command in WRITING:
            said = tileport(project, command)
            assert said["status"] == 0, (command, said)
        said = {
            name: play(scenario, Path(shutil.copytree(project, Path(scratch, str(number), "project"))))
            for number, (name, scenario) in enumerate(SCENARIOS.items())
        }
        for path in inputs:
            path.unlink()
        shutil.copytree(project, DATA / release / "written", ignore=shutil.ignore_patterns("__pycache__"))
    (DATA / release / "said.json").write_text(json.dumps(said, indent=1) + "\n")
    (DATA / release / "surface.txt").write_text("\n".join(surface()) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
