"""What an exception from a port is held to mean."""

import pytest
from triton.runtime.errors import OutOfResources, PTXASError

from tileport.harness.failures import explain
from tileport.harness.offline import check_pipelines
from tileport.harness.outcomes import Stop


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


def test_a_small_block_that_only_shares_a_name_with_a_pipelined_one_is_no_fault():
    ir = """
        %x = ttg.local_alloc : () -> !ttg.memdesc<2xSIZExf32, #shared>
        %x_1 = ttg.memdesc_index %x[%c1] : !ttg.memdesc<2xSIZExf32, #shared> -> !ttg.memdesc<SIZExf32, #shared>
        ttng.async_tma_copy_global_to_local %desc[%c0] %x_1, %barrier, %true
        %x = ttg.local_alloc : () -> !ttg.memdesc<16xf32, #shared>
        ttng.async_tma_copy_global_to_local %desc[%c0] %x, %barrier, %true
    """
    check_pipelines(ir.replace("SIZE", "32"))
    with pytest.raises(Stop, match="32 bytes"):
        check_pipelines(ir.replace("SIZE", "8"))
