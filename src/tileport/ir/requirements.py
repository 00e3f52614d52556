"""What a port requires of a launch. Each requirement is a predicate of the arguments, which the host can test."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, replace

from tileport.ir.atoms import Atom, Constant, Global, Guard, Guards, Op, Param, deep_atoms, is_const, is_op, on_host
from tileport.ir.operators import ROUNDED, Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.values import implied


class Need(enum.Enum):
    """In the order in which they are tested."""

    INTEGER = enum.auto()
    EQUALS = enum.auto()
    AT_LEAST = enum.auto()
    BELOW = enum.auto()
    ALIGNED_BASE = enum.auto()
    NOT_BOOL = enum.auto()
    HOLDS_INDICES = enum.auto()  # integers that compare with a negative number as it is
    NOT_SHORT = enum.auto()  # if they are integers, they have at least 32 bits
    DTYPE = enum.auto()  # one of `dtypes`
    ALIGNED = enum.auto()  # `value` elements are a multiple of 16 bytes
    BLOCK_BYTES = enum.auto()  # `value` elements are at least `bound` bytes
    SPAN_FITS_INT32 = enum.auto()  # the tensor spans fewer than 2**31 steps of `value` elements
    STORAGE_FITS_INT32 = enum.auto()  # the same, counted from the start of its storage


Element = Atom | int  # the pointer argument whose type counts, or a size in bytes


@dataclass(frozen=True)
class Requirement:
    need: Need
    guards: Guards = ()  # it applies where these hold
    element: Element | None = None
    value: Poly = ZERO
    bound: Poly = ZERO
    dtypes: tuple[str, ...] = ()
    unless: "Requirement | None" = None  # another that does as well

    def under(self, guards: Iterable[Guard]) -> "Requirement":
        """Where the guards hold, as far as the host can test them. Leaving one out only makes it stricter."""
        guards = tuple(guards)
        tested = replace(self, guards=host_guards(guards))
        is_optional = any(is_const(guard.condition) and not on_host(guard.condition) for guard in guards)
        return tested.if_given() if is_optional else tested

    def if_given(self) -> "Requirement":
        """For code that may not be compiled, whose arguments may then be None."""
        polys = [self.element.poly] if isinstance(self.element, Atom) else []
        polys += [self.value, self.bound, *([self.unless.value] if self.unless else [])]
        read = (atom for poly in polys for atom in deep_atoms(poly) if isinstance(atom, Param))
        given = (Guard(Op(Ops.IS_NONE, (atom.poly,)).poly, False) for atom in read)
        return replace(self, guards=tuple(dict.fromkeys((*self.guards, *given))))


def host_guards(guards: Guards) -> Guards:
    """Those that a launch check can test."""
    simple = (guard for guard in guards if len(implied(guard)) == 1)
    return tuple(dict.fromkeys(guard for guard in simple if _host_agrees(guard.condition)))


def _host_agrees(condition: Poly) -> bool:
    """At run time a kernel has 32-bit floats, a `~` that negates a bool, and a division that rounds towards zero."""
    if not on_host(condition) or is_const(condition):
        return on_host(condition)
    atom = condition.symbol
    if is_op(atom, Ops.EQ, Ops.NE) and not atom.operands[1] and is_op(remainder := atom.operands[0].symbol, Ops.MOD):
        return all(map(_host_agrees, remainder.operands))  # zero whichever way it rounds
    return not any(
        (is_op(inner, Ops.INVERT, *ROUNDED) and not inner.const)
        or (isinstance(inner, Constant) and isinstance(inner.value, float))
        or (isinstance(inner, Global) and inner.literal is None)
        for inner in deep_atoms(condition)
    )


def implies(old: Requirement, new: Requirement) -> bool:
    """Whether a launch that meets `old` meets `new`."""
    if (old.need, old.element) != (new.need, new.element) or not set(old.guards) <= set(new.guards):
        return False
    if old.unless not in (None, new.unless):
        return False
    if old.need is Need.ALIGNED:
        return new.value.exact_quotient(old.value) is not None
    if old.need is Need.DTYPE:
        return set(old.dtypes) <= set(new.dtypes)
    margin = (old.bound - new.bound).constant
    if old.value != new.value or margin is None:
        return False
    return (
        margin >= 0
        if old.need in (Need.AT_LEAST, Need.BLOCK_BYTES)
        else margin <= 0
        if old.need is Need.BELOW
        else not margin
    )
