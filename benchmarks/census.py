"""What the converter makes of every kernel of a library, without running any."""

import gc
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from benchmarks.corpus import fetch
from tileport.analysis.tiles import prover_for
from tileport.analysis.wraparound import wrapped_indices
from tileport.backends.chips import ARCHITECTURES
from tileport.descriptors.plan.model import KernelPlan, Options
from tileport.errors import InputError
from tileport.ir.values import leaves
from tileport.port.driver import Port, port_kernel
from tileport.port.new_module import NewModule
from tileport.port.policy import Policy
from tileport.port.provenance import provenance_line
from tileport.port.stamp import header, stamped
from tileport.port.warnings import breaches_in, slow_accesses
from tileport.source.kernels import find_kernels, jit_functions, touches_memory
from tileport.source.modules import Function, Project
from tileport.source.parallel import map_files

OPTIONS = Options(ARCHITECTURES["sm_90"])
_Identity = tuple[str, int]


@dataclass
class Entry:
    file: str  # relative to the library's folder
    name: str
    line: int
    refusals: dict[str, str]  # the kind of each code
    forms: dict[str, int] = field(default_factory=dict)  # how many accesses have each
    is_slow: bool = False
    launches: str = ""  # "break" a requirement, or "may break" one
    added_lines: int = 0  # to its kernel and helpers
    added_with_support: int = 0

    @property
    def is_usable(self) -> bool:
        return not (self.refusals or self.is_slow or self.launches)


@dataclass
class Jitted:
    """A function that touches memory: a kernel or a helper."""

    file: str
    name: str
    line: int
    is_portable: bool = False  # a ported kernel, or a helper that is ported with one
    is_usable: bool = False  # the same, by a usable port


@dataclass
class Census:
    functions: list[Jitted] = field(default_factory=list)
    kernels: list[Entry] = field(default_factory=list)

    def portable_share(self) -> str:
        count, portable = len(self.functions), sum(function.is_portable for function in self.functions)
        return f"functions that touch memory: {count}, portable {portable} ({portable / max(count, 1):.1%})"

    def usable_share(self) -> str:
        count, usable = len(self.functions), sum(function.is_usable for function in self.functions)
        return f"usable {usable} ({usable / max(count, 1):.1%})"


@dataclass
class _OfFile:
    kernels: list[Entry] = field(default_factory=list)
    touching: dict[_Identity, Jitted] = field(default_factory=dict)
    portable: set[_Identity] = field(default_factory=set)  # with its kernels, whichever file they are in
    usable: set[_Identity] = field(default_factory=set)


def take_census(package: str, jobs: int = 1) -> Census:
    root = fetch(package)
    paths = [str(path) for path in sorted(root.rglob("*.py")) if b"jit" in path.read_bytes()]
    files = list(map_files(partial(_of_file, root), paths, _lost, jobs))
    portable, usable = set().union(*(file.portable for file in files)), set().union(*(file.usable for file in files))
    functions = [
        replace(found, is_portable=key in portable, is_usable=key in usable)
        for file in files
        for key, found in file.touching.items()
    ]
    return Census(functions, [entry for file in files for entry in file.kernels])


def _of_file(root: Path, path: str, project: Project) -> _OfFile:
    file, found = Path(path).relative_to(root).as_posix(), _OfFile()
    gc.freeze()  # the trees of earlier files stay, and each collection would walk them
    try:
        module = project.open(path)
        for function in filter(touches_memory, jit_functions(module)):
            found.touching[_identity(function)] = Jitted(file, function.name, function.node.lineno)
    except InputError:
        return found
    for kernel in find_kernels(module):
        attempt = port_kernel(kernel, Policy(OPTIONS))
        refusals = {refusal.rule.code: str(refusal.rule.kind) for refusal in attempt.refusals}
        found.kernels.append(entry := Entry(file, kernel.name, kernel.node.lineno, refusals))
        if (plan := attempt.plan) and not refusals:
            _measure(entry, attempt, plan)
            ported = {_identity(frame.function) for frame in (plan.trace.kernel, *plan.trace.helpers)}
            found.portable |= ported
            found.usable |= ported if entry.is_usable else set()
    return found


def _lost(_path: str, message: str) -> _OfFile:
    raise RuntimeError(message)


def _measure(entry: Entry, port: Port, plan: KernelPlan) -> None:
    entry.forms = dict(Counter(planned.form_name for planned in plan.accesses))
    entry.is_slow = bool(slow_accesses(plan))
    if breaches := breaches_in(plan):
        entry.launches = "break" if any(breach.is_sure for breach in breaches) else "may break"
    # A helper of another module that touches no memory stays imported, so the port does not hold it.
    module, called = port.kernel.module, (frame.function for frame in plan.trace.helpers)
    held = {port.kernel.node, *(one.node for one in called if one.module is module or touches_memory(one))}
    own = sum((node.end_lineno or 0) - [*node.decorator_list, node][0].lineno + 1 for node in held)
    around = stamped(header(module.source, [port.kernel.name], entry.file), provenance_line([port.kernel], OPTIONS))
    shared = NewModule(support_module="support").write(port.name, plan).text
    entry.added_lines, entry.added_with_support = ((around + text).count("\n") - own for text in (port.text, shared))


def features_of(plan: KernelPlan) -> list[str]:
    """Each form as a load and as a write, and the harder things that a port may have to do."""
    found = set()
    for planned in plan.accesses:
        access, variant = planned.access, planned.tile.variant
        found.add(f"{planned.form.value} {'write' if access.writes else 'load'}")
        if planned.is_hosted:
            found.add(f"hosted {planned.form.value}")
        if access.operation.startswith("atomic"):
            found.add("atomic")
        if access.point.frame is not plan.trace.kernel:
            found.add("helper")
        if any(list(wrapped_indices(leaf.poly, prover_for(variant))) for leaf in leaves(variant.pointer)):
            found.add("wrap-around")
    return sorted(found)


def _identity(function: Function) -> _Identity:
    return function.module.source.path, function.node.lineno
