"""Runs in a worker: each way in which a kernel may be called, by its wrapper or by its switch, for given dtypes."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import triton
from triton._utils import canonicalize_dtype

from tileport.harness.values import decode
from tileport.prove.findings import Unmodelled
from tileport.prove.front_end import ir_of
from tileport.prove.host import Host
from tileport.prove.host_values import (
    AnyFloat,
    AnyTensor,
    Choice,
    Described,
    any_tensor,
    as_condition,
    as_term,
    is_symbolic,
)
from tileport.prove.signatures import Case, Form, HostDescriptor, Parameter
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    apply,
    equals,
    fits,
    limits,
    maximum,
    minimum,
    negated,
    number,
)
from tileport.runtime.calls import launch_functions

_MOST_CASES = 32
_MOST_VALUES = 4  # of one constexpr that a wrapper computes


def _on_host(parameter: Parameter, kernel: Any) -> Any:
    if parameter.kind == "tensor":
        return any_tensor(parameter.name, getattr(torch, parameter.words), parameter.term)
    if parameter.kind == "constant":
        return decode(parameter.sample, [], kernel.fn.__globals__)
    if parameter.kind == "float":
        return AnyFloat()
    return negated(equals(parameter.term, 0)) if parameter.words == "bool" else parameter.term


@dataclass
class Call:
    """A kernel with a value for each of its parameters, and the launches in which it gets those."""

    kernel: Any
    values: Mapping[str, Any]
    passed: Sequence[tuple[Parameter, Any]]
    is_wide: bool = False  # the integers that its wrapper adds are int64
    condition: Term = TRUE
    added: dict[Term, None] = field(default_factory=dict)  # those integers, whose type depends on their value

    @staticmethod
    def of(kernel: Any, parameters: Sequence[Parameter], names: Sequence[str], is_wide: bool = False) -> "Call":
        """`names` are the kernel's for the parameters."""
        passed = [(one, _on_host(one, kernel)) for one in parameters]
        return Call(
            kernel, {name: value for name, (_, value) in zip(names, passed, strict=True) if name}, passed, is_wide
        )

    def form(self, arch: str) -> Form:
        types, constants, arguments = self.signature()
        return Form(ir_of(self.kernel, types, constants, arch), arguments, triton.__version__)

    def signature(self) -> tuple[dict[str, str], dict[str, Any], list[Term | HostDescriptor]]:
        types, constants, arguments = {}, {}, []
        for param in self.kernel.params:
            if param.name not in self.values and not param.has_default:
                raise Unmodelled(f"nothing gives the port's parameter `{param.name}` a value that is understood")
            value = self.values.get(param.name, param.default)
            if param.is_constexpr and is_symbolic(value):
                raise Unmodelled(f"`{param.name}` is a constexpr only in the port")
            is_fixed = param.is_constexpr or (type(value) is int and value == 1 and not param.do_not_specialize)
            if is_fixed or not (is_symbolic(value) or isinstance(value, (int, float))):
                types[param.name], constants[param.name] = "constexpr", value
                continue
            spelt, argument = self._typed(value)
            types[param.name] = param.annotation_type or spelt
            arguments.append(argument)
        return types, constants, arguments

    def _typed(self, value: Any) -> tuple[str, Term | HostDescriptor]:
        if isinstance(value, AnyTensor):
            return f"*{canonicalize_dtype(value.dtype)}", value.pointer
        if isinstance(value, Described):
            if is_symbolic([value.block_shape, value.padding]) or not isinstance(value.base, AnyTensor):
                raise Unmodelled("a descriptor whose block depends on the arguments is not modelled")
            extents, strides = (tuple(map(as_term, each)) for each in (value.shape, value.strides))
            spelt = f"tensordesc<{canonicalize_dtype(value.base.dtype)}[{','.join(map(str, value.block_shape))}]>"
            return spelt, HostDescriptor(value.base.pointer, extents, strides, value.padding == "nan")
        for parameter, passed in self.passed:
            if passed is value and parameter.kind != "constant":
                return parameter.type, parameter.term
        if isinstance(value, float):
            return "fp32", apply(("default", value.hex()), "f64")
        term = as_term(value)
        if isinstance(value, bool) or (isinstance(value, Term) and value.sort == "bool"):
            return "u1", term
        if (is_short := fits(term, 32)) is TRUE or is_short is FALSE:
            return "i32" if is_short is TRUE else "i64", term
        self.added[term] = None
        return "i64" if self.is_wide else "i32", term


