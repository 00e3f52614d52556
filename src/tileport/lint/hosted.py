"""The descriptors that a `--host` port is given, read from the function that lays them out."""

import ast
from dataclasses import dataclass

from tileport.analysis.descriptors import Descriptor
from tileport.ir.atoms import Op, Param
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Trace
from tileport.ir.values import Num
from tileport.lint.hooks import CheckScope, describers, functions_named
from tileport.lint.support import support_name
from tileport.source.files import Location
from tileport.source.modules import Function

_UNBOUNDED = Poly.of(2**31 - 1)


@dataclass(frozen=True, eq=False)
class HostedDescriptor(Descriptor):
    place: Location | None = None

    def locate(self, part: int | None = None, entry: int | None = None) -> Location:
        assert self.place is not None
        return self.place


def hosted_descriptors(trace: Trace) -> dict[str, Descriptor]:
    """By the name of the kernel's parameter."""
    parameters = {parameter.name: parameter for parameter in trace.parameters}
    found = {}
    for describer in describers(trace.kernel.function):
        returned = getattr(describer.node.body[-1], "value", None)
        for key, value in zip(returned.keys, returned.values, strict=True) if isinstance(returned, ast.Dict) else ():
            handle = parameters.get(getattr(key, "value", ""))
            if handle is not None and (descriptor := _read(describer, handle, value, parameters)) is not None:
                found[handle.name] = descriptor
    return found


def _read(describer: Function, handle: Param, node: ast.expr, parameters: dict[str, Param]) -> Descriptor | None:
    module, names = describer.module, set[str | None]()
    node = node.body if isinstance(node, ast.IfExp) else node
    while isinstance(node, ast.Call):
        names |= {support_name(function) for function in functions_named(module, node.func)}
        if len(node.args) != 1:
            break
        node = node.args[0]
    if not isinstance(node, ast.Call) or len(node.args) < 4 or not all(isinstance(p, ast.List) for p in node.args[-3:]):
        return None
    scope = CheckScope(module, {name: parameter.poly for name, parameter in parameters.items()})

    def value(item: ast.expr) -> Poly:
        called = {support_name(one) for one in functions_named(module, item.func)} if isinstance(item, ast.Call) else ()
        if isinstance(item, ast.Call) and ("_whole_rows" in called or "_moved_back" in called):
            inner = value(item.args[0])
            return Op(Ops.ROUND_UP, (inner,)).poly if "_whole_rows" in called else inner
        return _UNBOUNDED if getattr(item, "id", "").startswith("_UNBOUNDED") else scope.value(item)

    # `_UNBOUNDED`, `_window_layout` and `_rounded_up` are of the first release.
    lists = [[value(item) for item in getattr(part, "elts", [])] for part in node.args[-3:]]
    is_windows = bool(names & {"_window_descriptor", "_window_layout"})
    shape, strides, block = ([*part, ONE] for part in lists) if is_windows else lists
    if "_rounded_up" in names and shape:
        shape[-1] = Op(Ops.ROUND_UP, (shape[-1],)).poly
    return HostedDescriptor(
        handle,
        base=Num(value(node.args[-4])),
        shape=tuple(map(Num, shape)),
        strides=tuple(map(Num, strides)),
        block=tuple(Num(size, const=True) for size in block),
        aligns_last_axis=is_windows,
        place=module.source.locate(node),
    )
