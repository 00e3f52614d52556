"""How ports read. That they compute the right thing is in test_ports_run."""

import ast

import pytest

from tests.convert.support import attempt, convert, kernel_text, port
from tests.support import CASES, run_python
from tileport.port.warnings import warnings_for
from tileport.source.layout import GENERATED, wrap, wrap_generated_lines

ROW = """
row = tl.program_id(0)
cols = tl.arange(0, B)
live = cols < N  # the last block is short
"""


def case_port(name, **options):
    text = (CASES / f"{name}.py").read_text().replace(f"def {name}_kernel", "def sample_kernel")
    return port(text, **options)


def test_one_descriptor_for_a_tensor_and_none_in_the_loop():
    head, loop = case_port("advance_in_branches").split("for step in")
    assert head.count("make_tensor_descriptor") == 2 and "make_tensor_descriptor" not in loop


def test_a_row_of_a_matrix_has_its_natural_rank():
    text = port(kernel_text(ROW + "tl.store(y_ptr + row * N + cols, tl.load(x_ptr + row * N + cols, live) + 1, live)"))
    assert "x_ptr, [tl.num_programs(0), N], [N, 1], [1, B]" in text
    assert "y_desc.store([row, 0], " in text  # N is a stride, so it is aligned, and there is no tail
    assert "live" not in text and "cols" not in text


def test_an_unobserved_wrap_around_becomes_a_plain_load():
    assert "% M" not in case_port("loop_carried_matmul").split('"""')[2]


def test_assume_aligned_trades_the_tail_for_a_check():
    text = kernel_text(ROW + "tl.store(y_ptr + cols, 1.0, live)")
    assert "_store_exact(" in port(text)
    trusting = attempt(text, assume_aligned=True).text
    assert "_store_exact" not in trusting and '_check_aligned("y_ptr", y_ptr, {"N": N' in trusting


@pytest.mark.parametrize(
    ("passes", "is_gated"), [("tl.cdiv(T, B)", False), ("tl.cdiv(T, B) - 1, -1, -1", False), ("N", True)]
)
def test_a_loop_over_a_length_shows_that_it_is_not_empty(passes, is_gated):
    body = f"""
    T, total = tl.load(y_ptr), tl.zeros([B, B], tl.float32)
    for i in range({passes}):
        x = tl.load(tl.make_block_ptr(x_ptr, (T, B), (B, 1), (i * B, 0), (B, B), (1, 0)), boundary_check=(0,))
        total += tl.dot(x, x)
    tl.store(y_ptr + 1, tl.sum(total))
    """
    assert ("if T > 0" in port(kernel_text(body))) == is_gated
    assert any("does not pipeline" in warning for warning in warnings_for(attempt(kernel_text(body)).plan)) == is_gated


def test_an_early_return_settles_the_start_of_a_loop_over_smaller_blocks():
    body = """
    i, T = tl.load(ids_ptr).to(tl.int32), tl.load(ids_ptr + 1).to(tl.int32)
    x_ptr += tl.load(ids_ptr + 2) * B
    total = tl.zeros([ROWS, B], tl.float32)
    for start in range(i * ROWS, T, B):
        x = tl.load(tl.make_block_ptr(x_ptr, (T, B), (B, 1), (start, 0), (B, B), (1, 0)), boundary_check=(0,))
        total = tl.dot(total, x)
    tl.store(tl.make_block_ptr(y_ptr, (T, B), (B, 1), (i * ROWS, 0), (ROWS, B), (1, 0)), total, boundary_check=(0,))
    """
    text = port(kernel_text(body, "x_ptr, y_ptr, ids_ptr, ROWS: tl.constexpr, B: tl.constexpr"))
    assert "i < 0" in text and "x = x_desc.load([start, 0])\n" in text


def test_sm_90_gets_no_gather():
    assert "desc.gather(" in case_port("embedding_row_gather")
    assert "desc.gather(" not in case_port("embedding_row_gather", arch="sm_90")


@pytest.mark.parametrize(
    ("body", "waits"),
    [
        ("tl.store(y_ptr + cols, 1.0)\ntl.store(x_ptr + cols, tl.load(y_ptr + cols))", True),
        ("tl.store(y_ptr + cols, 1.0)\ntl.store(x_ptr + cols, tl.load(y_ptr + B + cols))", False),
        ("tl.store(y_ptr + cols, 1.0)\ntl.debug_barrier()\ntl.store(y_ptr + B + cols, tl.load(x_ptr + cols))", True),
        ("for i in range(M):\n    tl.store(y_ptr + cols, tl.load(y_ptr + cols) + i)", True),
        ("for i in range(M):\n    tl.store(y_ptr + i * B + cols, tl.load(y_ptr + i * B + cols) + i)", False),
        ("for i in range(M):\n    tl.store(y_ptr + i * ld + cols, tl.load(y_ptr + i * ld + cols) + i)", True),
        ("for i in range(M):\n    tl.store(y_ptr + i * ld + cols, tl.load(x_ptr + cols) + i)", False),
    ],
)
def test_an_access_waits_for_a_store_that_it_may_overlap(body, waits):
    assert ("_finish_stores()" in port(kernel_text(ROW + body))) == waits


