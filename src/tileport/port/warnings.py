"""What a user should know before relying on a port: where it does not compile, where it is slow, and the remedy."""

import os
from collections.abc import Iterable, Iterator

from tileport.analysis.integers import depends_on_memory
from tileport.backends.chips import ARCHITECTURES, chips_lacking
from tileport.descriptors.emit.predicates import describe
from tileport.descriptors.plan.breaches import Breach, breaches_of
from tileport.descriptors.plan.costs import is_native_gather, is_slow, slowdown
from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan, Tail
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.descriptors.plan.planning import as_hosted
from tileport.descriptors.plan.requirements import simplified
from tileport.diagnostics.notes import one_line
from tileport.ir.atoms import is_const
from tileport.ir.base_pointer import origins
from tileport.ir.requirements import Need, Requirement
from tileport.source.files import Location

_MUCH_SLOWER = 4
_TUNE = "`tileport tune` can keep such tensors on pointers."


def warnings_for(plan: KernelPlan) -> list[str]:
    kinds = (
        _broken_requirements,
        _missing_instructions,
        _shared_elements,
        _slow_accesses,
        _estimate,
        _device_descriptors,
        _foreign_launchers,
    )
    return [warning for kind in kinds for warning in kind(plan)]


def tensors_in_words(plan: KernelPlan, accesses: Iterable[AccessPlan]) -> str:
    """By tensor and not by line, so that the notes do not change when the original's lines move."""
    tensors = (tensor for access in accesses for tensor in origins(access.tile.base, plan.trace.arithmetic))
    names = dict.fromkeys(f"`{tensor}`" if tensor.isidentifier() else "a computed pointer" for tensor in tensors)
    return ", ".join(names)


def breaches_in(plan: KernelPlan) -> list[Breach]:
    """Of the requirements that the port has kept."""
    judge = breaches_of(plan.trace, plan.options)
    return list(dict.fromkeys(breach for access in plan.accesses for breach in judge.of(access)))


def slow_accesses(plan: KernelPlan) -> list[AccessPlan]:
    return [access for access in plan.accesses if is_slow(access, plan.options)]


def estimated_slowdown(plan: KernelPlan) -> int | None:
    """To one digit, if it is large. The cost of a chip's own gathers is not known."""
    if any(is_native_gather(a, plan.options) for a in plan.accesses) or (times := slowdown(plan)) < _MUCH_SLOWER:
        return None
    return int(float(f"{times:.0e}"))


def _estimate(plan: KernelPlan) -> Iterator[str]:
    if times := estimated_slowdown(plan):
        yield f"By a rough estimate for an H100, its forms make it {times} times slower than the original."


def _broken_requirements(plan: KernelPlan) -> Iterator[str]:
    """A launch is named from the kernel's folder, so that the notes do not depend on where the command ran."""
    folder = os.path.dirname(os.path.abspath(plan.trace.kernel.function.module.source.path))
    groups: dict[tuple[Location | None, bool], list[Requirement]] = {}
    for breach in breaches_in(plan):
        groups.setdefault((breach.launch, breach.is_sure), []).append(breach.requirement)
    for (site, is_sure), requirements in groups.items():
        launch = f"The launch at {one_line(os.path.relpath(site.path, folder))}:{site.line}" if site else "A launch"
        needs = {requirement.need for requirement in requirements}
        remedy = " `--contiguous` chooses another stride." * (Need.EQUALS in needs and is_sure)
        remedy += " `--unaligned` takes more strides." * (Need.ALIGNED in needs and not plan.options.unaligned)
        broken = "; ".join(describe(simplified(plan.trace, requirements)))
        yield f"{launch} {'will' if is_sure else 'may well'} be rejected, since the port requires: {broken}.{remedy}"


