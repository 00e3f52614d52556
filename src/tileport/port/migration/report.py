"""A migration's results in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tileport.port.migration.results import MigratedFile, MigratedKernel, Switch


def describe(results: Sequence[MigratedFile], to: str, is_written: bool, lists_files: bool) -> Iterator[str]:
    for result in results:
        if lists_files and result.new is not None:
            yield f"{result.path}: would change"
        yield from (f"{result.path}:{line}: autotune key {key!r} is no argument" for line, key in result.removed_keys)
        for kernel in result.kernels:
            yield from _switch_lines(kernel, kernel.switch) if kernel.switch else _descriptor_lines(kernel)
            if kernel.is_refused:
                yield f"{kernel.location}: {kernel.name}: left as it is"
        yield from (diagnostic.render() for diagnostic in result.diagnostics)
    if any(kernel.switch and kernel.switch.is_new for result in results for kernel in result.kernels):
        yield ""  # ends the Markdown list
    for result in (result for result in results if result.is_support and result.new and not result.old):
        if not Path(result.path).with_name("__init__.py").exists():
            yield f"{result.path} is in no package: see that the files beside it can import it"
    yield from _summary(results, to, is_written)


def _descriptor_lines(kernel: MigratedKernel) -> Iterator[str]:
    total = kernel.descriptor_accesses + len(kernel.fallbacks)
    if total:
        yield f"{kernel.location}: {kernel.name}: descriptors for {kernel.descriptor_accesses} of {total} accesses"
    for fallback in kernel.fallbacks:
        yield f"  line {fallback.location.line}: pointers: {fallback.rule.code} {fallback.message}"
    yield from (f"  requires: {requirement}" for requirement in kernel.requires)


def _switch_lines(kernel: MigratedKernel, switch: Switch) -> Iterator[str]:
    """As a Markdown list, for a pull request."""
    if not switch.is_new:
        return
    tensors = ", ".join(f"`{tensor}`" for tensor in switch.tensors)
    outcome = f"descriptors for {tensors}, on {', '.join(switch.chips)}" if tensors else "no descriptors"
    yield f"- `{switch.kernel}` ({kernel.location.path}:{kernel.location.line}): {outcome}"
    if switch.needs:
        yield f"  - For launches with {', '.join(f'`{need}`' for need in switch.needs)}"
    reasons: dict[str, list[str]] = {}
    for one in kernel.fallbacks:
        reasons.setdefault(f"{one.message} ({one.rule.code})", []).append(str(one.location.line))
    for reason, lines in reasons.items():
        yield f"  - Pointers at line{'s' * (len(lines) > 1)} {', '.join(lines)}: {reason}"


def _summary(results: Sequence[MigratedFile], to: str, is_written: bool) -> Iterator[str]:
    kernels = [kernel for result in results for kernel in result.kernels]
    done = [kernel for kernel in kernels if not kernel.is_refused]
    switches = [kernel.switch for kernel in done if kernel.switch]
    rewritten = [kernel for kernel in done if kernel.block_pointers or not kernel.switch]
    changed = sum(result.new is not None for result in results)
    keys = sum(len(result.removed_keys) for result in results)
    pointers = _count(sum(kernel.block_pointers for kernel in done), "block pointer")
    line = f"{changed} of {_count(len(results), 'file')} {'changed' if is_written else 'would change'}"
    details = [f"{pointers} in {_count(len(rewritten), 'kernel')}"] * bool(rewritten)
    new, old = sum(bool(switch.tensors) for switch in switches), sum(not switch.is_new for switch in switches)
    details += [f"a switch for {new} of {_count(len(switches) - old, 'kernel')}"] * (len(switches) > old)
    details += [f"{_count(old, 'kernel')} with a switch already"] * bool(old)
    details += [f"{_count(keys, 'autotune key')} removed"] * bool(keys)
    is_clean = not kernels and not any(result.diagnostics or result.error for result in results)
    nothing = (
        "no kernel has a dot; `--tensors` chooses others"
        if to == "both"
        else "no block pointers; `tileport convert` ports raw pointers"
    )
    details = details or [nothing] * is_clean
    yield line + (f": {', '.join(details)}" if details else "")
    fallbacks = Counter(fallback.rule for kernel in done for fallback in kernel.fallbacks)
    descriptors = sum(kernel.descriptor_accesses for kernel in done)
    if descriptors or fallbacks:
        yield f"{descriptors} accesses use descriptors, and {fallbacks.total()} use pointers"
        yield from (f"{count:>6}  {rule.code} {rule.title}" for rule, count in fallbacks.most_common())
    findings = Counter(diagnostic.rule for result in results for diagnostic in result.diagnostics)
    if findings:
        yield "Left to do by hand:"
        yield from (f"{count:>6}  {rule.code} {rule.title}" for rule, count in findings.most_common())
    if skipped := sum(result.error is not None for result in results):
        yield f"{_count(skipped, 'file')} skipped"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
