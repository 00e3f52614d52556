"""A rule applied to one place in the user's source."""

import unicodedata
from dataclasses import dataclass
from typing import Any

from tileport.diagnostics.rules import Rule, unsupported
from tileport.errors import describe_bug
from tileport.source.files import Location
from tileport.source.modules import Function

_WIDEST_EXCERPT = 240


@dataclass(frozen=True)
class Diagnostic:
    rule: Rule
    location: Location
    message: str

    def render(self) -> str:
        place = self.location
        gutter = " " * len(str(place.line))
        skipped = max(place.column - 1 - _WIDEST_EXCERPT // 2, 0) if len(place.text) > _WIDEST_EXCERPT else 0
        text = place.text[skipped : skipped + _WIDEST_EXCERPT]
        before = _width(text[: place.column - 1 - skipped])
        marked = _width(text[: place.end_column - 1 - skipped]) - before
        return "\n".join(
            [
                f"{place}: {self.rule.code} {self.rule.title}",
                f" {place.line} | {text.expandtabs(4)}",
                f" {gutter} | {' ' * before}{'^' * max(marked, 1)}",
                f" {gutter} = reason: {self.message}",
                f" {gutter} = help: {self.rule.remedy}",
            ]
        )

    def as_json(self) -> dict[str, Any]:
        rule, place = self.rule, self.location.as_json()
        return {"code": rule.code, "kind": rule.kind, **place, "message": self.message, "help": rule.remedy}


class Refusal(Exception):
    """Raised where a port cannot go on. Code that knows the access at fault gives it a location."""

    def __init__(self, rule: Rule, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.rule, self.message, self.location = rule, message, location

    def at(self, location: Location) -> Diagnostic:
        return Diagnostic(self.rule, self.location or location, self.message)


def as_refusal(error: Exception) -> Refusal:
    """Whatever goes wrong with one kernel is a refusal of that kernel, so that the others go on."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RecursionError):
        return Refusal(unsupported.TOO_COMPLEX, "its expressions nest too deeply")
    if isinstance(error, MemoryError):
        return Refusal(unsupported.TOO_COMPLEX, "there is not enough memory to follow it")
    return Refusal(unsupported.INTERNAL, describe_bug(error))


def refusal_of(function: Function, error: Exception) -> Diagnostic:
    """It names the function, unless it points at a place inside."""
    refusal = as_refusal(error)
    if refusal.location is None and refusal.rule in (unsupported.INTERNAL, unsupported.TOO_COMPLEX):
        refusal = Refusal(refusal.rule, f"`{function.name}`: {refusal.message}")
    return refusal.at(function.location)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text.expandtabs(4))
