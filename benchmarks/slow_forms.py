"""Rank the causes of slow forms in the corpus: why a port moves rows or elements one at a time.

    python -m benchmarks.slow_forms [PACKAGE...] [--sample N] [--list]

It plans the kernels that benchmarks/verdicts.tsv calls slow, for sm_90, and runs none.
"""

import argparse
import csv
import gc
import random
from collections import Counter
from collections.abc import Iterator, Sequence

from benchmarks.census import OPTIONS
from benchmarks.corpus import LIBRARIES, fetch
from benchmarks.verdicts import SNAPSHOT, Row
from tileport.analysis.statements import trace_kernel
from tileport.descriptors.plan.model import AccessPlan, KernelPlan
from tileport.descriptors.plan.planning import plan_kernel
from tileport.harness.timing.comparisons import aligned
from tileport.ir.atoms import Atom, Defined, Kind, Op, atoms, behind, is_defined
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Frame, Trace
from tileport.port.warnings import slow_accesses
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project

_QUOTIENTS, _REMAINDERS = {Ops.DIV, Ops.SHR}, {Ops.MOD, Ops.BIT_AND}
_CHOICES = {Ops.MIN, Ops.MAX, Ops.WHERE, Ops.SELECT}


def _parts(index: Poly, seen: frozenset[Atom] = frozenset()) -> frozenset[Atom]:
    """The tensors that it is made of, through casts too."""
    new = {atom for poly in behind([index]) for atom in atoms(poly) if atom.axes} - seen
    seen |= new
    for cast in (atom for atom in new if is_defined(atom, Kind.CAST)):
        seen = _parts(cast.definition.operands[0], seen)
    return seen


def cause_of(access: AccessPlan) -> str:
    tile = access.tile
    parts = _parts(tile.indexed)
    operations = {atom.name for atom in parts if isinstance(atom, Op)}
    if not parts:
        return "a mask that is no box" if tile.mask.residual else "strides that no descriptor takes"
    if any(is_defined(atom, Kind.LOAD) for atom in parts):
        return "indices from memory"
    if any(isinstance(atom, Defined) and atom.definition.kind not in (Kind.CAST, Kind.JOIN) for atom in parts):
        return "indices from a scan, a sort or floats"
    if operations & _CHOICES:
        return "a clamped or selected index"
    if operations & _QUOTIENTS:
        return "an index split by // and %" if operations & _REMAINDERS else "an index divided, as in i // group"
    if operations & _REMAINDERS:
        return "an index that wraps, as in i % n"
    return "another computed index"


def slow_kernels(packages: Sequence[str]) -> list[Row]:
    with SNAPSHOT.open(encoding="utf-8", newline="") as file:
        rows = [Row(*fields) for fields in csv.reader(file, delimiter="\t")]
    return [row for row in rows if row.verdict == "slow" and row.library in packages]


def plans_of(rows: Sequence[Row]) -> Iterator[tuple[Row, KernelPlan]]:
    project = Project()
    for row in sorted(rows):
        gc.freeze()  # the trees of earlier files stay, and each collection would walk them
        module = project.open(str(fetch(row.library) / row.file))
        (kernel,) = (kernel for kernel in find_kernels(module) if kernel.node.lineno == int(row.line))
        yield row, plan_kernel(trace_kernel(kernel, Trace(Frame(kernel)), ()), OPTIONS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help=", ".join(LIBRARIES))
    parser.add_argument("--sample", type=int, default=300, metavar="N", help="of the slow ports; 0 takes all")
    parser.add_argument("--list", action="store_true", help="also print each slow access")
    arguments = parser.parse_args()
    if unknown := [package for package in arguments.packages if package not in LIBRARIES]:
        parser.error(f"{unknown[0]} is not in benchmarks/corpus.tsv")
    slow = slow_kernels(arguments.packages or list(LIBRARIES))
    sample = random.Random(0).sample(slow, min(arguments.sample or len(slow), len(slow)))
    ports: list[set[str]] = []
    accesses: Counter[str] = Counter()
    for row, plan in plans_of(sample):
        causes = {access.access: cause_of(access) for access in slow_accesses(plan)}
        ports.append(set(causes.values()))
        accesses.update(causes.values())
        for access, cause in causes.items() if arguments.list else ():
            print(f"{row.library}/{row.file}:{access.location.line}: {cause}")
    ranking = Counter(cause for causes in ports for cause in causes).most_common()
    table = [(cause, str(count), str(ports.count({cause})), str(accesses[cause])) for cause, count in ranking]
    print(*aligned([("cause", "ports", "as the only cause", "accesses"), *table]), sep="\n")
    print(f"{len(sample)} of {len(slow)} slow ports; {ports.count(set())} of those have no slow form any more")


if __name__ == "__main__":
    main()
