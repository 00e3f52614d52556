"""The Python interface, which `tileport` exports. It writes no file, starts no worker and runs none of the user's code.

Each function imports what it needs when it is called: Pythons that only run kernels import this package too, and they
lack its dependencies.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tileport.errors import InputError

if TYPE_CHECKING:
    from tileport.diagnostics import messages as diagnostics

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """A refusal, a finding or advice. Lines and columns count from 1."""

    code: str
    kind: str  # "wall", "unsupported", "finding" or "advice"
    file: str
    line: int
    column: int
    message: str
    help: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.code} {self.message}"


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """What `convert` would say of one kernel."""

    name: str
    file: str
    line: int
    requires: tuple[str, ...]  # of each launch, in words
    diagnostics: tuple[Diagnostic, ...]

    @property
    def portable(self) -> bool:
        return not self.diagnostics


@dataclass(frozen=True, kw_only=True)
class Migration:
    files: Mapping[Path, bytes]  # the new contents of those that change
    diagnostics: tuple[Diagnostic, ...]  # what is left to do by hand


class Refused(Exception):
    """A kernel cannot be converted."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def scan(
    *paths: StrPath,
    arch: str | None = None,
    host: bool = False,
    assume_aligned: bool = False,
    constexprs: Mapping[str, object] | None = None,
    contiguous: Mapping[str, str] | None = None,
    unaligned: bool = False,
) -> list[Kernel]:
    """Every kernel in some files and folders, and whether it converts with these options."""
    from tileport.port.policy import options_from
    from tileport.port.scanning import check_names, scan_files
    from tileport.source.discovery import python_files

    options = options_from(arch, assume_aligned, host, constexprs, _assignments(contiguous), unaligned=unaligned)
    reports = list(scan_files(python_files(_names(paths)), options))
    _raise_first(report.error for report in reports)
    check_names(options, [kernel for report in reports for kernel in report.kernels])
    return [
        Kernel(
            name=kernel.name,
            file=kernel.location.path,
            line=kernel.location.line,
            requires=kernel.requires,
            diagnostics=_public(kernel.refusals),
        )
        for report in reports
        for kernel in report.kernels
    ]


def convert(
    source: StrPath,
    *,
    kernel: str | None = None,
    arch: str | None = None,
    host: bool = False,
    assume_aligned: bool = False,
    constexprs: Mapping[str, object] | None = None,
    contiguous: Mapping[str, str] | None = None,
    bare: bool = False,
    unaligned: bool = False,
) -> str:
    """The text of a module with the ports of a file's kernels, or of the one that is named. Raises Refused."""
    from tileport.port.conversion import ported_text
    from tileport.port.policy import options_from

    options = options_from(arch, assume_aligned, host, constexprs, _assignments(contiguous), bare, unaligned)
    conversion = ported_text(os.fspath(source), [kernel] if kernel else [], options)
    if conversion.refusals:
        raise Refused(_public(conversion.refusals))
    return conversion.text


def migrate(
    *paths: StrPath,
    to: Literal["pointers", "descriptors", "both"] | None = "pointers",
    host: bool = False,
    kernels: Sequence[str] = (),
    tensors: Sequence[str] = (),
    on: Sequence[str] = (),
) -> Migration:
    """Some files and folders without block pointers. Write all of the result's files, or none."""
    from tileport.port.migration.goal import goal_from
    from tileport.port.migration.library import plan_migration
    from tileport.source.settings import MigrateSettings, SettingsFinder

    files = SettingsFinder().included_files(_names(paths))
    lists = ((given,) if isinstance(given, str) else tuple(given) for given in (kernels, tensors, on))
    goal = goal_from(files, MigrateSettings(to, host, *lists))
    results = [result for batch in plan_migration(files, goal) for result in batch]
    _raise_first(result.error for result in results)
    return Migration(
        files={Path(result.path): result.new for result in results if result.new is not None},
        diagnostics=_public(diagnostic for result in results for diagnostic in result.diagnostics),
    )


def check(*paths: StrPath, arch: str | None = None) -> list[Diagnostic]:
    """The findings and advice of the CUDA lints on some files and folders."""
    from tileport.lint.checking import CUDA_LINTS, check_files, distinct_findings
    from tileport.source.settings import SettingsFinder

    results = list(check_files(SettingsFinder().included_files(_names(paths)), CUDA_LINTS, arch))
    _raise_first(result.error for result in results)
    return list(_public(distinct_findings(results)))


def _names(paths: Iterable[StrPath]) -> list[str]:
    return [os.fspath(path) for path in paths]


def _assignments(values: Mapping[str, object] | None) -> list[str]:
    return [f"{name}={value}" for name, value in (values or {}).items()]


def _raise_first(errors: Iterable[str | None]) -> None:
    for error in filter(None, errors):
        raise InputError(error)


def _public(found: "Iterable[diagnostics.Diagnostic]") -> tuple[Diagnostic, ...]:
    return tuple(Diagnostic(**one.as_json()) for one in found)
