"""Where it would show that a block pointer takes a bool tensor for int8, and plain pointers take it for int1.

A tensor's type is not known before a launch. So the new code chooses it, wherever the two could differ, unless the
kernel would not compile for int1.
"""

import ast

from tileport.pointers.flow import Origin, Place, Version
from tileport.pointers.holders import Holders
from tileport.pointers.operands import integer_literal, may_be_constant
from tileport.pointers.syntax import arguments_of, cast_of, function_name, language_function, operation_of, user_of
from tileport.source.graphs import reachable
from tileport.source.operations import OPERATIONS, following, giving

_DOTS = following("dot")
_GIVE_FLOATS = giving("float") | _DOTS
# One of several operands could be promoted to a float.
_OF_FLOATS = {name for name in giving("float") if OPERATIONS[name].parameters() == ["x"]}
_REARRANGE = following("permute", "reshape", "unsqueeze", "squeeze", "ravel", "gather", "broadcast") - {"broadcast"}
_KEEP_FLOATS = _REARRANGE | following("where", "arithmetic") | giving("same", "widened", "sum")
_SET_A_TYPE = following("cast", "filled")
_MAX_NAMES = 120

_Use = tuple[Place, ast.expr]


class Bools:
    def __init__(self, holders: Holders, are_possible: bool) -> None:
        self._holders, self._are_possible = holders, are_possible
        self._targets = {move.value: move.target for move in holders.moves if move.position is None}
        self._not_floats: set[ast.expr] = set()
        self._reads: dict[Version, list[_Use]] = {}

    def matter_in_value(self, place: Place, node: ast.expr) -> bool:
        """For a value that is 0 or 1 in both types."""
        if not self._are_possible:
            return False
        uses = reachable([(place, node)], lambda use: self._passed_on(*use) or [])
        if any(self._passed_on(*use) is None for use in uses):
            return not self._is_no_bool(place, node)
        # A choice with a constant makes int32 of int1 alone, which shows where products with int8 wrap around.
        is_widened = any(self._function(*use) == "where" for use in uses)
        products = [use for use in uses if hasattr(user_of(*use), "op") and self._passed_on(*use)]
        return is_widened and len(products) > 1 and not self._is_no_bool(place, node)

    def matter_in_type(self, place: Place, query: ast.expr) -> bool:
        if not self._are_possible:
            return False
        user = user_of(place, query)
        if isinstance(user, ast.Call) and (cast := cast_of(place, user)):
            if isinstance(cast[0], ast.Compare):
                return self.matter_in_value(place, user)
            is_rounded = "fp_downcast_rounding" in arguments_of(place, user, "cast")  # which only floats can be
            return not is_rounded and not self._is_no_bool(place, user)
        if isinstance(user, ast.Call) and language_function(place, user) == "zeros":
            return self.matter_in_value(place, user)
        target = self._targets.get(query)
        if target is None or target.origin is not Origin.ASSIGNED:
            return True
        return any(self.matter_in_type(*use) for use in self._reads_of(target))

    def _is_no_bool(self, place: Place, node: ast.expr) -> bool:
        """Whether something of its very type is sure to reach a function that does not compile for int1."""
        uses = reachable([(place, node)], lambda use: self._of_same_type(*use))
        proofs = {where for where, use in uses if _refuses_bools(where, user_of(where, use))}
        return any(outer.leads_to(proofs) for outer in place.path)

    def _of_same_type(self, place: Place, node: ast.expr) -> list[_Use]:
        user = user_of(place, node)
        if isinstance(user, ast.Attribute) and user.attr == "dtype":
            call = user_of(place, user)
            return [(place, call)] if isinstance(call, ast.Call) and cast_of(place, call) else []
        return self._moved(place, node) or []

    def _moved(self, place: Place, node: ast.expr) -> list[_Use] | None:
        """Where the same elements turn up next, if they are only assigned, passed or rearranged."""
        user, target = user_of(place, node), self._targets.get(node)
        if target is not None:
            return None if target.origin is Origin.RETURNED else self._reads_of(target)
        is_rearranged = self._function(place, user) in _REARRANGE or getattr(user, "attr", "") == "T"
        is_moved = is_rearranged or isinstance(user, ast.Subscript | ast.IfExp)
        return [(place, user)] if is_moved and isinstance(user, ast.expr) else None

    def _passed_on(self, place: Place, node: ast.expr) -> list[_Use] | None:
        """The expressions that take on the value's type and stay 0 or 1. None if the type decides a result."""
        user = user_of(place, node)
        if (moved := self._moved(place, node)) is not None:
            return moved
        if isinstance(user, ast.BinOp | ast.AugAssign):
            return self._in_arithmetic(place, node, user)
        if isinstance(user, ast.Attribute):
            return [] if user.attr == "shape" else None
        if not isinstance(user, ast.Call):
            return [] if isinstance(user, ast.Compare | ast.Expr) else None
        function = self._function(place, user)
        if cast_of(place, user) or operation_of(place, user) == "store" or function in _GIVE_FLOATS:
            return []
        if function == "sum":  # of the same value, but unsigned
            return (
                [] if self._passed_on(place, user) == [] and not isinstance(user_of(place, user), ast.Compare) else None
            )
        if function != "where" or user.keywords:
            return None
        if user.args[0] is node or any(self._is_float(place, arm) for arm in user.args[1:]):
            return []
        is_flag = all(arm is node or integer_literal(arm) in (0, 1) for arm in user.args[1:])
        return [(place, user)] if is_flag else None

    def _in_arithmetic(self, place: Place, node: ast.expr, user: ast.BinOp | ast.AugAssign) -> list[_Use] | None:
        left, right = (user.left, user.right) if isinstance(user, ast.BinOp) else (user.target, user.value)
        other = right if left is node else left
        if self._is_float(place, other):
            return []
        if isinstance(user, ast.BinOp) and self._function(place, user_of(place, user)) in _OF_FLOATS:
            return []  # so the other one is a float
        # A product with a tensor has that tensor's type, or is 0 or 1. A constant would make int32 of int1 alone.
        if not isinstance(user.op, ast.Mult) or may_be_constant(place, other):
            return None
        if isinstance(user, ast.BinOp):
            return [(place, user)]
        return self._reads_of(place.assigned[left.id]) if isinstance(left, ast.Name) else None

    def _reads_of(self, version: Version) -> list[_Use]:
        if version not in self._reads:
            reads = [(place, node) for place in version.flow.places for node in place.reads if node.id == version.name]
            self._reads[version] = [
                (place, node)
                for place, node in reads
                if node.id in place.names and version in place.names[node.id].definitions()
            ]
        return self._reads[version]

    def _function(self, place: Place, node: ast.AST) -> str:
        """Not a helper that is rewritten, since that is followed."""
        return (
            function_name(place, node) if isinstance(node, ast.Call) and not self._holders.callee(place, node) else ""
        )

    def _is_float(self, place: Place, node: ast.expr) -> bool:
        """Whether the kernel computes it in floating point on every path, whatever its tensors hold."""
        known = len(self._not_floats)
        found = _is_float_literal(node) or self._has_floats(place, node, set())
        # What is met twice is taken for a float, as a loop keeps its type. That may have been disproved since.
        return found and (known == len(self._not_floats) or self._is_float(place, node))

    def _has_floats(self, place: Place, node: ast.expr, seen: set[ast.expr]) -> bool:
        if len(seen) > _MAX_NAMES or node in self._not_floats:
            return False
        if node in seen:
            return True
        if isinstance(node, ast.BinOp):
            sides = node.left, node.right
            return isinstance(node.op, ast.Div) or any(self._has_floats(place, side, seen) for side in sides)
        if isinstance(node, ast.UnaryOp | ast.Subscript):
            return self._has_floats(place, node.operand if isinstance(node, ast.UnaryOp) else node.value, seen)
        if isinstance(node, ast.Call) and (function := self._function(place, node)):
            given = arguments_of(place, node, function) if function in _KEEP_FLOATS | _SET_A_TYPE else {}
            if "dtype" in given:
                return "float" in getattr(given["dtype"], "attr", "")
            return function in _GIVE_FLOATS or any(self._has_floats(place, one, seen) for one in given.values())
        origins = self._holders.origins(place, node)
        seen.add(node)
        if origins and all(not isinstance(one, Version) and self._has_floats(*one, seen) for one in origins):
            return True
        self._not_floats.add(node)
        return False


def _refuses_bools(place: Place, node: ast.AST) -> bool:
    """Only Triton's own: a library's `exp` may cast its operand first."""
    return (language_function(place, node) or "").removeprefix("math.") in _OF_FLOATS | _DOTS


def _is_float_literal(node: ast.expr) -> bool:
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    is_call = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "float"
    return is_call or (isinstance(node, ast.Constant) and isinstance(node.value, float))
