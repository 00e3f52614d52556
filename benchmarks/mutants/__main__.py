"""Plant faults in right ports, and list them with their effects.

python -m benchmarks.mutants [--work DIR] [--each N] [--seed N] [--only WORD]
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.mutants.catalogue import Mutant, read_mutants, save, write_mutants


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, help="keep the mutants and their index.json here, or reuse those")
    parser.add_argument("--each", type=int, default=80, help="the most mutants of one kind (80)")
    parser.add_argument("--seed", type=int, default=0, help="which mutants are drawn")
    parser.add_argument("--only", default="", metavar="WORD", help="only the mutants whose file has this in its path")
    return parser.parse_args()


def settle_effects(folder: Path, mutants: list[Mutant], chosen: list[Mutant]) -> None:
    from benchmarks.mutants.oracle import effect_of
    from tileport.runtime.model import hardware_model

    with hardware_model():
        for mutant in (mutant for mutant in chosen if not mutant.effect):
            mutant.effect, mutant.witness = effect_of(mutant, folder)
            save(folder, mutants)


def main() -> int:
    arguments = parse_arguments()
    os.environ |= {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1", "TILEPORT_MODULES": "{}"}
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.work or Path(scratch)).resolve()
        is_new = not (folder / "index.json").exists()
        mutants = write_mutants(folder, arguments.each, arguments.seed) if is_new else read_mutants(folder)
        chosen = [mutant for mutant in mutants if arguments.only in mutant.file]
        settle_effects(folder, mutants, chosen)
        for mutant in chosen:
            print(f"{mutant.effect:<8}{mutant.file}:{mutant.line}: {mutant.change}")
        print(Counter(mutant.effect for mutant in chosen))
    return 0


if __name__ == "__main__":
    sys.exit(main())
