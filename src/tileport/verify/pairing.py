"""Finds the kernels to verify from the paths on the command line: files, kernel folders, or two trees of a package."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.kernels import Kernel, jitted_functions, launchable
from tileport.harness.pairing import Pair, header_of, pair_files, require_paths
from tileport.harness.workload import Workload
from tileport.port.conversion import PORT_FILE, SOURCE_FILES
from tileport.source.discovery import python_files
from tileport.source.modules import Project
from tileport.verify.rewritten import Changes

_HOLD_PACKAGES = ("src", "python")


def pair_paths(paths: Sequence[Path]) -> Workload:
    require_paths(paths)
    if len(paths) == 2 and all(path.is_file() for path in paths):
        return Workload(pair_files(*paths))
    if not paths or not all(path.is_dir() for path in paths):
        raise InputError("give kernel folders, an original file and its port, or a package and its migrated copy")
    if len(paths) == 2 and not any((path / PORT_FILE).exists() for path in paths):
        return pair_trees(*paths)
    return pair_folders(paths)


def pair_folders(folders: Sequence[Path]) -> Workload:
    workload = Workload([])
    for folder in folders:
        port = folder / PORT_FILE
        if not port.is_file():
            raise InputError(f"{folder} has no {PORT_FILE}; `tileport convert {folder}` writes one")
        header = header_of(port)
        named = [Path(header["path"].strip()).name] if header else []
        original = next((folder / name for name in (*named, *SOURCE_FILES) if (folder / name).is_file()), None)
        if original is None:
            raise InputError(f"{folder} has neither {' nor '.join(SOURCE_FILES)}")
        pairs, wrapper = pair_files(original, port), folder / "wrapper.py"
        workload.pairs += pairs
        if wrapper.is_file():
            workload.wrappers.append(wrapper)
        else:
            workload.unscripted += pairs
    return workload


def pair_by_headers(folder: Path) -> Workload:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    pairs = []
    for port in map(Path, python_files([str(folder)])):
        if header := header_of(port):
            named = Path(header["path"].strip())
            # The path is relative to wherever `convert` ran.
            places = (named, *(parent / named for parent in port.resolve().parents))
            original = next((place for place in places if place.is_file()), None)
            if original is None:
                raise InputError(f"cannot find {named}, which {port} names as its original")
            pairs += pair_files(original, port)
    if not pairs:
        raise InputError(f"no file in {folder} starts with '# Tensor-descriptor conversion of ...'")
    return Workload(pairs)


def pair_trees(original: Path, migrated: Path) -> Workload:
    """A package and its migrated copy: same file, same name."""
    if original.resolve() == migrated.resolve():
        raise InputError(f"{original} is both the original and the migrated tree")
    workload = Workload([])
    found: list[tuple[Kernel, Kernel | None]] = []
    project, files = Project(), [Path(file) for file in python_files([str(original)])]
    for file in files:
        twin = migrated / file.relative_to(original)
        try:
            functions = jitted_functions(file, project) if b"jit" in file.read_bytes() else []
            ports = {port.name: port for port in jitted_functions(twin, project)} if functions and twin.exists() else {}
        except (InputError, OSError) as error:
            workload.unreadable.append(str(error))
            continue
        found += [(function, ports.get(function.name)) for function in functions]
    if not any(port for _, port in found):
        raise InputError(
            workload.unreadable[0]
            if workload.unreadable
            else f"{original} and {migrated} have no Triton kernel in common"
        )
    kernels, changes = set(launchable(function for function, _ in found)), Changes(original, migrated, project)
    rewritten = {function for function, port in found if changes.is_rewritten(function, port)}
    # Whatever was rewritten and serves no other function must get a verdict of its own.
    kernels |= {function for function in rewritten if not changes.is_used(function)}
    workload.pairs = [Pair(one, port, one not in kernels, one in rewritten) for one, port in found]
    if names := _package_names(original, migrated, files):
        workload.original_modules = dict.fromkeys(names, original.resolve())
        workload.port_modules = dict.fromkeys(names, migrated.resolve())
    else:
        # Of a whole checkout, the tests come from where the command runs, even if they define kernels.
        tops = {_top_module(original, function.file) for function in rewritten or dict(found)}
        workload.original_modules = {top.name.removesuffix(".py"): original.resolve() / top for top in tops}
        workload.port_modules = {top.name.removesuffix(".py"): migrated.resolve() / top for top in tops}
    return workload


def find_migrated(original: Path, root: Path) -> Path:
    """The folder that has the most of the original's kernel files: the root, or a package in it."""
    if not original.is_dir():
        raise InputError(f"{original} is not a folder")
    files = [Path(file) for file in python_files([str(original)])]
    wanted = [file.relative_to(original) for file in files if os.access(file, os.R_OK) and b"jit" in file.read_bytes()]
    places = [root, *root.glob("*/"), *(place for holder in _HOLD_PACKAGES for place in root.glob(f"{holder}/*/"))]
    scores = {
        place: sum(os.path.isfile(place / file) for file in wanted)
        for place in {place.resolve() for place in places} - {original.resolve()}
    }
    best = sorted(place for place, score in scores.items() if score == max(scores.values()) > 0)
    best = [place for place in best if place.name == original.resolve().name] or best
    if len(best) != 1:
        found = f"{best[0]} and {best[1]} both have" if best else f"no folder in {root} has"
        raise InputError(f"{found} the kernel files of {original}; name the migrated tree with --tileport-tree")
    return best[0]


def _top_module(tree: Path, file: Path) -> Path:
    parts = file.relative_to(tree).parts
    holds_packages = (
        parts[0] in _HOLD_PACKAGES and len(parts) > 2 and (tree / parts[0] / parts[1] / "__init__.py").exists()
    )
    return Path(*parts[: 2 if holds_packages and not (tree / parts[0] / "__init__.py").exists() else 1])


def _package_names(original: Path, migrated: Path, files: Sequence[Path]) -> list[str]:
    """The names under which the tree may be imported. There are none if it is a folder that holds packages.

    One of the two may be a renamed copy, such as `fla_old`. If the tree's own imports do not show which, both count.
    """
    names = list(dict.fromkeys([migrated.resolve().name, original.resolve().name]))
    for name in (name for name in names if not (original / name).is_dir() and not (original / f"{name}.py").exists()):
        imports_itself = re.compile(rb"^\s*(from|import) " + re.escape(name.encode()) + rb"\b", re.MULTILINE)
        if any(imports_itself.search(file.read_bytes()) for file in files if os.access(file, os.R_OK)):
            return [name]
    if not (original / "__init__.py").exists():
        return []
    return [name for name in names if name.isidentifier() and name not in sys.stdlib_module_names] or names[:1]
