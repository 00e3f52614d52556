"""Whether a block size only cuts the work into pieces, so that any other size gives the same results.

Most do not: a chunk's length, a group's, or a size that must cover a whole row. A block passes if the kernel sees it
only in the whole index `tile * BLOCK + tl.arange(0, BLOCK)`, masks that index, and takes enough tiles to reach the end
of the mask. Left to trial: that masked lanes add nothing to a sum, and that the pieces of a sum are rightly joined.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from tileport.analysis.integers import is_condition
from tileport.analysis.masks import conjuncts
from tileport.analysis.signs import as_inequality
from tileport.analysis.tiles import variants
from tileport.descriptors.plan.mixtures import tensors_of
from tileport.ir.atoms import (
    Atom,
    Defined,
    Guard,
    Kind,
    Lane,
    Op,
    Param,
    atoms,
    deep_atoms,
    is_defined,
    is_op,
    lone,
    rewrite,
)
from tileport.ir.operators import COMPARISONS, Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol
from tileport.ir.trace import Access, Point, Trace
from tileport.ir.values import BlockPtr, Flow, Num, leaves, with_inputs
from tileport.source.graphs import reachable
from tileport.source.nodes import child_blocks
from tileport.tune.in_place.grids import Doubt
from tileport.tune.in_place.passes import has_lanes, has_open_branch, takes_an_extreme_of_zeros

_INDEX = Param("<index>", -1, False, "")  # stands for the whole index
_OF_PROGRAMS = (Ops.PROGRAM_ID, Ops.DIV, Ops.MOD, Ops.CDIV, Ops.MIN, Ops.MAX)


@dataclass
class Block:
    name: str
    tile: Poly | None = None  # the number of a program's tile. None for a block that a loop steps by
    limits: list[Poly] = field(default_factory=list)  # at which the whole index ends
    coordinates: list[Op] = field(default_factory=list)  # all else that a program takes from its number


@dataclass(frozen=True)
class _Loop:
    """`range(start, stop, block)`, or `range(cdiv(stop, block))`."""

    counter: Defined
    block: Poly
    origin: Poly  # of the whole index in one pass
    stop: Poly


@dataclass(frozen=True)
class _Place:
    access: Access
    address: Poly
    tests: list[Poly]  # which all hold in each lane that it touches


def read_block(trace: Trace, parameter: Param, masked: Block | None = None) -> Block:
    """`masked` is what was read of the arm with masks, if this is the arm for sizes that it divides. Raises Doubt."""
    return _Reader(trace, parameter, masked).read()


def block_parameters(trace: Trace) -> list[Param]:
    pointers = (variant.pointer for access in trace.accesses for variant in variants(access))
    sizes = [*trace.blocks, *(size for one in pointers if isinstance(one, BlockPtr) for size in one.block)]
    return [parameter for parameter in trace.parameters if parameter.const and parameter.poly in sizes]


class _Reader:
    def __init__(self, trace: Trace, parameter: Param, masked: Block | None) -> None:
        self._trace, self._size, self._block = trace, parameter.poly, masked or Block(parameter.name)
        self._needs_masks = masked is None
        self._places = [place for access in trace.accesses for place in _places(access)]
        self._tests = [number for number in trace.observed if is_condition(number.poly)]
        self._numbers = with_inputs([*(x for access in trace.accesses for x in access.operands), *self._tests])
        definitions = (atom.definition for number in self._numbers if (atom := lone(number.poly, Defined)))
        points: list[Point] = [*(access.point for access in trace.accesses), *(one.point for one in definitions)]
        points += [one.point for one in trace.expressions]
        known = [*(outer.block for point in points for outer in point.ancestors()), *(x.body for x in trace.helpers)]
        self._scopes = reachable(known, lambda scope: (arm for point in scope.points for arm in point.arms))
        loops = (_as_loop(scope.iteration) for scope in self._scopes if scope.iteration)
        self._loops = [loop for loop in loops if loop and loop.block == self._size]
        self._origins = [loop.origin for loop in self._loops]
        self._seen: set[Symbol] = set()

    def read(self) -> Block:
        for name, effect in self._trace.effects:  # a barrier orders one program's accesses, and no others
            raise Doubt(f"line {effect.node.lineno} calls `{name}`")
        if not self._needs_masks and bool(self._loops) != (self._block.tile is None):
            raise Doubt("it cuts other work where it divides the size")
        if self._loops:
            self._check_loops()
        else:
            self._check_tiles()
        for number in self._numbers:
            self._check_lanes(number)
        for place in self._places:
            values = (
                leaf.poly for name in ("value", "other", "cmp") for leaf in leaves(place.access.arguments.get(name))
            )
            self._visit(place.address, *place.tests, *values)
        self._visit(*(number.poly for number in self._tests))
        assumed = (one.poly for number in self._trace.constrained for one in number.inputs if is_condition(one.poly))
        self._visit(*(test for test in assumed if not _says_a_coordinate_is_not_negative(test)))
        self._visit(*(scope.condition for scope in self._scopes if scope.condition is not None))
        self._visit(*(test for scope in self._scopes for point in scope.points for test in _bare_tests(point)))
        counters = filter(None, (scope.iteration for scope in self._scopes))
        self._visit(*(counter.poly for counter in counters if self._is_other_loop(counter)))
        for number in self._numbers:  # what a loop carries may be known by its inputs alone
            if number.carried_by and is_defined(number.poly.symbol, Kind.OTHER):
                self._visit(*(one.poly for one in number.inputs))
        return self._block

    def _is_other_loop(self, counter: Defined | None) -> bool:
        return counter is not None and all(loop.counter != counter for loop in self._loops)

    def _check_tiles(self) -> None:
        writes = [place for place in self._places if place.access.writes]
        for write in (one for one in writes if not self._is_alone_in_its_tensor(one, self._places)):
            raise Doubt(f"line {write.access.location.line} stores to a tensor that is also reached at other places")
        if self._block.tile is not None:
            self._origins = [self._block.tile * self._size]
            if not all(self._lanes(write.address) for write in writes):
                raise Doubt("one of its stores is made once for each tile")
            return
        slacks = (slack for place in writes[:1] for slack in _slacks(place.tests) if self._lanes(slack))
        origins = (-slack.having(lambda atom: atom == self._size.symbol) for slack in slacks)
        tile = next(filter(None, (origin.exact_quotient(self._size) for origin in origins)), None)
        if tile is None or not all(isinstance(atom, Param) or _is_coordinate(atom) for atom in atoms(tile)):
            raise Doubt("neither a loop nor a program's number steps by it, with a mask")
        self._block.tile, self._origins = tile, [tile * self._size]
        limits = [self._limits(place) if self._lanes(place.address) else [] for place in writes]
        self._block.limits = [limit for limit in limits[0] if all(limit in others for others in limits)]
        if not self._block.limits:
            raise Doubt("its stores do not all end at one limit")
        for place in self._places:
            if self._runs_on(place.address) and not self._limits(place):
                raise Doubt(f"the access in line {place.access.location.line} has no mask for it")

    def _check_loops(self) -> None:
        for place in self._places:
            counters = [scope.iteration for scope in place.access.point.loops()]
            around = [loop for loop in self._loops if loop.counter in counters]
            line, limits = place.access.location.line, self._limits(place)
            if around[1:]:
                raise Doubt("two nested loops step by it")
            if around and place.access.writes and not (self._lanes(place.address) and self._is_lanewise(place)):
                raise Doubt(f"what line {line} stores in one pass depends on other lanes or passes")
            if around and any(isinstance(x, Lane) and x.size == self._size for x in deep_atoms(place.address)):
                ends = [end for end in _ends(around[0].stop) if not self._is_causal(around[0], end)]
                limits = limits if self._needs_masks else self._block.limits
                if not limits or not {*ends} <= {end for limit in limits for end in _ends(limit)}:
                    raise Doubt(f"the access in line {line} has no mask that ends where its loop does")
                self._block.limits += [limit for limit in limits if limit not in self._block.limits]
        for loop in self._loops:
            self._visit(loop.counter.definition.operands[0], loop.stop)
            if self._has_open_branch(loop):
                raise Doubt("its loop has a branch that the launch's constants do not decide")
        combining = (number for number in self._numbers if self._size in _mixed_sizes(number))
        if takes_an_extreme_of_zeros(self._trace, self._size, combining, self._numbers):
            raise Doubt("a masked lane's zero goes into a minimum or a maximum")

    def _has_open_branch(self, loop: _Loop) -> bool:
        return has_open_branch(self._trace, loop.counter, loop.block, self._numbers, self._scopes)

    def _is_lanewise(self, write: _Place) -> bool:
        """It stores nothing that its loop carries or sums over the block, and nothing that the loop reads elsewhere."""
        bodies = [scope for scope in write.access.point.loops() if not self._is_other_loop(scope.iteration)]
        for number in with_inputs(write.access.operands):
            if (atom := lone(number.poly, Defined)) is None:
                continue
            point = atom.definition.point
            is_inside, heads_it = bodies[0] in point.loops(), point is bodies[0].parent
            if (number.carried_by and heads_it) or (is_inside and self._size in _mixed_sizes(number)):
                return False
        return self._is_alone_in_its_tensor(write, [x for x in self._places if bodies[0] in x.access.point.loops()])

    def _is_alone_in_its_tensor(self, write: _Place, places: Iterable[_Place]) -> bool:
        """Which of two accesses to one element comes first may depend on the block."""
        tensors = tensors_of(self._trace, write.access.arguments["pointer"])
        others = (tensors_of(self._trace, x.access.arguments["pointer"]) for x in places if x.address != write.address)
        return tensors is not None and all(other is not None and tensors.isdisjoint(other) for other in others)

    def _check_lanes(self, number: Num) -> None:
        if number.shape is None and any(one.shape != () for one in number.inputs):
            raise Doubt("the shape of one of its values is not known")
        if (number.shape or ()).count(self._size) > 1:
            raise Doubt("it is the size of two axes of one value")
        if self._size in _mixed_sizes(number) and (number.flow is Flow.MIXED or not self._loops):
            raise Doubt("the lanes of one block are combined with each other")

    def _visit(self, *polys: Poly) -> None:
        """Raises Doubt unless they are the same for one whole index, wherever the blocks are cut."""
        for poly in map(self._whole, polys):
            for atom in (atom for atom in atoms(poly) if atom not in self._seen):
                self._seen.add(atom)
                self._visit_atom(atom)

    def _visit_atom(self, atom: Atom) -> None:
        if atom == self._size.symbol or any(loop.counter == atom for loop in self._loops):
            raise Doubt("it is used apart from the whole index, as in a table or a count of blocks")
        if isinstance(atom, Lane):
            self._visit(atom.size)
        elif isinstance(atom, Op) and self._block.tile is not None and _is_coordinate(atom):
            self._block.coordinates.append(atom)
        elif is_op(atom, Ops.NUM_PROGRAMS):
            raise Doubt("the kernel asks for the size of its grid")
        elif is_op(atom, *COMPARISONS):
            if not self._goes_one_way(atom):
                self._visit(atom.operands[1] - atom.operands[0])
        elif isinstance(atom, Op):
            self._visit(*atom.operands)
        elif is_defined(atom, Kind.ITERATION) and (loop := _as_loop(atom)):
            ends = (end for end in _ends(loop.stop) if not self._is_causal(loop, end))
            self._visit(atom.definition.operands[0], loop.block, *_flags(loop.stop), *ends)
        elif isinstance(atom, Defined) and atom.definition.kind is not Kind.LOAD:
            self._visit(*atom.definition.operands)
            for guards, value in atom.definition.alternatives:
                self._visit(value, *(guard.condition for guard in guards))

    def _whole(self, poly: Poly) -> Poly:
        """With the whole index in the place of the lanes."""
        poly = _unswizzled(poly)
        results = [_with_index(poly, self._size, origin) for origin in self._origins] if self._lanes(poly) else [poly]
        return min(results, key=lambda result: len(result.terms))

    def _lanes(self, poly: Poly) -> bool:
        return any(isinstance(atom, Lane) and atom.size == self._size for atom in atoms(poly))

    def _limits(self, place: _Place) -> list[Poly]:
        limits = (self._whole(slack) + _INDEX.poly + 1 for slack in _slacks(place.tests) if self._lanes(slack))
        return [limit for limit in limits if not any(atom == _INDEX or atom.axes for atom in atoms(limit))]

    def _runs_on(self, address: Poly) -> bool:
        """Whether it grows with the index, and is not wrapped around or clamped."""
        for atom in atoms(address):
            if isinstance(atom, Op) and not self._is_clamp(atom):
                operands: Iterable[Poly] = atom.operands
            else:
                is_computed = isinstance(atom, Defined) and atom.definition.kind not in (Kind.LOAD, Kind.ITERATION)
                operands = atom.definition.operands if is_computed and isinstance(atom, Defined) else ()
            if any(map(self._runs_on, operands)):
                return True
        return self._lanes(address)

    def _is_clamp(self, atom: Op) -> bool:
        if atom.name is Ops.WHERE:
            is_bounded = any(self._limits(_Place(self._places[0].access, ZERO, conjuncts(atom.operands[0]))))
            return is_bounded and not self._runs_on(atom.operands[2])
        return atom.name in (Ops.MOD, Ops.MIN) and not has_lanes(atom.operands[1], self._size)

    def _goes_one_way(self, test: Op) -> bool:
        """In every tile that stores anything, and in every pass."""
        known = [limit - self._origins[0] - 1 for limit in self._block.limits] if self._block.tile else []
        known += [loop.counter.poly - loop.counter.definition.operands[0] for loop in self._loops]
        return any(_is_at_least(slack, one) for slack in _either_way(test) for one in known)

    def _is_causal(self, loop: _Loop, end: Poly) -> bool:
        """Whether the loop ends behind the last row of the tile, and a comparison with the rows masks what follows."""
        inside = (one for one in self._trace.expressions if loop.counter in (x.iteration for x in one.point.loops()))
        wheres = (x.poly.symbol for one in inside for x in leaves(one.value) if x in self._numbers)
        tests = [lone(test, Op) for one in wheres if is_op(one, Ops.WHERE) for test in conjuncts(one.operands[0])]
        for slack in (slack for test in filter(None, tests) for slack in _either_way(test)):
            row = _with_index(slack, loop.block, loop.origin) + _INDEX.poly
            lanes = [atom for atom in atoms(row) if atom.axes]
            lane = lanes[0] if len(lanes) == 1 and row.contains(lanes[0].poly) else None
            if isinstance(lane, Lane) and _is_at_least(end, row - lane.poly + lane.size):
                return not self._has_open_branch(loop)
        return False


def _places(access: Access) -> Iterator[_Place]:
    for variant in variants(access):
        pointer, tests = variant.pointer, [guard.condition for guard in variant.choices]
        if isinstance(pointer, BlockPtr) and ... not in access.checked_axes:
            address = pointer.base.poly
            for axis, (size, origin) in enumerate(zip(pointer.block, pointer.offsets, strict=True)):
                index = origin + Lane(len(pointer.block) - 1 - axis, size).poly
                address += index * pointer.strides[axis]
                tests += [Op(Ops.LT, (index, pointer.shape[axis])).poly] * (axis in access.checked_axes)
        elif isinstance(pointer, Num) and isinstance(variant.mask, Num | None):
            address, tests = pointer.poly, tests + (conjuncts(variant.mask.poly) if variant.mask else [])
        else:
            raise Doubt(f"the address in line {access.location.line} is not understood")
        yield _Place(access, _unswizzled(address), [*map(_unswizzled, tests)])


def _bare_tests(point: Point) -> Iterator[Poly]:
    """The numbers that a statement takes for truths, as in `a if odd else b`. Comparisons are known already."""
    statement = point.statement
    for node in ast.walk(statement) if statement and not child_blocks(statement) else ():
        if isinstance(node, ast.IfExp) and isinstance(node.test, ast.Name):
            yield from (leaf.poly for leaf in leaves(point.names.get(node.test.id)))
        elif isinstance(node, ast.IfExp) and not isinstance(node.test, ast.Compare | ast.BoolOp | ast.UnaryOp):
            raise Doubt(f"line {node.lineno} chooses by a number that is no comparison")


def _as_loop(counter: Defined) -> _Loop | None:
    if counter.definition.kind is not Kind.ITERATION:
        return None
    start, stop, step = counter.definition.operands
    if lone(step, Param):
        return _Loop(counter, step, counter.poly, stop)
    if (start, step) == (ZERO, ONE) and is_op(count := stop.symbol, Ops.CDIV, Ops.DIV):
        size, block = count.operands
        if count.name is Ops.CDIV or size.contains(block - 1):
            return _Loop(counter, block, counter.poly * block, size if count.name is Ops.CDIV else size - block + 1)
    return None


def _flags(stop: Poly) -> list[Poly]:
    """Its factors that are 1 or 0, by which a loop is skipped."""
    wheres = (atom for atom in atoms(stop) if is_op(atom, Ops.WHERE) and atom.operands[1:] == (ONE, ZERO))
    return [atom.poly for atom in wheres if stop.exact_quotient(atom.poly)][:1]


def _ends(stop: Poly) -> list[Poly]:
    """A loop that runs stops at the least of these."""
    for flag in _flags(stop):
        return _ends(stop.divmod(flag)[0])
    return [end for one in least.operands for end in _ends(one)] if is_op(least := stop.symbol, Ops.MIN) else [stop]


def _with_index(poly: Poly, size: Poly, origin: Poly) -> Poly:
    return poly.substitute(lambda atom: _INDEX.poly - origin if isinstance(atom, Lane) and atom.size == size else None)


def _slacks(tests: Iterable[Poly]) -> list[Poly]:
    """For each comparison by order, what it says is not negative."""
    slacks = (as_inequality(Guard(test, True), of_integers=True) for test in tests)
    return [slack for slack in slacks if slack is not None]


def _either_way(test: Op) -> list[Poly]:
    return [either for slack in _slacks([_unswizzled(test.poly)]) for either in (slack, -slack - 1)]


def _is_at_least(a: Poly, b: Poly) -> bool:
    return (gap := (a - b).constant) is not None and gap >= 0


def _mixed_sizes(number: Num) -> list[Poly]:
    """Those of the axes along which it combines the lanes of its inputs."""
    shapes = [one.shape or () for one in number.inputs]
    if isinstance(number.flow, Mapping):
        return [size for axis, size in enumerate(reversed(shapes[0])) if axis not in number.flow]
    if number.flow is Flow.DOT:
        return [*shapes[0][-1:]]
    return [size for shape in shapes for size in shape] if number.flow is Flow.MIXED else []


def _says_a_coordinate_is_not_negative(test: Poly) -> bool:
    """Such as `tl.assume(pid_m >= 0)`, which holds for any block."""
    terms = [term for slack in _slacks([_unswizzled(test)]) for term in slack.summands()]
    return bool(terms) and all(min(one.terms.values()) > 0 and any(map(_is_coordinate, atoms(one))) for one in terms)


def _is_coordinate(atom: Atom) -> bool:
    """Computed from the program's number and the arguments alone."""
    inside = list(deep_atoms(atom.poly))
    is_pure = all(isinstance(one, Param) or is_op(one, *_OF_PROGRAMS) for one in inside)
    return is_pure and any(is_op(one, Ops.PROGRAM_ID) for one in inside)


def _unswizzled(poly: Poly) -> Poly:
    """With what `tl.swizzle2d` computes in the place of its results."""

    def value(atom: Symbol) -> Poly | None:
        choices = atom.definition.alternatives if is_defined(atom, Kind.JOIN) and not atom.axes else []
        return choices[0][1] if len(choices) == 1 else None

    return rewrite(poly, value)
