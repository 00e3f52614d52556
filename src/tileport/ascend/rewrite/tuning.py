"""With Ascend's compiler at hand, `fuse` plans the kernel before and after, and lets the plans choose."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tileport.ascend.analysis.blocks import block_literal, split_of
from tileport.ascend.analysis.configurations import Configuration, Given, configurations
from tileport.ascend.analysis.signatures import Signature, signatures
from tileport.ascend.rewrite.dialect import in_dialect
from tileport.ascend.rewrite.kernel import FusedKernel, fuse_kernel
from tileport.ascend.rewrite.module import write_module
from tileport.ascend.toolchain.compiler import AscendCompileError, AscendCompiler
from tileport.backends.ascend import Chip
from tileport.codegen.vocabulary import Vocabulary
from tileport.ir.atoms import Param, lone
from tileport.ir.trace import Trace
from tileport.source.modules import Function

_SMALLEST_BLOCK, _LARGEST_BLOCK = 16, 4096
_BORROWING_BLOCK = 256  # the smallest at which fp16 is aligned for it


@dataclass(frozen=True)
class Cost:
    ub_bytes: int = 0
    fits: bool = False
    double_buffered: bool = False
    loads: int = 0
    strided_loads: int = 0
    error: str | None = None  # why it did not compile

    def is_below(self, other: "Cost") -> bool:
        """The planner can lower its figure by giving up double buffering."""
        return self.fits and (not other.fits or self._rank < other._rank)

    @property
    def _rank(self) -> tuple[bool, int]:
        return not self.double_buffered, self.ub_bytes


@dataclass(frozen=True)
class Comparison:
    """One launch, at the author's block and at the chosen one."""

    signature: Signature
    before: Cost
    after: Cost
    chosen: Cost | None = None

    @property
    def is_worse(self) -> bool:
        before, after = self.before, self.after
        is_dearer = after.ub_bytes > before.ub_bytes or after.strided_loads > before.strided_loads
        return not before.error and (bool(after.error) or is_dearer)


@dataclass
class Tuning:
    comparisons: list[Comparison] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # the sizes that some launch lacks
    borrows: bool = False
    block: tuple[str, int] | None = None  # the largest that fits, if that is not the author's
    literals: list[ast.Constant] = field(default_factory=list)  # where to write it


@dataclass
class _Form:
    """One text of the kernel's module, planned for every launch."""

    cost: Callable[[str, Signature], Cost]
    text: str
    launches: list[Signature]
    block: str = ""
    planned: dict[int, list[Cost]] = field(default_factory=dict)

    def at(self, size: int) -> list[Cost]:
        if size not in self.planned:
            sized = {self.block: size} if self.block else {}
            launches = (replace(one, constants=one.constants | sized) for one in self.launches)
            self.planned[size] = [self.cost(self.text, one) for one in launches]
        return self.planned[size]

    def largest_block(self, start: int, most: int) -> int:
        """It grows while every launch keeps its double buffering, and shrinks only until every launch fits."""
        size = start
        while size < most and all(one.double_buffered for n in (size, size * 2) for one in self.at(n)):
            size *= 2
        while size > _SMALLEST_BLOCK and not all(one.fits or one.error for one in self.at(size)):
            size //= 2
        return size if all(one.fits for one in self.at(size)) else start


