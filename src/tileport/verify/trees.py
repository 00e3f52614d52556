"""Pairs the kernels of a package with those of its migrated copy: same file, same name."""

import re
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.kernels import Kernel, jitted_functions, launchable
from tileport.source.discovery import python_files
from tileport.source.modules import Project
from tileport.verify.pairing import Pair, Subject


def pair_trees(original: Path, migrated: Path) -> Subject:
    if original.resolve() == migrated.resolve():
        raise InputError(f"{original} is both the original and the migrated tree")
    subject = Subject([])
    found: list[tuple[Kernel, Kernel | None]] = []
    project, files = Project(), [Path(file) for file in python_files([str(original)])]
    for file in files:
        twin = migrated / file.relative_to(original)
        try:
            functions = jitted_functions(file, project) if b"jit" in file.read_bytes() else []
            ports = {port.name: port for port in jitted_functions(twin, project)} if functions and twin.exists() else {}
        except (InputError, OSError) as error:
            subject.unreadable.append(str(error))
            continue
        found += [(function, ports.get(function.name)) for function in functions]
    if not any(port for _, port in found):
        raise InputError(
            subject.unreadable[0]
            if subject.unreadable
            else f"{original} and {migrated} have no Triton kernel in common"
        )
    kernels = set(launchable(function for function, _ in found))
    subject.pairs = [Pair(function, port, is_helper=function not in kernels) for function, port in found]
    if name := _package_name(original, migrated, {function.file for function, _ in found}):
        subject.original_modules, subject.port_modules = {name: original.resolve()}, {name: migrated.resolve()}
    else:
        tops = {function.file.relative_to(original).parts[0] for function, _ in found}
        subject.original_modules = {top.removesuffix(".py"): original.resolve() / top for top in tops}
        subject.port_modules = {top.removesuffix(".py"): migrated.resolve() / top for top in tops}
    return subject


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
