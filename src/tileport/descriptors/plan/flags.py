"""An access on one side of a constexpr flag, where the values that the flag chooses between are known."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tileport.descriptors.plan.model import AccessPlan
from tileport.ir.atoms import Guard, Guards, alternatives, deep_atoms, is_const, on_host, rewrite
from tileport.ir.base_pointer import find_base
from tileport.ir.poly import Poly, Symbol
from tileport.ir.trace import Trace
from tileport.ir.values import implied


def open_flags(polys: Iterable[Poly], guards: Guards) -> Iterator[Guard]:
    """The conditions that choose between values in these, that the host can test and that the guards leave open."""
    pending, seen = list(polys), set()
    while pending:
        for atom in (atom for atom in deep_atoms(pending.pop(0)) if atom not in seen):
            seen.add(atom)
            for where, value in alternatives(atom):
                pending.append(value)
                for guard in where:
                    is_open = guard not in guards and guard.negated() not in guards and len(implied(guard)) == 1
                    if is_open and is_const(guard.condition) and on_host(guard.condition):
                        yield guard


def assuming(access: AccessPlan, flag: Guard) -> AccessPlan:
    variant = replace(access.tile.variant, choices=(*access.tile.variant.choices, flag))
    return replace(access, tile=replace(access.tile, variant=variant))


def chosen(poly: Poly, guards: Guards, seen: frozenset[Symbol] = frozenset()) -> Poly:
    """With each choice made that a compile-time guard decides."""

    def choose(atom: Symbol) -> Poly | None:
        value = None if atom in seen else _only_alternative(atom, guards)
        return None if value is None else chosen(value, guards, seen | {atom})

    return rewrite(poly, choose)


def with_chosen_base(trace: Trace, access: AccessPlan) -> AccessPlan:
    """After `if USE_H: h += offset`, an access under `USE_H` starts from the argument `h`."""
    seen = {access.tile.base}
    while (value := _only_alternative(access.tile.base, access.tile.variant.guards)) is not None:
        tile, base = access.tile, find_base(value, trace.arithmetic)
        if base is None or base in seen:
            break
        seen.add(base)
        moved = replace(tile, base=base, offset=tile.offset + value - base.poly)
        access = replace(access, tile=moved, base=access.base - tile.base.poly + value)
    return access


def _only_alternative(atom: Symbol, guards: Guards) -> Poly | None:
    choices = alternatives(atom)
    ruled_out = {guard.negated() for guard in guards if is_const(guard.condition)} if choices else set()
    left = [value for where, value in choices if not ruled_out.intersection(where)]
    return left[0] if len(left) == 1 < len(choices) else None
