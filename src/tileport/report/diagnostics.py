"""A rule applied to one place in the user's source."""

import unicodedata
from dataclasses import dataclass

from tileport.report.rules import Rule
from tileport.source.files import Location


@dataclass(frozen=True)
class Diagnostic:
    rule: Rule
    location: Location
    message: str

    def render(self) -> str:
        place = self.location
        gutter = " " * len(str(place.line))
        before = _width(place.text[: place.column - 1])
        marked = _width(place.text[: place.end_column - 1]) - before
        return "\n".join(
            [
                f"{place}: {self.rule.code} {self.rule.title}",
                f" {place.line} | {place.text.expandtabs(4)}",
                f" {gutter} | {' ' * before}{'^' * max(marked, 1)}",
                f" {gutter} = reason: {self.message}",
                f" {gutter} = help: {self.rule.remedy}",
            ]
        )

    def as_json(self) -> dict[str, object]:
        return {
            "code": self.rule.code,
            "kind": self.rule.kind,
            "file": self.location.path,
            "line": self.location.line,
            "column": self.location.column,
            "message": self.message,
            "help": self.rule.remedy,
        }


class Refusal(Exception):
    """Raised where a port cannot go on. Code that knows the access at fault gives it a location."""

    def __init__(self, rule: Rule, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.rule, self.message, self.location = rule, message, location

    def at(self, location: Location) -> Diagnostic:
        return Diagnostic(self.rule, self.location or location, self.message)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text.expandtabs(4))
