"""What a kernel's tiles cost in UB, without the compiler."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence

from tileport.analysis.integers import is_condition
from tileport.ascend.analysis.configurations import Configuration
from tileport.backends.ascend import UB_ALIGNMENT, Chip, padded, tile_bytes
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import ascend
from tileport.ir.atoms import Defined, Kind, Lane, is_defined
from tileport.ir.base_pointer import find_base
from tileport.ir.poly import ONE
from tileport.ir.trace import Access, Block, Point, Trace
from tileport.ir.values import Flow, Num, leaves, users_of
from tileport.source.graphs import reachable

_NARROW, _WIDE = 2, 4  # bytes: for an unknown type, whichever makes a finding less likely
_VIEWS = ("extract_slice", "reshape", "view", "broadcast_to")


def short_axes(trace: Trace, launches: Sequence[Configuration]) -> Iterator[Diagnostic]:
    users = _users(trace)
    for access in trace.accesses:
        for launch in launches:
            shape = access.result.shape if access.result else None
            if not shape or len(shape) < 2 or launch.excludes(access.guards) or _is_turned(access, users):
                continue
            last, others = launch.number(shape[-1]), [launch.number(size) for size in shape[:-1]]
            address = leaves(access.arguments["pointer"])[0].poly
            if last == 1 and address.divmod(Lane(1, shape[-2]).poly)[0] == ONE:
                continue  # a contiguous column, which the compiler flattens
            itemsize = _element_bytes(trace, access.result, launch) or _WIDE
            if last and last * itemsize < UB_ALIGNMENT and any(size is None or size > last for size in others):
                room = f"the room of {padded(last, itemsize)}"
                room += " or more" * (_element_bytes(trace, access.result, launch) is None)
                message = f"the last axis of this tile has {last} element{'s' * (last > 1)}, and takes {room}"
                yield Diagnostic(ascend.SHORT_LAST_AXIS, access.location, message)
                break


def over_budget(trace: Trace, launches: Sequence[Configuration], chip: Chip) -> Iterator[Diagnostic]:
    """Counts only data that must be in UB at one moment, so the planner cannot do with less."""
    users = _users(trace)
    if any(number.flow is Flow.DOT for number in users):
        return  # the operands of a matrix product lie in other memories
    data = _data(trace, users)
    blocks = {around.block for access in trace.accesses for around in access.point.ancestors()}
    points = sorted((point for block in blocks for point in block.points if point.statement), key=lambda p: p.clock)
    live = {block: _live_names(block) for block in blocks}
    for launch in launches:
        sizes = _Sizes(trace, launch, data)
        needs = [(sizes.at(p, live[p.block][p.index]), p) for p in points if not launch.excludes(p.guards)]
        total, point = max(needs, key=lambda need: need[0], default=(0, None))
        if total > chip.ub_bytes and point is not None and point.statement is not None:
            message = f"the tiles in use here take at least {total:,} bytes, and {chip.name} has {chip.ub_bytes:,}"
            yield Diagnostic(ascend.UB_OVERFLOW, point.frame.locate(point.statement), message)


class _Sizes:
    def __init__(self, trace: Trace, launch: Configuration, data: set[Num]) -> None:
        self.trace, self.launch, self.data = trace, launch, data
        self._itemsizes: dict[Num, int] = {}

    def at(self, point: Point, live: set[str]) -> int:
        """The variables that are read later, or else the largest tile that the statement loads or stores."""
        held = {value.poly: value for name, value in point.names.items() if name in live and isinstance(value, Num)}
        accesses = [access for access in self.trace.accesses if access.point is point]
        moved = [leaf for a in accesses for leaf in leaves(a.arguments.get("value") if a.writes else a.result)]
        return max([sum(map(self._bytes, held.values())), *map(self._bytes, moved)])

    def _bytes(self, number: Num) -> int:
        shape = [self.launch.number(size) or 0 for size in number.shape or ()]
        node = atom.definition.node if isinstance(atom := number.poly.symbol, Defined) else None
        is_view = isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _VIEWS
        if number not in self.data or not shape or is_view or is_condition(number.poly):
            return 0
        return tile_bytes([size for size in shape if size != 1] or [1], self._itemsize(number))

    def _itemsize(self, number: Num) -> int:
        if number not in self._itemsizes:
            self._itemsizes[number] = _NARROW  # a loop leads back here
            own = _element_bytes(self.trace, number, self.launch)
            is_cast = is_defined(number.poly.symbol, Kind.CONVERSION, Kind.CAST)
            inherited = (self._itemsize(one) for one in number.inputs if one in self.data and not is_cast)
            self._itemsizes[number] = own or max(inherited, default=_NARROW)
        return self._itemsizes[number]


def _element_bytes(trace: Trace, number: Num | None, launch: Configuration) -> int | None:
    if number is None:
        return None
    name = str(number.dtype or "")
    if is_defined(atom := number.poly.symbol, Kind.LOAD):
        name = launch.types.get(find_base(atom.definition.operands[0], trace.arithmetic) or "", "")
    bits = re.search(r"\d+", name)
    return max(int(bits[0]) // 8, 1) if bits else None


def _users(trace: Trace) -> dict[Num, list[Num]]:
    """For each value that reaches an access, the values that are computed from it."""
    return users_of(operand for access in trace.accesses for operand in access.operands)


def _data(trace: Trace, users: Mapping[Num, list[Num]]) -> set[Num]:
    """The values that are computed from loaded tiles. Offsets and masks need not take any UB."""
    loaded = (access.result for access in trace.accesses if not access.writes and access.result)
    return set(reachable((number for number in loaded if number.shape and number in users), users.__getitem__))


def _live_names(block: Block) -> list[set[str]]:
    """For each statement, the names that the rest of its own block reads before it sets them."""
    live: list[set[str]] = [set()]
    for statement in reversed(block.statements):
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        stores = {statement.target} if isinstance(statement, ast.AugAssign) else set()
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        reads = {node.id for node in names if isinstance(node.ctx, ast.Load) or node in stores}
        live.append(live[-1] - {target.id for target in targets if isinstance(target, ast.Name)} | reads)
    return live[::-1]


def _is_turned(access: Access, users: Mapping[Num, list[Num]]) -> bool:
    """Whether the short axis is last only on the way to or from memory."""

    def moves_last_axis(number: Num) -> bool:
        return isinstance(number.flow, Mapping) and number.flow.get(0, 0) != 0 and number.flow.get(1) == 0

    def is_cast(number: Num) -> bool:
        return is_defined(number.poly.symbol, Kind.CONVERSION)

    def is_turned_next(number: Num) -> bool:
        after = users.get(number, [])
        return bool(after) and all(moves_last_axis(one) or (is_cast(one) and is_turned_next(one)) for one in after)

    if not access.writes:
        return access.result is not None and is_turned_next(access.result)
    value = access.arguments.get("value")
    while isinstance(value, Num) and is_cast(value) and not moves_last_axis(value):
        value = value.inputs[0]
    return isinstance(value, Num) and moves_last_axis(value)
