"""The result of `explain`, for people and as JSON."""

import itertools
import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from tileport.backends.instructions import equivalent_of
from tileport.diagnostics.rules.explain import TARGET_REFUSES
from tileport.diagnostics.wording import counted
from tileport.explain.results import MAKE, Explanation, Operation
from tileport.explain.session import Answer
from tileport.harness.kernels import Kernel
from tileport.source.files import Location

_SOURCES = {
    "recording": "recorded",
    "set": "from --set",
    "autotune": "from autotune",
    "heuristics": "from heuristics",
    "signature": "its own defaults",
    "assumed": "assumed",
}


class AnswerPrinter:
    def __init__(self, answer: Answer, file: Path) -> None:
        self._answer, self._file = answer, file

    @property
    def is_clean(self) -> bool:
        return not any(explanation.refusal for _, explanation in self._answer.explanations)

    def as_json(self) -> dict[str, object]:
        kernels = [self._kernel_json(*item) for item in self._answer.explanations]
        return {"triton": self._answer.triton, "kernels": kernels, "notes": self._answer.notes}

    def lines(self) -> Iterator[str]:
        previous = None
        for kernel, explanation in self._answer.explanations:
            yield f"{kernel.name} on {explanation.arch}, Triton {self._answer.triton}: {_headline(explanation)}"
            if (kernel, explanation.arguments) != previous:
                yield from _argument_lines(explanation)
            previous = kernel, explanation.arguments
            for operation in explanation.operations:
                place = self._locate(operation.site)
                yield f"  {place}  {place.text.strip()}"
                if callers := dict.fromkeys(f"{at.path}:{at.line}" for at in map(self._locate, operation.callers)):
                    yield f"      in a helper called at {', '.join(callers)}"
                yield from (f"      {line}" for line in _operation_lines(operation))
            for mnemonic, count in explanation.untraced.items():
                yield f"  From no descriptor operation: {_times(mnemonic, count)}"
            yield from (f"  {line}" for line in _cost_lines(explanation))
            if refusal := explanation.refusal:
                place = self._locate(refusal.site or replace(kernel.function.location, column=1))
                yield f"{place}: {TARGET_REFUSES.code} {refusal.reason}"
                if refusal.compiler_said and refusal.reason not in refusal.compiler_said:
                    yield f"  The compiler said: {refusal.compiler_said}"
                elif any(argument.source == "assumed" for argument in explanation.arguments):
                    yield "  If an assumed argument is at fault, give the real one with --set NAME=VALUE."
            yield ""
        yield from self._answer.notes

    def _kernel_json(self, kernel: Kernel, explanation: Explanation) -> dict[str, object]:
        refusal = explanation.refusal
        made = _made(explanation)
        return {
            **kernel.as_json(),
            "arch": explanation.arch,
            "compiles": refusal is None,
            "arguments": [asdict(argument) for argument in explanation.arguments],
            "operations": [
                {
                    "kind": operation.kind,
                    **self._place_json(operation.site),
                    "called_from": [self._place_json(caller) for caller in operation.callers],
                    "block": operation.block,
                    "lowering": operation.lowering,
                    "instructions": _instructions_json(operation.instructions),
                    "reason": operation.reason or None,
                }
                for operation in explanation.operations
            ],
            "untraced": _instructions_json(explanation.untraced),
            "shared_bytes": explanation.shared_bytes,
            "shared_limit": explanation.shared_limit,
            "scratch_bytes": explanation.scratch_bytes,
            "setup": {
                "descriptors": made["tensormap.cp_fenceproxy"],
                "replace_instructions": made["tensormap.replace"],
                "in_a_loop": explanation.builds_in_a_loop,
            },
            "refusal": refusal
            and {
                "code": TARGET_REFUSES.code,
                **self._place_json(refusal.site or replace(kernel.function.location, column=1)),
                "message": refusal.reason,
                "compiler_said": refusal.compiler_said or None,
            },
        }

    def _place_json(self, site: Location) -> dict[str, object]:
        place = self._locate(site)
        return {**place.as_json(), "source": place.text.strip()}

    def _locate(self, site: Location) -> Location:
        """A helper's file is spelled in the manner of the kernel's."""
        real = Path(site.path).resolve()
        if real == self._file.resolve():
            return replace(site, path=str(self._file))
        is_near = not self._file.is_absolute() and real.is_relative_to(Path.cwd())
        return replace(site, path=os.path.relpath(real)) if is_near else site


