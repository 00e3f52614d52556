"""The values and types that a kernel is launched with, as far as its file says."""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tileport.analysis.host.launches import facts_of_each_launch, tuned_values
from tileport.analysis.operators import apply
from tileport.ascend.rewrite.directives import directives
from tileport.errors import InputError
from tileport.ir.atoms import Constant, Global, Guards, Op, Param, lone
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.ir.trace import Trace
from tileport.source.modules import Function

Setting = bool | int | float | str | None

_TYPE = re.compile(r"\*?(?:[iu](?:1|8|16|32|64)|fp(?:16|32|64)|bf16)")
_TORCH_TYPES = {"float16": "fp16", "half": "fp16", "bfloat16": "bf16", "float32": "fp32", "float": "fp32"}
_TORCH_TYPES |= {"float64": "fp64", "int8": "i8", "uint8": "u8", "int16": "i16", "int32": "i32", "int64": "i64"}


@dataclass
class Configuration:
    values: dict[str, Setting] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)  # as Triton's signatures spell them

    def number(self, poly: Poly) -> int | None:
        return poly.substitute(self._value_of).constant

    def excludes(self, guards: Guards) -> bool:
        return any((n := self.number(guard.condition)) is not None and bool(n) != guard.holds for guard in guards)

    def _value_of(self, atom: Symbol) -> Poly | None:
        value = self.values.get(atom) if isinstance(atom, Param) else atom.literal if isinstance(atom, Global) else None
        if isinstance(atom, Op):
            value = self._result_of(atom)
        return Poly.of(int(value)) if isinstance(value, int) else None

    def _result_of(self, atom: Op) -> int | None:
        if atom.name == Ops.IS_NONE:
            name = atom.operands[0].symbol
            return self.values[name] is None if name in self.values else False if name in self.types else None
        first, *rest = map(self.number, atom.operands)
        if first is None:
            return None
        if atom.name == Ops.SELECT:
            return rest[not first]
        if atom.name in (Ops.AND, Ops.OR):
            return rest[0] if bool(first) == (atom.name == Ops.AND) else first
        if not rest:
            return {Ops.NOT: int(not first), Ops.NEXT_POWER_OF_2: 1 << max(first - 1, 0).bit_length()}.get(atom.name)
        if atom.name == Ops.SHL and rest[0] is not None and 0 <= rest[0] < 64:
            return first << rest[0]
        return None if rest[0] is None else apply(atom.name, Poly.of(first), Poly.of(rest[0])).constant


def configurations(trace: Trace) -> list[Configuration]:
    """One for each `# tileport: compile` comment; without any, one for each launch in the file."""
    kernel = trace.kernel.function
    launched = list(_launched(kernel)) or [Configuration(_defaults(kernel))]
    for one, parameter in itertools.product(launched, trace.parameters):
        tuned = [value for value in tuned_values(kernel, parameter.name) if value is not None]
        if tuned:  # an autotuner drops the configurations that do not compile, so the smallest decides
            one.values[parameter.name] = min(tuned)
    stated = [_stated(kernel, text, launched[0]) for text in directives(kernel) if re.match(r"compile\b", text)]
    return [one for position, one in enumerate(stated or launched) if one not in (stated or launched)[:position]]


def _launched(kernel: Function) -> Iterator[Configuration]:
    for facts in facts_of_each_launch(kernel):
        one = Configuration()
        for name, poly in (facts.arguments or {}).items():
            if (constant := lone(poly, Constant)) is not None and isinstance(constant.value, Setting):
                one.values[name] = constant.value
            elif (number := Configuration().number(poly)) is not None:
                one.values[name] = number
            elif (dtype := _TORCH_TYPES.get(facts.dtypes.get(poly, "").rpartition(".")[2])) is not None:
                one.types[name] = f"*{dtype}"
        yield one


def _defaults(kernel: Function) -> dict[str, Setting]:
    constants = {name: node.value for name, node in kernel.defaults.items() if isinstance(node, ast.Constant)}
    return {name: value for name, value in constants.items() if isinstance(value, Setting)}


def _stated(kernel: Function, directive: str, launched: Configuration) -> Configuration:
    one = Configuration(_defaults(kernel) | launched.values, dict(launched.types))
    place = f"{kernel.module.source.locate(kernel.node)}: `# tileport: compile`"
    for setting in directive.replace(",", " ").split()[1:]:
        name, _, text = setting.partition("=")
        if name not in (parameter.arg for parameter in kernel.parameters):
            raise InputError(f"{place} sets {name!r}, which is no parameter of {kernel.name}")
        one.values.pop(name, None)
        one.types.pop(name, None)
        if _TYPE.fullmatch(text):
            one.types[name] = text
            continue
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = ...
        if not isinstance(value, Setting):
            raise InputError(f"{place} needs a literal or a type such as *fp16 for {name}, not {text!r}")
        one.values[name] = value
    return one
