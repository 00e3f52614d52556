"""A launch check raises on a requirement, and a switch tests it. The switch may ask for more, and never for less."""

import itertools

import pytest
import torch

from tests.convert.support import attempt, kernel_text
from tileport.codegen.vocabulary import Vocabulary
from tileport.descriptors.emit.switch_needs import needs_of
from tileport.descriptors.lower.kernel import lower_kernel
from tileport.support import support_templates, switch

BODY = """
row, cols = tl.program_id(0), tl.arange(0, B)
x = tl.load(x_ptr + row * ld + cols, mask=cols < N)
if HAS_Y:
    tl.store(y_ptr + row * N + cols, x, mask=cols < last)
"""


def error_of(port, arguments):
    check = port.text[port.text.index("def _check_sample_launch") :].partition("\n\n\n")[0]
    templates = (support_templates()[name] for name in ("_require", "_check_aligned", "_span"))
    exec("\n".join([*templates, check]), names := {})
    try:
        return names["_check_sample_launch"](**arguments)
    except ValueError as error:
        return str(error)


def test_a_switch_takes_no_launch_that_the_launch_check_rejects():
    port = attempt(kernel_text(BODY, "x_ptr, y_ptr, N, last, ld, B: tl.constexpr, HAS_Y: tl.constexpr"))
    needs = needs_of(lower_kernel(port.plan, Vocabulary([port.kernel])))
    x, outcomes = torch.zeros(256), set()
    choices = {
        "x_ptr": [x, x[1:], x.bool()],
        "N": [32, 7, 2**31, 32.0],
        "last": [5, 2**40],
        "ld": [32, 9, -32],
        "B": [32, 2],
        "HAS_Y": [True, False],
    }
    for values in itertools.product(*choices.values()):
        arguments = dict(zip(choices, values, strict=True), y_ptr=x if values[-1] else None)
        error = error_of(port, arguments)
        assert not error or any(name in error for name in arguments)
        outcomes.add((all(eval(need, vars(switch) | arguments) for need in needs), not error))
    assert {(True, True), (False, False)} <= outcomes and (True, False) not in outcomes


def test_a_constexpr_limit_that_triton_makes_unsigned_is_rejected_beside_a_negative_index():
    def admitted(index):
        body = f"at = tl.arange(0, B)\ntl.store(y_ptr + at, 1.0, mask={index} < LIMIT)"
        port = attempt(kernel_text(body, "y_ptr, shift, LIMIT: tl.constexpr, B: tl.constexpr"))
        given = {"y_ptr": torch.zeros(16), "shift": 3, "B": 16}
        return [not error_of(port, given | {"LIMIT": limit}) for limit in (2**31 - 1, 2**31, 2**32)]

    assert admitted("at - shift") == [True, False, True]
    assert admitted("at") == [True, True, True]


@pytest.mark.parametrize(
    ("limit", "host"), [("N - N // B * B", False), ("N % B", False), ("M + N // B", True), ("N // B", False)]
)
def test_the_host_divides_no_negative_number(limit, host):
    body = f"at = tl.arange(0, B)\ntl.store(y_ptr + at, tl.load(x_ptr + at, mask=at < {limit}, other=0.0))"
    port = attempt(kernel_text(body), host=host)
    given = {"x_ptr": torch.zeros(16), "y_ptr": torch.zeros(16), "M": 9, "B": 16}
    assert not error_of(port, given | {"N": 37})
    assert "at least" in error_of(port, given | {"N": -1})


def test_a_count_of_rows_that_becomes_one_of_elements_cannot_overflow():
    body = """
    rows = tl.arange(0, B)[:, None]
    at = rows * B + tl.arange(0, B)[None, :]
    tl.store(y_ptr + at, tl.load(x_ptr + at, mask=(rows < M) & (at < N), other=0.0))
    """
    port, given = attempt(kernel_text(body)), {"x_ptr": torch.zeros(256), "y_ptr": torch.zeros(256), "N": 37, "B": 16}
    assert [not error_of(port, given | {"M": rows}) for rows in (3, 2**61 + 1)] == [True, False]
