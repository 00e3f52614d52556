"""Random scalars, conditions, index vectors and bounds, over the names that are in scope."""

import random
from dataclasses import dataclass, field, replace

from benchmarks.fuzz.arguments import Needs
from benchmarks.fuzz.features import Feature

BLOCK = {"m": "BM", "n": "BN", "2": "2", "3": "2"}
SIZE = {"m": "M", "n": "N", "2": "K", "3": "K"}
PROGRAM = {"m": "pid_m", "n": "pid_n"}
_INTEGERS = ("int64", "int64", "uint32", "uint32", "int32", "int32", "int16", "uint16", "int8", "uint8", "uint64")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


@dataclass(frozen=True)
class Place:
    """Pointers and their mask, as code.

    `layout` names the axes: m has BM lanes, n has BN, 2 and 3 have two each, and f is m and n flattened. The mask of a
    block pointer is its `boundary_check`.
    """

    layout: str
    pointer: str
    mask: str | None
    is_block: bool = False
    tensor: str = ""


@dataclass
class Scope:
    scalars: list[str] = field(default_factory=list)  # those that may be assigned again
    counters: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    vectors: dict[str, list[str]] = field(default_factory=lambda: {"m": [], "n": []})
    bases: dict[str, str] = field(default_factory=dict)  # with the tensor of each
    places: list[Place] = field(default_factory=list)
    depth: int = 0
    in_loop: bool = False
    has_optional: bool = False  # whether c_ptr is known not to be None

    def inner(self, is_loop: bool = False) -> "Scope":
        lists = {name: list(getattr(self, name)) for name in ("scalars", "counters", "flags", "places")}
        vectors = {axis: list(names) for axis, names in self.vectors.items()}
        depth, in_loop = self.depth + 1, self.in_loop or is_loop
        return replace(self, **lists, vectors=vectors, bases=dict(self.bases), depth=depth, in_loop=in_loop)


