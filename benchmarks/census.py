"""What the converter makes of every kernel of a library, without running any."""

from collections import Counter
from dataclasses import dataclass, field, replace

from benchmarks.corpus import fetch
from tileport.analysis.tiles import prover_for
from tileport.analysis.wraparound import wrapped_indices
from tileport.backends.chips import ARCHITECTURES
from tileport.descriptors.plan.model import KernelPlan, Options
from tileport.errors import InputError
from tileport.ir.values import leaves
from tileport.port.driver import port_kernel
from tileport.port.policy import Policy
from tileport.port.warnings import warnings_for
from tileport.source.kernels import find_kernels, jit_functions, touches_memory
from tileport.source.modules import Function, Project

OPTIONS = Options(ARCHITECTURES["sm_90"])


@dataclass
class Entry:
    file: str  # relative to the library's folder
    name: str
    line: int
    refusals: dict[str, str]  # the kind of each code
    forms: dict[str, int] = field(default_factory=dict)  # how many accesses have each
    is_slow: bool = False


@dataclass
class Jitted:
    """A function that touches memory: a kernel or a helper."""

    file: str
    name: str
    line: int
    is_portable: bool = False  # a ported kernel, or a helper that is ported with one


@dataclass
class Census:
    functions: list[Jitted] = field(default_factory=list)
    kernels: list[Entry] = field(default_factory=list)

    def portable_share(self) -> str:
        count, portable = len(self.functions), sum(function.is_portable for function in self.functions)
        return f"functions that touch memory: {count}, portable {portable} ({portable / max(count, 1):.1%})"


def take_census(package: str) -> Census:
    root, project, census = fetch(package), Project(), Census()
    touching: dict[tuple[str, int], Jitted] = {}
    portable: set[tuple[str, int]] = set()
    for path in sorted(root.rglob("*.py")):
        if b"jit" not in path.read_bytes():
            continue
        file = path.relative_to(root).as_posix()
        try:
            module = project.open(str(path))
            for function in filter(touches_memory, jit_functions(module)):
                touching[_identity(function)] = Jitted(file, function.name, function.node.lineno)
        except InputError:
            continue
        for kernel in find_kernels(module):
            attempt = port_kernel(kernel, Policy(OPTIONS))
            refusals = {refusal.rule.code: str(refusal.rule.kind) for refusal in attempt.refusals}
            entry = Entry(file, kernel.name, kernel.node.lineno, refusals)
            if (plan := attempt.plan) and not refusals:
                entry.forms = dict(Counter(planned.form.value for planned in plan.accesses))
                entry.is_slow = any(warning.startswith("Much slower") for warning in warnings_for(plan))
                portable |= {_identity(frame.function) for frame in (plan.trace.kernel, *plan.trace.helpers)}
            census.kernels.append(entry)
    census.functions = [replace(found, is_portable=key in portable) for key, found in touching.items()]
    return census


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


def _identity(function: Function) -> tuple[str, int]:
    return function.module.source.path, function.node.lineno
