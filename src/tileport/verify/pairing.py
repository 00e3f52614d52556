"""Finds the kernels to verify from the paths on the command line: files, kernel folders, or two trees of a package."""

import re
from collections.abc import Sequence
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.kernels import Kernel, jitted_functions, launchable
from tileport.harness.pairing import Pair, header_of, pair_files, require_paths
from tileport.harness.workload import Workload
from tileport.port.conversion import PORT_FILE, SOURCE_FILES
from tileport.source.discovery import python_files
from tileport.source.modules import Project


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
    kernels = set(launchable(function for function, _ in found))
    workload.pairs = [Pair(function, port, is_helper=function not in kernels) for function, port in found]
    if name := _package_name(original, migrated, {function.file for function, _ in found}):
        workload.original_modules, workload.port_modules = {name: original.resolve()}, {name: migrated.resolve()}
    else:
        tops = {function.file.relative_to(original).parts[0] for function, _ in found}
        workload.original_modules = {top.removesuffix(".py"): original.resolve() / top for top in tops}
        workload.port_modules = {top.removesuffix(".py"): migrated.resolve() / top for top in tops}
    return workload


def _package_name(original: Path, migrated: Path, files: set[Path]) -> str | None:
    """The name under which the tree is imported, or None if it is a folder that holds packages.

    One of the two may be a renamed copy, such as `fla_old`, so the tree's own imports decide.
    """
    names = [migrated.resolve().name, original.resolve().name]
    for name in (name for name in names if not (original / name).is_dir() and not (original / f"{name}.py").exists()):
        imports_itself = re.compile(rb"^\s*(from|import) " + re.escape(name.encode()) + rb"\b", re.MULTILINE)
        if any(imports_itself.search(file.read_bytes()) for file in files):
            return name
    return min(names, key=len) if (original / "__init__.py").exists() else None
