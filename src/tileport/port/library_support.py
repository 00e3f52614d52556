"""The one module from which a migrated library imports its switch and its launch checks."""

import ast
import os
import re
from collections.abc import Collection, Iterable, Mapping

from tileport.codegen.imports import import_block
from tileport.codegen.vocabulary import Vocabulary
from tileport.errors import InputError
from tileport.port.library_layout import Layout
from tileport.port.stamp import is_untouched, stamped
from tileport.port.support_file import PLAIN_IMPORTS
from tileport.source.edits import Splice
from tileport.source.files import decode
from tileport.source.fingerprint import fingerprint
from tileport.source.modules import Function, Module
from tileport.source.nodes import alias_name, bindings_of
from tileport.support import support_templates, switch_module, with_their_needs

FORMAT_VERSION = 1  # a later one may give a name another meaning
MODULE = "_descriptors"
SWITCH_NAMES = ("USE_DESCRIPTORS", "aligned", "coordinate", "null_pointer", "sizes", "with_descriptors")
_HEADER = re.compile(rb"(\xef\xbb\xbf)?(#.*\n|\s*\n)*")  # such as a licence, which is no edit
_MARK = re.compile(r"^# tileport: library=(\d+)\b", re.MULTILINE)
_DOCSTRING = '"""What kernels with tensor descriptors share. `tileport migrate` wrote this file, and upgrades it."""'


class LibrarySupport:
    """As one module sees it: at the top of its package, or beside it if it has none."""

    def __init__(self, module: Module, name: str = MODULE) -> None:
        self._name = name
        self._source, self._depth = module.source, len(module.package)
        self._package = module.package[0] if module.package else ""
        self.path = os.path.normpath(os.path.join(module.source.path, *[".."] * max(self._depth, 1), f"{name}.py"))
        body = module.source.tree.body
        self._imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
        self._layout = Layout(module)
        origins = (node for node in self._imports if isinstance(node, ast.ImportFrom))
        self._own = [node for node in origins if self._layout.leads_to(_origin(node), name)]

    def vocabulary(self, functions: Iterable[Function]) -> Vocabulary:
        vocabulary = Vocabulary(functions)
        vocabulary.support = self.imported()
        offered = {*support_templates(), *SWITCH_NAMES} - vocabulary.support.keys()
        vocabulary.taken |= self._layout.names_in_use(offered, self._name)
        return vocabulary

    def imported(self) -> dict[str, str]:
        """What the module has from it already, and under which names."""
        return {alias.name: alias_name(alias) for node in self._own for alias in node.names}

    def importing(self, names: Mapping[str, str]) -> list[Splice]:
        """So that the module has all of these. One that it has under its own name from elsewhere stays so."""
        elsewhere = bindings_of(self._source.tree.body).keys() - self.imported().values()
        listed = [
            name if name == here else f"{name} as {here}" for name, here in names.items() if here not in elsewhere
        ]
        if self._own and len(listed) == len(self.imported()):
            return []
        origin = _origin(self._own[0]) if self._own else self._layout.origin(self._name)
        text = import_block([f"from {origin} import {', '.join(listed)}"], ())
        return [(*self._source.span(self._own[0]), text) if self._own else self._new_import(origin, text)]

    def _new_import(self, origin: str, text: str) -> Splice:
        """Where an import sorter would put it."""
        source, body = self._source, self._source.tree.body
        start = int(ast.get_docstring(source.tree) is not None)
        leading = body[start : next((at for at in range(start, len(body)) if body[at] not in self._imports), len(body))]
        alike = [node for node in leading if _section(_origin(node)) == _section(origin)]
        later = (node for node in alike if isinstance(node, ast.ImportFrom) and _origin(node) != self._package)
        if (before := next(later, None)) and not source.line_prefix(before):
            at = source.line_starts[
                source.first_comment_line(before.lineno, before.lineno - (before is leading[0])) - 1
            ]
            return at, at, f"{text}\n"
        if earlier := alike or leading or body[:start]:
            end = source.line_end(earlier[-1])
            return end, end, ("\n" if alike else "\n\n") + text
        first = min(node.lineno for node in (body[0], *getattr(body[0], "decorator_list", ())))
        return source.line_starts[first - 1], source.line_starts[first - 1], f"{text}\n\n"


def library_module(path: str, old: bytes | None, names: Collection[str], imports: str) -> bytes | None:
    """With these names too, and up to date; None if it is so already. `imports` is how the library gets Triton."""
    header, old = _split(old)
    kept = _defined(path, old) if old is not None else []
    templates = with_their_needs(name for name in (*kept, *names) if name in support_templates())
    has_switch = any(name not in support_templates() for name in (*kept, *names))
    opening = switch_module() if has_switch else f"{_DOCSTRING}\n\n{imports or _imports_of(path, old)}"
    text = "\n\n\n".join([opening, *map(support_templates().__getitem__, templates)]) + "\n"
    return _renewed(path, header, old, text)


def whole_module(path: str, old: bytes | None, text: str) -> bytes | None:
    """Likewise for a support module that is always written whole."""
    header, old = _split(old)
    if old is not None:
        _defined(path, old)
    return _renewed(path, header, old, text + "\n")


def _split(data: bytes | None) -> tuple[bytes, bytes | None]:
    header = found[0] if data and (found := _HEADER.match(data)) else b""
    return header, data and data[len(header) :]


def _renewed(path: str, header: bytes, old: bytes | None, text: str) -> bytes | None:
    text = stamped(text, f"# tileport: library={FORMAT_VERSION}")
    is_current = old is not None and fingerprint(decode(path, old).text) == fingerprint(text)
    return None if is_current else header + text.encode()


def _defined(path: str, data: bytes) -> list[str]:
    source = decode(path, data)
    if (mark := _MARK.search(source.text)) is None:
        raise InputError(f"{path} was not written by tileport, which needs that name for its support module")
    if int(mark[1]) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {mark[1]}, of a later version of tileport; this one writes {FORMAT_VERSION}"
        )
    if not is_untouched(data):
        raise InputError(f"{path} has been edited since tileport wrote it; delete it, and it is written anew")
    return [node.name for node in source.tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]


def _imports_of(path: str, old: bytes | None) -> str:
    source = decode(path, old or b"")
    opening = [node for node in source.tree.body[1:] if not isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return "\n".join(map(source.segment, opening)) or PLAIN_IMPORTS


def _section(origin: str) -> str:
    """Support modules beside a script belong together."""
    package = origin.partition(".")[0]
    return MODULE if re.fullmatch(r"_[a-z]+", package) else package


def _origin(node: ast.stmt) -> str:
    if isinstance(node, ast.ImportFrom):
        return "." * node.level + (node.module or "")
    return node.names[0].name if isinstance(node, ast.Import) else ""
