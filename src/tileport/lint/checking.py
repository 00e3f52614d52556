"""Runs a suite of lints over files, with results as plain data that can cross between processes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from tileport.backends.chips import ARCHITECTURES
from tileport.diagnostics.messages import Diagnostic, as_refusal
from tileport.errors import InputError, file_failure
from tileport.lint.contract.conversion import lint_contract
from tileport.lint.hazards import lint_hazards
from tileport.lint.ignores import Ignores
from tileport.lint.removed import lint_removed_apis
from tileport.lint.subject import Lint, Subject, Suite
from tileport.source.files import Location, read_bytes, read_source
from tileport.source.kernels import jit_functions
from tileport.source.modules import Project
from tileport.source.parallel import map_files
from tileport.source.settings import SettingsFinder

CUDA_LINTS = Suite("cuda", ARCHITECTURES, (lint_removed_apis, lint_contract, lint_hazards))


@dataclass(frozen=True)
class FileResult:
    findings: list[Diagnostic] = field(default_factory=list)
    ignored: int = 0
    functions: int = 0  # under @triton.jit
    error: str | None = None


def check_files(paths: Sequence[str], suite: Suite, arch: str | None, jobs: int = 1) -> Iterator[FileResult]:
    """In the order given."""
    if arch is not None and arch not in suite.chips:
        raise InputError(f"--arch {arch} is no chip of --target {suite.name}; choose from {', '.join(suite.chips)}")
    settings = SettingsFinder()
    ignored = {path: codes for path in paths if (codes := settings.for_file(path).ignore)}
    check = partial(_check_file, suite=suite, arch=arch, ignored=ignored, is_alone=len(paths) == 1)
    return map_files(check, paths, lambda _, message: FileResult(error=message), jobs)


def distinct_findings(results: Iterable[FileResult]) -> list[Diagnostic]:
    """A helper that several files call is reported once, however each spelled its path."""
    seen: dict[object, Diagnostic] = {}
    for finding in (finding for result in results for finding in result.findings):
        place = finding.location
        seen.setdefault((os.path.abspath(place.path), place.line, place.column, finding.rule, finding.message), finding)
    return list(seen.values())


def _check_file(
    path: str, project: Project, suite: Suite, arch: str | None, ignored: dict[str, tuple[str, ...]], is_alone: bool
) -> FileResult:
    """Among many files, one that cannot hold a kernel is not parsed."""
    try:
        data = read_bytes(path)
        if not is_alone and b"jit" not in data and b"make_block_ptr" not in data:
            return FileResult()
        module = project.open(path)
        module.source.tree  # noqa: B018  (a syntax error is worth knowing of, kernel or not)
        subject = Subject(module, arch)
        found = list(dict.fromkeys(finding for lint in suite.lints for finding in _run(lint, subject)))
        # A finding may lie in a helper from another file, whose comments then count.
        paths = {finding.location.path for finding in found}
        ignores = {p: Ignores(module.source if p == path else read_source(p)) for p in paths if _is_python(p, path)}
        kept = [f for f in found if f.location.path not in ignores or not ignores[f.location.path].cover(f)]
        kept = [finding for finding in kept if finding.rule.code not in ignored.get(path, ())]
        kept.sort(key=lambda f: (f.location.path != path, f.location.path, f.location.line, f.location.column))
        return FileResult(kept, len(found) - len(kept), len(jit_functions(module)))
    except Exception as error:  # one file must not stop a library
        return FileResult(error=file_failure(path, error))


def _run(lint: Lint, subject: Subject) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    try:
        found.extend(lint(subject))
    except InputError:
        raise
    except Exception as error:  # the other lints go on, and the file does not pass for clean
        source = subject.module.source
        found.append(as_refusal(error).at(Location(source.path, 1, 1, 1, source.lines[0])))
    return found


def _is_python(path: str, checked: str) -> bool:
    return path == checked or path.endswith(".py")
