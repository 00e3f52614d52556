"""Interpreting kernels that already use descriptors. A plain `Trace` refuses them, and so does `convert`.

A descriptor is a scalar atom, so branches, loops and helpers carry it like any other. One that was made in the kernel
has its parts on record; one that was passed in is only its argument.
"""

import ast
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field

from tileport.analysis.calls import Call, dtype_of
from tileport.diagnostics.rules.unsupported import UNKNOWN_CODE
from tileport.ir.atoms import Atom, Guard, Guards, Kind, Op, Param, Shape, alternatives, is_defined, lone
from tileport.ir.base_pointer import find_base, origins
from tileport.ir.dtypes import DType
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Access, Evaluated, Point, Trace
from tileport.ir.values import (
    Choice,
    Flow,
    Items,
    Num,
    TypeOf,
    Value,
    implied,
    is_absent,
    leaves,
    literal,
    settle,
    shape_of,
)
from tileport.source.files import Location
from tileport.source.modules import Function
from tileport.source.operations import DESCRIPTOR_METHODS, OPERATIONS, READS, WRITES, following, having

WAITS_FOR_STORES = "wait_for_stores"  # among the effects
_CONSTRUCTORS = following("descriptor") - having(READS | WRITES)
_Scalars = tuple[Num, ...]


@dataclass(frozen=True, eq=False)
class Descriptor:
    """A part that is not known is empty: all of them, for a descriptor that was passed in."""

    handle: Atom
    call: Call | None = None  # that made it
    point: Point | None = None
    guards: Guards = ()
    base: Num | None = None
    shape: _Scalars = ()
    strides: _Scalars = ()
    block: _Scalars = ()
    padding: object = "zero"
    aligns_last_axis: bool = False  # made by code that is known to widen and shift that axis itself

    @property
    def address(self) -> Poly:
        """One that was passed in stands for its tensor."""
        return self.base.poly if self.base else self.handle.poly

    def locate(self, part: int | None = None, entry: int | None = None) -> Location:
        """The call, one of its four arguments, or one entry of that."""
        assert self.call is not None and self.point is not None
        node: ast.expr = self.call.node
        if part is not None and self.call.name in _CONSTRUCTORS:
            keyword = ("base", "shape", "strides", "block_shape")[part]
            node = self.call.nodes.get(part) or self.call.nodes.get(keyword) or node
            if entry is not None and isinstance(node, ast.List | ast.Tuple) and len(node.elts) == len(self.shape):
                node = node.elts[entry]
        return self.point.frame.locate(node)


@dataclass(frozen=True, eq=False)
class DescriptorAccess:
    """One access through one descriptor. Where a branch chose the descriptor, there is one for each way."""

    access: Access  # its guards include those of the choice
    descriptor: Descriptor
    offsets: _Scalars  # empty if they cannot be counted; for gather and scatter, the rows and the column
    exact_tail: bool = False  # made by code that is known to leave the bytes after the row alone

    @property
    def by_rows(self) -> bool:
        return self.access.operation in ("gather", "scatter")

    @property
    def writes(self) -> bool:
        return self.access.operation not in ("load", "gather")


