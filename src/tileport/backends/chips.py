"""The chips that a port can be narrowed to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    has_gather: bool
    has_scatter: bool
    shared_bytes: int  # that one program may use


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("sm_80", has_gather=True, has_scatter=True, shared_bytes=166_912),
        Architecture("sm_90", has_gather=False, has_scatter=False, shared_bytes=232_448),
        Architecture("sm_100", has_gather=True, has_scatter=True, shared_bytes=232_448),
        Architecture("sm_120", has_gather=True, has_scatter=False, shared_bytes=101_376),
        Architecture("gfx942", has_gather=True, has_scatter=True, shared_bytes=65_536),
    )
}
ANY_ARCHITECTURE = Architecture("any", has_gather=True, has_scatter=True, shared_bytes=232_448)
