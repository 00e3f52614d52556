"""What a lint is, and what it is given."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from tileport.diagnostics.messages import Diagnostic, refusal_of
from tileport.errors import InputError
from tileport.source.modules import Function, Module


@dataclass(frozen=True)
class Subject:
    module: Module
    arch: str | None = None  # one of the suite's chips


Lint = Callable[[Subject], Iterable[Diagnostic]]


@dataclass(frozen=True)
class Suite:
    """The lints that one value of `check --target` runs."""

    name: str
    chips: Collection[str]  # what --arch may be
    lints: tuple[Lint, ...]


def for_each(functions: Iterable[Function], lint: Callable[[Function], Iterable[Diagnostic]]) -> Iterator[Diagnostic]:
    """A failure on one function is a finding of its own: it must not stop the others, nor pass for clean."""
    for function in functions:
        try:
            yield from lint(function)
        except InputError:
            raise
        except Exception as error:
            yield refusal_of(function, error)
