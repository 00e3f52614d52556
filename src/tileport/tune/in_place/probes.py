"""A recorded launch with shorter sizes that no block divides. A workload's own sizes are mostly round."""

import array
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from tileport.harness.recording import RecordedLaunch, Recording, is_tensor
from tileport.tune.in_place.grids import Doubt, Grid

_TYPECODES = {"torch.int32": "i", "torch.int64": "q"}
# Each keeps sorted offsets sorted, and a start plus a length within the next start.
_SHRINKINGS: dict[str, Callable[[int], int]] = {
    "ragged": lambda size: size * 83 // 101,
    "aligned": lambda size: size * 61 // 101 // 16 * 16,  # where descriptors fit
    "short": lambda size: size * 3 // 101,
}


def probes_of(
    launch: RecordedLaunch, sizes: Collection[str], grid: Grid | None, recording: Recording
) -> Iterator[tuple[str, RecordedLaunch]]:
    """`sizes` names integers, and tensors of lengths or offsets. Their new storages go into the recording."""
    for kind, shrink in _SHRINKINGS.items():
        old, storages, new = launch.arguments, [*launch.storages], {}
        for name in sizes:
            value = old.get(name, 0)
            if type(value) is int and value > 1:
                new[name] = min(value, shrink(value) | (16 if kind == "aligned" else 1))
            elif is_tensor(value):
                storage = launch.storages[value["storage"]]
                if value["dtype"] not in _TYPECODES:
                    raise Doubt(f"its limits come from `{name}`, which holds neither int32 nor int64")
                lengths = array.array(_TYPECODES[value["dtype"]], recording.storage(storage["sha256"]).read_bytes())
                shorter = array.array(lengths.typecode, (shrink(one) if one > 0 else one for one in lengths))
                storages[value["storage"]] = recording.add_storage(memoryview(shorter.tobytes()), storage["alignment"])
        args = [new.get(name, value) for name, value in zip(launch.parameters, launch.args, strict=False)]
        kwargs = {name: new.get(name, value) for name, value in launch.kwargs.items()}
        sized = [*grid.resized(launch.grid, old, old | new)] if grid else launch.grid
        yield kind, replace(launch, grid=sized, args=args, kwargs=kwargs, storages=storages)
