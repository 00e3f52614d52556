"""`fuse`: from a file to its fused text, or to the reasons why not."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tileport.analysis.statements import trace_kernel
from tileport.ascend.analysis.planning import location_of
from tileport.ascend.rewrite.kernel import FusedKernel, fuse_kernel
from tileport.ascend.rewrite.module import write_module
from tileport.codegen.vocabulary import Vocabulary
from tileport.diagnostics.messages import Diagnostic, Refusal, refusal_of
from tileport.diagnostics.rules import ascend
from tileport.source.modules import Function, Module


@dataclass
class Fusion:
    kernels: list[FusedKernel] = field(default_factory=list)
    refusals: list[Diagnostic] = field(default_factory=list)
    skipped: list[Diagnostic] = field(default_factory=list)  # kernels that were not named, and have nothing to fuse
    text: str = ""


def fuse(module: Module, kernels: Sequence[Function], are_named: bool) -> Fusion:
    fusion, vocabulary = Fusion(), Vocabulary(kernels)
    for kernel in kernels:
        try:
            fusion.kernels.append(fuse_kernel(trace_kernel(kernel), vocabulary))
        except Refusal as refusal:
            is_bystander = refusal.rule is ascend.NO_CONCATENATION and not are_named
            (fusion.skipped if is_bystander else fusion.refusals).append(refusal.at(kernel.location))
        except Exception as error:
            fusion.refusals.append(refusal_of(kernel, error))
    if not fusion.kernels and not fusion.refusals:
        fusion.refusals, fusion.skipped = fusion.skipped, []
    if not fusion.refusals:
        fusion.text = write_module(module, fusion.kernels, vocabulary)
    return fusion


def notes_on(fused: FusedKernel) -> list[str]:
    """What was done to a kernel, and what its user must know."""
    notes = []
    for buffer in fused.buffers:
        tensors = " and ".join(_tensor(piece.strip.operand.base) for piece in buffer.pieces)
        lines = sorted({location_of(part.window.site).line for part in buffer.slices})
        where = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
        notes.append(f"one buffer holds {tensors}; slices of it replace {where}")
    if fused.launches:
        lines = [launch.call.lineno for launch in fused.launches]
        notes.append(
            f"the launch on line {', '.join(map(str, lines))} now starts one program for each vector core; "
            "wrap any launch in another file in the same way"
        )
    else:
        notes.append("a decorator now starts one program for each vector core, for every launch")
    if fused.policy is None:
        notes.append("wrote `# tileport: repeats=unique`: the original assumed that state indices do not repeat")
    notes.append("tensors passed as different arguments are taken not to overlap, unless a launch passes one twice")
    return notes


def _tensor(base: str) -> str:
    return base if base.isidentifier() else "a pointer chosen in the kernel"
