"""What each argument of a kernel is for. How it is used decides; where that says nothing, its name does."""

import ast
import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tileport.analysis.usage import (
    Reach,
    all_accesses,
    arguments_at,
    ingredients,
    loaded_from,
    operations,
    reaches,
    tests_in,
    types_in,
)
from tileport.ir.atoms import (
    Atom,
    Constant,
    Global,
    Kind,
    Lane,
    Op,
    Param,
    atoms,
    deep_atoms,
    is_defined,
    is_op,
    lone,
    on_host,
)
from tileport.ir.base_pointer import find_base
from tileport.ir.operators import COMPARISONS, Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Trace
from tileport.ir.values import leaves


class Role(enum.Enum):
    TENSOR = enum.auto()
    BLOCK = enum.auto()  # a power of two
    EXTENT = enum.auto()  # a size that blocks cover
    COUNT = enum.auto()  # of rows, heads or passes
    STRIDE = enum.auto()
    FLAG = enum.auto()
    CHOICE = enum.auto()  # compared with literals
    FLOAT = enum.auto()
    DTYPE = enum.auto()
    START = enum.auto()  # an offset, or a value that marks a slot as empty


class Holds(enum.Enum):
    DATA = enum.auto()
    INTEGERS = enum.auto()
    CONDITIONS = enum.auto()
    INDICES = enum.auto()  # of what is read
    DISTINCT_INDICES = enum.auto()  # of what is written
    LENGTHS = enum.auto()
    BOUNDARIES = enum.auto()  # running totals of lengths, as in `cu_seqlens`
    PAIRS = enum.auto()  # (sequence, chunk)


@dataclass
class Roles:
    trace: Trace
    reaches: list[Reach]
    of: dict[Param, Role] = field(default_factory=dict)
    holds: dict[Atom, Holds] = field(default_factory=dict)
    choices: dict[Param, list[object]] = field(default_factory=dict)
    # For an extent: the block that covers it, and whether several blocks can.
    covers: dict[Param, tuple[Poly, bool]] = field(default_factory=dict)
    optional: set[Atom] = field(default_factory=set)  # may be None
    may_be_empty: set[Atom] = field(default_factory=set)  # index tensors in which -1 marks a slot
    pointers: set[Atom] = field(default_factory=set)  # the tensors that are known by their use, and not by their name
    integers: set[Atom] = field(default_factory=set)  # the arguments that could not be floats

    def having(self, role: Role) -> list[Param]:
        return [parameter for parameter, own in self.of.items() if own is role]


_BITWISE = (Ops.BIT_AND, Ops.BIT_OR, Ops.BIT_XOR, Ops.SHR, Ops.SHL, Ops.DIV, Ops.INVERT)
_FLAG_NAME = re.compile(r"^(is|has|use|do|store|enable|return|save|with|apply|need|even)_")
_FLOAT_NAME = re.compile(
    r"eps|scal|alpha|beta|cap$|temperature|smooth|thresh|fp8_m|^lr$|^p$|decay|momentum|slope|limit|clamp"
)
_INTEGER_NAME = re.compile(r"seed|offset|size|^n_|^num|numel|index|_ids?$|idx|count|len|dim|bits|^[a-z]$")
_INDEX_TENSOR_NAME = re.compile(r"(^|_)(ids?|idx|index|indices|lens?|lengths?|loc|slots?|counts?|seeds?)(_|$)")


def find_roles(trace: Trace) -> Roles:
    roles, found = Roles(trace, reaches(trace)), operations(trace)
    roles.optional = {atom for op in found if op.name == Ops.IS_NONE for atom in atoms(op.operands[0])}
    loops = [block.iteration for access in all_accesses(trace) for block in access.point.loops() if block.iteration]
    limits = [pair for reach in roles.reaches for pair in reach.limits]
    for loop in dict.fromkeys(loops):
        if is_defined(loop, Kind.ITERATION):
            start, stop, step = loop.definition.operands
            limits.append((loop.poly + Lane(0, step).poly, stop) if step.constant != 1 else (loop.poly, stop - start))
    addressing = ingredients(reach.offset for reach in roles.reaches)
    limits += [(op.operands[0], op.operands[1]) for op in addressing if is_op(op, Ops.MOD) and op.axes]
    _assign_scalars(roles, found, limits, addressing)
    _assign_contents(roles, found, limits)
    return roles


