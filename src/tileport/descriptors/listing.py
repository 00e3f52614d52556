"""A plan and a lowered kernel as text, for people who change the compiler."""

import ast
from collections.abc import Iterator

from tileport.codegen.printer import Binding, Printer
from tileport.descriptors.lower.kernel import LoweredKernel
from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan
from tileport.ir.lowered import LoweredFunction
from tileport.ir.operators import RING
from tileport.ir.poly import Poly
from tileport.ir.terms import Apply, Evidence, Narrowed, Term

_FLAGS = ("keeps_mask", "may_be_bool", "waits_for_stores", "spans_tensor", "is_hosted")


def plan_as_text(plan: KernelPlan) -> str:
    """Polynomials appear in their atoms: `%12` is the value defined at clock 12."""
    exits = [f"exit unless {gate!r}" for gate in plan.exits]
    return "\n".join([*exits, *(line for access in plan.accesses for line in _access(access))])


def lowered_as_text(kernel: LoweredKernel) -> str:
    """Each sum and product shows its type, and each narrowed value why it fits."""
    return "\n".join(line for function in kernel.workspace.functions.values() for line in _function(function))


def _access(plan: AccessPlan) -> Iterator[str]:
    tail = [f"{plan.tail.name.lower()} tail"] if plan.access.writes else []
    traits = [plan.form.value, *tail, *(flag for flag in _FLAGS if getattr(plan, flag))]
    yield f"line {plan.access.location.line}: {plan.access.operation} of {plan.tile.base}: {', '.join(traits)}"
    parts: dict[str, list[Poly]] = {
        "base": [plan.base] if plan.base else [],
        "before": [plan.before] if plan.before else [],
        "rows": [plan.rows] if plan.form is Form.ROWS else [],
        "gate": plan.gates,
        "base valid if": plan.base_valid_if,
        "waits if the same as": [tensor.poly for tensor in plan.waits_if_same],
    }
    yield from (f"    {label} {poly!r}" for label, polys in parts.items() for poly in polys)
    for d in plan.dimensions:
        extent = "unbounded" if d.extent is None else f"{d.extent!r} ({_why(d.extent_fits)})"
        origin = f"{d.origin!r} ({_why(d.origin_fits)})"
        yield f"    block {d.block!r}, stride {d.stride!r}, origin {origin}, extent {extent}"


def _why(evidence: Evidence | None) -> str:
    return "saturated" if evidence is None else evidence.reason.value


def _function(function: LoweredFunction) -> Iterator[str]:
    printer = _TypedPrinter()
    edits: list[tuple[int, int, str, ast.AST | None, str]] = [
        (point.clock, 0, "before", point.statement, printer.block(function.before(point), "    "))
        for point in function.inserted
    ]
    edits += [(point.clock, 1, "in", node, printer.text(term)) for node, (point, term) in function.expressions.items()]
    edits += [
        (point.clock, 2, "for", node, printer.block(new, "    ")) for node, (point, new) in function.statements.items()
    ]
    yield f"{function.frame.function.name}:"
    yield from (f"    parameter {name} = {printer.text(term)}" for name, term in function.parameters.values())
    for _, _, place, node, text in sorted(edits, key=lambda edit: edit[:2]):
        yield f"    {place} " + (
            f"line {node.lineno}:" if isinstance(node, ast.stmt | ast.expr) else "the end of a block:"
        )
        yield from (f"        {line}" for line in text.split("\n") if line)


class _TypedPrinter(Printer):
    def printed(self, term: Term) -> tuple[str, Binding]:
        if isinstance(term, Narrowed):
            return f"int32<{_why(term.evidence)}>({self.text(term.operands[0])})", Binding.ATOM
        text, binding = super().printed(term)
        if not isinstance(term, Apply) or term.operation not in RING or term.type is None:
            return text, binding
        reason = f"<{_why(term.evidence)}>" if term.evidence else ""
        return f"({text}):{term.type.name.lower()}{reason}", Binding.ATOM
