"""Reaching a value that no name holds any more: keep it in a new variable, or pass it down to a helper."""

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from tileport.analysis.integers import is_condition
from tileport.codegen.code import Code, conditional
from tileport.codegen.workspace import Held, Workspace
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Atom, Defined, Definition, Global, Width, atoms, born, deep_atoms, is_const
from tileport.ir.base_pointer import base_candidates
from tileport.ir.poly import Poly
from tileport.ir.trace import Block, Frame, Point
from tileport.ir.values import Num

if TYPE_CHECKING:
    from tileport.codegen.device_printer import Speller

_LAST = 2**39  # an order after every other line at a point


def reach(speller: "Speller", atom: Atom) -> Code:
    workspace, point = speller.workspace, speller.point
    frame = point.frame
    known = workspace.held.setdefault((frame, atom), [])
    held = next((held for held in known if _is_visible(held.point, point)), None)
    if held is None:
        held = (
            _running_variable(speller, atom)
            or _copy_of_name(workspace, atom, point)
            or _hoisted(workspace, atom, point)
        )
        known += [held] if held else []
    if held is not None:
        speller.earliest = max(speller.earliest, held.point.clock)
        return Code(held.name, width=atom.width)
    if frame.site is None or atom.born > frame.body.points[0].clock:
        raise Refusal(unsupported.OUT_OF_REACH, "a part of this address is computed where the access cannot see it")
    # The helper is called in either case, but what a compile-time branch sets exists only where that was taken.
    guards = atom.definition.point.guards if isinstance(atom, Defined) else ()
    needed = tuple(guard for guard in guards if is_const(guard.condition) and guard not in frame.guards)
    outside = type(speller)(workspace, frame.site, frame.guards + needed)
    value = outside.size(atom.poly) if atom.const else outside.atom(atom)
    argument = conditional(outside.static(lambda: outside.guards(needed)), value, Code("0")) if needed else value
    wanted = value.text if value.text.isidentifier() else "index"
    return Code(pass_down(workspace, frame, atom, wanted, argument.text), width=value.width)


def computed_once(speller: "Speller", atom: Atom, wanted: str, spell: Callable[[], Code]) -> Code:
    """Keep a costly value in a variable, where its statement allows one."""
    workspace, point = speller.workspace, speller.point
    known = workspace.held.setdefault((point.frame, atom), [])
    held = next(
        (held for held in known if _is_visible(held.point, point) and set(held.point.guards) <= set(point.guards)), None
    )
    if held is None:
        code = spell()
        if speller.guards_here != point.guards or not workspace.can_insert(point):
            return code
        held = Held(workspace.fresh(point.frame, wanted), point)
        workspace.insert(point, f"{held.name} = {code}", max(atom.born, point.clock) + 0.25)
        known.append(held)
    speller.earliest = max(speller.earliest, held.point.clock)
    return Code(held.name)


def pass_down(workspace: Workspace, frame: Frame, key: object, wanted: str, argument: str) -> str:
    """Give a helper one more parameter, and return its name."""
    parameters = workspace.edits(frame).parameters
    if key not in parameters:
        parameters[key] = workspace.fresh(frame, wanted), argument
    return parameters[key][0]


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
        if _is_docstring(point):
            continue
        if point.clock > atom.born and _is_visible(point, user) and workspace.can_insert(point):
            for name, value in point.names.items():
                is_plain = (
                    isinstance(value, Num) and (value.shape == () or bool(atom.axes)) and name not in point.unsure
                )
                if is_plain and isinstance(value, Num) and value.poly == atom.poly and value.const >= atom.const:
                    copy = workspace.fresh(user.frame, f"{name}_0")
                    if atom.width is not value.width:
                        name = (
                            f"{workspace.vocabulary.tl}.cast({name}, {workspace.vocabulary.tl}.{_DTYPES[atom.width]})"
                        )
                    workspace.insert(point, _assignment(workspace, copy, name, atom), atom.born)
                    return Held(copy, point)
    return None


def _is_docstring(point: Point) -> bool:
    return point is point.frame.body.points[0] and ast.get_docstring(point.frame.function.node) is not None


_DTYPES = {Width.NARROW: "int32", Width.UNKNOWN: "int64", Width.WIDE: "int64"}


