"""What NVPTXUsage, or a page like it, says about each intrinsic. RST and Markdown are read alike."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tileport.intrinsics.llvm.declarations import ELLIPSIS, Declaration, Parameter, find_declarations
from tileport.intrinsics.model import MANGLED, Intrinsic
from tileport.source.documents import read_text
from tileport.source.files import Location

_HEADING = re.compile(r"^#{1,6} +(.*)$|^(\S.*)\n([-=^~\"'*+#])\3{2,}[ \t]*$", re.MULTILINE)
_PLACEHOLDER = re.compile(r"(<[^<>]*>|\{[^{}]*\}|\[[^\[\]]*\]|\*+)")
# `.p3`, `.{i16,i32}`, `{.f16, .f32}`, or a placeholder that is named for a type, such as `.<suffix>` or `.<ty>`.
_OVERLOAD_SUFFIX = re.compile(
    rf"(\.{MANGLED}|\.?\{{\.?{MANGLED}([,/|] *\.?{MANGLED})+\}}|\.[<{{](?i:t|\w*(ty|type|suffix))[>}}])$"
)


@dataclass(frozen=True)
class Entry:
    """A declaration on a page, with the intrinsics that it names and the text of its section."""

    declaration: Declaration
    place: Location
    intrinsics: tuple[Intrinsic, ...]
    prose: str
    # The last parameters, from the declaration itself or from the one that it abbreviates.
    tail: tuple[Parameter, ...]

    def name_of(self, intrinsic: Intrinsic, index: int) -> str | None:
        """The documented name of an argument. Counting from the end spares it most mistakes among the operands."""
        count = len(intrinsic.arguments) - index
        if count <= len(self.tail) and type_fits(self.tail[-count].type, intrinsic.types[index]):
            return self.tail[-count].name
        return None


class Usage:
    def __init__(self, pages: Sequence[Path], intrinsics: Sequence[Intrinsic]) -> None:
        self.pages = pages
        by_name = {intrinsic.name: intrinsic for intrinsic in intrinsics}
        self.entries = [entry for page in pages for entry in _read_page(page, by_name)]
        self._entries_of = defaultdict(list)
        for entry in self.entries:
            for intrinsic in entry.intrinsics:
                self._entries_of[intrinsic.name].append(entry)

    def entries_of(self, intrinsic: Intrinsic) -> list[Entry]:
        return self._entries_of.get(intrinsic.name, [])


def type_fits(documented: str, defined: str) -> bool:
    if defined.startswith(("any", "LLVM")):
        kinds = {"anyptr": r"ptr.*", "anyint": r"(<.* x )?i\w+>?", "anyfloat": r"(<.* x )?(half|b?float|double)>?"}
        return re.fullmatch(kinds.get(defined, ".*"), documented) is not None or _is_placeholder(documented)
    if any_length := re.fullmatch(r"<[A-Za-z]\w* x (\w+)>", documented):  # "<n x i32>", where n may be 1
        return re.fullmatch(rf"{any_length[1]}|<\d+ x {any_length[1]}>", defined) is not None
    return documented == defined or _is_placeholder(documented)


def _is_placeholder(type_: str) -> bool:
    return re.fullmatch(r"<\w+>|[A-Z]\w*", type_) is not None


def _read_page(page: Path, by_name: dict[str, Intrinsic]) -> Iterator[Entry]:
    text = read_text(page)
    declarations = find_declarations(text)
    named = _resolve(declarations, by_name)
    starts = _section_starts(text, declarations)
    ends = dict(zip(sorted(set(starts)), [*sorted(set(starts))[1:], len(text)], strict=False))
    without_declarations = list(text)
    for declaration in declarations:
        without_declarations[declaration.offset : declaration.end] = " " * (declaration.end - declaration.offset)
    prose = {start: " ".join("".join(without_declarations[start:end]).split()) for start, end in ends.items()}
    line_starts = [0, *(line_end.end() for line_end in re.finditer("\n", text))]
    tails: dict[int, tuple[Parameter, ...]] = {}
    for declaration, start, intrinsics in zip(declarations, starts, named, strict=True):
        types = [parameter.type for parameter in declaration.parameters]
        if types[-1:] != [ELLIPSIS]:
            spelled = types[::-1].index(ELLIPSIS) if ELLIPSIS in types else len(types)
            tails[start] = declaration.parameters[len(types) - spelled :]
        line = bisect.bisect_right(line_starts, declaration.offset)
        place = Location(str(page), line, declaration.offset - line_starts[line - 1] + 1)
        yield Entry(declaration, place, intrinsics, prose[start], tails.get(start, ()))


def _section_starts(text: str, declarations: Sequence[Declaration]) -> list[int]:
    """The heading that each declaration belongs to. A section runs on to the next one that declares something."""
    headings = [0]
    for heading in _HEADING.finditer(text):
        if not (heading[1] or heading[2] or "").lower().startswith("syntax"):
            headings.append(heading.start())
    return [headings[bisect.bisect_right(headings, declaration.offset) - 1] for declaration in declarations]


def _resolve(declarations: Sequence[Declaration], by_name: dict[str, Intrinsic]) -> list[tuple[Intrinsic, ...]]:
    """The intrinsics that each declaration names. A wildcard yields to a declaration that spells more of the name."""
    matches = [_named_by(declaration.name, by_name) for declaration in declarations]
    vagueness = [sum(map(_is_wildcard, _PLACEHOLDER.findall(declaration.name))) for declaration in declarations]
    least: dict[str, int] = {}
    for intrinsics, vague in zip(matches, vagueness, strict=True):
        for intrinsic in intrinsics:
            least[intrinsic.name] = min(vague, least.get(intrinsic.name, vague))
    return [
        tuple(intrinsic for intrinsic in intrinsics if least[intrinsic.name] == vague) or tuple(intrinsics)
        for intrinsics, vague in zip(matches, vagueness, strict=True)
    ]


def _named_by(name: str, by_name: dict[str, Intrinsic]) -> list[Intrinsic]:
    """A name may spell the suffixes of an overloaded intrinsic, and one pattern may cover both kinds."""
    if name in by_name:
        return [by_name[name]]
    pieces = _PLACEHOLDER.split(name)
    pattern = re.compile("".join(_regex(piece) if odd % 2 else re.escape(piece) for odd, piece in enumerate(pieces)))
    found = [by_name[key] for key in filter(pattern.fullmatch, by_name)] if len(pieces) > 1 else []
    stem = _OVERLOAD_SUFFIX.sub("", name) if found else re.sub(rf"{_OVERLOAD_SUFFIX.pattern}|\.(<\w+>|\*)$", "", name)
    return found + [
        intrinsic for intrinsic in (_named_by(stem, by_name) if stem != name else ()) if intrinsic.overloads
    ]


def _is_wildcard(placeholder: str) -> bool:
    return re.fullmatch(r"\*+|[<{]\w+[>}]|\[\w{4,}\]", placeholder) is not None


def _regex(placeholder: str) -> str:
    """`*`, `<red_op>`, `[1-5]`, `[us]`, `{cg1,cg2}`, and the optional `{.sat|.relu}` or `<.ashift>`."""
    inside = placeholder[1:-1]
    if _is_wildcard(placeholder):
        return ".*" if placeholder[0] == "*" else r"[^.]+"
    if placeholder[0] == "[" and re.fullmatch(r"\w{1,3}|\w-\w", inside):
        return f"[{inside}]" if "-" not in inside or inside[0] <= inside[2] else re.escape(placeholder)
    choices = "|".join(map(re.escape, re.split(r" *[,/|] *", inside)))
    return f"(?:{choices})" + ("?" if inside.startswith(".") else "")
