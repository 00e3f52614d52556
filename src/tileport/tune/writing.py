"""From a kernel to its search space, and from a design to the text of its port."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tileport.descriptors.emit.module import port_name
from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import Form, KernelPlan, Options
from tileport.harness.timing.forms import analysing, has_block_pointers
from tileport.harness.timing.runs import Card, LaunchOptions
from tileport.ir.trace import Access, Trace
from tileport.port.driver import Port, port_kernel, short_name
from tileport.port.policy import Placement, Policy
from tileport.port.provenance import provenance_line
from tileport.port.stamp import header, stamped
from tileport.source.modules import Function
from tileport.tune.launch_options import Case, with_launch_options
from tileport.tune.layouts import corrected_strides
from tileport.tune.space import Design, Space
from tileport.tune.warp_specialization import warp_specialized

_LABELS = {Placement.HOST: "Host descriptors", Placement.DEVICE: "Device descriptors", Placement.POINTER: "Pointers"}


class Unwritable(Exception):
    """Why a design has no text."""


class Writer:
    def __init__(self, kernel: Function, options: Options) -> None:
        self.kernel, self._options = kernel, options
        self._port_name = port_name(short_name(kernel))
        self._ports: dict[object, Port] = {}

    def follow_layouts(self, arguments: Mapping[str, Any]) -> None:
        """Those of a recorded launch."""
        with analysing:
            if contiguous := corrected_strides(self._port().plan, arguments):
                self._options, self._ports = replace(self._options, contiguous=contiguous), {}

    def space(self, own_options: Sequence[LaunchOptions], given: set[str], is_strict: bool) -> Space:
        """`given` holds the arguments that some launch gave a value other than None."""
        with analysing:
            port = self._port()
            if port.trace is None:
                raise Unwritable(f"{port.refusals[0].rule.code} {port.error}")
            tensors, trace = port.tensors, port.trace
            has_loop = any(access.point.loops() for access in trace.accesses)
            options = {"num_warps", "num_stages"} if has_loop else {"num_warps"}
            return Space(
                tuple(tensors),
                tuple(own_options),
                is_strict,
                free_options=frozenset(options - {parameter.arg for parameter in self.kernel.parameters}),
                has_dot_loop=any(dot.loops() for dot in trace.dots),
                has_block_pointers=has_block_pointers(self.kernel),
                unused=frozenset(tensors) - given,
                awkward=_awkward_tensors(port.plan) if port.plan else frozenset(),
                outputs=_tensors_behind(trace, [access for access in trace.accesses if access.writes]),
            )

    def text(self, design: Design, *, switched_on: bool = True) -> str:
        """Imports are absolute, so that the text that was checked in one folder is the one written to another."""
        with analysing:
            port = self._port(design.placements)
            for refusal in port.refusals:
                raise Unwritable(f"{refusal.location}: {refusal.rule.code} {refusal.message}")
            if not design.warp_specialize:
                return port.text
            module, last = self.kernel.module.with_text(port.text), self.kernel.parameters[-1].arg
            if text := warp_specialized(module, self._port_name, last, is_on=switched_on):
                return text
            raise Unwritable("it has no loop whose warps can be specialised")

    def as_built(self, design: Design) -> Design:
        """Where the host cannot describe a tensor, it has device descriptors whatever was asked for."""
        for name in design.tensors(Placement.HOST):
            with contextlib.suppress(Unwritable):
                if self.text(moved := design.moving({name: Placement.DEVICE})) == self.text(design):
                    design = moved
        return design

    def finished(self, design: Design, cases: Sequence[Case], card: Card) -> str:
        """With its launch options, a header that says what was chosen, and a stamp."""
        kernel, text = self.kernel, self.text(design, switched_on=False)
        source, options = kernel.module.source, replace(self._options, host=bool(design.tensors(Placement.HOST)))
        choices = [f"Tuned on {card.name}, Triton {card.triton}."]
        choices += [f"{label}: {', '.join(names)}." for at, label in _LABELS.items() if (names := design.tensors(at))]
        with analysing:
            body = with_launch_options(kernel.module.with_text(text), self._port_name, cases)
            opening = header(source, [kernel.name], source.path, remarks=choices)
            return stamped(opening + body, provenance_line([kernel], options))

    def _port(self, placements: tuple[tuple[str, Placement], ...] = ()) -> Port:
        if placements not in self._ports:
            self._ports[placements] = port_kernel(self.kernel, Policy(self._options, dict(placements)))
        return self._ports[placements]


def _awkward_tensors(plan: KernelPlan) -> frozenset[str]:
    accesses = [access for access, _ in plan.refusals]
    accesses += [planned.access for planned in plan.accesses if planned.form is not Form.TILE]
    return _tensors_behind(plan.trace, accesses)


def _tensors_behind(trace: Trace, accesses: Sequence[Access]) -> frozenset[str]:
    reached = (tensors_of(trace, access.arguments["pointer"]) or () for access in accesses)
    return frozenset(str(name) for names in reached for name in names)
