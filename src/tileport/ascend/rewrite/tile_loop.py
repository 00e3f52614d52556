"""Turning a kernel's body into a loop, in which each program runs its share of the original grid."""

import ast
import re

from tileport.analysis.constexprs import is_constexpr
from tileport.ascend.rewrite.returns import Exit, Tests, exit_of, surely_bound
from tileport.ascend.rewrite.tile_helper import bracketed, names_read, states_something, where_set
from tileport.codegen.dead_code import parse_function
from tileport.codegen.vocabulary import Vocabulary, local_names, unique
from tileport.source.files import indentation
from tileport.source.kernels import calls
from tileport.source.modules import TL, Module
from tileport.source.nodes import bindings_of

POLICY_LINES = (
    "# As in the original, no two tiles may write the same state: their order is not defined.",
    "# tileport: repeats=unique",
)
_SHORTEST_HELPER = 12  # lines; each argument counts against it too


def loop_over_tiles(
    text: str, module: Module, vocabulary: Vocabulary, tests: Tests, add_policy: bool
) -> tuple[str, tuple[str, ...]]:
    """`text` is one kernel. It gains three last parameters, which are the sizes of the grid that it was written for."""
    loop = _Loop(text, module, vocabulary, tests)
    return loop.render(add_policy), tuple(loop.grid)


