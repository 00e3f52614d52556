"""The host function that tests a port's requirements before each launch, and the same requirements in words."""

import ast
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tileport.codegen.code import Binding, call
from tileport.codegen.host_printer import Printer
from tileport.codegen.workspace import Vocabulary, unique
from tileport.descriptors.plan.model import Form, KernelPlan, Need, Requirement
from tileport.descriptors.plan.obligations import implies
from tileport.ir.atoms import Atom, Guards, atoms, deep_atoms, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Trace
from tileport.source.layout import wrap

_HOST = Printer()


def requirements_of(plan: KernelPlan) -> list[Requirement]:
    """Without those that follow from others."""
    found = []
    for requirement in (requirement for access in plan.accesses for requirement in access.requirements):
        guards = tuple(guard for guard in requirement.guards if not tests_tensor(plan.trace, guard.condition))
        if not any(guard.negated() in guards for guard in guards):
            found.append(replace(requirement, guards=guards))
    found = _without_exhaustive_guards(list(dict.fromkeys(found)))
    kinds: dict[object, list[tuple[int, Requirement]]] = {}
    for position, requirement in enumerate(found):
        kinds.setdefault((requirement.need, requirement.element), []).append((position, requirement))
    return [
        new
        for position, new in enumerate(found)
        if not any(
            implies(old, new) and (other < position or not implies(new, old))
            for other, old in kinds[new.need, new.element]
            if other != position
        )
    ]


def describe(requirements: Sequence[Requirement]) -> list[str]:
    """In words, with one line for all the arguments that something is required of."""
    subjects: dict[tuple[str, Guards], list[str]] = {}
    constrained = {requirement.value for requirement in requirements if requirement.need is Need.INT32}
    for requirement in sorted(requirements, key=lambda requirement: requirement.need.value):
        if requirement.need is not Need.INTEGER or requirement.value not in constrained:
            subject, predicate = _in_words(requirement)
            subjects.setdefault((predicate, requirement.guards), []).append(subject)
    return [
        f"{', '.join(dict.fromkeys(names))}: {predicate}" + (f", if `{_HOST.guards(guards)}`" if guards else "")
        for (predicate, guards), names in subjects.items()
    ]


def _in_words(requirement: Requirement) -> tuple[str, str]:
    value, bound, element = f"`{_HOST.poly(requirement.value)}`", _HOST.poly(requirement.bound), requirement.element
    tensor = f"`{_HOST.atom(element)}`" if isinstance(element, Atom) else f"a view of {element}-byte elements"
    dtypes = "type " + " or ".join(requirement.dtypes)
    return {
        Need.ALIGNED_BASE: (tensor, "aligned to 16 bytes"),
        Need.ALIGNED: (tensor, f"{value} elements are a multiple of 16 bytes"),
        Need.BLOCK_BYTES: (tensor, f"{value} elements are at least {bound} bytes"),
        Need.EQUALS: (value, f"equal to {bound}"),
        Need.AT_LEAST: (value, f"at least {bound}"),
        Need.INTEGER: (value, "an integer"),
        Need.INT32: (value, "an integer below 2**31"),
        Need.FEW_STEPS: (
            tensor,
            "under 32 GiB" if _is_window(requirement) else f"fewer than 2**31 steps of {value} elements",
        ),
        Need.DTYPE: (tensor, f"of {dtypes}"),
    }[requirement.need]


def launch_check(plan: KernelPlan, name: str, vocabulary: Vocabulary) -> str:
    lines = []
    by_guards: dict[Guards, list[Requirement]] = {(): []}
    for requirement in requirements_of(plan):
        by_guards.setdefault(requirement.guards, []).append(requirement)
    for guards, requirements in by_guards.items():
        checks = [*_integer_checks(requirements, vocabulary), *_tensor_checks(plan, requirements, vocabulary)]
        lines += [f"    if {_HOST.guards(guards)}:"] if guards and checks else []
        lines += ["    " * (1 + bool(guards)) + check for check in checks]
    return host_function(plan.trace, name, lines or ["    pass"])


def host_function(trace: Trace, name: str, body: list[str]) -> str:
    """It declares only the arguments that it reads, which tells the launcher whose values matter."""
    nodes = list(ast.walk(ast.parse("\n".join(["def f():", *body]))))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}  # `min` may be an argument too
    read = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
    given = [parameter.name for parameter in trace.parameters]
    signature = ", ".join([*(name for name in given if name in read), f"**{unique('_others', set(given))}"])
    return "\n".join(part for line in [f"def {name}({signature}):", *body] for part in wrap(line))


