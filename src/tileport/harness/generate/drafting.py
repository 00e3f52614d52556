"""A guess at a launch: scalars, element types, a grid and strides that fit one another and the port's requirements."""

import ast
import contextlib
import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tileport.analysis.roles import Holds, Role, Roles
from tileport.analysis.usage import Reach, ingredients, loaded_from
from tileport.harness.generate.ranges import Range, Ranges
from tileport.ir.atoms import Atom, Defined, Lane, Op, Param, atoms, is_op, lone, only_on_device
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import Need, Requirement

_MOST_DISTINCT = 256
_RARER_DATA = {4: "bfloat16", 7: "int32", 9: "float16", 12: "bfloat16", 15: "int8"}  # by the number of setbacks
INDEX_LIMIT = 6  # indices of what is only read lie below this


@dataclass(frozen=True)
class Style:
    name: str
    floats: tuple[str, ...]  # the first is tried first
    integers: str
    is_ragged: bool = False  # sizes that no block divides, and empty slots
    is_padded: bool = False
    is_minimal: bool = False


STYLES = (
    Style("odd", ("float32",), "int32", is_ragged=True),
    Style("divisible", ("float16", "float32"), "int64"),
    Style("padded", ("bfloat16", "float32"), "int32", is_ragged=True, is_padded=True),
    Style("minimal", ("float32",), "int64", is_minimal=True),
)


@dataclass(frozen=True)
class Scale:
    programs: int
    blocks: tuple[int, ...]
    longest: int  # of the lengths that tensors hold
    tiles: int  # along an axis that several can cover