@dataclass(eq=False)
class DescriptorTrace(Trace):
    descriptors: list[Descriptor] = field(default_factory=list)  # those made in the kernel
    descriptor_accesses: list[DescriptorAccess] = field(default_factory=list)
    promises: list[tuple[Guards, Guard]] = field(default_factory=list)  # static assertions and hints, where they stand
    integer_casts: list[tuple[DType, Evaluated]] = field(default_factory=list)  # `value.to(dtype)`, before the cast

    follows_types = False

    def model_call(self, call: Call, helper: Function | None = None) -> Value | None:
        if helper is not None:
            return None
        if not call.name:  # its source was not found; that matters here only if it may be handed a descriptor
            arguments = [leaf for value in call.arguments for leaf in leaves(value)]
            passed_on = [x for x in arguments if self._made(x, ()) or (lone(x.poly, Param) and not x.const)]
            if any(self._made(number, ()) for number in passed_on):
                raise call.machine.refusal(UNKNOWN_CODE, call.node, "a descriptor goes to a function with no source")
            return None if passed_on else call.lanewise()
        if call.name in _CONSTRUCTORS:
            given = call.given
            padding = literal(given["padding_option"]) if "padding_option" in given else "zero"
            parts = [given.get(name) for name in ("base", "shape", "strides", "block_shape")]
            return self.make(call, parts, padding=padding)
        if call.name in ("load_tensor_descriptor", "store_tensor_descriptor"):
            return self._access(call, call.name.partition("_")[0])
        if call.name in DESCRIPTOR_METHODS and self._is_through_descriptor(call):
            return self._access(call, call.name)
        if call.name == "inline_asm_elementwise" and _waits_for_stores(literal(call.given.get("asm"))):
            call.record_effect(WAITS_FOR_STORES, call.unknown(()))
            return call.unknown(())
        self._take_note(call)
        return None

    def model_attribute(self, owner: Value, name: str) -> Value | None:
        if isinstance(owner, TypeOf) and name in ("primitive_bitwidth", "itemsize"):
            found = [descriptor.base for _, descriptor in self._made(owner.value, ())]
            pointers = leaves(found[0] if found else owner.value if owner.pointee else None)
            base = find_base(pointers[0].poly, self.arithmetic) if pointers else None
            size = None if base is None else element_size(origins(base, self.arithmetic)[0].poly)
            return None if size is None else Num(size * (1 if name == "itemsize" else 8), const=True)
        if name in ("shape", "strides", "block_shape") and len(made := self._made(owner, ())) == 1:
            part: _Scalars = getattr(made[0][1], name.removesuffix("_shape"))
            return Items(part) if part else None
        return None

    def make(self, call: Call, parts: list[Value | None], **details: object) -> Num:
        """From the base, shape, strides and block shape."""
        machine = call.machine
        handle = machine.opaque(call.node, (), [], operands=())
        atom = lone(handle.poly, Atom)
        assert atom is not None
        base = call.number(parts[0]) if parts[0] is not None else None
        shape, strides, block = (scalars(call, part) for part in parts[1:])
        descriptor = Descriptor(atom, call, machine.point, machine.guards, base, shape, strides, block)
        self.descriptors.append(dataclasses.replace(descriptor, **details))  # type: ignore[arg-type]
        return handle

    def access(self, call: Call, operation: str, given: dict[str, Value], exact_tail: bool = False) -> Num:
        machine, handle = call.machine, given["descriptor"]
        offsets = scalars(call, given.get("offsets"))
        if "x_offsets" in given and "y_offset" in given:
            offsets = call.number(given["x_offsets"]), call.number(given["y_offset"])
        choices = list(self.behind(handle, machine.guards))
        shapes = {_result_shape(descriptor, offsets, operation) for _, descriptor in choices}
        # The address is only there to say which tensor the data came from, and what picked it.
        operands = (choices[0][1].address if choices else ZERO, *(offset.poly for offset in offsets))
        shape = shapes.pop() if len(shapes) == 1 else None
        result = machine.opaque(call.node, shape, [], Flow.LANEWISE, Kind.LOAD, operands=operands)
        clock = machine.tick()
        for guards, descriptor in choices:
            known = tuple(dict.fromkeys(guards + descriptor.guards))
            access = Access(operation, call.node, machine.point, known, clock, given, {}, result)
            self.descriptor_accesses.append(DescriptorAccess(access, descriptor, offsets, exact_tail))
        return result

    def behind(
        self, value: Value, guards: Guards, seen: frozenset[Atom] = frozenset()
    ) -> Iterator[tuple[Guards, Descriptor]]:
        """The descriptors that a value may be, each with what is known when it is."""
        value = settle(value, guards)
        if isinstance(value, Choice):
            for holds, side in ((True, value.then), (False, value.otherwise)):
                yield from self.behind(side, guards + implied(Guard(value.condition, holds)), seen)
        elif isinstance(value, Num) and not is_absent(value) and (atom := lone(value.poly, Atom)) and atom not in seen:
            for more, option in alternatives(atom):
                more = implied(*more)
                if not any(guard.negated() in guards for guard in more):
                    yield from self.behind(Num(option), guards + more, seen | {atom})
            # A name that a loop assigns starts out as a placeholder, which no access reaches.
            is_placeholder = is_defined(atom, Kind.OTHER) and not (atom.definition.node or atom.definition.operands)
            made = next((made for made in self.descriptors if made.handle == atom), None)
            if made is not None or not (alternatives(atom) or is_placeholder):
                yield guards, made or Descriptor(atom)

    def _made(self, value: Value, guards: Guards) -> list[tuple[Guards, Descriptor]]:
        return [found for found in self.behind(value, guards) if found[1].call is not None] if self.descriptors else []

    def _is_through_descriptor(self, call: Call) -> bool:
        """Tensors have `store`, `gather` and atomics as methods too, but take no list, and no scalar gathers."""
        if not call.is_method:
            return False
        if call.name in ("load", "scatter") or "offsets" in call.keywords or self._made(call.positional[0], ()):
            return True
        if call.name == "gather":
            return shape_of(call.positional[0]) == ()
        return any(isinstance(value, Items) for value in call.positional[1:2])

    def _access(self, call: Call, operation: str) -> Num:
        given = call.bind(DESCRIPTOR_METHODS[operation].split())
        if "desc" in given:
            given["descriptor"] = given.pop("desc")
        return self.access(call, operation, given) if "descriptor" in given else call.unknown()

    def _take_note(self, call: Call) -> None:
        if call.name not in OPERATIONS:
            return
        guards = call.machine.guards
        given = [call.given[name] for name in call.operation.parameters() if name in call.given]
        if call.name in ("static_assert", "assume") and given:
            self.promises += [(guards, guard) for guard in implied(Guard(call.number(given[0]).poly, True))]
        elif call.name == "multiple_of" and len(given) == 2 and all(shape_of(value) == () for value in given):
            remainder = Op(Ops.MOD, tuple(call.number(value).poly for value in given))
            self.promises.append((guards, Guard(remainder.poly, False)))
        elif call.name == "to" and len(given) >= 2 and (dtype := dtype_of(given[1])) and dtype.is_integer:
            self.integer_casts.append((dtype, Evaluated(call.node, call.machine.point, given[0])))


def element_size(tensor: Poly) -> Poly:
    """In bytes."""
    return Op(Ops.ELEMENT_SIZE, (tensor,)).poly


def scalars(call: Call, value: Value | None) -> _Scalars:
    return tuple(call.number(item) for item in value.items) if isinstance(value, Items) else ()


def _result_shape(descriptor: Descriptor, offsets: _Scalars, operation: str) -> Shape | None:
    block = tuple(size.poly for size in descriptor.block)
    if operation != "gather":
        return block or None
    rows = offsets[0].shape if offsets else None
    return (*rows, block[-1]) if rows and block[:1] == (ONE,) else None


def _waits_for_stores(assembly: object) -> bool:
    """`wait_group.read` only waits until shared memory can be used again."""
    return isinstance(assembly, str) and "cp.async.bulk.wait_group 0" in " ".join(assembly.split())
