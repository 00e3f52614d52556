"""Random launches that suit a kernel. Data are small whole numbers, so that sums are exact in any order."""

import random
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.fuzz.features import Feature
from benchmarks.fuzz.inputs import DATA, OUTPUTS, Inputs, Storage

_ROWS, _INPUT_PLANES, _OUTPUT_PLANES, _MOST_CODES = 40, 16, 10, 130
_FLOATS = ["float32", "float32", "float16", "bfloat16"]
_NARROW = ["int8", "uint8", "int8", "uint8", "int16", "uint16", "uint32"]
_INT32_MAX = 2**31 - 1
_WIDE = 64  # the card splits such a block into several boxes
_LIMITS = [*[_INT32_MAX] * 8, _INT32_MAX - 1, _INT32_MAX - 7, 2**30, 2**20, 2**31, 2**40, 2**63 - 1, 5, 12]
_LEASTS = [*[-(2**31)] * 4, -_INT32_MAX, -_INT32_MAX, -(2**30), -(2**40), -1, 0, 2]


@dataclass
class Needs:
    """What a kernel asks of its launches."""

    features: frozenset[Feature] = frozenset()
    has_dot: bool = False
    has_atomics: bool = False
    divides: bool = False
    has_triangle: bool = False  # a mask that ties one axis to another
    is_scattered: bool = False  # a port may move a tile element by element, which takes the model long
    has_odd_rows: bool = False  # they mostly start off a 16-byte boundary
    far_axis: str = ""  # along which some accesses lie 2**31 elements into their tensors
    far_is_wide: bool = False  # they compute in int64, and may lie further
    far_by_grid: bool = False  # the grid reaches there, and all but its last programs return at once
    fixed: dict[str, int] = field(default_factory=dict)  # by an autotuner


def random_inputs(needs: Needs, seed: int, number: int) -> Inputs:
    return _Launch(needs, random.Random(f"inputs {seed} {number}"), is_tidy=number >= 2).inputs()


