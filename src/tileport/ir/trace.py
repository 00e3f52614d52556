"""The result of interpreting a kernel: its accesses, and what every name holds before every statement."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

from tileport.ir.atoms import Atom, Defined, Guard, Guards, Param
from tileport.ir.base_pointer import find_base, origins
from tileport.ir.poly import Poly
from tileport.ir.values import Items, Num, Value, leaves, literal
from tileport.source.files import Located, Location
from tileport.source.modules import Function

Names = dict[str, Value]
Fixed = tuple[tuple[str, bool | int | str | None], ...]  # constexprs, with the only value that each may have
Unsure = dict[str, frozenset[Guard]]  # names that exist only where these guards hold


@dataclass(eq=False)
class Frame:
    """The kernel, or one call of a helper. Each call is interpreted anew, with its own arguments."""

    function: Function
    call: ast.Call | None = None
    site: "Point | None" = None
    guards: Guards = ()  # at the call, which may stand in a conditional expression
    body: "Block" = field(init=False)

    @property
    def start(self) -> "Point":
        """Below its docstring."""
        return self.body.points[ast.get_docstring(self.function.node) is not None]

    def locate(self, node: Located) -> Location:
        return self.function.module.source.locate(node)

    def callers(self) -> Iterator["Frame"]:
        """This frame, then each caller up to the kernel."""
        yield self
        if self.site is not None:
            yield from self.site.frame.callers()


@dataclass(eq=False)
class Block:
    """A function's body, a loop's body, or one arm of a branch, which may have no statements."""

    frame: Frame
    statements: list[ast.stmt]
    parent: "Point | None"  # the statement that holds it, or the call of a helper
    condition: Poly | None = None  # for an arm of a branch
    is_loop: bool = False
    iteration: Defined | None = None  # what counts the passes of a loop
    points: list["Point"] = field(default_factory=list)  # one before each statement, and one at the end
    returns: bool = False  # on every path


@dataclass(eq=False)
class Point:
    """The moment before a statement, or the end of a block."""

    block: Block
    index: int
    clock: int
    names: Names
    guards: Guards
    unsure: Unsure = field(default_factory=dict)
    arms: list[Block] = field(default_factory=list)  # of an `if`

    @property
    def frame(self) -> Frame:
        return self.block.frame

    @property
    def statement(self) -> ast.stmt | None:
        statements = self.block.statements
        return statements[self.index] if self.index < len(statements) else None

    def ancestors(self) -> Iterator["Point"]:
        """This point, then the statements and calls around it, from the inside out."""
        point: Point | None = self
        while point is not None:
            yield point
            point = point.block.parent

    def loops(self) -> list[Block]:
        """The loops around this point, innermost first, those of callers included."""
        return [point.block for point in self.ancestors() if point.block.is_loop]


@dataclass(frozen=True)
class Reach:
    """What it takes for code to run: branches that are taken, and loops that have a pass."""

    guards: Guards
    point: Point

    def implies(self, other: "Reach") -> bool:
        return set(other.guards) <= set(self.guards) and set(other.point.loops()) <= set(self.point.loops())


@dataclass(eq=False)
class Access:
    """One `tl.load`, `tl.store` or `tl.atomic_*`."""

    operation: str
    node: ast.Call
    point: Point
    guards: Guards
    clock: int
    arguments: dict[str, Value]  # by Triton's parameter names
    argument_nodes: dict[str, ast.expr]
    result: Num | None = None

    @property
    def writes(self) -> bool:
        """An atomic that only reads counts too: it has to stay where it is just as much."""
        return self.operation != "load"

    @property
    def checked_axes(self) -> list[object]:
        """Those of `boundary_check`, with Ellipsis for what is not written out."""
        axes = self.arguments.get("boundary_check", Items(()))
        return [literal(axis) for axis in axes.items] if isinstance(axes, Items) else [...]

    @property
    def operands(self) -> list[Num]:
        return [leaf for value in self.arguments.values() for leaf in leaves(value)]

    @property
    def location(self) -> Location:
        return self.point.frame.locate(self.node)

    @property
    def is_statement(self) -> bool:
        statement = self.point.statement
        return isinstance(statement, ast.Expr) and statement.value is self.node


@dataclass(frozen=True)
class Evaluated:
    """An expression or a call, with the value that it had."""

    node: ast.expr
    point: Point
    value: Value


@dataclass(eq=False)
class Trace:
    kernel: Frame
    parameters: list[Param] = field(default_factory=list)
    fixed: list[tuple[str, bool | int | str | None]] = field(default_factory=list)  # constexprs, by `--set`
    accesses: list[Access] = field(default_factory=list)
    helpers: list[Frame] = field(default_factory=list)
    expressions: list[Evaluated] = field(default_factory=list)  # index arithmetic, as the user wrote it
    sums: list[Evaluated] = field(default_factory=list)  # of two tensors, which may join masked loads
    results: list[Evaluated] = field(default_factory=list)  # of helper calls
    dots: list[Point] = field(default_factory=list)
    type_queries: list[Evaluated] = field(default_factory=list)  # the pointer in `pointer.dtype.element_ty`
    none_tests: list[Evaluated] = field(default_factory=list)  # of block pointers
    effects: list[tuple[str, Evaluated]] = field(default_factory=list)  # barriers, prints and the like, by name
    unreachable: list[tuple[Frame, ast.stmt | ast.expr]] = field(default_factory=list)
    settled: list[tuple[Frame, ast.expr, bool]] = field(default_factory=list)  # run-time tests that go one way
    decided: list[tuple[Frame, ast.expr, bool]] = field(default_factory=list)  # and compile-time ones
    stopped_under: list[Guard] = field(default_factory=list)  # where a refusal ended the analysis
    observed: list[Num] = field(default_factory=list)  # values that steer control or escape the analysis
    constrained: list[Num] = field(default_factory=list)  # divisors and assumptions: one wrong lane is undefined
    arithmetic: list[Atom] = field(default_factory=list)  # used in ways that no pointer can be
    taken_as_integers: list[Param] = field(default_factory=list)  # where a cast was assumed to change nothing
    # Sums and products, which are taken not to overflow where they run.
    computed: list[tuple[Num, Reach]] = field(default_factory=list)
    factors: list[Atom] = field(default_factory=list)  # multiplied, divided by, or counted up to
    blocks: list[Poly] = field(default_factory=list)  # the size of each `tl.arange` so far
    subtracted: list[tuple[Poly, Poly]] = field(default_factory=list)  # data, each after what it is taken from
    data_products: list[Poly] = field(default_factory=list)  # which wrap around if the loaded data is short

    follows_types: ClassVar[bool] = True  # a lint proves nothing, and sees more in plain algebra

    @cached_property
    def tensors(self) -> set[Atom]:
        """The arguments that accesses go through."""
        addresses = (leaf.poly for access in self.accesses for leaf in leaves(access.arguments["pointer"]))
        bases = (base for address in addresses if (base := find_base(address, self.arithmetic)) is not None)
        return {tensor for base in bases for tensor in origins(base, self.arithmetic)}

    def model_call(self, call: Any, helper: Function | None = None) -> Value | None:
        """With `model_attribute`, lets a subclass follow what is otherwise refused: see `descriptors`."""
        return None

    def model_attribute(self, owner: Value, name: str) -> Value | None:
        return None

    def mark(self) -> dict[str, int]:
        return {item.name: len(getattr(self, item.name)) for item in fields(self)[1:]}

    def rewind(self, mark: dict[str, int]) -> None:
        """Forget a trial pass over a loop."""
        for name, length in mark.items():
            del getattr(self, name)[length:]
