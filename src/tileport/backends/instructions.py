"""From a TMA instruction in PTX to the intrinsic that LLVM lowers to it. The table is made by llc, ahead of time."""

import functools
from dataclasses import dataclass
from pathlib import Path

TABLE = Path(__file__).with_name("instructions.tsv")


@dataclass(frozen=True)
class Equivalent:
    intrinsic: str
    flags: dict[str, int]  # by name, in the order of the arguments

    def __str__(self) -> str:
        return f"{self.intrinsic}({', '.join(f'{name}={value}' for name, value in self.flags.items())})"


def equivalent_of(mnemonic: str) -> Equivalent | None:
    return _table().get(canonical(mnemonic))


def canonical(mnemonic: str) -> frozenset[str]:
    """PTX takes some modifiers in any order, and `.tile` is the default. A state space counts with its position."""
    words = [word for word in mnemonic.split(".") if word != "tile"]
    spaces = [word for word in words if word.startswith(("shared", "global"))]
    return frozenset(words) | {" from ".join(spaces)}


@functools.cache
def _table() -> dict[frozenset[str], Equivalent]:
    table = {}
    for row in TABLE.read_text(encoding="utf-8").splitlines():
        if not row.startswith("#"):
            mnemonic, intrinsic, *flags = row.split("\t")
            pairs = (flag.split("=") for flag in flags)
            table[canonical(mnemonic)] = Equivalent(intrinsic, {name: int(value) for name, value in pairs})
    return table
