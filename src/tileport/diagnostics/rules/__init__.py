"""The catalogue of diagnostic codes. Each `Rule` in a module of this package is found by `tileport rule`.

A released code keeps its meaning for ever.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Rule:
    code: str
    title: str
    kind: Literal["wall", "unsupported", "finding", "advice"]
    reason: str
    example: str
    remedy: str


def catalogue() -> dict[str, Rule]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    rules = [value for module in modules for value in vars(module).values() if isinstance(value, Rule)]
    return {rule.code: rule for rule in sorted(rules, key=lambda rule: rule.code)}
