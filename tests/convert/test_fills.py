"""A `tl.where` or a fill goes only where no result can tell."""

import pytest

from tests.convert.support import convert, kernel_text, port
from tests.convert.test_hard_cases import unequal
from tests.convert.test_output import case_port

ROW = "cols = tl.arange(0, B)\nlive = cols < N\n"
LOADS = """
x, w = tl.load(x_ptr + cols, live, 0), tl.load(x_ptr + B + cols, live, 0)
f, whole, one = x.to(tl.float32), tl.load(x_ptr + 2 * B + cols), tl.load(x_ptr + cols, live, 1)
"""
BLOCK = "tl.load(tl.make_block_ptr(x_ptr, ({},), (1,), (0,), (B,), (0,)), boundary_check={})"
WHERES = {  # each with what it becomes
    "tl.sum(tl.where(cols < N, f, 0.0))": "tl.sum(f)",
    "tl.sum(tl.where(live, x, 0))": "tl.sum(x)",
    "tl.sum(tl.where(live, x * w, 0))": "tl.sum(x * w)",
    "tl.sum(tl.where(live, f * f, 0.0))": "tl.sum(f * f)",
    "tl.max(tl.where(live, (x * x).to(tl.float32) * w, 0.0))": "tl.max((x * x).to(tl.float32) * w)",
    "tl.sum(tl.where(live, x * x, 0.0))": "tl.sum(x * x * 1.0)",
    f"tl.sum(tl.where(live, {BLOCK.format('N', (0,))}, 0))": "tl.sum(x_desc.load([0]))",
    f"tl.sum(tl.where(live, {BLOCK.format('M', (0,))}, 0))": None,
    f"tl.sum(tl.where(live, {BLOCK.format('N', ())}, 0))": None,
    "tl.where(live, x, 0.0)": None,  # it makes floats of integers
    "tl.where(live, f, 1.0)": None,
    "tl.where(live, f, -0.0)": None,
    "tl.where(live, f - 1, 0.0)": None,
    "tl.where(cols < M, f, 0.0)": None,
    "tl.where(live, one, 0)": None,
    "tl.where(live, f * f, 0.0) + f": None,  # the two would be fused
    "tl.sum(tl.where(live, f * whole, 0.0))": None,  # NaN, beside an infinity
    "tl.sum(tl.where(live, f * one, 0.0))": None,
    "tl.max(tl.where(live, f * -2, 0.0))": None,  # -0.0
    "tl.sum(tl.where(live, f / f, 0.0))": None,
    "tl.sum(tl.where(live[:, None], f[None, :] * f, 0.0))": None,
    "tl.sum(tl.where(live[None, :], f * f, 0.0), 1)": None,  # it adds an axis
}
FILLS = {  # uses of `w`, and whether its fill goes
    "tl.store(y_ptr + cols, w + 1, live)": True,
    "tl.store(y_ptr + cols, w * 3, live & (cols < M))": True,
    "tl.store(y_ptr + cols, tl.sum(w[None, :] * cols[:, None], 0), live)": True,
    "tl.store(y_ptr + cols, w + 1)": False,
    "tl.store(y_ptr + cols, w + 1, cols < M)": False,
    "tl.store(y_ptr + cols, w + 1, cols <= N)": False,
    "tl.store(y_ptr + cols, w + tl.sum(w), live)": False,
    "tl.store(y_ptr + cols, tl.sum(w[None, :] * cols[:, None], 1), live)": False,
    "tl.store(y_ptr + cols, tl.flip(w, 0), live)": False,
    "tl.store(y_ptr + cols, tl.load(x_ptr + B + cols, cols < 3, w))": False,
    "tl.store(y_ptr + cols, 9 // (w.to(tl.int32) | 1), live)": False,
    "tl.assume(tl.max(w) > -999)\ntl.store(y_ptr + cols, w, live)": False,
    "tl.store(y_ptr + cols, w, live)\nif tl.max(w) == 77:\n    tl.store(y_ptr + B + cols, 1)": False,
}
LATER_PASS = """
last = tl.zeros([B], tl.float32)
for i in range(2):
    at = i * B + tl.arange(0, B)
    tl.store(y_ptr + at, last, at < N + B)
    last = tl.load(x_ptr + at, at < N + B, 77).to(tl.float32)
"""
RUN = """
import torch
SIZES = [torch.float32, torch.int32]

def run(kernel, device, size):
    x, y = (torch.arange(64, device=device) * 3000 - 30001).to(size), torch.zeros(64, device=device)
    x[44] = float("inf") if size.is_floating_point else 1
    kernel[(1,)](x, y, 13, 5, 16, B=16)
    return [y.view(torch.int32)]
"""


def with_where(value):
    return kernel_text(f"{ROW}{LOADS}tl.store(y_ptr + cols, {value})")


def with_fill(uses):
    return kernel_text(f"{ROW}w = tl.load(x_ptr + cols, live, 77)\n{uses}")


@pytest.mark.parametrize(("value", "new"), WHERES.items())
def test_only_a_redundant_where_goes(value, new):
    store = port(with_where(value)).split("y_desc.store(")[1].split("\n\n")[0]
    assert "tl.where" in store if new is None else new in store


@pytest.mark.parametrize(("uses", "goes"), FILLS.items())
def test_only_an_unseen_fill_goes(uses, goes):
    assert ("tl.cast(77" not in port(with_fill(uses))) == goes


def test_a_fill_that_a_later_pass_sees_stays():
    assert "tl.cast(77" in port(kernel_text(LATER_PASS))


def test_both_go_from_a_norm():
    assert "tl.where" not in case_port("redundant_where").split("@triton.jit")[0]


def test_what_goes_changes_no_bit(tmp_path):
    texts = [with_where(value) for value, new in WHERES.items() if new]
    texts += [with_fill(uses) for uses, goes in FILLS.items() if goes]
    cases = [tmp_path / f"case{number}.py" for number in range(len(texts))]
    for way in ("device", "host"):
        (tmp_path / way).mkdir()
        for case, text in zip(cases, texts, strict=True):
            case.write_text(text.replace("sample_kernel", f"{case.stem}_kernel") + RUN)
            convert(case, tmp_path / way / case.name, *["--host"] * (way == "host"))
    assert not unequal(tmp_path, cases, {"TRITON_INTERPRET": "1"})
