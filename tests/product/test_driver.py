"""The commands share one driver, so they agree on what a late stage refuses."""

import pytest

from tests.product.support import kernel, report, write
from tileport.descriptors.lower import kernel as lowering
from tileport.descriptors.plan.model import Options
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.port.policy import Placement
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project
from tileport.tune.space import Design
from tileport.tune.writing import Unwritable, Writer

STORE_LINE = 12


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A kernel whose store is planned, and then refused when it is lowered."""
    real = lowering.lower_access

    def refusing_stores(*arguments):
        real(*arguments)
        if arguments[-1][0].access.writes:
            raise Refusal(unsupported.OUT_OF_REACH, "planted")

    monkeypatch.setattr(lowering, "lower_access", refusing_stores)
    return write(tmp_path / "k.py", kernel())


def reasons(diagnostics):
    return [(found["line"], found["message"]) for found in diagnostics]


def test_scan_and_convert_refuse_the_kernel(source):
    assert reasons(report("scan", source)["kernels"][0]["diagnostics"]) == [(STORE_LINE, "planted")]
    assert reasons(report("convert", source)["diagnostics"]) == [(STORE_LINE, "planted")]


def test_migrate_leaves_that_access_with_pointers_and_pastes_no_support_for_it(source):
    (result,) = report("migrate", source, "--to", "descriptors")["files"][0]["kernels"]
    assert (result["descriptor_accesses"], reasons(result["fallbacks"])) == (1, [(STORE_LINE, "planted")])
    assert "tl.store(q" in source.read_text() and "def _store" not in source.read_text()


def test_tune_loses_only_the_designs_that_need_it(source):
    writer = Writer(find_kernels(Project().open(str(source)))[0], Options())
    with pytest.raises(Unwritable, match=f":{STORE_LINE}:.*planted"):
        writer.text(Design((("x", Placement.DEVICE), ("y", Placement.DEVICE))))
    assert "tl.store(q" in writer.text(Design((("x", Placement.DEVICE), ("y", Placement.POINTER))))
