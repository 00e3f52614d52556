"""Reading the calls of the block-pointer API."""

import ast
from collections.abc import Callable
from dataclasses import dataclass

from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import Rule, migration
from tileport.pointers.flow import Place, has_star
from tileport.pointers.support_functions import IS_CHECKED
from tileport.source.modules import TL
from tileport.source.nodes import bound_arguments, called_name, dotted_parts
from tileport.source.operations import OPERATIONS, following

_CASTS = following("cast")
_BLOCK_POINTER_API = following("block pointer", "advance") | {"load", "store"}
REMOVED_KEYWORDS = [name for name in OPERATIONS["load"].parameters() if name not in OPERATIONS["load"].parameters(9)]


@dataclass(eq=False)
class Make:
    node: ast.Call
    place: Place
    base: ast.expr
    shape: list[ast.expr]
    strides: list[ast.expr]
    offsets: list[ast.expr]
    block: list[ast.expr]
    is_conditional: bool  # it stands in an arm of an expression, so nothing of it may be computed beforehand


@dataclass(eq=False)
class BlockAccess:
    node: ast.Call
    place: Place
    operation: str
    arguments: dict[str, ast.expr]
    checked: tuple[int, ...]  # the axes that may be
    pads_with_nan: bool
    is_conditional: bool
    # The arguments that are not known until the kernel is compiled.
    checked_by: ast.expr | None = None
    padded_by: ast.expr | None = None

    @property
    def may_be_unchecked(self) -> bool:
        """Otherwise it does not compile for plain pointers."""
        return not self.checked or self.checked_by is not None


def refusal(rule: Rule, place: Place, node: ast.expr | ast.stmt, message: str) -> Refusal:
    return Refusal(rule, message, place.flow.module.source.locate(node))


def language_function(place: Place, call: ast.AST) -> str | None:
    """The name within `triton.language` of what is called, under whatever alias."""
    if not isinstance(call, ast.Call):
        return None
    known = place.flow.language_functions
    if call not in known:
        parts = dotted_parts(call.func)
        name = None if parts is None or parts[0] in place.names else place.flow.module.external_name(call.func)
        known[call] = name.removeprefix(TL) if name and name.startswith(TL) else None
    return known[call]


def operation_of(place: Place, node: ast.AST) -> str | None:
    """Which of the four functions is called, if any. `advance` and `store` are methods too."""
    name = language_function(place, node)
    if isinstance(node, ast.Call) and called_name(node) in ("advance", "store") and is_method_call(place, node):
        return called_name(node)
    return name if name in _BLOCK_POINTER_API else None


def is_method_call(place: Place, call: ast.Call) -> bool:
    parts = dotted_parts(call.func)
    return isinstance(call.func, ast.Attribute) and (parts is None or parts[0] in place.names)


def function_name(place: Place, call: ast.Call) -> str:
    """Of a function of `triton.language`, or else as it is spelt."""
    return (language_function(place, call) or called_name(call)).removeprefix("math.")


