"""What a path names for `check`: the intrinsics, their documentation, and the LLVM that reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tileport.errors import InputError
from tileport.intrinsics.llvm import toolchain
from tileport.intrinsics.llvm.tablegen import NVVM_FILE, read_file, read_llvm
from tileport.intrinsics.llvm.toolchain import Program
from tileport.intrinsics.model import Intrinsic


@dataclass(frozen=True)
class Subject:
    own: list[Intrinsic]
    others: list[Intrinsic]  # LLVM's, when a file adds to them
    own_pages: list[Path]
    other_pages: list[Path]  # they may document `own`, but most of what they say is about other intrinsics
    is_whole_llvm: bool
    tblgen: Program
    llc: Program


def load_subject(path: Path | None, llvm: Path | None, pages: Sequence[Path]) -> Subject:
    for given in (path, llvm):
        if given is not None and not given.exists():
            raise InputError(f"{given} does not exist")
    if path is not None and path.is_file() and path.suffix != ".td":
        raise InputError(f"{path} is not a .td file, an LLVM checkout or an LLVM installation")
    headers = _own_headers(path)
    prefixes = [llvm] if llvm else toolchain.build_folders(headers) if headers and path else []
    if path is not None and not llvm and path.is_dir():
        prefixes.insert(0, path)
    tblgen = toolchain.find_program("llvm-tblgen", prefixes, search_path=llvm is None)
    llc = toolchain.find_program("llc", [*prefixes, tblgen.prefix])
    if path is None or headers is not None:
        headers = headers or _headers_of(tblgen)
        found = list(pages) or list(filter(None, [toolchain.find_usage(headers)]))
        return Subject(read_llvm(tblgen, headers), [], found, [], True, tblgen, llc)

    files = sorted(path.glob("*.td")) if path.is_dir() else [path]
    if not files:
        raise InputError(
            f"{path} has neither .td files nor include/llvm/IR/Intrinsics.td; on Debian, llvm-22-dev provides that"
        )
    headers = _headers_of(tblgen)
    own: dict[str, Intrinsic] = {}
    others: dict[str, Intrinsic] = {}
    for file in files:
        for table, intrinsics in zip((own, others), read_file(tblgen, headers, file), strict=True):
            table.update((intrinsic.name, intrinsic) for intrinsic in intrinsics)
    beside = [page for file in files for suffix in (".md", ".rst") if (page := file.with_suffix(suffix)).is_file()]
    own_pages = list(pages) or beside
    fallback = [] if own_pages else list(filter(None, [toolchain.find_usage(headers)]))
    if path.name == NVVM_FILE:  # a copy of the whole file answers for the whole of NVPTXUsage
        own_pages, fallback = own_pages or fallback, []
    kept = [intrinsic for name, intrinsic in others.items() if name not in own]
    return Subject(list(own.values()), kept, own_pages, fallback, False, tblgen, llc)


def _own_headers(path: Path | None) -> Path | None:
    """The headers of the LLVM that the path is, or whose IntrinsicsNVVM.td it is."""
    if path is None:
        return None
    if path.is_dir():
        return toolchain.find_headers(path)
    if path.name == NVVM_FILE and path.with_name("Intrinsics.td").is_file():
        whole = path if len(path.parts) > 4 else path.absolute()
        return toolchain.find_headers(whole.parents[2]) if whole.parts[-3:-1] == ("llvm", "IR") else None
    return None


def _headers_of(tblgen: Program) -> Path:
    headers = toolchain.find_headers(tblgen.prefix)
    if headers is None:
        raise InputError(f"{tblgen.path} came without include/llvm/IR/Intrinsics.td. {toolchain.INSTALL}")
    return headers
