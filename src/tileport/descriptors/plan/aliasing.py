"""Two arguments may be one tensor. A program then sees its own store wherever the same thread comes back to it."""

from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.ir.atoms import Atom, Kind, atoms, born, is_defined, only_on_device
from tileport.ir.poly import ONE
from tileport.ir.trace import Access, Point, Trace
from tileport.ir.values import leaves, literal
from tileport.source.operations import ATOMICS, OPERATIONS, WRITES


def pattern_of(tile: Tile) -> object:
    """The same for two tiles that could be at one place, if their tensors and strides were the same."""
    indices = (tile.offset + tile.indexed).collect(only_on_device)
    counted = frozenset(frozenset(map(_by_bounds, atoms(index))) for index in indices if index != ONE)
    return tuple(size for size in tile.shape if size != ONE), counted


def comes_back_to(trace: Trace, write: Tile, later: Tile) -> bool:
    """For tiles of one pattern. Triton itself moves accesses past stores in a loop that it pipelines."""
    first, second = write.access, later.access
    shared = [loop.parent.clock for loop in first.point.loops() if loop in second.point.loops() and loop.parent]
    stays_in_place = bool(shared) and born(later.offset + later.indexed) < shared[0]
    is_pipelined = bool(shared) and may_be_pipelined(trace, second.point)
    return (first.clock < second.clock or stays_in_place) and not is_pipelined


def can_precede(first: Access | Point, second: Access | Point) -> bool:
    """In one pass, or from one pass of a loop to the next."""
    first_loops, second_loops = ((one.point if isinstance(one, Access) else one).loops() for one in (first, second))
    return first.clock < second.clock or not set(first_loops).isdisjoint(second_loops)


def publishes(access: Access) -> bool:
    """An atomic releases by default, so a counter or a flag tells other programs that earlier stores are done."""
    if access.operation not in ATOMICS or WRITES not in OPERATIONS[access.operation].effect:
        return False
    if "sem" in access.arguments:
        return literal(access.arguments["sem"]) not in ("relaxed", "acquire")
    return not all(value.is_float for value in leaves(access.arguments.get("value")))


def awaits(access: Access) -> bool:
    """Whether it may learn that another program's stores are done, which later accesses then count on."""
    if access.operation not in ATOMICS:
        return "volatile" in access.arguments and literal(access.arguments["volatile"]) != 0
    if WRITES not in OPERATIONS[access.operation].effect:
        return True
    return not access.is_statement and literal(access.arguments.get("sem")) not in ("relaxed", "release")


def _by_bounds(atom: Atom) -> object:
    """Two loops over one range count alike."""
    return atom.definition.operands if is_defined(atom, Kind.ITERATION) else atom
