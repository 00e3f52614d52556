"""What migrating one file comes to. These cross between processes, so they hold no syntax trees."""

from dataclasses import dataclass, field

from tileport.diagnostics.messages import Diagnostic
from tileport.source.files import Location


@dataclass
class MigratedKernel:
    name: str
    location: Location
    block_pointers: int = 0  # that were rewritten
    is_refused: bool = False
    descriptor_accesses: int = 0
    fallbacks: list[Diagnostic] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "line": self.location.line,
            "rewritten": not self.is_refused,
            "block_pointers": self.block_pointers,
            "descriptor_accesses": self.descriptor_accesses,
            "fallbacks": [fallback.as_json() for fallback in self.fallbacks],
            "requires": self.requires,
        }


@dataclass
class MigratedFile:
    path: str
    old: bytes = b""  # only of a file that changes
    new: bytes | None = None
    kernels: list[MigratedKernel] = field(default_factory=list)
    removed_keys: list[tuple[int, str]] = field(default_factory=list)  # by line
    diagnostics: list[Diagnostic] = field(default_factory=list)
    shared: set[str] = field(default_factory=set)  # functions by which block pointers may cross to other files
    error: str | None = None

    def as_json(self) -> dict[str, object]:
        return {
            "file": self.path,
            "changed": self.new is not None,
            "kernels": [kernel.as_json() for kernel in self.kernels],
            "removed_keys": [{"line": line, "key": key} for line, key in self.removed_keys],
        }
