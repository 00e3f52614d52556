"""A design as a section for NVPTXUsage, in Markdown or RST."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tileport.diagnostics.notes import one_line
from tileport.diagnostics.wording import counted
from tileport.intrinsics.families.design import Design
from tileport.intrinsics.families.spec import show
from tileport.intrinsics.model import PREFIX, Intrinsic, return_type

_BLOCK = r"[-+*#%:=_.|]+(?: |$)|[>~]|```|:::|\d+[.)] |declare "


class _Markdown:
    def heading(self, text: str, level: int) -> str:
        return f"{'#' * (level + 3)} {text}"  # as deep as in NVPTXUsage

    def paragraph(self, text: str) -> str:
        text = "".join(character if character.isprintable() else " " for character in text)
        # At the start of a line, "# of lanes" would be a heading and "- 1" a list, so the line breaks elsewhere.
        text = re.sub(rf" +(?={_BLOCK})", "\0", re.sub(rf"^(?={_BLOCK})(?=\W)", r"\\", text))
        return textwrap.fill(text, 80, break_long_words=False, break_on_hyphens=False).replace("\0", " ")

    def code(self, lines: Sequence[str]) -> str:
        return "\n".join(["```llvm", *lines, "```"])

    def table(self, rows: Sequence[Sequence[str]]) -> str:
        rows = [[cell.replace("|", "\\|") for cell in row] for row in rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


class _Rst(_Markdown):
    def heading(self, text: str, level: int) -> str:
        text = self._literals(text)
        return text + "\n" + ("^" if level == 1 else '"') * len(text)

    def paragraph(self, text: str) -> str:
        return super().paragraph(self._literals(text))

    def code(self, lines: Sequence[str]) -> str:
        return "\n".join([".. code-block:: llvm", "", *(f"  {line}" for line in lines)])

    def table(self, rows: Sequence[Sequence[str]]) -> str:
        cells = (
            f"   {'*' if at == 0 else ' '} - {self._literals(cell)}" for row in rows for at, cell in enumerate(row)
        )
        return "\n".join([".. list-table::", "   :header-rows: 1", "", *cells])

    def _literals(self, text: str) -> str:
        return re.sub("`+", "``", text)


MARKUPS = {"md": _Markdown(), "rst": _Rst()}


def page_text(design: Design, suffix: str) -> str:
    return "\n\n".join(_blocks(design, MARKUPS[suffix])) + "\n"


def _blocks(design: Design, markup: _Markdown) -> Iterator[str]:
    spec, intrinsics = design.spec, [member.intrinsic for member in design.members]
    yield markup.heading(f"'`{PREFIX}{spec.stem}.*`'", 1)
    yield markup.heading("Syntax:", 2)
    yield markup.code([_declaration(intrinsic.as_called()) for intrinsic in intrinsics])
    yield markup.heading("Overview:", 2)
    sizes = f"{counted(len(intrinsics), 'intrinsic')} for {counted(len(spec.variants), 'variant')}"
    yield markup.paragraph(f"{spec.doc} The family has {sizes} of the instruction.".strip())
    if any(intrinsic.overloads for intrinsic in intrinsics):
        yield markup.paragraph("An overloaded intrinsic is shown with one of its types, and that type's suffix.")
    for decision, used in zip(design.decisions, spec.used_values, strict=True):
        if not decision.is_flag:
            modifier = decision.modifier
            spelled = ", ".join(f"`.{text}`" if (text := modifier.spellings[at]) else "nothing" for at in sorted(used))
            yield markup.paragraph(f"The name gives `{modifier.name}` as one of: {spelled}. {modifier.doc}".strip())
    operands = (item.arguments[: len(item.arguments) - len(design.flags)] for item in intrinsics)
    for argument in dict.fromkeys(argument for listed in operands for argument in listed if argument.immediate):
        bounds = f", from {argument.values[0]} to {argument.values[-1]}" if argument.values is not None else ""
        yield markup.paragraph(f"`%{argument.name}` is an immediate operand{bounds}.")
    if design.flags:
        yield markup.heading("Flags:", 2)
    for number, position in enumerate(design.flags):
        yield from _flag(design, position, number - len(design.flags), markup)


def _flag(design: Design, position: int, index: int, markup: _Markdown) -> Iterator[str]:
    spec, modifier = design.spec, design.spec.modifiers[position]
    argument = design.members[0].intrinsic.arguments[index]
    sentences = [f"`{argument.type} %{argument.name}` is a flag, and must be a compile-time constant.", modifier.doc]
    if switched := [f"`%{operand.argument.name}`" for operand in spec.operands if position in operand.when]:
        sentences.append(f"While it is 0, the intrinsic ignores {' and '.join(switched)}.")
    yield markup.paragraph(" ".join(filter(None, sentences)))
    values = [f"`{one_line(show(value))}`" if show(value) else "none" for value in modifier.values]
    yield markup.table([["Value", f"`{modifier.name}`"], *zip(map(str, modifier.numbers), values, strict=True)])
    narrowed = defaultdict(list)
    for member in design.members:
        allowed = member.intrinsic.arguments[index].values
        if allowed is not None and allowed != modifier.numbers:
            narrowed[allowed].append(f"`{member.intrinsic.name}`")
    for allowed, names in narrowed.items():
        yield markup.paragraph(f"Only {allowed[0]} to {allowed[-1]} are valid for {', '.join(names)}.")


def _declaration(intrinsic: Intrinsic) -> str:
    parameters = (f"{item.type}{' immarg' * item.immediate} %{item.name}" for item in intrinsic.arguments)
    return f"declare {return_type(intrinsic.returns)} @{intrinsic.name}({', '.join(parameters)})"
