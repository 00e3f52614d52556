"""What a check reports."""

import functools
from dataclasses import dataclass

from tileport.diagnostics.rules import Rule, catalogue
from tileport.source.files import Location

_GUIDELINES = range(1, 12)
_rules = functools.cache(catalogue)


def code_of(guideline: int) -> str:
    return f"TP{700 + guideline}"


@dataclass(frozen=True, order=True)
class Finding:
    place: Location
    code: str
    subject: str  # an intrinsic, a family or a documented name
    # Tells two findings on one subject apart in a baseline, so it holds no line number and no wording.
    key: str
    message: str

    @property
    def rule(self) -> Rule:
        return _rules()[self.code]

    @property
    def guideline(self) -> int | None:
        return next((number for number in _GUIDELINES if code_of(number) == self.code), None)

    @property
    def is_advice(self) -> bool:
        return self.rule.kind == "advice"
