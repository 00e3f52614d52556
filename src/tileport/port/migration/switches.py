"""The part of `--to both` that gives kernels a switch. Block pointers become its pointer arm afterwards."""

from collections.abc import Collection

from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import Options
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import migration
from tileport.ir.trace import Access, Trace
from tileport.port.driver import Port, port_kernel
from tileport.port.library_support import LibrarySupport
from tileport.port.migration.goal import Goal
from tileport.port.migration.results import MigratedFile, MigratedKernel, Switch
from tileport.port.policy import Accesses, Policy
from tileport.port.switching import Switched
from tileport.source.kernels import find_kernels, has_switch, qualified_name, with_helpers
from tileport.source.modules import Function, Module
from tileport.source.nodes import called_name


def with_switches(module: Module, result: MigratedFile, goal: Goal, only: Collection[str] | None = None) -> str:
    """What became of each kernel goes into `result`. `only` names those for which this is a second try."""
    named = [kernel for kernel in find_kernels(module) if not goal.kernels or _is_among(kernel, goal.kernels)]
    result.names |= {name for kernel in named for name in (kernel.name, qualified_name(kernel), *_parameters(kernel))}
    kernels = [
        kernel
        for kernel in named
        if (goal.kernels or _may_gain(kernel, goal)) and (only is None or qualified_name(kernel) in only)
    ]
    if not kernels:
        return module.source.text
    output = Switched(module, kernels, goal.chips)
    options, tensors = Options(host=goal.host, switched=True), frozenset(goal.tensors)
    policy = Policy(options, accesses=Accesses.PLAIN_TILES, falls_back=True, tensors=tensors, output=output)
    for kernel in kernels:
        entry = _entry(result, kernel, is_first=only is None)
        if has_switch(kernel):
            entry.switch = Switch(qualified_name(kernel), is_new=False)
        elif not entry.is_refused:
            _record(port_kernel(kernel, policy), entry, goal, output)
    text = output.text()
    if text != module.source.text:
        result.uses(LibrarySupport(module).path, ["with_descriptors"])
    return text


def _is_among(kernel: Function, names: Collection[str]) -> bool:
    return kernel.name in names or qualified_name(kernel) in names


def _parameters(kernel: Function) -> list[str]:
    return [parameter.arg for parameter in kernel.parameters]


def _may_gain(kernel: Function, goal: Goal) -> bool:
    if goal.tensors:
        return has_switch(kernel) or not set(goal.tensors).isdisjoint(_parameters(kernel))
    called = (called_name(call) for function in with_helpers(kernel) for call in function.calls)
    return has_switch(kernel) or not {"dot", "dot_scaled"}.isdisjoint(called)


def _entry(result: MigratedFile, kernel: Function, is_first: bool) -> MigratedKernel:
    for entry in result.kernels:
        if (
            entry.location.line == kernel.node.lineno
            if is_first
            else entry.switch and entry.switch.kernel == qualified_name(kernel)
        ):
            return entry
    result.kernels.append(entry := MigratedKernel(kernel.name, kernel.location))
    result.kernels.sort(key=lambda one: one.location.line)
    return entry


def _record(port: Port, entry: MigratedKernel, goal: Goal, output: Switched) -> None:
    accesses = list(dict.fromkeys(one.access for one in port.plan.accesses)) if port.plan and not port.refusals else []
    tensors = [*dict.fromkeys(name for access in accesses for name in _tensors(port.trace, access))]
    if entry.switch is not None:  # the second try has other lines, so the first one's reasons stand
        if accesses:
            entry.fallbacks = [
                one for one in entry.fallbacks if one.message.split("`")[1:2] not in ([name] for name in tensors)
            ]
    elif port.refusals:
        entry.fallbacks = port.refusals
    else:
        entry.fallbacks = [
            Diagnostic(reason.rule, reason.location, _subject(_tensors(port.trace, access)) + reason.message)
            for access, reason in sorted(port.fallbacks.items(), key=lambda item: item[0].clock)
        ]
        entry.fallbacks = list(dict.fromkeys(entry.fallbacks))
    if not accesses and not entry.fallbacks:
        reason = (
            "it has no access to those tensors"
            if goal.tensors
            else "none of the matrices that it loads or stores meets a dot"
        )
        entry.fallbacks = [Diagnostic(migration.NOTHING_TO_GAIN, entry.location, reason)]
    entry.descriptor_accesses, entry.requires = len(accesses), port.requires if accesses else []
    entry.switch = Switch(qualified_name(port.kernel), tensors, [*goal.chips], output.needs.get(port.kernel, []))


def _subject(tensors: list[str]) -> str:
    return f"`{'`, `'.join(tensors)}`: " if tensors else ""


def _tensors(trace: Trace | None, access: Access) -> list[str]:
    assert trace is not None
    return sorted(map(str, tensors_of(trace, access.arguments["pointer"]) or ()))
