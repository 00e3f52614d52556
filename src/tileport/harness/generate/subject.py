"""All that is known of a kernel and its port before a launch is drafted."""

import contextlib
import inspect
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tileport.analysis.descriptors import DescriptorTrace
from tileport.analysis.roles import Holds, Role, Roles, find_roles
from tileport.analysis.statements import trace_kernel
from tileport.analysis.usage import index_tensors, ingredients, loaded_from, operations
from tileport.descriptors.plan.model import KernelPlan
from tileport.descriptors.plan.requirements import requirements_of
from tileport.diagnostics.messages import Refusal
from tileport.harness.loading import LoadedKernel
from tileport.ir.atoms import Atom, Global, Kind, Param, atoms, is_defined, is_op, lone
from tileport.ir.operators import COMPARISONS, Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import Requirement
from tileport.ir.trace import Frame, Trace
from tileport.source.modules import Function

_LONG_LOOP = 33  # passes: more than a port would hold in one small block
_FURTHEST_LANDMARK = 1 << 13


@dataclass
class Subject:
    roles: Roles
    requirements: list[Requirement]
    defaults: dict[str, Any]
    configs: list[dict[str, Any]]  # the original's, and the port's where they differ
    steering: set[Atom]  # the tensors that addresses, bounds or branches come from
    # The arguments that only the port takes for sizes, each with the port's `index < limit` that it is part of.
    spare: dict[str, list[tuple[Poly, Poly]]] = field(default_factory=dict)
    port_names: dict[str, str] = field(default_factory=dict)  # the original's name for each parameter of the port
    emptiable: list[Param] = field(default_factory=list)  # sizes that can be 0 while the grid is not
    unlimited: list[Param] = field(default_factory=list)  # integers that are only compared
    # For a size, in rising order: values at which either kernel may start to do something else.
    landmarks: dict[Param, list[int]] = field(default_factory=dict)
    unlisted: dict[Param, object] = field(default_factory=dict)  # for an argument with choices, none of those


def study(plan: KernelPlan, kernel: LoadedKernel, port: LoadedKernel | None, by_hand: Function | None) -> Subject:
    """`by_hand` is the port's source, unless tileport wrote it. Raises Refusal if an argument cannot be guessed."""
    roles, declared = find_roles(plan.trace), inspect.signature(kernel.function.fn).parameters
    defaults = {
        name: getattr(one.default, "value", one.default)
        for name, one in declared.items()
        if one.default is not one.empty
    }
    configs = _distinct(kernel)
    novel = _distinct(port) if port and configs else []
    configs[:0] = [config for config in novel if config not in configs and config.keys() == configs[0].keys()]
    subject = Subject(roles, list(requirements_of(plan)), defaults, configs, index_tensors(plan.trace, by_tests=False))
    _find_floats(roles)
    _find_ends(subject)
    _find_landmarks(subject, plan.trace, {})
    if by_hand:
        _read_port(subject, by_hand)
    return subject


def _distinct(kernel: LoadedKernel) -> list[dict[str, Any]]:
    """Under the model, configs that differ only in their warps and stages are the same."""
    return list({str(config.kwargs): config.all_kwargs() for config in kernel.configs}.values())


def _find_floats(roles: Roles) -> None:
    """In a mask, `low <= x` reads like a bound on an index. Beside a float it is none."""
    addressing = ingredients(reach.offset for reach in roles.reaches)
    for parameter, name, other in _comparisons(roles.trace):
        sources = [roles.holds.get(tensor) for tensor in loaded_from(roles.trace, other.symbol)]
        is_float = is_defined(other.symbol, Kind.CONVERSION) or sources == [Holds.DATA]
        if is_float and name in (Ops.LT, Ops.LE) and roles.of[parameter] is Role.COUNT and parameter not in addressing:
            roles.of[parameter] = Role.FLOAT


