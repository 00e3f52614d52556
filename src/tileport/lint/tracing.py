"""Tracing a kernel for the lints, with each call of a support function as the access that it performs."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from tileport.analysis.calls import Call
from tileport.analysis.descriptors import WAITS_FOR_STORES, Descriptor, DescriptorTrace, scalars
from tileport.analysis.statements import trace_kernel
from tileport.backends.tma import MIN_GATHERED_ROWS
from tileport.ir.atoms import Atom, Defined, Guards, Kind, Op, Shape, lone
from tileport.ir.base_pointer import find_base
from tileport.ir.dtypes import INT32, IntType
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Access, Frame
from tileport.ir.values import Flow, Items, Num, Value, broadcast, integer, leaves, literal, shape_of
from tileport.lint.hosted import hosted_descriptors
from tileport.lint.support import support_name
from tileport.source.kernels import entry_functions, with_helpers
from tileport.source.modules import Function, Module
from tileport.source.operations import DESCRIPTOR_METHODS

_ACCESS = re.compile(r"_(load|store|gather|scatter|atomic_[a-z]+)(?:_(\w+))?")


@dataclass(eq=False)
class LintTrace(DescriptorTrace):
    # Single elements that support functions reach through windows of their own. Any address is legal for those.
    element_accesses: list[Access] = field(default_factory=list)
    element_gathers: list[Access] = field(default_factory=list)  # those of them that use `desc.gather`

    @cached_property
    def _extremes(self) -> dict[tuple[str, Poly], Num]:
        return {}

    @cached_property
    def _hosted(self) -> dict[str, Descriptor]:
        return hosted_descriptors(self)

    def behind(
        self, value: Value, guards: Guards, seen: frozenset[Atom] = frozenset()
    ) -> Iterator[tuple[Guards, Descriptor]]:
        for where, descriptor in super().behind(value, guards, seen):
            yield where, self._hosted.get(descriptor.handle, descriptor)

    def model_call(self, call: Call, helper: Function | None = None) -> Value | None:
        if call.name in ("min", "max") and len(call.positional) == 1 and not call.keywords:
            # Written twice, in a test and then as an extent, it is one value.
            lanes = call.number(call.positional[0])
            extreme = call.machine.opaque(call.node, (), [lanes], kind=Kind.REDUCTION, dtype=lanes.dtype)
            return self._extremes.setdefault((call.name, lanes.poly), extreme)
        if call.name == "minimum" and len(call.positional) == 2 and literal(call.positional[1]) == 2**31 - 1:
            return replace(call.number(call.positional[0]), type=IntType.INT32)
        name = support_name(helper) if helper is not None else None
        if helper is None or name is None:
            return super().model_call(call, helper)
        given = call.bind([parameter.arg for parameter in helper.parameters])
        if any(p.arg not in given and p.arg not in helper.defaults for p in helper.parameters):
            return None
        if name == "_as_bytes":
            return given["ptr"]
        if name in ("_widen", "_coordinate"):  # they change no value that matters
            return replace(call.number(*given.values()), type=IntType.INT64 if name == "_widen" else IntType.INT32)
        if name == "_finish_stores_if_same":
            return call.unknown(())
        if name == "_align":
            address = call.number(given["ptr"]).poly
            base = (find_base(address, self.arithmetic) or Op(Ops.UNKNOWN, ())).poly
            boundary = Num(base + Op(Ops.ROUND_UP, (address - base,)).poly)
            return Items((boundary, call.machine.opaque(None, (), [], dtype=INT32)))
        if name == "_round_up":
            count = call.number(given["count"])
            return Num(Op(Ops.ROUND_UP, (count.poly,)).poly, type=count.type)
        if name == "_finish_stores":
            call.record_effect(WAITS_FOR_STORES, call.unknown(()))
            return call.unknown(())
        if name == "_make_column_descriptor":
            return self._view(call, given, given["block_shape"], "column")
        if name == "_make_word_descriptor":
            return self._view(call, given, given["block_shape"], "masked")
        if name == "_make_scalar_descriptor":  # any address is legal for it
            return call.unknown(())
        match = _ACCESS.fullmatch(name)
        return self._support_access(call, match.group(1), match.group(2) or "", given) if match else None

    def _support_access(self, call: Call, operation: str, form: str, given: dict[str, Value]) -> Value | None:
        if form in ("scalar", "scalar_in", "index_in", "elements", "runs"):
            result = self._elements(call, "load" if operation == "gather" else operation, given)
            count = math.prod(size.constant or MIN_GATHERED_ROWS for size in result.shape or ())
            self.element_gathers += (
                self.element_accesses[-1:] if operation == "gather" and count >= MIN_GATHERED_ROWS else []
            )
            return result
        if form == "staggered":  # any address is legal for it too
            loaded = self._elements(call, operation, given)
            return _reshaped(call, loaded, call.sizes(given["block_shape"])) if operation == "load" else loaded
        value = {"value": stored} if (stored := given.get("value") or given.get("operand")) else {}
        if "rows" in given:
            return self._rows(call, operation, form, given, value)
        offsets, form = given["offsets"], form.removesuffix("_in")
        if "desc" in given:
            handle = given["desc"]
        else:
            block = given.get("block_shape") or Items(tuple(Num(size) for size in shape_of(given["value"]) or ()))
            handle = self._view(call, given, block, form)
        if form == "column" and isinstance(offsets, Items):
            offsets = Items((*offsets.items, integer(0)))
        arguments = {"descriptor": handle, "offsets": offsets, **value}
        is_gated = operation == "load" and "mask" in given  # by a scalar, without which nothing is touched
        with call.machine.assuming(call.number(given["mask"]).poly if is_gated else ONE, True):
            result = self.access(call, operation, arguments, form == "lanes" or self._keeps_tail(call, given))
        if form == "column":
            return _reshaped(call, result, result.shape and result.shape[:-1])
        return result

    def _keeps_tail(self, call: Call, given: dict[str, Value]) -> bool:
        """A function that blends needs an extent that reaches the bytes after the `width` that it is given."""
        if "desc" not in given or "width" not in given:
            return True
        reach = Op(Ops.ROUND_UP, (call.number(given["width"]).poly,)).poly
        return all(
            made.shape and made.shape[-1].poly == reach for _, made in self.behind(given["desc"], call.machine.guards)
        )

    def _view(self, call: Call, given: dict[str, Value], block: Value, form: str) -> Num:
        parts = [given["shape"], given["strides"], block]
        if form == "column":  # one more axis, of one element
            parts = [Items((*found, integer(1)) if (found := scalars(call, part)) else ()) for part in parts]
        elif form == "masked" and (strides := scalars(call, parts[1])):  # the function writes the last stride itself
            parts[1] = Items((*strides[:-1], integer(1)))
        return self.make(call, [given.get("base") or given["ptr"], *parts], aligns_last_axis=form != "masked")

    def _rows(self, call: Call, operation: str, form: str, given: dict[str, Value], value: dict[str, Value]) -> Num:
        handle, rows = given.get("desc"), call.number(given["rows"])
        shape = shape_of(given["value"]) if "value" in given else None
        if handle is None:
            block = Items((integer(1), Num(shape[-1])) if shape else ())
            layout = [Items((integer(2**31 - 1), given["width"])), Items((given["stride"], integer(1))), block]
            handle = self.make(call, [given["base"], *layout])
        if form == "exact":
            arguments = {"descriptor": handle, "x_offsets": rows, "y_offset": given["column"], **value}
            return self.access(call, operation, arguments, self._keeps_tail(call, given))
        # One row at a time, which every chip can do.
        operation = {"gather": "load", "scatter": "store"}.get(operation, operation)
        arguments = {"descriptor": handle, "offsets": Items((rows, given["column"]))}
        result = self.access(
            call, operation, arguments, self._keeps_tail(call, given) and (form != "rows" or "base" in given)
        )
        shape = (*rows.shape, result.shape[-1]) if rows.shape and result.shape and result.shape[0] == ONE else None
        return _reshaped(call, result, shape)

    def _elements(self, call: Call, operation: str, given: dict[str, Value]) -> Num:
        machine, pointer = call.machine, given.get("ptr") or given["ptrs"]
        arguments = {name: given[name] for name in given if name in ("mask", "value")} | {"pointer": pointer}
        shape = broadcast(*(shape_of(arguments[name]) for name in ("pointer", "mask") if name in arguments))
        addresses = tuple(leaf.poly for leaf in leaves(pointer)[:1]) or (Poly.of(0),)
        result = machine.opaque(call.node, shape, [], Flow.LANEWISE, Kind.LOAD, operands=addresses)
        access = Access(operation, call.node, machine.point, machine.guards, machine.tick(), arguments, {}, result)
        self.element_accesses.append(access)
        return result


def _reshaped(call: Call, loaded: Num, shape: Shape | None) -> Num:
    atom = lone(loaded.poly, Defined)
    assert atom is not None
    return call.machine.opaque(call.node, shape, [], kind=Kind.LOAD, operands=atom.definition.operands)


@lru_cache(maxsize=32)
def trace_for_lint(kernel: Function) -> LintTrace:
    """Raises Refusal."""
    trace = LintTrace(Frame(kernel))
    trace_kernel(kernel, trace)
    return trace


def entry_points(module: Module) -> list[Function]:
    """The functions that no other one of the module calls, or that are launched too."""
    return [function for function in entry_functions(module) if support_name(function) is None]


def uses_descriptors(kernel: Function) -> bool:
    """By its syntax alone, so that other kernels cost no analysis."""

    def is_use(module: Module, call: ast.Call) -> bool:
        if meanings := module.resolve_node(call.func):
            return any(getattr(meaning, "name", "").endswith("_tensor_descriptor") for meaning in meanings)
        return getattr(call.func, "attr", "") in DESCRIPTOR_METHODS

    return any(is_use(function.module, call) for function in with_helpers(kernel) for call in function.calls)
