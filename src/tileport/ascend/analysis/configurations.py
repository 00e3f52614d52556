"""The values and types that a kernel is launched with, from its source, the command line or a recording."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tileport.analysis.host.launches import launches_of, tuned_values
from tileport.analysis.operators import apply
from tileport.ascend.analysis.directives import directives
from tileport.errors import InputError
from tileport.harness.recording import RecordedLaunch, Recording, is_tensor
from tileport.ir.atoms import Constant, Global, Guards, Op, lone
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.ir.trace import Trace
from tileport.source.files import read_bytes
from tileport.source.modules import Function

Setting = bool | int | float | str | None

_TYPE = re.compile(r"\*?(?:[iu](?:1|8|16|32|64)|fp(?:16|32|64)|bf16)")
_TORCH_TYPES = {"float16": "fp16", "half": "fp16", "bfloat16": "bf16", "float32": "fp32", "float": "fp32"}
_TORCH_TYPES |= {"float64": "fp64", "int8": "i8", "uint8": "u8", "int16": "i16", "int32": "i32", "int64": "i64"}
_TORCH_TYPES |= {"int": "i32", "long": "i64", "bool": "i1"}


@dataclass
class Configuration:
    values: dict[str, Setting] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)  # as Triton's signatures spell them
    is_stated: bool = False  # by the user, and not only read from a launch site

    @property
    def names(self) -> set[str]:
        return {*self.values, *self.types}

    def __or__(self, other: "Configuration") -> "Configuration":
        values = {name: value for name, value in self.values.items() if name not in other.types}
        types = {name: dtype for name, dtype in self.types.items() if name not in other.values}
        return Configuration(values | other.values, types | other.types, self.is_stated or other.is_stated)

    def number(self, poly: Poly) -> int | None:
        return poly.substitute(self._value_of).constant

    def excludes(self, guards: Guards) -> bool:
        return any((n := self.number(guard.condition)) is not None and bool(n) != guard.holds for guard in guards)

    def _value_of(self, atom: Symbol) -> Poly | None:
        value = self.values.get(atom, atom.literal if isinstance(atom, Global) else None)
        if isinstance(atom, Op) and value is None:
            value = self._result_of(atom)
        return Poly.of(int(value)) if isinstance(value, int) else None

    def _result_of(self, atom: Op) -> int | None:
        if atom.name == Ops.IS_NONE:
            name = atom.operands[0].symbol
            return self.values[name] is None if name in self.values else False if name in self.types else None
        first, *rest = map(self.number, atom.operands) if atom.operands else [None]
        if first is None:
            return None
        if atom.name == Ops.SELECT:
            return rest[not first]
        if atom.name in (Ops.AND, Ops.OR):
            return rest[0] if bool(first) == (atom.name == Ops.AND) else first
        if not rest:
            return {Ops.NOT: int(not first), Ops.NEXT_POWER_OF_2: 1 << max(first - 1, 0).bit_length()}.get(atom.name)
        if atom.name == Ops.SHL and rest[0] is not None and 0 <= rest[0] < 64:
            return first << rest[0]
        return None if rest[0] is None else apply(atom.name, Poly.of(first), Poly.of(rest[0])).constant


@dataclass(frozen=True)
class Given:
    """What the command line says about launches."""

    settings: Configuration = field(default_factory=Configuration)
    launches: tuple[RecordedLaunch, ...] = ()

    @staticmethod
    def read(settings: Sequence[str], recording: Path | None, files: Iterable[str]) -> "Given":
        stated = read_settings(settings, "--set")
        unknown = stated.names
        for path in files if unknown else ():
            unknown -= {word.decode() for word in re.findall(rb"\w+", read_bytes(path))}
        if unknown := {name for name in unknown if name.isascii()}:
            raise InputError(f"--set {min(unknown)}: no file has that name in it")
        return Given(stated, tuple(Recording(recording).launches().values()) if recording else ())

    def recorded(self, kernel: Function) -> list[Configuration]:
        """By the kernel's name and parameters, so that a recording of an original also serves its fused copy."""
        names = [parameter.arg for parameter in kernel.parameters]
        own = (one for one in self.launches if one.kernel == kernel.name and not one.problem)
        matching = [one for one in own if one.parameters == names[: len(one.parameters)]]
        return [Configuration(_defaults(kernel)) | as_configuration(launch) for launch in matching]


