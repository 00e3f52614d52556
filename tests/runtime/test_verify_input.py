"""What `tileport verify` does before any kernel runs: pairing, and refusing bad input."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.runtime.data.broken_ports import NORM
from tests.support import run_python
from tileport.cli import main
from tileport.harness.pairing import pair_files
from tileport.harness.recording import RecordedLaunch, Recording
from tileport.verify import pairing


def kernels(*names, header=""):
    bodies = (f"@triton.jit\ndef {name}(x):\n    tl.store(x, 1)\n" for name in names)
    return header + "import triton\nimport triton.language as tl\n" + "".join(bodies)


def header(names, original="a.py"):
    return f"# SPDX-License-Identifier: MIT\n#\n# Tensor-descriptor conversion of {names}.\n# Original: {original}\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(NORM, "norm")


@pytest.mark.parametrize(
    ("originals", "port", "expected"),
    [
        (
            ["_a_kernel", "b"],
            kernels("_b_kernel_td", "_a_kernel_td"),
            {"_a_kernel": "_a_kernel_td", "b": "_b_kernel_td"},
        ),
        (["a", "b"], kernels("_folder_kernel_td", header=header("b")), {"b": "_folder_kernel_td"}),
        (
            ["a", "b", "c"],
            kernels("_a_kernel_td", "_c_kernel_td", header=header("a, c")),
            {"a": "_a_kernel_td", "c": "_c_kernel_td"},
        ),
        (["a"], kernels("anything"), {"a": "anything"}),
        (["a"], kernels("a", "_folder_kernel_td"), {"a": "_folder_kernel_td"}),
        (["a", "b"], kernels("b", "a"), {"a": "a", "b": "b"}),
    ],
)
def test_pairing(originals, port, expected):
    write({"a.py": kernels(*originals), "b.py": port})
    assert {p.original.name: p.port.name for p in pair_files(Path("a.py"), Path("b.py"))} == expected


def test_the_header_chooses_between_a_folders_two_originals():
    port = kernels("_k_kernel_td", header=header("a", "elsewhere/k/block_ptr.py"))
    write({"k/original.py": kernels("a"), "k/block_ptr.py": kernels("a"), "k/tensor_descriptor.py": port})
    assert [pair.original.file for pair in pairing.pair_folders([Path("k")]).pairs] == [Path("k/block_ptr.py")]


def test_trees_that_hold_packages_name_what_cannot_be_read_or_paired():
    common = {"lib/__init__.py": "", "lib/a.py": kernels("a"), "lib/broken.py": "@jit\ndef ("}
    write({f"{tree}/{name}": text for tree in ("old", "new") for name, text in common.items()})
    write({"old/lib/gone.py": kernels("b")})
    subject = pairing.pair_trees(Path("old"), Path("new"))
    assert [(pair.original.name, bool(pair.port)) for pair in subject.pairs] == [("a", True), ("b", False)]
    assert subject.port_modules == {"lib": Path("new/lib").resolve()}
    assert len(subject.unreadable) == 1 and "broken.py" in subject.unreadable[0]


def recording_with(**fields):
    recording = Recording(Path("run"))
    recording.create()
    recording.add_launch("1", RecordedLaunch(**{"file": "original.py", "kernel": "norm_kernel", **fields}))


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        ("", {}, "give kernel folders"),
        ("missing", {}, "missing does not exist"),
        ("norm pytest", {}, "put the command after `--`"),
        ("k", {"k/original.py": kernels("a")}, "k has no tensor_descriptor.py"),
        ("k", {"k/tensor_descriptor.py": kernels("a")}, "neither original.py nor block_ptr.py"),
        ("a.py a.py -- true", {"a.py": kernels("a")}, "both the original and the port"),
        ("a.py b.py --generate --replay r", {"a.py": kernels("a"), "b.py": kernels("a")}, "--generate takes the place"),
        ("norm --run-new -- true", {}, "--run-new needs two trees"),
        ("norm --junit norm -- true", {}, "cannot write norm"),
        ("a.py b.py -- true", {"a.py": kernels("a"), "b.py": "def ("}, "b.py:1"),
        ("a.py b.py -- true", {"a.py": "", "b.py": kernels("a")}, "a.py has no Triton kernel"),
        ("a.py b.py -- true", {"a.py": kernels("a", "b"), "b.py": kernels("c", "d")}, "name it _a_kernel_td"),
        (
            "a.py b.py -- true",
            {"a.py": kernels("a", "b"), "b.py": kernels("_a_kernel_td", "_z_kernel_td")},
            "the original of _z_kernel_td",
        ),
        ("a.py b.py -- true", {"a.py": kernels("a"), "b.py": kernels("a", header=header("z"))}, "does not define"),
        ("--ports p -- true", {"p/a.py": kernels("a")}, "no file in p starts with"),
        ("--ports p -- true", {"p/b.py": kernels("a", header=header("a", "gone.py"))}, "cannot find gone.py"),
        ("x y -- true", {"x/a.py": kernels("a"), "y/b.py": kernels("a")}, "no Triton kernel in common"),
        ("norm --python ./missing", {}, "cannot find the Python"),
        ("norm -- ./missing", {}, "cannot run ./missing"),
        ("norm --save norm", {}, "norm is not empty"),
        ("norm --replay norm", {}, "norm is not a recording"),
        ("norm --replay run -- true", {}, "--replay takes the place"),
        ("norm --replay run", {"run/recording.json": '{"format": 2}'}, "recording format 2"),
        ("norm --replay run", {"run/recording.json": '{"format": 1}', "run/launches/1.json": "[]"}, "is damaged"),
    ],
)
def test_bad_input_gets_one_message(arguments, files, message):
    write(files)
    result = CliRunner().invoke(main, ["verify", "--json", "--device", "cpu", *arguments.split()])
    assert result.exit_code == 2, result.output
    assert message in json.loads(result.stdout)["error"]


@pytest.mark.parametrize(
    "fields",
    [
        {"storages": [{"sha256": "../recording.json", "size": 13, "alignment": 0}]},
        {"storages": [{"sha256": "0" * 64, "size": 4, "alignment": 0}]},
        {"grid": "many"},
    ],
)
def test_a_damaged_recording_is_refused(fields):
    recording_with(**fields)
    result = CliRunner().invoke(main, ["verify", "norm", "--replay", "run"])
    assert result.exit_code == 2
    assert "1.json is damaged" in result.output


def test_a_python_without_triton_is_named():
    write({"bare/python": f'#!/bin/sh\nexec {sys.executable} -S "$@"\n'})
    Path("bare/python").chmod(0o755)
    result = CliRunner().invoke(main, ["verify", "norm", "--python", "bare/python", "--", "true"])
    assert result.exit_code == 2
    assert "bare/python cannot run kernels" in result.output


def test_the_command_imports_neither_torch_nor_triton():
    code = "import sys, tileport.cli.commands.verify; print({'numpy', 'torch', 'triton'} & set(sys.modules))"
    assert run_python("-c", code).stdout == "set()\n"
