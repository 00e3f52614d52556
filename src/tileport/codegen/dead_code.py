"""Removing the index arithmetic that a rewrite left unused. What was unused before is the user's, and stays."""

import ast
import functools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from tileport.source.edits import Editor
from tileport.source.files import SourceFile
from tileport.source.kernels import calls
from tileport.source.operations import ORDERS, OTHER, WRITES, following, having

_EFFECTFUL = having(WRITES | ORDERS | OTHER)
_BLOCK_POINTERS = following("block pointer", "advance")


@dataclass(frozen=True)
class Cleaned:
    text: str
    function: ast.FunctionDef
    live: set[str]  # the names read before they are set


class _Liveness:
    """A backward pass in which an assignment only keeps its inputs alive if something reads what it sets."""

    def __init__(self, may_remove: Callable[[ast.stmt], bool]) -> None:
        self.may_remove = may_remove
        self.dead: set[ast.stmt] = set()
        self.pruned: dict[ast.Assign, list[int]] = {}  # the pairs of a tuple assignment that stay

    def block(self, statements: Sequence[ast.stmt], live: set[str]) -> set[str]:
        for statement in reversed(statements):
            self.dead.discard(statement)
            live = self._statement(statement, live)
        return live

    def unused(self) -> Iterator[ast.stmt]:
        """The dead statements, and each dead pair of a tuple assignment as one."""
        yield from self.dead
        for statement in (one for one in {*self.dead, *self.pruned} if isinstance(one, ast.Assign)):
            staying = () if statement in self.dead else self.pruned[statement]
            yield from (_alone(*pair) for position, pair in enumerate(_pairs(statement)) if position not in staying)

    def is_empty(self, statements: Sequence[ast.stmt]) -> bool:
        return all(statement in self.dead or isinstance(statement, ast.Pass) for statement in statements)

    def _statement(self, statement: ast.stmt, live: set[str]) -> set[str]:
        if isinstance(statement, ast.If):
            inside = self.block(statement.body, live) | self.block(statement.orelse, live)
            if self.is_empty([*statement.body, *statement.orelse]) and self.may_remove(statement):
                self.dead.add(statement)
                return live
            return inside | _reads(statement.test)
        if isinstance(statement, ast.For | ast.While):
            header = _reads(statement.iter if isinstance(statement, ast.For) else statement.test)
            around = live | header
            while not (inside := self.block(statement.body, around)) <= around:
                around = around | inside
            return around
        if not isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
            return live | _reads(statement)
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        names = {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
        if not names & live and self.may_remove(statement):
            self.dead.add(statement)
            return live
        if isinstance(statement, ast.AugAssign):
            return live | names | _reads(statement.value)
        if isinstance(statement, ast.Assign) and (pairs := _pairs(statement)):
            stays = [name in live or not self.may_remove(_alone(name, value)) for name, value in pairs]
            self.pruned[statement] = [position for position, kept in enumerate(stays) if kept or not any(stays)]
            return (live - names).union(*(_reads(pairs[position][1]) for position in self.pruned[statement]))
        return (live - names) | (_reads(statement.value) if statement.value else set())


def remove_dead_code(text: str, original: ast.FunctionDef, effectful: Collection[str] = ()) -> Cleaned:
    """`text` is one rewritten function, at any indentation. `effectful` names the helpers that must still run."""
    before = _Liveness(lambda statement: not _mentions(statement, _EFFECTFUL))
    before.block(original.body, set())
    kept = {ast.dump(statement) for statement in before.unused() if not _mentions(statement, _BLOCK_POINTERS)}
    unremovable = _EFFECTFUL | set(effectful)

    def may_remove(statement: ast.stmt) -> bool:
        tested = statement.test if isinstance(statement, ast.If) else statement
        return not _mentions(tested, unremovable) and not (kept and ast.dump(statement) in kept)

    return remove_assignments(text, may_remove)


def remove_assignments(text: str, may_remove: Callable[[ast.stmt], bool]) -> Cleaned:
    """Those whose value nothing reads, and the branches that held nothing else."""
    source, function = parse_function(text)
    liveness = _Liveness(may_remove)
    live = liveness.block(function.body, set())
    editor = Editor(source, function)
    _delete(editor, liveness, function.body)
    cleaned = editor.render()
    if cleaned != text:
        cleaned = _tidy(text, cleaned)
        function = parse_function(cleaned)[1]
    return Cleaned(cleaned, function, live)


def parse_function(text: str) -> tuple[SourceFile, ast.FunctionDef]:
    source = SourceFile("<port>", ("if 1:\n" if text[0].isspace() else "") + text + "\n")
    statement = source.tree.body[0]
    function = statement.body[0] if isinstance(statement, ast.If) else statement
    assert isinstance(function, ast.FunctionDef)
    return source, function


def _delete(editor: Editor, liveness: _Liveness, block: list[ast.stmt]) -> None:
    for statement in block:
        if statement in liveness.dead:
            is_last_hope = statement is block[-1] and all(other in liveness.dead for other in block)
            if is_last_hope:
                editor.replace_statement(statement, "pass")
            else:
                editor.remove(statement)
        elif isinstance(statement, ast.Assign) and len(liveness.pruned.get(statement, ())) < len(_pairs(statement)):
            pairs = [_pairs(statement)[position] for position in liveness.pruned[statement]]
            names, values = ", ".join(name for name, _ in pairs), ", ".join(editor.embed(value) for _, value in pairs)
            values = values if all(value.lineno == value.end_lineno for _, value in pairs) else f"({values})"
            lost = editor.comments_lost(statement.value, [value for _, value in pairs])
            editor.replace_statement(statement, "\n".join([*lost, f"{names} = {values}"]))
        elif isinstance(statement, ast.If | ast.For | ast.While):
            _delete(editor, liveness, statement.body)
            if statement.orelse and liveness.is_empty(statement.orelse) and set(statement.orelse) & liveness.dead:
                source = editor.source
                end_of_body = source.line_starts[statement.body[-1].end_lineno or 0] - 1
                editor.replace_span(end_of_body, source.line_starts[statement.end_lineno or 0] - 1, "")
            else:
                _delete(editor, liveness, statement.orelse)


def _tidy(before: str, after: str) -> str:
    """Drop the comments whose whole paragraph of code has gone, and the blank lines that closed up."""
    old = set(re.split(r"\n[ \t]*\n", before))
    paragraphs = re.split(r"\n(?:[ \t]*\n)+", after) if "\n\n\n" not in before else re.split(r"\n\n", after)
    kept = [
        paragraph
        for paragraph in paragraphs
        if paragraph in old or not all(line.lstrip().startswith("#") for line in paragraph.split("\n"))
    ]
    tidied = "\n\n".join(kept)
    if not re.search(r":\n\n", before):
        tidied = re.sub(r":\n\n(?=[ \t])", ":\n", tidied)
    # Blank lines and number signs inside a string are not ours to touch.
    if tidied == after or not re.search("\"\"\"|'''", after):
        return tidied
    return tidied if ast.dump(parse_function(tidied)[1]) == ast.dump(parse_function(after)[1]) else after


def _pairs(statement: ast.Assign) -> list[tuple[str, ast.expr]]:
    target, value = statement.targets[0], statement.value
    if not isinstance(target, ast.Tuple) or not isinstance(value, ast.Tuple) or statement.targets[1:]:
        return []
    if len(target.elts) != len(value.elts):
        return []
    pairs = [(name.id, item) for name, item in zip(target.elts, value.elts, strict=True) if isinstance(name, ast.Name)]
    return pairs if len(pairs) == len(target.elts) else []


def _alone(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


@functools.lru_cache(maxsize=2048)  # loops are visited until their liveness settles
def _reads(node: ast.AST) -> frozenset[str]:
    return frozenset(inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))


def _mentions(node: ast.AST, functions: Collection[str]) -> bool:
    return any(getattr(call.func, "attr", getattr(call.func, "id", "")) in functions for call in calls(node))
