"""Indices that are divided, wrapped or clamped do not move one element at a time."""

import pytest

from tests.convert.support import attempt, kernel_text
from tests.convert.test_ports_run import check_features
from tileport.port.warnings import slow_accesses

PARAMETERS = "x_ptr, y_ptr, ids_ptr, n, D, ld, B: tl.constexpr, G: tl.constexpr"
LOAD = "i = {start} + tl.arange(0, B)\ntl.store(y_ptr + tl.arange(0, B), tl.load(x_ptr + {index}))"
STORE = "i = {start} + tl.arange(0, B)\ntl.store(x_ptr + {index}, i)"


def plans_of_x(body, index, start="n"):
    result = attempt(kernel_text(body.format(index=index, start=start), PARAMETERS), arch="sm_90", host=True)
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


def test_ports_equal_their_originals(tmp_path):
    check_features(tmp_path, ["divided"], ["--host", "--arch", "sm_90"], "--device", "cpu", "--arch", "sm_90")


@pytest.mark.gpu
def test_ports_equal_their_originals_on_the_card(tmp_path):
    check_features(tmp_path, ["divided"], ["--host", "--arch", "sm_90"], "--device", "cuda")
