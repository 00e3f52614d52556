"""Assumptions that leave out only launches at the very edge. A proof takes them if it fails without, and lists them."""

from collections.abc import Iterator, Sequence

from tileport.prove.terms import TRUE, Term, all_of, at_least, between, equals, negated, number, substitute, subterms
from tileport.prove.trace import Access, Fact, Storage, Trace, corners, room_before, tensors_of

LAST_INDEX = 2**31 - 1  # of an axis: beyond a descriptor's reach
LARGEST_PRODUCT = 2**56
SPARES_LAST_INDEX = "no int32 index of the original is exactly 2**31 - 1"
HAS_SMALL_PRODUCTS = "the original's int64 products of indices, their factors and its loops' ranges are within 2**56"
_ROOM_BEFORE = 2**20
_LARGEST_STRIDE = 2**40
_FAR = 2**31 - 2**21  # a launch check that bounds a span bounds it by this


def may_spare_last_index(port: Trace) -> bool:
    """In a matrix, a row would have to be 2**31 elements long. A vector may well be."""
    descriptors = [access.descriptor for access in port.accesses if access.descriptor]
    ranks = [len(one.extents) for one in descriptors if any(e.at().constant == LAST_INDEX for e in one.extents)]
    return bool(ranks) and min(ranks) > 1


def allowances(original: Trace, port: Trace, conditions: Sequence[Term]) -> dict[str, Term]:
    """Each in words. `conditions` are those of the launch check."""
    found = {}
    addresses = [access.lane(corners(access.shape)[1]).address for access in original.accesses]
    steps = [monomial for address in addresses for monomial in address.polynomial]
    # A bound on a tensor's span bounds an index only if its stride is not 0.
    strides = [atom for one in subterms(conditions) if one.op == "floor" for atom in one.args[1].symbols]
    if any(map(picks_rows, port.accesses)):
        strides += [atom for step in steps if any("memory" in one.heads for one in step) for atom in step]
    for stride in (one for one in strides if one.kind == "argument" and one.low <= 0 <= one.high):
        found[f"`{stride.data[1]}` is not 0"] = negated(equals(stride, 0))
    for factor in (atom for step in steps for atom in step if atom.kind == "argument" and atom.high > _LARGEST_STRIDE):
        found[f"`{factor.data[1]}` is within 2**40"] = between(-_LARGEST_STRIDE, factor, _LARGEST_STRIDE)
    symbols = {one for condition in conditions for one in condition.symbols}
    for name in sorted(one.data[1] for one in symbols if one.kind == "span"):
        if room_before(name) not in symbols:
            words = f"the original reaches under 2**20 elements before `{name}`"
            found[words] = at_least(_ROOM_BEFORE, room_before(name))
    return found


def picks_rows(access: Access) -> bool:
    return any("memory" in offset.heads for offset in access.offsets(corners(access.shape)[0]))


def far_facts(access: Access, storage: Storage) -> Iterator[Fact]:
    """A program or an iteration that is far out comes after one at the limit, which shows how long the tensor is."""
    is_live, address = access.lane(corners(access.shape)[0])
    happens = all_of([access.guard, is_live, tensors_of(address).get(storage.name, negated(TRUE))])
    if not (happens.heads | address.heads).isdisjoint(("node", "memory", "reached", "trips")):
        return
    for test in (one.args[0] for one in subterms([is_live]) if one.op == "ge"):
        for monomial, coefficient in test.polynomial.items():
            if len(monomial) == 1 and (counter := monomial[0]).kind in ("program", "iteration"):
                earlier = {counter: number(-(-_FAR // abs(coefficient)))}
                guard = all_of([at_least(counter, earlier[counter]), substitute(happens, earlier)])
                yield Fact(guard, substitute(storage.holds(address, access.size), earlier))
