"""A guess at a launch: scalars, element types, a grid and strides that fit one another and the port's requirements."""

import math
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass

from tileport.analysis.roles import Holds, Role
from tileport.analysis.usage import Reach, ingredients, loaded_from
from tileport.harness.generate.ranges import Range, Ranges
from tileport.harness.generate.scalars import choose_scalars
from tileport.harness.generate.styles import Style
from tileport.harness.generate.subject import Subject
from tileport.ir.atoms import Atom, Defined, Lane, Op, Param, atoms, is_op, lone, on_host, only_on_device
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import Need, Requirement

_MOST_DISTINCT = 256
_RARER_DATA = {4: "bfloat16", 7: "int32", 9: "float16", 12: "bfloat16", 15: "int8"}  # by the number of setbacks
_NEAR, _FAR = 6, 300  # indices of what is only read lie below one of these


@dataclass(frozen=True)
class Scale:
    programs: int
    blocks: tuple[int, ...]
    longest: int  # of the lengths that tensors hold
    tiles: int  # the most along one axis


SCALES = (
    Scale(18, (16, 16, 32), 70, 3),
    Scale(9, (4,), 11, 3),
    Scale(12, (16, 16, 32), 45, 2),
    Scale(4, (16,), 21, 2),
    Scale(2, (8,), 11, 2),
    Scale(2, (4,), 5, 1),
    Scale(1, (4,), 3, 1),
)


