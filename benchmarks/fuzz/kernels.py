"""Random kernels. Loads read only inputs, and each store has an output of its own, so no thread races with another.

Whether a launch stays in bounds, and whether its programs race, is left to a run of the original under the model.
"""

import ast
import itertools
import random
import textwrap

from benchmarks.fuzz.expressions import BLOCK, PROGRAM, SIZE, Expressions, Place, Scope
from benchmarks.fuzz.inputs import OUTPUTS, SIGNATURE

_TO_TOTAL = {"nm": "tl.trans({})", "n": "{}[None, :]", "m": "{}[:, None]", "2mn": "tl.sum({}, 0)"}
_FROM_TOTAL = {"mn": "total", "nm": "tl.trans(total)", "n": "tl.sum(total, 0)", "m": "tl.sum(total, 1)"}
_MAX_DEPTH = 2


def random_kernel(seed: int) -> str:
    """The text of a module whose last function is `fuzz_kernel`."""
    return _Generator(random.Random(seed)).module()


def _indented(lines: list[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines or ["pass"]]


def _padded(place: Place) -> str:
    return f", boundary_check={place.mask}, padding_option='zero'" if place.mask else ""


class _Generator(Expressions):
    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        self.numbers = itertools.count()
        self.outputs = list(OUTPUTS)
        self.helpers: list[str] = []

    def module(self) -> str:
        scope = Scope()
        body = [
            "pid_m, pid_n = tl.program_id(0), tl.program_id(1)",
            "total = tl.zeros([BM, BN], tl.int32)",
            "plane = 0",
        ]
        body += [line for _ in range(self.rng.randint(1, 3)) for line in self.definition(scope)]
        body += [*self.block(scope, 4), *self.load(scope), *self.store(scope, self.outputs[0])]
        kernel = "\n".join(["@triton.jit", f"def fuzz_kernel({SIGNATURE}):", *_indented(body)])
        return ast.unparse(
            ast.parse("\n".join(["import triton", "import triton.language as tl", *self.helpers, kernel]))
        )

    def name(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"

    def block(self, scope: Scope, most: int) -> list[str]:
        makers = [self.definition, self.change, self.change, self.load, self.load, self.early_store]
        makers += [self.branch, self.loop, self.loop] * (scope.depth < _MAX_DEPTH)
        makers += [self.early_return] * (not scope.in_loop and self.odd())
        return [line for _ in range(self.rng.randint(1, most)) for line in self.rng.choice(makers)(scope)]

    def definition(self, scope: Scope) -> list[str]:
        kind = self.pick("s", "s", "m", "n", "base", "p", "p")
        name = self.name(kind)
        if kind == "p":
            place = self.source(scope)
            mask = self.name("live") if place.mask and not place.is_block and self.chance(0.6) else None
            scope.places.append(Place(place.layout, name, mask or place.mask, place.is_block))
            return [f"{name} = {place.pointer}", *[f"{mask} = {place.mask}"] * bool(mask)]
        value = self.scalar(scope) if kind == "s" else self.base(scope) if kind == "base" else self.vector(scope, kind)
        {"s": scope.scalars, "base": scope.bases, **scope.vectors}[kind].append(name)
        return [f"{name} = {value}"]

    def change(self, scope: Scope) -> list[str]:
        """Assign to a name that has a value already."""
        step = self.scalar(scope, 1)
        move = self.pick("stride_r", "BN", "BM * stride_r", f"{step} * stride_r", "stride_p", step)
        sign = self.pick("+=", "+=", "+=", "-=")
        choices = [f"{self.pick('M', 'N', 'shift')} {self.pick('+=', '-=')} {step}", f"a_ptr += {move}"]
        for name in scope.scalars:
            choices += [f"{name} {sign} {step}", f"{name} = {self.scalar(scope)}"]
        for axis, names in scope.vectors.items():
            for name in names:
                choices += [f"{name} {sign} {self.pick(BLOCK[axis], step)}", f"{name} = {self.vector(scope, axis)}"]
        for name in scope.bases:
            choices += [f"{name} {sign} {move}", f"{name} += {move}"]
        for names in (scope.scalars, *scope.vectors.values()):
            if len(names) > 1:
                first, second = self.rng.sample(names, 2)
                choices += [f"{first}, {second} = {second}, {first} + {step}", f"{first} = {second}"]
        for place in scope.places:
            name = place.pointer
            if place.is_block:
                steps = ", ".join(self.pick("0", BLOCK[axis], step, f"-{BLOCK[axis]}") for axis in place.layout)
                choices += [f"{name} = tl.advance({name}, ({steps},))"] * 4
            else:
                choices += [f"{name} {sign} {move}"] * 3
                if place.mask and place.mask.isidentifier():
                    choices.append(f"{place.mask} = {place.mask} & {self.condition(scope)}")
        return [self.pick(*choices)]

    def branch(self, scope: Scope) -> list[str]:
        def test() -> str:
            return self.pick("FLAG", "not FLAG", "BM == 8", self.condition(scope), self.condition(scope), "K > 1")

        headers = [f"if {test()}:", *[f"elif {test()}:"] * self.chance(0.2), *["else:"] * self.chance(0.5)]
        return [line for header in headers for line in (header, *_indented(self.block(scope.inner(), 2)))]

    def loop(self, scope: Scope) -> list[str]:
        inner, counter, bound = scope.inner(is_loop=True), self.name("i"), self.scalar(scope, 1)
        inner.counters.append(counter)
        body = self.block(inner, 2) + self.load(inner) + self.change(inner) * self.chance(0.7)
        if self.chance(0.15):
            return [
                f"{counter} = 0",
                f"while {counter} < {self.pick('K', '2')}:",
                *_indented([*body, f"{counter} += 1"]),
            ]
        passes = self.pick(
            *("range(K)", "range(K)", "range(K - 1, -1, -1)", "tl.static_range(2)", "range(tl.cdiv(N, BN))"),
            *(f"range({bound})", f"range({bound}, K)", "range(0, M, BM)", "range(0, N, BN)", "range(K, 0, -2)"),
            *("range(pid_m, K, tl.num_programs(0))", "tl.range(1, K + 1, 2)", "tl.range(K, num_stages=2)"),
        )
        return [f"for {counter} in {passes}:", *_indented(body)]

    def early_return(self, scope: Scope) -> list[str]:
        return [f"if {self.condition(scope)}:", "    return"]

    def load(self, scope: Scope) -> list[str]:
        place = self.rng.choice(scope.places) if scope.places and self.chance(0.65) else self.source(scope)
        name, fill = self.name("x"), self.pick("0", "0", "0", "7", "-1", "K")
        if self.chance(0.12):
            value = self.through_helper(place)
        elif place.is_block:
            value = f"tl.load({place.pointer}{_padded(place)})"
        else:
            value = f"tl.load({place.pointer}{f', mask={place.mask}, other={fill}' if place.mask else ''})"
        lines = [f"{name} = {value}.to(tl.int32)"]
        if place.mask and not place.is_block and self.chance(0.2):
            lines.append(f"{name} = tl.where({place.mask}, {name}, 0)")
        return [*lines, f"total += {_TO_TOTAL.get(place.layout, '{}').format(name)}"]

    def through_helper(self, place: Place) -> str:
        name = self.name("helper")
        if place.is_block:
            parameters, arguments, body = "p", place.pointer, [f"return tl.load(p{_padded(place)})"]
        else:
            parameters, arguments = "p, live, step", f"{place.pointer}, {place.mask or 'K >= 0'}, stride_r"
            body = [*["p += step"] * self.chance(0.5), "return tl.load(p, mask=live, other=3)"]
        self.helpers.append("\n".join(["@triton.jit", f"def {name}({parameters}):", *_indented(body)]))
        return f"{name}({arguments})"

    def early_store(self, scope: Scope) -> list[str]:
        return self.store(scope, self.outputs.pop()) if len(self.outputs) > 1 else self.load(scope)

    def store(self, scope: Scope, output: str) -> list[str]:
        """Each program writes a tile of its own. In a loop, each pass has a plane of its own, or all have the same."""
        layout, moves = self.pick("mn", "mn", "mn", "nm", "n", "m", ""), scope.in_loop and self.chance(0.7)
        is_atomic = self.chance(0.08)
        base = output + " + plane * stride_p" * moves
        base += " + pid_m * stride_r" * ("m" not in layout) + " + pid_n" * ("n" not in layout)
        offsets = ("shift", "K", "1", "8", "-1", "-BM") if moves or not scope.in_loop else ("1", "8", "-1")
        origins = {
            axis: f"{PROGRAM[axis]} * {BLOCK[axis]}" + f" + {self.pick(*offsets)}" * self.odd() for axis in layout
        }
        value = _FROM_TOTAL.get(layout, "tl.sum(total)")
        if layout and not is_atomic and self.chance(0.2):
            place = self.block_pointer(scope, base, layout, list(origins.values()))
            checks = f", boundary_check={place.mask}" if place.mask else ""
            line = f"tl.store({place.pointer}, {value}.to({output}.dtype.element_ty){checks})"
        else:
            vectors = {axis: self.distinct(origin, axis, layout) for axis, origin in origins.items()}
            place = self.tile(scope, base, layout, vectors, {"m": "stride_r", "n": self.pick("1", "1", "stride_c")})
            operation, value = (
                ("atomic_add", f"({value} & 7).to({output}.dtype.element_ty)") if is_atomic else ("store", value)
            )
            line = f"tl.{operation}({place.pointer}, {value}{f', mask={place.mask}' if place.mask else ''})"
        return [line, *["plane += 1"] * moves]

    def distinct(self, origin: str, axis: str, layout: str) -> str:
        plain = f"({origin} + tl.arange(0, {BLOCK[axis]}))"
        if not self.chance(self.oddness / 2):
            return plain
        if len(layout) > 1 and axis == "n":  # the model takes too long over a whole tile of scattered elements
            return f"({plain} * 2)"
        scattered = f"tl.load(slots_ptr + {PROGRAM[axis]} * {BLOCK[axis]} + tl.arange(0, {BLOCK[axis]}))"
        return self.pick(f"({plain} * 2)", f"({SIZE[axis]} + 8 - {plain})", scattered, scattered)
