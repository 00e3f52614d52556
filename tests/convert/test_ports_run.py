"""Ports against their originals: under the hardware model, and on a card where there is one."""

import ast
import shutil
import sys

import pytest

from tests.convert.support import DATA, convert, tileport
from tests.runtime.support import verify
from tests.support import CASES, ROOT, environment

EXAMPLES = sorted(path.parent for path in (ROOT / "kernels").glob("*/original.py"))
PORTABLE_CASES = sorted(path for path in CASES.glob("*.py") if not path.name.startswith("wall_"))
FEATURES = ["layouts", "control", "indexed", "regressions", "guarded"]
ON_CARD = ("--device", "cuda", "--no-autotune")


def assert_all_equal(status, report, sources):
    problems = [
        (kernel["name"], kernel["failures"] or kernel["reason"])
        for kernel in report["kernels"]
        if kernel["verdict"] != "equal"
    ]
    assert not problems
    assert status == 0, report["problems"]
    launched = {name for source in sources for name in kernel_names(source)}
    assert {kernel["name"] for kernel in report["kernels"]} == launched


def kernel_names(source):
    """Those that the file, or the wrapper beside it, launches or hands to `run`."""
    tree = ast.parse(source.read_text())
    subscripted = {
        node.value.id for node in ast.walk(tree) if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)
    }
    functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    return [name for name in functions if name.endswith("_kernel") or name in subscripted]


def check_cases(folder, cases, arch, *options):
    for case in cases:
        convert(case, folder / case.name, *arch)
    command = [sys.executable, DATA / "launch_cases.py", *cases]
    assert_all_equal(*verify("--ports", folder, *options, "--", *command, cwd=folder), cases)


def check_features(folder, modules, arch, *options):
    sources = [DATA / f"{module}.py" for module in modules]
    for source in sources:
        convert(source, folder / source.name, *arch)
    command = [sys.executable, DATA / "launching.py", *modules]
    assert_all_equal(*verify("--ports", folder, *options, "--", *command, cwd=folder), sources)


def test_cases(tmp_path):
    check_cases(tmp_path, PORTABLE_CASES, [], "--device", "cpu")


@pytest.mark.parametrize("module", FEATURES)
def test_features(tmp_path, module):
    check_features(tmp_path, [module], [], "--device", "cpu")


def test_sm_90_needs_no_gather(tmp_path):
    check_features(tmp_path, ["indexed", "regressions"], ["--arch", "sm_90"], "--device", "cpu", "--arch", "sm_90")


@pytest.mark.parametrize("module", ["layouts", "indexed"])
def test_ports_run_on_triton_39(tmp_path, module):
    python = environment("triton39") / "bin" / "python"
    check_features(tmp_path, [module], [], "--device", "cpu", "--port-python", python)


def test_examples():
    status, report = verify(*EXAMPLES, "--device", "cpu", cwd=ROOT)
    assert_all_equal(status, report, [folder / "original.py" for folder in EXAMPLES])


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_generated_example_files_are_current(tmp_path, folder):
    copy = tmp_path / "kernels" / folder.name
    copy.mkdir(parents=True)
    shutil.copy(folder / "original.py", copy)
    assert tileport("convert", copy).exit_code == 0
    for name in ("tensor_descriptor.py", "conversion-notes.md"):
        assert (copy / name).read_text() == (folder / name).read_text(), f"run: tileport convert kernels/{folder.name}"


@pytest.mark.gpu
def test_cases_on_the_card(tmp_path):
    check_cases(tmp_path, PORTABLE_CASES, ["--arch", "sm_90"], *ON_CARD)


@pytest.mark.gpu
def test_features_on_the_card(tmp_path):
    check_features(tmp_path, FEATURES, ["--arch", "sm_90"], "--device", "cuda")


@pytest.mark.gpu
def test_examples_on_the_card(tmp_path):
    copies = [shutil.copytree(folder, tmp_path / folder.name) for folder in EXAMPLES]
    for copy in copies:
        assert tileport("convert", copy, "--arch", "sm_90").exit_code == 0
    assert_all_equal(*verify(*copies, *ON_CARD, cwd=tmp_path), [copy / "original.py" for copy in copies])
