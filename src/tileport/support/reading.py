"""Reads the definitions of a support module as the text to paste: without what only type checkers need."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tileport.source.edits import Splice, spliced
from tileport.source.files import SourceFile


@dataclass(frozen=True)
class Definition:
    text: str
    parameters: tuple[str, ...] = ()


def read_definitions(path: Path) -> dict[str, Definition]:
    """Those with a private name. The rest of a module is imports and type aliases."""
    source = SourceFile(str(path), path.read_text(encoding="utf-8"))
    named = ((_name_of(statement), statement) for statement in source.tree.body)
    return {name: _read(source, statement) for name, statement in named if name.startswith("_")}


def read_module(path: Path) -> str:
    """The whole of one."""
    source = SourceFile(str(path), path.read_text(encoding="utf-8"))
    text = spliced(source.text, _without_annotations(source, source.tree))
    return re.sub(r"  # (?:type: ignore|noqa).*|from typing import .*\n", "", text).rstrip()


def _name_of(statement: ast.stmt) -> str:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def _read(source: SourceFile, statement: ast.stmt) -> Definition:
    decorators = getattr(statement, "decorator_list", [])
    first = min(node.lineno for node in (statement, *decorators))
    start = source.line_starts[first - 1]
    text = "\n".join(source.lines[first - 1 : statement.end_lineno])
    if not decorators:  # Triton reads the annotations of device code
        splices = sorted(_without_annotations(source, statement))
        text = spliced(text, [(begin - start, end - start, new) for begin, end, new in splices])
    text = re.sub(r"  # (?:type: ignore|noqa).*", "", text)
    if isinstance(statement, ast.FunctionDef):
        return Definition(text, _parameters(statement))
    if isinstance(statement, ast.ClassDef):
        made = [node for node in statement.body if isinstance(node, ast.FunctionDef) and node.name == "__init__"]
        return Definition(text, _parameters(made[0])[1:] if made else ())
    return Definition(text)


def _parameters(function: ast.FunctionDef) -> tuple[str, ...]:
    return tuple(parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args))


def _without_annotations(source: SourceFile, statement: ast.AST) -> Iterator[Splice]:
    for node in ast.walk(statement):
        if isinstance(node, ast.AnnAssign):
            yield source.span(node.target)[1], source.span(node.annotation)[1], ""
        elif isinstance(node, ast.FunctionDef) and node.returns:
            for parameter in ast.walk(node.args):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = None
            signature = ast.unparse(node.args).replace("'", '"')
            yield source.span(node)[0], source.span(node.returns)[1], f"def {node.name}({signature})"