SCALES = (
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
        roles: Roles,
        requirements: Sequence[Requirement],
        style: Style,
        scale: Scale,
        rng: random.Random,
        setbacks: int,
    ) -> None:
        self.roles, self.style, self.rng, self._setbacks = roles, style, rng, setbacks
        self._requirements, self._scale = requirements, scale
        self.values: dict[str, object] = {}  # a tensor's is Ellipsis, or None where it is left out
        self.dtypes: dict[str, str] = {}
        self.grid = [1, 1, 1]
        self.has_empty_slots = style.is_ragged and setbacks < 3
        self._index_counts: dict[Atom, int] = {}
        self._choose_tensors()
        self._choose_scalars()
        self.values.update(roles.trace.fixed)
        self._meet_requirements()
        self._choose_extents()
        self._meet_requirements()
        self._choose_grid()
        self._choose_strides()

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
        return 1 if self.style.is_minimal else self._scale.longest if self._setbacks % 3 < 2 else 3

    def _loaded(self, atom: Defined) -> Range:
        most = 1
        for tensor in loaded_from(self.roles.trace, atom):
            holds = self.roles.holds.get(tensor)
            if holds in (Holds.DISTINCT_INDICES, Holds.BOUNDARIES):
                most = max(most, self.index_count(tensor) * (self.longest if holds is Holds.BOUNDARIES else 1))
            else:
                most = max(most, self.longest if holds is Holds.LENGTHS else INDEX_LIMIT)
        return 0, most

    def _choose_tensors(self) -> None:
        floats = self.style.floats[min(self._setbacks // 2, len(self.style.floats) - 1)]
        floats = _RARER_DATA.get(self._setbacks, floats)
        conditions = "bool" if self._setbacks % 2 else "int8"
        for tensor, holds in self.roles.holds.items():
            self.values[tensor] = None if tensor in self.roles.optional and self.rng.random() < 0.3 else ...
            by_contents = {Holds.DATA: floats, Holds.CONDITIONS: conditions, Holds.INTEGERS: "int32"}
            self.dtypes[tensor] = by_contents.get(holds, self.style.integers)

    def _choose_scalars(self) -> None:
        rng, is_varied = self.rng, self._setbacks >= 2
        block = rng.choice((16, 32, 64) if self._setbacks >= 6 else self._scale.blocks)
        block = max(block, 16) if self.roles.trace.dots else block
        count = rng.choice([2, 2, 4] if is_varied else [2])
        for parameter, role in self.roles.of.items():
            default = self._default(parameter)
            value: object
            if role is Role.TENSOR:
                continue
            if role is Role.BLOCK:
                value = rng.choice([16, 32]) if self._setbacks % 4 == 2 else block
                value = rng.choice([2, 4, 16, 32, 64, 128]) if self._setbacks % 8 == 5 else value
            elif role is Role.FLAG:
                value = rng.random() < (0.2 if self._setbacks % 3 == 2 else 0.5)
            elif role is Role.CHOICE:
                value = rng.choice(self.roles.choices[parameter])
            elif role is Role.START:
                value = -1 if re.search("ignore|pad_slot|null_", parameter.lower()) else 0
            elif role is Role.DTYPE:
                value = "float32"
            elif role is Role.STRIDE:
                value = 0
            elif default is not ... and default is not None:
                value = default
            elif role is Role.FLOAT:
                value = 1e-5 if "eps" in parameter.lower() else 2 if self._setbacks % 4 == 3 else 0.75
            elif self.style.is_minimal or (is_varied and rng.random() < 0.2):
                value = 1
            else:
                value = 3 if self.style.is_ragged and not parameter.const and not self._setbacks % 2 else count
            self.values[parameter] = value

    def _default(self, parameter: Param) -> object:
        with contextlib.suppress(KeyError, ValueError):
            return ast.literal_eval(self.roles.trace.kernel.function.defaults[parameter.name])
        return ...

    def _choose_extents(self) -> None:
        for extent in self.roles.having(Role.EXTENT):
            block, is_tiled = self.roles.covers[extent]
            size = max(self.ranges().most(block), 1)
            whole = size * (self._scale.tiles if is_tiled and (size <= 64 or self._setbacks % 2) else 1)
            # A compile-time size is often a block too, which must be a power of two.
            is_ragged = self.style.is_ragged and not (extent.const and self._setbacks % 4 == 3)
            short = self.rng.randrange(1, max(size - 4, 2), 2) if is_ragged else 0
            self.values[extent] = 1 if self.style.is_minimal and self._setbacks < 4 else max(whole - short, 1)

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
        for program in (atom for atom in ingredients(polys) if is_op(atom, Ops.PROGRAM_ID)):
            limits = [limit for reach in reaches for limit in self._program_limits(program, reach)]
            is_flat = not any(program in atoms(poly) for poly in polys)  # split by division into several indices
            size = min([*limits, 4]) if limits else 1 if self.style.is_minimal else 4 if is_flat else 3
            if self._setbacks and self.rng.random() < self._setbacks / 12:
                size = self.rng.randint(1, min(size, 2))
            self.grid[self.ranges().most(program.operands[0]) % 3] = size
        while math.prod(self.grid) > self._scale.programs:
            self.grid[max(range(3), key=lambda axis: (self.grid[axis], axis))] -= 1

    def _program_limits(self, program: Op, reach: Reach) -> list[int]:
        ranges, found = self.ranges(), []
        for index, limit in reach.limits:
            step = index.collect(only_on_device).get(program.poly)
            if step is not None and ranges.most(step) > 0 and not any(map(only_on_device, atoms(limit))):
                found.append(max(-(-ranges.most(limit) // ranges.most(step)), 1))
        # In `(batch * H + head) * D`, there are H heads.
        steps = reach.offset.collect(only_on_device)
        if (own := steps.get(program.poly)) is not None:
            others = (step for index, step in steps.items() if index.constant is None and not lone(index, Lane))
            ratios = (step.exact_quotient(own) for step in others if step != own)
            found += [max(ranges.most(ratio), 1) for ratio in ratios if ratio is not None and ratio.constant is None]
        return found

    def _choose_strides(self) -> None:
        """From the inside out, each stride steps over all that the earlier ones reach."""
        pending = set(self.roles.having(Role.STRIDE))
        units = [r for r in self._requirements if r.need is Need.EQUALS and self.ranges().allows(r.guards)]
        for requirement in units:
            if (stride := lone(requirement.value, Param)) in pending:
                self.values[stride] = self.ranges().most(requirement.bound)
                pending.remove(stride)
        reaches = self.open_reaches()
        for reach in reaches:
            strides = [atom for atom in _parameters(reach.offset) if atom in pending]
            for stride in sorted(strides, key=lambda atom: (not _steps_lanes(atom, reach), -atom.position)):
                pending.remove(stride)
                ranges = self.ranges()
                span = max(ranges.most(other.offset) for other in reaches if stride in _parameters(other.offset)) + 1
                self._set_stride(stride, max(span, 1) + (self.rng.choice([1, 3, 19]) if self.style.is_padded else 0))
                self._index_counts.clear()
        for stride in pending:
            self._set_stride(stride, 16)

    def _set_stride(self, stride: Param, least: int) -> None:
        ranges = self.ranges()
        own = [r for r in self._requirements if stride in _parameters(r.value) and ranges.allows(r.guards)]
        for self.values[stride] in range(least, least + 16):
            if all(map(self._is_met, own)):
                return
        self.values[stride] = least + -least % 16


def _parameters(poly: Poly) -> list[Param]:
    return [atom for atom in ingredients([poly]) if isinstance(atom, Param)]


def _steps_lanes(stride: Param, reach: Reach) -> bool:
    return any(stride in atoms(term) and any(atom.axes for atom in atoms(term)) for term in reach.offset.summands())
