"""Which parameters a launch may give the same memory, as an in-place kernel's does."""

import ast
import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass

from tileport.ir.atoms import Guard, Guards
from tileport.ir.trace import Trace
from tileport.source.launches import LaunchSite, launches_elsewhere, possible_launches
from tileport.source.nodes import called_name, dotted_parts

_ALLOCATES = re.compile(r"(new_)?(empty|zeros|ones|full|rand|randn)(_like|_strided)?|clone")
_VIEWS = ("T", "mT", "H", "mH", "data", "real", "imag")


@dataclass(frozen=True)
class Alias:
    parameters: frozenset[str]
    guards: Guards  # code under the opposite of one of these does not see them share


Aliases = Collection[Alias]


def same_tensors(trace: Trace) -> Aliases:
    kernel, found = trace.kernel.function, list[Alias]()
    for launch in (*possible_launches(kernel), *launches_elsewhere(kernel)):
        given = [
            (name, _sources(launch, value, set()), guards)
            for name, node in launch.arguments.items()
            if name in trace.tensors
            for value, guards in _arms(trace, launch, node)
        ]
        for (a, ours, when), (b, theirs, and_when) in itertools.combinations(given, 2):
            found += [Alias(frozenset((a, b)), (*when, *and_when))] * bool(ours & theirs)
    return found


def _arms(trace: Trace, launch: LaunchSite, node: ast.expr) -> list[tuple[ast.expr, Guards]]:
    """In `w if w is not None else x`, `x` is taken as a stand-in wherever a flag such as `w is not None` holds."""
    if not isinstance(node, ast.IfExp) or not _tests_presence(node.test):
        return [(node, ())]
    flags = (flag for flag in trace.parameters if _tests_presence(launch.arguments.get(flag)))
    return [(node.body, ()), (node.orelse, tuple(Guard(flag.poly, False) for flag in flags))]


def _tests_presence(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Compare) and ast.unparse(node).endswith(" is not None")


def _sources(launch: LaunchSite, node: ast.expr, seen: set[str]) -> set[str]:
    """The variables that an expression may be a view of. A call is taken to return one of its first operand."""
    own, parts = set(), []
    if isinstance(node, ast.Attribute) and node.attr in _VIEWS:
        parts = [node.value]
    elif dotted_parts(node) and (name := ast.unparse(node)) not in seen:
        seen.add(name)
        own, parts = {name}, launch.values(name)
    elif isinstance(node, ast.Subscript | ast.NamedExpr):
        parts = [node.value]
    elif isinstance(node, ast.IfExp | ast.BoolOp):
        parts = [node.body, node.orelse] if isinstance(node, ast.IfExp) else node.values
    elif isinstance(node, ast.Call) and not _ALLOCATES.fullmatch(called_name(node)):
        is_method = isinstance(node.func, ast.Attribute) and not _is_imported(launch, node.func)
        parts = [node.func.value] if isinstance(node.func, ast.Attribute) and is_method else node.args[:1]
    return own.union(*(_sources(launch, part, seen) for part in parts))


def _is_imported(launch: LaunchSite, node: ast.expr) -> bool:
    root = (dotted_parts(node) or [""])[0]
    return any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in launch.definitions(root))
