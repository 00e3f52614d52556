"""Chooses the dtypes and constexprs to prove a kernel for: those of its launches, of its configs, and of `--set`."""

import ast
import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tileport.errors import InputError
from tileport.harness.session import Task
from tileport.prove.signatures import Numbers, Parameter
from tileport.prove.surveys import Survey

_FLOATS = ("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2")
_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
_TRITON_NAMES = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64", "bool": "int1"}
_TRITON_NAMES |= {"float8_e4m3fn": "fp8e4nv", "float8_e5m2": "fp8e5"}
_LARGE_BLOCKS = (256, 128, 512)
_SOME_SIZE = 64  # for a witness to start from


@dataclass(frozen=True)
class Dtype:
    name: str


@dataclass
class Specialisation:
    arguments: dict[str, Any]  # as a recording holds them
    task: Task | None  # the launch that they came from
    types: dict[str, str] = field(default_factory=dict)  # of the integers that are not left to Triton
    is_tuned: bool = False
    seen: list[Numbers] = field(default_factory=list)  # the user's own launches that have these dtypes and constexprs


def parse_settings(texts: Sequence[str]) -> dict[str, object]:
    settings: dict[str, object] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if (dtype := value.removeprefix("tl.").removeprefix("torch.")) in (*_FLOATS, *_INTEGERS, "bool"):
            settings[name] = Dtype(dtype)
            continue
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            if isinstance(literal := ast.literal_eval(value), (int, float, str, type(None))):
                settings[name] = literal
                continue
        raise InputError(f"--set {text}: give NAME=VALUE, with a number, True, False, None, a quoted string or a dtype")
    return settings


def missing(survey: Survey, settings: Mapping[str, object]) -> list[str]:
    """The constexprs that need a launch, or `--set`."""
    known = {*settings, *survey.defaults, *(survey.configs[0] if survey.configs else ())}
    return [name for name in survey.constexprs if name not in known]


def specialisations(
    survey: Survey, launches: Sequence[tuple[dict[str, Any], Task | None]], settings: Mapping[str, object]
) -> list[Specialisation]:
    found: dict[str, Specialisation] = {}
    for given, task in launches:
        configs = [{k: v for k, v in config.items() if k in survey.names} for config in survey.configs] or [{}]
        for config in configs:
            chosen = Specialisation(survey.defaults | given | config, task, is_tuned=len(configs) > 1)
            for name in survey.names:
                if name in settings:
                    _set(chosen, name, settings[name], name in survey.constexprs)
                chosen.arguments.setdefault(name, _SOME_SIZE)
            key = [
                value if name in survey.constexprs else _kind(value) for name, value in sorted(chosen.arguments.items())
            ]
            first = found.setdefault(repr(key), chosen)
            if task and not task.launch.is_generated and all(task.launch.grid):
                numbers = {k: v.get("offset") if isinstance(v, dict) else v for k, v in chosen.arguments.items()}
                first.seen.append({name: value for name, value in numbers.items() if isinstance(value, int)})
    return list(found.values())


def variations(survey: Survey, covered: Sequence[Sequence[Parameter]]) -> list[dict[str, Any]]:
    """Generated launches have small sizes and equal blocks, take one arm of each branch, and may have only float32."""
    arguments = {one.name: one.sample for one in covered[0]}
    tuned = survey.configs[0] if survey.configs else {}
    constants = {name: arguments[name] for name in survey.constexprs if name not in tuned}
    blocks = [name for name, value in constants.items() if type(value) is int and value in (8, 16, 32, 64)]
    larger = dict(zip(blocks, itertools.cycle(_LARGE_BLOCKS)))
    sizes = {name: 8 * value for name, value in constants.items() if type(value) is int and 8 < value < 64}
    longer = sizes | larger if sizes.keys() - larger.keys() else {}
    others = {name: value / 2 + 1 for name, value in constants.items() if type(value) is float}
    others |= {name: not value for name, value in constants.items() if type(value) is bool}
    halves = {one.name: {"type": "tensor", "dtype": "torch.bfloat16"} for one in covered[0] if one.words == "float32"}
    has_halves = any(one.words in ("float16", "bfloat16") for parameters in covered for one in parameters)
    changes: list[Mapping[str, Any]] = [larger, longer, others, {} if has_halves else halves]
    return [{**arguments, **change} for change in changes if change]


def arguments_of(task: Task, survey: Survey) -> dict[str, Any]:
    """The launch may be the port's, whose parameters may have other names."""
    arguments, own = task.launch.arguments, task.launch.parameters
    theirs = {name: name if name in own or at >= len(own) else own[at] for at, name in enumerate(survey.names)}
    return {name: arguments[other] for name, other in theirs.items() if other in arguments}


def _set(chosen: Specialisation, name: str, value: object, is_constexpr: bool) -> None:
    if not isinstance(value, Dtype):
        chosen.arguments[name] = value
    elif is_constexpr:
        chosen.arguments[name] = {"type": "dtype", "name": _TRITON_NAMES.get(value.name, value.name)}
    elif type(chosen.arguments.get(name)) is int and value.name in ("int32", "int64"):
        chosen.types[name] = f"i{value.name[3:]}"
    else:
        earlier = chosen.arguments.get(name)
        if not isinstance(earlier, dict) or earlier.get("dtype") != f"torch.{value.name}":
            chosen.arguments[name] = {"type": "tensor", "dtype": f"torch.{value.name}"}


def _kind(value: Any) -> object:
    if isinstance(value, dict):
        return value.get("dtype", value)
    return (
        (-(2**31) <= value < 2**31, type(value))
        if isinstance(value, int)
        else type(value)
        if isinstance(value, float)
        else value
    )


def port_names(original: Survey, port: Survey) -> list[str]:
    """For each of the original's parameters. One that the port lacks has no name."""
    own = (name if name not in original.names else "" for name in (*port.names, *[""] * len(original.names)))
    return [name if name in port.names else renamed for name, renamed in zip(original.names, own, strict=False)]


def other_callers(original: Survey, port: Survey) -> str:
    """Why the same call might give the two kernels different arguments, if it might."""
    names = port_names(original, port)
    if names != port.names[: len(names)]:
        return "the port's parameters are not the original's, in their order"
    for name, theirs in zip(original.names, names, strict=True):
        if name in original.defaults and repr(port.defaults.get(theirs, ...)) != repr(original.defaults[name]):
            return f"the port's default for `{name}` is not the original's"
        if original.heuristics.get(name) != port.heuristics.get(theirs):
            return f"the port's heuristic for `{name}` is not the original's"
    if extra := sorted(set(port.heuristics) - set(names)):
        return f"the port's heuristic for `{extra[0]}`, which the original lacks, is not modelled"
    if not port.hooks <= original.hooks or (original.configs and not port.configs):
        return "the port's autotuner has a config, or a hook of one, that the original's lacks"
    return "" if original.habits == port.habits else "the port's autotuner prunes, or treats the tensors, otherwise"
