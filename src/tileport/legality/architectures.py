"""The chips that a port can be narrowed to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    has_gather: bool
    has_scatter: bool


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("sm_80", has_gather=True, has_scatter=True),
        Architecture("sm_90", has_gather=False, has_scatter=False),
        Architecture("sm_100", has_gather=True, has_scatter=True),
        Architecture("sm_120", has_gather=True, has_scatter=False),
        Architecture("gfx942", has_gather=True, has_scatter=True),
    )
}
ANY_ARCHITECTURE = Architecture("any", has_gather=True, has_scatter=True)
