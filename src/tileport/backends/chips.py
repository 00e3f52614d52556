"""The GPUs that tileport knows. To add one, add its row to the table: every command reads it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """Before sm_90, and on AMD, Triton compiles descriptors to pointers, so there every operation is allowed."""

    name: str  # as the chip's own compiler spells it
    has_gather: bool
    has_scatter: bool
    shared_bytes: int  # that one program may use
    backend: str = "cuda"  # Triton's name for it
    warp_size: int = 32


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("sm_80", has_gather=True, has_scatter=True, shared_bytes=166_912),
        Architecture("sm_90", has_gather=False, has_scatter=False, shared_bytes=232_448),
        Architecture("sm_100", has_gather=True, has_scatter=True, shared_bytes=232_448),
        Architecture("sm_120", has_gather=True, has_scatter=False, shared_bytes=101_376),
        Architecture("gfx942", has_gather=True, has_scatter=True, shared_bytes=65_536, backend="hip", warp_size=64),
    )
}
ANY_ARCHITECTURE = Architecture("any", has_gather=True, has_scatter=True, shared_bytes=232_448)
DEFAULT_ARCHITECTURE = ARCHITECTURES["sm_90"]  # which the hardware model follows
FIRST_WITH_GATHER = ARCHITECTURES["sm_100"]  # of those with TMA. It has scatter too
FIRST_TMA_CAPABILITY = 90


def capability_of(name: str) -> int:
    """90 for sm_90."""
    return int(name.removeprefix("sm_"))


def with_capability(capability: int) -> Architecture:
    """An NVIDIA card's own row, or else that of the first of its family."""
    return ARCHITECTURES.get(f"sm_{capability}") or ARCHITECTURES.get(f"sm_{capability // 10}0", ANY_ARCHITECTURE)


def compiler_target(name: str) -> tuple[str, int | str, int]:
    """The fields of Triton's `GPUTarget`. A chip that is not in the table is taken to be NVIDIA's."""
    chip = ARCHITECTURES.get(name, ANY_ARCHITECTURE)
    return chip.backend, capability_of(name) if chip.backend == "cuda" else name, chip.warp_size


def chips_lacking(operation: str) -> list[str]:
    """Those that cannot compile a descriptor's `gather` or `scatter`."""
    chips = ARCHITECTURES.values()
    return [chip.name for chip in chips if not (chip.has_scatter if operation == "scatter" else chip.has_gather)]
