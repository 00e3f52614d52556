"""Random addresses with their masks: tiles of raw pointers, and block pointers."""

from benchmarks.fuzz.expressions import BLOCK, PROGRAM, SIZE, Expressions, Place, Scope

STRIDE = {"3": "(stride_p * 2)", "2": "stride_p", "m": "stride_r"}


def spread(vector: str, axis: str, layout: str) -> str:
    if len(layout) < 2:
        return f"({vector})"
    return f"({vector})[{', '.join(':' if other == axis else 'None' for other in layout)}]"


def _listed(items: list[str]) -> str:
    return f"({', '.join(items)},)"


class Places(Expressions):
    def base(self, scope: Scope) -> tuple[str, str]:
        """A scalar pointer, and its tensor."""
        base = self.pick("a_ptr", "b_ptr", *list(scope.bases) * 2, *["c_ptr"] * 3 * scope.has_optional)
        tensor = scope.bases.get(base, base)
        if tensor == "b_ptr" and self.chance(0.1):
            base, tensor = f"(c_ptr if FLAG else {base})", ""
        while self.chance(0.45):
            stride = self.pick("stride_p", "stride_r", "stride_r", *["1", "8", "BN", "stride_c", "N"] * self.odd())
            index = "tl.load(ids_ptr + pid_m)" if self.chance(0.05) else self.scalar(scope)
            base += f" + {f'tl.cast({index}, tl.int64)' if self.chance(0.1) else index} * {stride}"
        return base + " + start" * self.chance(0.1) + " + stride_p" * self.chance(0.35), tensor

    def source(self, scope: Scope, wants_blocks: float) -> Place:
        """Somewhere to load from."""
        layout = self.pick(*["mn"] * 6, "nm", "nm", *["n"] * 3, "m", "m", "", "", "2mn", "m2n", "32mn", "f")
        base, tensor = self.base(scope)
        if layout == "f":
            return self.flat(base, tensor)
        if layout == "m":  # a column
            base += self.pick(" + pid_n", " + pid_n", " + 2", " + K", " + pid_n * stride_c")
        if layout and self.chance(wants_blocks):
            return self.block_pointer(scope, base, tensor, layout, [self.origin(scope, axis) for axis in layout])
        vectors = {axis: self.vector(scope, axis) for axis in layout}
        if "m" in layout and self.chance(0.1):
            vectors["m"] = f"tl.load({self.pick('slots_ptr', 'ids_ptr')} + pid_m * BM + tl.arange(0, BM))"
        unmasked = [axis for axis in layout if axis in PROGRAM and self.chance(0.06)]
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
        for axis, vector in vectors.items():
            index = spread(vector, axis, layout)
            if len(layout) == 2 and self.chance(0.05):
                index = f"tl.expand_dims({vector}, {1 - layout.index(axis)})"
            terms.append(index + ".to(tl.int64)" * self.chance(0.08) + f" * {strides[axis]}" * (strides[axis] != "1"))
            if axis not in unmasked:
                tests += [spread(test, axis, layout) for test in self.bounds(scope, vector, axis)]
        if {"m", "n"} <= set(layout) and self.chance(self.oddness / 2):
            rows, columns = (spread(vectors[axis], axis, layout) for axis in "mn")
            tests.append(
                self.pick(f"({rows} >= {columns})", f"({rows} + {columns} < N)", f"({rows} * BN + {columns} < N * 4)")
            )
        tests += [self.condition(scope)] * self.chance(0.05 + self.oddness / 2)
        self.rng.shuffle(terms)
        offsets = " + ".join(terms)
        pointer = base if not terms else self.pick(f"{base} + {offsets}", f"{base} + ({offsets})")
        return Place(layout, f"({pointer})", " & ".join(tests) or None, tensor=tensor)

    def flat(self, base: str, tensor: str) -> Place:
        """One range for the whole tile, perhaps split into rows and columns again."""
        index = "((pid_m * 2 + pid_n) * BM * BN + tl.arange(0, BM * BN))"
        width = self.pick("BN", "N", "8")
        offsets = self.pick(index, index, f"{index} // {width} * stride_r + {index} % {width}")
        return Place("f", f"({base} + {offsets})", f"({index} < M * N)", tensor=tensor)

    def block_pointer(self, scope: Scope, base: str, tensor: str, layout: str, origins: list[str]) -> Place:
        shape = [SIZE[axis] + f" - {self.scalar(scope, 0)}" * self.odd() for axis in layout]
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
        return Place(layout, pointer, _listed(checked) if checked else None, True, tensor)

    def destination(self, scope: Scope, output: str, moves: bool, wants_blocks: float) -> Place:
        """Each program has a tile of its own. In a loop, each pass has a plane of its own, or all have the same."""
        layout = self.pick(*["mn"] * 6, "nm", "nm", "n", "n", "m", "m", "", "", "2mn", "f")
        base = output + " + plane * stride_p" * moves + self.pick(*[""] * 6, " + stride_p", " + stride_p + start")
        if layout == "f":
            return self.flat(base, output)
        base += " + pid_m * stride_r" * ("m" not in layout) + " + pid_n" * ("n" not in layout)
        offsets = ("shift", "K", "1", "8", "-1", "-BM") if moves or not scope.in_loop else ("1", "8", "-1")
        origins = {
            axis: f"{PROGRAM[axis]} * {BLOCK[axis]}" + f" + {self.pick(*offsets)}" * self.odd() if axis != "2" else "0"
            for axis in layout
        }
        if layout and self.chance(wants_blocks):
            return self.block_pointer(scope, base, output, layout, list(origins.values()))
        vectors = {axis: self._distinct(origin, axis, layout) for axis, origin in origins.items()}
        return self.tile(scope, base, output, vectors, {**STRIDE, "n": self.pick("1", "1", "stride_c")}, [])

    def _distinct(self, origin: str, axis: str, layout: str) -> str:
        plain = f"({origin} + tl.arange(0, {BLOCK[axis]}))"
        if axis == "2" or not self.chance(0.04 + self.oddness / 3):
            return plain
        if len(layout) > 1 and axis == "n":  # the model takes too long over a whole tile of scattered elements
            return f"({plain} * 2)"
        scattered = f"tl.load(slots_ptr + {PROGRAM[axis]} * {BLOCK[axis]} + tl.arange(0, {BLOCK[axis]}))"
        return self.pick(f"({plain} * 2)", f"({SIZE[axis]} + 8 - {plain})", scattered, scattered)
