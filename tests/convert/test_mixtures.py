"""Ports in which each tensor has a form of its own."""

import pytest

from tests.convert.support import kernel_text, pointer_calls
from tileport.descriptors.plan.model import Options
from tileport.port.driver import port_kernel
from tileport.port.policy import Placement, Policy
from tileport.source.files import SourceFile
from tileport.source.kernels import find_kernels
from tileport.source.modules import Module

COPY = """
source = tl.make_block_ptr(x_ptr, (M, N), (ld, 1), (tl.program_id(0) * B, 0), (B, B), (1, 0))
rows, cols = tl.program_id(0) * B + tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
tl.store(y_ptr + rows * ld + cols, tl.load(source, boundary_check=(0, 1)), mask=(rows < M) & (cols < N))
"""


def kernel(body):
    return find_kernels(Module(SourceFile("sample.py", kernel_text(body))))[0]


def mixture(body, x, y):
    return port_kernel(kernel(body), Policy(Options(), {"x_ptr": Placement(x), "y_ptr": Placement(y)}))


@pytest.mark.parametrize(
    ("x", "y", "pointers", "on_host", "on_device"),
    [
        ("pointer", "host", ["tl.load"], 1, 0),
        ("host", "pointer", ["tl.store"], 1, 0),
        ("device", "host", [], 1, 1),
        ("pointer", "pointer", ["tl.store", "tl.load"], 0, 0),
    ],
)
def test_each_tensor_gets_its_form(x, y, pointers, on_host, on_device):
    text = mixture(COPY, x, y).text
    assert mixture(COPY, x, y).tensors == ["x_ptr", "y_ptr"]
    assert pointer_calls(text) == pointers
    assert (text.count("_desc=None"), text.count("make_tensor_descriptor")) == (on_host, on_device)


def test_a_barrier_after_a_store_keeps_descriptors_and_pointers_apart():
    (refusal,) = mixture(COPY + "tl.debug_barrier()", "pointer", "host").refusals
    assert "barrier" in refusal.message


def test_a_tail_is_not_written_back_beside_a_pointer_store():
    """The two arguments may be neighbouring columns of one tensor."""
    body = "at = tl.arange(0, B)\ntl.store(x_ptr + at, at, mask=at < M)\ntl.store(y_ptr + at, at, mask=at < N)"
    assert (
        "_store_exact"
        in mixture(body.replace("tl.store(x_ptr + at, at,", "tl.load(x_ptr + at,"), "pointer", "device").text
    )
    assert "_store_exact" not in mixture(body, "pointer", "device").text
