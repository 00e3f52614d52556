"""Plant faults in right ports, and count those that `verify` catches with generated launches alone.

    python -m benchmarks.mutants [--work DIR] [--each N] [--seed N] [--only WORD] [--launches N] [--list]

Target: at least 300 faults change a result, verify calls 95% of those different, and it calls every right port equal.

Whether a fault changes a result is decided first, by launches of the benchmark's own. All of it runs on the CPU, and
nothing is compiled. It exits 1 if the target is missed.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.mutants.catalogue import Mutant, read_mutants, save, write_mutants
from benchmarks.mutants.operators import KINDS
from tileport.harness.generate.styles import STYLES

LEAST_FAULTS, LEAST_SHARE = 300, 0.95


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, help="keep the mutants and their index.json here, or reuse those")
    parser.add_argument("--each", type=int, default=80, help="the most mutants of one kind (80)")
    parser.add_argument("--seed", type=int, default=0, help="which mutants are drawn")
    parser.add_argument("--only", default="", metavar="WORD", help="only the mutants whose file has this in its path")
    parser.add_argument("--launches", type=int, default=len(STYLES), help="for each port (verify's default)")
    parser.add_argument("--list", action="store_true", help="list the mutants with their effects, and verify none")
    return parser.parse_args()


def judge_all(folder: Path, mutants: list[Mutant], launches: int) -> bool:
    """Prints each miss and the counts, and returns whether the target is met."""
    from benchmarks.mutants.judging import verdict_of

    ports, equal = dict.fromkeys((mutant.original, mutant.port) for mutant in mutants), 0
    for original, port in ports:
        found = verdict_of(folder / original, folder / port, launches)
        equal += found.verdict == "equal"
        if found.verdict != "equal":
            print(f"right, but {found.verdict}: {port}: {found.reason}", flush=True)
    faults = [mutant for mutant in mutants if mutant.effect == "changes"]
    planted, caught, needed = Counter(mutant.kind for mutant in faults), Counter[str](), Counter[int]()
    for mutant in faults:
        found = verdict_of(folder / mutant.original, folder / mutant.file, launches)
        if found.verdict == "different":
            caught[mutant.kind] += 1
            needed[len(found.replays)] += 1
        else:
            print(
                f"wrong, but {found.verdict}: {mutant.file}:{mutant.line}: {mutant.change} {found.reason}", flush=True
            )
    print(*(f"{kind:<11} {caught[kind]:>3} of {planted[kind]}" for kind in KINDS), sep="\n")
    print("Caught by the launch of each number:", ", ".join(f"{at}: {count}" for at, count in sorted(needed.items())))
    print(f"{len(mutants)} mutants:", ", ".join(f"{n} {one}" for one, n in Counter(m.effect for m in mutants).items()))
    share = caught.total() / max(len(faults), 1)
    print(f"{caught.total()} of the {len(faults)} that change a result are different ({share:.1%})")
    print(f"{equal} of {len(ports)} right ports are equal")
    return len(faults) >= LEAST_FAULTS and share >= LEAST_SHARE and equal == len(ports)


def main() -> int:
    arguments = parse_arguments()
    os.environ |= {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1", "TILEPORT_MODULES": "{}"}
    from benchmarks.mutants.oracle import effect_of  # Triton reads TRITON_INTERPRET when it is imported
    from tileport.runtime.model import hardware_model

    with tempfile.TemporaryDirectory() as scratch, hardware_model():
        folder = (arguments.work or Path(scratch)).resolve()
        is_new = not (folder / "index.json").exists()
        mutants = write_mutants(folder, arguments.each, arguments.seed) if is_new else read_mutants(folder)
        chosen = [mutant for mutant in mutants if arguments.only in mutant.file]
        for mutant in (mutant for mutant in chosen if not mutant.effect):
            mutant.effect, mutant.witness = effect_of(mutant, folder)
            save(folder, mutants)
        if not arguments.list:
            return int(not judge_all(folder, chosen, arguments.launches))
        print(*(f"{one.effect:<8}{one.file}:{one.line}: {one.change}" for one in chosen), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
