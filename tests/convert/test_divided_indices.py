"""Indices that are divided, wrapped or clamped do not move one element at a time."""

import json

import pytest

from tests.convert.support import DATA, attempt, convert, kernel_text, tileport
from tests.convert.test_ports_run import check_features
from tests.support import run_python
from tileport.port.warnings import slow_accesses

PARAMETERS = "x_ptr, y_ptr, ids_ptr, n, D, ld, B: tl.constexpr, G: tl.constexpr"
LOAD = "i = {start} + tl.arange(0, B)\ntl.store(y_ptr + tl.arange(0, B), tl.load(x_ptr + {index}))"
STORE = "i = {start} + tl.arange(0, B)\ntl.store(x_ptr + {index}, i)"


def plans_of_x(body, index, start="n", **options):
    text = kernel_text(body.format(index=index, start=start), PARAMETERS)
    result = attempt(text, arch="sm_90", host=True, **options)
    assert not result.refusals
    return [access for access in result.plan.accesses if access.tile.base == "x_ptr"], slow_accesses(result.plan)


@pytest.mark.parametrize(
    ("index", "load", "store"),
    [
        ("i // D * ld + i % D", "runs", "runs"),
        ("i % D", "runs", "runs"),
        ("i // D", "runs", "elements"),
        ("(D - i)", "runs", "elements"),
        ("tl.maximum(i, 0)", "runs", "runs"),
        ("i % D * 64 + i // D", "elements", "elements"),
        ("i // 4 * 512 + i % 4", "elements", "elements"),
        ("tl.load(ids_ptr + tl.arange(0, B))", "elements", "elements"),
    ],
)
def test_neighbours_move_in_runs(index, load, store):
    for body, form in ((LOAD, load), (STORE, store)):
        (plan,), slow = plans_of_x(body, index)
        assert (plan.form_name, bool(slow)) == (form, form == "elements")


@pytest.mark.parametrize(
    ("start", "index", "forms"),
    [
        ("tl.program_id(0) * B", "i // D", ["scalar", "runs"]),
        ("tl.program_id(0) * B", "i // G * ld + i % G", ["runs"]),
        ("tl.program_id(0) * B", "i // D + i % D * ld", ["column", "staggered", "elements"]),
        ("(n + tl.program_id(0)) * B", "i // D", ["runs"]),
        ("tl.program_id(0) * B", "i // (2 * B)", ["scalar"]),
        ("tl.program_id(0) * B + 1", "i // D", ["runs"]),
        ("(tl.program_id(0) - 1) * B", "i // D", ["runs"]),
        ("tl.program_id(0) * B", "i % n // D", ["scalar", "runs"]),
    ],
)
def test_a_block_within_one_period_is_plain(start, index, forms):
    plans, _ = plans_of_x(LOAD, index, start)
    assert [plan.form_name for plan in plans] == forms


@pytest.mark.parametrize(("is_aligned", "forms"), [(False, ["runs"]), (True, ["tile", "runs"])])
def test_a_plain_block_rejects_no_launch_that_runs_would_take(is_aligned, forms):
    plans, _ = plans_of_x(LOAD, "i // D * ld + i % D", "tl.program_id(0) * B", assume_aligned=is_aligned)
    assert [plan.form_name for plan in plans] == forms


@pytest.mark.parametrize(("first", "forms"), [("0", ["scalar", "runs"]), ("ld", ["runs"])])
def test_a_loop_may_start_below_zero(first, forms):
    body = f"for k in range({first}, n):\n    " + LOAD.replace("\n", "\n    ")
    assert [plan.form_name for plan in plans_of_x(body, "i // D", "k * B")[0]] == forms


@pytest.mark.parametrize("chip", ["sm_90", "sm_100"])  # only a native gather lets Triton pipeline the paged loop
def test_ports_compile_and_fit_in_shared_memory(tmp_path, chip):
    convert(DATA / "divided.py", tmp_path / "port.py", "--host", "--arch", chip)
    done = run_python(DATA / "divided_compiled.py", tmp_path / "port.py", chip)
    assert done.returncode == 0, done.stderr


def test_lanes_that_wrap_around_and_are_stored_need_a_test_of_their_own():
    (plain, _), _ = plans_of_x(LOAD, "i % n // D", "tl.program_id(0) * B")
    assert "%(n,B)" in repr(plain.chosen_if)


def test_ports_equal_their_originals(tmp_path):
    check_features(tmp_path, ["divided"], ["--host", "--arch", "sm_90"], "--device", "cpu", "--arch", "sm_90")


def test_scan_and_convert_estimate_a_large_slowdown(tmp_path):
    def estimate(index):
        (source := tmp_path / "sample.py").write_text(kernel_text(LOAD.format(index=index, start=0), PARAMETERS))
        (kernel,) = json.loads(tileport("scan", source, "--arch=sm_90", "--json").stdout)["kernels"]
        times = kernel["slowdown"]
        assert (f"roughly {times} times" in tileport("scan", source, "--arch=sm_90").stdout) == bool(times)
        assert (f"{times} times slower" in tileport("convert", source, "--arch=sm_90").stderr) == bool(times)
        return times

    assert estimate("i") is None
    assert estimate("tl.load(ids_ptr + i)") >= 20


def test_check_finds_nothing_in_ports(tmp_path):
    convert(DATA / "divided.py", tmp_path / "port.py", "--host", "--arch", "sm_90")
    assert tileport("check", tmp_path, "--arch", "sm_90").exit_code == 0


@pytest.mark.gpu
def test_ports_equal_their_originals_on_the_card(tmp_path):
    check_features(tmp_path, ["divided"], ["--host", "--arch", "sm_90"], "--device", "cuda")


@pytest.mark.parametrize("options", [[], ["--unaligned"]])
def test_rows_that_every_launch_misaligns_take_another_form(tmp_path, options):
    body = "i = tl.arange(0, B)\ntl.store(y_ptr + i, tl.sum(tl.load(x_ptr + (i % D)[:, None] * ld + i), 0))"
    launch = "def run(x, y, n, D):\n    sample_kernel[(1,)](x, y, None, n, D, 21, 32, 32)\n"
    (tmp_path / "sample.py").write_text(kernel_text(body, PARAMETERS) + launch)
    convert(tmp_path / "sample.py", tmp_path / "port.py", "--arch", "sm_90", *options)
    assert "_load_runs(x_ptr" in (tmp_path / "port.py").read_text()
