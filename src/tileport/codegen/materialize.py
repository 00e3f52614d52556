"""Reaching a value that no name holds any more: keep it in a new variable, or pass it down to a helper."""

import ast
from collections.abc import Callable, Iterator
from typing import Protocol

from tileport.analysis.integers import is_condition
from tileport.codegen import widening
from tileport.codegen.host_terms import HOST
from tileport.codegen.workspace import Held, Workspace, stem_of
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import (
    Atom,
    Defined,
    Definition,
    Guard,
    Guards,
    Op,
    Param,
    atoms,
    born,
    deep_atoms,
    is_const,
    is_op,
)
from tileport.ir.base_pointer import base_candidates
from tileport.ir.dtypes import IntType
from tileport.ir.lowered import LAST, Assign, Increment, Stage
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.terms import Evidence, Name, Reason, Term, number, select
from tileport.ir.trace import Block, Point
from tileport.ir.values import Num


class Terms(Protocol):
    """What this needs of `DeviceTerms`."""

    workspace: Workspace
    point: Point
    guards_here: Guards

    def at(self, point: Point, guards: Guards | None = None) -> "Terms": ...
    def poly(self, poly: Poly) -> Term: ...
    def size(self, poly: Poly) -> Term: ...
    def test(self, *guards: Guard) -> Term: ...
    def narrowed(self, poly: Poly, evidence: Evidence) -> Term: ...
    def address(self, poly: Poly, base: Atom) -> Term: ...


def reach(terms: Terms, atom: Atom) -> Term:
    workspace, point = terms.workspace, terms.point
    frame = point.frame
    if frame.site is None and is_op(atom, Ops.AT_LAUNCH):
        sizes = dict.fromkeys(inner.name for inner in deep_atoms(atom.poly) if isinstance(inner, Param))
        workspace.host_flags.add(name := workspace.from_host("_".join([*sizes, "aligned"]).upper(), HOST.atom(atom)))
        return workspace.typed(Name(name, set_at=0), atom.poly, IntType.CONSTANT)
    known = workspace.held.setdefault((frame, atom), [])
    held = next((held for held in known if _is_visible(held.point, point)), None)
    if held is None:
        held = (
            _running_variable(terms, atom) or _copy_of_name(workspace, atom, point) or _hoisted(workspace, atom, point)
        )
        known += [held] if held else []
    if held is not None:
        return _read(workspace, held, atom)
    if frame.site is None and is_op(atom, Ops.STEPS_BEFORE):
        tensor, count = atom.operands[0], HOST.atom(atom)
        if is_op(atom.operands[1].symbol, Ops.ELEMENTS_IN_16_BYTES):  # an optional tensor may have no dtype
            count = select(HOST.poly(Op(Ops.IS_NONE, (tensor,)).poly), number(0), count)
        name = workspace.from_host(f"{stem_of(atoms(tensor)[0])}_before", count)
        return workspace.typed(Name(name, set_at=0), atom.poly, IntType.ARGUMENT)
    if frame.site is None or atom.born > frame.body.points[0].clock:
        raise Refusal(unsupported.OUT_OF_REACH, "a part of this address is computed where the access cannot see it")
    # The helper is called in either case, but what a compile-time branch sets exists only where that was taken.
    guards = atom.definition.point.guards if isinstance(atom, Defined) else ()
    needed = tuple(guard for guard in guards if is_const(guard.condition) and guard not in frame.guards)
    outside = terms.at(frame.site, frame.guards + needed)
    value = outside.size(atom.poly) if atom.const else outside.poly(atom.poly)
    argument = select(outside.test(*needed), value, number(0)) if needed else value
    name = workspace.pass_down(frame, atom, value.id if isinstance(value, Name) else "index", argument)
    return workspace.typed(Name(name, set_at=0), atom.poly, value.type or IntType.DATA)


def computed_once(terms: Terms, atom: Op, wanted: str, compute: Callable[[], Term]) -> Term:
    """Keep a costly value in a variable, where its statement allows one."""
    workspace, point = terms.workspace, terms.point
    known = workspace.held.setdefault((point.frame, atom), [])
    usable = (held for held in known if _is_visible(held.point, point) and set(held.point.guards) <= set(point.guards))
    held = next(usable, None)
    if held is None:
        value = compute()
        if terms.guards_here != point.guards or not workspace.can_insert(point):
            return value
        held = Held(workspace.fresh(point.frame, wanted), point, value.type or IntType.DATA, value.range)
        workspace.insert(point, (max(atom.born, point.clock), Stage.BOUND), Assign(held.name, value))
        known.append(held)
    return _read(workspace, held, atom)


def _read(workspace: Workspace, held: Held, atom: Atom) -> Term:
    held_in = IntType.DATA if is_condition(atom.poly) and not atom.const else held.type
    return workspace.typed(Name(held.name, set_at=held.point.clock, range=held.range), atom.poly, held_in)


def _is_visible(setter: Point, user: Point) -> bool:
    """Triton drops a variable at the end of a loop or of a run-time branch."""
    around = {point.block for point in user.ancestors()}
    left = [point.block for point in setter.ancestors() if point.block not in around]
    stays = all(block.condition is not None and is_const(block.condition) for block in left)
    agrees = not any(guard.negated() in user.guards for guard in setter.guards)
    return setter.frame is user.frame and setter.clock <= user.clock and stays and agrees


