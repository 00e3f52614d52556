"""The interpreter's state, and the constructors that record what it makes."""

import ast
import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import Rule, unsupported
from tileport.ir.atoms import Defined, Definition, Guard, Guards, Kind, Op, Shape
from tileport.ir.dtypes import DType, IntType, promoted
from tileport.ir.poly import Poly
from tileport.ir.trace import Block, Names, Point, Reach, Trace, Unsure
from tileport.ir.values import Choice, Flow, Items, Num, Value, broadcast, implied, leaves, shape_of
from tileport.source.files import Located
from tileport.source.limits import MAX_HELD_NAMES, TOO_MANY_HELD_NAMES
from tileport.source.modules import Function
from tileport.source.nodes import bound_names

# Past these an expression is data to the analysis, whatever it was made of.
MAX_TERMS, MAX_DEGREE, MAX_ATOM_TEXT, MAX_BITS = 48, 8, 1500, 256
# Past these a kernel is refused.
MAX_STEPS, MAX_ACCESSES, MAX_ITEMS = 300_000, 4_000, 10_000


class Machine:
    def __init__(self, trace: Trace, call_helper: Callable[["Machine", Function, ast.Call, Names], Value]) -> None:
        self.trace = trace
        self.call_helper = call_helper
        self.clock = 0
        self._held_names = 0
        self.names: Names = {}
        self.guards: Guards = ()
        self.unsure: Unsure = {}  # shared by points, so replaced and never changed
        self.returned: list[tuple[Guards, Value]] = []
        self.point: Point

    def tick(self) -> int:
        self.clock += 1
        if self.clock > MAX_STEPS:
            raise Refusal(
                unsupported.TOO_COMPLEX, f"its loops and helpers take more than {MAX_STEPS:,} steps to follow"
            )
        return self.clock

    def arrive(self, block: Block, index: int) -> Point:
        self._refuse_past_limits(block, index)
        self.point = Point(block, index, self.tick(), dict(self.names), self.guards, self.unsure)
        return self.point

    def _refuse_past_limits(self, block: Block, index: int) -> None:
        frame = block.frame
        if (excess := frame.function.excess) is not None:
            raise Refusal(unsupported.TOO_COMPLEX, excess, frame.locate(frame.function.node) if frame.call else None)
        if len(self.trace.accesses) > MAX_ACCESSES:
            raise Refusal(unsupported.TOO_COMPLEX, f"it has more than {MAX_ACCESSES:,} accesses")
        self._held_names += len(self.names)
        if self._held_names > MAX_HELD_NAMES:
            raise Refusal(unsupported.TOO_COMPLEX, TOO_MANY_HELD_NAMES)
        assigned = bound_names(block.statements[index - 1]) if index else self.names if block is frame.body else ()
        for value in map(self.names.get, assigned):
            if isinstance(value, Items) and any(itertools.islice(_nested_items(value), MAX_ITEMS, None)):
                raise Refusal(unsupported.TOO_COMPLEX, f"a tuple holds more than {MAX_ITEMS:,} values")

    def note_computed(self, number: Num) -> None:
        self.trace.computed.append((number, Reach(self.guards, self.point)))

    def assign(self, name: str, value: Value) -> None:
        self.names[name] = value
        if name in self.unsure:
            self.unsure = {other: guards for other, guards in self.unsure.items() if other != name}

    def refusal(self, rule: Rule, node: Located, message: str) -> Refusal:
        return Refusal(rule, message, self.point.frame.locate(node))

    @contextlib.contextmanager
    def assuming(self, condition: Poly, holds: bool) -> Iterator[None]:
        before = self.guards
        self.guards += implied(Guard(condition, holds))
        yield
        self.guards = before

    def define(self, kind: Kind, shape: Shape | None, node: ast.expr | None, **details: Any) -> Defined:
        if self.guards != self.point.guards or isinstance(getattr(node, "ctx", None), ast.Store):
            node = None  # not an expression that could be computed before its statement
        if details.get("const"):
            details["type"] = IntType.CONSTANT
        elif details.get("dtype") is not None:
            details.setdefault("type", details["dtype"].int_type)
        return Defined(Definition(self.tick(), kind, shape, self.point, node, **details))

    def opaque(
        self,
        node: ast.expr | None,
        shape: Shape | None,
        inputs: Sequence[Value | None],
        flow: Flow | Mapping[int, int] = Flow.MIXED,
        kind: Kind = Kind.OTHER,
        **details: Any,
    ) -> Num:
        """A value that is known only by its shape and by what it was computed from."""
        numbers = [leaf for value in inputs for leaf in leaves(value)]
        details.setdefault("operands", tuple(number.poly for number in numbers))
        atom = self.define(kind, shape, node, **details)
        dtype = None if kind is Kind.POINTER_CAST else atom.definition.dtype  # which is that of its elements
        return Num(atom.poly, shape, numbers, atom.type, atom.const, dtype, flow)

    def lanewise(self, node: ast.expr | None, inputs: Sequence[Value], **details: Any) -> Num:
        shapes = [shape_of(value) for value in inputs if isinstance(value, Num | Choice)]
        return self.opaque(node, broadcast(*shapes), inputs, Flow.LANEWISE, **details)

    def derive(self, node: ast.expr, result: Poly | Op, inputs: Sequence[Num], dtype: DType | None = None) -> Num:
        """The result of lane-by-lane arithmetic."""
        poly = result if isinstance(result, Poly) else result.poly
        const = all(number.const for number in inputs)
        computed_in = result.type if isinstance(result, Op) else common_type(inputs)
        too_long = isinstance(result, Op) and len(result) > MAX_ATOM_TEXT
        too_large = any(coefficient.bit_length() > MAX_BITS for coefficient in poly.terms.values())
        if too_long or too_large or len(poly.terms) > MAX_TERMS or poly.degree > MAX_DEGREE:
            return self.lanewise(node, inputs, dtype=dtype, const=const, type=computed_in)
        shape = broadcast(*(number.shape for number in inputs))
        return Num(poly, shape, list(inputs), IntType.CONSTANT if const else computed_in, const, dtype)

    def as_number(self, value: Value, node: ast.expr | None = None) -> Num:
        """`node` computes this very value, and not something of which it is an operand: a port may hoist it."""
        if isinstance(value, Num):
            return value
        if isinstance(value, Choice):
            return self.lanewise(node, [value])
        return self.opaque(node, (), [value], const=True)


def _nested_items(value: Value) -> Iterator[Value]:
    pending = [value]
    while pending:
        yield (value := pending.pop())
        pending += value.items if isinstance(value, Items) else ()


def common_type(numbers: Sequence[Num]) -> IntType:
    return promoted(*(IntType.CONSTANT if number.const else number.type for number in numbers))
