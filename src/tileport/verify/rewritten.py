"""Tells the kernels that a migration rewrote from those that it left alone."""

import ast
import functools
from collections.abc import Iterator
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.kernels import Kernel
from tileport.source.graphs import reachable
from tileport.source.modules import Function, Module, Project, Variable
from tileport.source.nodes import dotted_parts

_Global = tuple[str, str]  # a file and a name in it, or no file and a name of Triton's


class Changes:
    """A kernel is rewritten if its text or its decorators are, or any function or constant that those use."""

    def __init__(self, original: Path, migrated: Path, project: Project) -> None:
        self._trees, self._project = (original.resolve(), migrated.resolve()), project
        self._uses: dict[_Global, set[_Global]] = {}
        self._changed_names = functools.cache(self._compare)
        self._relative = functools.cache(self._place_in_tree)
        self._used: set[tuple[Path | None, str]] = set()  # by the kernels asked about, and by place in the tree

    def is_rewritten(self, original: Kernel, port: Kernel | None) -> bool:
        if port is None:
            return True
        places = self._places(port.function)
        self._used |= places
        return (
            _dump(_parts(original.function)) != _dump(_parts(port.function))
            or any(file and name in self._changed_names(file) for file, name in places)
            or not self._places(original.function) <= places  # an import or an alias now leads elsewhere
        )

    def is_used(self, kernel: Kernel) -> bool:
        return (self._relative(str(kernel.file)), kernel.name) in self._used

    def _places(self, function: Function) -> set[tuple[Path | None, str]]:
        reached = reachable(self._uses_of(function), lambda used: self._uses.get(used, ()))
        return {(self._relative(file) if file else None, name) for file, name in reached}

    def _uses_of(self, function: Function) -> set[_Global]:
        return set(self._globals_in(function.module, _parts(function)))

    def _globals_in(self, module: Module, code: list[ast.AST]) -> Iterator[_Global]:
        names = (node for root in code for node in ast.walk(root) if isinstance(node, ast.Name | ast.Attribute))
        for parts in {tuple(dotted) for node in names if (dotted := dotted_parts(node))}:
            for meaning in module.resolve(parts):
                if isinstance(meaning, Function | Variable):
                    key = meaning.module.source.path, meaning.name.partition(".")[0]
                    if key not in self._uses:
                        self._uses[key] = set()
                        if isinstance(meaning, Variable):
                            self._uses[key] = set(self._globals_in(meaning.module, [*filter(None, [meaning.value])]))
                        elif meaning.jit_decorator:  # a function of the host may go on to call half the library
                            self._uses[key] = self._uses_of(meaning)
                    yield key
                elif meaning.name.startswith("triton."):
                    yield "", meaning.name

    def _place_in_tree(self, file: str) -> Path | None:
        """A copy under another name imports from its twin, so a file of either tree stands for both."""
        path = Path(file).resolve()
        inside = (path.relative_to(tree) for tree in self._trees if path.is_relative_to(tree))
        return min(inside, key=lambda relative: len(relative.parts), default=None)

    def _compare(self, file: Path) -> set[str]:
        old, new = (tree / file for tree in self._trees)
        if old.is_file() and new.is_file() and old.read_bytes() == new.read_bytes():
            return set()
        before, after = self._definitions(old), self._definitions(new)
        return {name for name in (*before, *after) if before.get(name) != after.get(name)}

    def _definitions(self, file: Path) -> dict[str, list[str]]:
        try:
            bindings = self._project.open(str(file)).bindings
        except InputError:
            return {}
        return {name: _dump(list(statements)) for name, statements in bindings.items()}


def _parts(function: Function) -> list[ast.AST]:
    return [*function.decorators, function.node.args, *function.node.body]


def _dump(nodes: list[ast.AST]) -> list[str]:
    return [ast.dump(node) for node in nodes]
