"""What the kernels in tests/convert/data/regressions.py must look like once ported. Other tests run them."""

import ast

import pytest

from tests.convert.support import DATA, attempt, kernel_text
from tileport.descriptors.plan.model import Form, Options
from tileport.descriptors.plan.pipelining import may_be_pipelined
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


@pytest.mark.parametrize(("test", "guards"), [("(M > 1) & (B > 4)", 1), ("M > 1 and B > 4", 2)])
def test_a_block_is_checked_wherever_triton_compiles_it(test, guards):
    body = f"if {test}:\n    tl.store(y_ptr + tl.arange(0, B), 1.0)"
    requirements = attempt(kernel_text(body)).plan.accesses[0].requirements
    (block,) = (found for found in requirements if found.need is Need.BLOCK_BYTES)
    assert len(block.guards) == guards


def test_an_index_in_a_pipelined_loop_is_loaded_in_a_branch():
    body = """
        for i in tl.range(M, num_stages=2):
            row = tl.load(x_ptr + tl.load(y_ptr + i) * N + tl.arange(0, B))
            tl.store(y_ptr + 64 + tl.arange(0, B), row + tl.load(x_ptr + i))
    """
    (kernel,) = find_kernels(Module(SourceFile("sample.py", kernel_text(body))))
    text = port_kernel(kernel, Policy(Options(host=True))).text
    assert "_load_index_in(y_desc" in text and "_load_scalar_in(x_desc" in text


@pytest.mark.parametrize(("passes", "is_pipelined"), [("B // 16", True), ("N", False)])
def test_a_loop_is_pipelined_if_the_one_around_its_dot_may_vanish(passes, is_pipelined):
    body = f"""
        for i in range(M):
            x = tl.load(x_ptr + i * ld + tl.arange(0, B)[:, None] * N + tl.arange(0, B))
            for _ in range({passes}):
                x = tl.dot(x, x)
            tl.store(y_ptr, tl.sum(x))
    """
    trace = attempt(kernel_text(body)).trace
    assert may_be_pipelined(trace, trace.accesses[0].point) == is_pipelined


def test_a_block_offset_from_memory_must_not_be_unsigned():
    body = """
        block = tl.make_block_ptr(x_ptr, (M, N), (N, 1), (0, tl.program_id(0) - tl.load(y_ptr)), (B, B), (1, 0))
        tl.store(y_ptr + 4, tl.sum(tl.load(block, boundary_check=(0, 1))))
    """
    requirements = attempt(kernel_text(body)).plan.accesses[1].requirements
    assert any(found.need is Need.HOLDS_INDICES and found.element == "y_ptr" for found in requirements)


@pytest.mark.parametrize("pointer", ["x_ptr + tl.minimum(N - 9, LIMIT) * B", "x_ptr - LIMIT + LIMIT"])
def test_a_constexpr_beside_a_negative_number_must_not_be_a_uint32(pointer):
    body = f"tl.store(y_ptr + tl.arange(0, B), tl.load({pointer} + tl.arange(0, B)))"
    text = kernel_text(body).replace("B: tl.constexpr", "B: tl.constexpr, LIMIT: tl.constexpr")
    needed = [found for found in attempt(text).plan.accesses[0].requirements if found.unless]
    assert [(str(one.value), one.bound.constant, one.unless.bound.constant) for one in needed] == [
        ("LIMIT", 2**31, 2**32)
    ]


def test_a_bound_on_a_multiple_must_be_an_integer():
    body = "at = tl.arange(0, B)\ntl.store(y_ptr + at, 1.0, mask=at * 3 < M)"
    requirements = attempt(kernel_text(body)).plan.accesses[0].requirements
    assert [found.value.symbol for found in requirements if found.need is Need.INTEGER] == ["M"]


@pytest.mark.parametrize("step", ["N", "B"])
def test_an_index_from_memory_must_not_wrap_around_as_a_uint32(step):
    body = f"tl.store(y_ptr + 4, tl.sum(tl.load(x_ptr + tl.load(y_ptr) * {step} + tl.arange(0, B))))"
    requirements = attempt(kernel_text(body)).plan.accesses[1].requirements
    assert any(found.need is Need.HOLDS_INDICES and found.element == "y_ptr" for found in requirements)


def test_the_launch_check_adds_nothing_to_a_tensor():
    body = "p = x_ptr if B > 4 else y_ptr + N\ntl.store(y_ptr, tl.sum(tl.load(p + tl.arange(0, B) // 3)))"
    (kernel,) = find_kernels(Module(SourceFile("sample.py", kernel_text(body))))
    check = port_kernel(kernel, Policy(Options())).text.partition("\ndef _check_")[2]
    assert "_span(y_ptr) // (16 // y_ptr.dtype.itemsize)" in check and "y_ptr + N" not in check
