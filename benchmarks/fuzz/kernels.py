"""Random kernels: names that are defined and assigned again, branches and loops, around random accesses.

Whether a launch stays in bounds, and whether its programs race, is left to a run of the original under the model.
"""

import dataclasses
import random
from collections.abc import Collection
from dataclasses import dataclass

from benchmarks.fuzz.accesses import Accesses
from benchmarks.fuzz.arguments import Needs
from benchmarks.fuzz.concatenations import random_concatenations
from benchmarks.fuzz.expressions import BLOCK, Place, Scope
from benchmarks.fuzz.features import Feature, features_of
from benchmarks.fuzz.helpers import indented
from benchmarks.fuzz.programs import Program
from benchmarks.fuzz.writing import written

_MAX_DEPTH = 2


@dataclass(frozen=True)
class Kernel:
    program: Program
    needs: Needs


def concatenates(seed: int) -> bool:
    """Whether the seed's kernel is one for `fuse`."""
    return seed % 20 == 19


def random_kernel(seed: int, without: Collection[Feature] = ()) -> Kernel:
    rng = random.Random(seed)
    generator = _Generator(rng, frozenset() if concatenates(seed) else features_of(seed).difference(without))
    body = random_concatenations(rng) if concatenates(seed) else generator.body()
    needs, text = generator.needs, "\n".join(body)
    needs.has_dot, needs.has_atomics = "tl.dot" in text, "tl.atomic" in text
    needs.divides = any(f"{operator} {size}" in text for operator in "%/" for size in "MN")
    return Kernel(written(body, generator.helpers, needs, rng), needs)