def calls_of(call: Call) -> tuple[list[Call], Case]:
    """Those that a port makes of the user's call, and what they have in common."""
    kernel, host = call.kernel, Host()
    named = {param.name: param.default for param in kernel.params if param.has_default} | dict(call.values)
    (check, describe), switch = launch_functions(kernel), vars(kernel).get("switch")
    own_run = vars(kernel).get("run")
    if own_run and not (check or switch) and not own_run.__qualname__.startswith("_set_launch_options."):
        raise Unmodelled("it replaces the kernel's `run`")
    for function in (*([check] if check else ()), *kernel.pre_run_hooks):
        host.check(function, (), named)
    has_check = bool(check or host.requirements)
    if switch:
        is_met = all_of([as_condition(need) for need in host.describe(switch.needs, named)])
        layouts = host.describe(switch.host, named) if switch.host and is_met is not FALSE else {}
        added = {name: _described(named[name], layout) for name, layout in layouts.items()}
        calls = [call, *_ways(replace(call, kernel=switch.copy, condition=is_met), added)]
    else:
        calls = _ways(call, host.describe(describe, named) if describe else {})
    assumptions = ["the port's launch check passes"] * has_check
    assumptions += [f"the original goes no further than the last element of `{name}`" for name in sorted(host.spans)]
    return calls, Case(None, host.requirements, is_guarded=has_check or bool(switch), assumptions=assumptions)


def _described(tensor: Any, layout: Any) -> Any:
    """As a switch does it."""
    if isinstance(layout, Choice):
        return Choice(layout.condition, _described(tensor, layout.then), _described(tensor, layout.otherwise))
    if as_condition(layout) is not TRUE:
        return tensor
    extents = [minimum(maximum(as_term(size), number(1)), number(limits(32)[1])) for size in layout[0]]
    return Described(tensor, extents, *layout[1:])


def _ways(call: Call, added: Any) -> list[Call]:
    if not isinstance(added, dict):
        raise Unmodelled("it does not always give the same arguments")
    constexprs = {param.name for param in call.kernel.params if param.is_constexpr}
    calls = [call]
    for name, value in added.items():
        calls = [
            replace(one, values={**one.values, name: option}, condition=all_of([one.condition, condition]), added={})
            for one, (condition, option) in itertools.product(calls, _options(value, name in constexprs))
        ]
        if len(calls := [one for one in calls if one.condition is not FALSE]) > _MOST_CASES:
            raise Unmodelled(f"it chooses among more than {_MOST_CASES} kernels")
    return [one for one in calls if one.condition is not FALSE]


def _options(value: Any, is_constexpr: bool) -> Iterator[tuple[Term, Any]]:
    if isinstance(value, Choice):
        for condition, arm in ((value.condition, value.then), (negated(value.condition), value.otherwise)):
            yield from ((all_of([condition, inner]), one) for inner, one in _options(arm, is_constexpr))
    elif not is_constexpr or not isinstance(value, Term):
        yield TRUE, value
    elif value.sort == "bool":
        yield from ((value, True), (negated(value), False))
    elif value.high - value.low < _MOST_VALUES:
        yield from ((equals(value, one), one) for one in range(value.low, value.high + 1))
    else:
        raise Unmodelled("it makes a constexpr of a run-time argument")