def _copy_of_name(workspace: Workspace, atom: Atom, user: Point) -> Held | None:
    enclosing = (around for around in user.ancestors() if around.frame is user.frame)
    earlier = [point for around in enclosing for point in around.block.points[: around.index + 1]]
    if isinstance(atom, Defined) and atom.definition.point.frame is user.frame:
        earlier += atom.definition.point.block.points
    for point in sorted(earlier, key=lambda point: point.clock):
        if _is_docstring(point) or point.clock <= atom.born or not _is_visible(point, user):
            continue
        for name, value in point.names.items() if workspace.can_insert(point) else ():
            is_same = isinstance(value, Num) and value.poly == atom.poly and value.const >= atom.const
            if isinstance(value, Num) and is_same and (value.shape == () or atom.axes) and name not in point.unsure:
                copy = workspace.fresh(user.frame, f"{name}_0")
                statement = Assign(copy, Name(name, value=atom.poly), is_constexpr=atom.const)
                workspace.insert(point, (atom.born, Stage.VALUE), statement)
                return Held(copy, point, IntType.CONSTANT if atom.const else max(value.type, IntType.DATA))
    return None


def _is_docstring(point: Point) -> bool:
    return point is point.frame.body.points[0] and ast.get_docstring(point.frame.function.node) is not None


def _hoisted(workspace: Workspace, atom: Atom, user: Point) -> Held | None:
    """Compute the defining expression just before its statement."""
    if not isinstance(atom, Defined):
        return None
    results = [found for found in workspace.trace.results if getattr(found.value, "poly", None) == atom.poly]
    for point, node in [(atom.definition.point, atom.definition.node), *((r.point, r.node) for r in results)]:
        if node is None or not _is_visible(point, user) or not workspace.can_insert(point):
            continue
        hoisted = workspace.function(user.frame).hoisted
        earlier = (event for event in workspace.events.get(point, ()) if event.has_effect and event.clock <= atom.born)
        # It may pass neither an effect, nor, if it has one itself, the loads that came before it.
        if node in hoisted or (
            all(event.node in hoisted for event in earlier) and not workspace.effects_in(point, node)
        ):
            return Held(workspace.hoist(point, node, atom.born, is_constexpr=atom.const), point, atom.type)
    return None


def _running_variable(terms: Terms, atom: Atom) -> Held | None:
    """The scalar that stands in for a pointer that branches or loops move."""
    if not isinstance(atom, Defined) or not atom.definition.updates:
        return None
    definition, workspace = atom.definition, terms.workspace
    if not _is_visible(definition.point, terms.point):
        return None
    held = Held(workspace.fresh(definition.point.frame, definition.label), definition.point, atom.type)
    workspace.held[definition.point.frame, atom].append(held)  # its updates mention it
    for place, value in definition.updates:
        _update(terms, held.name, definition, place, value)
    return held


def _update(terms: Terms, name: str, definition: Definition, place: Point | Block, value: Poly) -> None:
    workspace = terms.workspace
    point = place if isinstance(place, Point) else place.points[-1]
    if isinstance(place, Block) and len(place.statements) == 1 and not workspace.can_insert(place.points[0]):
        # Nothing can follow an elif inside its else, so each of its arms sets the variable.
        for position, arm in enumerate(place.points[0].arms):
            inner = {atom: atom.definition.updates[position][1] for atom in _set_by(value, place.points[0])}
            if not arm.returns:
                _update(terms, name, definition, arm, value.substitute(inner.get))  # type: ignore[arg-type]
        return
    ends_a_pass, itself = isinstance(place, Block) and place.is_loop, Defined(definition).poly
    is_step = ends_a_pass and value.contains(itself)
    value = value - itself if is_step else value
    # What a compile-time branch sets exists only where that was taken, and only there is the variable read.
    needed = tuple(dict.fromkeys(guard for guard in _set_under(value) if guard not in point.guards))
    term = _in_type_of(definition, terms.at(point, point.guards + needed), value, is_step)
    if needed:
        term = select(terms.at(point).test(*needed), term, _in_type_of(definition, terms.at(point), ZERO, is_step))
    if not ends_a_pass:
        workspace.insert(point, (max(born(value), point.clock), Stage.RUNNING_OFFSET), Assign(name, term))
        return
    others = [atom for atom in deep_atoms(value) if isinstance(atom, Defined) and atom.definition.label]
    if any(atom.definition.point is definition.point for atom in others):
        # Read another running variable of this loop before any of them moves.
        step = workspace.fresh(point.frame, f"{name}_step")
        workspace.insert(point, (LAST, Stage.VALUE), Assign(step, term))
        term = Name(step, set_at=point.clock)
    workspace.insert(point, (LAST, Stage.RUNNING_OFFSET), Increment(name, term) if is_step else Assign(name, term))


def _set_under(value: Poly) -> Iterator[Guard]:
    """The compile-time conditions under which its parts were computed. A choice among them tests its own."""
    for atom in atoms(value):
        if isinstance(atom, Defined):
            yield from (guard for guard in atom.definition.point.guards if is_const(guard.condition))
        elif isinstance(atom, Op) and atom.name is not Ops.SELECT:
            yield from (guard for operand in atom.operands for guard in _set_under(operand))


def _in_type_of(definition: Definition, terms: Terms, value: Poly, is_step: bool) -> Term:
    trace = terms.workspace.trace
    for atom in base_candidates(value):
        if atom in trace.tensors or (isinstance(atom, Defined) and atom not in trace.arithmetic):
            return terms.address(value, atom)
    if definition.type is IntType.INT32:  # as a block pointer keeps its offsets
        return terms.narrowed(value, Evidence(Reason.AS_WRITTEN))
    term = widening.as_signed(terms.poly(value))
    return term if is_step else widening.widened(term)


def _set_by(value: Poly, branch: Point) -> list[Defined]:
    defined = (atom for atom in atoms(value) if isinstance(atom, Defined))
    return [atom for atom in defined if atom.definition.point is branch and atom.definition.updates]
