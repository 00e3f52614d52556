"""What goes wrong with descriptors on the card or in the compiler. docs/hardware.md has the measurements."""

from collections.abc import Iterable, Iterator
from functools import partial

from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.diagnostics.rules import Rule, lint
from tileport.ir.atoms import Global, Guard, lone
from tileport.lint.hazards.alignment import misaligned
from tileport.lint.hazards.allocator import missing_allocator
from tileport.lint.hazards.arguments import ignored_strides, rounded_loads
from tileport.lint.hazards.front_end import refused_by_triton
from tileport.lint.hazards.kernel import Kernel
from tileport.lint.hazards.pipelining import small_pipelined_loads
from tileport.lint.hazards.races import races, unfinished_stores
from tileport.lint.hazards.ranges import out_of_range
from tileport.lint.subject import Subject, for_each
from tileport.lint.tracing import entry_points, trace_for_lint, uses_descriptors
from tileport.port.stamp import is_untouched
from tileport.source.kernels import has_switch
from tileport.source.modules import Function

_HAZARDS = (
    refused_by_triton,
    misaligned,
    out_of_range,
    unfinished_stores,
    races,
    missing_allocator,
    small_pipelined_loads,
    ignored_strides,
    rounded_loads,
)
# What a bare port leaves to its caller, in a comment.
_CALLERS_DUTIES = (
    lint.NO_ALLOCATOR,
    lint.UNALIGNED_STRIDE,
    lint.UNALIGNED_START,
    lint.SPILLED_TAIL,
    lint.EMPTY_EXTENT,
    lint.NEGATIVE_STORE,
    lint.NEGATIVE_STRIDE,
    lint.WIDE_COORDINATE,
    lint.INNER_STRIDE,
    lint.IGNORED_STRIDE,
)


def lint_hazards(subject: Subject) -> Iterator[Diagnostic]:
    kernels = filter(uses_descriptors, entry_points(subject.module))
    return for_each(kernels, partial(_hazards_of, subject))


def _hazards_of(subject: Subject, function: Function) -> Iterable[Diagnostic]:
    try:
        kernel = Kernel(subject, trace_for_lint(function))
    except Refusal as refusal:
        place = refusal.at(subject.module.source.locate(function.node)).location
        return [Diagnostic(lint.NOT_CHECKED, place, f"in `{function.name}`, {refusal.message}")]
    is_bare = kernel.claim.provenance is not None and kernel.claim.provenance.options.bare
    excused: tuple[Rule, ...] = _CALLERS_DUTIES if is_bare and is_untouched(subject.module.source.text.encode()) else ()
    excused = (*_CALLERS_DUTIES, lint.SMALL_PIPELINED_LOAD) if _is_behind_a_switch(kernel) else excused
    # One place is reported once for each rule, however many paths and calls reach it.
    found: dict[object, Diagnostic] = {}
    for finding in (finding for hazard in _HAZARDS for finding in hazard(kernel)):
        if finding.rule not in excused:
            found.setdefault((finding.rule, finding.location), finding)
    return found.values()


def _is_behind_a_switch(kernel: Kernel) -> bool:
    """That of `migrate --to both`, which takes pointers for a launch that does not fit."""

    def is_on(guard: Guard) -> bool:
        flag = lone(guard.condition, Global)
        return guard.holds and flag is not None and flag.variable.name.startswith("USE_DESCRIPTORS")

    return has_switch(kernel.function) and all(any(map(is_on, one.access.guards)) for one in kernel.accesses)
