"""The file of `--support`, from which many ports import. It keeps what earlier ports use, and gains the rest."""

import ast
import keyword
import os
import re
from collections.abc import Iterable
from pathlib import Path

from tileport.codegen.standalone import Dependencies
from tileport.codegen.vocabulary import Vocabulary
from tileport.descriptors.emit.module import need_triton
from tileport.errors import InputError
from tileport.port.stamp import is_untouched, stamped
from tileport.source.files import SourceFile, read_source
from tileport.source.modules import Function, Module, Project
from tileport.support import support_templates, with_their_needs

FORMAT_VERSION = 1  # a later one may give a name another meaning
_MARK = re.compile(r"^# tileport: support=(\d+)\b", re.MULTILINE)
_DOCSTRING = '"""What tensor-descriptor ports share. `tileport convert --support` wrote this file, and adds to it."""'
PLAIN_IMPORTS = "import triton\nimport triton.language as tl"


def module_name(path: Path, port: Path | None) -> str:
    """As the port imports it: by its package, or else from the port's folder or the working one."""
    file = Path(os.path.abspath(path))
    package = Module(SourceFile(str(file), ""), Project()).package
    if not package and (port is None or Path(os.path.abspath(port)).parent != file.parent):
        package = list(file.parent.relative_to(Path.cwd()).parts) if file.is_relative_to(Path.cwd()) else []
    parts = [*package, file.stem]
    if file.suffix != ".py" or not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        raise InputError(f"--support: Python cannot import {path}; give a .py file whose name and folders are names")
    return ".".join(parts)


def support_file(path: Path, names: Iterable[str], kernel: Function, force: bool) -> bytes:
    """With `force`, an edited one is written anew. No other file is ever replaced."""
    kept, imports = _read(path, force) if path.exists() else ([], PLAIN_IMPORTS)
    texts = [support_templates()[name] for name in with_their_needs([*kept, *names])]
    body = "\n\n\n".join([f"{_DOCSTRING}\n\n{own_imports(kernel) or imports}", *texts]) + "\n"
    return stamped(body, f"# tileport: support={FORMAT_VERSION}").encode()


def own_imports(kernel: Function) -> str:
    """How its module gets Triton, if that may give it a stand-in."""
    vocabulary = Vocabulary([kernel])
    if not vocabulary.may_lack_triton or (vocabulary.triton, vocabulary.tl) != ("triton", "tl"):
        return ""
    need_triton(dependencies := Dependencies(kernel.module, stays_in_folder=False), vocabulary)
    lines, statements = dependencies.render()
    return "\n\n".join(filter(None, [lines, *statements]))


def _read(path: Path, force: bool) -> tuple[list[str], str]:
    """The names that it defines, and how it imports Triton."""
    source = read_source(str(path))
    if (mark := _MARK.search(source.text)) is None:
        raise InputError(f"--support: {path} was not written by tileport as a support file; give another name")
    if not force and not is_untouched(path.read_bytes()):
        raise InputError(f"--support: {path} has been edited since tileport wrote it; --force writes it anew")
    defined = [node for node in source.tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    known = [node.name for node in defined if node.name in support_templates()]
    if int(mark[1]) > FORMAT_VERSION or (len(known) < len(defined) and not force):
        raise InputError(f"--support: {path} was written by a later version of tileport")
    opening = [node for node in source.tree.body[1:] if node not in defined]
    return known, "\n".join(map(source.segment, opening)) if opening and not force else PLAIN_IMPORTS
