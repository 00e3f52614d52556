"""Puts a kernel's body in a loop over its tiles. Unless `PERSISTENT` is true, the loop has one pass and folds away."""

import ast
import re
from collections.abc import Iterable, Sequence

from tileport.codegen.vocabulary import local_names, unique
from tileport.descriptors.plan.aliasing import can_precede
from tileport.ir.trace import Access, Trace
from tileport.source.edits import Splice, spliced
from tileport.source.files import SourceFile
from tileport.source.indentation import reindented
from tileport.source.kernels import call_touches_memory, calls, with_helpers
from tileport.source.layout import LINE_WIDTH, wrap
from tileport.source.modules import TL, Function
from tileport.source.nodes import bound_arguments, bound_names, called_name
from tileport.tune.in_place.grids import Doubt, Grid

_OF_THE_GRID = ("program_id", "num_programs", "smid")


def check_programs_are_apart(trace: Trace) -> None:
    """That nothing depends on how many programs run at once, or on which of them share a multiprocessor."""
    for name, effect in trace.effects:
        raise Doubt(f"line {effect.node.lineno} calls `{name}`")
    writes = [access for access in trace.accesses if access.writes]
    for access in trace.accesses:
        line = access.location.line
        if (access.operation not in ("load", "store") and not access.is_statement) or "volatile" in access.arguments:
            raise Doubt(f"line {line} may wait for another program")
        if not access.writes and any(_can_follow(access, write) for write in writes):
            raise Doubt(f"line {line} loads after a store, and a pipelined loop would load it earlier")


def _can_follow(load: Access, write: Access) -> bool:
    """Not if the store stands in a branch of its own that ends the program."""
    around = {point.block for point in load.point.ancestors()}
    own = (point.block for point in write.point.ancestors() if point.block not in around)
    return can_precede(write, load) and not any(block.returns and not block.frame.call for block in own)


def with_tile_loop(kernel: Function, grid: Grid, flag: str, *, flattens: bool) -> str:
    """The text of its module. `flag` is the module's name for `PERSISTENT`. Raises Doubt."""
    if not grid.axes or any(factor.size is None for factor in grid.factors):
        raise Doubt("the kernel's arguments do not say how large its grid is")
    return _Loop(kernel, grid, flag).text(flattens)


