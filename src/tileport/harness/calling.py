"""Turns the launch of one kernel into the same call of another, with that one's own defaults and decorators.

A recording holds a launch as it left the decorators. What they added is taken out again, and the other kernel's add
their own. Only a size that cuts the work into programs stays as it was, since the grid was recorded for that size.
"""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from triton.runtime.autotuner import Autotuner

from tileport.harness.call_sites import passes_by_itself, tile_sizes
from tileport.harness.failures import rejected
from tileport.harness.jobs import FormFile
from tileport.harness.loading import LoadedKernel
from tileport.harness.outcomes import Caller, Outcome, Stop
from tileport.runtime.calls import bind

OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


@dataclass
class Call:
    parameters: list[str]
    args: list[Any]
    kwargs: dict[str, Any]
    notes: list[str] = field(default_factory=list)

    @property
    def named(self) -> dict[str, Any]:
        return {**dict(zip(self.parameters, self.args, strict=False)), **self.kwargs}


def read_caller(kernel: LoadedKernel, form: FormFile, call: Call, *, is_port: bool) -> Caller:
    """Of the kernel that made the launch."""
    caller = Caller(form, is_port, [describe(config) for config in kernel.configs], protected(kernel))
    for config in kernel.configs:
        if _is_in(config.kwargs, call.kwargs):
            caller.added = [name for name in config.all_kwargs() if name in call.kwargs]
            caller.has_hook = config.pre_hook is not None
            break
    else:
        caller.kept = [name for config in kernel.configs for name in config.all_kwargs()]
    for name, compute in kernel.heuristics.items():
        is_repeated = False
        with contextlib.suppress(Exception):  # it may ask about the machine, or for a shape that is not generated
            is_repeated = _is_in({name: compute(call.named)}, call.kwargs)
        if name in call.kwargs:
            (caller.added if is_repeated else caller.kept).append(name)
    return caller


def describe(config: Any) -> str:
    return ", ".join(f"{name}={value}" for name, value in config.all_kwargs().items())


def protected(kernel: LoadedKernel) -> list[str] | None:
    """The arguments that its autotuner keeps from the effects of its trials. None if nothing needs keeping."""
    tuner = kernel.tuner
    if tuner is None or len(tuner.configs) < 2 or tuner.user_defined_pre_hook or tuner.configs[0].pre_hook:
        return None
    return [*tuner.reset_to_zero, *tuner.restore_value]


def calls_of(kernel: LoadedKernel, form: FormFile, call: Call, caller: Caller) -> Iterator[Call]:
    """One for each config that the launched kernel lacks, after one with the launch's own config."""
    tuned = {name: call.kwargs[name] for name in caller.added}
    shared = [config for config in kernel.configs if _is_in(config.kwargs, tuned)]
    novel = [config for config in _usable(kernel, call) if describe(config) not in caller.configs]
    if caller.has_hook and not any(config.pre_hook for config in kernel.configs):
        raise Stop(Outcome("inconclusive", "only one kernel's autotune config has a pre_hook, which is not replayed"))
    seen: list[dict[str, Any]] = []
    for config in [*shared[:1], *novel] or [None]:
        own = _decorated(kernel, form, call, caller, config, is_pinned=True)
        values = {name: own.kwargs.get(name) for name in config.kwargs} if config else {}
        if values not in seen:
            seen.append(values)
            yield own


def calls_by_config(kernel: LoadedKernel, form: FormFile, call: Call, caller: Caller) -> Iterator[tuple[str, Call]]:
    """For the compiler, which needs no grid."""
    for config in _usable(kernel, call):
        yield describe(config), _decorated(kernel, form, call, caller, config, is_pinned=False)


def by_name(kernel: LoadedKernel, call: Call) -> Call:
    """With the values that were recorded, whatever the kernel's decorators would choose."""
    own = _arranged(kernel, call, by_position=False)
    named = call.named
    for name, compute in kernel.heuristics.items():
        if name in own.parameters and name not in own.named:  # host descriptors, for example
            own.kwargs[name] = compute({**named, **own.named})
    return _checked(kernel, own)


def _usable(kernel: LoadedKernel, call: Call) -> list[Any]:
    tuner = kernel.tuner
    if tuner is None or len(tuner.configs) < 2:
        return kernel.configs
    tuned = {name for config in tuner.configs for name in config.all_kwargs()}
    tuner.nargs = {name: value for name, value in call.named.items() if name not in tuned}
    with contextlib.suppress(Exception):
        return list(tuner.prune_configs({name: value for name, value in call.kwargs.items() if name not in tuned}))
    return kernel.configs