def test_comments_and_unused_names_of_the_users_stay():
    body = '''
    """First line.

    More detail.
    """
    unused = M * 2
    # Why the offsets are so.
    at = tl.arange(0, B)

    # Copy it.
    x = tl.load(
        x_ptr + at,  # the source
    )  # after
    tl.store(y_ptr + at, x)
    '''
    text = port(kernel_text(body))
    for kept in ("unused = M * 2", "# More detail.", "# Copy it.", "# the source", "# after"):
        assert kept in text
    assert text.split("\n")[1] == '    """Tensor-descriptor conversion of sample_kernel."""'


@pytest.mark.parametrize(
    ("imports", "jit", "tl"),
    [
        ("import triton as tr\nimport triton.language as L", "tr.jit", "L."),
        ("from triton import jit, language", "jit", "language."),
        ("import triton", "triton.jit", "triton.language."),
        (
            "from triton import jit as compiled\nfrom triton.language import arange, load, store, constexpr",
            "compiled",
            "",
        ),
        ("import triton\nfrom triton.language import *", "triton.jit", ""),
        ("import triton\nimport triton.language\nlang = triton.language", "triton.jit", "lang."),
    ],
)
def test_aliases_and_clashing_names(tmp_path, imports, jit, tl):
    source = tmp_path / "aliased.py"
    source.write_text(
        f"{imports}\n_store_exact = {tl}constexpr(3)\n\n@{jit}\ndef add(x_ptr, n, B: {tl}constexpr):\n"
        f"    tl = {tl}arange(0, B)\n    x_desc = {tl}load(x_ptr + tl, tl < n)\n"
        f"    {tl}store(x_ptr + tl, x_desc + tl + _store_exact, tl < n)\n"
    )
    convert(source, tmp_path / "ported.py")
    script = (
        "import torch, ported; from tileport.runtime.model import hardware_model; x = torch.ones(8)\n"
        "with hardware_model(): ported._add_kernel_td[(1,)](x, 5, B=8)\nprint(x.int().tolist())"
    )
    done = run_python("-c", script, cwd=tmp_path, env={"TRITON_INTERPRET": "1"})
    assert done.stdout.strip() == "[4, 5, 6, 7, 8, 1, 1, 1]", done.stderr


def test_what_the_kernel_uses_comes_along_and_nothing_else():
    before = """
    import os
    import numpy
    SIZES = [16]
    SIZES.append(32)
    UNUSED = numpy.ones(3)
    try:
        from triton.language.extra.libdevice import tanh
    except ImportError:
        from triton.language.math import tanh
    def configs():
        return [triton.Config({"B": size}) for size in SIZES]
    @triton.jit
    def squash(x):
        return tanh(x)
    @triton.autotune(configs(), key=["N", "GONE"])"""
    text = attempt(kernel_text("tl.store(y_ptr, squash(tl.load(x_ptr)))", before=before)).text
    for needed in ("SIZES.append(32)", "except ImportError:", "def configs():", "def squash(x):", 'key=["N"])'):
        assert needed in text
    assert "numpy" not in text and "import os" not in text and "tileport" not in text


def test_helpers_from_other_modules(tmp_path):
    package = tmp_path / "library"
    package.mkdir()
    (package / "__init__.py").write_text("")
    (package / "rows.py").write_text(
        "import triton\nimport triton.language as tl\nFILL = tl.constexpr(2.0)\n\n"
        "@triton.jit\ndef twice(x):\n    return 2 * x\n\n"
        "@triton.jit\ndef read(ptrs, live):\n    return twice(tl.load(ptrs, live, FILL))\n"
    )
    body = "at = tl.arange(0, B)\ntl.store(y_ptr + at, read(x_ptr + at, at < N))"
    (package / "kernel.py").write_text(kernel_text(body, "x_ptr, y_ptr, N, B: tl.constexpr", "from .rows import read"))
    convert(package / "kernel.py", tmp_path / "ported.py")
    script = (
        "import torch, ported; y = torch.zeros(4)\n"
        "ported._sample_kernel_td[(1,)](torch.ones(4), y, 3, B=4); print(y.tolist())"
    )
    done = run_python("-c", script, cwd=tmp_path, env={"TRITON_INTERPRET": "1"})
    assert done.stdout.strip() == "[2.0, 2.0, 2.0, 4.0]", done.stderr


@pytest.mark.parametrize("target", ["x =", "x +=", "x = y =", "x = y=", "x, y = 1,"])
def test_a_long_conditional_keeps_its_meaning_when_wrapped(target):
    line = f"{target} {'a' * 50}.load([i, j]) if FLAG and n != 2 else {'b' * 50}.load([i if k else 0, j])"
    lines = wrap(line)
    assert ast.dump(ast.parse("\n".join(lines))) == ast.dump(ast.parse(line))
    assert (lines[-1] == ")") == (not target.startswith("x = y"))


def test_a_line_that_only_looks_like_a_statement_keeps_its_meaning():
    line = f"mask = {'a' * 60} + {'b' * 60}"
    assert line in wrap_generated_lines(f"def f():\n    g(\n        {GENERATED}{line}\n        * 2)", "    ")


def test_a_block_of_nothing_but_redundant_wheres_keeps_a_statement():
    loads = "".join(f"{name} = tl.load(x_ptr + cols, live, 0.0).to(tl.float32)\n" for name in "vw")
    wheres = "".join(f"    {name} = tl.where(live, {name}, 0.0)\n" for name in "vw")
    assert port(kernel_text(f"{ROW}{loads}if M > 0:\n{wheres}tl.store(y_ptr + cols, v + w)")).count("tl.where") == 1
