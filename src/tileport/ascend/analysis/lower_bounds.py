"""Accesses that start before their tensor, and the masks that triton-ascend 3.2.0 drops."""

from tileport.analysis.masks import read_mask
from tileport.analysis.operators import apply
from tileport.analysis.tiles import Variant, prover_for, variants
from tileport.ascend.analysis.conditions import split
from tileport.ir.atoms import (
    Atom,
    Global,
    Guards,
    Kind,
    Lane,
    Op,
    Param,
    alternatives,
    atoms,
    axes,
    is_defined,
    is_op,
    on_host,
)
from tileport.ir.base_pointer import find_base
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.ir.trace import Access, Trace
from tileport.ir.values import BlockPtr, Num

_TYPICAL_CONSTANT, _TYPICAL_SIZE = 16, 4096
_Known = dict[Symbol, int | None]


def lower_bound(access: Access) -> tuple[Lane, Poly] | None:
    """A lane of the address that is bounded from below, and the slack of that bound, unless it always holds."""
    for variant in variants(access):
        pointer = variant.pointer
        if isinstance(pointer, BlockPtr):
            for position, origin in enumerate(pointer.offsets):
                if position in access.checked_axes and _may_be_negative(variant, origin):
                    lane = Lane(len(pointer.block) - 1 - position, pointer.block[position])
                    return lane, lane.poly + origin
        elif isinstance(variant.mask, Num) and isinstance(pointer, Num):
            for bound in (bound for part in split(variant.mask.poly) for bound in read_mask(part).bounds):
                moves_address = bound.lane.axis in axes(pointer.poly)
                if not bound.is_upper and moves_address and not prover_for(variant).nonnegative(bound.limit):
                    return bound.lane, bound.lane.poly + bound.limit
    return None


def hides_negative_offset(access: Access) -> bool:
    """Whether a mask's lower bound is all that keeps the access from going below some start."""
    pointers = ((variant, variant.pointer) for variant in variants(access))
    return lower_bound(access) is not None and any(
        _may_be_negative(variant, pointer.poly) for variant, pointer in pointers if isinstance(pointer, Num)
    )


def starts_before_tensor(trace: Trace, access: Access) -> bool:
    """Whether the first lane of the first program is below its tensor, and is moved all the same."""
    for variant in variants(access):
        pointer, mask = variant.pointer, variant.mask
        if isinstance(pointer, BlockPtr):  # the compiler checks only its far boundary
            offsets = list(pointer.offsets)
        elif isinstance(pointer, Num) and pointer.shape and (base := find_base(pointer.poly, trace.arithmetic)):
            offsets = [pointer.poly - base.poly]
        else:
            continue
        is_dropped = isinstance(mask, Num) and not keeps_mask(mask)
        if not _holds_at_first(variant.guards) or (isinstance(mask, Num) and not (is_dropped or _at_first(mask.poly))):
            continue
        for offset in (offset for offset in offsets if (_at_first(offset) or 0) < 0):
            # Which of two sizes is the larger is a guess, unless a mask shows that the author expected it.
            if is_dropped or all((_at_first(part) or 0) <= 0 or part.constant for part in offset.summands()):
                return True
    return False


def _holds_at_first(guards: Guards, known: _Known | None = None) -> bool:
    """A flag of the launch may go either way."""
    decided = (g for g in guards if not on_host(g.condition) or is_op(g.condition.symbol, Ops.LT, Ops.LE))
    return all(
        (value := _at_first(guard.condition, known)) is not None and bool(value) == guard.holds for guard in decided
    )


def keeps_mask(mask: Num, seen: frozenset[Num] = frozenset()) -> bool:
    """It keeps a conjunction of scalars and of `arange + scalar` under `<`, `<=`, `>=` or `==` a scalar.

    For any other it moves the whole tile, and selects afterwards. `n > i` is one too, but reads here as `i < n`.
    """
    atom = mask.poly.symbol
    if not mask.shape or mask in seen:
        return True
    if len(mask.inputs) == 2 and is_op(atom, Ops.LT, Ops.LE, Ops.EQ):
        left, right = mask.inputs
        return (_is_range(left) and not right.shape) or (atom.name != Ops.LT and _is_range(right) and not left.shape)
    is_plain = len(mask.inputs) == 1 and (not is_op(atom, Ops.NOT, Ops.INVERT) or atom == mask.inputs[0].poly.symbol)
    is_joined = is_op(atom, Ops.BIT_AND, Ops.AND) or is_defined(atom, Kind.JOIN)
    return (is_plain or is_joined) and all(keeps_mask(part, seen | {mask}) for part in mask.inputs)


def _is_range(number: Num) -> bool:
    """One `tl.arange`, to which scalars are only added."""
    varying = [atom for atom in atoms(number.poly) if atom.axes]
    if len(varying) != 1 or not isinstance(varying[0], Lane) or number.poly.divmod(varying[0].poly)[0].constant != 1:
        return False
    tensors = [part for part in number.inputs if part.shape]
    is_sum = len(number.inputs) != 2 or number.poly == Poly.total(part.poly for part in number.inputs)
    return not tensors or bool(number.carried_by) or (is_sum and len(tensors) == 1 and _is_range(tensors[0]))


def _may_be_negative(variant: Variant, offset: Poly) -> bool:
    """Something is taken away. Loaded values are taken not to be negative."""
    is_reduced = any(coefficient < 0 for coefficient in offset.terms.values()) or (_at_first(offset) or 0) < 0
    data = [atom for atom in atoms(offset) if not atom.on_host and not is_defined(atom, Kind.ITERATION)]
    return is_reduced and not prover_for(variant).nonnegative(offset, trusting=data)


def _at_first(poly: Poly, known: _Known | None = None) -> int | None:
    """In the first lane of the first program, at typical sizes, with each loop at its lowest. None if data decides."""

    values = {} if known is None else known

    def settled(atom: Symbol) -> Poly | None:
        if atom not in values:
            values[atom] = None  # a loop may lead back here
            values[atom] = value_of(atom)
        return None if (value := values[atom]) is None else Poly.of(value)

    def value_of(atom: Symbol) -> int | None:
        assert isinstance(atom, Atom)
        if isinstance(atom, Lane) or is_op(atom, Ops.PROGRAM_ID):
            return 0
        if isinstance(atom, Global) and atom.literal is not None:
            return atom.literal
        if isinstance(atom, Param | Global) or is_op(atom, Ops.NUM_PROGRAMS):
            return _TYPICAL_CONSTANT if atom.const else _TYPICAL_SIZE
        if is_defined(atom, Kind.ITERATION):
            start, stop, step = (_at_first(operand, values) for operand in atom.definition.operands)
            if start is None or not step or (stop is None and step < 0):
                return None
            passes = range(start, start + 1 if stop is None else stop, step)
            return min(passes[0], passes[-1]) if passes else None
        if is_defined(atom, Kind.JOIN) or is_op(atom, Ops.SELECT):
            options = (value for guards, value in alternatives(atom) if _holds_at_first(guards, values))
            return next((n for option in options if (n := _at_first(option, values)) is not None), None)
        if isinstance(atom, Op) and len(atom.operands) == 2:
            left, right = (_at_first(operand, values) for operand in atom.operands)
            name = {Ops.AND: Ops.BIT_AND, Ops.OR: Ops.BIT_OR}.get(atom.name, atom.name)
            return None if left is None or right is None else apply(name, Poly.of(left), Poly.of(right)).constant
        return None

    return poly.substitute(settled).constant
