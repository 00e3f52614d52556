"""The code for a block-pointer expression: its tile of pointers, and each part that travels beside it."""

import ast
import dataclasses
import functools

from tileport.codegen.printer import Binding
from tileport.diagnostics.rules import migration
from tileport.pointers.axes import Axis
from tileport.pointers.code import Code, call, conditional
from tileport.pointers.flow import Flow, Site
from tileport.pointers.layouts import Layout, Part
from tileport.pointers.pointer_groups import Webs
from tileport.pointers.syntax import Access, Make, arguments_of, is_none, operation_of, per_axis, refusal
from tileport.pointers.terms import Purity, Term, plus, read_term
from tileport.pointers.writer import PLUS, Writer


class Values:
    """For the expressions of one web."""

    def __init__(self, webs: Webs, layout: Layout, writers: dict[Flow, Writer]) -> None:
        self._webs, self._layout, self._writers = webs, layout, writers
        self._terms: dict[ast.expr, Term] = {}
        self._axes: dict[tuple[Make, int], Axis] = {}

    def is_helper_result(self, site: Site, node: ast.expr, position: int | None) -> bool:
        return self._webs.holders.result_of(site, node, position) in self._webs.holders.pointers

    def is_rewritten(self, site: Site, node: ast.expr) -> bool:
        return not isinstance(node, ast.Name) and self._webs.holders.is_pointer(site, node)

    def pointers(self, site: Site, node: ast.expr) -> Code:
        """The base, plus the axes that do not advance."""
        if make := self._webs.makes.get(node):
            self._refuse_effects(make)
            summands = [self._term(site, make.base).code.within(Binding.SUM)]
            for axis in self._layout.fixed(range(self._layout.rank)):
                stride = self._term(site, make.strides[axis])
                summands.append(self._writers[site.flow].axes.address(self._fixed_axis(make, axis), stride))
            return Code(PLUS.join(summands), Binding.SUM)
        if (advanced := _advanced(site, node)) is not None:
            return self.pointers(site, advanced["base"])
        if isinstance(node, ast.IfExp):
            test = self._term(site, node.test).code
            return conditional(test, self.pointers(site, node.body), self.pointers(site, node.orelse))
        return Code(node.id) if isinstance(node, ast.Name) else self._term(site, node).code

    def carried(self, site: Site, node: ast.expr, part: Part) -> Code:
        """What to keep in the part's variable."""
        writer = self._writers[site.flow]
        first, *steps = self._summands(site, node, part)
        code = writer.axes.lanes(first) if part.kind == "block" else first.code
        # Where two makes meet, their types must agree.
        widens = part.kind == "offset" or (part.kind in ("stride", "extent") and len(self._layout.web.makes) > 1)
        if widens and first.node is not None:
            code = call(f"{writer.tl}.cast", code, f"{writer.tl}.int64")
        return functools.reduce(plus, steps, code)

    def addressed(self, access: Access) -> tuple[str, str | None]:
        """The pointers and the mask of an access."""
        layout, site, node = self._layout, access.site, access.arguments["pointer"]
        axes, pointers = self._writers[site.flow].axes, self.pointers(site, node)
        summands = [pointers.within(Binding.SUM) if layout.moving else pointers.text]
        masks = []
        for position in sorted(layout.moving):
            axis = self._moving_axis(access, position)
            summands.append(axes.address(axis, self._summands(site, node, Part("stride", (position,)))[0]))
            masks += [(position, axes.mask(axis, site))] if position in access.checked else []
        if layout.only_make is not None:
            fixed = [self._fixed_axis(layout.only_make, position) for position in layout.fixed(access.checked)]
            masks += [(axis.position, axes.mask(axis, site)) for axis in fixed]
        elif checked := layout.fixed(access.checked):
            masks.append((checked[0], self._summands(site, node, Part("mask", checked))[0].code.within(Binding.ATOM)))
        return " + ".join(summands), " & ".join(mask for _, mask in sorted(masks) if mask) or None

    def _summands(self, site: Site, node: ast.expr, part: Part) -> list[Term]:
        """Only an offset has more than one."""
        layout, writer = self._layout, self._writers[site.flow]
        if (advanced := _advanced(site, node)) is not None:
            steps = [per_axis(site, advanced["offsets"], layout.rank)[part.axes[0]]] * (part.kind == "offset")
            terms = [self._repeatable(site, step) for step in steps]
            return self._summands(site, advanced["base"], part) + [term for term in terms if term.literal != 0]
        if is_none(node):
            return [Term(Code("None"), node)]
        if make := self._webs.makes.get(node):
            if part.kind != "mask":
                return [self._term(site, part.written_in(make))]
            masks = [writer.axes.mask(self._fixed_axis(make, axis), site, even_if_full=True) for axis in part.axes]
            return [Term(Code(" & ".join(filter(None, masks)), Binding.BITWISE), node)]
        if isinstance(node, ast.IfExp):
            arms = [self.carried(site, arm, part) for arm in (node.body, node.orelse)]
            test = self._repeatable(site, node.test).code
            return [Term(conditional(test, *arms), node, purity=Purity.READS, is_wide=True)]
        if part in layout.repeated:
            return [layout.repeated[part]]
        if not isinstance(node, ast.Name):
            raise refusal(migration.ESCAPES, site, node, "a helper's block pointer must first be assigned to a name")
        owner, pointer, owned = layout.borrowed.get(part, (layout, node.id, part))
        name = writer.variable(owner, pointer, owned)
        return [Term(Code(name), name, frozenset({(pointer, site.names[pointer])}), is_wide=True)]

    def _fixed_axis(self, make: Make, position: int) -> Axis:
        if (make, position) not in self._axes:
            self._axes[make, position] = self._read_axis(make, position)
        return self._axes[make, position]

    def _read_axis(self, make: Make, position: int) -> Axis:
        site = make.site
        offset, block, extent = (self._term(site, nodes[position]) for nodes in (make.offsets, make.block, make.shape))
        is_pure = offset.purity is extent.purity is Purity.PURE
        may_be_named = not make.is_conditional and (is_pure or getattr(site.statement, "value", None) is make.node)
        is_nonnegative = self._writers[site.flow].signs.is_nonnegative(site, make.offsets[position])
        rank = self._layout.rank
        return Axis(site, position, rank, [offset], block, extent, is_nonnegative, may_be_named)

    def _moving_axis(self, access: Access, position: int) -> Axis:
        site, node, web = access.site, access.arguments["pointer"], self._layout.web
        offsets, (block,) = (self._summands(site, node, Part(kind, (position,))) for kind in ("offset", "block"))
        extent = self._summands(site, node, Part("extent", (position,)))[0] if position in access.checked else None
        sources = [(make.site, make.offsets[position]) for make in web.makes]
        sources += [(a.site, per_axis(a.site, a.steps, self._layout.rank)[position]) for a in web.advances]
        is_nonnegative = all(self._writers[where.flow].signs.is_nonnegative(where, value) for where, value in sources)
        is_pure = all(term.purity is Purity.PURE for term in (*offsets, block, extent or block))
        may_be_named = is_pure and not access.is_conditional
        return Axis(site, position, self._layout.rank, offsets, block, extent, is_nonnegative, may_be_named)

    def _term(self, site: Site, node: ast.expr) -> Term:
        if node not in self._terms:
            term = read_term(site, node, self._webs.holders.pointers)
            if term.purity is not Purity.PURE and node in site.parents:  # it may hold accesses, which have edits
                is_plain = node.lineno == node.end_lineno or term.code.binding is Binding.ATOM
                text = self._writers[site.flow].embed(node)
                term = dataclasses.replace(term, code=Code(text, term.code.binding) if is_plain else Code(f"({text})"))
            self._terms[node] = term
        return self._terms[node]

    def _repeatable(self, site: Site, node: ast.expr) -> Term:
        term = self._term(site, node)
        if term.purity is Purity.WRITES:
            raise refusal(migration.UNREADABLE_ARGUMENT, site, node, "it may write memory; assign it to a name first")
        return term

    def _refuse_effects(self, make: Make) -> None:
        """The arguments are no longer computed once each and in order."""
        terms = [self._repeatable(make.site, node) for node in (*make.shape, *make.strides, *make.offsets)]
        if any(term.purity is not Purity.PURE for term in terms):
            self._repeatable(make.site, make.base)


def _advanced(site: Site, node: ast.expr) -> dict[str, ast.expr] | None:
    if isinstance(node, ast.Call) and operation_of(site, node) == "advance":
        return arguments_of(site, node, "advance")
    return None
