"""How a module can import a new one at the top of its library, and which names it is free to take from there."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tileport.codegen.standalone import global_reads
from tileport.codegen.vocabulary import local_names
from tileport.source.modules import External, Module

_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+([\w.]+)", re.MULTILINE)


class Layout:
    def __init__(self, module: Module) -> None:
        self._module, self._levels = module, max(len(module.package), 1)
        self._folders = Path(os.path.abspath(module.source.path)).parents[: self._levels]

    def origin(self, name: str) -> str:
        """Folders alone do not say what is on `sys.path`, so it follows the imports that work already."""
        own, dots = _IMPORT.findall(self._module.source.text), "." * self._levels
        package = self._package_in(own)
        if not package and any(origin.startswith(dots) for origin in own):
            return dots + name
        if package := package or self._package_in(near := list(self._neighbours_imports())):
            return f"{package}.{name}"
        if "__main__" in self._module.source.text:  # a script has no relative imports
            return ".".join([*self._module.package[:1], name])
        return dots + name if self._module.package or any(origin.startswith(".") for origin in near) else name

    def leads_to(self, origin: str, name: str) -> bool:
        *package, last = origin.split(".")
        is_absolute = self._ends_with(package) if package else not self._module.package
        return origin == "." * self._levels + name or (last == name and is_absolute)

    def names_in_use(self, names: Iterable[str], new_module: str) -> set[str]:
        """Those that would hide, or be hidden by, a name from a star import or from a function around a kernel."""
        module = self._module
        functions = [node for node in ast.walk(module.source.tree) if isinstance(node, ast.FunctionDef)]
        outer = (one for one in functions if sum(isinstance(x, ast.FunctionDef) for x in ast.walk(one)) > 1)
        used = {name for function in outer for name in local_names(function)}
        used |= global_reads(module.source.text) if "*" in module.bindings else set()
        packages = (module.project.find(module.source.path, level + 1, []) for level in range(len(module.package)))
        starred = [one for one in (module, *packages) if one is not None and "*" in one.bindings]

        def is_theirs(name: str) -> bool:
            meanings = (meaning for one in starred for meaning in one.resolve([name]))
            places = (one.name if isinstance(one, External) else one.module.source.path for one in meanings)
            return any(new_module not in re.split(r"\W", place) for place in places)

        return {name for name in names if name in used or is_theirs(name)}

    def _package_in(self, origins: Iterable[str]) -> str:
        """The dotted name under which one of them reaches the top folder."""
        top = self._folders[-1]
        for parts in (origin.split(".") for origin in origins):
            for cut in (cut for cut in range(1, len(parts) + 1) if self._ends_with(parts[:cut])):
                inner = top.joinpath(*parts[cut : cut + 1] or ["__init__"])
                if (inner.is_dir() or inner.with_suffix(".py").is_file()) and parts[0] not in ("triton", "torch"):
                    return ".".join(parts[:cut])
        return ""

    def _ends_with(self, parts: list[str]) -> bool:
        return list(self._folders[-1].parts[-len(parts) :]) == parts

    def _neighbours_imports(self) -> Iterator[str]:
        for file in (*(folder / "__init__.py" for folder in self._folders), *sorted(self._folders[0].glob("*.py"))):
            yield from _IMPORT.findall(file.read_text("latin-1")) if file.is_file() else ()
