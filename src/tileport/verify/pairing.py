"""Works out which kernel is the port of which, from the paths on the command line."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.kernels import Kernel, jitted_functions, launchable
from tileport.source.discovery import python_files
from tileport.source.modules import Project

PORT_FILE = "tensor_descriptor.py"
_ORIGINAL_FILES = ("original.py", "block_ptr.py")
_HEADER = re.compile(r"^# Tensor-descriptor conversion of (?P<names>.+?)\.?\n# Original: (?P<path>.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Pair:
    original: Kernel
    port: Kernel | None  # None: the migrated tree lacks it
    is_helper: bool = False  # not expected to be launched


@dataclass
class Subject:
    """Everything that one run verifies."""

    pairs: list[Pair]
    wrappers: list[Path] = field(default_factory=list)  # scripts to run when no command is given
    unscripted: list[Pair] = field(default_factory=list)  # those whose launches are to be generated
    # For two trees of one package: where each side finds each top-level module.
    original_modules: dict[str, Path] = field(default_factory=dict)
    port_modules: dict[str, Path] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)

    @property
    def is_package(self) -> bool:
        return bool(self.original_modules)


def pair_files(original: Path, port: Path) -> list[Pair]:
    if original.resolve() == port.resolve():
        raise InputError(f"{original} is both the original and the port")
    project = Project()
    originals, ports = jitted_functions(original, project), jitted_functions(port, project)
    for file, functions in ((original, originals), (port, ports)):
        if not functions:
            raise InputError(f"{file} has no Triton kernel")
    header = _header(port)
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


def pair_folders(folders: Sequence[Path]) -> Subject:
    subject = Subject([])
    for folder in folders:
        port = folder / PORT_FILE
        if not port.is_file():
            raise InputError(f"{folder} has no {PORT_FILE}; `tileport convert {folder}` writes one")
        header = _header(port)
        named = [Path(header["path"].strip()).name] if header else []
        original = next((folder / name for name in (*named, *_ORIGINAL_FILES) if (folder / name).is_file()), None)
        if original is None:
            raise InputError(f"{folder} has neither {' nor '.join(_ORIGINAL_FILES)}")
        pairs, wrapper = pair_files(original, port), folder / "wrapper.py"
        subject.pairs += pairs
        if wrapper.is_file():
            subject.wrappers.append(wrapper)
        else:
            subject.unscripted += pairs
    return subject


def pair_by_headers(folder: Path) -> Subject:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    pairs = []
    for port in map(Path, python_files([str(folder)])):
        if header := _header(port):
            named = Path(header["path"].strip())
            # The path is relative to wherever `convert` ran.
            places = (named, *(parent / named for parent in port.resolve().parents))
            original = next((place for place in places if place.is_file()), None)
            if original is None:
                raise InputError(f"cannot find {named}, which {port} names as its original")
            pairs += pair_files(original, port)
    if not pairs:
        raise InputError(f"no file in {folder} starts with '# Tensor-descriptor conversion of ...'")
    return Subject(pairs)


def _header(port: Path) -> re.Match[str] | None:
    try:
        with port.open(encoding="utf-8-sig", errors="replace") as lines:
            return _HEADER.search("".join(itertools.takewhile(lambda line: line[0] in "#\n", lines)))
    except OSError as error:
        raise InputError(f"cannot read {port}: {error.strerror}") from error


def _td_name(original: Kernel) -> str:
    return f"_{original.name.lstrip('_').removesuffix('_kernel')}_kernel_td"


def _port_by_name(original: Kernel, ports: Sequence[Kernel]) -> Kernel | None:
    by_name = {port.name: port for port in ports}
    names = [_td_name(original), f"{original.name}_td"]
    if not any(name.endswith("_kernel_td") for name in by_name):
        names.append(original.name)
    return next((by_name[name] for name in names if name in by_name), None)
