"""What every lint is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tileport.report.diagnostics import Diagnostic
from tileport.source.modules import Module


@dataclass(frozen=True)
class Subject:
    module: Module
    arch: str | None = None  # one of the target's chips


Lint = Callable[[Subject], Iterable[Diagnostic]]