def tune(compiler: AscendCompiler, trace: Trace, given: Given, chip: Chip) -> Tuning:
    kernel, launches = trace.kernel.function, configurations(trace, given)
    known = signatures(trace, launches)
    tuning = Tuning(missing=list(dict.fromkeys(name for one in known for name in one.missing)))
    if not (known := [one for one in known if not one.missing]):
        return tuning
    cost = partial(_cost, compiler, kernel, chip)
    fused, text = _written(trace, borrows=False)
    name, own, most, literals = _block_of(trace, fused, known, launches)
    looped = [replace(one, types=one.types | dict.fromkeys(fused.grid, "i32")) for one in known]
    form = _Form(cost, text, looped, name)
    # A launch site alone does not say which types and layouts it will be given.
    is_written = bool(literals) and not tuning.missing and all(launch.is_stated for launch in launches)
    if not chip.is_950 and (other := _written(trace, borrows=True)[1]) != text:  # that family rejects it
        # Compared at a small block: near the limit the planner reuses memory, and every form seems to fill UB.
        borrowed, size = _Form(cost, other, looped, name), max(own, min(_BORROWING_BLOCK, most) * is_written)
        pairs = list(zip(borrowed.at(size), form.at(size), strict=True))
        if all(a == b or a.is_below(b) for a, b in pairs) and any(a != b for a, b in pairs):
            tuning.borrows, form = True, borrowed
    best = form.largest_block(own, most)
    original, chosen = in_dialect(trace), form.at(best) if best != own else [None] * len(known)
    for one, after, at_best in zip(known, form.at(own), chosen, strict=True):
        tuning.comparisons.append(Comparison(one, cost(original, one), after, at_best))
    if best != own:
        tuning.block, tuning.literals = (name, best), literals * is_written
    return tuning


def _written(trace: Trace, borrows: bool) -> tuple[FusedKernel, str]:
    vocabulary = Vocabulary([trace.kernel.function])
    fused = fuse_kernel(trace, vocabulary, borrows)
    return fused, write_module(fused.kernel.module, [fused], vocabulary)


def _cost(compiler: AscendCompiler, kernel: Function, chip: Chip, text: str, one: Signature) -> Cost:
    try:
        compiled = compiler.compile(Path(kernel.module.source.path), kernel.name, one.types, one.constants, chip, text)
    except AscendCompileError as error:
        return Cost(error=error.summary)
    plan, loads = compiled.plan, [transfer for transfer in compiled.transfers if not transfer.writes]
    return Cost(plan.bytes, not plan.overflow, plan.double_buffered, len(loads), sum(one.is_strided for one in loads))


def _block_of(
    trace: Trace, fused: FusedKernel, known: list[Signature], launches: list[Configuration]
) -> tuple[str, int, int, list[ast.Constant]]:
    """Its name, its size, the most that is of use, and its literal in each launch. No name, if it may not change."""
    blocks = {lone(buffer.block, Param) for buffer in fused.buffers}
    block = blocks.pop() if len(blocks) == 1 else None
    sizes = {one.constants.get(block or "") for one in known}
    if (
        block is None
        or len(sizes) != 1
        or type(size := sizes.pop()) is not int
        or not (split := split_of(trace, block))
    ):
        return "", 0, 0, []
    channels = (launch.values.get(split[1]) for launch in launches)
    most = max(count if isinstance(count, int) else _LARGEST_BLOCK for count in channels)
    literals = [block_literal(launch, block, *split) for launch in fused.launches]
    return block.name, size, min(most, _LARGEST_BLOCK), [] if None in literals else list(filter(None, literals))


def notes_on_tuning(tuning: Tuning) -> list[str]:
    notes = [f"no UB plan without a value for {', '.join(tuning.missing)}; use --set or --replay"] * bool(
        tuning.missing
    )
    notes += ["contiguous tiles are transposed by a borrowed axis, which the 950 family rejects"] * tuning.borrows
    name, size = tuning.block or ("", 0)
    for one in tuning.comparisons:
        notes += [
            f"planned{one.signature.describe()}",
            f"  before: {_said(one.before)}",
            f"  after:  {_said(one.after)}",
        ]
        notes += [f"  at {name}={size}: {_said(one.chosen)}"] if one.chosen else []
        notes += ["  WORSE than the original for this launch"] * one.is_worse
    if tuning.literals:
        notes.append(f"{name} is now {size}; a launch with other sizes or types than those planned may overflow UB")
    elif tuning.block:
        notes.append(f"{name}={size} would suit UB, and was not written")
    return notes


def _said(cost: Cost) -> str:
    room = f"{cost.ub_bytes:,} bytes of UB" + ", which overflows" * (not cost.fits)
    return cost.error or f"{room}; {cost.loads} loads, {cost.strided_loads} of them strided"
