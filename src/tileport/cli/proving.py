"""What the commands that prove share. A proof that fails is confirmed by the same replay that `verify` makes."""

import os
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from tileport.cli.launching import interruptible, settle_launches
from tileport.cli.progress import progress_bar
from tileport.diagnostics.notes import NOTES_FILE, find_section, one_line
from tileport.harness.outcomes import Outcome
from tileport.harness.session import Session, Task
from tileport.harness.workload import Settings, Workload, default_jobs
from tileport.prove import report
from tileport.prove.session import Proofs, prove
from tileport.source.writing import write_files
from tileport.verify.pairing import pair_paths
from tileport.verify.replay import Replayer

LAUNCHES, SECONDS = 2, 60


def replay(session: Session, task: Task) -> Outcome:
    return Replayer(session, task, "model", "none").run().outcome


def run_proofs(workload: Workload, settings: Settings, fixed: Mapping[str, object], arch: str | None) -> Proofs:
    with progress_bar() as show, interruptible():
        return prove(workload, settings, fixed, arch, replay, partial(show, "Proving"))


def prove_written(paths: Sequence[Path], arch: str | None = None) -> Proofs:
    """As `tileport prove PATH...` does."""
    workload = pair_paths(paths)
    limits = {"jobs": default_jobs(), "timeout": SECONDS, "launches": LAUNCHES}
    settings = settle_launches(workload, [], workload.is_package, None, None, None, True, None, False, **limits)
    return run_proofs(workload, settings, {}, arch)


def note_verdicts(folder: Path, proofs: Proofs) -> None:
    """At the end of the section that `convert` has just written."""
    notes = folder / NOTES_FILE
    lines = (old := notes.read_bytes()).splitlines(keepends=True)
    section = find_section(str(notes), old)
    assert section
    end = max(number for number in section if lines[number].strip()) + 1
    added = ["", "### Proof"]
    for kernel in proofs.kernels:
        said = [*report.details(kernel)] if kernel.verdict == "proved" else [kernel.finding.reason]
        added += ["", f"`tileport prove` says of `{one_line(kernel.pair.original.name)}`: **{kernel.verdict}**.", ""]
        added += [f"- {'`'.join(map(one_line, line.split('`')))}" for line in said]
    newline = lines[section.start][len(lines[section.start].rstrip(b"\r\n")) :]
    write_files({notes: b"".join([*lines[:end], *(line.encode() + newline for line in added), *lines[end:]])})


def keep_originals(paths: Sequence[str], scratch: Path) -> dict[Path, Path]:
    """For the whole package around each path, which its kernels may import from, a copy of it as it is now."""
    copies: dict[Path, Path] = {}
    for path in sorted(Path(path).resolve() for path in paths):
        folder = path if path.is_dir() else path.parent
        root = next((one for one in reversed([folder, *folder.parents]) if _is_within_package(folder, one)), folder)
        if not any(map(root.is_relative_to, copies)):
            copies[root] = scratch / str(len(copies)) / root.name
            ignore = shutil.ignore_patterns(".*", "__pycache__", "site-packages", "node_modules")
            shutil.copytree(root, copies[root], ignore=ignore, copy_function=_copy, ignore_dangling_symlinks=True)
    return copies


def _is_within_package(folder: Path, top: Path) -> bool:
    return (top / "__init__.py").exists() and all(part.isidentifier() for part in folder.relative_to(top).parts)


def _copy(source: str, target: str) -> None:
    (shutil.copyfile if source.endswith(".py") else os.symlink)(source, target)
