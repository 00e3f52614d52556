"""`--host`: descriptors that are built before the launch."""

import re
import shutil
import sys

import pytest

from tests.convert.support import DATA, attempt, kernel_text, port, tileport
from tests.convert.test_ports_run import (
    FEATURES,
    ON_CARD,
    PORTABLE_CASES,
    assert_all_equal,
    check_cases,
    check_features,
)
from tests.runtime.support import verify
from tests.support import environment
from tileport.descriptors.plan.model import Options
from tileport.port.driver import port_kernel
from tileport.port.policy import Policy
from tileport.port.warnings import warnings_for
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project

HOST = ["--host", "--arch", "sm_90"]


def test_cases(tmp_path):
    check_cases(tmp_path, PORTABLE_CASES, HOST, "--device", "cpu")


@pytest.mark.parametrize("module", FEATURES)
def test_features(tmp_path, module):
    check_features(tmp_path, [module], ["--host"], "--device", "cpu")


def test_ports_run_on_triton_39(tmp_path):
    python = environment("triton39") / "bin" / "python"
    check_features(tmp_path, ["layouts"], HOST, "--device", "cpu", "--port-python", python)


@pytest.mark.gpu
def test_cases_on_the_card(tmp_path):
    check_cases(tmp_path, PORTABLE_CASES, HOST, *ON_CARD)


@pytest.mark.gpu
def test_features_on_the_card(tmp_path):
    check_features(tmp_path, FEATURES, HOST, "--device", "cuda")


TILE = """
rows, cols = tl.program_id(0) * B + tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
{before}
x = tl.load(x_ptr + {offset} + rows * ld + cols, mask=(rows < {rows}) & (cols < N))
tl.store(y_ptr + rows * ld + cols, x, mask=(rows < M) & (cols < N))
"""
PARAMETERS = "x_ptr, y_ptr, n_ptr, M, N, ld, batch, head, shift, B: tl.constexpr, VARLEN: tl.constexpr"


def hosted(offset="0", rows="M", before=""):
    text = kernel_text(TILE.format(offset=offset, rows=rows, before=before), PARAMETERS)
    result = attempt(text, host=True)
    assert not result.refusals
    return result


def places_of_x(result):
    return [access.is_hosted for access in result.plan.accesses if access.tile.shape and not access.access.writes]


def test_batch_and_head_become_dimensions():
    text = hosted("tl.program_id(1) * batch + tl.program_id(2) * head").text
    assert "make_tensor_descriptor" not in text
    assert "[2**31 - 1, 2**31 - 1, M, N]" in text
    assert "[batch, head, ld, 1]" in text


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"rows": "tl.load(n_ptr)"}, [False]),
        ({"offset": "(tl.program_id(1) - 1) * batch"}, [False]),
        ({"offset": "shift * ld"}, [False]),
        ({"offset": "tl.load(n_ptr) * ld"}, [True]),
        ({"offset": "tl.load(n_ptr) * batch"}, [True]),
        ({"offset": "N"}, [True]),
        ({"before": "if VARLEN:\n    x_ptr += tl.program_id(1) * batch"}, [True, True]),
        ({"rows": "T", "before": "T = M\nif VARLEN:\n    T = tl.load(n_ptr)"}, [False, True]),
    ],
    ids=str,
)
def test_what_the_host_cannot_know_stays_on_the_device(details, expected):
    assert places_of_x(hosted(**details)) == expected


@pytest.mark.parametrize("offset", ["shift", "(B - 1) * ld + i * batch", "i - 1"])
def test_the_host_describes_a_scalar_whose_offset_may_be_negative(offset):
    body = f"total = 0.0\nfor i in range(N):\n    total += tl.load(x_ptr + {offset})\ntl.store(y_ptr, total)"
    result = attempt(kernel_text(body, PARAMETERS), host=True)
    assert "make_tensor_descriptor" not in result.text
    assert "_scalar_descriptor(_moved_back(x_ptr, " in result.text