class Expressions:
    def __init__(self, rng: random.Random, features: frozenset[Feature]) -> None:
        self.rng, self.needs = rng, Needs(features)
        # Tidy kernels reach the plain forms, and odd ones the rest.
        self.oddness = rng.choice([0.03, 0.08, 0.15, 0.25, 0.4])

    def pick(self, *choices: str) -> str:
        return self.rng.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def has(self, feature: Feature, probability: float = 1) -> bool:
        return feature in self.needs.features and self.chance(probability)

    def odd(self) -> bool:
        return self.chance(self.oddness)

    def scalar(self, scope: Scope, depth: int = 2) -> str:
        """A small integer, which is seldom negative."""
        if depth and self.has(Feature.LIMITS, 0.06):
            plain = self.scalar(scope, depth - 1)
            return self.pick(f"tl.minimum({plain}, limit)", f"min(limit, {plain})", f"tl.maximum({plain}, least)")
        if depth and self.has(Feature.CASTS, 0.08):
            plain, short = self.scalar(scope, depth - 1), self.pick("int8", "uint8", "int16")
            return self.pick(
                *(
                    f"tl.cast({plain}, tl.int64)",
                    f"tl.cast({plain} + 256, tl.{short})",
                    f"tl.cast({plain}, tl.{short})",
                ),
                *(f"tl.cast({plain} * 0.75, tl.int32)", "tl.load(words_ptr + pid_m).to(tl.int32)"),
                f"tl.cast({plain}, tl.int1).to(tl.int32)",
            )
        if depth and self.has(Feature.NARROW, 0.08):
            return f"tl.load(ids_ptr + {self.pick('pid_m', 'pid_n + 1')})"
        if depth == 0 or not self.chance(self.oddness + 0.2):
            return self.pick("pid_m", "pid_n", "K", "shift", "1", "2", *scope.scalars * 3, *scope.counters * 4)
        a, b = self.scalar(scope, depth - 1), self.scalar(scope, depth - 1)
        index, test = self.pick("pid_m", "pid_n + 1", *scope.counters), self.condition(scope, 0)
        return self.pick(
            *(f"({a} + {b})", f"({a} + {b})", f"({a} - {b})", f"({a} - 1)", f"(K - 1 - {a})", f"({a} * 2)"),
            *(f"({a} // 2)", f"({a} % 3)", f"({a} & 3)", f"({a} >> 1)", f"tl.cdiv({a}, 2)", f"(-{a} + 4)"),
            *(f"tl.minimum({a}, {b})", f"tl.maximum({a}, {b})", f"min({a}, 3)", f"({a} if FLAG else {b})"),
            *(f"tl.where({test}, {a}, {b})", f"({a} + {test})", f"({a} * {b})", f"({a} << 1)", f"({a} | 1)"),
            *(f"(({a} - 2) // 2)", f"(({a} - 2) % 3)", f"max({a} - {b}, 0)", self.mirrored_program()),
            f"tl.load(ids_ptr + {index}).to(tl.int32)",
            f"tl.load(ids_ptr + {index}, mask={test}, other=1).to(tl.int32)",
        )

    def mirrored_program(self) -> str:
        return f"(tl.num_programs(0){' - first' * self.needs.far_by_grid} - 1 - pid_m)"

    def condition(self, scope: Scope, depth: int = 1) -> str:
        if scope.flags and self.chance(0.3):
            return self.pick(*scope.flags, f"(~{scope.flags[-1]})")
        test = f"({self.scalar(scope, depth)} {self.pick(*_COMPARISONS)} {self.scalar(scope, 0)})"
        if depth and self.odd():
            other = self.pick(*[self.condition(scope, 0)] * 4, "FLAG", "True", "False")
            return self.pick(*(f"({test} {operator} {other})" for operator in ("&", "|", "^", "and", "or")))
        return test

    def origin(self, scope: Scope, axis: str) -> str:
        if axis not in PROGRAM:
            return self.pick("0", "0", "pid_n")
        block, step = BLOCK[axis], self.pick(PROGRAM[axis], *scope.counters, *scope.scalars)
        if not self.odd():
            return self.pick(f"{PROGRAM[axis]} * {block}", f"{PROGRAM[axis]} * {block}", f"{step} * {block}", "0")
        scalar = self.scalar(scope)
        return self.pick(
            *(scalar, f"{step} * {block} + {scalar}", f"{step} * {block} - {scalar}", f"{scalar} * 8"),
            *(f"{SIZE[axis]} - 8", f"({step} - 1) * {block}", f"({step} + 1) * {block}"),
        )

    def vector(self, scope: Scope, axis: str) -> str:
        block, size = BLOCK[axis], SIZE[axis]
        if axis not in PROGRAM:
            return "tl.arange(0, 2)"
        if scope.vectors[axis] and self.chance(0.6):
            plain = self.pick(*scope.vectors[axis])
        else:
            plain = f"({self.origin(scope, axis)} + tl.arange(0, {block}))"
        if self.has(Feature.PERIODS, 0.35):
            return self.divided(plain)
        if self.has(Feature.CASTS, 0.12):
            return self.cast(plain)
        if self.has(Feature.LIMITS, 0.04):
            return self.pick(f"tl.minimum({plain}, limit)", f"tl.maximum({plain}, least)")
        if not self.odd():
            return plain
        scalar = self.scalar(scope, 1)
        return self.pick(
            *(f"({plain} + {scalar})", f"({plain} - {scalar})", f"({plain} * 2)", f"({plain} * 2 + 1)"),
            *(f"({plain} % tl.maximum({size}, 1))", f"({plain} // 2)", f"({size} - 1 - {plain})", f"({plain} + 1)"),
            *(f"tl.minimum({plain}, {size})", f"tl.where({plain} < {size}, {plain}, 0)", f"tl.maximum({plain}, 0)"),
            *(f"({plain} * 3)", f"({plain} % 4)", f"({plain} // 4 * 4 + {plain} % 4)", f"tl.arange(2, {block} + 2)"),
            f"tl.load(ids_ptr + {plain}, mask={plain} >= 0, other=0).to(tl.int32)",
        )

    def divided(self, block: str, is_distinct: bool = False) -> str:
        """By a period that its size divides in some launches."""
        self.needs.divides = True
        period = self.pick("N", "M", "(M * 4)", "16", "BN", "(BM * 2)", "(stride_r // 4)")
        split = f"({block} // {period} * {self.pick(f'({period} + 8)', f'({period} * 2)')} + {block} % {period})"
        others = [f"({block} // {period})", f"({block} // {period})", f"({block} % {period})"]
        return split if is_distinct else self.pick(split, f"({block} // {period} % 3)", *others)

    def cast(self, block: str) -> str:
        """To another integer type, which it may not fit."""
        block = self.pick(block, block, block, f"({block} - 4)", f"({block} + 120)", f"({block} + 250)")
        for _ in range(self.rng.choice([1, 1, 2])):
            dtype = f"tl.{self.pick(*_INTEGERS)}"
            block = self.pick(f"{block}.to({dtype})", f"{block}.to({dtype})", f"tl.cast({block}, {dtype})")
        return block

    def picked(self, axis: str) -> str:
        """Loaded indices, in the type that they are stored in."""
        has_codes = self.has(Feature.NARROW, 0.7) or self.has(Feature.VIEWS, 0.7)
        tensor = "codes_ptr" if has_codes else self.pick("slots_ptr", "ids_ptr")
        return f"tl.load({tensor} + {PROGRAM[axis]} * {BLOCK[axis]} + tl.arange(0, {BLOCK[axis]}))"

    def wrapped(self, axis: str) -> str:
        """The program's own indices, kept in bounds with no mask."""
        plain, size = f"({PROGRAM[axis]} * {BLOCK[axis]} + tl.arange(0, {BLOCK[axis]}))", SIZE[axis]
        if self.has(Feature.PERIODS, 0.7):
            return self.divided(f"({plain} % {size})")
        return self.pick(f"({plain} % {size})", f"({plain} % {size})", f"tl.where({plain} < {size}, {plain}, 0)")

    def bounds(self, scope: Scope, vector: str, axis: str) -> list[str]:
        size, scalar = SIZE[axis], self.scalar(scope, 1)
        has_floor = "slots_ptr" in vector or self.chance(0.7 if " - " in vector else 0.15)
        found = [f"({vector} < {size})"] * self.chance(0.75 if axis in PROGRAM and "codes_ptr" not in vector else 0.2)
        found += [f"({vector} >= 0)"] * (has_floor and not self.has(Feature.VIEWS, 0.6))
        if self.has(Feature.LIMITS, 0.4):
            found.append(self._limit(vector, size, scalar))
        if self.has(Feature.CASTS, 0.25):
            found[: self.chance(0.5)] = [self._cast_bound(scope, vector, axis)]
        if self.has(Feature.TIGHT, 0.04):
            found.append(f"(tl.load(mask_ptr + tl.arange(0, {BLOCK[axis]})) != 0)")
        if self.chance(0.03) or self.has(Feature.SPELLINGS, 0.15):
            end = self.pick(f"tl.cdiv({size}, 2)", f"tl.cdiv({size}, 4) * 4", f"tl.where(K > 1, {size}, 5)")
            found.append(f"({vector} < {end}{self.pick('', ' + 1')})")
        if self.odd():
            other = self.vector(scope, axis)
            found.append(
                self.pick(
                    *(f"({vector} <= {size} - {scalar})", f"({vector} > {scalar})", f"({vector} % 2 == 0)"),
                    *(f"({vector} + {scalar} < {size})", f"({vector} * 3 < {size})", f"({vector} != {scalar})"),
                    *(f"~({vector} >= {size})", f"({other} < {size})", f"({vector} < {scalar})", f"({vector} < 6)"),
                    *(f"(({vector} < 2) | ({vector} > 5))", f"({size} - {vector} > 0)", f"({vector} == {scalar})"),
                    *(f"({vector} * 2 >= {scalar})", f"({vector} // 2 < {size})", f"({vector} < {size} / 2)"),
                    f"~(({vector} < {scalar}) | ({vector} >= {size}))",
                    f"(({vector} < {size}) | {self.condition(scope, 0)})",
                    f"(tl.load(mask_ptr + tl.arange(0, {BLOCK[axis]})) != 0)",
                )
            )
        return found

    def _limit(self, vector: str, size: str, scalar: str) -> str:
        """A bound that most launches put as far away as its type allows."""
        below, above, centre = self.pick("<", "<="), self.pick(">", ">="), self.pick(f"{size} - 1", scalar)
        return self.pick(
            *(f"({vector} {below} limit)", f"(limit {above} {vector})", f"({vector} {above} least)"),
            *(f"({centre} - {vector} {below} limit)", f"({vector} - {scalar} {below} limit)"),
            *(f"({vector} {above} {centre} - limit)", f"({vector} + {scalar} {below} limit)"),
            *(f"({vector} {below} tl.minimum({size}, limit))", f"({vector} {below} max({size}, limit))"),
            *(f"({vector} {above} tl.maximum({size} - limit, 0))", f"({vector} - {scalar} {above} least)"),
            *(f"(tl.abs({vector} - {scalar}) {below} limit)", f"({vector} * 2 {below} limit)"),
            *(f"({vector} // 2 {below} limit)", f"({vector} {below} 2147483647)", f"({vector} {above} -limit)"),
            f"~({vector} {above} limit)",
        )

    def _cast_bound(self, scope: Scope, vector: str, axis: str) -> str:
        lanes, compare = f"tl.arange(0, {BLOCK[axis]})", self.pick("==", "==", *_COMPARISONS)
        real = self.pick(f"(tl.load(b_ptr + {lanes}).to(tl.float32) * 0.0625)", f"({vector} * 0.375)")
        loaded = self.pick(f"tl.load(words_ptr + {lanes})", f"tl.load(codes_ptr + {lanes})")
        wide, short = self.pick("", ".to(tl.int64)"), self.pick("int32", "int32", "int8", "uint8", "int16")
        return self.pick(
            *[f"({self.cast(vector)} {self.pick('<', '<', '<=', '>=')} {SIZE[axis]})"] * 2,
            f"({vector} < tl.cast({SIZE[axis]}, tl.{self.pick(*_INTEGERS)}))",
            f"({real}.to(tl.int32) {compare} {self.scalar(scope, 0)})",
            f"({loaded}{wide}.to(tl.{short}) {compare} {self.scalar(scope, 0)})",
            f"({vector} - {self.scalar(scope, 0)}).to(tl.int1)",
        )
