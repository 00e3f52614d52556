"""Where it would show that a block pointer takes a bool tensor for int8, and plain pointers take it for int1.

A tensor's type is not known before a launch. So the new code chooses it, wherever the two could differ. A type is taken
not to be a bool's if `tl.dot` or a function of floats gets it, or if the kernel rounds floating-point results to it.
"""

import ast
from collections.abc import Callable, Iterable

from tileport.ir import terms
from tileport.ir.operators import Ops
from tileport.ir.terms import Term
from tileport.pointers.flow import Origin, Place, Version
from tileport.pointers.holders import Holders
from tileport.pointers.operands import integer_literal, may_be_constant
from tileport.pointers.syntax import cast_of, function_name, is_method_call, language_function, operation_of, user_of

_OF_FLOATS = {"dot", "exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sigmoid", "softmax", "sin", "cos", "erf"}
_REARRANGE = {"trans", "permute", "reshape", "expand_dims", "broadcast_to", "flip", "gather"}
_KEEP_FLOATS = _REARRANGE | {"where", "sum", "cumsum", "max", "min", "maximum", "minimum", "abs", "zeros_like"}
_MAX_NAMES = 120

_Use = tuple[Place, ast.expr]
_Paths = Callable[[Iterable[bool]], bool]


def element_type(pointer: Term) -> Term:
    """That of a block pointer into the same tensor."""
    plain = terms.attribute(pointer, "dtype", "element_ty")
    return terms.select(terms.Apply((plain, terms.Builtin("int1")), Ops.EQ), terms.Builtin("int8"), plain)


class Bools:
    def __init__(self, holders: Holders) -> None:
        self._holders = holders
        self._targets = {move.value: move.target for move in holders.moves if move.position is None}
        self._not_floats: set[ast.expr] = set()
        self._reads: dict[Version, list[_Use]] = {}

    def matter_in_value(self, place: Place, node: ast.expr) -> bool:
        """For a value that is 0 or 1 in both types."""
        pending = [(place, node)]
        for use in pending:
            if (followed := self._passed_on(*use)) is None:
                return not self._is_no_bool(place, node)
            pending += [one for one in followed if one not in pending]
        # A choice with a constant makes int32 of int1 alone, which shows where products with int8 wrap around.
        is_widened = any(self._function(*use) == "where" for use in pending)
        products = [use for use in pending if hasattr(user_of(*use), "op") and self._passed_on(*use)]
        return is_widened and len(products) > 1 and not self._is_no_bool(place, node)

    def matter_in_type(self, place: Place, query: ast.expr) -> bool:
        user = user_of(place, query)
        if isinstance(user, ast.Call) and (cast := cast_of(place, user)):
            if isinstance(cast[0], ast.Compare):
                return self.matter_in_value(place, user)
            is_rounded = any(keyword.arg == "fp_downcast_rounding" for keyword in user.keywords)
            return not (is_rounded or self._is_float(place, cast[0], any) or self._is_no_bool(place, user))
        if isinstance(user, ast.Call) and language_function(place, user) == "zeros":
            return self.matter_in_value(place, user)
        target = self._targets.get(query)
        if target is None or target.origin is not Origin.ASSIGNED:
            return True
        return any(self.matter_in_type(*use) for use in self._reads_of(target))

    def _is_no_bool(self, place: Place, node: ast.expr) -> bool:
        """Whether something of its very type goes to a function that does not compile for int1."""
        pending = [(place, node)]
        for place, node in pending:
            user, followed = user_of(place, node), self._moved(place, node) or []
            if self._function(place, user) in _OF_FLOATS:
                return True
            if isinstance(user, ast.Attribute) and user.attr == "dtype":
                call = user_of(place, user)
                followed = [(place, call)] if isinstance(call, ast.Call) and cast_of(place, call) else []
            pending += [one for one in followed if one not in pending]
        return False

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
            return [] if user.attr == "shape" or (user.attr == "dtype" and self._rounds_to(place, user)) else None
        if not isinstance(user, ast.Call):
            return [] if isinstance(user, ast.Compare | ast.Expr) else None
        function = self._function(place, user)
        if cast_of(place, user) or operation_of(place, user) == "store" or function in _OF_FLOATS:
            return []
        if function == "sum":  # of the same value, but unsigned
            return (
                [] if self._passed_on(place, user) == [] and not isinstance(user_of(place, user), ast.Compare) else None
            )
        if function != "where" or user.keywords:
            return None
        if user.args[0] is node or any(_is_float_literal(arm) or self._is_float(place, arm) for arm in user.args[1:]):
            return []
        is_flag = all(arm is node or integer_literal(arm) in (0, 1) for arm in user.args[1:])
        return [(place, user)] if is_flag else None

    def _rounds_to(self, place: Place, dtype: ast.expr) -> bool:
        """Whether floats are rounded to it."""
        call = user_of(place, dtype)
        cast = cast_of(place, call) if isinstance(call, ast.Call) else None
        return cast is not None and self._is_float(place, cast[0], any)

    def _in_arithmetic(self, place: Place, node: ast.expr, user: ast.BinOp | ast.AugAssign) -> list[_Use] | None:
        left, right = (user.left, user.right) if isinstance(user, ast.BinOp) else (user.target, user.value)
        other = right if left is node else left
        if _is_float_literal(other) or self._is_float(place, other):
            return []
        if isinstance(user, ast.BinOp) and self._function(place, user_of(place, user)) in _OF_FLOATS - {"dot"}:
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

    def _is_float(self, place: Place, node: ast.expr, paths: _Paths = all) -> bool:
        """Whether the kernel computes it in floating point, whatever its tensors hold, on `all` paths or on `any`."""
        known = len(self._not_floats)
        found = self._has_floats(place, node, paths, set())
        # What is met twice is taken for a float, as a loop keeps its type. That may have been disproved since.
        return found and (known == len(self._not_floats) or self._is_float(place, node, paths))

    def _has_floats(self, place: Place, node: ast.expr, paths: _Paths, seen: set[ast.expr]) -> bool:
        if len(seen) > _MAX_NAMES or (paths is all and node in self._not_floats):
            return False
        if node in seen:
            return paths is all
        if isinstance(node, ast.BinOp):
            return isinstance(node.op, ast.Div) or any(
                self._has_floats(place, x, paths, seen) for x in (node.left, node.right)
            )
        if isinstance(node, ast.UnaryOp | ast.Subscript):
            return self._has_floats(place, node.operand if isinstance(node, ast.UnaryOp) else node.value, paths, seen)
        if isinstance(node, ast.Call) and (function := self._function(place, node)):
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            arguments += (
                [node.func.value] if isinstance(node.func, ast.Attribute) and is_method_call(place, node) else []
            )
            if function in ("to", "cast", "zeros", "full"):
                named = [
                    name for one in arguments if (name := getattr(one, "attr", "")) not in ("", "dtype", "element_ty")
                ]
                if named:
                    return "float" in named[0]
            keeps = function in _KEEP_FLOATS or function in ("to", "cast")
            return function in _OF_FLOATS or (
                keeps and any(self._has_floats(place, one, paths, seen) for one in arguments)
            )
        origins = self._holders.origins(place, node)
        seen.add(node)
        found = bool(origins) and paths(
            not isinstance(one, Version) and self._has_floats(*one, paths, seen) for one in origins
        )
        if paths is all and not found:
            self._not_floats.add(node)
        return found


def _is_float_literal(node: ast.expr) -> bool:
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    is_call = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "float"
    return is_call or (isinstance(node, ast.Constant) and isinstance(node.value, float))
