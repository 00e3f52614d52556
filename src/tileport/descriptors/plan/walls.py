"""The checks that no choice of form can get around."""

from tileport.backends.tma import ATOMIC_DTYPES
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported, walls
from tileport.ir.atoms import Atom, Defined, Kind, Lane, Op, atoms, axes, deep_atoms, is_op, lone, varies_by_lane
from tileport.ir.dtypes import FLOAT32, FLOAT64
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Access
from tileport.ir.values import leaves, literal
from tileport.source.operations import ATOMIC, ATOMICS, OPERATIONS


def check_operation(access: Access) -> None:
    arguments, operation = access.arguments, OPERATIONS[access.operation]
    if unknown := arguments.keys() - {"value", *operation.parameters()}:
        raise Refusal(unsupported.UNKNOWN_CODE, f"what `{min(unknown)}` asks of tl.{operation.name} is not known")
    if operation.name in ATOMICS and operation.effect != ATOMIC:
        raise Refusal(walls.SYNCHRONISING, f"{operation.name} passes a signal between programs, and descriptors cannot")
    if "volatile" in arguments and literal(arguments["volatile"]) != 0:
        raise Refusal(walls.SYNCHRONISING, "a volatile load waits for another program's store")
    if access.operation == "store" and not access.is_statement:
        raise Refusal(unsupported.UNKNOWN_CODE, "a store is only ported where it is a statement of its own")
    if operation.name in ATOMICS:
        _check_atomic(access)


def _check_atomic(access: Access) -> None:
    if not access.is_statement:
        raise Refusal(walls.ATOMIC_RESULT, f"the value that {access.operation} returns is kept")
    if access.operation not in ATOMIC_DTYPES:
        raise Refusal(walls.ATOMIC_MISSING, f"descriptors have no {access.operation}")
    dtypes = {leaf.dtype for leaf in leaves(access.arguments.get("value"))}
    if access.operation in ("atomic_min", "atomic_max") and dtypes & {FLOAT32, FLOAT64}:
        raise Refusal(walls.ATOMIC_MISSING, f"descriptors have no {access.operation} for fp32 or fp64")
    order, scope = (literal(access.arguments[name]) if name in access.arguments else None for name in ("sem", "scope"))
    if order not in (None, "relaxed") or scope not in (None, "gpu", "cta"):
        raise Refusal(walls.SYNCHRONISING, "it asks for a memory order or a scope that descriptor atomics lack")


def check_separable(indexed: Poly) -> None:
    """Indices may be loaded, clamped, and split by division. They may not be scrambled."""
    for part in indexed.collect(varies_by_lane):
        factors = [atom for atom in atoms(part) if not _is_flag(atom)]
        if len(factors) > 1 or (factors and part.degree > len(atoms(part))):
            raise Refusal(walls.NOT_SEPARABLE, "the address multiplies indices with each other")
    for atom in deep_atoms(indexed):
        if atom.axes and isinstance(atom, Defined) and atom.definition.kind is Kind.CAST:
            if atom.definition.operands[0].degree == 1:
                check_separable(atom.definition.operands[0].having(varies_by_lane))
        elif atom.axes and _scrambles(atom):
            raise Refusal(walls.NOT_SEPARABLE, "the address is a hash of its indices")


def _is_flag(atom: Atom) -> bool:
    return is_op(atom, Ops.LT, Ops.LE, Ops.EQ, Ops.NE, Ops.NOT)


def _scrambles(atom: Atom) -> bool:
    if (
        not isinstance(atom, Op)
        or atom.name not in (Ops.BIT_XOR, Ops.MOD, Ops.BIT_AND)
        or all(map(_is_flag, atoms(atom.operands[0])))
    ):
        return False
    if atom.name == Ops.BIT_XOR:
        return True
    dividend = max(atom.operands, key=lambda operand: len(axes(operand)))
    parts = dividend.having(varies_by_lane).collect(varies_by_lane)
    if any(part.degree > 1 for part in parts):
        return True
    # A flat index counts in steps of one. A multiple that wraps around jumps about.
    return not any(weight.constant in (1, -1) for weight in parts.values()) and not all(
        lone(part, Lane) and weight.constant in (2, 4, 8) for part, weight in parts.items()
    )
