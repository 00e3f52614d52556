"""What a patch changes: the subject as git has it at an earlier revision, beside the working tree."""

import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tileport.errors import InputError
from tileport.intrinsics.checks.finding import Finding
from tileport.intrinsics.checks.run import Result
from tileport.intrinsics.checks.subject import Subject
from tileport.intrinsics.model import Intrinsic

_HEADERS = ("llvm/IR/Intrinsics.td", "llvm/IR/IntrinsicsNVVM*.td", "llvm/CodeGen/*.td")


@dataclass(frozen=True)
class Patch:
    base: str
    added: list[str]
    changed: list[str]  # in their signatures
    removed: list[str]
    old_findings: list[Finding]  # but for those on what it changes


def find_patch(subject: Subject, revision: str, check: Callable[[Subject], Result]) -> Patch:
    """As in a pull request, the patch starts where HEAD left the revision."""
    root = subject.files[0].parent if subject.files else subject.headers
    top = Path(_git(root, ["rev-parse", "--show-toplevel"], f"--since needs a git checkout, and {root} is in none"))
    named = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"]
    commit = _git(top, named, f"git knows no revision {revision} in {top}")
    base = _git(top, ["merge-base", commit, "HEAD"], f"{revision} and HEAD share no commit; fetch more history")
    with tempfile.TemporaryDirectory(prefix="tileport-") as folder:

        def as_before(path: Path) -> Path:
            return Path(folder, path.resolve().relative_to(top)) if path.resolve().is_relative_to(top) else path

        def restored(paths: Iterable[Path]) -> list[Path]:
            for path in (paths := list(paths)):
                if (old := as_before(path)) != path:
                    shown = _run(top, ["cat-file", "blob", f"{base}:{old.relative_to(folder).as_posix()}"])
                    old.parent.mkdir(parents=True, exist_ok=True)
                    if shown.returncode == 0:
                        old.write_bytes(shown.stdout)
            return [old for old in map(as_before, paths) if old.is_file()]

        restored(file for pattern in (["*.td"] if subject.files else _HEADERS) for file in root.glob(pattern))
        # A page may have changed its markup since.
        pages = [(restored([page]) or restored([page.with_suffix(".rst")])) for page in subject.own_pages]
        before = replace(subject, files=restored(subject.files), own_pages=[page for found in pages for page in found])
        if not subject.files:
            before = replace(before, headers=as_before(root))
        try:
            before = before.read() if before.files or not subject.files else replace(before, own=[])
        except InputError as error:
            raise InputError(f"at {revision}: {str(error).replace(folder, str(top))}") from error
        findings = check(before).findings
    old, new = ({item.name: _signature(item) for item in side.own} for side in (before, subject))
    changed = sorted(name for name in old.keys() & new.keys() if old[name] != new[name])
    kept = [finding for finding in findings if finding.subject not in changed]
    return Patch(base, sorted(new.keys() - old.keys()), changed, sorted(old.keys() - new.keys()), kept)


def _signature(intrinsic: Intrinsic) -> object:
    return intrinsic.returns, [(item.type, item.immediate, item.values) for item in intrinsic.arguments]


def _git(folder: Path, arguments: list[str], failure: str) -> str:
    result = _run(folder, arguments)
    if result.returncode:
        said = result.stderr.decode(errors="replace").partition("\n")[0]
        raise InputError(failure + f" ({said})" * bool(said))
    return result.stdout.decode(errors="surrogateescape").rstrip("\n")


def _run(folder: Path, arguments: list[str]) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"--since needs git: {error.strerror}") from error
