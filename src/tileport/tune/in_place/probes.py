"""A recorded launch with shorter sizes that no block divides. A workload's own sizes are mostly round."""

import array
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from tileport.harness.recording import RecordedLaunch, Recording, is_tensor
from tileport.tune.in_place.freedom import Freedom
from tileport.tune.in_place.grids import Doubt

ALIGNED, RAGGED, SHORT = "aligned", "ragged", "short"  # descriptors fit the first
_TYPECODES = {"torch.int32": "i", "torch.int64": "q"}
# Each keeps sorted offsets sorted, and a start plus a length within the next start.
_SHRINKINGS: dict[str, Callable[[int], int]] = {
    ALIGNED: lambda size: size * 61 // 101 // 16 * 16,
    RAGGED: lambda size: size * 83 // 101,
    SHORT: lambda size: size * 3 // 101,
}


def probe_of(
    launch: RecordedLaunch, kind: str | int, sizes: Collection[str], freedom: Freedom, recording: Recording
) -> RecordedLaunch:
    """`sizes` names integers, and tensors of lengths or offsets, whose new storages go into the recording.

    A `kind` that is a number asks for odd multiples of it.
    """
    old, storages, new = launch.arguments, [*launch.storages], dict[str, Any]()
    for name, value in ((name, old.get(name, 0)) for name in sizes):
        if type(value) is int and value > 1:
            if isinstance(kind, int):
                new[name] = min(value, ((value // kind - 1) | 1) * kind) if value >= kind else value
            else:
                new[name] = min(value, _SHRINKINGS[kind](value) | (16 if kind == ALIGNED else 1))
        elif is_tensor(value):
            storage = launch.storages[value["storage"]]
            if value["dtype"] not in _TYPECODES or storage["size"] % array.array(_TYPECODES[value["dtype"]]).itemsize:
                raise Doubt(f"its limits come from `{name}`, which holds neither int32 nor int64")
            lengths = array.array(_TYPECODES[value["dtype"]], recording.storage(storage["sha256"]).read_bytes())
            shrink = _to_odd_multiples(lengths, kind) if isinstance(kind, int) else _SHRINKINGS[kind]
            shorter = array.array(lengths.typecode, (shrink(one) if one > 0 else one for one in lengths))
            storages[value["storage"]] = recording.add_storage(memoryview(shorter.tobytes()), storage["alignment"])
    new |= freedom.flags_for(old | new)
    args = [new.get(name, value) for name, value in zip(launch.parameters, launch.args, strict=False)]
    kwargs = {name: new.get(name, value) for name, value in launch.kwargs.items()}
    grid = [*freedom.grid.resized(launch.grid, old, old | new)] if freedom.grid else launch.grid
    return replace(launch, grid=grid, args=args, kwargs=kwargs, storages=storages)


def _to_odd_multiples(table: Sequence[int], unit: int) -> Callable[[int], int]:
    """It may hold lengths, or offsets whose differences are lengths. Either way, one is to be an odd multiple."""
    for sixteenths in range(16, 0, -1):
        counts = [value * sixteenths // 16 // unit for value in table]
        steps = [later - earlier for earlier, later in itertools.pairwise(counts)]
        may_be_offsets = len({*table}) > 1 and sorted(table) == [*table]
        if any(count % 2 for count in counts) and (not may_be_offsets or any(step % 2 for step in steps)):
            return lambda value: value * sixteenths // 16 // unit * unit
    raise Doubt(f"its recorded lengths are too short to try an odd multiple of {unit}")
