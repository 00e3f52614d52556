"""`declare` lines, as llc prints them and as documentation abbreviates them."""

import re
from dataclasses import dataclass

from tileport.intrinsics.types import parse_type

ELLIPSIS = "..."
_START = re.compile(r"^[ \t]*declare\s+([^@\n]*?)\s*@(llvm\.nvvm(?:\{[^{}\n]*\}|[^\s({])+)\s*\(", re.MULTILINE)
_TYPE = re.compile(r"ptr\s*addrspace\s*\(\s*\d+\s*\)|<[^<>]*>|\{[^{}]*\}|\.\.\.|[\w*]+")
_ATTRIBUTE = re.compile(
    r"\b\w+\([^()]*\)|\b(?:immarg|noundef|nocapture|noalias|nonnull|readonly|readnone|writeonly|returned|align \d+)\b"
)
_RETURN_ATTRIBUTE = re.compile(r"\b(?:range\([^()]*\)|noundef|noalias|nonnull|align \d+)\s*")


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str | None = None
    immediate: bool = False
    values: range | None = None


@dataclass(frozen=True)
class Declaration:
    name: str
    returns: str
    parameters: tuple[Parameter, ...]
    offset: int  # of the word `declare` in the text
    end: int

    def __str__(self) -> str:
        return f"{self.returns} @{self.name}({', '.join(parameter.type for parameter in self.parameters)})"


def find_declarations(text: str) -> list[Declaration]:
    declarations = []
    for start in _START.finditer(text):
        parts, end = _split_parameters(text, start.end())
        returns = _tidy(_RETURN_ATTRIBUTE.sub("", start[1]))
        offset = start.start() + start[0].index("declare")
        declarations.append(Declaration(start[2], returns, tuple(map(_parameter, parts)), offset, end))
    return declarations


def _split_parameters(text: str, start: int) -> tuple[list[str], int]:
    """The parameters up to the closing parenthesis, or to the end of the paragraph where that is missing."""
    parts, depth, end = [""], 0, start
    while end < len(text) and not text.startswith("\n\n", end):
        character = text[end]
        end += 1
        if character == ")" and depth <= 0:
            break
        depth += (character in "(<{") - (character in ")>}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()], end


def _parameter(text: str) -> Parameter:
    type_ = _TYPE.match(text)
    if type_ is None:
        return Parameter(text)
    rest = text[type_.end() :]
    if ELLIPSIS in rest:  # "i32 %d0 ... i32 %d4"
        return Parameter(ELLIPSIS)
    name = re.search(r"[\w.]+", _ATTRIBUTE.sub("", rest))
    bounds = re.search(r"range\(i\d+ (-?\d{1,20}), *(-?\d{1,20})\)", rest)
    values = range(int(bounds[1]), int(bounds[2])) if bounds else None
    return Parameter(_tidy(type_[0]), name[0] if name else None, "immarg" in rest.split(), values)


def _tidy(type_: str) -> str:
    type_ = " ".join(type_.split())
    if type_.startswith("{"):
        return "{" + ", ".join(_tidy(member) for member in type_.strip("{}").split(",")) + "}"
    return (parse_type(type_) or type_) if type_.startswith("ptr") else type_
