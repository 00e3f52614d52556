"""One recorded launch, as the original takes it and as its fused copy does."""

import copy
import functools
import math
import re

from tileport.analysis.statements import trace_kernel
from tileport.ascend.analysis.blocks import split_of
from tileport.ascend.analysis.configurations import Given, configurations
from tileport.diagnostics.messages import Refusal
from tileport.harness.recording import RecordedLaunch
from tileport.source.modules import Function

Block = tuple[str, int, int, str]  # its parameter and its new size; the grid's axis, and the count of its channels


def grid_parameters(original: Function, fused: Function) -> list[str]:
    """The three that `fuse` adds, or none."""
    added = [parameter.arg for parameter in fused.parameters[len(original.parameters) :]]
    return added if len(added) == 3 and all(re.fullmatch(r"grid_\d(_\d+)?", name) for name in added) else []


@functools.cache
def new_block(original: Function, fused: Function) -> Block | None:
    """Where the launches of the fused file have another block than the original's."""
    try:
        trace, other = trace_kernel(original), trace_kernel(fused)
    except Refusal:
        return None
    before, after = (configurations(one, Given())[0].values for one in (trace, other))
    for parameter in trace.parameters:
        size = after.get(parameter)
        if type(size) is int and size > 0 and size != before.get(parameter) and (split := split_of(trace, parameter)):
            return parameter.name, size, split[0], split[1].name
    return None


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
