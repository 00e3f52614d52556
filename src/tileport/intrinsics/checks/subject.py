"""What a path names for `check`: the intrinsics, their documentation, and the LLVM that reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tileport.errors import InputError
from tileport.intrinsics.llvm import toolchain
from tileport.intrinsics.llvm.tablegen import NVVM_FILE, read_file
from tileport.intrinsics.llvm.toolchain import Program
from tileport.intrinsics.llvm.usage import Usage
from tileport.intrinsics.model import PREFIX, Intrinsic


@dataclass(frozen=True)
class Subject:
    headers: Path
    version: str | None  # of the headers
    path: Path | None  # a .td file or a folder of them; None where the subject is the whole of LLVM
    own_pages: list[Path]
    other_pages: list[Path]  # they may document `own`, but most of what they say is about other intrinsics
    tblgen: Program
    llc: Program
    own: list[Intrinsic] = field(default_factory=list)
    others: list[Intrinsic] = field(default_factory=list)  # LLVM's, when a file adds to them

    @property
    def llc_is_older(self) -> bool:
        return self.version is None or self.llc.major < int(self.version.split(".")[0])

    def usage(self) -> Usage:
        return Usage([*self.own_pages, *self.other_pages], [*self.own, *self.others])

    def read(self) -> "Subject":
        own: dict[str, Intrinsic] = {}
        others: dict[str, Intrinsic] = {}
        for file in _files(self.path or self.headers / "llvm" / "IR" / NVVM_FILE):
            for table, intrinsics in zip((own, others), read_file(self.tblgen, self.headers, file), strict=True):
                table.update((intrinsic.name, intrinsic) for intrinsic in intrinsics)
        return replace(self, own=list(own.values()), others=[item for name, item in others.items() if name not in own])


def load_subject(path: Path | None, llvm: Path | None, pages: Sequence[Path]) -> Subject:
    for given in (path, llvm):
        if given is not None and not given.exists():
            raise InputError(f"{given} does not exist")
    if path is not None and path.is_file() and path.suffix != ".td":
        raise InputError(f"{path} is not a .td file, an LLVM checkout or an LLVM installation")
    headers = _own_headers(path) if path else None
    lone = None if headers else path
    files = _files(lone) if lone else []
    if lone and not files:
        raise InputError(
            f"{path} is not an LLVM checkout or installation: it has neither .td files nor "
            "include/llvm/IR/Intrinsics.td (on Debian, llvm-22-dev provides that)"
        )
    prefixes = [llvm] if llvm else [path, *toolchain.build_folders(headers)] if headers and path else []
    tblgen = toolchain.find_program("llvm-tblgen", prefixes, search_path=llvm is None)
    llc = toolchain.find_program("llc", [*prefixes, tblgen.prefix])
    if not (headers := headers or toolchain.find_headers(tblgen.prefix)):
        raise InputError(f"{tblgen.path} came without include/llvm/IR/Intrinsics.td. {toolchain.INSTALL}")
    version = toolchain.source_version(headers, tblgen)
    beside = [page for file in files for suffix in (".md", ".rst") if (page := file.with_suffix(suffix)).is_file()]
    own_pages = list(pages) or beside
    fallback = [] if own_pages else list(filter(None, [toolchain.find_usage(headers)]))
    if not files or (path and path.name == NVVM_FILE):  # a copy of the whole file answers for the whole of NVPTXUsage
        own_pages, fallback = own_pages or fallback, []
    try:
        subject = Subject(headers, version, lone, own_pages, fallback, tblgen, llc).read()
    except InputError as error:
        if version and tblgen.major < int(version.split(".")[0]):
            raise InputError(f"{error}. The sources are LLVM {version}, and may need their own llvm-tblgen") from error
        raise
    if not subject.own:
        raise InputError(f"{path or headers} defines no {PREFIX}* intrinsic")
    return subject


def _files(path: Path) -> list[Path]:
    return sorted(path.glob("*.td")) if path.is_dir() else [path]


def _own_headers(path: Path) -> Path | None:
    """The headers of the LLVM that the path is, or whose IntrinsicsNVVM.td it is."""
    if path.is_dir():
        return toolchain.find_headers(path)
    if path.name == NVVM_FILE and path.with_name("Intrinsics.td").is_file():
        whole = path if len(path.parts) > 4 else path.absolute()
        return toolchain.find_headers(whole.parents[2]) if whole.parts[-3:-1] == ("llvm", "IR") else None
    return None
