"""Kernels that a call makes, or that stand in a class or under a guard; and what their ports bring along."""

import ast
import json
import shutil
import textwrap

import pytest

from tests.convert.support import DATA, IMPORTS, attempt, convert, tileport
from tests.support import run_python
from tileport import scan
from tileport.harness.pairing import pair_files

FRONT = DATA / "front"
PLACED, JIT_CALLED = FRONT / "placed.py", FRONT / "jit_called.py"
PORTS = {
    "renamed": (PLACED, "renamed_kernel"),
    "first": (PLACED, "First.kernel"),
    "second": (PLACED, "Second.kernel"),
    "double": (JIT_CALLED, "double_kernel"),
    "triple": (JIT_CALLED, "triple_kernel"),
    "copy": (FRONT / "without_triton" / "kernel.py", "copy_kernel"),
}
COPY = "def copy(x, y, B: tl.constexpr):\n    at = tl.arange(0, B)\n    tl.store(y + at, tl.load(x + at))\n"


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    shutil.copy(FRONT / "without_triton" / "compat.py", folder)
    for name, (source, kernel) in PORTS.items():
        convert(source, folder / f"{name}_td.py", "--kernel", kernel)
        convert(source, folder / f"{name}_host_td.py", "--kernel", kernel, "--host")
    return folder


def decorators(text):
    """Those of the ported kernel that are Triton's."""
    function = next(node for node in ast.walk(ast.parse(text)) if getattr(node, "name", "").endswith("_kernel_td"))
    return [name for name in map(ast.unparse, function.decorator_list) if not name.startswith(("_", "lambda"))]


def test_each_is_found_and_portable():
    found = scan(PLACED, JIT_CALLED, FRONT / "loop_variable_reused.py")
    assert [kernel.name for kernel in found][:5] == ["renamed", "kernel", "kernel", "double_kernel", "triple_kernel"]
    assert len(found) == 7 and all(kernel.portable for kernel in found)


def test_a_port_brings_only_what_it_uses(ports):
    for file in ports.glob("*_td.py"):
        for unused in ("custom_op(", "CONFIGS = []", "SIZES = None", "not this", "UNUSED =", "forward", "class First"):
            assert unused not in file.read_text(), file
    assert "CONFIGS" not in (ports / "double_td.py").read_text()
    assert "json" not in (ports / "first_td.py").read_text()


def test_ruff_and_check_find_nothing(ports):
    files = sorted(ports.glob("*_td.py"))
    done = run_python("-m", "ruff", "check", "--isolated", "--no-cache", *files)
    assert done.returncode == 0, done.stdout
    assert json.loads(tileport("check", *files, "--json").stdout)["diagnostics"] == []


def test_a_port_imports_without_triton_if_its_original_does(ports):
    modules = [f"{name}{way}_td" for name in ("renamed", "first", "second", "copy") for way in ("", "_host")]
    done = run_python("-c", f"import sys; sys.modules['triton'] = None; import {', '.join(modules)}", cwd=ports)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("source", [JIT_CALLED, FRONT / "loop_variable_reused.py"], ids=lambda source: source.stem)
def test_both_ports_equal_their_originals(tmp_path, source):
    convert(source, tmp_path / "port.py")
    done = tileport("verify", source, tmp_path / "port.py", "--device", "cpu", "--arch", "none", "--launches", "1")
    assert done.exit_code == 0 and "2 equal" in done.output, done.output


def test_verify_pairs_each_with_its_original(ports):
    for name, paired in (("first", "First.kernel"), ("second", "Second.kernel"), ("triple", "triple_kernel")):
        assert [pair.original.name for pair in pair_files(PORTS[name][0], ports / f"{name}_td.py")] == [paired]
    done = tileport("verify", PLACED, ports / "renamed_td.py", "--device", "cpu", "--arch", "none", "--launches", "1")
    assert done.exit_code == 0, done.output


@pytest.mark.parametrize(
    ("making", "expected"),
    [
        ("copy = triton.jit(copy)", ["triton.jit"]),
        ("kernel = triton.jit(debug=True)(copy)", ["triton.jit(debug=True)"]),
        (
            "kernel = triton.autotune([], [])(\n    triton.heuristics({})(triton.jit(copy, debug=True)))",
            ["triton.autotune([], [])", "triton.heuristics({})", "triton.jit(debug=True)"],
        ),
        ("plain = triton.jit(copy)\ntuned = triton.heuristics({})(plain)\nplain[(1,)]", ["triton.jit"]),
        ("def launch(x, y):\n    triton.jit(copy)[(1,)](x, y, 16)", ["triton.jit"]),
    ],
)
def test_calls_become_decorators(making, expected):
    assert decorators(attempt(f"{IMPORTS}{COPY}{making}\n").text) == expected


def test_a_wrapper_below_a_decorated_kernel_is_kept():
    text = attempt(f"{IMPORTS}@triton.jit\n{COPY}copy = triton.heuristics({{}})(copy)\n").text
    assert decorators(text) == ["triton.heuristics({})", "triton.jit"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"@triton.jit\n{COPY}if tl:\n    copy = triton.heuristics({{}})(copy)", "may wrap `copy`"),
        (f"{COPY}def make(table):\n    return triton.heuristics(table)(triton.jit(copy))", "`table` from `make`"),
        (
            "T = 1\nclass A:\n    T = {}\n    @triton.heuristics(T)\n    @triton.jit\n" + textwrap.indent(COPY, "    "),
            "`T` from `A`",
        ),
    ],
)
def test_a_wrapper_that_cannot_come_along_is_a_refusal(text, words):
    (refusal,) = attempt(IMPORTS + text).refusals
    assert refusal.rule.code == "TP205" and words in refusal.message


@pytest.mark.parametrize("ending", ["", "else:\n"], ids=["in the try", "in its else"])
def test_a_try_around_the_kernel_stays_around_its_port(tmp_path, ending):
    imports, kernel = (textwrap.indent(text, "    ") for text in (IMPORTS, f"@triton.jit\n{COPY}"))
    handler = "except ImportError as error:\n    def copy(): raise error\n"
    parts = [imports, handler, ending, kernel] if ending else [imports, kernel, handler]
    (tmp_path / "source.py").write_text("try:\n" + "".join(parts))
    convert(tmp_path / "source.py", tmp_path / "port.py")
    (guard,) = ast.parse((tmp_path / "port.py").read_text()).body
    assert ast.unparse(guard.handlers[0]) == "except ImportError:\n    pass"
    assert "_copy_kernel_td" in ast.unparse(guard.orelse or guard.body)


def test_a_changed_wrapper_makes_the_port_stale(tmp_path):
    source = shutil.copy(JIT_CALLED, tmp_path / "source.py")
    convert(source, tmp_path / "port.py", "--kernel", "double_kernel")
    source.write_text(source.read_text().replace("args: 64", "args: 32"))
    assert "TP415" in tileport("check", tmp_path / "port.py").output


def test_migrate_finds_a_kernel_that_a_call_makes(tmp_path):
    body = (
        "def fill(y, n):\n    tl.store(tl.make_block_ptr(y, (n,), (1,), (0,), (16,), (0,)), 1.0, boundary_check=(0,))\n"
    )
    (source := tmp_path / "source.py").write_text(f"{IMPORTS}{body}kernel = triton.jit(fill)\n")
    assert tileport("migrate", source).exit_code == 0
    assert "make_block_ptr" not in source.read_text() and "kernel = triton.jit(fill)" in source.read_text()
