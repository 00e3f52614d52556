"""What the kernels in tests/convert/data/regressions.py must look like once ported. Other tests run them."""

import ast

import pytest

from tests.convert.support import DATA, attempt, kernel_text
from tileport.descriptors.plan.model import Form, Options
from tileport.ir.requirements import Need
from tileport.port.driver import port_kernel
from tileport.port.policy import Policy
from tileport.source.files import SourceFile
from tileport.source.kernels import find_kernels
from tileport.source.modules import Module, Project


def port_of(name):
    kernels = find_kernels(Project().open(str(DATA / "regressions.py")))
    return port_kernel(next(kernel for kernel in kernels if kernel.name == name), Policy(Options()))


def test_a_kept_variable_goes_below_the_docstring():
    body = ast.parse(port_of("kept_below_the_docstring").text).body
    (kernel,) = (node for node in body if getattr(node, "name", "").endswith("_td"))
    assert ast.get_docstring(kernel)
    assert ast.unparse(kernel.body[1]) == "n_0 = n"


@pytest.mark.parametrize(
    ("name", "form"),
    [("column_by_argument", Form.COLUMN), ("strides_of_a_transpose", Form.TILE), ("diagonal", Form.ELEMENTS)],
)
def test_the_form_suits_the_strides(name, form):
    assert port_of(name).plan.accesses[0].form is form


def test_a_block_is_checked_even_under_a_branch_that_is_not_taken():
    body = "if M > 1:\n    tl.store(y_ptr + tl.arange(0, B), 1.0)"
    requirements = attempt(kernel_text(body)).plan.accesses[0].requirements
    (block,) = (found for found in requirements if found.need is Need.BLOCK_BYTES)
    assert [str(guard.condition) for guard in block.guards] == ["is None(y_ptr)"]


def test_a_product_from_another_branch_is_not_trusted_to_fit_int32():
    body = """
        p = x_ptr + tl.program_id(0) + tl.arange(0, B)
        for i in range(M):
            if M > 3:
                tl.store(y_ptr, i * N)
            tl.store(y_ptr + 4 + tl.arange(0, B), tl.load(p))
            p += N
    """
    (kernel,) = find_kernels(Module(SourceFile("sample.py", kernel_text(body))))
    assert "+ tl.cast(i, tl.int64) * N" in port_kernel(kernel, Policy(Options(unaligned=True))).text


def test_a_product_from_a_loop_that_may_have_no_pass_is_not_trusted_to_fit_int32():
    body = """
        p = x_ptr + tl.program_id(0) + tl.arange(0, B)
        for i in range(M):
            for _ in range(M - 3):
                tl.store(y_ptr, i * N)
            tl.store(y_ptr + 4 + tl.arange(0, B), tl.load(p))
            p += N
    """
    (kernel,) = find_kernels(Module(SourceFile("sample.py", kernel_text(body))))
    assert "+ tl.cast(i, tl.int64) * N" in port_kernel(kernel, Policy(Options(unaligned=True))).text


@pytest.mark.parametrize("host", [False, True])
def test_rows_picked_from_memory_need_a_stride_that_bounds_them(host):
    body = """
        for i in range(M):
            row = tl.load(x_ptr + tl.load(y_ptr + i) * N + tl.arange(0, B))
            tl.store(y_ptr + 64 + tl.arange(0, B), row)
    """
    (kernel,) = find_kernels(Module(SourceFile("sample.py", kernel_text(body))))
    assert "_require(N >= 1" in port_kernel(kernel, Policy(Options(host=host))).text


def test_a_bound_on_a_multiple_must_be_an_integer():
    body = "at = tl.arange(0, B)\ntl.store(y_ptr + at, 1.0, mask=at * 3 < M)"
    requirements = attempt(kernel_text(body)).plan.accesses[0].requirements
    assert [found.value.symbol for found in requirements if found.need is Need.INTEGER] == ["M"]
