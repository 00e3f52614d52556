"""Gives each instruction of a compiled kernel to the descriptor operation that it came from."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from tileport.explain.assembly import Instruction, operation_of
from tileport.explain.results import MAKE, Lowering, Operation

_LOOP = re.compile(r"\bscf\.(for|while)\b")


def attribute(code: Sequence[Instruction], operations: Mapping[int, Operation], module: str) -> dict[int, Operation]:
    """Fills in the operations, and returns the owner of each line of assembly. `module` is the optimised Triton IR."""
    survivors = [item for mark, item in operations.items() if item.kind != MAKE and f":{mark})" in module]
    if survivors and "!tt.tensordesc" not in module:  # the chip has no TMA, so Triton rewrote them
        for operation in operations.values():
            if operation.kind == MAKE or operation in survivors:
                operation.lowering = "pointers"
    owners = {
        instruction.line: owner
        for instruction in code
        if (owner := operations.get(instruction.column)) and instruction.kind == _expected_lowering(owner)
    }
    strays = [instruction for instruction in code if instruction.kind == "tma" and instruction.line not in owners]
    owners |= _adopt(strays, [operation for operation in survivors if operation not in owners.values()])
    for instruction in code:
        if owner := owners.get(instruction.line):
            owner.lowering = _expected_lowering(owner)
            owner.instructions[instruction.mnemonic] = owner.instructions.get(instruction.mnemonic, 0) + 1
    return owners


def untraced(code: Sequence[Instruction], owners: Mapping[int, Operation]) -> dict[str, int]:
    return dict(Counter(item.mnemonic for item in code if item.kind in ("tma", "setup") and item.line not in owners))


def builds_in_a_loop(module: str) -> bool:
    """Whether the GPU IR, after hoisting, still makes a descriptor inside a loop."""
    enclosing: list[tuple[int, bool]] = []
    for line in module.split("\n"):
        depth = len(line) - len(line.lstrip())
        if line.lstrip().startswith(("}", "^")):  # the same construct goes on, as in "} do {"
            continue
        enclosing = [*(outer for outer in enclosing if outer[0] < depth), (depth, bool(_LOOP.search(line)))]
        if "ttng.tensormap_create" in line and any(is_loop for _, is_loop in enclosing):
            return True
    return False


def _expected_lowering(operation: Operation) -> Lowering:
    if operation.kind == MAKE:
        return "setup"
    return "pointers" if operation.lowering == "pointers" else "tma"


def _adopt(strays: Sequence[Instruction], childless: Sequence[Operation]) -> dict[int, Operation]:
    """Warp specialisation gives a load the place of its user, such as a transpose. Match those by kind and order."""
    places: dict[tuple[str, int], dict[tuple[int, int], list[Instruction]]] = defaultdict(lambda: defaultdict(list))
    for instruction in strays:
        places[operation_of(instruction.mnemonic)][instruction.source_line, instruction.column].append(instruction)
    owners: dict[int, Operation] = {}
    for (kind, rank), groups in places.items():
        candidates = [item for item in childless if (item.kind, item.block.count(",") + 1) == (kind, rank)]
        for operation in candidates:
            operation.lowering = "tma"
        if len(candidates) in (1, len(groups)):
            for number, group in enumerate(groups.values()):
                owners |= {instruction.line: candidates[number % len(candidates)] for instruction in group}
    return owners
