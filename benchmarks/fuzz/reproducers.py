"""A failure as a folder: the kernel, its helpers, the port and the launch. It outlives changes to the generator."""

import json
from pathlib import Path

from benchmarks.fuzz.campaign import Case, Finding
from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.programs import Program, given_parameters

_VERSION = 1


def write(finding: Finding, folder: Path) -> None:
    case, result = finding.case, finding.result
    case.program.save(folder)
    if result.port:
        result.port.save(folder / "port")
    launches = [inputs.only(given_parameters(case.program)).to_json() for inputs in case.launches]
    fields = {"version": _VERSION, "seed": case.seed, "target": case.target, "launches": launches}
    (folder / "case.json").write_text(json.dumps(fields) + "\n", encoding="utf-8")


def read(folder: Path) -> Case:
    fields = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    if fields["version"] != _VERSION:
        raise ValueError(f"{folder} has version {fields['version']}, and this fuzzer reads version {_VERSION}")
    return Case(fields["seed"], fields["target"], Program.read(folder), list(map(Inputs.from_json, fields["launches"])))
