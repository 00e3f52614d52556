"""Print the plan and the lowered form of each kernel in some files, for sm_90.

python -m scripts.stages FILE... [--host]
python -m scripts.stages --update      # rewrites the snapshots in tests/convert/stages
"""

import argparse
from pathlib import Path

from tileport.codegen.vocabulary import Vocabulary
from tileport.descriptors.listing import lowered_as_text, plan_as_text
from tileport.descriptors.lower.kernel import lower_kernel
from tileport.port.driver import port_kernel
from tileport.port.policy import Policy, options_from
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project

ROOT = Path(__file__).resolve().parent.parent
SNAPSHOTS = ROOT / "tests" / "convert" / "stages"
_SOURCES = {"examples": "kernels/*/original.py", "cases": "tests/data/cases/*.py", "hard": "tests/data/hard/*.py"}


def stages(paths: list[Path], host: bool) -> str:
    parts = []
    for kernel in (kernel for path in paths for kernel in find_kernels(Project().open(str(path)))):
        port = port_kernel(kernel, Policy(options_from("sm_90", assume_aligned=False, host=host)))
        parts.append(f"== {kernel.name}")
        if port.plan is None or port.refusals:
            parts += [f"{refusal.rule.code} {refusal.message}" for refusal in port.refusals]
            continue
        lowered = lower_kernel(port.plan, Vocabulary([kernel]))
        parts += [
            "-- plan",
            plan_as_text(port.plan),
            "-- lowered",
            lowered_as_text(lowered),
            "-- requires",
            *port.requires,
        ]
    return "\n".join(parts) + "\n"


def snapshots() -> dict[Path, str]:
    return {
        SNAPSHOTS / f"{name}{'_host' if host else ''}.txt": stages(sorted(ROOT.glob(pattern)), host)
        for name, pattern in _SOURCES.items()
        for host in (False, True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--host", action="store_true")
    parser.add_argument("--update", action="store_true")
    arguments = parser.parse_args()
    for path, text in snapshots().items() if arguments.update else ():
        path.write_text(text, encoding="utf-8")
    print(stages(arguments.files, arguments.host), end="")


if __name__ == "__main__":
    main()
