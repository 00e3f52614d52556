"""Masks with a lower bound, which triton-ascend 3.2.0 drops."""

from tileport.analysis.masks import read_mask
from tileport.analysis.tiles import prover_for, variants
from tileport.ascend.analysis.conditions import split
from tileport.ir.atoms import Lane, axes
from tileport.ir.poly import Poly
from tileport.ir.trace import Access
from tileport.ir.values import Num


def lower_bound(access: Access) -> tuple[Lane, Poly] | None:
    """A lane of the address that the mask bounds from below, and the slack of that bound, unless it always holds."""
    for variant in variants(access):
        if isinstance(variant.mask, Num) and isinstance(variant.pointer, Num):
            for bound in (bound for part in split(variant.mask.poly) for bound in read_mask(part).bounds):
                moves_address = bound.lane.axis in axes(variant.pointer.poly)
                if not bound.is_upper and moves_address and not prover_for(variant).nonnegative(bound.limit):
                    return bound.lane, bound.lane.poly + bound.limit
    return None
