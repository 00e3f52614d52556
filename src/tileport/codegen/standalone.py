"""What a function needs from its module in order to stand alone in another file."""

import ast
import builtins
import os
import re
import symtable
from collections.abc import Iterable, Sequence
from pathlib import Path

from tileport.codegen import slicing
from tileport.codegen.imports import import_block
from tileport.codegen.module_state import statements_that_set
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.source.modules import TL, External, Function, Module
from tileport.source.nodes import bindings_of, bound_names, global_statements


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
    places = [kernel.node, *(kernel.wrapping.statements[:1] if kernel.wrapping else [])]
    for outer, _ in (step for place in places for step in slicing.path_to(place, kernel.module.source.tree.body)):
        if isinstance(outer, ast.FunctionDef):
            inner = [statement for statement in global_statements(outer.body) if statement is not kernel.node]
            local = {name for one in inner if "triton" not in _imported(one) for name in bound_names(one)}
            local |= {node.arg for node in ast.walk(outer.args) if isinstance(node, ast.arg)}
            if captured := sorted(local & reads):
                message = f"it uses `{captured[0]}` from `{outer.name}`, which encloses it"
                raise Refusal(unsupported.NOT_STANDALONE, message)


class Dependencies:
    """Collects imports and copied statements for an output file that holds ports of some kernels of `home`.

    With `keeps_guards`, the ports go under the `if` and `try` statements that hold all of those kernels, so that the
    file imports wherever theirs does.
    """

    def __init__(
        self, home: Module, stays_in_folder: bool, kernels: Sequence[Function] = (), keeps_guards: bool = False
    ) -> None:
        self.home, self.stays_in_folder = home, stays_in_folder
        self._imports: dict[str, None] = {}
        self._own_packages = [*home.package[:1]]
        self._origins: dict[str, Module] = {}
        self._wanted: dict[ast.stmt, set[str]] = {}  # with the names that each is wanted for
        self._tried: set[ast.stmt] = set()  # imports that decide a `try`
        self._members: dict[str, list[ast.stmt]] = {}
        top = home.source.tree.body
        places = [kernel.wrapping.statements[0] if kernel.wrapping else kernel.node for kernel in kernels]
        self._guards = _common_guards([slicing.path_to(place, top) for place in places]) if keeps_guards else []
        self._paths = {leaf: path for leaf, path in slicing.leaves(top, []) if not self._is_excluded(path)}
        self._want_guards(self._guards, holds_ports=True)
        for kernel, place in zip(kernels, places, strict=True):
            self._take_members(kernel, place)

    def add_import(self, line: str, is_own: bool = False) -> None:
        """`is_own` says that it is of the user's project."""
        self._imports[line] = None
        self._own_packages += [line.split()[1].partition(".")[0]] * is_own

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
        """The imports, and the other statements in their order. Those are for the block that holds the ports."""
        imports, top = {} if self._guards else dict(self._imports), self.home.source.tree.body
        for statement in self._plain_imports():
            imports.update(dict.fromkeys(self._text(statement, top).split("\n")))
        members = sorted({one for found in self._members.values() for one in found}, key=lambda one: one.lineno)
        statements = [self._laid_out(self._imports)] if self._guards and self._imports else []
        statements += self._sliced(self._guards[-1][1] if self._guards else top)
        statements += [self._text(member, members) for member in members]
        future = [ast.unparse(s) for s in top if getattr(s, "module", "") == "__future__"]
        return self._laid_out([*future, *sorted(imports, key=lambda line: line.startswith("from"))]), statements

    def _laid_out(self, imports: Iterable[str]) -> str:
        beside = [] if self.home.package else Path(self.home.source.path).parent.glob("*.py")
        return import_block(imports, {*self._own_packages, *(path.stem for path in beside)})

    def under_guards(self, code: str) -> list[str]:
        """The file's top-level statements below its imports, given the code of the block that holds the ports."""
        if not self._guards:
            return [code]
        block = self._guards[-1][1]
        replaced = dict.fromkeys(global_statements(block), "") | {block[0]: code}
        return self._sliced(self.home.source.tree.body, replaced)

    def _sliced(self, block: list[ast.stmt], replaced: dict[ast.stmt, str] | None = None) -> list[str]:
        given = dict.fromkeys(self._plain_imports(), "") | (replaced or {})

        def text_of(statement: ast.stmt, siblings: list[ast.stmt]) -> str:
            return given.get(statement, self._text(statement, siblings) if statement in self._wanted else "")

        return slicing.Slice(self.home.source, text_of).texts(block)

    def _plain_imports(self) -> list[ast.stmt]:
        """Those that can go to the top: no guard holds them, and nothing before them sets the same name."""
        found, taken = [], set[str]()
        for statement in sorted(self._wanted, key=lambda statement: (statement.lineno, statement.col_offset)):
            if _imported(statement) and not self._paths.get(statement) and not taken & self._wanted[statement]:
                found.append(statement)
            else:
                taken |= self._wanted[statement]
        return found

    def _is_excluded(self, path: slicing.Path) -> bool:
        """Whether the place is only run as a script, or only where the ports are not defined."""
        own = dict(self._guards)
        for guard, block in path:
            if guard not in own and _is_main(guard):
                return True
            together = (guard.body, guard.orelse) if isinstance(guard, ast.Try) else ()
            if block is not own.get(guard, block) and not any(block is other for other in together):
                return True
        return False

    def _copy(self, name: str) -> None:
        name = name if name in self.home.bindings else "*"
        for statement in statements_that_set(name, self._paths) or self.home.bindings[name]:
            self._want(statement, {name})

    def _want(self, statement: ast.stmt, names: set[str]) -> None:
        is_new = statement not in self._wanted
        self._wanted.setdefault(statement, set()).update(names)
        if is_new and statement not in self._paths and not _imported(statement):
            self._members.setdefault("", []).append(statement)
        if is_new:
            self.need(self.home, () if _imported(statement) else global_reads(ast.unparse(statement)))
            self._want_guards([step for step in self._paths.get(statement, []) if step[0] not in dict(self._guards)])

    def _want_guards(self, path: slicing.Path, holds_ports: bool = False) -> None:
        for guard, block in path:
            expressions, statements = slicing.deciders(guard)
            if holds_ports:  # where the kernels are missing, nothing launches the ports
                is_tried = block is getattr(guard, "body", None)
                statements = [one for one in statements if not is_tried and not isinstance(one, ast.Raise)]
            self.need(self.home, {name for node in expressions for name in global_reads(ast.unparse(node))})
            for statement in statements:
                self._tried.add(statement)
                self._want(statement, set())

    def _take_members(self, kernel: Function, place: ast.stmt) -> None:
        """Its decorators and its signature see the names of its class, which go to the top level."""
        classes = [
            outer
            for outer, _ in slicing.path_to(place, self.home.source.tree.body)[-1:]
            if isinstance(outer, ast.ClassDef)
        ]
        members = bindings_of(classes[0].body) if classes else {}
        pending: list[ast.AST] = [*kernel.decorators, kernel.node.args]
        for root in pending:
            for name in (node.id for node in ast.walk(root) if isinstance(node, ast.Name) and node.id in members):
                found = [one for one in members[name] if one.lineno < place.lineno and one is not kernel.node]
                if not found or self._members.get(name) == found:
                    continue
                if name in self._members or name in self.home.bindings or not set(found) <= set(classes[0].body):
                    message = f"it uses `{name}` from `{classes[0].name}`, which cannot move to the top level"
                    raise Refusal(unsupported.NOT_STANDALONE, message)
                self._members[name] = found
                pending += found
                self.need(self.home, {read for one in found for read in global_reads(ast.unparse(one))})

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

    def _text(self, statement: ast.stmt, siblings: list[ast.stmt]) -> str:
        source = self.home.source
        if isinstance(statement, ast.Import | ast.ImportFrom):
            used = self._wanted[statement]
            names = set(bound_names(statement)) if statement in self._tried else used
            exemption = "".join(re.findall(r" +# noqa\b.*", source.lines[statement.lineno - 1])) * (names == {"*"})
            comment = exemption if names == used else "  # noqa: F401"
            return "\n".join(line + comment for line in self._import_lines(self.home, statement, names))
        text = slicing.own_text(source, statement, siblings)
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


def _common_guards(paths: list[slicing.Path]) -> slicing.Path:
    common: slicing.Path = []
    for (guard, block), *others in zip(*paths, strict=False):
        is_tried = isinstance(guard, ast.Try) and (block is guard.body or block is guard.orelse)
        if not (is_tried or isinstance(guard, ast.If)) or _is_main(guard) or any(block is not one for _, one in others):
            break
        common.append((guard, block))
    return common


def _is_main(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test)


def _imported(statement: ast.stmt) -> str:
    return ast.unparse(statement) if isinstance(statement, ast.Import | ast.ImportFrom) else ""
