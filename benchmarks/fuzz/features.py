"""The families of constructs and arguments that a seed may add to the basic ones."""

import enum
import functools
import importlib.metadata
import random


class Feature(str, enum.Enum):
    NARROW = "narrow"  # short and unsigned data, indices and annotated parameters
    BOOLS = "bools"  # bool tensors, and arithmetic on what is loaded before it is widened
    CASTS = "casts"  # in addresses and masks
    LIMITS = "limits"  # bounds at the ends of int32, and beyond
    HUGE = "huge"  # tensors of 2**31 elements and more
    VIEWS = "views"  # a tensor starts before its pointer, so that a negative index is valid
    TIGHT = "tight"  # a tensor holds no more than the original touches
    RAGGED = "ragged"  # even under a triangular mask, where it then ends within a row
    ALIASES = "aliases"  # two arguments share their memory
    EFFECTS = "effects"  # helpers that write, called in values, masks and offsets
    SPELLINGS = "spellings"  # keywords in any order, `boundary_check` as an int, another name for `tl`
    TUPLES = "tuples"
    DECORATORS = "decorators"  # an autotuner, heuristics
    MODULES = "modules"  # helpers in another file
    HALVING = "halving"  # a block that shrinks in a static loop
    ORDERED = "ordered"  # volatile loads and accesses that acquire or release
    PERIODS = "periods"  # indices that are divided by a size, which a block may divide


# Few at a time: one that is refused or ill defined would hide the others. What is often refused is rarer.
_USUAL_SHARE = 0.2
_SHARES = {
    **dict.fromkeys((Feature.NARROW, Feature.CASTS, Feature.LIMITS), 0.3),
    **{Feature.TIGHT: 0.7, Feature.RAGGED: 0.5, Feature.HUGE: 0.12, Feature.HALVING: 0.04, Feature.ORDERED: 0.04},
    Feature.PERIODS: 0.1,
}


@functools.cache
def has_triton(version: tuple[int, int]) -> bool:
    """Or a later one. The kernels are written for the Triton that will run them."""
    return tuple(map(int, importlib.metadata.version("triton").split(".")[:2])) >= version


def features_of(seed: int) -> frozenset[Feature]:
    rng = random.Random(f"features {seed}")
    return frozenset(feature for feature in Feature if rng.random() < _SHARES.get(feature, _USUAL_SHARE))
