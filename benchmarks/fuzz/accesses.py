"""Random loads, stores and atomics, in the kernel or in helpers. All that is loaded is added to `total`.

Threads must not race, which the model would not see. So an output is used again only across a barrier.
"""

import itertools
import random
import textwrap

from benchmarks.fuzz.expressions import Place, Scope
from benchmarks.fuzz.inputs import OUTPUTS
from benchmarks.fuzz.places import Places

_TO_TOTAL = {
    "nm": "tl.trans({})",
    "n": "{}[None, :]",
    "m": "{}[:, None]",
    "2mn": "tl.sum({}, 0)",
    "m2n": "tl.sum({}, 1)",
    "32mn": "tl.sum(tl.sum({}, 0), 0)",
    "f": "tl.reshape({}, [BM, BN])",
}
_FROM_TOTAL = {
    "mn": "total",
    "nm": "tl.trans(total)",
    "n": "tl.sum(total, 0)",
    "m": "tl.sum(total, 1)",
    "": "tl.sum(total)",
    "2mn": "(total[None, :, :] + tl.arange(0, 2)[:, None, None])",
    "f": "tl.reshape(total, [BM * BN])",
}
_WEIGHTS = "((tl.arange(0, BN)[:, None] + 2 * tl.arange(0, BN)[None, :]) % 5 == 0).to(tl.float16)"
_BARRIER = "tl.debug_barrier()"


def indented(lines: list[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines or ["pass"]]


class Accesses(Places):
    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        self.numbers = itertools.count()
        self.outputs = list(OUTPUTS)
        self.helpers: list[str] = []
        self.block_share = rng.choice([0, 0, 0.3, 0.6, 0.9])  # of the pointers that are block pointers

    def name(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"

    def helper(self, parameters: str, body: list[str]) -> str:
        name = self.name("helper")
        self.helpers.append("\n".join(["@triton.jit", f"def {name}({parameters}):", *indented(body)]))
        return name

    def load(self, scope: Scope) -> list[str]:
        is_known = scope.places and self.chance(0.65)
        return self._add_to_total(self.rng.choice(scope.places) if is_known else self.source(scope, self.block_share))

    def _add_to_total(self, place: Place) -> list[str]:
        name, is_float = self.name("x"), place.tensor == "b_ptr"
        fill = self.pick("0", "0", "0", "7", "-1", "K", *["0.0", "float('-inf')"] * is_float)
        fill = "total" if place.layout == "mn" and self.chance(0.05) else fill
        if self.chance(0.15):
            value = self._load_in_helper(place)
        elif place.is_block and place.mask and is_float and self.chance(0.3):
            value = f"tl.load({place.pointer}, boundary_check={place.mask}, padding_option='nan')"
        else:
            value = self._load(place, place.pointer, place.mask, fill)
        lines = [f"{name} = {value}"]
        if "'nan'" in value or "inf" in value:
            lines.append(f"{name} = tl.where({name} != {name}, 5.0, tl.maximum({name}, -3.0))")
        if place.mask and not place.is_block and self.chance(0.2):
            lines.append(f"{name} = tl.where({place.mask}, {name}, 0)")
        if place.layout == "mn" and self.chance(0.1):
            name = f"tl.dot({name}.to(tl.float16), {_WEIGHTS})"
        return [*lines, f"total += {_TO_TOTAL.get(place.layout, '{}').format(f'{name}.to(tl.int32)')}"]

    def _load(self, place: Place, pointer: str, mask: str | None, fill: str) -> str:
        if mask is None:
            return f"tl.load({pointer})"
        if place.is_block:
            return f"tl.load({pointer}, boundary_check={mask}, padding_option='zero')"
        return self.pick(f"tl.load({pointer}, mask={mask}, other={fill})", f"tl.load({pointer}, {mask}, {fill})")

    def _load_in_helper(self, place: Place) -> str:
        if place.is_block:
            step = ", ".join(self.pick("0", "0", "step") for _ in place.layout)
            moved = [f"p = tl.advance(p, ({step},))"] * self.chance(0.4)
            inner = self.helper("p, step", [*moved, f"return {self._load(place, 'p', place.mask, '')}"])
            parameters, arguments = "p, step", f"{place.pointer}, {self.pick('8', 'K')}"
        else:
            body = self.rng.choice([[], ["p += step"], ["if step > 64:", "    p += step"], ["live &= step != 80"]])
            inner = self.helper(
                "p, live, step", [*body, f"return {self._load(place, 'p', 'live', self.pick('0', '3'))}"]
            )
            parameters, arguments = "p, live, step", f"{place.pointer}, {place.mask or 'pid_m >= 0'}, stride_r"
        name = self.helper(parameters, [f"return {inner}({parameters})"]) if self.chance(0.2) else inner
        return f"{name}({arguments})"

    def early_store(self, scope: Scope) -> list[str]:
        return self.store(scope, self.outputs.pop()) if len(self.outputs) > 1 else self.load(scope)

    def store(self, scope: Scope, output: str) -> list[str]:
        moves, is_atomic = scope.in_loop and self.chance(0.7), self.chance(0.1)
        place = self.destination(scope, output, moves, 0 if is_atomic else self.block_share)
        lines = [self._atomic(place) if is_atomic else self._store(place)]
        if self.chance(0.1):  # in place
            lines[:0] = [*self._add_to_total(place), _BARRIER]
        if self.chance(0.15):
            again = self.destination(scope, output, moves, 0.3) if self.chance(0.6) else place
            lines += [
                _BARRIER,
                *(self._add_to_total(again) if self.chance(0.6) else ["total += 1", self._store(again)]),
            ]
        return [*lines, *[_BARRIER] * (scope.in_loop and len(lines) > 1), *["plane += 1"] * moves]

    def _store(self, place: Place) -> str:
        value = _FROM_TOTAL[place.layout]
        if place.is_block:
            checks = f", boundary_check={place.mask}" if place.mask else ""
            if self.chance(0.15):
                helper = self.helper("p, value", [f"tl.store(p, value.to(p.dtype.element_ty){checks})"])
                return f"{helper}({place.pointer}, {value})"
            return f"tl.store({place.pointer}, {value}.to({place.tensor}.dtype.element_ty){checks})"
        if self.chance(0.08):  # one that the store broadcasts
            value = self.pick("3", "K", "tl.sum(total)", *["tl.sum(total, 0)[None, :]"] * (place.layout == "mn"))
        if place.mask and self.chance(0.1):
            return (
                f"{self.helper('p, value, live', ['tl.store(p, value, live)'])}({place.pointer}, {value}, {place.mask})"
            )
        return f"tl.store({place.pointer}, {value}{f', mask={place.mask}' if place.mask else ''})"

    def _atomic(self, place: Place) -> str:
        operation = self.pick("add", "add", "add", "max", "min", "and", "or", "xor")
        value = f"(({_FROM_TOTAL[place.layout]} & 7) - {83 if operation in ('max', 'min') else 0})"
        options = (f", mask={place.mask}" if place.mask else "") + ", sem='relaxed'" * self.chance(0.3)
        return f"tl.atomic_{operation}({place.pointer}, {value}.to({place.tensor}.dtype.element_ty){options})"
