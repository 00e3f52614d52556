"""Reading PTX and AMDGCN: the instructions that move a descriptor's data, each with the column that it came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_LOCATION = re.compile(r"\s*\.loc\s+\d+\s+(\d+)\s+(\d+)")
_MNEMONIC = re.compile(r"[\s{]*(?:@!?%?\w+\s+)?([a-z][\w.:]*)")
_KINDS = {
    "tma": r"cp\.(reduce\.)?async\.bulk\.(prefetch\.)?tensor\.",
    "setup": r"tensormap\.|fence\.proxy\.tensormap",
    "pointers": r"(ld|st|atom|red)\.(\S*\.)?global\b|cp\.async\.c[ag]\.|(global|buffer|flat)_(load|store|atomic)_",
}


@dataclass(frozen=True)
class Instruction:
    mnemonic: str
    kind: str  # a key of _KINDS, or "" for any other instruction
    source_line: int
    column: int
    line: int  # in the assembly


def instructions(assembly: str) -> Iterator[Instruction]:
    source_line = column = 0
    for number, text in enumerate(assembly.split("\n"), start=1):
        if location := _LOCATION.match(text):
            source_line, column = int(location[1]), int(location[2])
        elif word := _MNEMONIC.match(text):
            kind = next((kind for kind, pattern in _KINDS.items() if re.match(pattern, word[1])), "")
            yield Instruction(word[1], kind, source_line, column, number)


def operation_of(mnemonic: str) -> tuple[str, int]:
    """The descriptor's method and the rank of a TMA instruction."""
    rank = re.search(r"\.(\d)d\b", mnemonic)
    kind = "load" if "mbarrier" in mnemonic else "store"
    if rows := re.search(r"(gather|scatter)4", mnemonic):
        kind = rows[1]
    elif reduction := re.search(r"\.(add|min|max|and|or|xor)\b", mnemonic):
        kind = f"atomic_{reduction[1]}"
    return kind, int(rank[1]) if rank else 0
