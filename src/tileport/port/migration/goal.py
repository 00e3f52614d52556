"""What a migration is asked for, from the command line, the Python interface or `[tool.tileport.migrate]`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tileport.errors import InputError
from tileport.source.settings import MigrateSettings, SettingsFinder

TARGETS = ("pointers", "descriptors", "both")
DEFAULT_CHIPS = ("xpu",)
_CHIP = re.compile(r"xpu|cuda|hip|sm_\d{2,3}|gfx[0-9a-f]{3,4}")


@dataclass(frozen=True)
class Goal:
    to: str = "pointers"
    host: bool = False
    kernels: tuple[str, ...] = ()  # these three are of `both`; none means the default
    tensors: tuple[str, ...] = ()
    chips: tuple[str, ...] = DEFAULT_CHIPS
    allows_bools: bool = True
    called: frozenset[str] = frozenset()  # names that any file may call, and so get no launch check


def goal_from(files: Sequence[str], given: MigrateSettings, allows_bools: bool = True) -> Goal:
    """What is not given comes from the files' settings, as far as those are for the same target."""
    finder = SettingsFinder()
    stored = {finder.for_file(file).migrate for file in files} or {MigrateSettings()}
    if len(stored) > 1:
        raise InputError("the files have different [tool.tileport.migrate] settings; migrate each project on its own")
    usual = stored.pop()
    to = given.to or usual.to or "pointers"
    if to not in TARGETS:
        raise InputError(f"cannot migrate to {to}; choose from {', '.join(TARGETS)}")
    if given.host and to == "pointers":
        raise InputError("--host needs --to descriptors or --to both")
    if to != "both" and (given.kernels or given.tensors or given.on):
        raise InputError("--kernel, --tensors and --on need --to both")
    host = given.host or (usual.host and to != "pointers")
    if to != "both":
        return Goal(to, host, allows_bools=allows_bools)
    chips = tuple(dict.fromkeys(given.on or usual.on or DEFAULT_CHIPS))
    for chip in (chip for chip in chips if not _CHIP.fullmatch(chip)):
        raise InputError(f"--on: there is no chip {chip}; give xpu, cuda, hip, or one such as sm_90 or gfx942")
    return Goal(to, host, given.kernels or usual.kernels, given.tensors or usual.tensors, chips, allows_bools)
