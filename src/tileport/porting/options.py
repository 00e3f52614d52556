"""From the options that a user gives to those of the planner."""

from tileport.errors import InputError
from tileport.legality.architectures import ANY_ARCHITECTURE, ARCHITECTURES
from tileport.legality.plan import Options


def options_from(arch: str | None, assume_aligned: bool, host: bool) -> Options:
    if arch is not None and arch not in ARCHITECTURES:
        raise InputError(f"there is no architecture {arch}; choose from {', '.join(ARCHITECTURES)}")
    return Options(ARCHITECTURES[arch] if arch else ANY_ARCHITECTURE, assume_aligned, host)
