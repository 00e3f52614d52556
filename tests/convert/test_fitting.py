"""Ports of each size as files of a repository: they run, and no linter or formatter objects to them."""

import ast
import json
import shutil

import pytest

from tests.convert.support import DATA, convert, kernel_text, port, tileport
from tests.convert.test_hard_cases import unequal
from tests.convert.test_stamps import reformat, ruff
from tests.support import CASES, ROOT, run_python
from tileport.codegen.imports import import_block
from tileport.port.stamp import is_untouched

UNTIDY = DATA / "front" / "untidy.py"
NAMES = ["one_scalar_load", "redundant_where", "loop_carried_matmul", "pointer_into_helper", "scalar_per_row"]
SOURCES = [UNTIDY, *(CASES / f"{name}.py" for name in NAMES)]
RMS_NORM = ROOT / "kernels" / "rms_norm" / "original.py"


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    shared = ["--support", folder / "support" / "shared.py"]
    for way, options in {"device": [], "host": ["--host"], "bare": ["--bare"], "support": shared}.items():
        (folder / way).mkdir()
        for source in SOURCES:
            convert(source, folder / way / source.name, *options)
    return folder


def test_ruff_and_check_find_nothing(ports):
    ruff("check", "--config", f"src={[str(ports / 'support')]}", ports)
    assert json.loads(tileport("check", ports, "--json").stdout)["diagnostics"] == []


@pytest.mark.parametrize(
    "body",
    [
        "tl.store(y_ptr + cols, tl.sum(tl.load(x_ptr + tl.program_id(0) * 16 + tl.arange(0, 4) * 4)))",
        "for j in tl.static_range(3):\n    if j < B:\n        tl.store(y_ptr + M * ld + j * N + cols, 1.0)",
        "if B > 8:\n    start = tl.load(x_ptr).to(tl.int32)\nelse:\n    start = tl.program_id(0) * M\n"
        "for j in range(M):\n    tl.store(y_ptr + (start + M - 1 - j) * ld + cols, 1.0)",
    ],
    ids=["a window with no end", "arguments that may be None", "rows from the last"],
)
@pytest.mark.parametrize("options", [[], ["--host"]], ids=["device", "host"])
def test_check_follows_what_convert_proved(tmp_path, body, options):
    (tmp_path / "source.py").write_text(kernel_text(f"cols = tl.arange(0, B)\n{body}"))
    convert(tmp_path / "source.py", tmp_path / "port.py", *options)
    assert json.loads(tileport("check", tmp_path / "port.py", "--json").stdout)["diagnostics"] == []


def test_formatting_is_no_edit(ports, tmp_path):
    files = sorted(shutil.copytree(ports, tmp_path / "ports").glob("*/*.py"))
    reformat(*files)
    assert all(is_untouched(file.read_bytes()) for file in files)


def test_each_equals_its_original(ports):
    assert not unequal(ports, SOURCES, {"TRITON_INTERPRET": "1"})


def test_one_scalar_load_runs_under_the_stock_interpreter(ports):
    script = f"""
import runpy, torch
case = runpy.run_path({str(CASES / "one_scalar_load.py")!r})
expected = case["run"](case["one_scalar_load_kernel"], "cpu", (3,))[0]
for way in ("device", "host", "bare"):
    kernel = runpy.run_path(f"{{way}}/one_scalar_load.py")["_one_scalar_load_kernel_td"]
    assert torch.equal(case["run"](kernel, "cpu", (3,))[0], expected), way
"""
    done = run_python("-c", script, cwd=ports, env={"TRITON_INTERPRET": "1"})
    assert done.returncode == 0, done.stderr


def test_nothing_dead_is_left(ports):
    kernel, helper = (ports / "bare" / "untidy.py").read_text().split("@triton.jit")[1:3]
    assert "cols" not in kernel and "pass" not in helper and "CACHED" not in helper
    assert "if not WIDE" not in kernel and "block < 0" in kernel and "+ B > 0" not in kernel


def test_an_unused_name_of_the_authors_stays():
    text = port(kernel_text("unused, at, n = M + 1, tl.arange(0, B), N\ntl.store(y_ptr + at, n)"))
    assert "unused, n = M + 1, N\n" in text


@pytest.mark.parametrize(
    ("test", "joined"),
    [("M > 2", "if M > 2 and ld > 1:"), ("M > 2 or N > 2", "if (M > 2 or N > 2) and ld > 1:"), ("M", "if M:")],
)
def test_a_gate_joins_the_test_around_it(test, joined):
    body = f"at = y_ptr + tl.arange(0, B)\nx = tl.load(at)\nif {test}:\n    tl.store(at, x + 1, ld > 1)"
    assert joined in port(kernel_text(body))


def test_a_load_has_brackets_only_where_it_needs_them():
    load = "tl.load(x_ptr + N + tl.arange(0, B), ld > 1, 0)"
    text = port(kernel_text(f"tl.store(y_ptr + tl.arange(0, B), tl.exp({load}))"))
    assert "tl.exp(x_desc" in text
    text = port(kernel_text(f"tl.store(y_ptr + tl.program_id(0) * N + tl.arange(0, B), {load})"))
    store = ast.parse(text).body[0].body[-1].value
    assert ast.unparse(store.args[1].func).endswith(").reshape")


def test_equal_arms_are_one():
    body = "at = tl.arange(0, B) // 3\nif B > 8:\n    at += tl.arange(0, B) // 2\n"
    body += "tl.store(y_ptr, tl.sum(tl.load(x_ptr + at)))"
    assert port(kernel_text(body)).split("@triton.jit")[0].count("x_ptr + at") == 1


def test_imports_are_sorted_unless_their_order_counts():
    lines = ["from own import b", "import triton", "from . import z", "from own import A, c as d", "import os"]
    expected = "import os\n\nimport triton\n\nfrom own import A, b\nfrom own import c as d\n\nfrom . import z"
    assert import_block(lines, ["own"]) == expected
    for lines in (["from b import *", "from a import x"], ["from b import x", "from a import x"]):
        assert import_block(lines, []) == "\n".join(lines)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--set", "NOPE=1"], "NOPE"),
        (["--contiguous", "nope=x_stride"], "no kernel has a tensor named nope"),
        (["--contiguous", "x_ptr=nope"], "nope is not a stride of x_ptr"),
        (["--support", "mine.py"], "was not written by tileport"),
        (["--support", "mine.py", "--force"], "was not written by tileport"),
    ],
)
def test_a_bad_option_gets_one_message_and_writes_nothing(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RMS_NORM, tmp_path)
    (tmp_path / "mine.py").write_text("x = 1\n")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    done = tileport("convert", ".", *options)
    assert done.exit_code == 2 and words in done.stderr and len(done.stderr.strip().splitlines()) == 1
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
