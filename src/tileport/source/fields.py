"""A value in settings, a spec or a baseline, which knows its key and so can say what is wrong with it."""

import difflib
import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

from tileport.errors import InputError

T = TypeVar("T")
_KINDS = {str: "a string", int: "an integer", bool: "true or false", list: "an array", dict: "a table"}


def choices(wrong: str, right: Collection[str]) -> str:
    if nearest := difflib.get_close_matches(wrong, list(right), 1):
        return f"did you mean {nearest[0]}?"
    return f"expected one of {', '.join(right)}" if right else "there are none"


@dataclass(frozen=True)
class Field:
    source: str
    key: str
    value: Any
    version: int | None = None  # of the format, where the file states it

    def __str__(self) -> str:
        text = json.dumps(self.value, default=str, ensure_ascii=False)
        return text if len(text) <= 60 else text[:57] + "..."

    def fail(self, reason: str) -> NoReturn:
        raise InputError(": ".join(filter(None, [self.source, self.key, reason])))

    def needs(self, version: int) -> None:
        if self.version is not None and self.version < version:
            self.fail(f"{self} needs `version = {version}`")

    def expect(self, kind: type[T]) -> T:
        if type(self.value) is not kind:  # a bool is an int to isinstance
            self.fail(f"expected {_KINDS[kind]}, found {self}")
        return self.value

    def items(self) -> list["Field"]:
        return [replace(self, key=f"{self.key}[{at}]", value=item) for at, item in enumerate(self.expect(list))]

    def table(self, keys: Collection[str], what: str = "key") -> dict[str, "Field"]:
        fields = {key: self.get(key) for key in self.expect(dict)}
        for key, field in fields.items():
            if key not in keys:
                field.fail(f"unknown {what}; {choices(key, keys)}")
        return fields

    def get(self, key: str, default: object = None) -> "Field":
        """The field under a key of this table. Without a default, it must be there."""
        field = replace(self, key=f"{self.key}.{key}" if self.key else key, value=self.expect(dict).get(key, default))
        if field.value is None:
            field.fail("this key is missing")
        return field

    def one_of(self, allowed: Collection[str]) -> str:
        if self.expect(str) not in allowed:
            self.fail(f"{self} is not known; {choices(self.value, allowed)}")
        return self.expect(str)
