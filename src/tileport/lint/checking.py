"""Running a target's lints over files, with results as plain data that can cross between processes."""

import traceback
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache

from tileport.errors import InputError
from tileport.lint.ignores import Ignores
from tileport.lint.subject import Lint, Subject
from tileport.lint.targets import TARGETS
from tileport.report.diagnostics import Diagnostic
from tileport.report.rules import unsupported
from tileport.source.files import Location, read_bytes, read_source
from tileport.source.kernels import jit_functions
from tileport.source.modules import Project


@dataclass(frozen=True)
class FileResult:
    findings: list[Diagnostic] = field(default_factory=list)
    ignored: int = 0
    functions: int = 0  # under @triton.jit
    error: str | None = None


def check_file(
    path: str, target: str = "cuda", arch: str | None = None, ignored: Collection[str] = (), is_alone: bool = True
) -> FileResult:
    """Among many files, one that cannot hold a kernel is not parsed."""
    try:
        data = read_bytes(path)
        if not is_alone and b"jit" not in data and b"make_block_ptr" not in data:
            return FileResult()
        module = (Project() if is_alone else _shared_project()).open(path)
        module.source.tree  # noqa: B018  (a syntax error is worth knowing of, kernel or not)
        subject = Subject(module, arch)
        found = list(dict.fromkeys(finding for lint in TARGETS[target].lints for finding in _run(lint, subject)))
        # A finding may lie in a helper from another file, whose comments then count.
        paths = {finding.location.path for finding in found}
        ignores = {p: Ignores(module.source if p == path else read_source(p)) for p in paths if _is_python(p, path)}
        kept = [f for f in found if f.location.path not in ignores or not ignores[f.location.path].cover(f)]
        kept = [finding for finding in kept if finding.rule.code not in map(str.upper, ignored)]
        kept.sort(key=lambda f: (f.location.path != path, f.location.path, f.location.line, f.location.column))
        return FileResult(kept, len(found) - len(kept), len(jit_functions(module)))
    except InputError as error:
        return FileResult(error=str(error))
    except RecursionError:
        return FileResult(error=f"{path}: nested too deeply to read")


def _run(lint: Lint, subject: Subject) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    try:
        found.extend(lint(subject))
    except (InputError, RecursionError):
        raise
    except Exception as error:  # one file must not stop a library, nor pass for clean
        source, place = subject.module.source, traceback.extract_tb(error.__traceback__)[-1]
        message = f"{type(error).__name__} in {place.name}: {error}"
        found.append(Diagnostic(unsupported.INTERNAL, Location(source.path, 1, 1, 1, source.lines[0]), message))
    return found


def _is_python(path: str, checked: str) -> bool:
    return path == checked or path.endswith(".py")


@cache
def _shared_project() -> Project:
    return Project()
