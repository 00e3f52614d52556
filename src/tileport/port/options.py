"""From the options that a user gives to those of the planner."""

from tileport.backends.chips import ANY_ARCHITECTURE, ARCHITECTURES
from tileport.descriptors.plan.model import Options
from tileport.errors import InputError


def options_from(arch: str | None, assume_aligned: bool, host: bool) -> Options:
    if arch is not None and arch not in ARCHITECTURES:
        raise InputError(f"there is no architecture {arch}; choose from {', '.join(ARCHITECTURES)}")
    return Options(ARCHITECTURES[arch] if arch else ANY_ARCHITECTURE, assume_aligned, host)
