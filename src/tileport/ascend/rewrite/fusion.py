"""`fuse`: from a file to its fused text, or to the reasons why not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from tileport.analysis.statements import trace_kernel
from tileport.ascend.analysis.planning import location_of
from tileport.ascend.rewrite.kernel import FusedKernel, fuse_kernel
from tileport.ascend.rewrite.module import write_module
from tileport.ascend.rewrite.tuning import Tuning
from tileport.codegen.vocabulary import Vocabulary
from tileport.diagnostics.messages import Diagnostic, Refusal, refusal_of
from tileport.diagnostics.rules import ascend
from tileport.errors import InputError
from tileport.ir.trace import Trace
from tileport.source.modules import Function, Module


@dataclass
class Fusion:
    kernels: list[FusedKernel] = field(default_factory=list)
    refusals: list[Diagnostic] = field(default_factory=list)
    skipped: list[Diagnostic] = field(default_factory=list)  # kernels that were not named, and have nothing to fuse
    text: str = ""
    tunings: dict[Function, Tuning] = field(default_factory=dict)  # empty without Ascend's compiler


def fuse(
    module: Module, kernels: Sequence[Function], are_named: bool, tuner: Callable[[Trace], Tuning] | None = None
) -> Fusion:
    fusion, vocabulary = Fusion(), Vocabulary(kernels)
    for kernel in kernels:
        try:
            trace, tuning = trace_kernel(kernel), Tuning()
            if tuner:
                tuning = fusion.tunings[kernel] = tuner(trace)
            fused = fuse_kernel(trace, vocabulary, tuning.borrows)
            numbers = dict.fromkeys(tuning.literals, tuning.block[1]) if tuning.block else {}
            fusion.kernels.append(replace(fused, numbers=numbers))
        except InputError:
            raise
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
    if not fused.grid:
        notes.append("it already shares its tiles among its programs, so its grid stays as it is")
    elif fused.launches:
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
