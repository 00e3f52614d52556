"""Whether a file claims to hold a conversion, and of what."""

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from tileport.backends.chips import ARCHITECTURES
from tileport.descriptors.emit.module import port_name
from tileport.port.conversion import PORT_FILE, SOURCE_FILES
from tileport.port.driver import short_name
from tileport.port.provenance import Provenance, read_provenance
from tileport.source.files import Location
from tileport.source.modules import Function, Module

_LINES = {
    "functions": re.compile(r"#\s*Tensor-descriptor conversion of\s+(.*?)\.?\s*"),
    "original": re.compile(r"#\s*Original:\s*(.*?)\s*"),
    "notes": re.compile(r"#\s*Changes summarized in\s+(.*?)\.?\s*"),
    "pointers": re.compile(r"#\s*Pointers:\s*(.*?)\.?\s*"),  # the tensors that `tune` left with pointers
}


@dataclass(frozen=True)
class Claim:
    module: Module
    header: dict[str, tuple[int, str]]  # the line of each part, and what it names
    provenance: Provenance | None

    @property
    def folder(self) -> Path | None:
        """The kernel folder, if the file is its port."""
        path = Path(self.module.source.path)
        return path.parent if path.name == PORT_FILE else None

    @property
    def is_conversion(self) -> bool:
        return self.folder is not None or "functions" in self.header or self.is_generated

    @property
    def keeps_pointers(self) -> bool:
        return self.is_generated and "pointers" in self.header

    @property
    def is_generated(self) -> bool:
        return self.provenance is not None

    @property
    def assumes_aligned(self) -> bool:
        return self.provenance is not None and self.provenance.options.assume_aligned

    @property
    def arch(self) -> str | None:
        name = self.provenance.options.architecture.name if self.provenance else None
        return name if name in ARCHITECTURES else None

    @property
    def functions(self) -> list[str]:
        return (
            re.findall(r"\w+(?:\.\w+)?", self.header["functions"][1].replace(" and ", ","))
            if "functions" in self.header
            else []
        )

    def original_path(self) -> str | None:
        """Folders are moved and renamed whole, so a port's original is looked for beside it first."""
        named = self.header["original"][1] if "original" in self.header else None
        here = Path(self.module.source.path).parent
        if self.folder is not None and (named is None or Path(named).name in SOURCE_FILES):
            places = [here / name for name in ([Path(named).name] if named else SOURCE_FILES)]
        else:  # as it was typed, in a folder that was not recorded
            places = [folder / named for folder in (here, *here.resolve().parents, Path())] if named else []
        found = (str(place) for place in places if os.path.isfile(place))
        return next((path for path in found if not os.path.samefile(path, self.module.source.path)), None)

    def locate(self, line: int) -> Location:
        text = self.module.source.lines[line - 1]
        return Location(self.module.source.path, line, 1, len(text) + 1, text)


def claim_of(module: Module) -> Claim:
    header: dict[str, tuple[int, str]] = {}
    opening = itertools.takewhile(lambda line: line.startswith("#") or not line.strip(), module.source.lines)
    for number, line in enumerate(opening, 1):
        for part, pattern in _LINES.items():
            if match := pattern.fullmatch(line):
                header.setdefault(part, (number, match.group(1)))
    return Claim(module, header, read_provenance(module.source.text))


def pairs(ports: list[Function], originals: list[Function]) -> list[tuple[Function, Function]]:
    """Each port with its original."""
    if len(ports) == len(originals) == 1:
        return [(ports[0], originals[0])]
    by_name = {port_name(short_name(original)): original for original in originals}
    return [(port, by_name[port.name]) for port in ports if port.name in by_name]