class _Loop:
    def __init__(self, text: str, module: Module, vocabulary: Vocabulary, tests: Tests) -> None:
        self.source, self.function = parse_function(text)
        self.module, self.vocabulary, self.tl, self.tests = module, vocabulary, vocabulary.tl, tests
        self.start = len(self.source.text) - len(text) - 1  # past the header that lets an indented function parse
        self.taken = local_names(self.function) | set(module.bindings) | {self.tl}
        self.edits: dict[tuple[int, int], str] = {}
        self.body = self.function.body[ast.get_docstring(self.function) is not None :]
        self.indent = self._indent_of(self.body[0])
        self.unit = self.indent[len(self._indent_of(self.function)) :]
        self.grid = [self._fresh(f"grid_{axis}") for axis in range(3)]
        self.ids: dict[int, str] = {}
        self.renamed: dict[str, str] = {}
        self.helper: list[str] = []
        parameters = self.function.args.args
        self.bound = {parameter.arg for parameter in parameters}
        self.constants = {parameter.arg for parameter in parameters if is_constexpr(module, parameter.annotation)}

    def render(self, add_policy: bool) -> str:
        self._replace_grid_calls()
        self._add_parameters()
        first = self.body[0].lineno
        floor = self.function.body[0].end_lineno or 0 if self.body[0] is not self.function.body[0] else 0
        while first - 1 > floor and self.source.lines[first - 2].strip()[:1] in ("", "#"):
            first -= 1
        head = self._text(self.start, self.source.line_starts[first - 1])
        tile, (g0, g1, g2) = self._fresh("tile"), self.grid
        places = (f"{tile} % {g0}", f"{tile} // {g0} % {g1}", f"{tile} // ({g0} * {g1})")
        opening = [
            *POLICY_LINES * add_policy,
            f"for {tile} in range({self.tl}.program_id(0), {g0} * {g1} * {g2}, {self.tl}.num_programs(0)):",
            *(f"{self.unit}{name} = {places[axis]}" for axis, name in sorted(self.ids.items())),
        ]
        lines = [self.indent + line for line in opening] + self._nested(self.body, first, 1)
        return head + "\n".join(lines + self.helper)

    def _nested(self, statements: list[ast.stmt], line: int, depth: int) -> list[str]:
        """The statements, from a line on, `depth` levels deeper. What follows an early return goes a level further."""
        exits = (exit_of(s, statements[n + 1 :], self.source, self.tests) for n, s in enumerate(statements))
        count, leaving = next(((n + 1, found) for n, found in enumerate(exits) if found), (len(statements), None))
        if leaving is None or (leaving.is_final and count == len(statements)):
            for cut in range(count):
                if calling := self._with_helper(statements[:cut], statements[cut], line, depth):
                    return calling
        own, rest = statements[:count], statements[count:]
        prefix = self.indent + self.unit * depth
        lines = [prefix + copy for copy in self._shadow(own)]
        end = own[-1].end_lineno or 0
        if leaving is None:
            return lines + self._lines(line, end, depth)
        flag = self._fresh("active") if leaving.needs_flag else ""
        self._leave(leaving, flag)
        if leaving.needs_else:
            self._keep_apart(own[-1], rest)
        lines += self._lines(line, own[-1].lineno - 1, depth)
        lines += [f"{prefix}{flag} = True"] * leaving.needs_flag
        lines += [text for text in self._lines(own[-1].lineno, end, depth) if text.strip() != "\0"]
        if not rest or leaving.is_final:
            return lines + [f"{prefix}{self.unit}pass"] * leaving.is_inverted
        lines += [f"{prefix}if {flag}:"] * leaving.needs_flag + [f"{prefix}else:"] * leaving.needs_else
        return lines + self._nested(rest, self._filled_line(end + 1), depth + 1)

    def _with_helper(self, own: list[ast.stmt], first: ast.stmt, line: int, depth: int) -> list[str] | None:
        """Some statements, and the call of a helper that holds all from `first` on. None if that does not pay."""
        end = (own[-1].end_lineno or 0) if own else line - 1
        if end >= first.lineno:
            return None
        body = self._lines(self._filled_line(end + 1), self.function.end_lineno or 0, 0)
        before = self.body[: self.body.index(first)]
        earlier = bindings_of(before)
        given = [*(parameter.arg for parameter in self.function.args.args), *self.grid, *self.ids.values()]
        read = names_read("\n".join(body))
        names = [name for name in dict.fromkeys([*given, *earlier]) if name in read]
        fixed = {name for name in self.constants if name not in earlier}
        unsure = set(names) - {*given, *self.bound, *surely_bound(own)}
        optional = {name: where_set(name, before, fixed) for name in unsure}
        if None in optional.values() or any(map(states_something, body)):
            return None
        if len(body) < _SHORTEST_HELPER + len(names) // 2:
            return None
        name = self.vocabulary.fresh_global(f"_{self.function.name.strip('_').removesuffix('_kernel')}_tile")
        prefix, margin = self.indent + self.unit * depth, self._indent_of(self.function)
        lines = [prefix + copy for copy in self._shadow(own)] + self._lines(line, end, depth)
        constants = self.constants - self.renamed.keys()
        parameters = (f"{one}: {self.tl}.constexpr" if one in constants else one for one in names)
        header = bracketed(margin, self.unit, f"def {name}(", parameters, "):")
        self.helper = ["", "", f"{margin}@{self.vocabulary.triton}.jit", *header, *body]
        arguments = (optional.get(one) or self.renamed.get(one, one) for one in names)
        return lines + bracketed(prefix, self.unit, f"{name}(", arguments, ")")

    def _filled_line(self, line: int) -> int:
        while not self.source.lines[line - 1].strip():
            line += 1
        return line

    def _leave(self, leaving: Exit, flag: str) -> None:
        for span, text in leaving.edits.items():
            self.edits[span] = self.edits.get(span, "") + text.format(flag=flag)

    def _keep_apart(self, branch: ast.stmt, rest: list[ast.stmt]) -> None:
        """The rest becomes the other arm, and a name that both arms set would need one type."""
        earlier = {*self.bound, *bindings_of(self.body[: self.body.index(branch)])}
        for name in (name for name in bindings_of([branch]) if name in bindings_of(rest) and name not in earlier):
            nodes = (node for node in ast.walk(branch) if isinstance(node, ast.Name) and node.id == name)
            self.edits |= dict.fromkeys(map(self.source.span, nodes), self._fresh(name))

    def _shadow(self, statements: list[ast.stmt]) -> list[str]:
        """Copy each outer name that these statements assign. The loop would carry it over to the next tile."""
        assigned, copies = bindings_of(statements), []
        for name in filter(self.bound.__contains__, assigned):
            outer, self.renamed[name] = self.renamed.get(name, name), self._fresh(f"tile_{name}")
            annotation = f": {self.tl}.constexpr" * (name in self.constants and outer == name)
            copies.append(f"{self.renamed[name]}{annotation} = {outer}")
        for node in (node for statement in statements for node in ast.walk(statement)):
            if isinstance(node, ast.Name) and node.id in self.renamed:
                self.edits[self.source.span(node)] = self.renamed[node.id]
        self.bound |= surely_bound(statements)
        for name, (first, *others) in assigned.items():
            if isinstance(first, ast.AnnAssign) and is_constexpr(self.module, first.annotation) and not others:
                self.constants.add(name)
        return copies

    def _replace_grid_calls(self) -> None:
        for call in calls(self.function):
            name = self.module.external_name(call.func)
            if name in (TL + "program_id", TL + "num_programs"):
                axis = ast.literal_eval([*call.args, *(keyword.value for keyword in call.keywords)][0])
                if name == TL + "num_programs":  # a size of 1 arrives as a constant
                    self.edits[self.source.span(call)] = f"{self.tl}.cast({self.grid[axis]}, {self.tl}.int32)"
                    continue
                if axis not in self.ids:
                    self.ids[axis] = self._fresh(f"program_{axis}")
                self.edits[self.source.span(call)] = self.ids[axis]

    def _add_parameters(self) -> None:
        arguments = self.function.args
        # With defaults, a launch that has a `*` among its arguments still reads as it did.
        names = [f"{name}=None" for name in self.grid]
        last = arguments.args[-1]
        end = self.source.span(arguments.defaults[-1] if arguments.defaults else last)[1]
        ending = re.compile(r"\s*,[ \t]*(#.*)?$", re.MULTILINE).match(self.source.text, end)
        if ending and self._indent_of(last).isspace():
            self.edits[ending.end(), ending.end()] = self._on_new_lines(names)
        else:
            self.edits[end, end] = "".join(f", {name}" for name in names)

    def _on_new_lines(self, names: list[str]) -> str:
        before, last = self.function.args.args[-2:]
        start = f"\n{self._indent_of(last)}"
        return start + (" " if before.lineno == last.lineno else start).join(f"{name}," for name in names)

    def _lines(self, first: int, last: int, depth: int) -> list[str]:
        if last < first:
            return []
        starts = self.source.line_starts
        strings = (node for node in ast.walk(self.function) if isinstance(node, ast.Constant | ast.JoinedStr))
        verbatim = {self.source.lines[n] for node in strings for n in range(node.lineno, node.end_lineno or 0)}
        lines = self._text(starts[first - 1], starts[last] - 1).split("\n")
        return [line if not line.strip() or line in verbatim else self.unit * depth + line for line in lines]

    def _text(self, start: int, end: int) -> str:
        pieces = []
        for (left, right), text in sorted(self.edits.items()):
            if start <= left and right <= end:
                pieces += [self.source.text[start:left], text]
                start = right
        return "".join([*pieces, self.source.text[start:end]])

    def _indent_of(self, node: ast.stmt | ast.arg) -> str:
        return indentation(self.source.lines[node.lineno - 1])

    def _fresh(self, wanted: str) -> str:
        name = unique(wanted, self.taken)
        self.taken.add(name)
        return name