def cast_of(place: Place, node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The value and the type, if it is a cast that keeps the value and not the bits."""
    if not isinstance(node, ast.Call) or (name := function_name(place, node)) not in _CASTS or is_unpacked(node):
        return None
    given = arguments_of(place, node, name) if is_method_call(place, node) or language_function(place, node) else {}
    return (given["input"], given["dtype"]) if given.keys() >= {"input", "dtype"} and "bitcast" not in given else None


def arguments_of(place: Place, call: ast.Call, operation: str) -> dict[str, ast.expr]:
    """By Triton's names. The object of a method is the first."""
    parameters = OPERATIONS[operation].parameters()
    if isinstance(call.func, ast.Attribute) and is_method_call(place, call):
        return {parameters[0]: call.func.value} | bound_arguments(call, parameters[1:])
    return bound_arguments(call, parameters)


def advanced(place: Place, node: ast.expr) -> dict[str, ast.expr]:
    """The arguments of a call of `advance`; none for any other expression."""
    if isinstance(node, ast.Call) and operation_of(place, node) == "advance":
        return arguments_of(place, node, "advance")
    return {}


def user_of(place: Place, node: ast.expr) -> ast.AST:
    """The call that takes the node as an argument or as its object; failing that, its parent."""
    parent = place.parents[node]
    outer = place.parents.get(parent)
    is_method = isinstance(parent, ast.Attribute) and isinstance(outer, ast.Call) and outer.func is parent
    return outer if outer is not None and (is_method or isinstance(parent, ast.keyword)) else parent


def is_unpacked(call: ast.Call) -> bool:
    return has_star(call.args) or any(keyword.arg is None for keyword in call.keywords)


def read_make(place: Place, call: ast.Call, is_conditional: bool) -> Make:
    given = arguments_of(place, call, "make_block_ptr")
    parameters = OPERATIONS["make_block_ptr"].parameters()
    if is_unpacked(call) or set(given) != set(parameters):
        raise refusal(migration.UNREADABLE_ARGUMENT, place, call, "its six arguments are not written out")
    sequences = [given[name] for name in parameters[1:]]
    written = [_written(place, node) for node in sequences]
    ranks = {len(node.elts) for node in written if isinstance(node, ast.Tuple | ast.List)}
    ranks |= {1} if isinstance(written[-1], ast.Constant) else set()
    if len(ranks) != 1 or 0 in ranks:
        raise refusal(migration.UNREADABLE_ARGUMENT, place, call, "its number of axes cannot be told")
    shape, strides, offsets, block = (per_axis(place, node, min(ranks)) for node in sequences[:4])
    return Make(call, place, given["base"], shape, strides, offsets, block, is_conditional)


def per_axis(place: Place, node: ast.expr, rank: int) -> list[ast.expr]:
    if isinstance(node, ast.Tuple | ast.List):
        if len(node.elts) != rank or has_star(node.elts):
            raise refusal(migration.UNREADABLE_ARGUMENT, place, node, f"it does not list {rank} values")
        return node.elts
    if rank == 1 and not isinstance(_written(place, node), ast.Tuple | ast.List):
        return [node]  # Triton takes a lone value for one axis
    if dotted_parts(node) is None:
        raise refusal(migration.UNREADABLE_ARGUMENT, place, node, "it is neither a tuple nor the name of one")
    return [ast.Subscript(node, ast.Constant(axis), ast.Load()) for axis in range(rank)]


def read_access(
    place: Place, call: ast.Call, operation: str, is_conditional: bool, is_constexpr: Callable[[ast.expr], bool]
) -> BlockAccess:
    given = arguments_of(place, call, operation)
    if is_unpacked(call):
        raise refusal(migration.UNREADABLE_ARGUMENT, place, call, "its arguments are unpacked")
    axes, checked_by = _option(place, given.get("boundary_check"), is_constexpr)
    axes = (axes,) if isinstance(axes, int) and axes else axes or ()  # Triton reads a lone 0 as no check at all
    if not isinstance(axes, tuple | list) or not all(type(axis) is int for axis in axes):
        raise refusal(migration.UNREADABLE_ARGUMENT, place, call, "`boundary_check` does not list axes")
    padding, padded_by = _option(place, given.get("padding_option"), is_constexpr)
    if padding not in (None, "", "zero", "nan"):
        raise refusal(migration.UNREADABLE_ARGUMENT, place, call, f"there is no padding {padding!r}")
    if checked_by and not IS_CHECKED.can_be_called_by(place.flow.function):
        message = f"its value is not written out, and `{IS_CHECKED.name}` cannot be added to this file"
        raise refusal(migration.UNREADABLE_ARGUMENT, place, checked_by, message)
    checked = tuple(sorted(set(axes)))
    return BlockAccess(call, place, operation, given, checked, padding == "nan", is_conditional, checked_by, padded_by)


def is_none(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def is_literal(node: ast.expr | None) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _written(place: Place, node: ast.expr) -> ast.expr:
    """What a local name was set to, where one assignment decides that."""
    version = place.names.get(node.id) if isinstance(node, ast.Name) else None
    return version.written[1] if version and version.written else node


def _option(
    place: Place, node: ast.expr | None, is_constexpr: Callable[[ast.expr], bool]
) -> tuple[object, ast.expr | None]:
    """Its value, or else the constexpr that gives it."""
    try:
        return None if node is None else ast.literal_eval(_written(place, node)), None
    except (ValueError, TypeError) as error:
        assert node is not None
        if is_constexpr(node):
            return None, node
        message = "its value is neither written out nor a constexpr"
        raise refusal(migration.UNREADABLE_ARGUMENT, place, node, message) from error