def _missing_instructions(plan: KernelPlan) -> Iterator[str]:
    native = [access for access in plan.accesses if is_native_gather(access, plan.options)]
    scatters = any(access.access.writes for access in native)
    lacking = chips_lacking("scatter" if scatters else "gather")
    if native and plan.options.architecture.name not in ARCHITECTURES:
        yield (
            f"Does not compile for {' or '.join(lacking)}: it gathers or scatters in {tensors_in_words(plan, native)}. "
            f"Convert with `--arch {lacking[0]}` for that chip."
        )


def _shared_elements(plan: KernelPlan) -> Iterator[str]:
    """Descriptors have no atomic that keeps one of two short values whole."""
    by_atomics = (
        a for a in plan.accesses if a.stores_bits or (a.access.operation == "store" and a.tail is Tail.MASKED)
    )
    if scattered := [access for access in by_atomics if depends_on_memory(access.tile.address)]:
        yield (
            f"The indices of stores to {tensors_in_words(plan, scattered)} must be distinct if its elements have 8 or "
            "16 bits: two different values stored to one such element can leave a mixture of their bits."
        )


def _slow_accesses(plan: KernelPlan) -> Iterator[str]:
    usual = [access for access in plan.accesses if not access.is_fallback]
    looped = [access for access in usual if may_be_pipelined(plan.trace, access.access.point)]
    reasons = {
        "Much slower than pointers: it moves one row or element at a time in {}.": [
            a for a in slow_accesses(plan) if not a.is_fallback
        ],
        "Much slower than pointers in launches whose block does not divide the period of an index into {}.": [
            a for a in slow_accesses(plan) if a.is_fallback
        ],
        "May be several times slower: Triton does not pipeline the conditional loads of {}.": [
            a for a in looped if not a.access.writes and a.form is Form.TILE and not all(map(is_const, a.gates))
        ],
        "May be several times slower: Triton does not pipeline a loop that waits for stores to {}.": [
            a for a in looped if a.waits_for_stores
        ],
        "May be several times slower: each pass of a loop builds a descriptor of {}.": [
            a for a in usual if a.access.point.loops() and _builds_its_own(a)
        ],
    }
    yield from (f"{text.format(tensors_in_words(plan, found))} {_TUNE}" for text, found in reasons.items() if found)


def _builds_its_own(access: AccessPlan) -> bool:
    is_part_of_a_window = access.form is Form.SCALAR or (access.form is Form.COLUMN and access.access.writes)
    return access.form is Form.WINDOW or (is_part_of_a_window and not access.spans_tensor)


def _device_descriptors(plan: KernelPlan) -> Iterator[str]:
    """Building one costs a program about as much as moving a few kilobytes, so short programs suffer most."""
    on_device = [access for access in plan.accesses if not access.is_hosted]
    if not on_device:
        return
    is_long = any(access.access.point.loops() for access in plan.accesses)
    cost = "Probably slower than the original" if is_long else "Probably several times slower than the original"
    hosted = {access.access for access in (plan if plan.options.host else as_hosted(plan)).accesses if access.is_hosted}
    left = [access for access in on_device if access.access not in hosted]
    if not plan.options.host and hosted:
        but = f", except those of {tensors_in_words(plan, left)}" if left else ""
        yield f"{cost}: each program builds its descriptors. `--host` builds them once{but}."
    elif left:
        reason = "which the arguments alone do not give"
        yield f"{cost}: each program builds descriptors of {tensors_in_words(plan, left)}, {reason}. {_TUNE}"
    else:
        tensors = tensors_in_words(plan, on_device)
        yield f"{cost} under some flags: each program then builds descriptors of {tensors}."


def _foreign_launchers(plan: KernelPlan) -> Iterator[str]:
    kernel = plan.trace.kernel.function
    is_hosted = any(access.is_hosted for access in plan.accesses)
    outcome = "fails for want of its descriptors" if is_hosted else "skips the launch check and the allocator"
    for decorator in kernel.decorators:
        named = getattr(decorator, "func", decorator)
        if not (kernel.module.external_name(named) or "").startswith("triton."):
            text = one_line(kernel.module.source.segment(named))
            yield f"If `@{text}` launches a cached kernel itself, it {outcome}."
