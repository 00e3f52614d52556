"""A chip is added by one row of backends/chips.py."""

import json
import shutil
import sys

import pytest

from tests.support import ROOT, run_python

ROW = 'Architecture("sm_121", has_gather=True, has_scatter=False, shared_bytes=100_000),'
OPERATIONS = ROOT / "tests" / "explain" / "data" / "operations.py"
ROWS = """import triton
import triton.language as tl


@triton.jit
def move_rows(x_ptr, picks_ptr, out_ptr, BLOCK: tl.constexpr):
    offsets = tl.load(picks_ptr + tl.arange(0, 16))[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    tl.store(out_ptr + offsets, tl.load(x_ptr + offsets))
"""


@pytest.fixture(scope="module")
def tileport(tmp_path_factory):
    """Runs a copy of the package that has the new row, and gives the JSON."""
    folder = tmp_path_factory.mktemp("chips")
    table = shutil.copytree(ROOT / "src" / "tileport", folder / "tileport") / "backends" / "chips.py"
    table.write_text(table.read_text().replace('Architecture("gfx942"', ROW + 'Architecture("gfx942"'))
    (folder / "rows.py").write_text(ROWS)

    def run(*words):
        done = run_python("-m", "tileport", *words, "--arch", "sm_121", "--json", cwd=folder)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    return run


def test_scan_and_convert_use_only_what_it_has(tileport):
    assert [kernel["portable"] for kernel in tileport("scan", "rows.py")["kernels"]] == [True]
    port = tileport("convert", "rows.py")["text"]
    assert ".gather(" in port and ".scatter(" not in port and "arch=sm_121" in port


def test_check_finds_what_it_lacks(tileport):
    messages = [finding["message"] for finding in tileport("check", OPERATIONS)["diagnostics"]]
    assert [message for message in messages if "sm_121" in message] == ["sm_121 has no descriptor scatter"]


def test_explain_compiles_for_it(tileport):
    (kernel,) = tileport("explain", OPERATIONS, "--kernel", "gathers", "--python", sys.executable)["kernels"]
    assert (kernel["arch"], kernel["compiles"], kernel["shared_limit"]) == ("sm_121", True, 100_000)
    assert kernel["operations"][-1]["lowering"] == "tma"
