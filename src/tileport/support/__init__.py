"""The functions that ports carry with them, so that they stand alone. Only those that a port uses are copied.

The modules here import Triton, so tileport reads them as text and never imports them. Their definitions share one
namespace once they are pasted: each has a private name, and host code imports what it needs inside its functions.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from tileport.support.reading import Definition, read_definitions, read_module

__all__ = ["parameters", "support_templates", "switch_module", "tuning_module", "with_their_needs"]

_MODULES = ("integers", "basics", "writes", "atomics", "windows", "spanning", "gathers", "checks", "hosted", "launch")
_ATOMICS = ("atomic_add", "atomic_min", "atomic_max", "atomic_and", "atomic_or", "atomic_xor")
# `_store_FORM` only finds where its lanes lie, and leaves the writing to another function. So it serves atomics too.
_FORMS = ("scalar", "column", "window", "staggered", "scalar_in", "column_in", "rows", "elements", "runs")


@cache
def support_templates() -> dict[str, str]:
    """The text of each definition, by its name, in the order in which a port has them."""
    return {name: definition.text for name, definition in _definitions().items()}


def with_their_needs(names: Iterable[str]) -> list[str]:
    """These, and all that they use, in the order in which a port has them."""
    texts, found = support_templates(), list(names)
    for name in found:
        found += [
            used for used in dict.fromkeys(re.findall(r"\b_\w+", texts[name])) if used in texts and used not in found
        ]
    return [name for name in texts if name in found]


@cache
def switch_module() -> str:
    """What the kernels of `migrate --to both` import."""
    return read_module(Path(__file__).with_name("switch.py"))


def tuning_module() -> str:
    """What the kernels of `tune --in-place` import."""
    return read_module(Path(__file__).with_name("tuning.py"))


def parameters(name: str) -> tuple[str, ...]:
    """Those of a function, or of a class's constructor."""
    return _definitions()[name].parameters


@cache
def _definitions() -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for module in _MODULES:
        found |= read_definitions(Path(__file__).with_name(f"{module}.py"))
    for atomic in _ATOMICS:
        twins = {f"_store_{form}": f"_{atomic}_{form}" for form in _FORMS} | {"_atomic_add_masked": f"_{atomic}_masked"}
        writers = {"_store_masked": f"_{atomic}_masked", "_store_bits": f"_{atomic}", "_atomic_add": f"_{atomic}"}
        found |= {twin: _renamed(found[name], twins | writers) for name, twin in twins.items()}
    return dict(sorted(found.items(), key=lambda item: not item[1].text.startswith("@")))


def _renamed(definition: Definition, names: dict[str, str]) -> Definition:
    return replace(definition, text=re.sub(r"\b_\w+", lambda name: names.get(name[0], name[0]), definition.text))
