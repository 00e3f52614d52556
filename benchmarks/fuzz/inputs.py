"""The parameters that a random kernel may have, and one launch as plain data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

OUTPUTS = ("y0_ptr", "y1_ptr", "y2_ptr")
# b_ptr is floating, and c_ptr is None unless FLAG is set.
DATA = ("a_ptr", "b_ptr", "c_ptr")
# Codes reach the ends of their type, mask_ptr holds conditions, and words are ids with noise in their upper half.
INDICES = ("ids_ptr", "slots_ptr", "codes_ptr", "mask_ptr", "words_ptr")
# Helpers with effects write to log_ptr, and a kernel for `fuse` has its state in state_ptr.
TENSORS = (*DATA, *INDICES, "state_ptr", "log_ptr", *OUTPUTS)
SCALARS = (
    *("M", "N", "K", "T", "L", "shift", "start", "limit", "least", "first", "end"),
    *("stride_p", "stride_r", "stride_c", "step_d", "step_t"),
)
CONSTANTS = ("FLAG", "BM", "BN")
TUPLES = {"tensors": ("a_ptr", "b_ptr"), "sizes": ("M", "N"), "strides": ("stride_p", "stride_r", "stride_c")}

_ALIGNMENT = 16  # in elements, so enough for any type


@dataclass(frozen=True)
class Storage:
    contents: str  # names a stream of numbers
    dtype: str
    length: int
    phase: int = 0  # where in the stream it starts
    pages: tuple[int, ...] | None = None  # if it is sparse, those to fill before the launch


@dataclass(frozen=True)
class Inputs:
    grid: tuple[int, int]
    scalars: Mapping[str, Any]
    storages: Mapping[str, Storage]
    views: Mapping[str, tuple[str, int]] = field(default_factory=dict)  # storage and offset, if not its own and 0
    slack: int | None = None  # the elements that a port may touch beyond the original's. None for all there are
    idle: int = 0  # so many programs along the first axis return at once, and the model skips them

    def view(self, name: str) -> tuple[str, int]:
        return self.views.get(name, (name, 0))

    def cut_to(self, reach: Mapping[str, tuple[int, int]]) -> "Inputs":
        """With no more in each storage than its pointers' own elements, and those from the first to the last given."""
        storages, views = {}, {}
        for name, storage in self.storages.items():
            offsets = {tensor: self.view(tensor)[1] for tensor in TENSORS if self.view(tensor)[0] == name}
            low, high = min(offsets.values()), max(offsets.values())
            if name in reach:
                slack = self.slack or 0
                low, high = min(low, reach[name][0] - slack), max(high, reach[name][1] + slack)
            low = max(low - low % _ALIGNMENT, 0) if storage.pages is None else 0
            storages[name] = replace(storage, length=min(high + 1, storage.length) - low, phase=storage.phase + low)
            views |= {tensor: (name, offset - low) for tensor, offset in offsets.items()}
        return replace(self, storages=storages, views=views)

    def only(self, parameters: list[str]) -> "Inputs":
        names = {name for parameter in parameters for name in TUPLES.get(parameter, [parameter])}
        needed = {self.view(name)[0] for name in names}
        return replace(
            self,
            scalars={name: value for name, value in self.scalars.items() if name in names or name in CONSTANTS},
            storages={name: storage for name, storage in self.storages.items() if name in needed},
            views={name: view for name, view in self.views.items() if name in names and view != (name, 0)},
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(fields: Mapping[str, Any]) -> "Inputs":
        storages = {
            name: Storage(**{**storage, "pages": None if storage["pages"] is None else tuple(storage["pages"])})
            for name, storage in fields["storages"].items()
        }
        views = {name: tuple(view) for name, view in fields["views"].items()}
        return Inputs(**{**fields, "grid": tuple(fields["grid"]), "storages": storages, "views": views})
