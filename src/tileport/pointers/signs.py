"""Proofs that an offset is not negative, which let a mask do without its lower bound.

Nothing is assumed about an argument or a loaded value, since a launch could break the assumption unseen.
"""

import ast

from tileport.pointers.flow import Flow, Origin, Site, Version
from tileport.pointers.syntax import arguments_of, is_method_call, language_function
from tileport.pointers.terms import integer_literal

_MAX_STEPS = 400
_WIDE_ENOUGH = ("int32", "int64")


class Signs:
    def __init__(self, flow: Flow) -> None:
        self._sizes = {version for site in flow.sites for call in site.calls for version in _sizes(site, call)}
        self._assumed: set[Version] = set()
        self._steps = 0

    def is_nonnegative(self, site: Site, node: ast.expr) -> bool:
        self._steps = 0
        return self._expression(site, node)

    def _expression(self, site: Site, node: ast.expr) -> bool:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return False
        if (value := integer_literal(node)) is not None:
            return value >= 0
        if isinstance(node, ast.Name):
            return node.id in site.names and self._version(site.names[node.id])
        if isinstance(node, ast.BinOp):
            return self._arithmetic(site, node)
        if isinstance(node, ast.IfExp):
            return self._expression(site, node.body) and self._expression(site, node.orelse)
        return isinstance(node, ast.Call) and self._call(site, node)

    def _arithmetic(self, site: Site, node: ast.BinOp) -> bool:
        if isinstance(node.op, ast.Add | ast.Mult | ast.FloorDiv | ast.RShift):
            return self._expression(site, node.left) and self._expression(site, node.right)
        if isinstance(node.op, ast.Mod):
            # At run time a remainder has the sign of its dividend; between constants, that of its divisor.
            is_run_time = _is_from_grid(site, node.left)
            return self._expression(site, node.left) and (is_run_time or self._expression(site, node.right))
        return False

    def _call(self, site: Site, call: ast.Call) -> bool:
        name = language_function(site, call)
        if isinstance(call.func, ast.Name) and call.func.id in ("min", "max") and not name:
            is_builtin = call.func.id not in site.names and call.func.id not in site.flow.module.bindings
            name = f"{call.func.id}imum" if is_builtin else None
        if name in ("program_id", "num_programs"):
            return True
        if call.keywords or not call.args:
            return False
        if name in ("minimum", "maximum", "cdiv"):
            proofs = (self._expression(site, argument) for argument in call.args)
            return any(proofs) if name == "maximum" else all(proofs)
        keeps_sign = getattr(call.args[-1], "attr", "") in _WIDE_ENOUGH
        if name == "multiple_of" or (name == "cast" and keeps_sign):
            return self._expression(site, call.args[0])
        if isinstance(call.func, ast.Attribute) and is_method_call(site, call) and call.func.attr == "to":
            return keeps_sign and self._expression(site, call.func.value)
        return False

    def _version(self, version: Version) -> bool:
        if version in self._sizes or version in self._assumed:
            return True
        if version.origin is Origin.MERGED:  # by induction, where it is carried around a loop
            self._assumed.add(version)
            is_proved = all(source is None or self._version(source) for source in version.sources)
            self._assumed.discard(version)
            return is_proved
        if version.site is None or version.value is None or version.position is not None:
            return False
        if version.origin is Origin.COUNTER:
            return self._counter(version.site, version.value)
        return version.origin is Origin.ASSIGNED and self._expression(version.site, version.value)

    def _counter(self, site: Site, call: ast.expr) -> bool:
        if not isinstance(call, ast.Call) or any(k.arg in ("arg1", "arg2", "step", None) for k in call.keywords):
            return False
        if (language_function(site, call) or getattr(call.func, "id", "")) not in ("range", "static_range"):
            return False
        if len(call.args) == 3 and (integer_literal(call.args[2]) or 0) < 0:
            return integer_literal(call.args[1]) == -1 or self._expression(site, call.args[1])
        if len(call.args) == 1:
            return not isinstance(call.args[0], ast.Starred)
        return all(self._expression(site, bound) for bound in call.args[::2])


def _sizes(site: Site, call: ast.Call) -> list[Version]:
    """The parameters that size a tile here. A negative one would not compile."""
    name = language_function(site, call)
    sizes: list[ast.expr] = []
    if name == "make_block_ptr":
        sizes = getattr(arguments_of(site, call, name).get("block_shape"), "elts", [])
    elif name == "arange" and len(call.args) == 2:
        sizes = call.args[1:]
    versions = [site.names.get(size.id) for size in sizes if isinstance(size, ast.Name)]
    return [version for version in versions if version is not None and version.origin is Origin.PARAMETER]


def _is_from_grid(site: Site, node: ast.expr) -> bool:
    """Whether it is surely no compile-time constant: a program id, or a variable that holds one."""
    version = site.names.get(node.id) if isinstance(node, ast.Name) else None
    if version is not None and version.origin is Origin.ASSIGNED and version.site and version.value:
        return _is_from_grid(version.site, version.value)
    if isinstance(node, ast.BinOp):
        return _is_from_grid(site, node.left)
    return isinstance(node, ast.Call) and language_function(site, node) == "program_id"
