"""Writing a planned buffer into its kernel: the statements that fill it, and a slice in place of each window."""

import ast
import functools

from tileport.ascend.analysis.buffers import Buffer, Piece, Slice
from tileport.ascend.analysis.column_ranges import Layout
from tileport.ascend.analysis.conditions import at_least
from tileport.ascend.analysis.operands import ElementType
from tileport.ascend.rewrite.columns import ColumnSpeller, Label
from tileport.codegen.code import Binding, Code, call, conditional, infix, listed
from tileport.codegen.workspace import Workspace
from tileport.ir.atoms import Lane, is_const
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Point, Trace
from tileport.source.modules import global_statements


def write_buffer(workspace: Workspace, buffer: Buffer) -> None:
    _Writer(workspace, buffer).write()


class _Writer:
    def __init__(self, workspace: Workspace, buffer: Buffer) -> None:
        self.workspace, self.buffer, self.frame = workspace, buffer, buffer.point.frame
        self.use, self.tl = workspace.vocabulary.use, workspace.vocabulary.tl
        self.name = workspace.fresh(self.frame, "joined" if len(buffer.pieces) > 1 else "shifted")
        self.labels: dict[Poly, Poly] = {}
        self.carried = _carried_names(workspace.trace, buffer.point)
        self.types: dict[ElementType, str] = {}

    def write(self) -> None:
        buffer, speller = self.buffer, self._speller(self.buffer.point)
        what = "state, then tokens" if len(buffer.pieces) > 1 else "zeros, then what was loaded"
        lines = [f"# One flat buffer in UB, column after column: {what}."]
        lines += [f"{self.tl}.static_assert({speller.size(at_least(poly, ZERO))})" for poly in buffer.asserted]
        if not buffer.point.loops():  # an unrolled loop cannot define a constexpr again
            lines += self._name_constant(speller, "SEAM", buffer.pieces[-1].at)
            lines += self._name_constant(speller, "COLUMNS", buffer.columns)
            for wanted, piece in zip(("STATE_TYPE", "TOKEN_TYPE"), buffer.pieces, strict=False):
                if len(buffer.pieces) > 1 and piece.element.pointer is not None and piece.element not in self.types:
                    name = self.workspace.fresh(self.frame, wanted)
                    lines.append(f"{name}: {self.tl}.constexpr = {speller.element(piece.element)}")
                    self.types[piece.element] = name
        types = [self._type(speller, piece.element) for piece in (buffer.pieces[0], buffer.pieces[-1])]
        lines.append(f"{self.name} = {call(self.use('_zeroed'), self._elements(speller, buffer.columns), *types)}")
        lines += [f"{self.name} = {self._insertion(speller, piece)}" for piece in buffer.pieces]
        self.workspace.insert(buffer.point, "\n".join(lines), buffer.point.clock)
        for part in buffer.slices:
            self._replace(part)

    def _speller(self, point: Point) -> ColumnSpeller:
        return ColumnSpeller(self.workspace, point)

    def _type(self, speller: ColumnSpeller, element: ElementType) -> str:
        return self.types.get(element) or speller.element(element)

    def _name_constant(self, speller: ColumnSpeller, wanted: str, value: Poly) -> list[str]:
        text = speller.size(self._short(value)).text if is_const(value) else ""
        if len(text) <= len(wanted) + 8:
            return []
        name = self.workspace.fresh(self.frame, wanted)
        self.labels[value] = Label(name).poly
        return [f"{name}: {self.tl}.constexpr = {text}"]

    def _short(self, poly: Poly) -> Poly:
        """With the named constants in place of what they stand for."""
        seam = self.buffer.pieces[-1].at
        if poly not in self.labels and seam in self.labels:
            for sign in (1, -1):
                if len((poly - seam * sign).terms) < len(poly.terms) - (len(seam.terms) > 1):
                    return poly + (self.labels[seam] - seam) * sign
        return self.labels.get(poly, poly)

    def _elements(self, speller: ColumnSpeller, columns: Poly) -> Code:
        count = speller.size(self._short(columns))
        return count if self.buffer.block == ONE else infix(count, "*", speller.size(self.buffer.block))

    def _insertion(self, speller: ColumnSpeller, piece: Piece) -> Code:
        strip, operand = piece.strip, piece.strip.operand
        arguments: list[object] = [
            self.name,
            speller.index(self._short(piece.at)),
            speller.first_column(strip, piece.first, self.buffer.block, self._short),
            speller.stride(strip),
            speller.channel_mask(piece.mask, self.buffer.block),
            speller.size(self._short(piece.count)),
        ]
        if piece.live is not None:
            arguments.append(f"live={speller.poly(piece.live)}")
        if piece.element.pointer != operand.base:
            arguments.append(f"DTYPE={self._type(speller, piece.element)}")
        return call(self.use("_insert_columns"), *arguments)

    def _replace(self, part: Slice) -> None:
        site, editor = part.window.site, self.workspace.edits(self.frame).editor
        speller = self._speller(site.point)
        code = self._typed(speller, part, self._shaped(speller, part))
        statement = site.point.statement
        if part.provided:
            tests = (speller.size(self._test_of(margin)) for margin in part.provided)
            test, load = functools.reduce(lambda a, b: infix(a, "and", b), tests), editor.source.segment(site.node)
            if isinstance(statement, ast.Assign) and statement.value is site.node and "\n" not in load:
                target = " = ".join(map(editor.source.segment, statement.targets))
                editor.replace_statement(statement, f"if {test}:\n\t{target} = {code}\nelse:\n\t{target} = {load}")
                return
            code = conditional(test, code, Code(load))
        if isinstance(statement, ast.AugAssign) and site.node is statement.target:
            editor.replace_statement(statement, f"{editor.source.segment(site.node)} = {code}")
        else:
            editor.replace(site.node, code.within(Binding.ATOM))

    def _test_of(self, margin: Poly) -> Poly:
        margin = self._short(margin)
        constant = Poly.of(margin.terms.get((), 0))
        return at_least(margin - constant, -constant)

    def _shaped(self, speller: ColumnSpeller, part: Slice) -> Code:
        layout, tl = part.window.layout, self.tl
        source: object = self.name
        if part.gates:
            kept = self._elements(speller, self.buffer.pieces[0].count)
            source = call(self.use("_gated"), source, kept, speller.all_of(part.gates))
        start, block = speller.index(self._short(part.start)), speller.size(layout.block)
        if layout.time is None:
            targets = getattr(part.window.site.point.statement, "targets", [])
            is_carried = any(getattr(target, "id", "") in self.carried for target in targets)
            code, shape = (
                call(self.use("_column_copy" if is_carried else "_column"), source, start, block),
                [layout.block],
            )
        else:
            code = call(self.use("_window"), source, start, speller.size(layout.count), block)
            shape = [layout.count, layout.block]
        if part.live is not None:
            lane = ZERO if layout.time is None else Lane(1, layout.count).poly
            code = call(f"{tl}.where", infix(speller.poly(lane), "<", speller.poly(part.live)), code, 0)
        if _has_columns_last(layout):
            code, shape = call(f"{tl}.trans", code), shape[::-1]
        if tuple(shape) != layout.shape:
            code = call(f"{tl}.reshape", code, listed(map(speller.size, layout.shape)))
        return code

    def _typed(self, speller: ColumnSpeller, part: Slice, code: Code) -> Code:
        """The slice in the type that the original expression had."""
        wanted = list(dict.fromkeys(strip.operand.element for strip in part.window.strips))
        if len(wanted) > 1:
            return call(self.use("_promoted"), code, *(self._type(speller, element) for element in wanted))
        if {piece.element for piece in self.buffer.pieces} == set(wanted):
            return code
        return Code(f"{code}.to({self._type(speller, wanted[0])})")


def _carried_names(trace: Trace, start: Point) -> set[str]:
    """The names that a run-time branch or loop after a point sets, and those that it copies to them."""
    points = [*(access.point for access in trace.accesses), *(found.point for found in trace.expressions)]
    blocks = {around.block for point in points if point.clock > start.clock for around in point.ancestors()}
    blocks |= {arm for block in blocks for point in block.points for arm in point.arms}
    names: set[str] = set()
    for block in blocks - {around.block for around in start.ancestors()}:
        deciding = block.iteration.poly if block.iteration is not None else block.condition
        for statement in global_statements(block.statements) if deciding and not is_const(deciding) else ():
            if isinstance(statement, ast.Assign):
                names.update(node.id for node in (*statement.targets, statement.value) if isinstance(node, ast.Name))
    return names


def _has_columns_last(layout: Layout) -> bool:
    return layout.time is not None and layout.channel is not None and layout.time < layout.channel
