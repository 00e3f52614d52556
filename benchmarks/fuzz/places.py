"""Random addresses with their masks: tiles of raw pointers, and block pointers."""

import re
from dataclasses import dataclass

from benchmarks.fuzz.expressions import BLOCK, PROGRAM, SIZE, Place, Scope
from benchmarks.fuzz.features import Feature, has_triton
from benchmarks.fuzz.helpers import Helpers

STRIDE = {"3": "(stride_p * 2)", "2": "stride_p", "m": "stride_r"}


@dataclass(frozen=True)
class Region:
    """The part of an output that one program writes."""

    tensor: str
    offset: str  # of the base, with its leading sign
    origins: dict[str, str]  # by axis


def spread(vector: str, axis: str, layout: str) -> str:
    if len(layout) < 2:
        return f"({vector})"
    return f"({vector})[{', '.join(':' if other == axis else 'None' for other in layout)}]"


def _listed(items: list[str]) -> str:
    return f"({', '.join(items)},)"


class Places(Helpers):
    def base(self, scope: Scope) -> tuple[str, str]:
        """A scalar pointer, and its tensor."""
        tensors = ["a_ptr", "b_ptr", *["c_ptr"] * 3 * scope.has_optional, *["mask_ptr"] * self.has(Feature.BOOLS)]
        base = self.pick(*tensors, *list(scope.bases) * 2)
        tensor = scope.bases.get(base, base)
        if tensor == "b_ptr" and self.chance(0.1):
            base, tensor = f"(c_ptr if FLAG else {base})", ""
        elif self.has(Feature.CASTS, 0.02):
            base, tensor = f"{base}.to(tl.pointer_type(tl.uint8))", ""
        while self.chance(0.45):
            stride = self.pick("stride_p", "stride_r", "stride_r", *["1", "8", "BN", "stride_c", "N"] * self.odd())
            index = "tl.load(ids_ptr + pid_m)" if self.chance(0.05) else self.scalar(scope)
            if self.has(Feature.NARROW, 0.15) or self.has(Feature.VIEWS, 0.15):
                index = "tl.load(codes_ptr + pid_m)"
            index = self.with_effect(index, 0.05)
            is_wide = self.chance(0.1) or self.has(Feature.HUGE, 0.5)
            base += f" + {f'tl.cast({index}, tl.int64)' if is_wide else index} * {stride}"
        base += self.pick(" - stride_r", " - 16", " - stride_p") * self.has(Feature.VIEWS, 0.15)
        return base + " + start" * self.chance(0.1) + " + stride_p" * self.chance(0.35), tensor

    def source(self, scope: Scope, wants_blocks: float) -> Place:
        """Somewhere to load from."""
        layout = self.pick(*["mn"] * 6, "nm", "nm", *["n"] * 3, "m", "m", "", "", "2mn", "m2n", "32mn", "f")
        if self.needs.far_axis and self.chance(0.6):
            return self.far(self.pick("a_ptr", "b_ptr"), wants_blocks)
        base, tensor = self.base(scope)
        if layout == "f":
            return self.flat(base, tensor)
        if layout == "m":  # a column
            base += self.pick(" + pid_n", " + pid_n", " + 2", " + K", " + pid_n * stride_c")
        if layout and self.chance(wants_blocks):
            halos = [self.pick(" - 1", f" - {BLOCK[axis]}") * self.chance(0.06) for axis in layout]
            origins = [self.origin(scope, axis) + halo for axis, halo in zip(layout, halos, strict=True)]
            return self.block_pointer(scope, base, tensor, layout, origins)
        vectors = {axis: self.vector(scope, axis) for axis in layout}
        if layout and (self.chance(0.1) or self.has(Feature.NARROW, 0.3) or self.has(Feature.VIEWS, 0.2)):
            axis = "m" if "m" in layout else "n"
            vectors[axis] = self.picked(axis)
        unmasked = [
            axis for axis in layout if axis in PROGRAM and (self.chance(0.06) or self.has(Feature.PERIODS, 0.15))
        ]
        vectors |= {axis: self.wrapped(axis) for axis in unmasked}
        strides = {**STRIDE, "n": self.pick("1", "1", "stride_c")}
        if self.chance(self.oddness / 2):
            strides["m"] = self.pick("0", "1", "BN", "N", "16", "stride_p", "(stride_r * 2)", "(stride_r + 1)")
        elif self.chance(0.04):
            strides |= {"m": "1", "n": "stride_r"}
        return self.tile(scope, base, tensor, vectors, strides, unmasked)

    def tile(
        self,
        scope: Scope,
        base: str,
        tensor: str,
        vectors: dict[str, str],
        strides: dict[str, str],
        unmasked: list[str],
    ) -> Place:
        layout, terms, tests = "".join(vectors), [], []
        self.needs.is_scattered |= bool(re.search(r"[/%,]|\.to\(", vectors.get("n", "").replace("(0,", "")))
        for axis, vector in vectors.items():
            index = spread(vector, axis, layout)
            if len(layout) == 2 and self.chance(0.05):
                index = f"tl.expand_dims({vector}, {1 - layout.index(axis)})"
            elif len(layout) == 2 and has_triton((3, 9)) and self.chance(0.1):
                index = f"tl.unsqueeze({vector}, {1 - layout.index(axis)})"
            index += ".to(tl.int64)" * (self.chance(0.08) or self.has(Feature.HUGE, 0.3))
            terms.append(self.with_effect(index, 0.04) + f" * {strides[axis]}" * (strides[axis] != "1"))
            if axis not in unmasked:
                tests += [spread(test, axis, layout) for test in self.bounds(scope, vector, axis)]
        if {"m", "n"} <= set(layout) and (self.chance(self.oddness / 2) or self.has(Feature.TIGHT, 0.05)):
            rows, columns = (spread(vectors[axis], axis, layout) for axis in "mn")
            triangles = [f"({rows} >= {columns})", f"({columns} >= {rows})", f"({rows} + {columns} < N)"]
            triangles += [f"({rows} - {columns} < limit)"] * self.has(Feature.LIMITS)
            tests.append(self.pick(*triangles, f"({rows} * BN + {columns} < N * 4)"))
            self.needs.has_triangle = True
        tests += [self.condition(scope)] * (self.chance(0.05 + self.oddness / 2) or self.has(Feature.EFFECTS, 0.25))
        tests = [self.with_effect(test, 0.04) for test in tests]
        self.rng.shuffle(terms)
        offsets = " + ".join(terms)
        pointer = base if not terms else self.pick(f"{base} + {offsets}", f"{base} + ({offsets})")
        return Place(layout, f"({pointer})", " & ".join(tests) or None, tensor=tensor)

    def flat(self, base: str, tensor: str) -> Place:
        """One range for the whole tile, perhaps split into rows and columns again."""
        index = "((pid_m * 2 + pid_n) * BM * BN + tl.arange(0, BM * BN))"
        width = self.pick("BN", "N", "8")
        offsets = self.pick(index, index, f"{index} // {width} * stride_r + {index} % {width}")
        if offsets != index:
            self.needs.has_triangle = self.needs.is_scattered = True
        return Place("f", f"({base} + {offsets})", f"({index} < M * N)", tensor=tensor)

    def far(self, tensor: str, wants_blocks: float) -> Place:
        """The last blocks of a huge tensor."""
        axis, needs = self.needs.far_axis, self.needs
        program = "tl.program_id(0)" if needs.far_by_grid else "(first + pid_m)"
        origin = f"{program}{'.to(tl.int64)' * needs.far_is_wide} * {BLOCK[axis]}"
        layout, left = "mn" if axis == "m" else "n", self.pick("0", "stride_r - BN")
        if not needs.far_is_wide and self.chance(wants_blocks):
            fields = (["end", "stride_r"], ["stride_r", "1"], [origin, left], ["BM", "BN"], ["1", "0"])
            fields = fields if axis == "m" else (["end"], ["1"], [origin], ["BN"], ["0"])
            pointer = f"tl.make_block_ptr({tensor}, {', '.join(map(_listed, fields))})"
            return Place(layout, pointer, "(0,)" if self.chance(0.7) else None, True, tensor)
        index = spread(f"{origin} + tl.arange(0, {BLOCK[axis]})", axis, layout)
        mask = self.rng.choice([None, None, f"({index} < end)", f"({index} <= end - 1)"])
        offsets = f"{index} * stride_r + ({left} + tl.arange(0, BN))[None, :]" if axis == "m" else index
        return Place(layout, self.pick(f"({tensor} + {offsets})", f"({tensor} + ({offsets}))"), mask, tensor=tensor)

    def block_pointer(self, scope: Scope, base: str, tensor: str, layout: str, origins: list[str]) -> Place:
        shape = [SIZE[axis] + f" - {self.scalar(scope, 0)}" * self.odd() for axis in layout]
        if self.has(Feature.LIMITS, 0.5):
            at = self.rng.randrange(len(shape))
            shape[at] = self.pick("limit", "limit", "limit - K", f"tl.minimum({shape[at]}, limit)", "2147483647")
        strides = [STRIDE.get(axis) or self.pick("1", "1", "stride_c") for axis in layout]
        order = "(0, 1)" if layout == "nm" else _listed([str(axis) for axis in reversed(range(len(layout)))])
        fields = [base, *map(_listed, (shape, strides, origins, [BLOCK[axis] for axis in layout])), order]
        if self.chance(0.3):
            names = ("base", "shape", "strides", "offsets", "block_shape", "order")
            fields = [f"{name}={value}" for name, value in zip(names, fields, strict=True)]
        checked = [
            str(position) for position, axis in enumerate(layout) if self.chance(0.8 if axis in PROGRAM else 0.3)
        ]
        pointer = f"tl.make_block_ptr({', '.join(fields)})"
        if checked and self.has(Feature.SPELLINGS, 0.5):
            return Place(layout, pointer, self.pick(*checked, f"[{', '.join(checked)}]"), True, tensor)
        return Place(layout, pointer, _listed(checked) if checked else None, True, tensor)

    def region(self, scope: Scope, output: str, moves: bool) -> Region:
        """Each program has a tile of its own. In a loop, each pass has a plane of its own, or all have the same."""
        layout = self.pick(*["mn"] * 6, "nm", "nm", "n", "n", "m", "m", "", "", "2mn", "f")
        offset = " + plane * stride_p" * moves + self.pick(*[""] * 6, " + stride_p", " + stride_p + start")
        offset += self.pick(" - stride_r", " - 16") * self.has(Feature.VIEWS, 0.15)
        if layout == "f":
            return Region(output, offset, {"f": "0"})
        offset += " + pid_m * stride_r" * ("m" not in layout) + " + pid_n" * ("n" not in layout)
        offsets = ("shift", "K", "1", "8", "-1", "-BM") if moves or not scope.in_loop else ("1", "8", "-1")
        origins = {
            axis: f"{PROGRAM[axis]} * {BLOCK[axis]}" + f" + {self.pick(*offsets)}" * self.odd() if axis != "2" else "0"
            for axis in layout
        }
        return Region(output, offset, origins)

    def destination(self, scope: Scope, region: Region, wants_blocks: float) -> Place:
        base, layout = region.tensor + region.offset, "".join(region.origins)
        if layout == "f":
            return self.flat(base, region.tensor)
        if layout and self.chance(wants_blocks):
            return self.block_pointer(scope, base, region.tensor, layout, list(region.origins.values()))
        vectors = {axis: self._distinct(origin, axis, layout) for axis, origin in region.origins.items()}
        return self.tile(scope, base, region.tensor, vectors, {**STRIDE, "n": self.pick("1", "1", "stride_c")}, [])

    def parts_of_rows(self, left: str, right: str) -> list[Place]:
        """The columns before N in one tensor. In the other, those from N on, or more of them, in another's rows."""
        layout, columns = self.pick("mn", "n"), "(pid_n * BN + tl.arange(0, BN))"
        masks = (f"({columns} < N)", self.pick(f"({columns} >= N)", f"({columns} < N + 2)"))
        places = []
        for tensor, program, mask in zip((left, right), ("pid_m", self.mirrored_program()), masks, strict=True):
            rows = f"({program} * BM + tl.arange(0, BM))[:, None]" if layout == "mn" else program
            pointer = f"({tensor} + {rows} * stride_r + {spread(columns, 'n', layout)})"
            places.append(Place(layout, pointer, spread(mask, "n", layout), tensor=tensor))
        return places

    def _distinct(self, origin: str, axis: str, layout: str) -> str:
        plain = f"({origin} + tl.arange(0, {BLOCK[axis]}))"
        if axis == layout[0] and axis != "2" and self.has(Feature.PERIODS, 0.3):
            return self.divided(plain, is_distinct=True)
        if axis == "2" or not self.chance(0.04 + self.oddness / 3):
            return plain
        if len(layout) > 1 and axis == "n":  # the model takes too long over a whole tile of scattered elements
            return f"({plain} * 2)"
        scattered = f"tl.load(slots_ptr + {PROGRAM[axis]} * {BLOCK[axis]} + tl.arange(0, {BLOCK[axis]}))"
        return self.pick(f"({plain} * 2)", f"({SIZE[axis]} + 8 - {plain})", scattered, scattered)
