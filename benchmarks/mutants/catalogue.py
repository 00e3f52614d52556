"""Writes the right ports and their mutants to a folder.

index.json                  {"format": 1, "mutants": [...]}, with the fields of `Mutant`
PORT/original.py            one kernel
PORT/port.py                its right port: `NAME_by_hand`, or `NAME_converted` as `tileport convert` writes it
PORT/KIND_NUMBER.py         that port with one fault
"""

import ast
import itertools
import json
import random
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.mutants.operators import KINDS, Fault, faults_of
from tileport import api

FORMAT = 1
HERE = Path(__file__).resolve().parent


@dataclass
class Mutant:
    """Its files are relative to the folder."""

    kind: str
    kernel: str  # the original's name
    original: str
    port: str
    file: str
    line: int
    change: str
    # From the witnesses: "changes" a result, "keeps" every one, or is "invalid" Triton. Empty until they have run.
    effect: str = ""
    witness: int | None = None  # the seed of a launch that shows the change


def write_mutants(folder: Path, each: int, seed: int = 0) -> list[Mutant]:
    """At most `each` of every kind, spread evenly over the ports."""
    rng, by_port = random.Random(seed), []
    for name, kernel, text in _right_ports(folder):
        function = next(node for node in ast.parse(text).body if getattr(node, "name", "").endswith("_kernel_td"))
        faults = list(faults_of(function))
        rng.shuffle(faults)
        by_port.append([(name, kernel, text, function, fault) for fault in faults])
    mutants, seen = [], set()
    for kind in KINDS:
        rng.shuffle(by_port)
        rounds = itertools.zip_longest(*([one for one in own if one[-1].kind == kind] for own in by_port))
        first = len(mutants)
        for name, kernel, text, function, fault in filter(None, itertools.chain.from_iterable(rounds)):
            if len(mutants) - first < each and (planted := _planted(text, function, fault)) not in seen:
                seen.add(planted)
                file = f"{name}/{kind}_{len(mutants):04}.py"
                (folder / file).write_text(planted)
                line = getattr(fault.node, "lineno", function.lineno)
                change = f"{ast.unparse(fault.node)} -> {fault.replacement}"
                mutants.append(Mutant(kind, kernel, f"{name}/original.py", f"{name}/port.py", file, line, change))
    save(folder, mutants)
    return mutants


def save(folder: Path, mutants: list[Mutant]) -> None:
    (folder / "index.json").write_text(json.dumps({"format": FORMAT, "mutants": list(map(asdict, mutants))}, indent=1))


def read_mutants(folder: Path) -> list[Mutant]:
    index = json.loads((folder / "index.json").read_text())
    if index["format"] != FORMAT:
        raise SystemExit(f"{folder} has format {index['format']}, and this benchmark reads {FORMAT}")
    return [Mutant(**fields) for fields in index["mutants"]]


def _right_ports(folder: Path) -> Iterator[tuple[str, str, str]]:
    """The name of each one's folder, its original's name, and its text."""
    examples = sorted((HERE.parents[1] / "kernels").glob("*/original.py"))
    by_hand = _separated(HERE / "by_hand.py")
    for kernel, original in itertools.chain(*(_separated(file).items() for file in [HERE / "originals.py", *examples])):
        own = by_hand.get(f"_{kernel}_td")
        place = folder / f"{kernel.removesuffix('_kernel')}_{'by_hand' if own else 'converted'}"
        place.mkdir(parents=True, exist_ok=True)
        (place / "original.py").write_text(original)
        text = own or api.convert(place / "original.py", arch="sm_90")
        (place / "port.py").write_text(text)
        yield place.name, kernel, text


def _separated(file: Path) -> dict[str, str]:
    """For each kernel, its file without the others."""
    body = ast.parse(file.read_text()).body
    body = body[1:] if isinstance(body[0], ast.Expr) else body
    kernels = [node for node in body if "_kernel" in getattr(node, "name", "")]
    return {
        kernel.name: "\n\n".join(ast.unparse(node) for node in body if node is kernel or node not in kernels) + "\n"
        for kernel in kernels
    }


def _planted(text: str, function: ast.FunctionDef, fault: Fault) -> str:
    node, lines = fault.node, text.splitlines(keepends=True)
    parts = [part for part in ast.walk(node) if hasattr(part, "lineno")]
    (top, left) = min((part.lineno, part.col_offset) for part in parts)
    (bottom, right) = max((part.end_lineno, part.end_col_offset) for part in parts)
    is_operand = isinstance(node, ast.expr) and node not in function.decorator_list
    is_compound = is_operand and isinstance(ast.parse(fault.replacement).body[0].value, ast.BinOp | ast.Compare)
    new = f"({fault.replacement})" if is_compound else fault.replacement
    return "".join([*lines[: top - 1], lines[top - 1][:left], new, lines[bottom - 1][right:], *lines[bottom:]])
