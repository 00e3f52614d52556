"""Descriptors beside pointers, in place, as `migrate --to both` writes them."""

from collections.abc import Sequence
from dataclasses import replace

from tileport.descriptors.emit.module import Written
from tileport.descriptors.emit.switch_needs import needs_of, switch_decorator
from tileport.descriptors.emit.switched import switched_text
from tileport.descriptors.lower.kernel import lower_kernel
from tileport.descriptors.plan.arrivals import tensors_that_cannot_arrive
from tileport.descriptors.plan.model import KernelPlan
from tileport.descriptors.plan.planning import as_hosted
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.port.library_support import LibrarySupport
from tileport.source.edits import Splice, function_splice, spliced
from tileport.source.modules import TL, External, Function, Module

MAX_ADDED_LINES = 45  # for a kernel
_CONSTRUCTOR = "make_tensor_descriptor"


class Switched:
    """Collects the switched kernels of one module."""

    def __init__(self, module: Module, kernels: Sequence[Function], chips: Sequence[str]) -> None:
        self._module, self._chips = module, chips
        self._support = LibrarySupport(module)
        self._vocabulary = self._support.vocabulary(kernels)
        self._splices: list[Splice] = []
        self.needs: dict[Function, list[str]] = {}

    def check(self, kernel: Function) -> None:
        if kernel.wrapping is not None or kernel.node.decorator_list[-1] is not kernel.jit_decorator:
            raise Refusal(unsupported.NOT_STANDALONE, "its switch needs `triton.jit` to be its innermost decorator")
        if self._vocabulary.tl not in self._module.bindings:
            raise Refusal(unsupported.NOT_STANDALONE, "its module does not import `triton.language` by a name")
        if _CONSTRUCTOR in self._vocabulary.taken and _CONSTRUCTOR not in self._vocabulary.support:
            if External(TL + _CONSTRUCTOR) not in self._module.resolve([_CONSTRUCTOR]):
                raise Refusal(unsupported.NOT_STANDALONE, f"its module has another `{_CONSTRUCTOR}`")
            self._vocabulary.support[_CONSTRUCTOR] = _CONSTRUCTOR

    def write(self, name: str, plan: KernelPlan) -> Written:
        """Nothing if it gets no descriptor."""
        if not plan.accesses:
            return Written("", [])
        before = dict(self._vocabulary.support), set(self._vocabulary.taken)
        while True:
            try:
                return self._write(_with_hosts_that_arrive(plan))
            except Exception as error:
                self._vocabulary.support, self._vocabulary.taken = dict(before[0]), set(before[1])
                if not isinstance(error, Refusal) or not plan.options.host:
                    raise
                plan = as_hosted(plan, host=False)

    def _write(self, plan: KernelPlan) -> Written:
        kernel, source = plan.trace.kernel.function, self._module.source
        untidied = replace(plan.trace, unreachable=[], type_queries=[], none_tests=[])
        lowered = lower_kernel(replace(plan, trace=untidied, redundant_wheres=[]), self._vocabulary)
        accesses = list(dict.fromkeys(variant.access for variant in plan.accesses))
        if any(parameter.plan is None for parameter in lowered.parameters):
            blamed = next((one for one in plan.accesses if one.starts_in_storage), plan.accesses[0]).access
            raise Refusal(migration.NOT_A_PLAIN_TILE, "its index may be negative", blamed.location)
        text = switched_text(lowered, accesses)
        assert kernel.jit_decorator is not None
        indent, unit = source.line_prefix(kernel.node), source.indent_unit(kernel.node)
        decorator = switch_decorator(lowered, self._chips, indent, unit)
        start, end, _ = splice = function_splice(kernel, text)
        if decorator.count("\n") + _added_lines(source.text[start:end], text) > MAX_ADDED_LINES:
            # What runs least often gains least.
            least = min(reversed(accesses), key=lambda access: (len(access.point.loops()), not access.writes))
            raise Refusal(
                migration.TOO_MANY_LINES, f"the kernel would grow by over {MAX_ADDED_LINES} lines", least.location
            )
        jit = source.line_starts[source.decorator_line(kernel.jit_decorator) - 1]
        self._splices += [(jit, jit, decorator), splice]
        self.needs[kernel] = needs_of(lowered)
        return Written(text, lowered.requirements)

    def text(self) -> str:
        """The whole module, with the kernels so far."""
        imports = self._support.importing(self._vocabulary.support) if self._splices else []
        return spliced(self._module.source.text, [*imports, *self._splices])


def _with_hosts_that_arrive(plan: KernelPlan) -> KernelPlan:
    on_device = tensors_that_cannot_arrive(plan) if plan.options.host else frozenset()
    return as_hosted(replace(plan, options=replace(plan.options, device_tensors=on_device))) if on_device else plan


def _added_lines(old: str, new: str) -> int:
    """As a diff that ignores indentation counts them. What pointers add later is not yet known, so the net."""
    return new.count("\n") - old.count("\n")
