"""How a helper receives a block pointer with the parts that travel beside it: as one tuple, or one by one."""

import ast
from collections import Counter
from collections.abc import Sequence

from tileport.ir.lowered import Assign
from tileport.ir.terms import Name
from tileport.pointers.flow import Origin, Version
from tileport.pointers.layouts import Layout
from tileport.pointers.pointer_groups import PointerGroup
from tileport.pointers.syntax import is_none
from tileport.pointers.values import placeholder_part
from tileport.pointers.writer import Writer

_WIDEST_TARGETS = 80  # more are put in brackets, where a line can be broken


def packed_parameters(layouts: Sequence[Layout]) -> set[Version]:
    """A helper that needs one more value gets one more parameter, as its author would write. Others get tuples."""
    added = Counter(one.flow for layout in layouts for one in _parameters(layout.group) for _ in layout.carried)
    groups = [layout.group for layout in layouts if layout.carried and _can_be_packed(layout.group)]
    return {one for group in groups for one in _parameters(group) if added[one.flow] > 1}


def _parameters(group: PointerGroup) -> list[Version]:
    return [holder for holder in group.holders if holder.origin is Origin.PARAMETER]


def _can_be_packed(group: PointerGroup) -> bool:
    """Triton takes no variable that holds None into a tuple, and 3.6 takes no tuple as a default."""
    has_default = any(one.name in one.flow.function.defaults for one in _parameters(group))
    return not (has_default or group.meets_plain or any(_may_be_none(move.value) for move in group.moves))


def _may_be_none(node: ast.expr) -> bool:
    return _may_be_none(node.body) or _may_be_none(node.orelse) if isinstance(node, ast.IfExp) else is_none(node)


def unpack_parameter(writer: Writer, layout: Layout, parameter: Version) -> None:
    function = writer.flow.function
    names = [parameter.name, *(writer.variable(layout, parameter.name, part) for part in layout.carried)]
    targets = ", ".join(names)
    line = Assign(f"({targets})" if len(targets) > _WIDEST_TARGETS else targets, Name(parameter.name))
    writer.insert_first(line, function.parameters.index(_declared(parameter)))


def add_parameters(writer: Writer, layout: Layout, parameter: Version) -> None:
    function = writer.flow.function
    declared = _declared(parameter)
    default = function.defaults.get(parameter.name)
    stand_in = f"={placeholder_part(default).constant}" if default else ""
    names = [writer.variable(layout, parameter.name, part) + stand_in for part in layout.carried]
    start, end = writer.source.span(declared)
    end = writer.source.span(default)[1] if default else end
    indent = writer.source.line_prefix(declared)
    has_own_line = indent.isspace() and writer.source.text[end:].startswith(",\n")
    separator = f",\n{indent}" if has_own_line else ", "
    writer.editor.replace_span(start, end, separator.join([writer.source.text[start:end], *names]))


def _declared(parameter: Version) -> ast.arg:
    return next(argument for argument in parameter.flow.function.parameters if argument.arg == parameter.name)
