"""Works out which kernel of one file is the port of which kernel of another."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.kernels import Kernel, jitted_functions, launchable
from tileport.source.modules import Project

_HEADER = re.compile(r"^# Tensor-descriptor conversion of (?P<names>.+?)\.?\n# Original: (?P<path>.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Pair:
    original: Kernel
    port: Kernel | None  # None: the migrated tree lacks it
    is_helper: bool = False  # not expected to be launched
    is_rewritten: bool = True  # False: the migration left it, and all that it uses, as it was


def require_paths(paths: Sequence[Path]) -> None:
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist" + "; put the command after `--`" * (missing[0] != paths[0]))


def pair_files(original: Path, port: Path) -> list[Pair]:
    if original.resolve() == port.resolve():
        raise InputError(f"{original} is both the original and the port")
    project = Project()
    originals, ports = jitted_functions(original, project), jitted_functions(port, project)
    for file, functions in ((original, originals), (port, ports)):
        if not functions:
            raise InputError(f"{file} has no Triton kernel")
    header = header_of(port)
    names = [name.strip("`") for name in header["names"].split(", ")] if header else []
    sources = [kernel for kernel in originals if kernel.name in names]
    if missing := sorted(set(names) - {kernel.name for kernel in sources}):
        raise InputError(f"{port} is a port of {missing[0]}, which {original} does not define")
    sources = sources or launchable(originals) or originals
    pairs = [Pair(source, found) for source in sources if (found := _port_by_name(source, ports))]
    if len(pairs) < len(sources) == 1:  # a folder's port is named after the folder
        for candidates in ([k for k in ports if k.name.endswith("_kernel_td")], launchable(ports)):
            if len(candidates) == 1:
                return [Pair(sources[0], candidates[0])]
    if not pairs or (names and len(pairs) < len(sources)):
        source = next(source for source in sources if not _port_by_name(source, ports))
        raise InputError(f"cannot tell which kernel in {port} is the port of {source.name}: name it {_td_name(source)}")
    unpaired = {kernel.name for kernel in launchable(ports)} - {pair.port.name for pair in pairs if pair.port}
    if strays := sorted(name for name in unpaired if name.endswith("_kernel_td")):
        raise InputError(f"cannot tell which kernel in {original} is the original of {strays[0]}")
    return pairs


def header_of(port: Path) -> re.Match[str] | None:
    """The `names` of the kernels that a file says it ports, and the `path` of their file."""
    try:
        with port.open(encoding="utf-8-sig", errors="replace") as lines:
            return _HEADER.search("".join(itertools.takewhile(lambda line: line[0] in "#\n", lines)))
    except OSError as error:
        raise InputError(f"cannot read {port}: {error.strerror}") from error


def _td_name(original: Kernel) -> str:
    return f"_{original.name.rpartition('.')[2].lstrip('_').removesuffix('_kernel')}_kernel_td"


def _port_by_name(original: Kernel, ports: Sequence[Kernel]) -> Kernel | None:
    by_name = {port.name: port for port in ports}
    names = [_td_name(original), f"{original.name}_td"]
    if not any(name.endswith("_kernel_td") for name in by_name):
        names.append(original.name)
    return next((by_name[name] for name in names if name in by_name), None)