def _integer_checks(requirements: Sequence[Requirement], vocabulary: Vocabulary) -> Iterator[str]:
    limits: dict[Poly, dict[str, str]] = {}
    for requirement in requirements:
        value, bound = requirement.value, str(_HOST.poly(requirement.bound))
        if requirement.need is Need.EQUALS:
            limits.setdefault(value, {})["equal_to"] = bound
        elif requirement.need is Need.AT_LEAST:
            limits.setdefault(value, {})["at_least"] = bound
        elif requirement.need is Need.INT32:
            limits.setdefault(value, {})["below"] = "2**31"
        elif requirement.need is Need.INTEGER:
            limits.setdefault(value, {})
    groups: dict[str, list[Poly]] = {}
    for value, bounds in limits.items():
        groups.setdefault("".join(f", {key}={bounds[key]}" for key in sorted(bounds)), []).append(value)
    for keywords, values in groups.items():
        yield f"{vocabulary.use('_check_integers')}({_labelled(values)}{keywords})"


def _tensor_checks(plan: KernelPlan, requirements: Sequence[Requirement], vocabulary: Vocabulary) -> Iterator[str]:
    for element in dict.fromkeys(r.element for r in requirements if r.element is not None):
        own = [requirement for requirement in requirements if requirement.element == element]
        tensor = _HOST.atom(element).text if isinstance(element, Atom) else None
        subject = [json.dumps(tensor), tensor] if tensor else [f'"{element}-byte view"', element]
        if any(requirement.need is Need.ALIGNED_BASE for requirement in own):
            plain = [a for a in plan.accesses if a.form in (Form.TILE, Form.ROWS) and a.tile.base == element]
            as_bytes = ["may_be_bool=True"] * all(access.may_be_bool for access in plain)
            yield call(vocabulary.use("_check_base"), *subject, *as_bytes).text
        if tensor and any(map(_is_window, own)):
            yield call(vocabulary.use("_check_size"), *subject).text
        for need, function in ((Need.ALIGNED, "_check_aligned"), (Need.FEW_STEPS, "_check_span")):
            values = [r.value for r in own if r.need is need and not _is_window(r)]
            if values and (tensor or need is Need.ALIGNED):
                yield call(vocabulary.use(function), *subject, _labelled(values)).text
        for size in dict.fromkeys(r.bound for r in own if r.need is Need.BLOCK_BYTES):
            blocks = [r.value for r in own if r.need is Need.BLOCK_BYTES and r.bound == size]
            yield call(vocabulary.use("_check_blocks"), *subject, _labelled(blocks), size.constant).text
        for requirement in (r for r in own if r.need is Need.DTYPE and tensor):
            yield call(vocabulary.use("_check_dtype"), *subject, json.dumps(" ".join(requirement.dtypes))).text


def _is_window(requirement: Requirement) -> bool:
    """The tensor is counted in steps of 16 bytes."""
    return requirement.need is Need.FEW_STEPS and is_op(requirement.value.symbol, Ops.ELEMENTS_IN_16_BYTES)


def _labelled(values: Sequence[Poly]) -> str:
    codes = [_HOST.poly(value).within(Binding.CONDITIONAL) for value in values]
    return "{" + ", ".join(f"{json.dumps(code, ensure_ascii=False)}: {code}" for code in codes) + "}"


def tests_tensor(trace: Trace, condition: Poly) -> bool:
    """A pointer has a truth value in a kernel; a tensor has none on the host."""
    tested = {operand.symbol for atom in deep_atoms(condition) if is_op(atom, Ops.IS_NONE) for operand in atom.operands}
    return any(atom in trace.tensors and atom not in tested for atom in deep_atoms(condition)) or not atoms(condition)


def _without_exhaustive_guards(requirements: list[Requirement]) -> list[Requirement]:
    """What is required both with and without a condition is required whatever it is."""
    known = dict.fromkeys(requirements)
    pending = list(known)
    while pending and len(known) < 4 * len(requirements):
        requirement = pending.pop()
        for guard in requirement.guards:
            flipped = tuple(other.negated() if other == guard else other for other in requirement.guards)
            merged = replace(requirement, guards=tuple(other for other in requirement.guards if other != guard))
            if replace(requirement, guards=flipped) in known and merged not in known:
                known[merged] = None
                pending.append(merged)
    return list(known)
