"""What the workers hand to the prover: each kernel's IR, and its arguments as terms of the launch's."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tileport.prove.terms import TRUE, Term, apply, limits, number, symbol
from tileport.prove.trace import address_of

Numbers = dict[str, int]  # of one launch: each integer, and each tensor's offset in its storage


@dataclass(frozen=True)
class Parameter:
    """One of the original's, with what a proof fixes of it."""

    name: str
    kind: Literal["tensor", "integer", "float", "constant"]
    type: str  # as Triton spells it: `*fp16`, `i32`, `u1`
    words: str  # its dtype, or its value
    sample: Any = None  # as a recording holds it
    size: int = 0  # of a tensor's element
    is_widened: bool = False  # an int64, where the launch had an int32

    @property
    def term(self) -> Term:
        if self.kind == "tensor":
            return address_of(self.name) * self.size
        if self.kind == "float":
            return apply(("argument", self.name), "f64")
        if self.kind == "constant":
            return number(self.sample)
        bits = int(self.type[1:])
        return symbol("argument", self.name, *((0, 2**bits - 1) if self.type[0] == "u" else limits(bits)))


@dataclass(frozen=True)
class HostDescriptor:
    base: Term
    extents: tuple[Term, ...]
    strides: tuple[Term, ...]
    pads_with_nan: bool


@dataclass
class Form:
    """A kernel, compiled for some types and constexprs."""

    ir: str
    arguments: list[Term | HostDescriptor]  # for its parameters that are no constexpr
    triton: str = ""


@dataclass
class Case:
    """The port, for the launches that meet a condition. Its wrapper may set constexprs by the arguments."""

    form: Form | None  # None: it does not compile
    requirements: list[Term] = field(default_factory=list)  # of its launch check
    condition: Term = TRUE
    is_guarded: bool = False  # it tests its launches, so its descriptors' own rules need not be assumed
    assumptions: list[str] = field(default_factory=list)
    failure: str = ""
