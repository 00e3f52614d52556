"""Writing a planned buffer into its kernel: the statements that fill it, and a slice in place of each window."""

import ast
import itertools

from tileport.ascend.analysis.buffers import Buffer, Piece, Slice
from tileport.ascend.analysis.column_ranges import Layout
from tileport.ascend.analysis.conditions import at_least
from tileport.ascend.analysis.operands import ElementType
from tileport.ascend.rewrite.columns import ColumnTerms, Label
from tileport.codegen.printer import Printer
from tileport.codegen.workspace import Workspace, stem_of
from tileport.ir.atoms import Lane, is_const
from tileport.ir.lowered import Assign, Comment, Evaluate, If, Stage, Statement
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.terms import Apply, Name, Source, Term, Use, attribute, call, joined, number, select, support, tl
from tileport.ir.trace import Point, Trace
from tileport.source.nodes import global_statements


def write_buffer(workspace: Workspace, buffer: Buffer, borrows: bool) -> None:
    _Writer(workspace, buffer, borrows).write()


class _Writer:
    def __init__(self, workspace: Workspace, buffer: Buffer, borrows: bool) -> None:
        self.workspace, self.buffer, self.frame, self.borrows = workspace, buffer, buffer.point.frame, borrows
        base = buffer.pieces[0].strip.operand.base
        self.stem = f"{stem_of(base)}_" if buffer.is_short and base.isidentifier() and stem_of(base) else ""
        wanted = f"{self.stem}tile" if buffer.is_short else "joined" if len(buffer.pieces) > 1 else "shifted"
        self.name = Name(workspace.fresh(self.frame, wanted))
        self.labels: dict[Poly, Poly] = {}
        self.carried = _carried_names(workspace.trace, buffer.point)
        self.types: dict[ElementType, Term] = {}

    def write(self) -> None:
        buffer, terms = self.buffer, ColumnTerms(self.workspace, self.buffer.point)
        what = "state, then tokens" if len(buffer.pieces) > 1 else "zeros, then what was loaded"
        what = "all of them from one load" if buffer.is_short else what
        lines: list[Statement] = [Comment(f"# One flat buffer in UB, column after column: {what}.")]
        lines += [Evaluate(tl("static_assert", terms.size(at_least(poly, ZERO)))) for poly in buffer.asserted]
        if not buffer.point.loops():  # an unrolled loop cannot define a constexpr again
            last = buffer.pieces[-1]
            named = ("SEAM", last.at) if is_const(last.at) else ("ROOM", last.count)
            lines += self._name_constant(terms, *named)
            lines += self._name_constant(terms, f"{self.stem.upper()}COLUMNS", buffer.columns)
            for wanted, piece in zip(("STATE_TYPE", "TOKEN_TYPE"), buffer.pieces, strict=False):
                if len(buffer.pieces) > 1 and piece.element.pointer is not None and piece.element not in self.types:
                    name = self.workspace.fresh(self.frame, wanted)
                    lines.append(Assign(name, terms.element(piece.element), is_constexpr=True))
                    self.types[piece.element] = Name(name)
        types = [self._type(terms, piece.element) for piece in (buffer.pieces[0], buffer.pieces[-1])]
        lines.append(Assign(self.name.id, support("_zeroed", self._elements(terms, buffer.columns), *types)))
        lines += [Assign(self.name.id, self._insertion(terms, piece)) for piece in buffer.pieces]
        self.workspace.insert(buffer.point, (buffer.point.clock, Stage.VALUE), *lines)
        for part in buffer.slices:
            self._replace(part)

    def _type(self, terms: ColumnTerms, element: ElementType) -> Term:
        return self.types.get(element) or terms.element(element)

    def _name_constant(self, terms: ColumnTerms, wanted: str, value: Poly) -> list[Statement]:
        if not is_const(value) or len(Printer().text(size := terms.size(self._short(value)))) <= len(wanted) + 8:
            return []
        name = self.workspace.fresh(self.frame, wanted)
        self.labels[value] = Label(name).poly
        return [Assign(name, size, is_constexpr=True)]

    def _short(self, poly: Poly) -> Poly:
        """With the named constants in place of what they stand for."""
        for (value, label), sign in itertools.product(self.labels.items(), (1, -1)):
            if poly not in self.labels and len((poly - value * sign).terms) < len(poly.terms) - (len(value.terms) > 1):
                return poly + (label - value) * sign
        return self.labels.get(poly, poly)

    def _elements(self, terms: ColumnTerms, columns: Poly) -> Term:
        count = terms.size(self._short(columns))
        return count if self.buffer.block == ONE else Apply((count, terms.size(self.buffer.block)), Ops.MUL)

    def _insertion(self, terms: ColumnTerms, piece: Piece) -> Term:
        strip, block = piece.strip, self.buffer.block
        is_whole = piece.live is None and is_const(piece.at) and piece.element.pointer == strip.operand.base
        if self.borrows and is_whole and (run := terms.as_run(strip, piece.first, piece.mask, block, self._short)):
            sizes = (terms.size(self._short(size)) for size in (piece.count, block))
            return support("_insert_run", self.name, terms.index(self._short(piece.at)), *run, *sizes)
        arguments = [
            self.name,
            terms.index(self._short(piece.at)),
            terms.first_column(strip, piece.first, self.buffer.block, self._short),
            terms.stride(strip),
            terms.channel_mask(piece.mask, self.buffer.block),
            terms.size(self._short(piece.count)),
        ]
        keywords = {} if piece.live is None else {"live": terms.poly(self._short(piece.live))}
        across = strip.origin.divmod(Lane(0, block).poly)[0]
        if piece.live is not None and across and is_const(across) and strip.stride.constant in (None, 1):
            keywords["ACROSS"] = terms.size(across)
        if piece.element.pointer != strip.operand.base:
            keywords["DTYPE"] = self._type(terms, piece.element)
        return support("_insert_columns", *arguments, **keywords)

    def _replace(self, part: Slice) -> None:
        node, point = part.window.site.node, part.window.site.point
        terms, statement = ColumnTerms(self.workspace, point), point.statement
        value = self._typed(terms, part, self._shaped(terms, part))
        if part.provided:
            test = joined(Ops.AND, (terms.size(self._test_of(margin)) for margin in part.provided))
            load = Source(node, Use.REPEATED)
            if isinstance(statement, ast.Assign) and statement.value is node and node.lineno == node.end_lineno:
                target = " = ".join(map(ast.unparse, statement.targets))
                self.workspace.replace_statement(point, [If(test, [Assign(target, value)], [Assign(target, load)])])
                return
            value = select(test, value, load)
        if isinstance(statement, ast.AugAssign) and node is statement.target:
            self.workspace.replace_statement(point, [Assign(ast.unparse(node), value)])
        else:
            self.workspace.replace(point, node, value)

    def _test_of(self, margin: Poly) -> Poly:
        margin = self._short(margin)
        constant = Poly.of(margin.terms.get((), 0))
        return at_least(margin - constant, -constant)

    def _shaped(self, terms: ColumnTerms, part: Slice) -> Term:
        layout = part.window.layout
        source: Term = self.name
        if part.gates:
            source = support(
                "_gated", source, self._elements(terms, self.buffer.pieces[0].count), terms.all_of(part.gates)
            )
        start, block = terms.index(self._short(part.start)), terms.size(layout.block)
        if layout.time is None:
            targets = getattr(part.window.site.point.statement, "targets", [])
            is_carried = any(getattr(target, "id", "") in self.carried for target in targets)
            value, shape = support("_column_copy" if is_carried else "_column", source, start, block), [layout.block]
        else:
            value, shape = (
                support("_window", source, start, terms.size(layout.count), block),
                [layout.count, layout.block],
            )
        if part.live is not None:
            lane = ZERO if layout.time is None else Lane(1, layout.count).poly
            value = tl("where", Apply((terms.poly(lane), terms.poly(part.live)), Ops.LT), value, number(0))
        if _has_columns_last(layout):
            value, shape = tl("trans", value), shape[::-1]
        return value if tuple(shape) == layout.shape else tl("reshape", value, terms.sizes(layout.shape))

    def _typed(self, terms: ColumnTerms, part: Slice, value: Term) -> Term:
        """The slice in the type that the original expression had."""
        wanted = list(dict.fromkeys(strip.operand.element for strip in part.window.strips))
        if len(wanted) > 1:
            return support("_promoted", value, *(self._type(terms, element) for element in wanted))
        if {piece.element for piece in self.buffer.pieces} == set(wanted):
            return value
        return call(attribute(value, "to"), self._type(terms, wanted[0]))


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
