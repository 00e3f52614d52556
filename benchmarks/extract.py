"""A kernel with its helpers and constants as one file, which imports nothing but Triton.

Most libraries cannot be imported without a GPU and their compiled parts. The body of each function is kept. What goes:
every decorator but `triton.jit`, and the library's choice between back ends.
"""

import ast
import builtins
import copy
import math

from tileport.analysis.constexprs import is_constexpr
from tileport.source.modules import TL, External, Function, Meaning, Module, Variable
from tileport.source.nodes import dotted_parts

_IMPORTS = (
    "import math\n\nimport triton\nimport triton.language as tl\nfrom triton.language.extra import libdevice\n\n\n"
)
_RESERVED = ("math", "triton", "tl", "libdevice")
_LIBDEVICE_WORDS = ("libdevice", "tldevice", "extra_shim")


class NotExtractable(Exception):
    """It needs a value that only the imported library has."""


def extract(kernel: Function) -> str:
    extractor = _Extractor()
    extractor.name_of(kernel)
    return _IMPORTS + "\n\n\n".join(extractor.definitions) + "\n"


class _Extractor:
    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._names: dict[tuple[str, str], str] = {}

    def name_of(self, meaning: Function | Variable, shadowed: frozenset[str] = frozenset()) -> str:
        key = (meaning.module.source.path, meaning.name)
        if key not in self._names:
            name = meaning.name.replace(".", "_")
            while name in (*self._names.values(), *_RESERVED, *shadowed):
                name += "_"
            self._names[key] = name
            text = self._function(meaning, name) if isinstance(meaning, Function) else self._constant(meaning, name)
            self.definitions.append(text)
        return self._names[key]

    def _function(self, function: Function, name: str) -> str:
        node = copy.deepcopy(function.node)
        for parameter in (inner for inner in ast.walk(node.args) if isinstance(inner, ast.arg)):
            if is_constexpr(function.module, parameter.annotation):
                parameter.annotation = _parsed("tl.constexpr")
            elif not ((parameter.annotation and function.module.external_name(parameter.annotation)) or "").startswith(
                TL
            ):
                parameter.annotation = None
        node.name, node.decorator_list, node.returns = name, [], None
        stored = (
            inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store)
        )
        local = frozenset([*stored, *(parameter.arg for parameter in function.parameters)])
        node = _Renamer(self, function.module, local).visit(node)
        if function.jit_decorator is not None:
            options = [k for k in getattr(function.jit_decorator, "keywords", []) if _is_literal(k.value)]
            node.decorator_list = [ast.Call(_parsed("triton.jit"), [], options) if options else _parsed("triton.jit")]
        elif any("constexpr_function" in ast.unparse(decorator) for decorator in function.node.decorator_list):
            node.decorator_list = [_parsed("triton.constexpr_function")]
        else:
            raise NotExtractable(f"it calls the host function `{function.name}`")
        return ast.unparse(node)

    def _constant(self, variable: Variable, name: str) -> str:
        if variable.value is None:
            raise NotExtractable(f"`{variable.name}` is set when the library is imported")
        value = ast.unparse(_Renamer(self, variable.module, frozenset()).visit(copy.deepcopy(variable.value)))
        return f"{name} = {value}" if value.startswith("tl.constexpr(") else f"{name} = tl.constexpr({value})"


class _Renamer(ast.NodeTransformer):
    """Replaces each global name by one that the extract defines."""

    def __init__(self, extractor: _Extractor, module: Module, local: frozenset[str]) -> None:
        self._extractor, self._module, self._local = extractor, module, local

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._global([node.id]) or node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        parts = dotted_parts(node)
        if parts is None or parts[-1] == "value":
            return self.generic_visit(node)
        return self._global(parts) or node

    def _global(self, parts: list[str]) -> ast.expr | None:
        if parts[0] in self._local or (parts[0] not in self._module.bindings and parts[0] in vars(builtins)):
            return None
        meanings = self._module.resolve(parts)
        if not meanings and parts[0] in _RESERVED:
            return None
        # Where a library chooses, its last choice is usually the plain one, or a fallback for an old Triton.
        last_first = meanings[::-1]
        for meaning in sorted(last_first, key=lambda meaning: meaning.name.startswith(TL + "math.")):
            if (text := self._spelled(meaning)) is not None:
                return _parsed(text)
        raise NotExtractable(f"`{'.'.join(parts)}` is set when the library is imported")

    def _spelled(self, meaning: Meaning) -> str | None:
        owner, _, last = meaning.name.rpartition(".")
        if owner.endswith(_LIBDEVICE_WORDS):
            return f"libdevice.{last}"
        if not isinstance(meaning, External):
            is_known = isinstance(meaning, Function) or meaning.value is not None
            return self._extractor.name_of(meaning, self._local) if is_known else None
        if meaning.name.startswith(TL):
            return "tl." + meaning.name.removeprefix(TL)
        return meaning.name if owner == "triton" or (owner == "math" and hasattr(math, last)) else None


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _is_literal(node: ast.expr) -> bool:
    return all(isinstance(inner, ast.Constant | ast.List | ast.Tuple | ast.Load) for inner in ast.walk(node))
