"""One recorded launch, as the original takes it and as its fused copy does."""

import copy
import functools
import math
import re

from tileport.analysis.host.launches import tuned_values
from tileport.analysis.statements import trace_kernel
from tileport.ascend.analysis.blocks import grid_divisor, split_of
from tileport.ascend.analysis.configurations import Configuration, Setting, as_configuration, launched
from tileport.diagnostics.messages import Refusal
from tileport.harness.recording import RecordedLaunch
from tileport.source.launches import possible_launches
from tileport.source.modules import Function

Block = tuple[str, int, int, str]  # its parameter and its new size; the grid's axis, and the count of its channels


def grid_parameters(original: Function, fused: Function) -> list[str]:
    """The three that `fuse` adds, or none."""
    added = [parameter.arg for parameter in fused.parameters[len(original.parameters) :]]
    return added if len(added) == 3 and all(re.fullmatch(r"grid_\d(_\d+)?", name) for name in added) else []


@functools.cache
def changed_constants(original: Function, fused: Function) -> dict[str, set[Setting]]:
    """The values that only the fused file's launches give. Those of an autotuner are replayed as for any port."""
    before, after = (launched(kernel, Configuration()) for kernel in (original, fused))
    names = [one.arg for one in original.parameters if not any(tuned_values(fused, one.arg))]
    changed = {}
    for name in names if possible_launches(fused) else ():
        old, new = ({one.values[name] for one in sites if name in one.values} for sites in (before, after))
        if old and new - old:
            changed[name] = new - old
    return changed


@functools.cache
def new_block(original: Function, fused: Function) -> Block | None:
    """If the launches of the fused file differ from the original's by another block, and by the grid that it needs."""
    changes = [(name, size) for name, sizes in changed_constants(original, fused).items() for size in sizes]
    if len(changes) != 1 or type(size := changes[0][1]) is not int or size < 1:
        return None
    try:
        trace = trace_kernel(original)
    except Refusal:
        return None
    block = next(parameter for parameter in trace.parameters if parameter.name == changes[0][0])
    split = split_of(trace, block)
    if split is None or not all(grid_divisor(launch, block, *split) for launch in possible_launches(fused)):
        return None
    return block.name, size, split[0], split[1].name


def covers_its_channels(launch: RecordedLaunch, block: Block) -> bool:
    """Otherwise, as in some generated launches, its results depend on the block."""
    name, _, axis, channels = block
    size, count = (as_configuration(launch).values.get(one) for one in (name, channels))
    return isinstance(size, int) and isinstance(count, int) and launch.grid[axis] * size >= count


def for_original(launch: RecordedLaunch, grid: list[str]) -> RecordedLaunch:
    launch = copy.deepcopy(launch)
    if grid and all(name in launch.kwargs for name in grid):
        launch.grid = [launch.kwargs.pop(name) for name in grid]
        launch.parameters = [name for name in launch.parameters if name not in grid]
    return launch


def for_fused(launch: RecordedLaunch, grid: list[str], cores: int, block: Block | None = None) -> RecordedLaunch:
    launch = for_original(launch, grid)
    if block:
        name, size, axis, channels = block
        count = launch.arguments[channels]
        launch.grid[axis] = -(-(count["value"] if isinstance(count, dict) else count) // size)
        if name in launch.kwargs:
            launch.kwargs[name] = size
        else:
            launch.args[launch.parameters.index(name)] = size
    if grid:
        launch.parameters += grid
        launch.kwargs |= dict(zip(grid, launch.grid, strict=True))
        launch.grid = [min(cores, math.prod(launch.grid)), 1, 1]
    return launch