class _Generator(Accesses):
    def body(self) -> list[str]:
        scope = Scope()
        lines = ['"""A docstring."""'] * self.chance(0.2)
        if self.has(Feature.HUGE, 0.5):
            self.needs.far_axis = self.pick("m", "n", "n")
            self.needs.far_is_wide, self.needs.far_by_grid = self.chance(0.3), self.chance(0.4)
        lines += ["if tl.program_id(0) < first:", "    return"] * self.needs.far_by_grid
        lines.append(f"pid_m, pid_n = tl.program_id(0){' - first' * self.needs.far_by_grid}, tl.program_id(1)")
        lines.append("total = tl.zeros([BM, BN], tl.int32)")
        lines += ["plane = 0", *(line for _ in range(self.rng.randint(1, 3)) for line in self.definition(scope))]
        return [
            *lines,
            *self.block(scope, self.rng.choice([1, 2, 4])),
            *(self.halving() if self.has(Feature.HALVING) else []),
            *self.load(scope),
            *self.last_stores(scope),
        ]

    def block(self, scope: Scope, most: int) -> list[str]:
        makers = [self.definition, self.change, self.change, self.load, self.load, self.early_store]
        makers += [self.branch, self.loop, self.loop] * (scope.depth < _MAX_DEPTH)
        makers += [self.early_return] * (not scope.in_loop and self.odd())
        return [line for _ in range(self.rng.randint(1, most)) for line in self.rng.choice(makers)(scope)]

    def definition(self, scope: Scope) -> list[str]:
        kind = self.pick("s", "s", "m", "n", "base", "p", "p", "p", "flag", "length")
        name = self.name(kind)
        if kind == "p":
            return self._define_place(scope, name)
        if kind == "length":  # of a sequence, as kernels for sequences of different lengths find it
            ends = [f"{name} = tl.load(ids_ptr + pid_n).to(tl.int32)", f"a_ptr += {name} * stride_r"]
            ends.append(f"M = {name} + tl.load(ids_ptr + pid_n + 1).to(tl.int32)")
            return self.rng.choice([ends, ["if FLAG:", *indented(ends), "else:", "    a_ptr += pid_n * M * stride_r"]])
        if kind == "base" and not scope.in_loop and self.chance(0.3):  # a slot of a cache, which padding lacks
            slot, scope.bases[name] = self.name("slot"), "a_ptr"
            lines = [f"{slot} = tl.load(slots_ptr + pid_m)", f"{name} = a_ptr + {slot} * stride_r"]
            return [*lines, f"if {slot} < 0:", "    return"]
        if kind == "base":
            value, scope.bases[name] = self.base(scope)
        elif kind == "flag":
            value = self.pick(self.condition(scope), self.condition(scope), "True", "False")
            scope.flags.append(name)
        else:
            value = self.scalar(scope) if kind == "s" else self.vector(scope, kind)
            {"s": scope.scalars, **scope.vectors}[kind].append(name)
        return [f"{name} = {value}"]

    def _define_place(self, scope: Scope, name: str) -> list[str]:
        place = self.source(scope, self.block_share)
        mask = self.name("live") if place.mask and not place.is_block and self.chance(0.6) else None
        value = f"{self.helper('p', ['return p'])}({place.pointer})" if self.chance(0.06) else place.pointer
        lines = [f"{name} = {value}", *[f"{mask} = {place.mask}"] * bool(mask)]
        if place.is_block and place.tensor and self.chance(0.25):  # each arm of a branch makes it
            origins = [self.origin(scope, axis) for axis in place.layout]
            other = self.block_pointer(scope, f"{place.tensor} + stride_p", place.tensor, place.layout, origins)
            test = self.pick("FLAG", self.condition(scope))
            lines = [f"if {test}:", *indented(lines), "else:", f"    {name} = {other.pointer}"]
        scope.places.append(dataclasses.replace(place, pointer=name, mask=mask or place.mask))
        return lines

    def change(self, scope: Scope) -> list[str]:
        """Assign to a name that has a value already."""
        step = self.scalar(scope, 1)
        move = self.pick("stride_r", "BN", "BM * stride_r", f"{step} * stride_r", "stride_p", step)
        sign = self.pick("+=", "+=", "+=", "-=")
        choices = [f"{self.pick('M', 'N', 'shift')} {self.pick('+=', '-=')} {step}", f"a_ptr += {move}"]
        for name in scope.scalars:
            choices += [f"{name} {sign} {step}", f"{name} = {self.scalar(scope)}"]
        for name in scope.flags:
            choices.append(f"{name} = {self.pick(self.condition(scope), 'True', 'False')}")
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
            choices += self._moves(scope, place, f"{sign} {move}", step)
        return [self.pick(*choices)]

    def _moves(self, scope: Scope, place: Place, move: str, step: str) -> list[str]:
        name = place.pointer
        if place.is_block:
            steps = ", ".join(self.pick("0", BLOCK[axis], step, f"-{BLOCK[axis]}") for axis in place.layout)
            return [f"{name} = tl.advance({name}, ({steps},))"] * 3 + [f"{name} = {name}.advance([{steps}])"]
        has_named_mask = place.mask is not None and place.mask.startswith("live")
        return [f"{name} {move}"] * 3 + [f"{place.mask} = {place.mask} & {self.condition(scope)}"] * has_named_mask

    def branch(self, scope: Scope) -> list[str]:
        def test() -> str:
            static = ("FLAG", "not FLAG", "BM == 8", "c_ptr is not None")
            return self.pick(*static, self.condition(scope), self.condition(scope), self.condition(scope), "K > 1")

        lines = []
        for header in [f"if {test()}:", *[f"elif {test()}:"] * self.chance(0.2), *["else:"] * self.chance(0.5)]:
            inner = scope.inner()
            inner.has_optional |= header.endswith(("if FLAG:", "is not None:"))
            lines += [header, *indented(self.block(inner, 2))]
        return lines

    def loop(self, scope: Scope) -> list[str]:
        inner, counter, bound = scope.inner(is_loop=True), self.name("i"), self.scalar(scope, 1)
        inner.counters.append(counter)
        if self.has(Feature.NARROW) or self.has(Feature.CASTS):  # an unsigned -1 would take too long
            bound = f"tl.cast({bound}, tl.int32)"
        body = self.block(inner, 2) + self.load(inner) + self.change(inner) * self.chance(0.7)
        if self.chance(0.15):
            return [
                f"{counter} = 0",
                f"while {counter} < {self.pick('K', '2')}:",
                *indented([*body, f"{counter} += 1"]),
            ]
        passes = self.pick(
            *("range(K)", "range(K)", "range(K - 1, -1, -1)", "tl.static_range(2)", "range(tl.cdiv(N, 16))"),
            *(f"range({bound})", f"range({bound}, K)", "range(0, M, 8)", "range(0, N, BN * 2)", "range(K, 0, -2)"),
            *("range(pid_m, K, tl.num_programs(0))", "tl.range(1, K + 1, 2)", "tl.range(K, num_stages=2)"),
        )
        return [f"for {counter} in {passes}:", *indented(body)]

    def early_return(self, scope: Scope) -> list[str]:
        return [f"if {self.condition(scope)}:", "    return"]
