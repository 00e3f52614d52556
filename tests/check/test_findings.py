"""Each file in data marks the findings that it must give, and no others may appear."""

import ast
import re

import pytest

from tests.check.support import DATA, IMPORTS, codes, findings, tileport
from tests.support import run_python

MARKED = sorted(path for path in DATA.glob("*.py") if "# expect:" in path.read_text())


@pytest.mark.parametrize("path", MARKED, ids=lambda path: path.stem)
def test_findings_are_exactly_those_marked(path):
    lines = enumerate(path.read_text().splitlines(), 1)
    marked = [(number, code) for number, line in lines for code in re.findall(r"TP\d+", line.partition("# expect:")[2])]
    assert sorted((finding["line"], finding["code"]) for finding in findings(path)) == marked


def test_triton_refuses_the_kernels_that_check_says_it_does():
    path = DATA / "compiling.py"
    lines = {finding["line"] for finding in findings(path, "--arch", "sm_100")}
    kernels = [node for node in ast.parse(path.read_text()).body if isinstance(node, ast.FunctionDef)]
    flagged = [kernel.name for kernel in kernels if lines & set(range(kernel.lineno, kernel.end_lineno + 1))]
    result = run_python(DATA / "compile_each.py", env={"TRITON_INTERPRET": "0"})
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == flagged
    assert 0 < len(flagged) < len(kernels)


@pytest.mark.parametrize(
    ("options", "expected", "status"),
    [
        ([], ["TP432", "TP432"], 0),
        (["--arch", "sm_90"], ["TP431", "TP431"], 1),
        (["--arch", "sm_120"], ["TP431"], 1),
        (["--arch", "sm_100"], [], 0),
    ],
)
def test_gather_and_scatter_depend_on_the_chip(tmp_path, options, expected, status):
    path = tmp_path / "rows.py"
    path.write_text(
        f"{IMPORTS}@triton.jit\ndef rows(table, out, ids):\n"
        "    picked = tl.load(ids + tl.arange(0, 8))\n"
        "    out.scatter(table.gather(picked, 0), picked.gather(picked, 0), 0)\n"
    )
    assert codes(path, *options) == expected
    assert tileport("check", path, *options).exit_code == status


def test_an_allocator_set_by_an_imported_module_counts(tmp_path):
    package = tmp_path / "library"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "runtime.py").write_text("import triton\nif True:\n    triton.set_allocator(print)\nFLAG = 1\n")
    kernel = (
        f"{IMPORTS}@triton.jit\ndef kernel(x):\n    tl.make_tensor_descriptor(x, [64], [1], [64]).load([0])\n"
        "def launch(x):\n    kernel[(1,)](x)\n"
    )
    (package / "with_it.py").write_text("from library.runtime import FLAG\n" + kernel)
    (package / "without.py").write_text(kernel)
    assert [(finding["file"], finding["code"]) for finding in findings(package)] == [
        (str(package / "without.py"), "TP433")
    ]


KERNEL = f"{IMPORTS}@triton.jit\ndef kernel(x):\n    tl.make_tensor_descriptor(x, [64], [1], [64]).load([0])\n"
LAUNCH = "def launch(x):\n    kernel[(1,)](x)\n"
HELPERS = "from .runtime import prepare\n"


@pytest.mark.parametrize(
    ("files", "is_set"),
    [
        ({"ops.py": f"{HELPERS}prepare()\n{KERNEL}{LAUNCH}"}, True),
        ({"ops.py": KERNEL + LAUNCH, "__init__.py": f"{HELPERS}prepare()\n"}, True),
        (
            {"ops.py": KERNEL + LAUNCH, "api.py": f"{HELPERS}from .ops import launch\ndef f(x): prepare(); launch(x)"},
            True,
        ),
        ({"ops.py": KERNEL + LAUNCH, "api.py": f"{HELPERS}from .ops import launch\ndef f(x): launch(x)"}, False),
        ({"ops.py": HELPERS + KERNEL + LAUNCH}, False),
        ({"tensor_descriptor.py": f"{HELPERS}prepare()\n{KERNEL}"}, True),
        (
            {"tensor_descriptor.py": KERNEL, "run.py": f"{HELPERS}from . import tensor_descriptor\ndef f(): prepare()"},
            True,
        ),
        ({"tensor_descriptor.py": HELPERS + KERNEL}, False),
    ],
)
def test_an_allocator_set_by_a_helper_counts_where_the_helper_is_called(tmp_path, files, is_set):
    (package := tmp_path / "library").mkdir()
    runtime = "import triton\ndef prepare():\n    triton.set_allocator(print)\n"
    for name, text in {"__init__.py": "", "runtime.py": runtime, **files}.items():
        (package / name).write_text(text)
    assert ("TP433" not in codes(package)) == is_set


def test_a_port_by_hand_may_explain_itself_and_keeps_the_defaults_of_its_original(tmp_path):
    def kernel(name, gain, docstring):
        return f'{IMPORTS}@triton.jit\ndef {name}(x, GAIN: tl.constexpr = {gain}):\n    """{docstring}"""\n'

    (tmp_path / "scale.py").write_text(kernel("scale_kernel", 2, "") + "    tl.store(x, GAIN)\n")
    for gain, expected in ((2, []), (3, ["TP415"])):
        header = "# Tensor-descriptor conversion of scale_kernel.\n# Original: scale.py\n"
        port = kernel("_scale_kernel_td", gain, "Scale.\n\n    Rows are aligned.\n    ")
        (tmp_path / "port.py").write_text(header + port + "    x.store([0, 0], x.load([0, 0]) * GAIN)\n")
        assert codes(tmp_path / "port.py") == expected


def test_a_message_uses_the_names_in_the_kernel():
    messages = {finding["message"] for finding in findings(DATA / "alignment.py", DATA / "ranges.py")}
    assert "no assertion or launch check ensures that the stride `stride` is a multiple of 16 bytes" in messages
    assert "`T` may be 0 or less at the access on line 9" in messages
