"""What a patch changes: the subject as git has it at an earlier revision, beside the working tree."""

import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tileport.errors import InputError
from tileport.intrinsics.checks.finding import Finding
from tileport.intrinsics.checks.run import Result
from tileport.intrinsics.checks.subject import Subject
from tileport.intrinsics.model import Intrinsic


@dataclass(frozen=True)
class Patch:
    base: str
    added: list[str]
    changed: list[str]  # in their signatures
    removed: list[str]
    old_findings: list[Finding]  # but for those on what it changes


def find_patch(subject: Subject, revision: str, check: Callable[[Subject], Result]) -> Patch:
    """As in a pull request, the patch starts where HEAD left the revision."""
    source = (subject.path or subject.headers).resolve()
    root = source if source.is_dir() else source.parent
    outside = f"--since needs a git checkout, and {root} is in none"
    top = Path(_git(root, ["rev-parse", "--show-toplevel"], outside).removesuffix("\n"))
    named = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"]
    commit = _git(top, named, f"git knows no revision {revision} in {top}").strip()
    base = _git(top, ["merge-base", commit, "HEAD"], f"{revision} and HEAD share no commit; fetch more history").strip()
    with tempfile.TemporaryDirectory(prefix="tileport-") as folder:

        def as_before(path: Path) -> Path:
            return Path(folder, path.resolve().relative_to(top)) if path.resolve().is_relative_to(top) else path

        # A page may have changed its markup since.
        markups = [(page, page.with_suffix(".rst")) for page in subject.own_pages]
        wanted = [path.resolve() for path in (root, *itertools.chain(*markups)) if as_before(path) != path]
        listing = _git(top, ["ls-tree", "-rz", "--name-only", base, *wanted], f"git cannot list {revision}")
        for name in listing.split("\0")[:-1]:
            if name.endswith(".td") or top / name in wanted:
                text = _git(top, ["cat-file", "blob", f"{base}:{name}"], f"git cannot read {name} at {revision}")
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(os.fsencode(text))
        pages = [next(filter(Path.is_file, map(as_before, pair)), None) for pair in markups]
        before = replace(subject, own=[], own_pages=list(filter(None, pages)))
        try:
            if (then := as_before(source)).exists():
                before = (replace(before, path=then) if subject.path else replace(before, headers=then)).read()
        except InputError as error:
            raise InputError(f"at {revision}: {str(error).replace(folder, str(top))}") from error
        findings = check(before).findings
    old, new = ({item.name: _signature(item) for item in side.own} for side in (before, subject))
    changed = sorted(name for name in old.keys() & new.keys() if old[name] != new[name])
    kept = [finding for finding in findings if finding.subject not in changed]
    return Patch(base, sorted(new.keys() - old.keys()), changed, sorted(old.keys() - new.keys()), kept)


def _signature(intrinsic: Intrinsic) -> object:
    return intrinsic.returns, [(item.type, item.immediate, item.values) for item in intrinsic.arguments]


def _git(folder: Path, arguments: Sequence[str | Path], failure: str) -> str:
    try:
        result = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"--since needs git: {error.strerror}") from error
    if result.returncode:
        said = result.stderr.decode(errors="replace").partition("\n")[0]
        raise InputError(failure + f" ({said})" * bool(said))
    return os.fsdecode(result.stdout)
