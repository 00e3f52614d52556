"""What the original computes in 64 bits, the port must too. Running it would take tensors of 2**31 elements."""

import pytest

from tests.convert.support import attempt, kernel_text, port

START = "row, cols = tl.program_id(0), tl.arange(0, B)\n"


@pytest.mark.parametrize(
    ("pointer", "product"),
    [
        (
            "p = tl.make_block_ptr(x_ptr, (M, N), (ld, 1), (row * M, 0), (B, B), (1, 0))",
            "tl.cast(row * M, tl.int64) * ",
        ),
        ("p = x_ptr + cols\nfor _ in range(M):\n    p += ld", "tl.cast(ld, tl.int64) * "),
        ("i = tl.load(y_ptr)\np = x_ptr + (i + row) * ld + cols\ni += 1", "tl.cast(row, tl.int64) * ld"),
    ],
    ids=["block pointer", "after a loop", "sum with a loaded index"],
)
def test_new_products_in_a_base_are_wide(pointer, product):
    assert product in port(kernel_text(f"{START}{pointer}\ntl.store(y_ptr, tl.sum(tl.load(p)))"))


def test_an_extent_that_may_pass_int32_is_saturated():
    load = "tl.load(x_ptr + cols, mask=row.to(tl.int64) * B + cols < last)"
    text = port(kernel_text(f"{START}tl.store(y_ptr + cols, {load})", "x_ptr, y_ptr, last, B: tl.constexpr"))
    assert "extent = tl.minimum(_widen(last) - row.to(tl.int64) * B, 2**31 - 1)" in text


def test_a_size_must_fit_int32():
    load = "tl.load(x_ptr + row * N + cols, mask=cols < N)"
    assert "`N`: below `2**31`" in attempt(kernel_text(f"{START}tl.store(y_ptr + cols, {load})")).requires
