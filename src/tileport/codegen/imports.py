"""A block of imports as isort and ruff lay it out: in sections, sorted, with one statement for a module."""

import ast
import itertools
import re
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

_WIDTH = 88  # theirs, by default. With a wider one, the last comma keeps a statement as it is


@dataclass
class _Import:
    module: str  # with its dots
    aliases: list[ast.alias]
    is_from: bool
    comment: str

    @property
    def order(self) -> tuple[Any, ...]:
        dots, first = len(self.module) - len(self.module.lstrip(".")), min(map(_member_order, self.aliases))
        return self.is_from, -dots, _natural(self.module), first

    @property
    def text(self) -> str:
        names = [ast.unparse(alias) for alias in sorted(self.aliases, key=_member_order)]
        head = f"from {self.module} import" if self.is_from else "import"
        if len(line := f"{head} {', '.join(names)}") <= _WIDTH or not self.is_from:
            return line + self.comment
        return "\n".join([f"{head} ({self.comment}", *(f"    {name}," for name in names), ")"])


def import_block(lines: Iterable[str], own_packages: Collection[str]) -> str:
    """Each line is one statement. They keep their order if that decides what a name means."""
    lines = list(dict.fromkeys(lines))
    imports: dict[tuple[str, bool, str], _Import] = {}
    sources: dict[str, set[str]] = {}
    for line in lines:
        statement, comment = ast.parse(line).body[0], "".join(re.findall(r" +#.*", line))
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names:
            is_from = isinstance(statement, ast.ImportFrom)
            module = line.split()[1] if is_from else alias.name
            key = module, is_from, ast.unparse(alias) if alias.asname or comment else ""
            found = imports.setdefault(key, _Import(module, [], is_from, comment))
            found.aliases += [alias] * (ast.unparse(alias) not in map(ast.unparse, found.aliases))
            sources.setdefault(alias.asname or alias.name, set()).add(module)
    if "*" in sources or any(len(modules) > 1 for modules in sources.values()):
        return "\n".join(lines)
    ordered = sorted(imports.values(), key=lambda one: (_section(one.module, own_packages), one.order))
    sections = itertools.groupby(ordered, key=lambda one: _section(one.module, own_packages))
    return "\n\n".join("\n".join(one.text for one in section) for _, section in sections)


def _section(module: str, own_packages: Collection[str]) -> int:
    top = module.partition(".")[0]
    is_standard = top in sys.stdlib_module_names
    return [top == "__future__", is_standard, bool(top) and top not in own_packages, bool(top), True].index(True)


def _member_order(alias: ast.alias) -> tuple[Any, ...]:
    """Constants, then classes, then the rest."""
    kind = 0 if alias.name.isupper() and len(alias.name) > 1 else 1 if alias.name[0].isupper() else 2
    return kind, _natural(alias.name), alias.asname or ""


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name.lower())
