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


def test_a_message_uses_the_names_in_the_kernel():
    messages = {finding["message"] for finding in findings(DATA / "alignment.py", DATA / "ranges.py")}
    assert "no assertion or launch check ensures that the stride `stride` is a multiple of 16 bytes" in messages
    assert "`T` may be 0 or less at the access on line 9" in messages