class _Launch:
    def __init__(self, needs: Needs, rng: random.Random, is_tidy: bool) -> None:
        """A tidy launch meets the usual requirements of descriptors. It comes after others were rejected."""
        self.needs, self.rng, self.is_untidy = needs, rng, not is_tidy
        self.scalars = self._scalars()
        self.has_long_codes = self.has(Feature.NARROW, 0.2)

    def has(self, feature: Feature, probability: float = 1) -> bool:
        return self.rng.random() < probability and feature in self.needs.features

    def inputs(self) -> Inputs:
        needs, width = self.needs, self.scalars["stride_r"]
        storages, grid, idle = self._storages(), self._grid(), 0
        sparse, length = DATA if self.has_long_codes else (), 2**24
        if self.has(Feature.HUGE):
            self.scalars |= self._far_scalars() if needs.far_axis else self._huge_steps()
            sparse, length = (*DATA, *OUTPUTS), 2**32 + 2**24 + _OUTPUT_PLANES * self.scalars["stride_p"]
        if needs.far_axis:
            idle = self.scalars["first"] * needs.far_by_grid
            grid = (idle + 2, 1)
        storages |= {name: replace(storages[name], length=length, pages=()) for name in sparse}
        views = {}
        if self.has(Feature.VIEWS):
            for name in (*DATA, *OUTPUTS):
                rows = (2**15 if self.has_long_codes else _MOST_CODES) if name in DATA else _ROWS
                views[name] = (name, before := rows * 96)
                storages[name] = replace(storages[name], length=storages[name].length + before)
        if self.has(Feature.ALIASES, 0.9):
            for name in self.rng.choice([OUTPUTS[1:], OUTPUTS[1:], ("a_ptr", "c_ptr"), (*OUTPUTS[1:], "a_ptr")]):
                shift = self.rng.choice([0, 0, 0, 0, 0, 16, width, width * _ROWS, 4 * width * _ROWS])
                views[name] = ("y0_ptr", views.get("y0_ptr", ("", 0))[1] + shift)
                del storages[name]
        is_exact = self.has(Feature.RAGGED) or not needs.has_triangle
        slack = (0 if is_exact else 2 * self.scalars["stride_r"]) if self.has(Feature.TIGHT) else None
        return Inputs(grid, self.scalars, storages, views, slack, idle)

    def _grid(self) -> tuple[int, int]:
        if self.scalars["BN"] == _WIDE:  # two side by side would overlap the next row
            return self.rng.choice([1, 2]), 1
        if self.needs.is_scattered:
            return self.rng.choice([(1, 1), (1, 2), (2, 1)])
        return self.rng.choice([1, 2, 2]), self.rng.choice([1, 2])

    def _scalars(self) -> dict[str, Any]:
        choose, empty = self.rng.choice, [] if self.needs.divides else [0]
        odd = ([67, 68] + [65, 66, 67, 68, 70, 79] * 8 * self.needs.has_odd_rows) * self.is_untidy
        width = 64 if self.needs.far_axis else choose([64, 80, 96] * 5 + odd)
        widths = [4, 8, 8, 8] * self.is_untidy + [16] * 4 + [_WIDE] * (not self.needs.is_scattered)
        steps = choose([(1, 8), (16, 1)])
        return {
            "M": choose([*empty, 1, 3, 5, 7, 8, 11, 13, 16]),
            "N": choose([*empty, 1, 3, 9, 13, 16, 19, 22, 27, 32]),
            "K": choose([0, 1, 2, 2, 3, 3]),
            "T": choose([1, 2, 3, 5]),
            "L": choose([1, 2, 3, 4, 6]),
            "shift": choose([-3, -1, 0, 1, 2, 3, 5, 8]),
            "start": choose([-16, 0, 16, 16, 512, 512, *[5] * self.is_untidy]),
            "limit": choose(_LIMITS),
            "least": choose(_LEASTS),
            "stride_p": _ROWS * width,
            "stride_r": width,
            "stride_c": choose([1] * 15 + [2] * self.is_untidy),
            "step_d": steps[0],
            "step_t": steps[1],
            "FLAG": self.rng.random() < 0.5,
            "BM": choose([1, 2, 4, 4, 8, 8, 8, 8]),
            "BN": 16 if self.needs.has_dot else choose(widths),
            **self.needs.fixed,
        }

    def _far_scalars(self) -> dict[str, int]:
        """The last of two programs ends with the tensor."""
        further = [2**31 + 2**12, 2**32] * self.needs.far_is_wide
        elements, is_row = self.rng.choice([2**31, 2**31, 2**31 - 2**12, *further]), self.needs.far_axis == "m"
        count, block = (elements // 64, self.scalars["BM"]) if is_row else (elements, self.scalars["BN"])
        return {"first": count // block - 2, "end": count - self.rng.choice([0, 0, 1, 3, block + 1])}

    def _huge_steps(self) -> dict[str, int]:
        planes = [{"stride_p": step} for step in (2**28, 2**30, 2**31 - 2**12, 2**31, 2**32)]
        rows = [{"stride_r": step, "stride_p": step * _ROWS} for step in (2**25, 2**27)]
        return self.rng.choice([*planes, *rows]) | self.rng.choice([{}, {"start": 2**31 - 2**12}, {"start": 2**31}])

    def _storages(self) -> dict[str, Storage]:
        choose, plane = self.rng.choice, self.scalars["stride_p"]
        usable = [*_FLOATS, "int32"] + ["int64", "int8", "int16", "float64"] * (self.rng.random() < 0.3)
        usable += _NARROW * self.has(Feature.NARROW, 0.7)
        usable += ["bool"] * len(usable) * 2 * (self.has(Feature.BOOLS, 0.8) and self.is_untidy)
        atomic = ["int32", "int32", "int32", "float32", "float16", *["uint32"] * self.has(Feature.NARROW)]
        written = atomic if self.needs.has_atomics else usable
        indices = _NARROW if self.has(Feature.NARROW, 0.8) else ["int32", "int32", "int64"]
        data = "bytes" if self.has(Feature.NARROW, 0.7) else "data"
        kinds = {
            **{name: (data, choose(usable), _INPUT_PLANES * plane) for name in ("a_ptr", "c_ptr")},
            **{name: ("old", choose(written), _OUTPUT_PLANES * plane) for name in OUTPUTS},
            "b_ptr": ("data", choose(_FLOATS), _INPUT_PLANES * plane),
            "state_ptr": ("old", choose(_FLOATS), plane),
            "log_ptr": ("old", "int32", 256),
            "ids_ptr": ("ids", choose(indices), 256),
            "slots_ptr": ("slots", choose([name for name in indices if name.startswith("int")]), 32),
            "codes_ptr": (*self._codes(), 256),
            "mask_ptr": (choose(["flags", "flags", "runs"]), choose(["bool", "bool", "int8", "int32"]), 4 * plane),
            "words_ptr": ("words", "int64", 256),
        }
        return {name: Storage(*kind, 32 * self.rng.randrange(1024)) for name, kind in kinds.items()}

    def _codes(self) -> tuple[str, str]:
        """Their stream and type. Only a view has rows for negative ones."""
        if self.has_long_codes:
            signed = ("codes16", "int16") if self.has(Feature.VIEWS) else ("codes15", "int16")
            return self.rng.choice([signed, ("codes16", "uint16")])
        choices = [("padded", "int32"), ("padded", "int64")] * self.has(Feature.VIEWS)
        if self.has(Feature.NARROW):
            choices += [("codes8", "uint8"), ("codes8" if self.has(Feature.VIEWS) else "codes7", "int8")] * 2
            choices.append(("codes8", self.rng.choice(["int16", "uint16", "uint32", "uint64"])))
        return self.rng.choice(choices or [("codes8", "int32")])