def _assign_scalars(roles: Roles, found: list[Op], limits: list[tuple[Poly, Poly]], addressing: list[Atom]) -> None:
    trace = roles.trace
    tensors = {tensor for reach in roles.reaches for tensor in reach.tensors}
    queried = (leaf.poly for query in trace.type_queries for leaf in leaves(query.value))
    tensors |= {base for pointer in queried if (base := find_base(pointer, trace.arithmetic)) is not None}
    roles.pointers, types = tensors, arguments_at(trace, types_in)
    results = (reach.access.result for reach in roles.reaches)
    shapes = [
        size for result in (*results, *(a.result for a in trace.accesses)) if result for size in result.shape or ()
    ]
    blocks = set(ingredients(shapes))
    bounding = set(ingredients(side for pair in limits for side in pair if side is pair[0] or _is_index(pair[0])))
    divisors = set(ingredients(op.operands[1] for op in found if op.name in (Ops.DIV, Ops.MOD, Ops.CDIV)))
    bitwise = set(ingredients(side for op in found if op.name in _BITWISE for side in op.operands if on_host(side)))
    compared = (op.operands for op in found if op.name in (*COMPARISONS, Ops.MIN, Ops.MAX))
    positions = ingredients(side for sides in compared if any(map(_is_index, sides)) for side in sides)
    roles.integers = {*addressing, *bounding, *divisors, *bitwise, *positions}
    named = {node.id for node in ast.walk(trace.kernel.function.node) if isinstance(node, ast.Name)}
    tested = _tested(roles, found)
    for index, limit in limits:
        lanes = [atom for atom in atoms(index) if isinstance(atom, Lane)]
        sizes = [atom for atom in ingredients([limit]) if isinstance(atom, Param) and atom not in blocks]
        if lanes and sizes:
            # In `H * K`, the block runs along the last factor.
            is_tiled = any(not atom.on_host and not isinstance(atom, Lane) for atom in atoms(index - limit))
            size = max(sizes, key=lambda atom: atom.position)
            if size not in roles.covers or not is_tiled:
                roles.covers[size] = (lanes[0].size, is_tiled)
    for parameter in trace.parameters:
        name = parameter.name.lower()
        literals = _compared_with(parameter, found)
        is_integer = parameter in roles.integers
        if parameter in tensors or (name.endswith("_ptr") and not is_integer and not parameter.const):
            role = Role.TENSOR
        elif parameter in blocks:
            role = Role.BLOCK
        elif parameter in roles.covers:
            role = Role.EXTENT
        elif parameter in addressing and parameter not in bounding | divisors and _is_stride(parameter, roles):
            role = Role.STRIDE
        elif parameter in tested or (parameter.const and _FLAG_NAME.search(name) and not literals):
            role = Role.FLAG
        elif (literals and not is_integer) or "precision" in name:
            role, roles.choices[parameter] = Role.CHOICE, literals or ["ieee"]
        elif parameter.const and not is_integer and (parameter in types or re.search(r"type|_ty$|^dt$", name)):
            role = Role.DTYPE
        elif parameter.const and re.search(r"block|tile|^b[a-z]$", name):
            role = Role.BLOCK
        elif re.search(r"ignore|pad_slot|null_|(^|_)(start|off|offset|base|begin)(_|$)", name):
            role = Role.START
        elif is_integer or "stride" in name or "int" in parameter.annotation:
            role = Role.COUNT
        else:
            may_count = parameter.const or _INTEGER_NAME.search(name) or parameter not in named
            role = Role.COUNT if may_count and not _FLOAT_NAME.search(name) else Role.FLOAT
        roles.of[parameter] = role


def _is_index(poly: Poly) -> bool:
    return any(isinstance(atom, Lane) or is_op(atom, Ops.PROGRAM_ID) for atom in ingredients([poly])) or any(
        is_defined(atom, Kind.ITERATION) for atom in atoms(poly)
    )


def _is_stride(parameter: Param, roles: Roles) -> bool:
    """It multiplies an index, and no other size multiplies it."""
    terms = [term for reach in roles.reaches for term in reach.offset.summands() if parameter in atoms(term)]
    if re.search(r"stride|^ld(_?\w)?$", parameter.name.lower()):
        return bool(terms) and not any(atom in roles.of and roles.of[atom] is Role.STRIDE for atom in _mates(terms))
    is_alone = all(atom == parameter or atom in roles.covers or atom.const for atom in _mates(terms))
    return bool(terms) and is_alone and not any(map(on_host, terms)) and not re.match(r"(?i)n(um)?_?h|h.?$", parameter)


