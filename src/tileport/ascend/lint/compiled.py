"""What Ascend's compiler says, where it is installed. Compiling runs the definitions that the kernel needs."""

from collections.abc import Iterator
from pathlib import Path

from tileport.ascend.analysis.configurations import Configuration
from tileport.ascend.analysis.lower_bounds import hides_negative_offset
from tileport.ascend.analysis.signatures import signatures
from tileport.ascend.toolchain.compiler import AscendCompileError, AscendCompiler, Compilation
from tileport.ascend.toolchain.reports import Transfer
from tileport.backends.ascend import Chip
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import ascend
from tileport.ir.trace import Access, Trace


def planned(compiler: AscendCompiler, trace: Trace, launches: list[Configuration], chip: Chip) -> Iterator[Diagnostic]:
    kernel = trace.kernel.function
    location = kernel.module.source.locate(kernel.node)
    for one in signatures(trace, launches):
        if one.missing:
            yield Diagnostic(ascend.NOT_CHECKED, location, f"no UB plan without a value for {', '.join(one.missing)}")
            continue
        try:
            compilation = compiler.compile(Path(kernel.module.source.path), kernel.name, one.types, one.constants, chip)
        except AscendCompileError as error:
            yield Diagnostic(ascend.NOT_CHECKED, location, f"no UB plan: {error.summary}")
            continue
        message = _summary(compilation, chip) + one.describe()
        yield Diagnostic(ascend.UB_OVERFLOW if compilation.plan.overflow else ascend.UB_PLAN, location, message)
        for access in trace.accesses:
            transfers = transfers_of(access, compilation.transfers)
            if any(transfer.unit == "element" for transfer in transfers):
                yield Diagnostic(ascend.SCALAR_ACCESS, access.location, "the compiler moves it one element at a time")
            if any(not transfer.skips_start for transfer in transfers) and hides_negative_offset(access):
                yield Diagnostic(ascend.NEGATIVE_OFFSET, access.location, "the compiler drops its lower bound")


def transfers_of(access: Access, transfers: tuple[Transfer, ...]) -> list[Transfer]:
    """The compiler places a call of several lines on any of them."""
    file, node = Path(access.location.path).resolve(), access.node
    here = (one for one in transfers if one.file == file and one.writes == access.writes)
    return [one for one in here if node.lineno <= (one.line or 0) <= (node.end_lineno or 0)]


def _summary(compilation: Compilation, chip: Chip) -> str:
    plan = compilation.plan
    if plan.overflow:
        return f"the planner needs {plan.bytes:,} bytes, and {chip.name} has {chip.ub_bytes:,}"
    used = f"the planner uses {plan.bytes:,} of the {chip.ub_bytes:,} bytes of {chip.name}"
    return (
        f"{used} in {len(plan.buffers)} buffer{'s' * (len(plan.buffers) != 1)}"
        + ", and gave up double buffering" * (not plan.double_buffered)
    )
