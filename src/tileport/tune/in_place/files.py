"""From the winners to the new bytes of their files, and of the support modules that those import."""

import os
from collections.abc import Mapping, Sequence

from tileport.port.library_support import MODULE as SWITCH_MODULE
from tileport.port.library_support import LibrarySupport, library_module, whole_module
from tileport.port.migration.results import MigratedFile
from tileport.source.files import read_bytes
from tileport.source.modules import Function, Module
from tileport.source.saving import encoded_like
from tileport.support import tuning_module
from tileport.tune.in_place.rewriting import MODULE, Rewritten, merged


def check_support_modules(kernels: Sequence[Function]) -> None:
    """Raises InputError if one is not tileport's to write, before minutes go into a search."""
    for module in {kernel.module for kernel in kernels}:
        for name in (SWITCH_MODULE, MODULE):
            _support_module(module, name)


def changed_files(winners: Sequence[Rewritten], contents: Mapping[str, bytes]) -> list[MigratedFile]:
    by_module: dict[Module, list[Rewritten]] = {}
    for winner in winners:
        by_module.setdefault(winner.original.module, []).append(winner)
    files = {}
    for module, own in by_module.items():
        path = os.path.normpath(module.source.path)
        old = next(data for name, data in contents.items() if os.path.normpath(name) == path)
        files[os.path.realpath(path)] = MigratedFile(path, old, encoded_like(module.source, old, merged(own)))
        for name in (name for name in (SWITCH_MODULE, MODULE) if any(one.imports(name) for one in own)):
            support = _support_module(module, name)
            files[os.path.realpath(support.path)] = support
    return sorted((file for file in files.values() if file.new is not None), key=lambda file: file.path)


def _support_module(module: Module, name: str) -> MigratedFile:
    path = LibrarySupport(module, name).path
    old = read_bytes(path) if os.path.lexists(path) else None
    if name == MODULE:
        return MigratedFile(path, old or b"", whole_module(path, old, tuning_module()))
    return MigratedFile(path, old or b"", library_module(path, old, ["with_descriptors"], ""))