def _decorated(
    kernel: LoadedKernel, form: FormFile, call: Call, caller: Caller, config: Any, *, is_pinned: bool
) -> Call:
    written = Call(call.parameters, call.args, {k: v for k, v in call.kwargs.items() if k not in caller.added})
    own, renamed = _arranged(kernel, written, by_position=not caller.is_port), _renamed(kernel, call)
    recorded = {renamed.get(name, name): call.kwargs[name] for name in caller.added}
    kept = {renamed.get(name, name) for name in caller.kept} if is_pinned else set()

    def add(name: str, value: Any) -> None:
        is_other = is_pinned and name in recorded and name not in OPTIONS and not _is_in({name: value}, recorded)
        if is_other and name in (renamed.get(size, size) for size in tile_sizes(caller.form)):
            own.notes.append(f"the two kernels choose `{name}` differently, and the grid must follow; both got one")
            value = recorded[name]
        if name not in own.parameters[: len(own.args)]:
            own.kwargs[name] = value

    for decorator in kernel.decorators:
        if isinstance(decorator, Autotuner):
            tuned = config.all_kwargs() if config else recorded
            for name in (name for name in tuned if not (is_pinned and name in own.kwargs)):
                add(name, recorded.get(name, tuned[name]) if is_pinned and name in OPTIONS else tuned[name])
            continue
        for name, compute in decorator.values.items():
            if name in (*own.parameters, *OPTIONS) and not (name in kept and name in own.kwargs):
                try:
                    add(name, compute({**written.named, **own.named}))
                except (ValueError, AssertionError) as error:
                    raise Stop(rejected("original" if caller.is_port else "port", str(error))) from error
    for name in (name for name in recorded if name in (*own.parameters, *OPTIONS) and name not in own.named):
        _supply(kernel, form, own, name, recorded[name], caller)
    if config and config.pre_hook and describe(config) not in caller.configs[: len(caller.configs) * is_pinned]:
        config.pre_hook(own.named)  # it may set a descriptor's block
    return _checked(kernel, own)


def _supply(kernel: LoadedKernel, form: FormFile, own: Call, name: str, value: Any, caller: Caller) -> None:
    """An argument that only the launched kernel's decorators add."""
    if name in OPTIONS or caller.is_port or passes_by_itself(form, name, own.parameters.index(name)):
        own.kwargs[name] = value
    elif inspect.signature(kernel.function.fn).parameters[name].default is inspect.Parameter.empty:
        reason = f"the original's decorators supply `{name}`, and the port's do not, so the same call of it fails"
        raise Stop(Outcome("different", reason, "signature"))


def _renamed(kernel: LoadedKernel, call: Call) -> dict[str, str]:
    declared, recorded = kernel.function.arg_names, call.parameters
    pairs = zip(recorded, declared, strict=True) if len(recorded) == len(declared) else ()
    return {old: new for old, new in pairs if new not in recorded and old not in declared}


def _arranged(kernel: LoadedKernel, call: Call, *, by_position: bool) -> Call:
    """A hand-written port may rename, add or drop parameters."""
    declared, renamed = list(kernel.function.arg_names), _renamed(kernel, call)
    names = [renamed.get(name, name) for name in call.parameters[: len(call.args)]]
    # Options that name a file or a command are not taken from a recording.
    options = {k: v for k, v in call.kwargs.items() if k not in call.parameters and isinstance(v, (int, type(None)))}
    kwargs = {renamed.get(name, name): value for name, value in call.kwargs.items() if name in call.parameters}
    own = Call(declared, call.args, {**{name: kwargs[name] for name in declared if name in kwargs}, **options})
    same = next((at for at, name in enumerate(names) if declared[at : at + 1] != [name]), len(names))
    if same == len(names):
        return own
    # A call that fails needs no warning, and its caller will change it. One that binds goes wrong in silence.
    taken, signature = declared[: len(names)], inspect.signature(kernel.function.fn).parameters
    supplied = {*own.kwargs, *kernel.heuristics, *(name for config in kernel.configs for name in config.kwargs)}
    rest = (
        name in supplied or signature[name].default is not inspect.Parameter.empty for name in declared[len(names) :]
    )
    if by_position and len(taken) == len(names) and not supplied.intersection(taken) and all(rest):
        own.notes.append(f"the caller passes `{names[same]}` by position, where the port has `{declared[same]}`")
        return own
    moved = {name: value for name, value in zip(names[same:], call.args[same:], strict=True) if name in declared}
    notes = ["the port has other parameters, so its callers must change; it got its arguments by name"] * by_position
    return Call(declared, call.args[:same], {**moved, **own.kwargs}, notes)


def _checked(kernel: LoadedKernel, call: Call) -> Call:
    try:
        bind(kernel.function, tuple(call.args), call.kwargs)
    except TypeError as error:
        raise TypeError(f"the recorded arguments do not fit it ({error}); let the command launch this kernel") from None
    return call


def _is_in(values: Mapping[str, Any], among: Mapping[str, Any]) -> bool:
    """Tensors and descriptors are never taken to be the same."""
    return all(
        name in among and not hasattr(value, "shape") and bool(value == among[name]) for name, value in values.items()
    )
