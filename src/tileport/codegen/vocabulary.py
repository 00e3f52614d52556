"""The names that new code may use in one output file, kept clear of the author's."""

import ast
from collections.abc import Iterable

from tileport.source.modules import External, Function


class Vocabulary:
    def __init__(self, functions: Iterable[Function]) -> None:
        functions = list(dict.fromkeys(functions))
        self._locals = {name for function in functions for name in local_names(function.node)}
        self._modules = list(dict.fromkeys(function.module for function in functions))
        self.taken = self._locals | {name for module in self._modules for name in module.bindings}
        self.added: set[str] = set()
        self.tl = self._alias("tl", "triton.language")
        self.triton = self._alias("triton", "triton")
        self.support: dict[str, str] = {}  # the support functions in use, and what each is called here

    @property
    def may_lack_triton(self) -> bool:
        """Whether the kernel's module gets Triton in any way but a plain import, and so may get a stand-in."""
        home = self._modules[0]
        statements = [statement for name in (self.tl, self.triton) for statement in home.bindings.get(name, [])]
        return not all(
            statement in home.source.tree.body and ast.unparse(statement).startswith(("import ", "from triton"))
            for statement in statements
        )

    def fresh_global(self, wanted: str) -> str:
        name = unique(wanted, self.taken)
        self.taken.add(name)
        self.added.add(name)
        return name

    def use(self, function: str) -> str:
        if function not in self.support:
            self.support[function] = self.fresh_global(function)
        return self.support[function]

    def rename(self, name: str) -> str:
        """What `tl`, `triton` or a support function is called here."""
        return {"tl": self.tl, "triton": self.triton}.get(name) or self.use(name)

    def _alias(self, usual: str, package: str) -> str:
        """The user's own name for a package, if it means that everywhere."""
        home = self._modules[0]
        imports = [  # a guard may set a stand-in where Triton is missing
            name
            for name, statements in home.bindings.items()
            if name != "*" and any(map(_is_import, statements))
            if all(_is_import(statement) or statement not in home.source.tree.body for statement in statements)
        ]
        for name in sorted(imports, key=lambda name: name != usual):
            is_alias = (
                all(
                    [one for one in module.resolve([name]) if isinstance(one, External)] == [External(package)]
                    for module in self._modules
                    if name in module.bindings
                )
                if any("triton" in ast.unparse(statement) for statement in home.bindings[name]) or name == usual
                else False
            )
            if is_alias and name not in self._locals:
                return name
        return self.fresh_global(usual)


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def unique(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name


def local_names(function: ast.FunctionDef) -> set[str]:
    nodes = [node for part in (function.args, *function.body) for node in ast.walk(part)]
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}
