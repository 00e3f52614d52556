"""The functions that ports carry with them, so that they stand alone. Only those that a port uses are copied.

The modules here import Triton, so tileport reads them as text and never imports them. Their definitions share one
namespace once they are pasted: each has a private name, and host code imports what it needs inside its functions.
"""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from tileport.support.reading import Definition, Kind, read_definitions

__all__ = ["Kind", "kind", "parameters", "support_templates"]

_MODULES = ("launch", "checks", "integers", "hosted", "basics", "writes", "atomics", "windows", "spanning", "gathers")
_ATOMICS = ("atomic_add", "atomic_min", "atomic_max", "atomic_and", "atomic_or", "atomic_xor")
# `_store_FORM` only finds where its lanes lie, and leaves the writing to another function. So it serves atomics too.
_FORMS = ("scalar", "column", "window", "scalar_in", "column_in", "rows", "elements")


@cache
def support_templates() -> dict[str, str]:
    """The text of each definition, by its name, in the order in which a port has them."""
    return {name: definition.text for name, definition in _definitions().items()}


def parameters(name: str) -> tuple[str, ...]:
    """Those of a function, or of a class's constructor."""
    return _definitions()[name].parameters


def kind(name: str) -> Kind:
    return _definitions()[name].kind


@cache
def _definitions() -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for module in _MODULES:
        found |= read_definitions(Path(__file__).with_name(f"{module}.py"))
    for atomic in _ATOMICS:
        twins = {f"_store_{form}": f"_{atomic}_{form}" for form in _FORMS} | {"_atomic_add_masked": f"_{atomic}_masked"}
        writers = {"_store_masked": f"_{atomic}_masked", "_store_bits": f"_{atomic}", "_atomic_add": f"_{atomic}"}
        found |= {twin: _renamed(found[name], twins | writers) for name, twin in twins.items()}
    return found


def _renamed(definition: Definition, names: dict[str, str]) -> Definition:
    return replace(definition, text=re.sub(r"\b_\w+", lambda name: names.get(name[0], name[0]), definition.text))
