"""Asking llc what a call to an intrinsic becomes."""

import functools
import itertools
import re
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from tileport.intrinsics.llvm.declarations import find_declarations
from tileport.intrinsics.llvm.toolchain import Program
from tileport.intrinsics.model import Intrinsic, return_type
from tileport.intrinsics.types import pointer

# Instructions that only carry a call's arguments and results.
_SCAFFOLD = re.compile(r"(ld|st)\.param\b|mov\.|ret$")

Mnemonics = tuple[str, ...]


@dataclass(frozen=True)
class Call:
    intrinsic: Intrinsic
    constants: Mapping[int, int]  # by argument; the others are registers

    def __str__(self) -> str:
        arguments = enumerate(self.intrinsic.arguments)
        listed = (f"{item.type} {self.constants.get(at, f'%{item.name}')}" for at, item in arguments)
        return f"call {return_type(self.intrinsic.returns)} @{self.intrinsic.name}({', '.join(listed)})"


class Lowerer:
    def __init__(self, llc: Program) -> None:
        self._llc = llc
        listing = llc.run("-mtriple=nvptx64", "-mcpu=help").stderr
        self._ptx = max(map(int, re.findall(r"\bptx(\d+)\b", listing)), default=0)
        # No chip has every instruction. The last "a" target of each generation has the most, and sm_100a most of all.
        last = {chip // 10: chip for chip in sorted(map(int, re.findall(r"\bsm_(\d+)a\b", listing)))}
        self._targets = [f"sm_{chip}a" for chip in dict.fromkeys([100, *reversed(last.values())])]

    def known(self, intrinsics: Sequence[Intrinsic]) -> dict[str, Intrinsic]:
        """Those that llc was built with under the same signature, with concrete types and its ImmArgs and Ranges."""
        wanted = {intrinsic.name: intrinsic.concrete(pointer(1)) for intrinsic in intrinsics}
        lines = [declare(item) for item in wanted.values() if re.fullmatch(r"[\w.]+", item.name, re.ASCII)]
        options = ("-disable-verify", "-stop-before=finalize-isel")
        # A type that this llc lacks must not hide the other declarations.
        while unread := re.search(r"<stdin>:(\d+):", (result := _llc(self._llc, "".join(lines), *options)).stderr):
            del lines[min(int(unread[1]), len(lines)) - 1]
        printed, found = result.stdout, {}
        for declaration in find_declarations(printed):
            name = declaration.name
            while name and name not in wanted:  # llc adds the suffixes of an overloaded name
                name = name.rpartition(".")[0]
            # llc gives attributes only to a declaration whose name and signature it recognises.
            if not name or not printed.startswith(" #", declaration.end):
                continue
            if wanted[name].types == tuple(parameter.type for parameter in declaration.parameters):
                pairs = zip(wanted[name].arguments, declaration.parameters, strict=True)
                arguments = tuple(
                    replace(ours, immediate=theirs.immediate, values=theirs.values or ours.values)
                    for ours, theirs in pairs
                )
                found[name] = replace(wanted[name], name=declaration.name, arguments=arguments)
        return found

    def lower(self, calls: Sequence[Call]) -> list[Mnemonics | None]:
        """The mnemonics of each call, or None where no target can lower it."""
        # One bad call stops the whole module. Batches of like calls keep the cost of that small.
        batches = itertools.groupby(calls, key=lambda call: call.intrinsic.words[:2])
        with ThreadPoolExecutor(4) as pool:
            return list(itertools.chain(*pool.map(self._lower, [list(batch) for _, batch in batches])))

    def _lower(self, calls: list[Call], hopeless: frozenset[str] = frozenset()) -> list[Mnemonics | None]:
        """`hopeless` has the errors that every target has given."""
        errors = set()
        module = "".join(
            [*dict.fromkeys(declare(call.intrinsic) for call in calls), *map(_define, itertools.count(), calls)]
        )
        for target in self._targets:
            result = _llc(self._llc, module, "-O0", f"-mcpu={target}", f"-mattr=+ptx{self._ptx}")
            bodies = re.findall(r"^\{\n(.*?)^\}", result.stdout, re.MULTILINE | re.DOTALL)
            if result.returncode == 0 and len(bodies) == len(calls):
                return [_mnemonics(body) for body in bodies]
            errors.add(result.stderr.partition("\n")[0])
            if "cannot be verified" in result.stderr or errors <= hopeless:
                break  # no target would take it
        if len(calls) == 1:
            return [None]
        hopeless |= errors if len(errors) == 1 else set()
        return self._lower(calls[: len(calls) // 2], hopeless) + self._lower(calls[len(calls) // 2 :], hopeless)


@functools.lru_cache(1024)  # most questions about a patch and about its base are the same
def _llc(llc: Program, module: str, *options: str) -> subprocess.CompletedProcess[str]:
    return llc.run("-mtriple=nvptx64", *options, text=module)


def declare(intrinsic: Intrinsic) -> str:
    return f"declare {return_type(intrinsic.returns)} @{intrinsic.name}({', '.join(intrinsic.types)})\n"


def _define(number: int, call: Call) -> str:
    arguments = tuple(replace(item, name=f"a{at}") for at, item in enumerate(call.intrinsic.arguments))
    parameters = ", ".join(f"{item.type} %{item.name}" for at, item in enumerate(arguments) if at not in call.constants)
    called = Call(replace(call.intrinsic, arguments=arguments), call.constants)
    result = return_type(call.intrinsic.returns)
    body = f"{called}\nret void" if result == "void" else f"%r = {called}\nret {result} %r"
    return f"define {result} @probe{number}({parameters}) {{\n{body}\n}}\n"


def _mnemonics(body: str) -> Mnemonics:
    words = re.findall(r"^\s*(?:@!?%?\w+\s+)?([a-z][\w.:]*)", body, re.MULTILINE)
    return tuple(word for word in words if not _SCAFFOLD.match(word))