def _headline(explanation: Explanation) -> str:
    if explanation.refusal:
        return "refused"
    lowerings = {operation.lowering for operation in explanation.operations if operation.kind != MAKE}
    if "tma" in lowerings or explanation.untraced:
        return "uses TMA"
    return "no TMA; descriptors fall back to pointers" if "pointers" in lowerings else "no descriptor operation"


def _argument_lines(explanation: Explanation) -> Iterator[str]:
    by_source = defaultdict(list)
    for argument in explanation.arguments:
        by_source[argument.source].append(f"{argument.name}={argument.value}")
    for source, label in _SOURCES.items():
        if source in by_source:
            text = f"Arguments, {label}: {' '.join(by_source[source])}"
            yield from textwrap.wrap(text, 118, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False)


def _operation_lines(operation: Operation) -> Iterator[str]:
    what = " of ".join(filter(None, ["descriptor" if operation.kind == MAKE else operation.kind, operation.block]))
    if operation.lowering == "refused":
        yield f"{what}: refused: {operation.reason}"
    elif operation.lowering == "removed":
        yield f"{what}: no code; the compiler found it unused, or the same as another"
    elif operation.lowering == "setup":
        yield f"{what}: built on the device, with {', '.join(f'{n} {name}' for name, n in _grouped(operation).items())}"
        if names := [found.intrinsic.split(".") for found in map(equivalent_of, operation.instructions) if found]:
            shared = itertools.takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))
            yield f"  intrinsics:  {'.'.join(words[0] for words in shared)}.*"
    elif operation.kind == MAKE:
        yield f"{what}: none is built; it becomes address arithmetic"
    else:
        yield f"{what}: {'TMA' if operation.lowering == 'tma' else 'falls back to pointers'}"
    if operation.kind != MAKE:
        for mnemonic, count in operation.instructions.items():
            yield f"  instruction: {_times(mnemonic, count)}"
            if operation.lowering != "pointers":
                yield f"  intrinsic:   {equivalent_of(mnemonic) or 'LLVM 22 has none for this instruction'}"


def _cost_lines(explanation: Explanation) -> Iterator[str]:
    if explanation.shared_bytes is None:
        return
    shared = f"{explanation.shared_bytes:,} of {explanation.shared_limit:,} bytes of shared memory"
    allocator = " from triton.set_allocator" if explanation.scratch_bytes else ""
    yield f"Each program: {shared}, {explanation.scratch_bytes:,} bytes of scratch{allocator}"
    made = _made(explanation)
    uses_tma = any(operation.lowering in ("tma", "refused") for operation in explanation.operations)
    costs = []
    if made:
        built = counted(made["tensormap.cp_fenceproxy"], "descriptor")
        costs.append(f"every program builds {built}, with {made['tensormap.replace']} tensormap.replace instructions")
    if explanation.builds_in_a_loop:
        costs.append("some are inside a loop, and are paid again in each iteration")
    if uses_tma and (names := [item.name for item in explanation.arguments if item.is_host_descriptor]):
        costs.append(f"the host builds {', '.join(names)}, at no cost in the kernel")
    if explanation.operations:
        yield f"Set-up: {'; '.join(costs) or 'none'}"


def _grouped(operation: Operation) -> Counter[str]:
    """Set-up instructions by their first two words."""
    counts: Counter[str] = Counter()
    for mnemonic, count in operation.instructions.items():
        counts[".".join(mnemonic.split(".")[:2])] += count
    return counts


def _made(explanation: Explanation) -> Counter[str]:
    return sum((_grouped(operation) for operation in explanation.operations if operation.kind == MAKE), Counter())


def _times(mnemonic: str, count: int) -> str:
    return mnemonic + f"  ({count} times)" * (count > 1)


def _instructions_json(instructions: dict[str, int]) -> list[dict[str, object]]:
    return [
        {
            "instruction": mnemonic,
            "count": count,
            **(asdict(found) if (found := equivalent_of(mnemonic)) else {"intrinsic": None, "flags": None}),
        }
        for mnemonic, count in instructions.items()
    ]
