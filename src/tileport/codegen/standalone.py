"""What a function needs from its module in order to stand alone in another file."""

import ast
import builtins
import os
import symtable
from collections.abc import Iterable
from pathlib import Path

from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.source.modules import TL, External, Function, Module, bound_names, dotted_parts, global_statements


def global_reads(text: str) -> set[str]:
    """The global names that some code reads."""
    names: set[str] = set()
    pending: list[symtable.SymbolTable] = [symtable.symtable(text, "<port>", "exec")]
    while pending:
        table = pending.pop()
        names.update(
            symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()
        )
        pending += table.get_children()
    return names


def refuse_closure(kernel: Function, reads: set[str]) -> None:
    """A kernel that is built inside a function may depend on that function's variables."""
    for outer in _enclosing(kernel.module.source.tree.body, kernel.node):
        inner = [statement for statement in global_statements(outer.body) if statement is not kernel.node]
        local = {name for statement in inner if "triton" not in _imported(statement) for name in bound_names(statement)}
        local |= {node.arg for node in ast.walk(getattr(outer, "args", outer.body[0])) if isinstance(node, ast.arg)}
        if captured := sorted(local & reads):
            raise Refusal(unsupported.NOT_STANDALONE, f"it uses `{captured[0]}` from `{outer.name}`, which encloses it")


class Dependencies:
    """Collects imports and copied statements for an output file whose kernels come from `home`."""

    def __init__(self, home: Module, stays_in_folder: bool) -> None:
        self.home, self.stays_in_folder = home, stays_in_folder
        self._imports: dict[str, None] = {}
        self._origins: dict[str, Module] = {}
        self._wanted: dict[ast.stmt, set[str]] = {}

    def add_import(self, line: str) -> None:
        self._imports[line] = None

    def need(self, module: Module, names: Iterable[str]) -> None:
        for name in sorted(names):
            is_builtin = name in vars(builtins) and not module.resolve([name])
            if name not in module.bindings and (is_builtin or "*" not in module.bindings):
                continue
            earlier = self._origins.get(name)
            if earlier is not None:
                if earlier is not module and _meaning(earlier, name) != _meaning(module, name):
                    raise Refusal(
                        unsupported.NOT_STANDALONE, f"`{name}` means different things in its helpers' modules"
                    )
                continue
            self._origins[name] = module
            starred = module.resolve([name]) if name not in module.bindings else ()
            if len(starred) == 1 and isinstance(starred[0], External) and starred[0].name == TL + name:
                self.add_import(f"from triton.language import {name}")  # the star would hide builtins from new code
            elif module.source.path == self.home.source.path:
                self._copy(name)
            else:
                self._import_from(module, name)

    def refuse_shadowing(self, new_code: str) -> None:
        """New code counts on Python's builtins."""
        has_star = any("*" in names for names in self._wanted.values())
        for name in sorted(global_reads(new_code) & vars(builtins).keys()):
            if name in self._origins or (has_star and self.home.resolve([name])):
                raise Refusal(unsupported.NOT_STANDALONE, f"its module redefines `{name}`, which the port needs")

    def render(self) -> tuple[str, list[str]]:
        """The imports, and the other statements in their order."""
        imports = dict(self._imports)
        statements: list[str] = []
        for statement in sorted(self._wanted, key=lambda statement: (statement.lineno, statement.col_offset)):
            if isinstance(statement, ast.Import | ast.ImportFrom) and not statements:
                imports.update(dict.fromkeys(self._import_lines(self.home, statement, self._wanted[statement])))
            elif isinstance(statement, ast.Import | ast.ImportFrom):
                statements += self._import_lines(self.home, statement, self._wanted[statement])
            else:
                statements.append(self._text(statement))
        future = [ast.unparse(s) for s in self.home.source.tree.body if getattr(s, "module", "") == "__future__"]
        return "\n".join([*future, *sorted(imports, key=lambda line: line.startswith("from"))]), statements

    def _copy(self, name: str) -> None:
        name = name if name in self.home.bindings else "*"
        found = [statement for statement in self.home.source.tree.body if _sets(statement, name)]
        for statement in found or self.home.bindings[name]:
            is_new = statement not in self._wanted
            self._wanted.setdefault(statement, set()).add(name)
            if is_new and not isinstance(statement, ast.Import | ast.ImportFrom):
                self.need(self.home, global_reads(self._text(statement)))

    def _import_from(self, module: Module, name: str) -> None:
        statements = module.bindings.get(name, [])
        if (
            len(statements) == 1
            and isinstance(statements[0], ast.Import | ast.ImportFrom)
            and statements[0] in module.source.tree.body
        ):
            self._imports.update(dict.fromkeys(self._import_lines(module, statements[0], {name})))
        else:
            stem = Path(module.source.path).stem
            self.add_import(f"from {'.'.join([*module.package, *[stem] * (stem != '__init__')])} import {name}")

    def _import_lines(self, module: Module, statement: ast.Import | ast.ImportFrom, names: set[str]) -> list[str]:
        aliases = [
            ast.unparse(a) for a, name in zip(statement.names, bound_names(statement), strict=True) if name in names
        ]
        if isinstance(statement, ast.Import):
            return [f"import {alias}" for alias in aliases]
        return [f"from {self._origin(module, statement)} import {', '.join(aliases)}"]

    def _origin(self, module: Module, statement: ast.ImportFrom) -> str:
        """A relative import only works from the folder that it was written in."""
        same_folder = os.path.dirname(module.source.path) == os.path.dirname(self.home.source.path)
        depth = len(module.package) - statement.level + 1
        if not statement.level or depth < 1 or (self.stays_in_folder and same_folder):
            return "." * statement.level + (statement.module or "")
        return ".".join([*module.package[:depth], *filter(None, [statement.module])])

    def _text(self, statement: ast.stmt) -> str:
        source = self.home.source
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
        siblings = [other for other in source.tree.body if other is not statement]
        if any(first == other.end_lineno or statement.end_lineno == other.lineno for other in siblings):
            return source.segment(statement)  # it shares a line
        floor = max((other.end_lineno or 0 for other in siblings if other.lineno < first), default=first)
        while first - 1 > floor and source.lines[first - 2].startswith("#"):
            first -= 1
        text = "\n".join(source.lines[first - 1 : statement.end_lineno])
        for inner in ast.walk(statement):
            if isinstance(inner, ast.ImportFrom) and inner.level:
                old = "." * inner.level + (inner.module or "")
                text = text.replace(f"from {old} import", f"from {self._origin(self.home, inner)} import")
        return text


