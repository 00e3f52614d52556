"""`scan`: every kernel and access of many files, as plain data that can cross between processes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from tileport.analysis.constexprs import Fixable, fixable_parameters
from tileport.descriptors.plan.model import Options
from tileport.diagnostics.messages import Diagnostic
from tileport.errors import file_failure
from tileport.ir.trace import Access
from tileport.port.constexprs import require_constexprs
from tileport.port.contiguous import Choices, check_contiguous, choices_of
from tileport.port.driver import Port, port_kernel
from tileport.port.policy import Policy
from tileport.port.warnings import estimated_slowdown
from tileport.source.files import Location, read_bytes
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project
from tileport.source.parallel import map_files


@dataclass(frozen=True)
class ScannedAccess:
    location: Location
    operation: str
    forms: tuple[str, ...]  # empty if it is refused; several if a branch chooses its pointer

    def as_json(self) -> dict[str, object]:
        place = {"file": self.location.path, "line": self.location.line, "column": self.location.column}
        return {**place, "operation": self.operation, "portable": bool(self.forms), "forms": list(self.forms)}


@dataclass(frozen=True)
class ScannedKernel:
    name: str
    location: Location
    accesses: tuple[ScannedAccess, ...]
    requires: tuple[str, ...]
    refusals: tuple[Diagnostic, ...]
    parameters: dict[str, Fixable]
    strides: Choices
    slowdown: int | None

    def as_json(self) -> dict[str, object]:
        return {
            "file": self.location.path,
            "line": self.location.line,
            "name": self.name,
            "portable": not self.refusals,
            "accesses": [access.as_json() for access in self.accesses],
            "requires": list(self.requires),
            "slowdown": self.slowdown,
            "diagnostics": [refusal.as_json() for refusal in self.refusals],
        }


@dataclass(frozen=True)
class ScannedFile:
    kernels: list[ScannedKernel] = field(default_factory=list)
    error: str | None = None


def scanned(port: Port) -> ScannedKernel:
    plan = port.plan
    forms: dict[Access, dict[str, None]] = {access: {} for access in (plan.trace.accesses if plan else [])}
    for variant in plan.accesses if plan else []:
        forms[variant.access][variant.form_name] = None
    accesses = [ScannedAccess(access.location, access.operation, tuple(own)) for access, own in forms.items()]
    kernel, strides = port.kernel, choices_of(port.kernel, port.trace)
    return ScannedKernel(
        kernel.name,
        kernel.location,
        tuple(accesses),
        tuple(port.requires),
        tuple(port.refusals),
        fixable_parameters(kernel),
        strides,
        estimated_slowdown(plan) if plan and not port.refusals else None,
    )


def check_names(options: Options, kernels: Sequence[ScannedKernel]) -> None:
    """Each name that the options give must belong to some kernel."""
    require_constexprs(options.fixed, [kernel.parameters for kernel in kernels])
    check_contiguous(options, [kernel.strides for kernel in kernels])


def scan_files(paths: Sequence[str], options: Options, jobs: int = 1) -> Iterator[ScannedFile]:
    """In the order given."""
    scan = partial(_scan_file, options=options, is_alone=len(paths) == 1)
    return map_files(scan, paths, lambda _, message: ScannedFile(error=message), jobs)


def _scan_file(path: str, project: Project, options: Options, is_alone: bool) -> ScannedFile:
    try:
        if not is_alone and b"jit" not in read_bytes(path):
            return ScannedFile()
        module = project.open(path)
        module.source.tree  # noqa: B018  (a syntax error is worth knowing of, kernel or not)
        return ScannedFile([scanned(port_kernel(kernel, Policy(options))) for kernel in find_kernels(module)])
    except Exception as error:  # one file must not stop a library
        return ScannedFile(error=file_failure(path, error))
