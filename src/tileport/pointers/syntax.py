"""Reading the calls of the block-pointer API."""

import ast
from dataclasses import dataclass

from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import Rule, migration
from tileport.pointers.flow import Origin, Site, has_star
from tileport.source.modules import TL, dotted_parts

PARAMETERS = {
    "make_block_ptr": ("base", "shape", "strides", "offsets", "block_shape", "order"),
    "advance": ("base", "offsets"),
    "load": (
        *("pointer", "mask", "other", "boundary_check", "padding_option"),
        *("cache_modifier", "eviction_policy", "volatile"),
    ),
    "store": ("pointer", "value", "mask", "boundary_check", "cache_modifier", "eviction_policy"),
}
REMOVED_KEYWORDS = ("boundary_check", "padding_option")


@dataclass(eq=False)
class Make:
    node: ast.Call
    site: Site
    base: ast.expr
    shape: list[ast.expr]
    strides: list[ast.expr]
    offsets: list[ast.expr]
    block: list[ast.expr]
    is_conditional: bool  # it stands in an arm of an expression, so nothing of it may be computed beforehand


@dataclass(eq=False)
class Access:
    node: ast.Call
    site: Site
    operation: str
    arguments: dict[str, ast.expr]
    checked: tuple[int, ...]
    pads_with_nan: bool
    is_conditional: bool


def refusal(rule: Rule, site: Site, node: ast.expr | ast.stmt, message: str) -> Refusal:
    return Refusal(rule, message, site.flow.module.source.locate(node))


def language_function(site: Site, call: ast.Call) -> str | None:
    """The name within `triton.language` of what is called, under whatever alias."""
    known = site.flow.language_functions
    if call not in known:
        parts = dotted_parts(call.func)
        name = None if parts is None or parts[0] in site.names else site.flow.module.external_name(call.func)
        known[call] = name.removeprefix(TL) if name and name.startswith(TL) else None
    return known[call]


def operation_of(site: Site, call: ast.Call) -> str | None:
    """Which of the four functions is called. `advance` and `store` are methods too."""
    name = language_function(site, call)
    if name is None and isinstance(call.func, ast.Attribute) and call.func.attr in ("advance", "store"):
        return call.func.attr if is_method_call(site, call) else None
    return name if name in PARAMETERS else None


def is_method_call(site: Site, call: ast.Call) -> bool:
    parts = dotted_parts(call.func)
    return isinstance(call.func, ast.Attribute) and (parts is None or parts[0] in site.names)


def arguments_of(site: Site, call: ast.Call, operation: str) -> dict[str, ast.expr]:
    """Those that can be told apart: any after a `*` are left out."""
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) and is_method_call(site, call) else []
    given: dict[str, ast.expr] = {}
    for name, argument in zip(PARAMETERS[operation], [*owner, *call.args], strict=False):
        if isinstance(argument, ast.Starred):
            break
        given[name] = argument
    return given | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def is_unpacked(call: ast.Call) -> bool:
    return has_star(call.args) or any(keyword.arg is None for keyword in call.keywords)


def read_make(site: Site, call: ast.Call, is_conditional: bool) -> Make:
    given = arguments_of(site, call, "make_block_ptr")
    if is_unpacked(call) or set(given) != set(PARAMETERS["make_block_ptr"]):
        raise refusal(migration.UNREADABLE_ARGUMENT, site, call, "its six arguments are not written out")
    sequences = [given[name] for name in PARAMETERS["make_block_ptr"][1:]]
    written = [_written(site, node) for node in sequences]
    ranks = {len(node.elts) for node in written if isinstance(node, ast.Tuple | ast.List)}
    ranks |= {1} if isinstance(written[-1], ast.Constant) else set()
    if len(ranks) != 1 or 0 in ranks:
        raise refusal(migration.UNREADABLE_ARGUMENT, site, call, "its number of axes cannot be told")
    shape, strides, offsets, block = (per_axis(site, node, min(ranks)) for node in sequences[:4])
    return Make(call, site, given["base"], shape, strides, offsets, block, is_conditional)


def per_axis(site: Site, node: ast.expr, rank: int) -> list[ast.expr]:
    if isinstance(node, ast.Tuple | ast.List):
        if len(node.elts) != rank or has_star(node.elts):
            raise refusal(migration.UNREADABLE_ARGUMENT, site, node, f"it does not list {rank} values")
        return node.elts
    if rank == 1 and not isinstance(_written(site, node), ast.Tuple | ast.List):
        return [node]  # Triton takes a lone value for one axis
    if dotted_parts(node) is None:
        raise refusal(migration.UNREADABLE_ARGUMENT, site, node, "it is neither a tuple nor the name of one")
    return [ast.Subscript(node, ast.Constant(axis), ast.Load()) for axis in range(rank)]


def read_access(site: Site, call: ast.Call, operation: str, is_conditional: bool) -> Access:
    given = arguments_of(site, call, operation)
    if is_unpacked(call):
        raise refusal(migration.UNREADABLE_ARGUMENT, site, call, "its arguments are unpacked")
    axes = _literal(site, given.get("boundary_check"))
    axes = (axes,) if isinstance(axes, int) and axes else axes or ()  # Triton reads a lone 0 as no check at all
    if not isinstance(axes, tuple | list) or not all(type(axis) is int for axis in axes):
        raise refusal(migration.UNREADABLE_ARGUMENT, site, call, "`boundary_check` does not list axes")
    padding = _literal(site, given.get("padding_option"))
    if padding not in (None, "", "zero", "nan"):
        raise refusal(migration.UNREADABLE_ARGUMENT, site, call, f"there is no padding {padding!r}")
    return Access(call, site, operation, given, tuple(sorted(set(axes))), padding == "nan", is_conditional)


def is_none(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _written(site: Site, node: ast.expr) -> ast.expr:
    """What a local name was set to, where one assignment decides that."""
    version = site.names.get(node.id) if isinstance(node, ast.Name) else None
    if version is not None and version.origin is Origin.ASSIGNED and version.position is None and version.value:
        return version.value
    return node


def _literal(site: Site, node: ast.expr | None) -> object:
    try:
        return None if node is None else ast.literal_eval(_written(site, node))
    except (ValueError, TypeError) as error:
        assert node is not None
        raise refusal(migration.UNREADABLE_ARGUMENT, site, node, "its value is not written out") from error