def _meaning(module: Module, name: str) -> object:
    return {
        meaning if isinstance(meaning, External) else (os.path.realpath(meaning.module.source.path), meaning.name)
        for meaning in module.resolve([name])
    }


def _sets(statement: ast.stmt, name: str) -> bool:
    """Whether a top-level statement binds the name, or changes what it holds, as `configs.append(...)` does."""
    if isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test):
        return False
    for inner in global_statements([statement]):
        if name in bound_names(inner):
            return True
        changed: list[ast.expr] = [
            *getattr(inner, "targets", []),
            *([inner.target] if isinstance(inner, ast.AugAssign) else []),
        ]
        if (
            isinstance(inner, ast.Expr)
            and isinstance(inner.value, ast.Call)
            and isinstance(inner.value.func, ast.Attribute)
        ):
            changed.append(inner.value.func)
        for target in changed:
            owner = target.value if isinstance(target, ast.Subscript | ast.Attribute) else target
            if dotted_parts(owner) == [name] and name not in ("torch", "triton"):
                return True
    return False


def _enclosing(block: list[ast.stmt], kernel: ast.FunctionDef) -> list[ast.FunctionDef | ast.ClassDef]:
    for statement in global_statements(block):
        is_scope = isinstance(statement, ast.FunctionDef | ast.ClassDef) and statement is not kernel
        if is_scope and statement.lineno <= kernel.lineno <= (statement.end_lineno or 0):
            assert isinstance(statement, ast.FunctionDef | ast.ClassDef)
            return [statement, *_enclosing(statement.body, kernel)]
    return []


def _imported(statement: ast.stmt) -> str:
    return ast.unparse(statement) if isinstance(statement, ast.Import | ast.ImportFrom) else ""
