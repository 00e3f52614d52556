"""Random scalars, index vectors, masks and addresses, over the names that are in scope."""

import copy
import random
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Place:
    """Pointers and their mask, as code. `layout` names the axes: m has BM lanes, n has BN, and 2 has two."""

    layout: str
    pointer: str
    mask: str | None
    is_block: bool = False


@dataclass
class Scope:
    scalars: list[str] = field(default_factory=list)  # those that may be assigned again
    counters: list[str] = field(default_factory=list)
    vectors: dict[str, list[str]] = field(default_factory=lambda: {"m": [], "n": []})
    bases: list[str] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    depth: int = 0
    in_loop: bool = False

    def inner(self, is_loop: bool = False) -> "Scope":
        scope = copy.deepcopy(self)
        scope.depth, scope.in_loop = self.depth + 1, self.in_loop or is_loop
        return scope


BLOCK, SIZE, PROGRAM = {"m": "BM", "n": "BN"}, {"m": "M", "n": "N"}, {"m": "pid_m", "n": "pid_n"}


def spread(vector: str, axis: str, layout: str) -> str:
    if len(layout) < 2:
        return f"({vector})"
    return f"({vector})[{', '.join(':' if other == axis else 'None' for other in layout)}]"


class Expressions:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.oddness = rng.choice([0.08, 0.15, 0.25, 0.4])  # tidy kernels reach the plain forms, and odd ones the rest

    def pick(self, *choices: str) -> str:
        return self.rng.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def odd(self) -> bool:
        return self.chance(self.oddness)

    def scalar(self, scope: Scope, depth: int = 2) -> str:
        """A small integer, which is seldom negative."""
        if depth == 0 or not self.chance(self.oddness + 0.2):
            return self.pick("pid_m", "pid_n", "K", "shift", "1", "2", *scope.scalars * 3, *scope.counters * 4)
        a, b = self.scalar(scope, depth - 1), self.scalar(scope, depth - 1)
        return self.pick(
            *(f"({a} + {b})", f"({a} + {b})", f"({a} - {b})", f"({a} - 1)", f"(K - 1 - {a})", f"({a} * 2)"),
            *(f"({a} // 2)", f"({a} % 3)", f"({a} & 3)", f"({a} >> 1)", f"tl.cdiv({a}, 2)", f"(-{a} + 4)"),
            *(f"tl.minimum({a}, {b})", f"tl.maximum({a}, {b})", f"min({a}, 3)", f"({a} if FLAG else {b})"),
            *(f"tl.where({self.condition(scope, 0)}, {a}, {b})", f"({a} + {self.condition(scope, 0)})"),
            f"tl.load(ids_ptr + {self.pick('pid_m', 'pid_n + 1', *scope.counters)}).to(tl.int32)",
        )

    def condition(self, scope: Scope, depth: int = 1) -> str:
        test = f"({self.scalar(scope, depth)} {self.pick('<', '<=', '>', '>=', '==', '!=')} {self.scalar(scope, 0)})"
        if depth and self.odd():
            other = self.condition(scope, 0)
            return self.pick(f"({test} & {other})", f"({test} | {other})", f"({test} and {other})")
        return test

    def origin(self, scope: Scope, axis: str) -> str:
        block, step = BLOCK[axis], self.pick(PROGRAM[axis], *scope.counters, *scope.scalars)
        if not self.odd():
            return self.pick(f"{PROGRAM[axis]} * {block}", f"{step} * {block}", "0")
        scalar = self.scalar(scope)
        return self.pick(
            scalar, f"{step} * {block} + {scalar}", f"{step} * {block} - {scalar}", f"{scalar} * 8", f"{SIZE[axis]} - 8"
        )

    def vector(self, scope: Scope, axis: str) -> str:
        if scope.vectors[axis] and self.chance(0.6):
            plain = self.pick(*scope.vectors[axis])
        else:
            plain = f"({self.origin(scope, axis)} + tl.arange(0, {BLOCK[axis]}))"
        if not self.odd():
            return plain
        size, scalar = SIZE[axis], self.scalar(scope, 1)
        return self.pick(
            *(f"({plain} + {scalar})", f"({plain} - {scalar})", f"({plain} * 2)", f"({plain} * 2 + 1)"),
            *(f"({plain} % tl.maximum({size}, 1))", f"({plain} // 2)", f"({size} - 1 - {plain})", f"({plain} + 1)"),
            *(f"tl.minimum({plain}, {size})", f"tl.where({plain} < {size}, {plain}, 0)", f"tl.maximum({plain}, 0)"),
            f"tl.load(ids_ptr + {plain}, mask={plain} >= 0, other=0).to(tl.int32)",
        )

    def bounds(self, scope: Scope, vector: str, axis: str) -> list[str]:
        size, scalar = SIZE[axis], self.scalar(scope, 1)
        has_floor = "slots_ptr" in vector or self.chance(0.35)  # ports assume that a negative slot is masked off
        found = [f"({vector} < {size})"] * self.chance(0.7) + [f"({vector} >= 0)"] * has_floor
        if self.odd():
            other = self.vector(scope, axis)
            found.append(
                self.pick(
                    *(f"({vector} <= {size} - {scalar})", f"({vector} > {scalar})", f"({vector} % 2 == 0)"),
                    *(f"({vector} + {scalar} < {size})", f"({vector} * 3 < {size})", f"({vector} != {scalar})"),
                    *(f"~({vector} >= {size})", f"({other} < {size})", f"({vector} < {scalar})", f"({vector} < 6)"),
                    *(f"(({vector} < 2) | ({vector} > 5))", f"({size} - {vector} > 0)", f"({vector} == {scalar})"),
                )
            )
        return found

    def tile(self, scope: Scope, base: str, layout: str, vectors: dict[str, str], strides: dict[str, str]) -> Place:
        terms, tests = [], []
        for axis, vector in vectors.items():
            index = spread(vector, axis, layout)
            terms.append(index + ".to(tl.int64)" * self.chance(0.08) + f" * {strides[axis]}" * (strides[axis] != "1"))
            if axis != "2":
                tests += [spread(test, axis, layout) for test in self.bounds(scope, vector, axis)]
        if {"m", "n"} <= set(layout) and self.chance(self.oddness / 2):
            rows, columns = (spread(vectors[axis], axis, layout) for axis in "mn")
            tests.append(
                self.pick(f"({rows} >= {columns})", f"({rows} + {columns} < N)", f"({rows} * BN + {columns} < N * 4)")
            )
        tests += [self.condition(scope)] * self.chance(self.oddness / 2)
        self.rng.shuffle(terms)
        offsets = " + ".join(terms)
        pointer = base if not terms else self.pick(f"{base} + {offsets}", f"{base} + ({offsets})")
        return Place(layout, f"({pointer})", " & ".join(tests) or None)

    def base(self, scope: Scope) -> str:
        base = self.pick("a_ptr", "b_ptr", *scope.bases * 2)
        while self.chance(0.45):
            stride = self.pick("stride_p", "stride_r", "stride_r", *["1", "8", "BN", "stride_c"] * self.odd())
            base += f" + {self.scalar(scope)} * {stride}"
        return base + " + stride_p" * self.chance(0.2)

    def source(self, scope: Scope) -> Place:
        """Somewhere to load from."""
        layout = self.pick("mn", "mn", "mn", "nm", "n", "n", "m", "", "2mn")
        base = self.base(scope) + " + pid_n" * (layout == "m")  # or the row stride would be required to be 1
        if layout in ("mn", "nm", "n", "m") and self.chance(0.2):
            return self.block_pointer(scope, base, layout, [self.origin(scope, axis) for axis in layout])
        vectors = {axis: "tl.arange(0, 2)" if axis == "2" else self.vector(scope, axis) for axis in layout}
        if "m" in layout and self.chance(self.oddness / 2):
            vectors["m"] = "tl.load(slots_ptr + tl.arange(0, BM))"
        strides = {"2": "stride_p", "m": "stride_r", "n": self.pick("1", "1", "stride_c")}
        if self.chance(self.oddness / 2):
            strides["m"] = self.pick("0", "1", "BN", "N", "16", "stride_p", "(stride_r * 2)", "(stride_r + 1)")
        return self.tile(scope, base, layout, vectors, strides)

    def block_pointer(self, scope: Scope, base: str, layout: str, origins: list[str]) -> Place:
        def listed(items: list[str]) -> str:
            return f"({', '.join(items)},)"

        shape = [SIZE[axis] + f" - {self.scalar(scope, 0)}" * self.odd() for axis in layout]
        strides = ["stride_r" if axis == "m" else self.pick("1", "1", "stride_c") for axis in layout]
        order = {"mn": "(1, 0)", "nm": "(0, 1)"}.get(layout, "(0,)")
        fields = [base, *map(listed, (shape, strides, origins, [BLOCK[axis] for axis in layout])), order]
        checked = [str(position) for position in range(len(layout)) if self.chance(0.8)]
        return Place(layout, f"tl.make_block_ptr({', '.join(fields)})", listed(checked) if checked else None, True)
