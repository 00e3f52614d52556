"""Removing what a rewrite left unused, such as a variable that held `order`. What was unused before stays."""

import ast
from collections.abc import Iterator

from tileport.codegen.dead_code import parse_function, remove_assignments
from tileport.pointers.naming import numbered
from tileport.source.edits import Splice, spliced
from tileport.source.files import SourceFile
from tileport.source.kernels import calls
from tileport.source.modules import Function, Module
from tileport.source.nodes import called_name
from tileport.source.operations import INDEX_ARITHMETIC, following

_WITHOUT_EFFECT = INDEX_ARITHMETIC | following("where", "arange")


def without_unused_variables(original: Function, text: str, pointers: set[str]) -> str:
    """One whose assignment must stay, for its effect or for its other targets, gets an underscore."""
    read, assigned = _names(original.node)
    authors = assigned - read | {parameter.arg for parameter in original.parameters}
    source, function = parse_function(text)
    if idle := list(_idle_assignments(original, source, function, pointers)):
        source, function = parse_function(text := _edited(text, source, idle))

    def may_remove(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.If):
            is_emptied = not unused.isdisjoint(_names(statement)[1])
            return is_emptied and _has_no_effect(original.module, statement.test)
        return set() < _names(statement)[1] <= unused and _has_no_effect(original.module, statement)

    while True:
        read, assigned = _names(function)
        if not (unused := assigned - read - authors):
            return text
        if (shorter := remove_assignments(text, may_remove).text) == text:
            break
        source, function = parse_function(text := shorter)
    taken = read | assigned | authors
    renamed = {name: _fresh(f"_{name}", taken) for name in sorted(unused) if not name.startswith("_")}
    targets = (node for node in ast.walk(function) if isinstance(node, ast.Name) and node.id in renamed)
    return _edited(text, source, [(*source.span(node), renamed[node.id]) for node in targets])


def unused_imports(module: Module, splices: list[Splice]) -> list[Splice]:
    """Cuts the names from `triton.language` that only the replaced text read."""
    source = module.source
    imports = [one for one in source.tree.body if isinstance(one, ast.ImportFrom) and one.module == "triton.language"]
    if not imports or not splices:
        return []
    unused = _names(source.tree)[0] - _names(ast.parse(spliced(source.text, splices)))[0]
    cuts = []
    for statement in imports:
        kept = [alias for alias in statement.names if (alias.asname or alias.name) not in unused]
        first, last = statement.lineno - 1, statement.end_lineno or 0
        start, end = source.line_starts[first], source.line_starts[last]
        if kept != statement.names and source.text[start:end].strip() == source.segment(statement):
            cuts.append((start, end, f"{ast.unparse(ast.ImportFrom(statement.module, kept, 0))}\n" if kept else ""))
    return cuts


def _idle_assignments(
    original: Function, source: SourceFile, function: ast.FunctionDef, pointers: set[str]
) -> Iterator[Splice]:
    """What is left of an advance may be `p = p`, or a bare `p`. Each is given a target that nothing reads."""
    if found := list(_idle_names(function)):
        authors = {name.id for name in _idle_names(original.node)} - pointers  # theirs may make a constexpr a tensor
        taken = set().union(*_names(function))
        for name in (name for name in found if name.id not in authors):
            target = _fresh(f"_{name.id}", taken)
            yield *source.span(name), target if isinstance(name.ctx, ast.Store) else f"{target} = {name.id}"


def _idle_names(function: ast.FunctionDef) -> Iterator[ast.Name]:
    for node in ast.walk(function):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Name) and node.col_offset == node.value.col_offset:
            yield node.value
        elif isinstance(node, ast.Assign):
            sides = node.targets[0], node.value
            are_tuples = all(isinstance(side, ast.Tuple) for side in sides)
            targets, values = (getattr(side, "elts", []) if are_tuples else [side] for side in sides)
            names = [getattr(target, "id", None) for target in targets]
            for target, value in zip(targets, values, strict=False):
                is_same = isinstance(value, ast.Name) and names.count(value.id) == 1
                if is_same and isinstance(target, ast.Name) and target.id == ast.unparse(value):
                    yield target


def _has_no_effect(module: Module, node: ast.AST) -> bool:
    """A load has none, unless it may be volatile."""
    for call in calls(node):
        keywords = {keyword.arg for keyword in call.keywords}
        is_load = called_name(call) == "load" and len(call.args) <= 3 and not keywords & {"volatile", None}
        if module.functions_named(call.func) or not (is_load or called_name(call) in _WITHOUT_EFFECT):
            return False
    return True


def _names(root: ast.AST) -> tuple[set[str], set[str]]:
    """Those that are read, and those that are assigned."""
    read: set[str] = set()
    assigned: set[str] = set()
    for node in ast.walk(root):
        if isinstance(node, ast.Name):
            (assigned if isinstance(node.ctx, ast.Store) else read).add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            read.add(node.target.id)
    return read, assigned


def _fresh(wanted: str, taken: set[str]) -> str:
    taken.add(name := next(name for name in numbered([wanted]) if name not in taken))
    return name


def _edited(text: str, source: SourceFile, splices: list[Splice]) -> str:
    """`source` is `text` as it was parsed, which may have put a line before it."""
    return spliced(source.text, splices)[source.text.index(text) : -1]