def _hoisted(workspace: Workspace, atom: Atom, user: Point) -> Held | None:
    """Compute the defining expression just before its statement."""
    if not isinstance(atom, Defined):
        return None
    results = [found for found in workspace.trace.results if getattr(found.value, "poly", None) == atom.poly]
    for point, node in [(atom.definition.point, atom.definition.node), *((r.point, r.node) for r in results)]:
        if node is None or not _is_visible(point, user) or not workspace.can_insert(point):
            continue
        writers = [access for access in workspace.trace.accesses if access.writes and access.point is not point]
        if any(point in access.point.ancestors() and access.point.frame is not point.frame for access in writers):
            continue  # a helper in the statement stores; the order of the two must stay
        name = workspace.fresh(user.frame, _name_for(node))
        value = workspace.edits(user.frame).editor.hoist(node, name)
        value = f"({value})" if node.lineno != node.end_lineno and not isinstance(node, ast.Call) else value
        workspace.insert(point, _assignment(workspace, name, value, atom), atom.born)
        return Held(name, point)
    return None


def _name_for(node: ast.expr) -> str:
    names = [inner for inner in ast.walk(node) if isinstance(inner, ast.Name)]
    called = {inner.value for inner in ast.walk(node) if isinstance(inner, ast.Attribute)}
    first = min((name for name in names if name not in called), key=lambda n: (n.lineno, n.col_offset), default=None)
    return f"{first.id.removesuffix('_ptr')}_value" if first else "index"


def _assignment(workspace: Workspace, name: str, value: str, atom: Atom) -> str:
    return f"{name}: {workspace.vocabulary.tl}.constexpr = {value}" if atom.const else f"{name} = {value}"


def _running_variable(speller: "Speller", atom: Atom) -> Held | None:
    """The scalar that stands in for a pointer that branches or loops move."""
    if isinstance(atom, Global) or not isinstance(atom, Defined) or not atom.definition.updates:
        return None
    definition, workspace = atom.definition, speller.workspace
    if not _is_visible(definition.point, speller.point):
        return None
    held = Held(workspace.fresh(definition.point.frame, definition.label), definition.point)
    workspace.held[definition.point.frame, atom].append(held)  # its updates mention it
    for place, value in definition.updates:
        _update(speller, held.name, definition, place, value)
    return held


def _update(speller: "Speller", name: str, definition: Definition, place: Point | Block, value: Poly) -> None:
    workspace = speller.workspace
    point = place if isinstance(place, Point) else place.points[-1]
    if (
        isinstance(place, Block)
        and len(place.statements) == 1
        and workspace.edits(place.frame).editor.is_elif(place.statements[0])
    ):
        # Nothing can follow an elif inside its else, so each of its arms sets the variable.
        for position, arm in enumerate(place.points[0].arms):
            inner = {atom: atom.definition.updates[position][1] for atom in _set_by(value, place.points[0])}
            if not arm.returns:
                _update(speller, name, definition, arm, value.substitute(inner.get))  # type: ignore[arg-type]
        return
    there = type(speller)(workspace, point)
    itself = Defined(definition).poly
    is_step = isinstance(place, Block) and place.is_loop and value.contains(itself)
    code = there.widened(value - itself if is_step else value, definition.width is Width.WIDE)
    code = there.number(value) if is_condition(value) else code
    if definition.width is Width.NARROW and not _is_pointer(workspace, value):
        code = there.narrowed(code)
    elif code.width is not Width.WIDE and not is_step and not _is_pointer(workspace, value):
        code = Code(f"{there.tl}.cast({code}, {there.tl}.int64)")
    if not (isinstance(place, Block) and place.is_loop):
        workspace.insert(point, f"{name} = {code}", born(value) + 0.75)
        return
    read = deep_atoms(value - itself if is_step else value)
    others = [atom for atom in read if isinstance(atom, Defined) and atom.definition.label]
    if any(atom.definition.point is definition.point for atom in others):
        # Read another running variable of this loop before any of them moves.
        step = workspace.fresh(point.frame, f"{name}_step")
        workspace.insert(point, f"{step} = {code}", _LAST - 1)
        code = Code(step)
    workspace.insert(point, f"{name} {'+=' if is_step else '='} {code}", _LAST)


def _set_by(value: Poly, branch: Point) -> list[Defined]:
    defined = (atom for atom in atoms(value) if isinstance(atom, Defined))
    return [atom for atom in defined if atom.definition.point is branch and atom.definition.updates]


def _is_pointer(workspace: Workspace, value: Poly) -> bool:
    return any(
        atom in workspace.trace.tensors or (isinstance(atom, Defined) and atom not in workspace.trace.arithmetic)
        for atom in base_candidates(value)
    )
