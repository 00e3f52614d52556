"""Proofs that an offset is not negative, which let a mask do without its lower bound, or not unsigned.

Nothing is assumed about an argument or a loaded value, since a launch could break the assumption unseen.
"""

import ast

from tileport.ir.dtypes import DType, IntType
from tileport.pointers.flow import FunctionFlow, Origin, Place, Version
from tileport.pointers.holders import Holders, Source
from tileport.pointers.operands import integer_literal
from tileport.pointers.syntax import arguments_of, cast_of, function_name, language_function
from tileport.source.graphs import reachable
from tileport.source.operations import INDEX_ARITHMETIC, OPERATIONS, Operation, following, giving

_MAX_STEPS = 400
_LOOPS = ("range", "static_range")
_KEEP_SIGNS = INDEX_ARITHMETIC - following("cast") | following("where", "unchanged") | set(_LOOPS)
_GIVE_INT32 = giving("int32")
_WIDE_ENOUGH = ("int32", "int64")


class Signs:
    def __init__(self, flow: FunctionFlow) -> None:
        self._sizes = {version for place in flow.places for call in place.calls for version in _sizes(place, call)}
        self._assumed: set[Version] = set()
        self._steps = 0

    def is_nonnegative(self, place: Place, node: ast.expr) -> bool:
        self._steps = 0
        return self._expression(place, node)

    def _expression(self, place: Place, node: ast.expr) -> bool:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return False
        if (value := integer_literal(node)) is not None:
            return value >= 0
        if isinstance(node, ast.Name):
            return node.id in place.names and self._version(place.names[node.id])
        if isinstance(node, ast.BinOp):
            return self._arithmetic(place, node)
        if isinstance(node, ast.IfExp):
            return self._expression(place, node.body) and self._expression(place, node.orelse)
        return isinstance(node, ast.Call) and self._call(place, node)

    def _arithmetic(self, place: Place, node: ast.BinOp) -> bool:
        if isinstance(node.op, ast.Add | ast.Mult | ast.FloorDiv | ast.RShift):
            return self._expression(place, node.left) and self._expression(place, node.right)
        if isinstance(node.op, ast.Mod):
            # At run time a remainder has the sign of its dividend; between constants, that of its divisor.
            is_run_time = _is_from_grid(place, node.left)
            return self._expression(place, node.left) and (is_run_time or self._expression(place, node.right))
        return False

    def _call(self, place: Place, call: ast.Call) -> bool:
        if cast := cast_of(place, call):
            return getattr(cast[1], "attr", "") in _WIDE_ENOUGH and self._expression(place, cast[0])
        operation = _operation(place, call)
        if operation is not None and operation.rule == "grid":
            return True
        if operation is None or call.keywords or not call.args:
            return False
        proofs = (self._expression(place, argument) for argument in call.args)
        if operation.operator in ("min", "max", "cdiv"):
            return any(proofs) if operation.operator == "max" else all(proofs)
        return operation.rule == "unchanged" and next(proofs)

    def _version(self, version: Version) -> bool:
        if version in self._sizes or version in self._assumed:
            return True
        if version.origin is Origin.MERGED:  # by induction, where it is carried around a loop
            self._assumed.add(version)
            is_proved = all(source is None or self._version(source) for source in version.sources)
            self._assumed.discard(version)
            return is_proved
        if version.origin is Origin.COUNTER and version.place and version.value:
            return self._counter(version.place, version.value)
        return version.written is not None and self._expression(*version.written)

    def _counter(self, place: Place, call: ast.expr) -> bool:
        if not isinstance(call, ast.Call) or any(k.arg in ("arg1", "arg2", "step", None) for k in call.keywords):
            return False
        if (language_function(place, call) or getattr(call.func, "id", "")) not in _LOOPS:
            return False
        if len(call.args) == 3 and (integer_literal(call.args[2]) or 0) < 0:
            return integer_literal(call.args[1]) == -1 or self._expression(place, call.args[1])
        if len(call.args) == 1:
            return not isinstance(call.args[0], ast.Starred)
        return all(self._expression(place, bound) for bound in call.args[::2])


def may_be_unsigned(holders: Holders, place: Place, node: ast.expr) -> bool:
    """Whether it may be a uint32 or a uint64, as loaded data may. An argument is taken to be one if so annotated."""
    sources: list[Source] = reachable([(place, node)], lambda source: _takes_type_from(holders, source) or [])
    return any(_takes_type_from(holders, source) is None for source in sources)


def _takes_type_from(holders: Holders, source: Source) -> list[Source] | None:
    """None if it may be unsigned of itself."""
    if isinstance(source, Version):
        declared = next((one for one in source.flow.function.parameters if one.arg == source.name), None)
        dtype = DType.named_in(ast.unparse(declared.annotation)) if declared and declared.annotation else None
        return [] if source.origin is Origin.PARAMETER and not (dtype and dtype.int_type is IntType.UNSIGNED) else None
    place, node = source
    if not isinstance(node, ast.Call):
        parts = [] if isinstance(node, ast.Compare) else ast.iter_child_nodes(node)
        return [*((place, part) for part in parts if isinstance(part, ast.expr)), *holders.origins(place, node)]
    if holders.callee(place, node):
        return holders.origins(place, node) or None
    if cast := cast_of(place, node):
        return [] if getattr(cast[1], "attr", "").startswith("int") else None
    if (name := function_name(place, node)) in _KEEP_SIGNS:
        return [(place, part) for part in (*node.args, *(keyword.value for keyword in node.keywords))]
    return [] if name in _GIVE_INT32 else None


def _operation(place: Place, call: ast.Call) -> Operation | None:
    """Its row, for a function of `triton.language` or of Python's own."""
    name = getattr(call.func, "id", "")
    is_builtin = name not in place.names and name not in place.flow.module.bindings
    return OPERATIONS.get(language_function(place, call) or f"builtin_{name}" * is_builtin)


def _sizes(place: Place, call: ast.Call) -> list[Version]:
    """The parameters that size a tile here. A negative one would not compile."""
    name = language_function(place, call)
    sizes: list[ast.expr] = []
    if name == "make_block_ptr":
        sizes = getattr(arguments_of(place, call, name).get("block_shape"), "elts", [])
    elif name == "arange" and len(call.args) == 2:
        sizes = call.args[1:]
    versions = [place.names.get(size.id) for size in sizes if isinstance(size, ast.Name)]
    return [version for version in versions if version is not None and version.origin is Origin.PARAMETER]


def _is_from_grid(place: Place, node: ast.expr) -> bool:
    """Whether it is surely no compile-time constant: a program id, or a variable that holds one."""
    version = place.names.get(node.id) if isinstance(node, ast.Name) else None
    if version is not None and version.written:
        return _is_from_grid(*version.written)
    if isinstance(node, ast.BinOp):
        return _is_from_grid(place, node.left)
    return language_function(place, node) == "program_id"
