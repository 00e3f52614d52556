"""Launches with the same constants and dtypes compile alike, and so share their launch options."""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from tileport.harness.recording import RecordedLaunch, is_tensor
from tileport.harness.session import Task
from tileport.harness.timing.runs import LaunchOptions
from tileport.source.modules import Function
from tileport.tune.launch_options import Constant, Dtype


@dataclass
class Group:
    when: dict[str, Constant]
    tasks: list[Task] = field(default_factory=list)


def own_options(launch: RecordedLaunch) -> LaunchOptions:
    names = [option.name for option in fields(LaunchOptions)]
    return LaunchOptions(**{name: value for name in names if isinstance(value := launch.kwargs.get(name), int)})


def group_launches(kernel: Function, tasks: Sequence[Task], left_out: Collection[str] = ()) -> list[Group]:
    launches = [task.launch.arguments for task in tasks]
    columns: dict[str, list[Constant]] = {}
    for parameter in (one for one in kernel.parameters if one.arg not in left_out):
        values = [launch.get(parameter.arg) for launch in launches]
        dtypes: list[Constant] = [_dtype(value) for value in values]
        holds_tensors = any(dtypes) and all(dtype or value is None for dtype, value in zip(dtypes, values, strict=True))
        is_constant = parameter.annotation is not None and "constexpr" in ast.unparse(parameter.annotation)
        if is_constant and all(isinstance(value, bool | int | str | None) for value in values):
            columns[parameter.arg] = values
        elif holds_tensors and dtypes not in columns.values():  # one tensor speaks for those of its dtype
            columns[parameter.arg] = dtypes
    groups: dict[tuple[Constant, ...], Group] = {}
    for number, task in enumerate(tasks):
        when = {name: column[number] for name, column in columns.items()}
        groups.setdefault(tuple(when.values()), Group(when)).tasks.append(task)
    return list(groups.values())


def _dtype(value: Any) -> Dtype | None:
    """The name goes into the port, and a recording may come from anywhere."""
    match = re.fullmatch(r"torch\.([a-z]\w*)", str(value.get("dtype")), re.ASCII) if is_tensor(value) else None
    return Dtype(match.group(1)) if match else None
