"""The functions that a random kernel calls."""

import itertools
import random
import textwrap

from benchmarks.fuzz.expressions import Expressions
from benchmarks.fuzz.features import Feature

_LOG_ENTRIES = 32  # for each program


def indented(lines: list[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines or ["pass"]]


class Helpers(Expressions):
    def __init__(self, rng: random.Random, features: frozenset[Feature]) -> None:
        super().__init__(rng, features)
        self.helpers: list[str] = []
        self._numbers, self._entries = itertools.count(), itertools.cycle(range(_LOG_ENTRIES))

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def helper(self, parameters: str, body: list[str]) -> str:
        name = self.name("helper")
        self.helpers.append("\n".join(["@triton.jit", f"def {name}({parameters}):", *indented(body)]))
        return name

    def log_entry(self) -> str:
        """An address that nothing else uses."""
        return f"log_ptr + (pid_m * 2 + pid_n) * {_LOG_ENTRIES} + {next(self._entries)}"

    def with_effect(self, value: str, probability: float) -> str:
        """The same value, perhaps from a helper that leaves a mark or counts its calls."""
        if not self.has(Feature.EFFECTS, probability):
            return value
        effect = self.pick("tl.store(entry, 1)", "tl.atomic_add(entry, 1, sem='relaxed')")
        return f"{self.helper('value, entry', [effect, 'return value'])}({value}, {self.log_entry()})"
