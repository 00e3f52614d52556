"""Running the intrinsics commands in this process, with the LLVM that scripts/setup unpacked."""

import functools
import json
import subprocess
from pathlib import Path

from click.testing import CliRunner

from tests.support import environment
from tileport.cli import main
from tileport.intrinsics.llvm.tablegen import NVVM_FILE, read_file
from tileport.intrinsics.llvm.toolchain import find_program

DATA = Path(__file__).parent / "data"


def llvm():
    return environment("llvm")


@functools.cache
def program(name):
    return find_program(name, [llvm()], search_path=False)


@functools.cache
def llvm_intrinsics():
    headers = llvm() / "include"
    return {item.name: item for item in read_file(program("llvm-tblgen"), headers, headers / "llvm/IR" / NVVM_FILE)[0]}


def run(*arguments, **options):
    return CliRunner().invoke(main, ["intrinsics", *map(str, arguments)], catch_exceptions=False, **options)


def run_json(*arguments):
    """The report, once its exit code is seen to agree with it."""
    result = run(*arguments, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == (1 if report.get("findings") else 0), result.output
    return report


def check(path, *options):
    return run_json("check", path, "--llvm", llvm(), *options)


def written(spec, folder, *options):
    """The report of `design`, and its intrinsics as llvm-tblgen reads them back."""
    report = run_json("design", spec, "--out", folder, *options)
    (file,) = folder.glob("*.td")
    return report, read_file(program("llvm-tblgen"), llvm() / "include", file)[0]


def assemble(text):
    result = subprocess.run([llvm() / "bin/llvm-as", "-disable-output"], input=text, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def error_of(*arguments, **options):
    result = run(*arguments, **options)
    assert result.exit_code == 2, result.output
    assert result.output.startswith("error: ") and result.output.count("\n") == 1, result.output
    return result.output


def found(report, kind="findings"):
    """Each finding as its guideline, or its code where it has none, and its name without the prefix."""
    return sorted(
        ((item["guideline"] or item["code"], item["intrinsic"].removeprefix("llvm.nvvm.")) for item in report[kind]),
        key=str,
    )
