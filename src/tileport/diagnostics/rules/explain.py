"""What `explain` holds against a kernel."""

from tileport.diagnostics.rules import Rule

TARGET_REFUSES = Rule(
    "TP720",
    "the kernel does not compile for this target",
    "finding",
    "Triton, or the assembler behind it, rejects the kernel with these types and constants, or it needs more shared "
    "memory than the target has. From sm_90 on, Triton turns every descriptor operation into TMA, even one that the "
    "chip lacks: gather needs sm_100 or sm_120, and scatter needs sm_100.",
    "rows = table.gather(indices, 0)  # with --arch sm_90",
    "Use pointers for this access on this target. If an assumed argument is at fault, give the real one with --set.",
)