def _mates(terms: Iterable[Poly]) -> list[Param]:
    return [atom for term in terms for atom in atoms(term) if isinstance(atom, Param)]


def _tested(roles: Roles, found: list[Op]) -> set[object]:
    """What is used as a truth value."""
    conditions = [guard.condition for reach in roles.reaches for guard in reach.guards]
    conditions += [condition for reach in roles.reaches for condition in reach.conditions]
    conditions += [op.operands[0] for op in found if op.name in (Ops.SELECT, Ops.WHERE)]
    conditions += [operand for op in found if op.name in (Ops.NOT, Ops.AND, Ops.OR) for operand in op.operands]
    frames = (roles.trace.kernel, *roles.trace.helpers)
    blocks = [frame.body for frame in frames]
    for block in blocks:
        blocks += [arm for point in block.points for arm in point.arms]
    conditions += [block.condition for block in blocks if block.condition is not None]
    return {condition.symbol for condition in conditions} | arguments_at(roles.trace, tests_in)


def _compared_with(parameter: Param, found: list[Op]) -> list[object]:
    values: list[object] = []
    for op in (op for op in found if op.name in (Ops.EQ, Ops.NE) and parameter.poly in op.operands):
        other = op.operands[op.operands[0] == parameter.poly]
        if (constant := lone(other, Constant)) is not None:
            values.append(constant.value)
        elif (named := lone(other, Global)) is not None and named.literal is not None:
            values.append(named.literal)
        elif other.constant is not None:
            values += [other.constant, int(not other.constant)]  # so that the other arm runs too
    return list(dict.fromkeys(values))


def _assign_contents(roles: Roles, found: list[Op], limits: list[tuple[Poly, Poly]]) -> None:
    trace = roles.trace

    def sources(polys: Iterable[Poly]) -> set[Atom]:
        return {tensor for atom in ingredients(polys) for tensor in loaded_from(trace, atom)}

    written = sources(reach.offset for reach in roles.reaches if reach.access.writes)
    read = sources(reach.offset for reach in roles.reaches)
    lengths = sources(limit for index, limit in limits if _is_index(index))
    masks = [reach.conditions for reach in roles.reaches]
    tested = {t for atom in _tested(roles, found) if isinstance(atom, Atom) for t in loaded_from(trace, atom)}
    integer_operations = (op for op in found if op.name in _BITWISE and not any(op.poly in mask for mask in masks))
    integers = sources(side for op in integer_operations for side in op.operands if not _is_comparison(side))
    for op in (op for op in found if op.name in COMPARISONS):
        for side, other in (op.operands, op.operands[::-1]):
            is_marker = other.constant in (0, -1) or roles.of.get(lone(other, Param)) is Role.START  # type: ignore[arg-type]
            roles.may_be_empty |= sources([side]) if is_marker and side.symbol else set()
    for tensor in roles.having(Role.TENSOR):
        offsets = [reach.offset for reach in roles.reaches if tensor in reach.tensors and not reach.access.writes]
        neighbours = [offset for offset in offsets if offset + 1 in offsets]
        name = tensor.name.lower()
        if tensor in read | lengths and any(
            offset.common_factor(lambda _: False).constant == 2 for offset in neighbours
        ):
            holds = Holds.PAIRS
        elif tensor in read | lengths and (neighbours or re.search(r"cu_|indptr|start|offs|cum", name)):
            holds = Holds.BOUNDARIES
        elif tensor in lengths and (tensor not in written or re.search(r"len|count|num|size", name)):
            holds = Holds.LENGTHS
        elif tensor in read:
            holds = Holds.DISTINCT_INDICES if tensor in written else Holds.INDICES
        elif tensor in tested:
            holds = Holds.CONDITIONS
        else:
            holds = Holds.INTEGERS if tensor in integers or _INDEX_TENSOR_NAME.search(name) else Holds.DATA
        roles.holds[tensor] = holds


def _is_comparison(poly: Poly) -> bool:
    return any(is_op(atom, *COMPARISONS) for atom in deep_atoms(poly))
