"""`check --target ascend`."""

from collections.abc import Iterator
from functools import partial

from tileport.analysis.calls import Call
from tileport.analysis.language import call_language
from tileport.analysis.statements import trace_kernel
from tileport.ascend.analysis.configurations import Given, configurations
from tileport.ascend.lint.accesses import negative_offsets, scalar_accesses, unordered_writes
from tileport.ascend.lint.compiled import planned
from tileport.ascend.lint.grids import fixed_steps, launched_grids
from tileport.ascend.lint.tiles import over_budget, short_axes
from tileport.ascend.toolchain.compiler import AscendCompiler
from tileport.backends.ascend import CHIPS, DEFAULT_CHIP, Chip, find_chip
from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.diagnostics.rules import ascend
from tileport.ir.trace import Frame, Trace
from tileport.ir.values import Value
from tileport.lint.subject import Subject, Suite, for_each
from tileport.source.kernels import calls, find_kernels
from tileport.source.modules import TL, Function, Module
from tileport.source.nodes import called_name

_MOVED = ("insert_slice", "extract_slice", "get_element")


class _LintTrace(Trace):
    follows_types = False

    def model_call(self, call: Call, helper: Function | None = None) -> Value | None:
        """Libraries choose the slice operations by version, and import them from a module of their own."""
        if helper is None and not call.name and (name := called_name(call.node)) in _MOVED:
            call.name = name
            return call_language(call)
        return None


def ascend_lints(given: Given) -> Suite:
    return Suite("ascend", CHIPS, (partial(_lint_module, given),))


def trace_for_lints(kernel: Function) -> Trace:
    return trace_kernel(kernel, _LintTrace(Frame(kernel)))


def _lint_module(given: Given, subject: Subject) -> Iterator[Diagnostic]:
    chip = find_chip(subject.arch) if subject.arch else DEFAULT_CHIP
    yield from _deprecated_calls(subject.module)
    yield from for_each(find_kernels(subject.module), partial(_lint_kernel, given, chip))


def _lint_kernel(given: Given, chip: Chip, kernel: Function) -> Iterator[Diagnostic]:
    yield from launched_grids(kernel, chip)
    try:
        trace = trace_for_lints(kernel)
    except Refusal as refusal:
        location = refusal.location or kernel.module.source.locate(kernel.node)
        yield Diagnostic(ascend.NOT_CHECKED, location, f"its accesses were not checked: {refusal.message}")
        return
    launches = configurations(trace, given)
    found = [
        *negative_offsets(trace),
        *scalar_accesses(trace),
        *unordered_writes(trace),
        *short_axes(trace, launches),
        *fixed_steps(trace, launches),
    ]
    compiler = AscendCompiler.installed()
    compiled = list(planned(compiler, trace, launches, chip)) if compiler else []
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
