"""What is known about a kernel's arguments in one way of launching it."""

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tileport.analysis.host.multiples import Factor, Multiple, known_factor, stated_by
from tileport.analysis.operators import apply
from tileport.analysis.signs import as_inequality
from tileport.ir.atoms import Global, Guard, Guards, Op, Param, is_op, rewrite
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly, Symbol
from tileport.ir.values import implied
from tileport.source.modules import Module, Variable

Known = tuple[Guards, Guard]  # a condition that holds wherever the guards do
_POWERS: dict[type[ast.AST], Callable[[Any, Any], int]] = {ast.Pow: operator.pow, ast.LShift: operator.lshift}
_FOLDS = {**_POWERS, ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_TORCH_NAMES = {"half": "float16", "float": "float32", "double": "float64", "int": "int32", "long": "int64"}


@dataclass(frozen=True, eq=False)
class Facts:
    known: list[Known] = field(default_factory=list)
    arguments: dict[str, Poly] | None = None  # in the host's terms; None if `known` is in the kernel's own
    dtypes: dict[Poly, str] = field(default_factory=dict)  # by tensor
    # A generated check names every tensor. People state a row's size once, for tensors that share a type.
    is_complete: bool = False
    _spelled: dict[Poly, Poly] = field(default_factory=dict)
    _translated: dict[Guards, set[Guard]] = field(default_factory=dict)
    _multiples: dict[Guards, list[Multiple]] = field(default_factory=dict)

    def translate(self, poly: Poly) -> Poly:
        def given(atom: Symbol) -> Poly | None:
            if self.arguments is None or not isinstance(atom, Param):
                return None
            return self.arguments.get(atom.name, symbol(f"argument {atom.name}"))

        if poly not in self._spelled:
            self._spelled[poly] = canonical(rewrite(poly, given))
        return self._spelled[poly]

    def dtype_of(self, pointer: Poly) -> str | None:
        """As `triton.language` names it, but for bool."""
        tensor = self.translate(pointer)
        dtype = self.dtypes.get(tensor.symbol.operands[0] if is_op(tensor.symbol, Ops.DESCRIPTOR) else tensor)
        return dtype and triton_name(dtype)

    def factor(self, count: Poly, tensor: Poly, blocks: Sequence[Poly], guards: Guards) -> Factor:
        """What divides `count` elements of a tensor. `blocks` are sizes that Triton makes sure fill 16 bytes."""
        tensor = self.translate(tensor)
        usable = [m for m in self.multiples(guards) if not self.is_complete or m.tensor in (None, tensor)]
        return known_factor(self.translate(count), usable, [self.translate(block) for block in blocks])

    def multiples(self, guards: Guards) -> list[Multiple]:
        if guards not in self._multiples:
            self._multiples[guards] = [multiple for guard in self._holding(guards) for multiple in stated_by(guard)]
        return self._multiples[guards]

    def lower_bounds(self, guards: Guards) -> list[Poly]:
        """Polynomials that are not negative, in the host's terms."""
        return [slack for guard in self._holding(guards, raw=True) if (slack := as_inequality(guard)) is not None]

    def holds(self, condition: Poly, guards: Guards) -> bool:
        return implied(Guard(self.translate(condition), True))[0] in self._holding(guards)

    def excludes(self, guards: Guards) -> bool:
        """Whether this launch never reaches a place with these guards."""
        conditions = ((self.translate(guard.condition).constant, guard.holds) for guard in guards)
        return any(value is not None and bool(value) != holds for value, holds in conditions)

    @cached_property
    def _canonical(self) -> list[tuple[set[Guard], Guard, Guard]]:
        return [(_canonical_guards(where), _canonical_guard(guard), guard) for where, guard in self.known]

    def _holding(self, guards: Guards, raw: bool = False) -> list[Guard]:
        if (here := self._translated.get(guards)) is None:
            translated = tuple(Guard(self.translate(guard.condition), guard.holds) for guard in guards)
            here = self._translated[guards] = _canonical_guards(translated)
        found = [original if raw else guard for where, guard, original in self._canonical if where <= here]
        return found if raw else [*found, *here]


def triton_name(dtype: str) -> str:
    return _TORCH_NAMES.get(dtype, dtype)


def symbol(text: str) -> Poly:
    """A value of the host that is known only by how it is written."""
    return Param(text, -1, False, "").poly


def canonical(poly: Poly) -> Poly:
    """One spelling for what the host and a kernel write differently."""

    def respell(atom: Symbol) -> Poly | None:
        if isinstance(atom, Global):
            module, text = atom.variable.module, atom.variable.name
            number = constant_of(module, ast.parse(text, mode="eval").body) if atom.literal is None else atom.literal
            return symbol(text) if number is None else Poly.of(number)
        if not isinstance(atom, Op):
            return None
        name, operands = atom.name, tuple(map(canonical, atom.operands))
        if name == Ops.CDIV:
            return apply(Ops.DIV, operands[0] + operands[1] - 1, operands[1])
        if name in (Ops.EQ, Ops.NE):
            difference = max(operands[0] - operands[1], operands[1] - operands[0], key=repr)
            return _negated(apply(Ops.EQ, difference, ZERO), name == Ops.NE)
        if name in (Ops.LT, Ops.LE):
            return _negated(
                apply(Ops.LT, (operands[0] - operands[1]) * (1 if name == Ops.LT else -1), ZERO), name == Ops.LE
            )
        if name == Ops.NOT:
            return _negated(operands[0], True)
        if name in (Ops.DIV, Ops.MOD, Ops.MIN, Ops.MAX):
            return apply(name, operands[0], operands[1])
        return Op(Ops.SELECT if name is Ops.WHERE else name, operands).poly

    return poly.substitute(respell)


def _negated(condition: Poly, negate: bool) -> Poly:
    if not negate:
        return condition
    if condition.constant is not None:
        return Poly.of(int(not condition.constant))
    return condition.symbol.operands[0] if is_op(condition.symbol, Ops.NOT) else Op(Ops.NOT, (condition,)).poly


def _canonical_guard(guard: Guard) -> Guard:
    return implied(Guard(canonical(guard.condition), guard.holds))[0]


def _canonical_guards(guards: Guards) -> set[Guard]:
    return {_canonical_guard(inner) for guard in guards for inner in implied(guard) if len(implied(inner)) == 1}


def constant_of(module: Module, node: ast.expr | None, depth: int = 0) -> int | None:
    """An integer that is written out, or computed from such: `2**31 - 1`, or a global `tl.constexpr(64)`."""
    if node is None or depth > 8:
        return None
    if isinstance(node, ast.Constant):
        return int(node.value) if isinstance(node.value, int) else None
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("constexpr") and node.args:
        return constant_of(module, node.args[0], depth + 1)
    if isinstance(node, ast.BinOp) and type(node.op) in _FOLDS:
        a, b = (constant_of(module, side, depth + 1) for side in (node.left, node.right))
        is_small = a is not None and b is not None and abs(a) < 2**64 and (0 <= b < 64 or type(node.op) not in _POWERS)
        return _FOLDS[type(node.op)](a, b) if is_small else None
    meanings = module.resolve_node(node)
    if len(meanings) == 1 and isinstance(variable := meanings[0], Variable):
        return constant_of(variable.module, variable.value, depth + 1)
    return None
