"""What migrating one file comes to. These cross between processes, so they hold no syntax trees."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tileport.diagnostics.messages import Diagnostic
from tileport.source.files import Location


@dataclass
class Switch:
    """What `--to both` made of a kernel. One that got no descriptor has no tensors."""

    kernel: str  # with its class
    tensors: list[str] = field(default_factory=list)
    chips: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # as its decorator lists them
    is_new: bool = True


@dataclass
class MigratedKernel:
    name: str
    location: Location
    block_pointers: int = 0  # that were rewritten
    is_refused: bool = False
    descriptor_accesses: int = 0
    fallbacks: list[Diagnostic] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    switch: Switch | None = None

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "line": self.location.line,
            "rewritten": not self.is_refused and (not self.switch or bool(self.block_pointers or self.switch.tensors)),
            "block_pointers": self.block_pointers,
            "descriptor_accesses": self.descriptor_accesses,
            "fallbacks": [fallback.as_json() for fallback in self.fallbacks],
            "requires": self.requires,
            "switch": {"tensors": self.switch.tensors, "on": self.switch.chips, "needs": self.switch.needs}
            if self.switch and self.switch.tensors
            else None,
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
    names: set[str] = field(default_factory=set)  # of its kernels and their parameters, for `--kernel` and `--tensors`
    support: tuple[str, set[str]] | None = None  # the library's support module, and what the file imports from it
    triton_imports: str = ""  # if they are not the plain ones
    is_support: bool = False  # it is that module, which may be new

    def uses(self, path: str, names: Iterable[str]) -> None:
        self.support = path, {*names, *(self.support[1] if self.support else ())}

    def as_json(self) -> dict[str, object]:
        return {
            "file": self.path,
            "changed": self.new is not None,
            "kernels": [kernel.as_json() for kernel in self.kernels],
            "removed_keys": [{"line": line, "key": key} for line, key in self.removed_keys],
        }