def _comparisons(trace: Trace) -> Iterator[tuple[Param, Ops, Poly]]:
    """Each argument that is compared as it stands: by which operation, and with what."""
    for op in (op for op in operations(trace) if op.name in (*COMPARISONS, Ops.MIN, Ops.MAX)):
        for side, other in (op.operands, op.operands[::-1]):
            if (parameter := lone(side, Param)) is not None and parameter in trace.parameters:
                yield parameter, op.name, other


def _find_landmarks(subject: Subject, trace: Trace, names: Mapping[str, str]) -> None:
    """The numbers that a kernel compares its arguments with. `names` has the original's name for those of a port."""
    roles, marks = subject.roles, defaultdict[str, set[int]](set)
    for parameter, name, other in _comparisons(trace):
        number = named.literal if (named := lone(other, Global)) else other.constant
        if isinstance(number, int) and 0 <= number <= _FURTHEST_LANDMARK:
            marks[names.get(parameter, parameter)].add(number + (name not in (Ops.EQ, Ops.NE)))
    for parameter, role in roles.of.items():
        if role in (Role.EXTENT, Role.COUNT, Role.BLOCK) and (own := marks[parameter] - {0, 1, 2}):
            subject.landmarks[parameter] = sorted({*own, *subject.landmarks.get(parameter, ())})
        elif role is Role.CHOICE and len(marks[parameter]) > 1:  # with one number, it is a flag
            subject.unlisted[parameter] = max(marks[parameter]) + 1
        elif role is Role.CHOICE and isinstance(roles.choices[parameter][0], str):
            subject.unlisted[parameter] = "none"


def _find_ends(subject: Subject) -> None:
    roles, found = subject.roles, operations(subject.roles.trace)
    limits = [pair for reach in roles.reaches for pair in reach.limits]
    loops = (loop.iteration for reach in roles.reaches for loop in reach.access.point.loops())
    stops = ingredients(loop.definition.operands[1] for loop in loops if is_defined(loop, Kind.ITERATION))
    # `first + lane < n` with a grid that follows n, as opposed to a loop or a single block.
    gridded = ingredients(
        limit for index, limit in limits if any(is_op(one, Ops.PROGRAM_ID) for one in atoms(index - limit))
    )
    divisors = ingredients(op.operands[1] for op in found if op.name in (Ops.DIV, Ops.MOD, Ops.CDIV))
    addressing = [atom for reach in roles.reaches for atom in atoms(reach.offset)]
    for parameter, role in roles.of.items():
        if parameter.const or parameter in gridded or parameter in divisors:
            continue
        if role is Role.EXTENT or (role is Role.COUNT and parameter in stops):
            subject.emptiable.append(parameter)
        if role is Role.COUNT and parameter in stops:
            subject.landmarks[parameter] = [_LONG_LOOP]
        uses = [(op, side) for op in found for side in op.operands if parameter in atoms(side)]
        is_compared = all(op.name in (*COMPARISONS, Ops.MIN) and side == parameter.poly for op, side in uses)
        if role is Role.COUNT and uses and is_compared and parameter not in (*stops, *addressing):
            subject.unlimited.append(parameter)


def _read_port(subject: Subject, port: Function) -> None:
    """A descriptor needs extents that pointers can do without."""
    trace, roles = DescriptorTrace(Frame(port)), subject.roles
    with contextlib.suppress(Refusal, RecursionError):  # what came before still counts
        trace_kernel(port, trace)
    ours, theirs = list(roles.of), find_roles(trace)
    for one in theirs.of:
        is_renamed = one not in ours and one.position < len(ours) and ours[one.position] not in theirs.of
        subject.port_names[one] = ours[one.position] if is_renamed else one
    _find_landmarks(subject, trace, subject.port_names)
    limits = [pair for reach in theirs.reaches for pair in reach.limits]
    for one in theirs.of:
        own = next((parameter for parameter in ours if parameter == subject.port_names[one]), None)
        if own is not None and one in theirs.integers and own not in roles.integers and roles.of[own] in _UNSETTLED:
            roles.of[own] = Role.COUNT
            subject.spare[own] = [(index, limit) for index, limit in limits if one in atoms(limit)]


_UNSETTLED = (Role.FLOAT, Role.COUNT)