class _Loop:
    def __init__(self, kernel: Function, grid: Grid, flag: str) -> None:
        self._kernel, self._source, self._grid, self._flag = kernel, kernel.module.source, grid, flag
        self._taken = set(re.findall(r"\w+", self._source.segment(kernel.node))) | set(kernel.module.bindings)
        self._ids = _program_ids(kernel)
        self._tl = ast.unparse(next(iter(self._ids)).func).removesuffix(".program_id")
        self._unit = self._source.indent_unit(kernel.node)
        self._tile = self._fresh("tile")
        self._counts = [self._fresh(f"tiles_{axis}") for axis in range(len(grid.axes))]
        body = kernel.node.body
        if any(not self._source.line_prefix(statement).isspace() for statement in body):
            raise Doubt("two of its statements share a line")
        start = next(at for at, statement in enumerate(body) if not self._is_the_same_for_all_tiles(statement))
        self._before, self._parts = body[:start], _parts(body[start:])

    def text(self, flattens: bool) -> str:
        """Names and program numbers change first, within their lines. Then the lines move."""
        names = self._bound(self._before) | {parameter.arg for parameter in self._kernel.parameters}
        certain = _always_bound(self._before) | {parameter.arg for parameter in self._kernel.parameters}
        splices, renamed, copies = self._tile_numbers(), dict[str, str](), []
        for part in self._parts:
            # A name from outside would be carried from tile to tile, and could not change its type.
            new = {name: self._fresh(f"{name}_tile") for name in sorted(names & self._bound(part))}
            for name in (one.arg for one in self._kernel.parameters if one.arg in new and one.annotation):
                raise Doubt(f"it assigns to `{name}`, whose copy would lose its annotation")
            for name in sorted(new.keys() - certain):
                raise Doubt(f"it assigns to `{name}`, which would need a copy and is not always defined")
            certain |= _always_bound(part)
            copies.append({copy: renamed.get(name, name) for name, copy in new.items()})
            renamed, names = renamed | new, names | self._bound(part)
            nodes = (node for statement in part for node in ast.walk(statement) if isinstance(node, ast.Name))
            splices += [(*self._source.span(node), renamed[node.id]) for node in nodes if node.id in renamed]
        for part in self._parts[:-1]:
            splices += self._without_return(part[-1])
        source = SourceFile(self._source.path, spliced(self._source.text, splices))

        outer = indent = self._source.line_prefix(self._parts[0][0])
        floor = (self._before[-1].end_lineno or 0) if self._before else self._kernel.node.lineno
        first = line = self._source.first_comment_line(self._parts[0][0].lineno, floor)
        lines = [wrapped for text in self._head(flattens) for wrapped in wrap(outer + text, self._unit)]
        for part, own in zip(self._parts, copies, strict=True):
            indent += self._unit
            lines += wrap(f"{indent}{', '.join(own)} = {', '.join(own.values())}", self._unit) if own else []
            last = part[-1].end_lineno or 0
            if part is self._parts[-1]:
                lines.append(reindented(source, range(line, last + 1), outer, indent))
            else:
                lines.append(reindented(source, range(line, last), outer, indent))  # less the `return`
                _, sign, remark = source.lines[last - 1].partition("#")
                lines += [f"{indent}{self._unit}#{remark}"] * bool(sign)
                lines += [f"{indent}else:"] * (len(getattr(part[-1], "body", ())) > 1)
            line = last + 1
            while part is not self._parts[-1] and not source.lines[line - 1].strip():
                line += 1
        moved = SourceFile(source.path, "\n".join([*source.lines[: first - 1], *lines, *source.lines[line - 1 :]]))
        return self._wrapped(moved, range(first, len(moved.lines) - len(source.lines) + line))

    def _wrapped(self, source: SourceFile, numbers: range) -> str:
        """Statements of one line that have grown too long, in a kernel whose own lines were not."""
        lines, node = list(source.lines), self._kernel.node
        if all(len(line) <= LINE_WIDTH for line in self._source.lines[node.lineno : node.end_lineno]):
            long = {number for number in numbers if len(lines[number - 1]) > LINE_WIDTH}
            for one in ast.walk(source.tree) if long else ():
                is_simple = isinstance(one, ast.Assign | ast.AugAssign | ast.Expr) and one.lineno in long
                if isinstance(one, ast.stmt) and is_simple and lines[one.lineno - 1].strip() == source.segment(one):
                    lines[one.lineno - 1] = "\n".join(wrap(lines[one.lineno - 1], self._unit))
        return "\n".join(lines)

    def _head(self, flattens: bool) -> list[str]:
        first, end, step = map(self._fresh, ("first_tile", "num_tiles", "tile_step"))
        tl, flag, unit = self._tl, self._flag, self._unit
        sizes = [" * ".join(factor.spelt(f"{tl}.cdiv") for factor in axis) or "1" for axis in self._grid.axes]
        counted = (
            [f"{unit}{name} = {size}" for name, size in zip(self._counts, sizes, strict=True)] if sizes[1:] else []
        )
        total = " * ".join(self._counts) if counted else sizes[0]
        loop = f"{tl}.range({first}, {end}, {step}, flatten={flag})" if flattens else f"range({first}, {end}, {step})"
        return [
            f"{first}, {end}, {step} = 0, 1, 1",
            f"if {flag}:  # a few programs share out the tiles",
            *counted,
            f"{unit}{first}, {end}, {step} = {tl}.program_id(0), {total}, {tl}.num_programs(0)",
            f"for {self._tile} in {loop}:",
        ]

    def _tile_numbers(self) -> list[Splice]:
        statements = (node for node in ast.walk(self._kernel.node) if isinstance(node, ast.Assign))
        whole = [statement.value for statement in statements]
        splices = []
        for call, axis in self._ids.items():
            if axis < len(self._counts):  # along any other, the number is 0 in both grids
                number = self._tile + "".join(f" // {count}" for count in self._counts[:axis])
                number += f" % {self._counts[axis]}" * (axis < len(self._counts) - 1)
                start, end = self._source.span(call)
                opening, closing = ("", "") if call in whole else ("(", ")")
                own = self._source.segment(call)  # in one splice, which comes behind one that only inserts
                splices.append((start, end, f"{opening}{number} if {self._flag} else {own}{closing}"))
        return splices

    def _without_return(self, guard: ast.stmt) -> list[Splice]:
        """Its `return` is dropped later, with its line."""
        assert isinstance(guard, ast.If)
        start, end = self._source.span(guard.test)
        return [] if guard.body[1:] else [(start, start, "not ("), (end, end, ")")]

    def _is_the_same_for_all_tiles(self, statement: ast.stmt) -> bool:
        module = self._kernel.module
        if any(call in self._ids or call_touches_memory(module, call) for call in calls(statement)):
            return False
        return self._grid.names.isdisjoint(self._bound([statement]))

    def _bound(self, statements: Iterable[ast.stmt]) -> set[str]:
        nodes = (node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name))
        return {node.id for node in nodes if isinstance(node.ctx, ast.Store)}

    def _fresh(self, wanted: str) -> str:
        self._taken.add(name := unique(wanted, self._taken))
        return name


