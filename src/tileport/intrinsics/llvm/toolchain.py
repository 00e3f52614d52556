"""Finding and running LLVM's programs, and finding the headers and documentation that came with them."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tileport.errors import InputError
from tileport.source.documents import read_text

OLDEST_VERSION = 20
INSTALL = (
    "Install LLVM 22 (Debian and Ubuntu: apt install llvm-22 llvm-22-dev llvm-22-doc; conda-forge: llvmdev), "
    "or name an installation or a build folder with --llvm"
)
_USAGE_NAMES = [f"NVPTXUsage.{suffix}" for suffix in ("md", "rst", "md.txt", "rst.txt", "rst.gz", "rst.txt.gz")]
_SECONDS = 300
# llc aborts on an instruction that the target lacks. That is an answer here, and a stack trace takes seconds.
_QUIET = {"LLVM_DISABLE_SYMBOLIZATION": "1", "LLVM_DISABLE_CRASH_REPORT": "1"}


@dataclass(frozen=True)
class Program:
    path: Path
    version: str

    @property
    def major(self) -> int:
        return int(self.version.split(".")[0])

    @property
    def prefix(self) -> Path:
        return self.path.resolve().parent.parent

    def run(self, *arguments: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self.path, *arguments],
                input=text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env={**os.environ, **_QUIET},
                timeout=_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(f"cannot run {self.path}: {error}") from error


def find_program(name: str, prefixes: Sequence[Path], *, search_path: bool = True) -> Program:
    """The program from the first prefix that has it, or else the newest on PATH."""
    rejected: list[str] = []
    for prefix in prefixes:
        if programs := _usable(name, [prefix / "bin", prefix], rejected):
            return programs[0]
    if search_path and (programs := _usable(name, map(Path, os.get_exec_path()), rejected)):
        return max(programs, key=lambda program: program.major)
    where = "" if search_path else f" in {prefixes[0]}"
    seen = f" ({rejected[0]})" if rejected else ""
    raise InputError(f"found no {name} from LLVM {OLDEST_VERSION} or later{where}{seen}. {INSTALL}")


def find_headers(root: Path) -> Path | None:
    """The folder that holds llvm/IR/Intrinsics.td, in an installation, a checkout or a checkout's build folder."""
    folders = [root / "llvm" / "include", root / "include", root]
    if (cache := root / "CMakeCache.txt").is_file() and (
        source := re.search(r"^LLVM_SOURCE_DIR:\w+=(.+)$", cache.read_text(errors="replace"), re.MULTILINE)
    ):
        folders.append(Path(source[1]) / "include")
    return next((folder for folder in folders if (folder / "llvm" / "IR" / "Intrinsics.td").is_file()), None)


def find_usage(headers: Path) -> Path | None:
    """NVPTXUsage for these headers: in the checkout, in the installation, or where Debian's llvm-N-doc puts it."""
    root = headers.parent
    shared = root / "share" / "doc"
    folders = [root / "docs", shared / "llvm", *sorted(shared.glob("[lL][lL][vV][mM]*/**/_sources"))]
    for debian in (root.absolute(), headers.absolute()):  # /usr/lib/llvm-22, or /usr/include/llvm-22
        if re.fullmatch(r"llvm-\d+", debian.name):
            folders.append(debian.parent.parent / "share" / "doc" / f"{debian.name}-doc" / "html" / "_sources")
    return next((path for folder in folders for name in _USAGE_NAMES if (path := folder / name).is_file()), None)


def source_version(headers: Path, tblgen: Program) -> str | None:
    """The version that a checkout or an installation states, or else that of an llvm-tblgen that came with it."""
    root = headers.resolve().parent
    for file in (root.parent / "cmake/Modules/LLVMVersion.cmake", headers / "llvm/Config/llvm-config.h"):
        text = read_text(file) if file.is_file() else ""
        parts = dict(re.findall(r"(?:set\(|#define )LLVM_VERSION_(\w+) +(\w+)", text))
        if parts.get("MAJOR", "").isdigit():
            return f"{parts['MAJOR']}.{parts.get('MINOR', 0)}.{parts.get('PATCH', 0)}{parts.get('SUFFIX', '')}"
    return tblgen.version if tblgen.prefix == root else None


def build_folders(headers: Path) -> list[Path]:
    """Where the programs that go with these headers may be."""
    root = headers.parent
    if not (root / "CMakeLists.txt").is_file():
        return [root]
    return [root, *sorted(root.parent.glob("build*")), *sorted(root.glob("build*"))]


def _usable(name: str, folders: Iterable[Path], rejected: list[str]) -> list[Program]:
    programs = []
    paths = [path for folder in folders for pattern in (name, f"{name}-[0-9]*") for path in folder.glob(pattern)]
    for path in {path.resolve(): path for path in paths if path.is_file()}.values():
        try:
            banner = Program(path.absolute(), "").run("--version").stdout
        except InputError:
            banner = ""
        version = re.search(r"LLVM version (\d+[\w.]*)", banner)
        if version is None:
            rejected.append(f"{path} does not run")
        elif (program := Program(path.absolute(), version[1])).major < OLDEST_VERSION:
            rejected.append(f"{path} is LLVM {program.version}")
        elif name == "llc" and "nvptx64" not in banner:
            rejected.append(f"{path} was built without NVPTX")
        else:
            programs.append(program)
    return programs