def test_a_slowdown_comes_with_its_remedy():
    text = kernel_text(TILE.format(offset="0", rows="M", before=""), PARAMETERS)
    (warning,) = warnings_for(attempt(text).plan)
    assert warning.endswith("`--host` builds them once.")
    assert warnings_for(hosted().plan) == []
    (warning,) = warnings_for(hosted(rows="tl.load(n_ptr)").plan)
    assert "of `x_ptr`," in warning
    assert "tileport tune" in warning


def test_a_matmul_in_grouped_order_is_made_of_tiles():
    body = """
    pid, per_group = tl.program_id(0), 8 * tl.cdiv(N, B)
    height = tl.minimum(tl.cdiv(M, B) - pid // per_group * 8, 8)
    rows = (pid // per_group * 8 + pid % height) * B + tl.arange(0, B)[:, None]
    cols = pid % per_group // height * B + tl.arange(0, B)[None, :]
    tl.store(y_ptr + rows * ld + cols, tl.load(x_ptr + rows % M * ld + cols % N), mask=(rows < M) & (cols < N))
    """
    plan = attempt(kernel_text(body), host=True).plan
    assert [(access.form.value, access.is_hosted) for access in plan.accesses] == [("tile", True)] * 2


@pytest.mark.parametrize(("test", "waits"), [("i % M == 0", False), ("i % M < 2", True), ("i % N == 0", True)])
def test_stores_in_every_nth_pass_do_not_wait_for_each_other(test, waits):
    body = f"for i in range(N):\n    if {test}:\n        tl.store(y_ptr + i // M * ld + tl.arange(0, B), i)"
    assert ("_finish_stores" in attempt(kernel_text(body), host=True).text) == waits


def test_scalars_of_one_tensor_share_a_device_descriptor():
    body = "total = 0.0\nfor i in range(N):\n    total += tl.load(x_ptr + 2 * i) * tl.load(x_ptr + 2 * i + 1)\n"
    before, loop = port(kernel_text(body + "tl.store(y_ptr, total)")).split("for i in")
    assert before.count("_make_scalar_descriptor(x_ptr") == 1
    assert loop.count("_load_scalar_in(") == 2


def test_a_migrated_file_with_host_descriptors_is_right(tmp_path):
    cases = [case for case in PORTABLE_CASES if "make_block_ptr" in case.read_text()]
    for folder in (tmp_path / "old", tmp_path / "new"):
        folder.mkdir()
        for case in cases:
            shutil.copy(case, folder)
    assert tileport("migrate", tmp_path / "new", "--to", "descriptors", "--host").exit_code == 0
    assert any("_describe_" in path.read_text() for path in (tmp_path / "new").iterdir())
    command = [sys.executable, DATA / "launch_cases.py", *(tmp_path / "old").glob("*.py")]
    assert_all_equal(*verify("old", "new", "--device", "cpu", "--", *command, cwd=tmp_path), cases)


def test_an_annotated_pointer_must_have_its_tensors_type():
    kernel = next(k for k in find_kernels(Project().open(str(DATA / "guarded.py"))) if k.name == "annotated")
    requirements = port_kernel(kernel, Policy(Options(host=True))).requires
    assert {"`x_ptr`: of type float32", "`y_ptr`: of type float16"} <= set(requirements)


def test_migrate_keeps_pointers_where_the_module_redefines_a_builtin_that_the_port_needs(tmp_path):
    case = next(case for case in PORTABLE_CASES if case.name == "advance_in_branches.py")
    (path := tmp_path / case.name).write_text(case.read_text() + "\n\ndef max(tensor):\n    return tensor.max()\n")
    done = tileport("migrate", path, "--to", "descriptors", "--host", "--json")
    assert "redefines `max`" in done.stdout
    assert not re.search("make_block_ptr|_desc", path.read_text())


def test_an_offset_that_only_a_helper_knows_stays_on_the_device():
    helper = """
    @triton.jit
    def moved(ptr, index_ptr, stride, MOVE: tl.constexpr):
        if MOVE:
            ptr += tl.load(index_ptr) * stride
        return ptr
    """
    body = TILE.format(offset="0", rows="M", before="x_ptr = moved(x_ptr, n_ptr, batch, VARLEN)")
    result = attempt(kernel_text(body, PARAMETERS, helper), host=True)
    assert not result.refusals
    assert places_of_x(result) == [False]