def as_configuration(launch: RecordedLaunch) -> Configuration:
    one = Configuration(is_stated=True)
    for name, value in launch.arguments.items():
        if isinstance(value, dict) and value.get("type") == "constexpr":
            value = value.get("value")
        if isinstance(value, Setting):
            one.values[name] = value
        elif is_tensor(value) and (dtype := _pointer_type(str(value.get("dtype")))) is not None:
            one.types[name] = dtype
    return one


def configurations(trace: Trace, given: Given) -> list[Configuration]:
    """One for each `# tileport: compile` comment; failing that for each recorded launch, or else each launch site."""
    kernel = trace.kernel.function
    comments = [text.replace(",", " ").split()[1:] for text in directives(kernel) if re.match(r"compile\b", text)]
    found = given.recorded(kernel) or launched(kernel, given.settings)
    if comments:
        place = f"{kernel.module.source.locate(kernel.node)}: `# tileport: compile`"
        stated = [read_settings(words, place) for words in comments]
        for name in sorted({name for one in stated for name in one.names} - {p.arg for p in kernel.parameters}):
            raise InputError(f"{place} sets {name!r}, which is no parameter of {kernel.name}")
        found = [(Configuration(_defaults(kernel)) | found[0]) | one for one in stated]
    found = [one | given.settings for one in found]
    return [one for position, one in enumerate(found) if one not in found[:position]]


def read_settings(words: Iterable[str], place: str) -> Configuration:
    """Each word is `NAME=LITERAL` or `NAME=TYPE`."""
    one = Configuration()
    for name, _, text in (word.partition("=") for word in words):
        one.is_stated = True
        if _TYPE.fullmatch(text):
            one.types[name] = text
            continue
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ...
        if not isinstance(value, Setting):
            raise InputError(f"{place} needs a literal or a type such as *fp16 for {name}, not {text!r}")
        one.values[name] = value
    return one


def launched(kernel: Function, settings: Configuration) -> list[Configuration]:
    """A setting may name a variable of the host, and so settle every argument that is computed from it."""
    found = []
    for launch in launches_of(kernel):
        one, facts = Configuration(), launch.facts
        named = ((poly.symbol, name) for poly, names in launch.names.items() for name in names)
        known: dict[str, Setting] = {
            atom: settings.values[name] for atom, name in named if atom and name in settings.values
        }
        host = settings | Configuration(known)
        for name, poly in (facts.arguments or {}).items():
            if (constant := lone(poly, Constant)) is not None and isinstance(constant.value, Setting):
                one.values[name] = constant.value
            elif (number := host.number(poly)) is not None:
                one.values[name] = number
            elif (dtype := _pointer_type(facts.dtypes.get(poly, ""))) is not None:
                one.types[name] = dtype
        found.append(one)
    # An autotuner drops the configurations that do not compile, so the smallest decides.
    tuned = ((p.arg, [n for n in tuned_values(kernel, p.arg) if n is not None]) for p in kernel.parameters)
    smallest = Configuration({name: min(values) for name, values in tuned if values})
    return [one | smallest for one in found or [Configuration(_defaults(kernel))]]


def _pointer_type(dtype: str) -> str | None:
    name = _TORCH_TYPES.get(dtype.rpartition(".")[2])
    return name and f"*{name}"


def _defaults(kernel: Function) -> dict[str, Setting]:
    constants = {name: node.value for name, node in kernel.defaults.items() if isinstance(node, ast.Constant)}
    return {name: value for name, value in constants.items() if isinstance(value, Setting)}
