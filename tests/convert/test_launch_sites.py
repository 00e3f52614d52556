"""A port takes its library's launches, or `convert` says which it will reject."""

import json

import pytest

import tileport as api
from tests.convert.support import attempt, convert, kernel_text, tileport
from tests.support import ROOT
from tileport.port.warnings import warnings_for

HARD = ROOT / "tests" / "data" / "hard"
DOUBLE = """
rows, cols = tl.program_id(0) * B + tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
at, live = rows * str_m + cols * str_n, (rows < M) & (cols < N)
tl.store(y + at, tl.load(x + at, mask=live) * 2, mask=live)
"""
PARAMETERS = "x, y, M, N, str_m: tl.constexpr, str_n: tl.constexpr, B: tl.constexpr"
ROWS = DOUBLE.replace("cols * str_n", "cols")


def library(folder, body, strides, x="x"):
    """A kernel, and beside it the file that launches it."""
    (folder / "sample.py").write_text(kernel_text(body, PARAMETERS))
    launch = f"sample_kernel[(1,)]({x}, torch.empty_like(x), *x.shape, {strides}, B=16)"
    (folder / "launch.py").write_text(f"import torch\nfrom sample import sample_kernel\n\ndef f(x):\n    {launch}\n")
    return folder / "sample.py"


def forms(source, *options):
    (kernel,) = json.loads(tileport("scan", source, "--json", *options).stdout)["kernels"]
    return [access["forms"] for access in kernel["accesses"]]


@pytest.mark.parametrize(
    ("strides", "layout"),
    [("x.stride(0), x.stride(1)", "[str_m, 1]"), ("*x.stride()", "[str_m, 1]"), ("1, x.stride(0)", "[str_n, 1]")],
)
def test_a_constexpr_is_the_unit_stride_where_the_launch_says_so(tmp_path, strides, layout):
    assert api.convert(library(tmp_path, DOUBLE, strides)).count(layout) == 2


@pytest.mark.parametrize(("stride", "form"), [("64", "tile"), ("x.stride(0)", "tile"), ("7", "staggered")])
def test_a_stride_that_the_launch_breaks_gets_another_form(tmp_path, stride, form):
    source = library(tmp_path, ROWS, f"{stride}, 1")
    assert forms(source) == [[form]] * 2
    assert "rejected" not in tileport("convert", source).stderr


def test_a_shape_that_is_put_together_is_not_taken_for_one_size(tmp_path):
    source = library(tmp_path, ROWS, "x.new_empty(x.shape[:-1] + (x.shape[0],)).stride(-2), 1")
    assert forms(source) == [["tile"]] * 2


def test_indices_that_only_a_flag_loads_may_be_none():
    body = "row = 0\nif FLAG:\n    row = tl.load(ids)\ntl.store(y + row * 64 + tl.arange(0, 64), 1)"
    (requirement,) = (
        text for text in attempt(kernel_text(body, "y, ids, FLAG: tl.constexpr")).requires if "uint32" in text
    )
    assert "ids is not None" in requirement


def test_a_view_that_starts_anywhere_gets_another_form(tmp_path):
    assert forms(library(tmp_path, ROWS, "x.stride(0), 1", "x[:, 1:]")) == [["window"], ["tile"]]


def test_a_requirement_that_no_form_avoids_is_reported_with_its_launch(tmp_path):
    done = tileport("convert", library(tmp_path, DOUBLE, "64, 1"), "--contiguous=x=str_m", "--contiguous=y=str_m")
    assert done.exit_code == 0
    assert "The launch at launch.py:5 will be rejected, since the port requires: " in done.stderr
    assert "`--contiguous` chooses another stride." in done.stderr


def test_unaligned_keeps_the_tile_for_a_constexpr_stride_that_allows_it(tmp_path):
    source = library(tmp_path, ROWS, "x.stride(0), 1")
    assert forms(source, "--unaligned") == [["tile", "staggered"]] * 2
    convert(source, port := tmp_path / "port.py", "--unaligned")
    assert "str_m % 16 == 0" in port.read_text() and " unaligned\n" in port.read_text()
    assert tileport("check", port).exit_code == 0
    assert tileport("convert", source, "--unaligned", "--assume-aligned").exit_code == 2


@pytest.mark.parametrize("options", [[], ["--host"], ["--unaligned"]], ids=str)
def test_each_launch_chooses_the_form_for_rows_that_may_be_odd(tmp_path, options):
    source = HARD / "odd_vocabulary.py"
    assert forms(source, *options) == [["tile", "window"]] * 2
    convert(source, port := tmp_path / "port.py", *options)
    assert "STRIDE_ALIGNED: tl.constexpr = False" in port.read_text()
    assert json.loads(tileport("check", port, "--json").stdout)["diagnostics"] == []
    port.write_text(port.read_text().replace('"STRIDE_ALIGNED": stride %', '"STRIDE_ALIGNED": vocab_size %'))
    assert "multiple of 16 bytes" in tileport("check", port).stdout


def test_a_bare_port_has_no_launch_to_choose_and_says_so():
    done = tileport("convert", HARD / "odd_vocabulary.py", "--bare")
    assert "ALIGNED" not in done.stdout and "may well be rejected" in done.stderr


def test_a_row_that_ends_with_one_more_element_may_be_odd(tmp_path):
    body = "x += tl.program_id(0) * ld\ncols = tl.arange(0, B)\n"
    body += "tl.store(y + cols, tl.load(x + cols, mask=cols < D) * tl.load(x + D))"
    (source := tmp_path / "sample.py").write_text(kernel_text(body, "x, y, ld, D: tl.constexpr, B: tl.constexpr"))
    assert forms(source) == [["tile", "window"], ["scalar"], ["tile"]]


def test_a_short_block_that_the_module_picks_gets_a_second_form(tmp_path):
    host = "def pick(wide):\n    B = 4\n    if wide:\n        B = 64\n    return B\n"
    text = kernel_text("tl.store(y + tl.program_id(0) * B + tl.arange(0, B), 1.5)", "y, B: tl.constexpr", host)
    (source := tmp_path / "sample.py").write_text(f"{text}\ndef f(y):\n    sample_kernel[(1,)](y, TABLE[y])\n")
    assert forms(source, "--host") == [["tile", "window"]]


def test_channels_are_next_to_each_other_where_vectors_run_along_them(tmp_path):
    body = """
    x += tl.arange(0, B) * stride_dim
    tile = tl.load(x[None, :] + tl.arange(0, 8)[:, None] * stride_token)
    tl.store(y + tl.arange(0, B), tl.sum(tile, 0) + tl.load(x + n * stride_token))
    """
    text = kernel_text(body, "x, y, n, stride_dim, stride_token, B: tl.constexpr")
    assert "`stride_dim`: 1" in attempt(text).requires


def test_a_lower_bound_stays_out_of_the_base():
    plan = attempt((HARD / "row_sections.py").read_text()).plan
    assert [access.form_name for access in plan.accesses] == ["tile"] * 3


def test_the_host_describes_rows_that_end_at_a_minimum():
    result = attempt((HARD / "chunk_limit.py").read_text(), host=True)
    assert "make_tensor_descriptor" not in result.text
    assert warnings_for(result.plan) == []


def test_counts_of_heads_are_expected_to_be_odd():
    assert forms(HARD / "odd_head_count.py") == [["staggered"]] * 4
