"""What an exception from a port is held to mean."""

import pytest
from triton.runtime.errors import OutOfResources, PTXASError

from tileport.harness.failures import explain


@pytest.mark.parametrize(
    ("cause", "verdict", "fault"),
    [
        (PTXASError("error   : no such instruction"), "different", "compile-error"),
        (OutOfResources(300_000, 232_448, "shared memory"), "inconclusive", "resources"),
    ],
)
def test_an_error_that_a_port_rewords_so_that_autotuners_skip_it_is_judged_by_its_cause(cause, verdict, fault):
    error = OutOfResources(0, 0, "in the port's words")
    error.__cause__ = cause
    outcome = explain(error, "port", "port.py")
    assert (outcome.verdict, outcome.fault) == (verdict, fault)
