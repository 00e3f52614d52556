"""Asking llc what a call to an intrinsic becomes."""

import itertools
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tileport.intrinsics.llvm.declarations import find_declarations
from tileport.intrinsics.llvm.toolchain import Program
from tileport.intrinsics.model import Intrinsic, return_type

_CONCRETE = {
    "any": "i32",
    "anyint": "i32",
    "anyfloat": "float",
    "anyptr": "ptr addrspace(1)",
    "anyvector": "<2 x i32>",
}
# Instructions that only carry a call's arguments and results.
_SCAFFOLD = re.compile(r"(ld|st)\.param\b|mov\.|ret$")

Mnemonics = tuple[str, ...]


@dataclass(frozen=True)
class Call:
    intrinsic: Intrinsic
    constants: Mapping[int, int]  # by argument; the others are registers


class Lowerer:
    def __init__(self, llc: Program) -> None:
        self._llc = llc
        listing = llc.run("-mtriple=nvptx64", "-mcpu=help").stderr
        self._ptx = max(map(int, re.findall(r"\bptx(\d+)\b", listing)), default=0)
        # No chip has every instruction. The "a" targets have the most, and sm_100a the most of those.
        chips = sorted(set(re.findall(r"\bsm_(\d+)a\b", listing)), key=lambda chip: (chip != "100", -int(chip)))
        self._targets = [f"sm_{chip}a" for chip in chips]

    def known(self, intrinsics: Sequence[Intrinsic]) -> dict[str, Intrinsic]:
        """Those that llc was built with under the same signature, each with concrete types and llc's own ImmArgs."""
        wanted = {intrinsic.name: _concrete(intrinsic) for intrinsic in intrinsics}
        module = "".join(_declare(item) for item in wanted.values() if re.fullmatch(r"[\w.]+", item.name, re.ASCII))
        printed = self._llc.run("-mtriple=nvptx64", "-disable-verify", "-stop-before=finalize-isel", text=module).stdout
        found = {}
        for declaration in find_declarations(printed):
            name = declaration.name
            while name and name not in wanted:  # llc adds the suffixes of an overloaded name
                name = name.rpartition(".")[0]
            # llc gives attributes only to a declaration whose name and signature it recognises.
            if not name or not printed.startswith(" #", declaration.end):
                continue
            if wanted[name].types == tuple(parameter.type for parameter in declaration.parameters):
                pairs = zip(wanted[name].arguments, declaration.parameters, strict=True)
                arguments = tuple(replace(argument, immediate=theirs.immediate) for argument, theirs in pairs)
                found[name] = replace(wanted[name], name=declaration.name, arguments=arguments)
        return found

    def lower(self, calls: Sequence[Call]) -> list[Mnemonics | None]:
        """The mnemonics of each call, or None where no target can lower it."""
        # One bad call stops the whole module. Batches of like calls keep the cost of that small.
        batches = itertools.groupby(calls, key=lambda call: call.intrinsic.words[:2])
        return [mnemonics for _, batch in batches for mnemonics in self._lower(list(batch))]

    def _lower(self, calls: list[Call]) -> list[Mnemonics | None]:
        for target in self._targets:
            result = self._compile(calls, target)
            bodies = re.findall(r"^\{\n(.*?)^\}", result.stdout, re.MULTILINE | re.DOTALL)
            if result.returncode == 0 and len(bodies) == len(calls):
                self._targets.sort(key=lambda other: other != target)  # the next batch is likely to need it too
                return [_mnemonics(body) for body in bodies]
            if "cannot be verified" in result.stderr:
                break  # no target would take it
        if len(calls) == 1:
            return [None]
        return self._lower(calls[: len(calls) // 2]) + self._lower(calls[len(calls) // 2 :])

    def _compile(self, calls: Sequence[Call], target: str) -> subprocess.CompletedProcess[str]:
        declarations = {call.intrinsic.name: _declare(call.intrinsic) for call in calls}
        module = "".join([*declarations.values(), *(_define(number, call) for number, call in enumerate(calls))])
        return self._llc.run("-O0", "-mtriple=nvptx64", f"-mcpu={target}", f"-mattr=+ptx{self._ptx}", text=module)


def _concrete(intrinsic: Intrinsic) -> Intrinsic:
    arguments = tuple(replace(item, type=_CONCRETE.get(item.type, item.type)) for item in intrinsic.arguments)
    return replace(
        intrinsic, returns=tuple(_CONCRETE.get(item, item) for item in intrinsic.returns), arguments=arguments
    )


def _declare(intrinsic: Intrinsic) -> str:
    return f"declare {return_type(intrinsic.returns)} @{intrinsic.name}({', '.join(intrinsic.types)})\n"


def _define(number: int, call: Call) -> str:
    types, result = call.intrinsic.types, return_type(call.intrinsic.returns)
    parameters = ", ".join(f"{type_} %a{index}" for index, type_ in enumerate(types) if index not in call.constants)
    arguments = ", ".join(f"{type_} {call.constants.get(index, f'%a{index}')}" for index, type_ in enumerate(types))
    called = f"call {result} @{call.intrinsic.name}({arguments})"
    body = f"{called}\nret void" if result == "void" else f"%r = {called}\nret {result} %r"
    return f"define {result} @probe{number}({parameters}) {{\n{body}\n}}\n"


def _mnemonics(body: str) -> Mnemonics:
    words = re.findall(r"^\s*(?:@!?%?\w+\s+)?([a-z][\w.:]*)", body, re.MULTILINE)
    return tuple(word for word in words if not _SCAFFOLD.match(word))
