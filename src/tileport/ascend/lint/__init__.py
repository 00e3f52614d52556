"""`check --target ascend`."""

from collections.abc import Iterator
from functools import partial

from tileport.analysis.statements import trace_kernel
from tileport.ascend.lint.accesses import negative_offsets, scalar_accesses, unordered_writes
from tileport.ascend.lint.compiled import compiler_at_hand, planned
from tileport.ascend.lint.configurations import configurations
from tileport.ascend.lint.grids import fixed_steps, launched_grids
from tileport.ascend.lint.tiles import over_budget, short_axes
from tileport.backends.ascend import CHIPS, DEFAULT_CHIP, Chip, find_chip
from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.diagnostics.rules import ascend
from tileport.lint.subject import Subject, Suite, for_each
from tileport.source.kernels import calls, find_kernels
from tileport.source.modules import TL, Function, Module

_MOVED = ("insert_slice", "extract_slice", "get_element")


def lint_ascend(subject: Subject) -> Iterator[Diagnostic]:
    chip = find_chip(subject.arch) if subject.arch else DEFAULT_CHIP
    yield from _deprecated_calls(subject.module)
    yield from for_each(find_kernels(subject.module), partial(_lint_kernel, chip))


ASCEND_LINTS = Suite("ascend", CHIPS, (lint_ascend,))


def _lint_kernel(chip: Chip, kernel: Function) -> Iterator[Diagnostic]:
    yield from launched_grids(kernel, chip)
    try:
        trace = trace_kernel(kernel)
    except Refusal as refusal:
        location = refusal.location or kernel.module.source.locate(kernel.node)
        yield Diagnostic(ascend.NOT_CHECKED, location, f"its accesses were not checked: {refusal.message}")
        return
    launches = configurations(trace)
    found = [
        *negative_offsets(trace),
        *scalar_accesses(trace),
        *unordered_writes(trace),
        *short_axes(trace, launches),
        *fixed_steps(trace, launches),
    ]
    compiled = list(planned(trace, launches, chip)) if compiler_at_hand() else []
    # The planner's verdict beats any sum.
    if not any(finding.rule in (ascend.UB_PLAN, ascend.UB_OVERFLOW) for finding in compiled):
        found += over_budget(trace, launches, chip)
    known = {(finding.rule, finding.location.line) for finding in found}
    yield from found
    yield from (finding for finding in compiled if (finding.rule, finding.location.line) not in known)


def _deprecated_calls(module: Module) -> Iterator[Diagnostic]:
    for call in calls(module.source.tree) if any(name in module.source.text for name in _MOVED) else ():
        if (name := (module.external_name(call.func) or "").removeprefix(TL)) in _MOVED:
            yield Diagnostic(ascend.DEPRECATED_SLICE, module.source.locate(call), f"`tl.{name}` is deprecated")