class Draft:
    """`setbacks` counts the drafts that have failed. The more there are, the plainer and the more varied it gets."""

    def __init__(
        self,
        subject: Subject,
        style: Style,
        scale: Scale,
        rng: random.Random,
        setbacks: int,
        config: Mapping[str, object],
    ) -> None:
        self.subject, self.roles, self.style, self.rng, self._setbacks = subject, subject.roles, style, rng, setbacks
        self._requirements, self._scale = subject.requirements, scale
        self.values: dict[str, object] = {}  # a tensor's is Ellipsis, or None where it is left out
        self.dtypes: dict[str, str] = {}
        self.grid = [1, 1, 1]
        self.has_empty_slots = style.is_ragged and setbacks < 3
        self.index_limit = _FAR if style.is_far else _NEAR
        self.cuts_tiles_off = False  # the grid is too small for its extents
        self._index_counts: dict[Atom, int] = {}
        self._choose_tensors()
        self.values |= choose_scalars(subject, style, scale.blocks, rng, setbacks)
        self._given = {
            **(subject.defaults if style.defaults == "left out" else {}),
            **config,
            **dict(self.roles.trace.fixed),
        }
        self.values |= self._given
        self._meet_requirements()
        self._choose_extents()
        if style.landmark:
            self._go_to_landmarks()
        self._meet_requirements()
        self.settle({})

    def settle(self, values: Mapping[str, object]) -> None:
        """Takes these values, and chooses the grid and the strides to suit."""
        self.values |= {stride: 0 for stride in self.roles.having(Role.STRIDE) if stride not in self._given} | dict(
            values
        )
        self.grid = [1, 1, 1]
        self._choose_grid()
        self._choose_strides()
        self._cover_the_grid()

    def ranges(self) -> Ranges:
        return Ranges(self.values, self.grid, self._loaded)

    def open_reaches(self) -> list[Reach]:
        ranges = self.ranges()
        return [reach for reach in self.roles.reaches if ranges.allows(reach.guards)]

    def elements(self, tensor: Atom) -> int:
        """How many the tensor is likely to need."""
        ranges = self.ranges()
        return max([0, *(ranges.most(reach.offset) for reach in self.open_reaches() if tensor in reach.tensors)]) + 1

    def index_count(self, tensor: Atom) -> int:
        if tensor not in self._index_counts:
            self._index_counts[tensor] = 1  # its address may depend on what it holds
            self._index_counts[tensor] = min(self.elements(tensor), _MOST_DISTINCT)
        return self._index_counts[tensor]

    @property
    def longest(self) -> int:
        """Of the lengths that tensors hold."""
        if self.style.sizes == "one" or self._setbacks % 3 == 2:
            return 1 if self.style.sizes == "one" else 3
        return self._scale.longest * (4 if self.style.blocks == "wide" else 1)

    def _loaded(self, atom: Defined) -> Range:
        most = 1
        for tensor in loaded_from(self.roles.trace, atom):
            holds = self.roles.holds.get(tensor)
            if holds in (Holds.DISTINCT_INDICES, Holds.BOUNDARIES):
                most = max(most, self.index_count(tensor) * (self.longest if holds is Holds.BOUNDARIES else 1))
            else:
                most = max(most, self.longest if holds is Holds.LENGTHS else self.index_limit)
            most += self.index_limit * (holds is Holds.DISTINCT_INDICES and self.style.is_far)
        return 0, most

    def _choose_tensors(self) -> None:
        floats = _RARER_DATA.get(self._setbacks, self.style.floats if self._setbacks < 2 else "float32")
        read = {tensor for reach in self.roles.reaches if not reach.access.writes for tensor in reach.tensors}
        is_moved = self.style.values == "extreme" and not self._setbacks  # a kernel that only moves data takes any
        conditions = "bool" if self._setbacks % 2 else "int8"
        inputs = [tensor for tensor, holds in self.roles.holds.items() if holds is Holds.DATA and tensor in read][1:]
        # The operands of a dot must agree, and those mostly come first.
        others = dict.fromkeys(inputs[-1:] if self._setbacks else inputs, self.style.inputs)
        for tensor, holds in self.roles.holds.items():
            self.values[tensor] = None if tensor in self.roles.optional and self.rng.random() < 0.3 else ...
            data = "int32" if is_moved else self.style.outputs if self.style.outputs and tensor not in read else floats
            by_contents = {Holds.DATA: data, Holds.CONDITIONS: conditions, Holds.INTEGERS: "int32"}
            self.dtypes[tensor] = others.get(tensor) or by_contents.get(holds, self.style.integers)

    def _choose_extents(self) -> None:
        style, tiles = self.style, min(self._scale.tiles, self.style.tiles)
        for extent in (extent for extent in self.roles.having(Role.EXTENT) if extent not in self._given):
            block, is_tiled = self.roles.covers[extent]
            size = max(self.ranges().most(block), 1)
            is_small = size <= 64 or self._setbacks % 2 or style.blocks in ("wide", "declared")
            whole = size * (tiles if is_tiled and is_small else 1)
            # A compile-time size is often a block too, which must be a power of two.
            is_ragged = style.is_ragged and not (extent.const and self._setbacks % 4 == 3)
            short = self.rng.randrange(1, max(size - 4, 2), 2) if is_ragged else 0
            edges = {"half": size // 2, "under": 1, "over": size - 1 if whole > size else size // 2 - 1}
            short = edges.get(style.sizes, short) * is_ragged
            self.values[extent] = 1 if style.sizes == "one" and self._setbacks < 4 else max(whole - short, 1)
        if style.sizes == "empty" and (sizes := self.subject.emptiable):
            self.values[sizes[-1 if style.is_varied else 0]] = 0

    def _go_to_landmarks(self) -> None:
        """All sizes at once, and after a setback one of them."""
        landmarks = [item for item in self.subject.landmarks.items() if item[0] not in self._given]
        for size, marks in self.rng.sample(landmarks, 1) if self._setbacks and landmarks else landmarks:
            mark = marks[-1] if self.style.landmark == "last" else self.rng.choice(marks[:-1] or marks)
            whole = 1 << (mark - 1).bit_length()
            self.values[size] = whole if self.roles.of[size] is Role.BLOCK else mark
            cover, is_tiled = self.roles.covers.get(size, (size.poly, True))
            if not is_tiled and (block := lone(cover, Param)) and block not in self._given:
                self.values[block] = max(whole, self.ranges().most(cover))

    def _cover_the_grid(self) -> None:
        """A size that the original ignores is as large as the port's accesses need, as its caller's would be."""

        def room(index: Poly, limit: Poly) -> int:
            values = {theirs: self.values.get(ours, 0) for theirs, ours in self.subject.port_names.items()}
            ranges = Ranges(values, self.grid, lambda _: (0, self.longest * _MOST_DISTINCT))
            size = Poly.total(term for term in limit.summands() if term.constant is None)  # `rows - 1` is a mistake
            return ranges.most(size) - ranges.most(index) - 1

        for size, limits in self.subject.spare.items():
            for index, limit in limits if size not in self._given else ():
                first, before = self.values[size], room(index, limit)
                if not isinstance(first, int):
                    break
                self.values[size] = first + 1
                gain = room(index, limit) - before
                is_first = (index, limit) == limits[0]
                self.values[size] = max(first - before // gain, 1 if is_first else first) if gain > 0 else first

    def _meet_requirements(self) -> None:
        for requirement in (*self._requirements, *self._requirements):  # meeting one may undo another
            if not self.ranges().allows(requirement.guards) or self.values.get(str(requirement.element), 0) is None:
                continue
            if requirement.need is Need.DTYPE and self.dtypes.get(name := str(requirement.element)):
                allowed = [dtype for dtype in (self.dtypes[name], "float32", "int32") if dtype in requirement.dtypes]
                self.dtypes[name] = (allowed or requirement.dtypes)[0]
            elif not any(self.roles.of.get(atom) is Role.STRIDE for atom in _parameters(requirement.value)):
                self._adjust(requirement)

    def _adjust(self, requirement: Requirement) -> None:
        """Raise one argument as little as it takes, trying the sizes before the counts."""
        roles = self.roles.of
        adjustable = (Role.EXTENT, Role.BLOCK, Role.COUNT, Role.START)
        candidates = [atom for atom in _parameters(requirement.value) if roles[atom] in adjustable]
        candidates = [atom for atom in candidates if atom not in self._given]
        for parameter in sorted(candidates, key=lambda atom: (adjustable.index(roles[atom]), -atom.position)):
            first = self.values[parameter]
            first = first if isinstance(first, int) else 1
            steps = [first << n for n in range(5)] if roles[parameter] is Role.BLOCK else range(first, first + 33)
            for self.values[parameter] in (*steps, 1, first):
                if self._is_met(requirement):
                    return

    def _is_met(self, requirement: Requirement) -> bool:
        ranges = self.ranges()
        value, bound, element = ranges.most(requirement.value), ranges.most(requirement.bound), requirement.element
        bits = re.search(r"\d+", self.dtypes.get(str(element), ""))
        size = element if isinstance(element, int) else int(bits.group()) // 8 if bits else 1
        tests = {Need.ALIGNED: value * size % 16 == 0, Need.BLOCK_BYTES: value * size >= bound}
        return {**tests, Need.EQUALS: value == bound, Need.AT_LEAST: value >= bound}.get(requirement.need, True)

    def _choose_grid(self) -> None:
        """Part of a sound grid is sound too, so each axis takes the least that any access allows."""
        reaches = self.open_reaches()
        polys = [poly for reach in reaches for poly in (reach.offset, *(index for index, _ in reach.limits))]
        wanted = [1, 1, 1]  # to reach the last tile
        for program in (atom for atom in ingredients(polys) if is_op(atom, Ops.PROGRAM_ID)):
            limits = [limit for reach in reaches for limit in self._program_limits(program, reach)]
            axis = self.ranges().most(program.operands[0]) % 3
            if limits:
                size = wanted[axis] = min([*limits, 8 if self.style.is_varied else 4])
            elif self.style.sizes == "one":
                size = 1
            elif any(program in atoms(poly) for poly in polys):
                size = self.rng.choice([3, 3, 4, 5]) if self.style.is_varied else 3
            elif self.style.is_varied and any(is_op(atom, Ops.NUM_PROGRAMS) for atom in ingredients(polys)):
                size = 1 if self.style.tiles > 2 else 2  # so that a persistent loop makes several passes
            else:  # split by division into several indices
                counts = [atom for atom in ingredients(polys) if is_op(atom, Ops.CDIV) and on_host(atom.poly)]
                tiles = math.prod(self.ranges().most(count.poly) for count in counts)
                size = tiles if self.style.is_varied and tiles > 1 else 4
            if self._setbacks and self.rng.random() < self._setbacks / 12:
                size = self.rng.randint(1, min(size, 2))
            self.grid[axis] = size
        while math.prod(self.grid) > self._scale.programs:
            spare = [size > max(least, 2) for size, least in zip(self.grid, wanted, strict=True)]
            self.grid[max(range(3), key=lambda axis: (spare[axis], self.grid[axis], axis))] -= 1
        self.cuts_tiles_off = math.prod(wanted) > self._scale.programs

    def _program_limits(self, program: Op, reach: Reach) -> list[int]:
        ranges, found = self.ranges(), []
        for index, limit in reach.limits:
            step = index.collect(only_on_device).get(program.poly)
            if step is None or ranges.most(step) <= 0:
                continue
            if any(map(only_on_device, atoms(limit))):
                is_length = any(loaded_from(self.roles.trace, atom) for atom in atoms(limit))
                if self.style.is_varied and is_length and ranges.most(step) > 1:
                    found.append(-(-self.longest // ranges.most(step)))
            else:
                # A kernel that tests the program's own number expects more programs than it needs.
                is_tested = self.style.is_varied and index == program.poly
                found.append(max(-(-ranges.most(limit) // ranges.most(step)), 1) + is_tested)
        # In `(batch * H + head) * D`, there are H heads.
        steps = reach.offset.collect(only_on_device)
        if (own := steps.get(program.poly)) is not None:
            others = (step for index, step in steps.items() if index.constant is None and not lone(index, Lane))
            ratios = (step.exact_quotient(own) for step in others if step != own)
            found += [max(ranges.most(ratio), 1) for ratio in ratios if ratio is not None and ratio.constant is None]
        return found

    def _choose_strides(self) -> None:
        """From the inside out, each stride steps over all that the earlier ones reach."""
        pending = {stride for stride in self.roles.having(Role.STRIDE) if stride not in self._given}
        needs = [r for r in self._requirements if r.need is Need.EQUALS and self.ranges().allows(r.guards)]
        units = {one: self.ranges().most(r.bound) for r in needs if (one := lone(r.value, Param)) and one in pending}
        steps = (
            self.rng.sample(list(units), self.rng.choice([1, len(units)])) if self.style.is_stepped and units else []
        )
        self.values.update({stride: value + (stride in steps) for stride, value in units.items()})
        pending -= units.keys()
        reaches = self.open_reaches()
        for reach in reaches:
            strides = [atom for atom in _parameters(reach.offset) if atom in pending]
            for stride in sorted(strides, key=lambda atom: (not _steps_lanes(atom, reach), -atom.position)):
                pending.remove(stride)
                ranges = self.ranges()
                span = max(ranges.most(other.offset) for other in reaches if stride in _parameters(other.offset)) + 1
                self._set_stride(stride, max(span, 1) + (self.rng.choice([1, 3, 19]) if self.style.is_padded else 0))
                self._index_counts.clear()
        for stride in sorted(pending, key=lambda atom: atom.position):
            self._set_stride(stride, 16)

    def _set_stride(self, stride: Param, least: int) -> None:
        ranges = self.ranges()
        own = [r for r in self._requirements if stride in _parameters(r.value) and ranges.allows(r.guards)]
        taken = [self.values[other] for other in self.roles.having(Role.STRIDE) if self.style.is_padded]
        for self.values[stride] in range(least, least + 16 * (len(taken) + 1)):
            if self.values[stride] not in taken and all(map(self._is_met, own)):
                return
        self.values[stride] = least + -least % 16


def _parameters(poly: Poly) -> list[Param]:
    return [atom for atom in ingredients([poly]) if isinstance(atom, Param)]


def _steps_lanes(stride: Param, reach: Reach) -> bool:
    return any(stride in atoms(term) and any(atom.axes for atom in atoms(term)) for term in reach.offset.summands())
