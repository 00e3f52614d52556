"""Random loads, stores and atomics, in the kernel or in helpers. All that is loaded is added to `total`.

Threads must not race, which the model would not see. So an output is used again only across a barrier.
"""

import random

from benchmarks.fuzz.expressions import Place, Scope
from benchmarks.fuzz.features import Feature, has_triton
from benchmarks.fuzz.helpers import indented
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


class Accesses(Places):
    def __init__(self, rng: random.Random, features: frozenset[Feature]) -> None:
        super().__init__(rng, features)
        self.outputs = list(OUTPUTS)
        # Of the pointers that are block pointers.
        self.block_share = 0 if has_triton((3, 9)) else rng.choice([0, 0, 0.3, 0.6, 0.9])

    def load(self, scope: Scope) -> list[str]:
        is_known = scope.places and self.chance(0.65)
        return self._add_to_total(self.rng.choice(scope.places) if is_known else self.source(scope, self.block_share))

    def _add_to_total(self, place: Place) -> list[str]:
        name, is_float = self.name("x"), place.tensor == "b_ptr"
        fill = self.pick("0", "0", "0", "7", "-1", "K", *["0.0", "float('-inf')"] * is_float)
        fill = "total" if place.layout == "mn" and self.chance(0.05) else fill
        fill, is_filled = self.with_effect(fill, 0.1 * fill.isdigit()), True
        if self.chance(0.15) or self.has(Feature.MODULES, 0.4):
            value = self._load_in_helper(place)
        elif not place.is_block and self.has(Feature.ORDERED, 0.3):
            value, is_filled = self._ordered_load(place), False
        elif not place.is_block and place.mask and (self.chance(0.03) or self.has(Feature.BOOLS, 0.3)):
            value, is_filled = f"tl.load({place.pointer}, mask={place.mask})", False
        elif place.is_block and place.mask and is_float and self.chance(0.3):
            value = f"tl.load({place.pointer}, boundary_check={place.mask}, padding_option='nan')"
        else:
            value = self._load(place, place.pointer, place.mask, fill)
        lines = [f"{name} = {value}"]
        if "'nan'" in value or "inf" in value:
            lines.append(f"{name} = tl.where({name} != {name}, 5.0, tl.maximum({name}, -3.0))")
        if place.mask and not place.is_block and (self.chance(0.2) or not is_filled):
            lines.append(f"{name} = tl.where({place.mask}, {name}, 0)")
            if len(lines) == 2 and self.chance(0.5):
                lines = [f"{name} = tl.where({place.mask}, {value}, 0)"]
        if self.has(Feature.BOOLS, 0.6) or self.has(Feature.NARROW, 0.3):  # in the type that the load gave
            name = self.pick(f"({name} + {name})", f"({name} + {name})", f"({name} * 3)", f"({name} - 1)")
        if place.layout == "mn" and self.chance(0.1):
            name = f"tl.dot({name}.to(tl.float16), {_WEIGHTS})"
        return [*lines, f"total += {_TO_TOTAL.get(place.layout, '{}').format(f'{name}.to(tl.int32)')}"]

    def _load(self, place: Place, pointer: str, mask: str | None, fill: str) -> str:
        if mask is None:
            return f"tl.load({pointer})"
        if place.is_block:
            return f"tl.load({pointer}, boundary_check={mask}, padding_option='zero')"
        return self.pick(f"tl.load({pointer}, mask={mask}, other={fill})", f"tl.load({pointer}, {mask}, {fill})")

    def _ordered_load(self, place: Place) -> str:
        if has_triton((3, 9)) and self.chance(0.6):
            return f"tl.atomic_load({place.pointer}, {place.mask}, {self.pick('None', repr('acquire'))})"
        by_position = [f"{'0' if place.mask else None}, (), '', '', '', True"] * (not has_triton((3, 9)))
        return f"tl.load({place.pointer}, {place.mask}, {self.pick('volatile=True', *by_position)})"

    def _load_in_helper(self, place: Place) -> str:
        if place.is_block and place.mask and self.chance(0.4):
            return self._load_with_options(place)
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
        if self.has(Feature.TUPLES, 0.5):
            return (
                f"{self.helper('packed', [f'{parameters} = packed', f'return {inner}({parameters})'])}(({arguments}))"
            )
        name = self.helper(parameters, [f"return {inner}({parameters})"]) if self.chance(0.2) else inner
        return f"{name}({arguments})"

    def _load_with_options(self, place: Place) -> str:
        """The helper is told what to check, and may get a placeholder for its second block pointer."""
        fill = self.pick("'zero'", *["'nan'"] * (place.tensor == "b_ptr"))
        loads = [f"tl.load({pointer}, boundary_check=axes, padding_option=fill)" for pointer in "pq"]
        step = ", ".join(self.pick("0", "0", "8") for _ in place.layout)
        moved = [f"    q = tl.advance(q, ({step},))"] * self.chance(0.4)
        body = [f"value = {loads[0]}", "if both:", *moved, f"    value += {loads[1]}", "return value"]
        name = self.helper("p, q, axes: tl.constexpr, fill: tl.constexpr, both: tl.constexpr", body)
        second = f"{place.pointer} if FLAG else {self.pick('0', 'None', 'a_ptr')}"
        return f"{name}({place.pointer}, {second}, {place.mask}, {fill}, FLAG)"

    def halving(self) -> list[str]:
        """A static loop whose block is half as long in each pass."""
        counter, lanes, value = self.name("i"), self.name("lanes"), self.name("x")
        half, row = f"(BN * 4 >> {counter})", "(pid_m * 2 + pid_n) * stride_r"
        mask = self.pick("", f", mask={lanes} < N, other=0")
        body = [
            f"{lanes} = tl.arange(0, {half})",
            f"{value} = tl.load(a_ptr + {row} + {self.pick(lanes, f'{half} + {lanes}')}{mask})",
            f"total += tl.sum({value}.to(tl.int32))",
        ]
        if len(self.outputs) > 1 and self.chance(0.5):
            body += [f"tl.store({self.outputs.pop()} + {row} + {lanes}, {value})", _BARRIER]
        return [f"for {counter} in tl.static_range({self.pick('2', '3', '5', '5')}):", *indented(body)]

    def early_store(self, scope: Scope) -> list[str]:
        return self.store(scope, self.outputs.pop()) if len(self.outputs) > 1 else self.load(scope)

    def last_stores(self, scope: Scope) -> list[str]:
        first, *others = self.outputs
        if others and self.has(Feature.ALIASES, 0.3):
            value = self.pick("3", "K")  # the same, where the two overlap
            places = self.parts_of_rows(first, others[0])
            stores = [f"tl.store({place.pointer}, {value}, mask={place.mask})" for place in places]
            lines = [
                _BARRIER,
                stores[0],
                _BARRIER,
                stores[1],
                *(self.store(scope, others[1]) if others[1:] and self.chance(0.5) else []),
            ]
        else:
            lines = self.store(scope, first)
        if self.has(Feature.ORDERED, 0.5):  # a flag that publishes what was stored
            operation = self.pick("add", "xchg", *["store"] * 2 * has_triton((3, 9)))
            lines += [_BARRIER, f"tl.atomic_{operation}({self.log_entry()}, 1, sem='release')"]
        return lines

    def store(self, scope: Scope, output: str) -> list[str]:
        moves, is_atomic = scope.in_loop and self.chance(0.7), self.chance(0.1)
        region, wants_blocks = self.region(scope, output, moves), 0 if is_atomic else self.block_share
        is_far = bool(self.needs.far_axis) and self.chance(0.4)
        place = self.far(output, wants_blocks) if is_far else self.destination(scope, region, wants_blocks)
        lines = [self._atomic(place) if is_atomic else self._store(place)]
        if self.chance(0.1):  # in place
            lines[:0] = [*self._add_to_total(place), _BARRIER]
        if self.chance(0.3 if place.is_block else 0.15):  # near there, or just there by other means
            region = region if self.chance(0.6) else self.region(scope, output, moves)
            again = self.destination(scope, region, min(self.block_share, 0.3)) if self.chance(0.7) else place
            lines += [
                _BARRIER,
                *(self._add_to_total(again) if self.chance(0.6) else ["total += 1", self._store(again)]),
            ]
        if self.has(Feature.ALIASES, 0.7):
            lines = [_BARRIER, *lines, _BARRIER]
        return [*lines, *[_BARRIER] * (scope.in_loop and len(lines) > 1), *["plane += 1"] * moves]

    def _store(self, place: Place) -> str:
        value = _FROM_TOTAL[place.layout]
        if self.has(Feature.BOOLS, 0.5):
            value = self.pick(f"({value} % 3 == 0)", f"(({value} & 3) * 0.5)", f"({value} & 6)")
        value = self.with_effect(value, 0.6)
        if place.is_block:
            checks = f", boundary_check={place.mask}" if place.mask else ""
            if self.chance(0.05):
                return f"tl.store({place.pointer}, tl.cast(K, {place.tensor}.dtype.element_ty){checks})"
            if self.has(Feature.BOOLS, 0.6):
                name = self.name("out")
                return f"{name} = {place.pointer}; tl.store({name}, {value}.to({name}.dtype.element_ty){checks})"
            if self.chance(0.15) or self.has(Feature.MODULES, 0.3):
                helper = self.helper("p, value", [f"tl.store(p, value.to(p.dtype.element_ty){checks})"])
                return f"{helper}({place.pointer}, {value})"
            return f"tl.store({place.pointer}, {value}.to({place.tensor}.dtype.element_ty){checks})"
        if self.chance(0.08):  # one that the store broadcasts
            value = self.pick("3", "K", "tl.sum(total)", *["tl.sum(total, 0)[None, :]"] * (place.layout == "mn"))
        if place.mask and (self.chance(0.1) or self.has(Feature.MODULES, 0.3)):
            return (
                f"{self.helper('p, value, live', ['tl.store(p, value, live)'])}({place.pointer}, {value}, {place.mask})"
            )
        return f"tl.store({place.pointer}, {value}{f', mask={place.mask}' if place.mask else ''})"

    def _atomic(self, place: Place) -> str:
        operation = self.pick("add", "add", "add", "max", "min", "and", "or", "xor")
        value = f"(({_FROM_TOTAL[place.layout]} & 7) - {83 if operation in ('max', 'min') else 0})"
        value = self.with_effect(value, 0.4)
        options = (f", mask={place.mask}" if place.mask else "") + ", sem='relaxed'" * self.chance(0.3)
        return f"tl.atomic_{operation}({place.pointer}, {value}.to({place.tensor}.dtype.element_ty){options})"
