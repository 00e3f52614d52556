"""Finds a kernel's index arithmetic: what decides an address, a mask, a branch or a loop's bounds.

Only that is taken not to overflow in the original. A hash or a random number wraps around on purpose.
"""

from collections import defaultdict
from collections.abc import Iterable

from tileport.prove.ttir import Module, Operation, Value, bits_of, is_integer

_SCRAMBLES = ("arith.andi", "arith.ori", "arith.xori", "arith.shrui", "arith.shrsi", "arith.remui", "arith.trunci")
_LAYOUTS = ("tt.make_tensor_ptr", "tt.advance", "tt.make_tensor_descriptor", "tt.descriptor_load")

Calls = tuple[Operation, ...]  # those that are under way
Use = tuple[Calls, Value]  # a helper may compute an index for one caller, and a hash for another


def index_values(module: Module) -> set[Use]:
    sources: dict[Use, list[Use]] = defaultdict(list)
    waiting: list[Use] = []

    def visit(function: Operation, calls: Calls) -> None:
        def link(targets: Iterable[Value], values: Iterable[Value], to: Calls = calls, of: Calls = calls) -> None:
            for target, value in zip(targets, values, strict=False):
                sources[to, target].append((of, value))

        blocks = {block.label: block for block in function.regions[0]}
        for operation in function.walk():
            waiting.extend((calls, value) for value in _decisive(operation))
            name, operands, results = operation.name, operation.operands, operation.results
            ends = [
                region[0].operations[-1].operands for region in operation.regions if region and region[0].operations
            ]
            if name == "tt.call":
                callee = module.functions[operation.callee]
                link(callee.regions[0][0].arguments, operands, to=(*calls, operation))
                visit(callee, (*calls, operation))
            elif name == "tt.return" and calls:
                link(calls[-1].results, operands, to=calls[:-1])
            elif name == "cf.br":
                link(blocks[operation.successors[0]].arguments, operands)
            elif name == "scf.if":
                for end in ends:
                    link(results, end)
            elif name in ("scf.for", "scf.while"):
                is_for, carried = name == "scf.for", operation.regions[0][0].arguments
                link(carried[is_for:], operands[3 * is_for :])
                link(carried[is_for:], ends[-1])
                link(results, carried[is_for:])
                link(() if is_for else operation.regions[1][0].arguments, carried)
            elif _passes_indices_on(operation):
                for result in results:
                    link([result] * len(operands), operands)

    visit(module.kernel, ())
    found: set[Use] = set()
    while waiting:
        _, value = use = waiting.pop()
        if use not in found and (value.type.element[0] in "ip" or value.type.holder):
            found.add(use)
            waiting += sources[use]
    return found


def _decisive(operation: Operation) -> list[Value]:
    name, operands = operation.name, operation.operands
    if name == "tt.load":
        return operands[:2]
    if name in ("tt.store", "tt.atomic_rmw"):
        return [operands[0], *operands[2:]]
    if name in ("scf.if", "cf.cond_br", "scf.condition", "tt.atomic_cas"):
        return operands[:1]
    if name in ("tt.descriptor_store", "tt.descriptor_reduce"):
        return operands[2:]
    return operands[:3] if name == "scf.for" else operands if name in _LAYOUTS else []


def _passes_indices_on(operation: Operation) -> bool:
    if not operation.results or operation.name in ("tt.load", "tt.atomic_rmw", "tt.atomic_cas", "tt.mulhiui"):
        return False
    element = operation.results[0].type.element
    if operation.name == "arith.trunci":
        return bits_of(element) >= 32
    return operation.name not in _SCRAMBLES or not is_integer(element)
