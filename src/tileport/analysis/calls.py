"""A call that is being interpreted: its arguments, by the names in the table of operations, and its result's type."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tileport.analysis.machine import Machine
from tileport.analysis.operators import is_truth
from tileport.ir.atoms import Kind, Shape, is_defined, is_op
from tileport.ir.base_pointer import base_candidates
from tileport.ir.dtypes import FLOAT32, FLOAT64, INT1, SOME_FLOAT, DType, IntType
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Evaluated
from tileport.ir.values import Flow, Items, Num, Reference, TypeOf, Value, is_absent, leaves
from tileport.source.graphs import reachable
from tileport.source.modules import TL, External, Variable
from tileport.source.operations import OPERATIONS, Operation


@dataclass
class Call:
    machine: Machine
    node: ast.Call
    name: str  # the last part of the function's name, or a method's name, with its object as first argument
    positional: list[Value]
    keywords: dict[str, Value]
    nodes: dict[int | str, ast.expr]  # by position or keyword; starred arguments have none

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self.name]

    @property
    def is_method(self) -> bool:
        return isinstance(self.node.func, ast.Attribute) and self.nodes.get(0) is self.node.func.value

    @property
    def arguments(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]

    @cached_property
    def given(self) -> dict[str, Value]:
        return self.bind(self.operation.parameters())

    def operand(self, position: int = 0) -> Value:
        """The argument for a parameter of the operation, however it was passed."""
        return self.given[self.operation.parameters()[position].lstrip("*")]

    def bind(self, parameters: Sequence[str]) -> dict[str, Value]:
        given: dict[str, Value] = {}
        for position, (name, value) in enumerate(zip(parameters, self.positional, strict=False)):
            if name.startswith("*"):
                rest = self.positional[position:]
                given[name[1:]] = Items(tuple(rest)) if rest[1:] else value
                break
            given[name] = value
        return given | self.keywords

    def number(self, value: Value) -> Num:
        keys: list[int | str] = [*range(len(self.positional)), *self.keywords]
        nodes = (self.nodes.get(key) for key, argument in zip(keys, self.arguments, strict=True) if argument is value)
        return self.machine.as_number(value, next(nodes, None))

    def unknown(self, shape: Shape | None = None, **details: object) -> Num:
        return self.machine.opaque(self.node, shape, self.arguments, Flow.MIXED, Kind.OTHER, **details)

    def lanewise(self, **details: object) -> Num:
        return self.machine.lanewise(self.node, self.arguments, **details)

    def record_effect(self, name: str, result: Value) -> None:
        self.machine.trace.effects.append((name, Evaluated(self.node, self.machine.point, result)))
        self.machine.trace.observed += leaves(result)

    def sizes(self, *values: Value) -> tuple[Poly, ...]:
        """Scalars given one by one, or as one tuple."""
        items = values[0].items if len(values) == 1 and isinstance(values[0], Items) else values
        numbers = [self.number(item) for item in items]
        self.machine.trace.observed += numbers
        return tuple(number.poly for number in numbers)

    def result_type(self) -> dict[str, Any]:
        """What the row's type rule says, as details of a definition. With none, the result is data of any type."""
        rule = self.operation.type
        if rule == "any":
            return {}
        if rule in ("float", "int1", "int32"):
            return {"dtype": DType(rule)}
        if rule == "sum" and not is_absent(self.given.get("dtype")):
            return {"dtype": dtype_of(self.given["dtype"])}
        if not isinstance(value := self.operand(), Num):
            return {}
        if value.is_float:
            return {"dtype": value.dtype if rule == "same" or value.dtype in (FLOAT32, FLOAT64) else SOME_FLOAT}
        if rule == "sum" and (is_truth(value) or str(value.dtype).startswith("uint")):
            return {"type": IntType.UNSIGNED}
        if is_truth(value):
            return {"dtype": INT1} if rule == "same" else {}
        if value.const or value.type is IntType.CONSTANT:
            return {}
        keeps_dtype = rule == "same" or value.type is not IntType.DATA
        return {"type": value.type, "dtype": value.dtype if keeps_dtype else None}


Model = Callable[[Call], Value]


def dtype_of(value: Value | None) -> DType | None:
    if isinstance(value, Reference):
        for meaning in value.module.resolve(value.parts):
            if isinstance(meaning, External) and meaning.name.startswith(TL):
                return DType(meaning.name.removeprefix(TL))
            if isinstance(meaning, Variable):
                return None
    if isinstance(value, TypeOf) and isinstance(value.value, Num) and not value.pointee:
        return value.value.dtype if value.value.is_float else None
    return None


def may_hold_pointer(machine: Machine, values: Sequence[Value | None]) -> bool:
    """Also one that was selected, or that went through something opaque, such as a field of an argument."""

    def sources(poly: Poly) -> Iterator[Poly]:
        for atom in (term.symbol for term in poly.summands()):
            if is_op(atom, Ops.WHERE):
                yield from atom.operands[1:]
            elif is_defined(atom, Kind.OTHER) and atom.definition.dtype is None and not atom.const:
                yield from atom.definition.operands

    polys = reachable((leaf.poly for value in values for leaf in leaves(value)), sources)
    return not set(machine.trace.arithmetic).issuperset(atom for poly in polys for atom in base_candidates(poly))
