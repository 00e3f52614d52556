"""A launch as the compiler takes it. What does not decide the size of a tile may be guessed."""

from dataclasses import dataclass, field

from tileport.analysis.integers import integer_sources
from tileport.analysis.usage import index_tensors
from tileport.ascend.analysis.configurations import Configuration, Setting
from tileport.ir.atoms import Atom, Lane, Param, deep_atoms, is_const
from tileport.ir.base_pointer import find_base
from tileport.ir.trace import Trace
from tileport.ir.values import leaves, with_inputs

_LARGE = 4096  # for a constexpr that is only a stride or a limit


@dataclass
class Signature:
    types: dict[str, str] = field(default_factory=dict)
    constants: dict[str, Setting] = field(default_factory=dict)
    guessed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def describe(self) -> str:
        """The end of a sentence about a plan."""
        values = self.types | {name: repr(value) for name, value in self.constants.items()}
        known = " ".join(f"{name}={values[name]}" for name in self.constants if name not in self.guessed)
        guesses = " ".join(f"{name}={values[name]}" for name in self.guessed if self.constants.get(name) != _LARGE)
        return f", with {known}" * bool(known) + f"; guessed {guesses}" * bool(guesses)


def signatures(trace: Trace, launches: list[Configuration]) -> list[Signature]:
    """Launches that differ only in run-time values share one."""
    found = [_completed(trace, launch) for launch in launches]
    return [one for position, one in enumerate(found) if one not in found[:position]]


def _completed(trace: Trace, launch: Configuration) -> Signature:
    """Each guess is the one that needs least UB."""
    one, indices, unit_strides = Signature(), index_tensors(trace, by_tests=True), _last_strides(trace)
    flags = {guard.condition.symbol for access in trace.accesses for guard in access.guards}
    flags |= {number.poly.symbol for number in trace.observed if number.poly.symbol not in trace.arithmetic}
    numbers = with_inputs(operand for access in trace.accesses for operand in access.operands)
    sizes = {atom for number in numbers for size in number.shape or () for atom in deep_atoms(size)}
    steering = {atom for number in trace.observed if is_const(number.poly) for atom in deep_atoms(number.poly)}
    for parameter in trace.parameters:
        name, value = parameter.name, launch.values.get(parameter.name)
        # A launch makes constants of None and of the integer 1. A default of None stands for what is passed later.
        is_absent = value is None and (parameter in trace.tensors or parameter not in trace.arithmetic)
        is_one = value == 1 and not isinstance(value, float)
        if name in launch.types:
            one.types[name] = launch.types[name]
        elif name in launch.values and (parameter.const or is_absent or is_one):
            one.constants[name] = value
        elif parameter in trace.tensors:
            one.types[name] = "*i32" if parameter in indices else "*fp16"
            one.guessed.append(name)
        elif parameter in unit_strides and name not in launch.values:
            one.constants[name] = 1
            one.guessed.append(name)
        elif not parameter.const:
            is_real = isinstance(value, float) or integer_sources(parameter.poly) is None
            one.types[name] = "fp32" if is_real else "i64" if "int64" in parameter.annotation else "i32"
        elif parameter in sizes or parameter in steering - flags:
            one.missing.append(name)
        else:
            one.constants[name] = False if parameter in flags else _LARGE
            one.guessed.append(name)
    return one


def _last_strides(trace: Trace) -> set[Param]:
    """For each tensor, an argument that is the stride of an access's last axis."""
    strides: dict[Atom | None, Param] = {}
    for access in trace.accesses:
        for leaf in leaves(access.arguments["pointer"]):
            stride = leaf.poly.divmod(Lane(0, leaf.shape[-1]).poly)[0].symbol if leaf.shape else None
            if isinstance(stride, Param):
                strides.setdefault(find_base(leaf.poly, trace.arithmetic), stride)
    return set(strides.values())
