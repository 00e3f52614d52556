"""`--set NAME=VALUE`: constexprs that are fixed for a port, and the values that would avoid a refusal."""

import ast
import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from tileport.analysis.constexprs import Fixable
from tileport.diagnostics.messages import Diagnostic
from tileport.errors import InputError
from tileport.ir.atoms import Constant, Guards, Param, is_op, lone
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Fixed

_VALUES = "True, False, None, an integer or a string"


def parse_settings(texts: Iterable[str]) -> dict[str, object]:
    values: dict[str, object] = {}
    for text in texts:
        name, _, written = (part.strip() for part in text.partition("="))
        if not name or not written:
            raise InputError(f"--set takes NAME=VALUE, not {text!r}")
        try:
            value = ast.literal_eval(written)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # A bare word is not taken for a string: `false` would then be true.
            raise InputError(f"--set {name}: {written!r} is not {_VALUES} in quotes, as in \"{name}='relu'\"") from None
        if repr(values.setdefault(name, _checked(name, value))) != repr(value):
            raise InputError(f"--set {name}: it is given two values")
    return values


def _checked(name: str, value: object) -> bool | int | str | None:
    if value is None or type(value) is bool or type(value) is str or (type(value) is int and value.bit_length() <= 64):
        return value
    raise InputError(f"--set {name}: its value must be {_VALUES}, and an integer must fit 64 bits")


def fixed_from(values: Mapping[str, object]) -> Fixed:
    return tuple(sorted((name, _checked(name, value)) for name, value in values.items()))


def require_constexprs(fixed: Fixed, kernels: Collection[Mapping[str, Fixable]]) -> None:
    """Each value must apply to at least one of the kernels."""
    for name, value in fixed:
        kinds = [parameters[name] for parameters in kernels if name in parameters]
        if not kinds:
            known = {one for parameters in kernels for one, kind in parameters.items() if kind is Fixable.ANY}
            close = "".join(f"; try {one}" for one in difflib.get_close_matches(name.upper(), known, n=1))
            raise InputError(f"--set {name}: no kernel has such a parameter{close}")
        if not any(kind.allows(value) for kind in kinds):
            only = ", and can only be set to None" * (Fixable.NONE in kinds)
            raise InputError(f"--set {name}: that parameter is not a tl.constexpr{only}")


def with_advice(refusal: Diagnostic, guards: Guards) -> Diagnostic:
    """If constexprs decide whether the refused code runs."""
    ways = dict.fromkeys(way for guard in guards for way in _ways(guard.condition, not guard.holds))
    advice = " or ".join(f"`{way}`" for way in ways)
    return replace(refusal, message=f"{refusal.message}; {advice} leaves this arm out") if ways else refusal


def _ways(condition: Poly, outcome: bool) -> list[str]:
    """Each is enough to give the condition that outcome."""
    atom = condition.symbol
    if is_op(atom, Ops.NOT):
        return _ways(atom.operands[0], not outcome)
    if is_op(atom, Ops.AND, Ops.OR):
        first, second = (_ways(operand, outcome) for operand in atom.operands)
        if outcome == (atom.name is Ops.OR):
            return first + second
        return [f"{first[0]} {second[0]}"] if first and second else []
    if is_op(atom, Ops.IS_NONE):
        parameter = lone(atom.operands[0], Param)
        return [f"--set {parameter.name}=None"] if parameter and outcome else []
    if is_op(atom, Ops.LT) and not atom.operands[0]:
        return [] if outcome else _setting(atom.operands[1], "0")
    if is_op(atom, Ops.EQ, Ops.NE):
        name, other = sorted(atom.operands, key=lambda operand: lone(operand, Param) is None)
        value = word.value if (word := lone(other, Constant)) else other.constant
        if isinstance(value, int | str):
            written = f'"{value!r}"' if isinstance(value, str) else str(value)
            return _setting(name, written if outcome == (atom.name is Ops.EQ) else f"<not {value!r}>")
    return _setting(condition, str(outcome))


def _setting(poly: Poly, value: str) -> list[str]:
    parameter = lone(poly, Param)
    return [f"--set {parameter.name}={value}"] if parameter and parameter.const else []