def _program_ids(kernel: Function) -> dict[ast.Call, int]:
    """With their axes."""
    own, *helpers = with_helpers(kernel)
    if any(called_name(call) in _OF_THE_GRID for helper in helpers for call in helper.calls):
        raise Doubt("a helper of it asks for the program's number")
    found = {}
    callees = {call.func: call for call in own.calls}
    for node in (node for statement in kernel.node.body for node in ast.walk(statement)):
        name = kernel.module.external_name(node) or "" if isinstance(node, ast.Name | ast.Attribute) else ""
        if isinstance(node, ast.While) or name.rpartition(".")[2] in _OF_THE_GRID[1:]:
            raise Doubt(f"line {getattr(node, 'lineno', 0)} has a `while`, or asks for the size of the grid")
        if name == f"{TL}program_id":
            call = callees.get(node) if isinstance(node, ast.Attribute) else None
            axis = getattr(bound_arguments(call, ["axis"]).get("axis"), "value", None) if call else None
            if call is None or not isinstance(axis, int) or "range" in local_names(kernel.node):
                raise Doubt(f"line {getattr(node, 'lineno', 0)} does not call `tl.program_id` with a plain axis")
            found[call] = axis
    if not found:
        raise Doubt("it does not ask for the program's number")
    return found


def _parts(statements: Sequence[ast.stmt]) -> list[list[ast.stmt]]:
    """Cut behind each `if ...: return`, since a loop cannot hold one."""
    parts: list[list[ast.stmt]] = [[]]
    for statement in statements:
        parts[-1].append(statement)
        returns = [node for node in ast.walk(statement) if isinstance(node, ast.Return)]
        if not returns:
            continue
        is_guard = isinstance(statement, ast.If) and not statement.orelse and returns == statement.body[-1:]
        others = (node for node in ast.walk(statement) if isinstance(node, ast.stmt) and node not in returns)
        is_plain = all(isinstance(node, ast.If | ast.Expr) for node in others)
        is_plain &= all(
            _last_line(one) < returns[0].lineno for one in ast.iter_child_nodes(statement) if one not in returns
        )
        if not (is_guard and is_plain and _is_a_truth(statement)) or statement is statements[-1] or returns[0].value:
            raise Doubt(f"the `return` in line {returns[0].lineno} cannot be moved into a loop")
        parts.append([])
    return parts


def _always_bound(statements: Sequence[ast.stmt]) -> set[str]:
    """By assignments that no constant can skip. A constexpr's copy would be none."""
    names = {name for one in statements if isinstance(one, ast.Assign) for name in bound_names(one)}
    branches = (one for one in statements if isinstance(one, ast.If))
    return names.union(*(_always_bound(one.body) & _always_bound(one.orelse) for one in branches))


def _last_line(node: ast.AST) -> int:
    return getattr(node, "end_lineno", None) or 0


def _is_a_truth(node: ast.AST) -> bool:
    """Triton's `not` takes no other number."""
    match node:
        case ast.If(test):
            return _is_a_truth(test)
        case ast.BoolOp(values=values):
            return all(map(_is_a_truth, values))
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            return _is_a_truth(left) and _is_a_truth(right)
    return isinstance(node, ast.Compare)
