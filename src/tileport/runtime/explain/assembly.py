"""Reading PTX and AMDGCN: the instructions that move a descriptor's data, each with the column that it came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_LOCATION = re.compile(r"\s*\.loc\s+\d+\s+\d+\s+(\d+)")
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
    column: int
    line: int  # in the assembly


def instructions(assembly: str) -> Iterator[Instruction]:
    column = 0
    for number, text in enumerate(assembly.split("\n"), start=1):
        if location := _LOCATION.match(text):
            column = int(location[1])
        elif word := _MNEMONIC.match(text):
            kind = next((kind for kind, pattern in _KINDS.items() if re.match(pattern, word[1])), "")
            yield Instruction(word[1], kind, column, number)
