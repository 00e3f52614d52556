"""The line of a port that says what it was made from, and how, so that `check` can tell when it has gone stale."""

import ast
import contextlib
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tileport.backends.chips import ANY_ARCHITECTURE, ARCHITECTURES
from tileport.descriptors.plan.model import Options
from tileport.errors import InputError
from tileport.port.constexprs import fixed_from
from tileport.source.modules import Function, Module, Variable
from tileport.source.nodes import dotted_parts

_LINE = re.compile(
    r"^# tileport: source=([0-9a-f]+)(?: arch=(\w+))?( assume-aligned)?( host)?( bare)?(?: set=(\{.*\}))?"
    r"(?: contiguous=(?P<contiguous>\S+))?(?P<unaligned> unaligned)?[ \t]*$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Provenance:
    digest: str
    options: Options
    line: int


def provenance_line(kernels: Sequence[Function], options: Options) -> str:
    arch = f" arch={options.architecture.name}" * (options.architecture is not ANY_ARCHITECTURE)
    flags = " assume-aligned" * options.assume_aligned + " host" * options.host + " bare" * options.bare
    flags += f" set={json.dumps(dict(options.fixed))}" * bool(options.fixed)
    flags += f" contiguous={','.join(map(':'.join, options.contiguous))}" * bool(options.contiguous)
    flags += " unaligned" * options.unaligned
    return f"# tileport: source={source_digest(kernels)}{arch}{flags}"


def read_provenance(text: str) -> Provenance | None:
    match = _LINE.search(text)
    if match is None:
        return None
    options = Options(
        ARCHITECTURES.get(match.group(2), ANY_ARCHITECTURE), bool(match[3]), bool(match[4]), bool(match[5])
    )
    with contextlib.suppress(ValueError, InputError):  # an edited line
        options = replace(options, fixed=fixed_from(json.loads(match[6] or "{}")))
    contiguous = tuple(re.findall(r"([^,:]+):([^,:]+)", match["contiguous"] or ""))
    options = replace(options, contiguous=contiguous, unaligned=bool(match["unaligned"]))
    return Provenance(match.group(1), options, text.count("\n", 0, match.start()) + 1)


def source_digest(kernels: Sequence[Function]) -> str:
    """Of the kernels, with the helpers and constants that they use. Layout, comments and docstrings do not count."""
    roots: list[tuple[Module, ast.AST]] = [(kernel.module, kernel.node) for kernel in kernels]
    roots += [(one.module, node) for one in kernels if one.wrapping for node in one.wrapping.decorators]
    for module, root in roots:
        parts = root.body if isinstance(root, ast.FunctionDef) else [root]
        names = (node for part in parts for node in ast.walk(part) if isinstance(node, ast.Name | ast.Attribute))
        for meaning in (meaning for node in names if dotted_parts(node) for meaning in module.resolve_node(node)):
            node = meaning.node if isinstance(meaning, Function) else getattr(meaning, "value", None)
            if isinstance(meaning, Function | Variable) and node is not None:
                position = (meaning.module.source.text, node.lineno, node.col_offset)
                if all(position != (m.source.text, n.lineno, n.col_offset) for m, n in roots):  # type: ignore[attr-defined]
                    roots.append((meaning.module, node))
    return hashlib.sha256("\0".join(word for _, root in roots for word in _words(root)).encode()).hexdigest()[:16]


def _words(node: object) -> Iterator[str]:
    """Unlike `ast.dump`, the same in every version of Python: those add fields, which start out empty."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.AST):
        yield type(node).__name__
        for name, value in ast.iter_fields(node):
            if value is not None and name != "kind" and (words := list(_words(value))):
                yield from (name, *words, ")")
    elif isinstance(node, list):
        yield from (word for item in node for word in _words(item))
    else:
        yield ascii(node)
