"""What the text printed by Ascend's compiler says about a kernel."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_DUMP = re.compile(r"^// -----// IR Dump After (.*?) \(.*$", re.MULTILINE)
_OVERFLOW = re.compile(r"ub overflow, requires (\d+) bits while (\d+) bits available")
_CONSTANT = re.compile(r"(%\w+) = arith\.constant (\d+) : i64")
_BUFFER = re.compile(r"pointer_cast\((.*?)\).* : memref<((?:\d+x)*)([a-z]+(\d*)\w*), #hivm\.address_space<ub>>")
_VIEW = re.compile(r"(%\w+) = memref\.(?:reinterpret_cast|subview|cast|collapse_shape|expand_shape) (%\w+)")
_LOAD = re.compile(r"(?:memref|affine)\.load (%\w+)")
_STORE = re.compile(r"(?:memref|affine)\.store \S+, (%\w+)|in writable (%\w+) : \(tensor<(?:1x)+[a-z]")
_SUBVIEW = re.compile(r"(%\w+) = memref\.subview %\w+\[(.*?)\]")
_GLOBAL = r"memref<((?:[\d?]+x)+)\w+, strided<\[(.*?)\]"
_COPY_IN = re.compile(rf"memref\.copy (%\w+), \S+ (?:\{{.*?\}} )?: {_GLOBAL}")
_COPY_OUT = re.compile(rf"in writable (%\w+) (?:\{{.*?\}} )?: \(tensor<\S+>, {_GLOBAL}")
_HIDDEN_ARGUMENTS = 2  # a lock and a workspace come before the kernel's own


@dataclass(frozen=True)
class UbBuffer:
    addresses: tuple[int, ...]  # two if it is double-buffered
    shape: tuple[int, ...]
    element: str
    bytes: int


@dataclass(frozen=True)
class UbPlan:
    """`bytes` is the end of the highest buffer, or after an overflow what the planner says it needs.

    The planner reuses memory only when it must, so a plan that nearly fills UB may still have room.
    """

    bytes: int
    overflow: bool
    double_buffered: bool  # false when the planner gave that up to make the kernel fit
    buffers: tuple[UbBuffer, ...]


@dataclass(frozen=True)
class ScalarAccess:
    """A load or store of one element of global memory."""

    kind: Literal["load", "store"]
    parameter: str | None  # None if the pointer comes from a loop or a branch
    per_element: bool  # a whole tile is moved this way, and not just one index
    file: Path | None
    line: int | None


@dataclass(frozen=True)
class Transfer:
    """How a tile gets from global memory, or to it."""

    writes: bool
    unit: Literal["tile", "row", "element"]  # what one instruction moves
    skips_start: bool  # it may leave out the first lanes, as a lower bound asks
    is_strided: bool  # its last axis is not known to be contiguous
    file: Path | None
    line: int | None


def planned_ir(log: str) -> str | None:
    """The kernel with its UB addresses, if the planner got to its last stage."""
    parts = _DUMP.split(log)
    dumps = list(zip(parts[1::2], parts[2::2], strict=True))
    if not dumps or dumps[-1][0] != "ConvertHIVMToStandard":
        return None
    return next(text for stage, text in reversed(dumps) if stage == "PlanMemory")


def read_plan(log: str) -> UbPlan | None:
    """None if the planner failed for another reason than an overflow."""
    text = planned_ir(log)
    if text is None:
        overflows = _OVERFLOW.findall(log)
        return UbPlan(int(overflows[-1][0]) // 8, True, False, ()) if overflows else None
    constants = {name: int(value) for name, value in _CONSTANT.findall(text)}
    buffers = []
    for addresses, extents, element, bits in _BUFFER.findall(text):
        shape = tuple(map(int, extents.split("x")[:-1]))
        size = -(-math.prod(shape) * int(bits or 64) // 8)
        buffers.append(UbBuffer(tuple(constants[name] for name in addresses.split(", ")), shape, element, size))
    end = max((max(buffer.addresses) + buffer.bytes for buffer in buffers), default=0)
    return UbPlan(end, False, "enable-auto-multi-buffer to false" not in log, tuple(buffers))


def read_scalar_accesses(linalg: str, parameters: list[str]) -> tuple[ScalarAccess, ...]:
    """Follow the accesses themselves: the compiler's `DiscreteMemAccess` mark is also put on slices within UB."""
    lines = linalg.splitlines()
    locations = _locations(linalg)
    roots = {f"%arg{number}": name for number, name in enumerate(parameters, _HIDDEN_ARGUMENTS)}
    in_ub: set[str] = set()
    accesses: list[ScalarAccess] = []
    for number, line in enumerate(lines):
        if allocation := re.match(r"\s*(%\w+) = (?:memref\.alloc|bufferization\.to_memref)", line):
            in_ub.add(allocation[1])
        elif view := _VIEW.search(line):
            # Sibling regions reuse names, so a definition replaces what was known.
            roots.pop(view[1], None)
            (in_ub.add if view[2] in in_ub else in_ub.discard)(view[1])
            if view[2] in roots:
                roots[view[1]] = roots[view[2]]
        elif access := _LOAD.search(line) or _STORE.search(line):
            memory = access[access.lastindex or 1]
            if memory not in in_ub:
                kind: Literal["load", "store"] = "load" if access.re is _LOAD else "store"
                per_element = _in_element_loop(lines, number)
                accesses.append(ScalarAccess(kind, roots.get(memory), per_element, *_place(line, locations)))
    return tuple(dict.fromkeys(accesses))


def read_transfers(linalg: str, scalar_accesses: Iterable[ScalarAccess]) -> tuple[Transfer, ...]:
    lines, locations, starts = linalg.splitlines(), _locations(linalg), {}
    transfers = []
    for number, line in enumerate(lines):
        if view := _SUBVIEW.search(line):
            starts[view[1]] = set(view[2].split(", ")) != {"0"}
        elif found := _COPY_IN.search(line) or _COPY_OUT.search(line):
            memory, sizes, strides = found.groups()
            long = [step for size, step in zip(sizes.split("x"), strides.split(", "), strict=False) if size != "1"]
            in_loop = _in_element_loop(lines, number)
            if long or in_loop:
                unit: Literal["tile", "row", "element"] = "tile" if not in_loop else "row" if long else "element"
                traits = starts.get(memory, False), long[-1:] != ["1"]
                transfers.append(Transfer(found.re is _COPY_OUT, unit, *traits, *_place(line, locations)))
    apart = (one for one in scalar_accesses if one.per_element)
    return (*transfers, *(Transfer(one.kind == "store", "element", False, True, one.file, one.line) for one in apart))


def _locations(linalg: str) -> dict[str, str]:
    return dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", linalg, re.MULTILINE))


def _in_element_loop(lines: list[str], number: int) -> bool:
    """Whether a region round this line is one that the compiler made to take a tile apart. Its mark is at its end."""
    depth = len(lines[number]) - len(lines[number].lstrip())
    for line in lines[number:]:
        indent = len(line) - len(line.lstrip())
        if indent < depth and line.lstrip().startswith("}"):
            if "ExtractedLoadOrStore" in line:
                return True
            depth = indent
    return False


def _place(text: str, locations: dict[str, str]) -> tuple[Path | None, int | None]:
    """The innermost place: for an inlined helper, the line in the helper."""
    while alias := re.search(r"#loc\d*", text):
        text = locations.get(alias[0], "")
    place = re.search(r'"(.*)":(\d+):\d+', text)
    return (Path(place[1]), int(place[2])) if place else (None, None)
