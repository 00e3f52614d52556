"""What the converter makes of every kernel of a library, without running any."""

from dataclasses import dataclass, field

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
    features: list[str]
    is_slow: bool


@dataclass
class Census:
    functions: int = 0  # jitted functions that touch memory, helpers included
    portable_functions: int = 0  # ported kernels, and the helpers that are ported with one
    kernels: list[Entry] = field(default_factory=list)


def take_census(package: str) -> Census:
    root, project, census = fetch(package), Project(), Census()
    touching: set[tuple[str, int]] = set()
    portable: set[tuple[str, int]] = set()
    for path in sorted(root.rglob("*.py")):
        if b"jit" not in path.read_bytes():
            continue
        try:
            module = project.open(str(path))
            touching |= {_identity(function) for function in jit_functions(module) if touches_memory(function)}
        except InputError:
            continue
        for kernel in find_kernels(module):
            attempt = port_kernel(kernel, Policy(OPTIONS))
            refusals = {refusal.rule.code: str(refusal.rule.kind) for refusal in attempt.refusals}
            entry = Entry(path.relative_to(root).as_posix(), kernel.name, kernel.node.lineno, refusals, [], False)
            if (plan := attempt.plan) and not refusals:
                entry.features = features_of(plan)
                entry.is_slow = any(warning.startswith("Much slower") for warning in warnings_for(plan))
                portable |= {_identity(frame.function) for frame in (plan.trace.kernel, *plan.trace.helpers)}
            census.kernels.append(entry)
    census.functions, census.portable_functions = len(touching), len(touching & portable)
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
