"""Commands to run on the stored project. `make.py` runs them with the release, and the tests with this checkout."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import environment
from tests.tune.support import run_pretended
from tileport.cli import main

DATA = Path(__file__).with_name("data")


@dataclass(frozen=True)
class Scenario:
    command: str
    same: str = ""  # the JSON fields that must keep their values. The others must only still be there
    edits: tuple[tuple[str, str, str], ...] = ()  # made first: a file, a text in it, and what replaces that


def findings(paths, *edits):
    return Scenario(f"check {paths}", "diagnostics.code diagnostics.file diagnostics.line diagnostics.column", edits)


PORT, HOST, TUNED = "rms_norm/tensor_descriptor.py", "ports/rms_norm_host.py", "ports/matmul_tuned.py"
UNSTAMPED = "# tileport: format=1 sha256=", "# "
WEAKER_CHECK = "_element_size(tensor) % 16:", "_element_size(tensor) % 1:"
LONG_DOCSTRING = PORT, '"""Scale each row', '"""Norm.\n\n    Scale each row'
VERDICTS = "verdict kernels.name kernels.port.name kernels.verdict kernels.launches kernels.bit_for_bit unreached.name"
ON_CPU = "--device cpu --arch none --jobs 1"
INTRINSICS = "intrinsics check intrinsics/move.td --spec intrinsics/move.toml"
MIGRATED = "files.file files.changed diagnostics.code"

SCENARIOS = {
    "check": findings("rms_norm ports new"),
    "check ports that lost their stamps": findings(
        "rms_norm ports",
        *((port, *UNSTAMPED) for port in (PORT, HOST, TUNED, "ports/forms_plain.py", "ports/forms_host.py")),
    ),
    "check for another chip": findings("ports/forms_host.py --arch sm_90"),
    "check an edited launch check": findings(f"rms_norm {HOST}", (PORT, *WEAKER_CHECK), (HOST, *WEAKER_CHECK)),
    "check an edited support function": findings("rms_norm", (PORT, "block, desc.load(offsets))", "block, 0)")),
    "check edited arguments of support functions": findings(
        f"rms_norm {HOST} ports/forms_plain.py",
        (PORT, "_store_exact(out_desc, [row, 0],", "_store_exact(out_desc, [row - 1, 0],"),
        (PORT, "_round_up(n_cols, out_ptr)]", "n_cols]"),
        (HOST, "[x_stride, 1]", "[n_cols, 1]"),
        ("ports/forms_plain.py", "_store_clipped(x_desc, x, [part, 0],", "_store_clipped(x_desc, x, [part, 1],"),
    ),
    "check an edited migration": findings("new", ("new/tiles/device.py", *WEAKER_CHECK)),
    "check a changed original": findings("rms_norm ports", ("rms_norm/original.py", "+ eps", "+ 2 * eps")),
    "check edited notes": findings("rms_norm", ("rms_norm/conversion-notes.md", "`weight_ptr`", "`gamma_ptr`")),
    "check a fused kernel": findings("fused.py --target ascend"),
    "check with settings": findings("old rms_norm", LONG_DOCSTRING),
    "check without settings": findings(
        "old rms_norm", LONG_DOCSTRING, ("pyproject.toml", "[tool.tileport]", "[tool.other]")
    ),
    "convert over a port": Scenario("convert rms_norm"),
    "convert over a host port": Scenario(f"convert rms_norm/original.py --host --out {HOST}"),
    "convert over a tuned port": Scenario(f"convert matmul/original.py --out {TUNED}"),
    "convert over an edited port": Scenario("convert rms_norm", edits=((PORT, *WEAKER_CHECK),)),
    "convert a wall": Scenario("convert walls.py --kernel ticket", "diagnostics.code diagnostics.line"),
    "fuse over a fused kernel": Scenario("fuse line.py --out fused.py"),
    "migrate again to pointers": Scenario("migrate new", MIGRATED),
    "migrate again to descriptors": Scenario("migrate new --to descriptors --host", MIGRATED),
    "migrate with settings": Scenario("migrate old --to descriptors", MIGRATED),
    "migrate an access that stays on pointers": Scenario(
        "migrate old --to descriptors", MIGRATED, (("old/tiles/device.py", "(B, B), (1, 0))", "(B, 1), (1, 0))"),)
    ),
    "migrate a wall": Scenario("migrate walls.py --to descriptors", MIGRATED),
    "scan": Scenario("scan rms_norm/original.py walls.py", "kernels.name kernels.portable"),
    "verify ports": Scenario(f"verify --ports . --replay recordings/ports {ON_CPU}", VERDICTS),
    "verify a migration with one wrong kernel": Scenario(
        f"verify old new --replay recordings/migration {ON_CPU}",
        VERDICTS,
        (("new/tiles/pointers.py", "-tile", "tile"),),
    ),
    "explain": Scenario("explain by_hand.py", "kernels.name kernels.compiles kernels.refusal.code"),
    "bench": Scenario("bench matmul/original.py --replay recordings/ports", "kernels.name"),
    "tune over a tuned port": Scenario(f"tune matmul/original.py --replay recordings/ports --out {TUNED}", "written"),
    "rule": Scenario("rule TP102", "code kind"),
    "rules": Scenario("rule"),
    "bad input": Scenario("scan absent.py"),
    "intrinsics design": Scenario("intrinsics design intrinsics/move.toml", "variants intrinsics.name"),
    "intrinsics check": Scenario(INTRINSICS, "findings.code findings.intrinsic"),
    "intrinsics check with a baseline": Scenario(
        f"{INTRINSICS} --baseline intrinsics/baseline.json", "findings.code baseline.hidden baseline.fixed"
    ),
}


def microseconds(run):
    """Made up, so that the tuned port has all three placements, launch options and warp specialisation."""
    misplaced = sum(run.form(tensor) != form for tensor, form in zip("abc", ["host", "device", "pointer"], strict=True))
    return (100 + 30 * misplaced) * 0.8 ** (run.options.num_warps == 8) * 0.7**run.is_specialized


def tileport(folder, command):
    """Its exit status and JSON. There is no need of a GPU: bench and tune get a pretended one."""
    words = shlex.split(command)
    words.insert(words.index("--") if "--" in words else len(words), "--json")
    if words[:2] == ["intrinsics", "check"]:
        words += ["--llvm", str(environment("llvm"))]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(folder)
        if words[0] in ("bench", "tune"):
            done = run_pretended(monkeypatch, microseconds, *words)
        else:
            done = CliRunner().invoke(main, words, catch_exceptions=False)
    return {"status": done.exit_code, "json": json.loads(done.stdout.replace(f"{folder}{os.sep}", ""))}


def play(scenario, folder):
    for file, old, new in scenario.edits:
        text = (folder / file).read_text()
        assert old in text, (file, old)
        (folder / file).write_text(text.replace(old, new))
    return tileport(folder, scenario.command)
