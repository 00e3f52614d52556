"""A requirement is one predicate, whether a launch check raises on it or a branch tests it."""

import itertools

import torch

from tests.convert.support import attempt, kernel_text
from tileport.codegen.printer import Printer
from tileport.descriptors.emit.predicates import all_hold
from tileport.descriptors.plan.requirements import requirements_of
from tileport.support import support_templates

BODY = """
row, cols = tl.program_id(0), tl.arange(0, B)
x = tl.load(x_ptr + row * ld + cols, mask=cols < N)
if HAS_Y:
    tl.store(y_ptr + row * N + cols, x, mask=cols < last)
"""


def test_the_branch_and_the_launch_check_agree():
    port = attempt(kernel_text(BODY, "x_ptr, y_ptr, N, last, ld, B: tl.constexpr, HAS_Y: tl.constexpr"))
    check = port.text[port.text.index("def _check_sample_launch") :].partition("\n\n\n")[0]
    names = {"triton": type("triton", (), {"cdiv": lambda a, b: -(-a // b)})}
    exec("\n".join([*(support_templates()[name] for name in ("_require", "_check_aligned", "_span")), check]), names)
    branch = Printer().text(all_hold(requirements_of(port.plan)))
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
        try:
            names["_check_sample_launch"](**arguments)
            passes = True
        except ValueError as error:
            passes = False
            assert any(name in str(error) for name in arguments)
        assert eval(branch, names, arguments) == passes, arguments
        outcomes.add(passes)
    assert outcomes == {True, False}


def test_a_constexpr_limit_that_triton_makes_unsigned_is_rejected_beside_a_negative_index():
    def admitted(index):
        body = f"at = tl.arange(0, B)\ntl.store(y_ptr + at, 1.0, mask={index} < LIMIT)"
        plan = attempt(kernel_text(body, "y_ptr, shift, LIMIT: tl.constexpr, B: tl.constexpr")).plan
        branch, given = Printer().text(all_hold(requirements_of(plan))), {"y_ptr": torch.zeros(16), "shift": 3, "B": 16}
        return [eval(branch, given | {"LIMIT": limit}) for limit in (2**31 - 1, 2**31, 2**32)]

    assert admitted("at - shift") == [True, False, True]
    assert admitted("at") == [True, True, True]
