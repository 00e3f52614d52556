import ast
import json
import shutil
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

from tests.migrate.programs import random_module
from tests.migrate.support import HEADER, LIBRARY, kernel, migrate, report, write
from tests.support import environment, run_tileport

DATA = LIBRARY.parent
HANDED = DATA / "handed", DATA / "drive_handed.py", 8


def rewritten(tmp_path, body, *options, **signature):
    path = write(tmp_path / "k.py", kernel(body, **signature))
    assert migrate(path, *options).exit_code == 0
    return textwrap.dedent(path.read_text().partition("def kernel")[2].partition("):\n")[2]).strip()


@pytest.mark.parametrize(
    ("package", "driver", "count"),
    [(LIBRARY / "tiles", LIBRARY / "drive.py", 13), (DATA / "edges", DATA / "drive_edges.py", 9), HANDED],
    ids=["tiles", "edges", "handed"],
)
def test_hard_kernels_give_the_same_bits_on_triton_39_and_compile_there(package, driver, count, tmp_path):
    assert_same_bits(package, driver, count, "triton39", tmp_path)


def test_what_helpers_are_handed_also_compiles_on_triton_36(tmp_path):
    assert_same_bits(*HANDED, "triton36", tmp_path)


def assert_same_bits(package, driver, count, triton, tmp_path):
    port = shutil.copytree(package, tmp_path / package.name)
    assert migrate(port).exit_code == 0
    python = environment(triton) / "bin" / "python"
    arguments = (package, port, "--port-python", python, "--jobs", "1", "--json")
    result = run_tileport("verify", *arguments, "--", sys.executable, driver)
    kernels, unreached = (json.loads(result.stdout)[key] for key in ("kernels", "unreached"))
    assert unreached == []
    verdicts = [(k["verdict"], k["bit_for_bit"], k["compiled_for"]) for k in kernels]
    assert verdicts == [("equal", True, ["sm_90"])] * count
    assert migrate(port, "--check").exit_code == 0


def test_vectors_and_masks_are_shared_and_named_in_the_kernels_style(tmp_path):
    body = """
        i_t = tl.program_id(0)
        for i_k in range(tl.cdiv(K, BK)):
            p_q = tl.make_block_ptr(q, (T, K), (H*K, 1), (i_t * BT, i_k * BK), (BT, BK), (1, 0))
            p_k = tl.make_block_ptr(k, (K, T), (1, H*K), (i_k * BK, i_t * BT), (BK, BT), (0, 1))
            b_q = tl.load(p_q, boundary_check=(0, 1))  # [BT, BK]
            tl.store(p_k, tl.exp(b_q.T).to(p_k.dtype.element_ty), boundary_check=(1,))
        p_g = tl.make_block_ptr(q, (T,), (H,), (i_t * BT,), (BT,), (0,))
        b_g = tl.load(p_g, boundary_check=(0,), padding_option="nan")
    """
    parameters = "q, k, T, H, K, BT: tl.constexpr, BK: tl.constexpr"
    assert rewritten(tmp_path, body, "--assume-no-bools", parameters=parameters) == textwrap.dedent("""\
        i_t = tl.program_id(0)
        o_t = i_t * BT + tl.arange(0, BT).to(tl.int64)
        m_t = o_t < T
        for i_k in range(tl.cdiv(K, BK)):
            o_k = i_k * BK + tl.arange(0, BK).to(tl.int64)
            m_k = o_k < K
            p_q = q + (o_t[:, None] * (H*K) + o_k[None, :])
            p_k = k + (o_k[:, None] + o_t[None, :] * (H*K))
            b_q = tl.load(p_q, mask=m_t[:, None] & m_k[None, :], other=0.0)  # [BT, BK]
            tl.store(p_k, tl.exp(b_q.T).to(p_k.dtype.element_ty), mask=m_t[None, :])
        p_g = q + o_t * H
        b_g = tl.load(p_g, mask=m_t, other=float("nan"))""")


def test_pointers_that_advance_together_share_an_offset(tmp_path):
    body = """
        source = tl.make_block_ptr(x, (N,), (1,), (0,), (BLOCK_N,), (0,))
        target = tl.make_block_ptr(y, (N,), (M,), (0,), (BLOCK_N,), (0,))
        for _ in range(0, N, BLOCK_N):
            tl.store(target, tl.load(source, boundary_check=(0,)), boundary_check=(0,))
            source = tl.advance(source, (BLOCK_N,))
            target = target.advance((BLOCK_N,))  # the next tile
    """
    assert rewritten(tmp_path, body, parameters="x, y, M, N, BLOCK_N: tl.constexpr") == textwrap.dedent("""\
        source = x
        source_offset = tl.cast(0, tl.int64)
        target = y
        for _ in range(0, N, BLOCK_N):
            offs_n = source_offset + tl.arange(0, BLOCK_N)
            mask_n = offs_n < N
            tl.store(target + offs_n * M, tl.load(source + offs_n, mask=mask_n, other=0.0), mask=mask_n)
            source_offset += BLOCK_N
            # the next tile""")


def test_lanes_are_widened_before_their_sum_though_the_author_has_that_vector(tmp_path):
    body = """
        rows = tl.program_id(0) * B + tl.arange(0, B)
        inside = rows < M
        v = tl.load(tl.make_block_ptr(x, (M,), (N,), (tl.program_id(0) * B,), (B,), (0,)), boundary_check=(0,))
    """
    assert rewritten(tmp_path, body).splitlines()[2:] == [
        "offs_m = tl.program_id(0) * B + tl.arange(0, B).to(tl.int64)",
        "mask_m = offs_m < M",
        "v = tl.load(x + offs_m * N, mask=mask_m, other=0.0)",
    ]


@pytest.mark.parametrize(
    ("lines", "is_proved"),
    [
        ("i = tl.program_id(0) * B + 3", True),
        ("i = tl.program_id(0) % M", True),
        ("i = tl.maximum(M, 0)", True),
        ("i = 0\nfor _ in range(N):\n    i += B", True),
        ("i = M", False),
        ("i = tl.program_id(0) * M", False),
        ("i = tl.program_id(0) // M", False),
        ("i = tl.program_id(0) - 1", False),
        ("i = tl.load(y)", False),
        ("i = tl.minimum(M, 0)", False),
        ("i = tl.program_id(0).to(tl.int8)", False),
        ("i = 0\nfor j in range(4, N, -1):\n    i = j", False),
        ("i = 0\nfor j in range(4, N, M):\n    i = j", False),
        ("i = 0\nif M:\n    i = -1", False),
    ],
)
def test_the_lower_bound_stays_unless_it_is_proved(lines, is_proved, tmp_path):
    body = f"{lines}\np = tl.make_block_ptr(x, (N,), (1,), (i,), (B,), (0,))\nv = tl.load(p, boundary_check=(0,))"
    assert (">= 0" not in rewritten(tmp_path, body)) == is_proved


def test_a_vector_stays_inside_a_branch_where_its_size_may_be_none(tmp_path):
    arm = (
        "if M is not None:\n    v = tl.load(tl.make_block_ptr(x, (N,), (1,), (M,), (B,), (0,)), boundary_check=(0,))\n"
    )
    assert all(isinstance(statement, ast.If) for statement in ast.parse(rewritten(tmp_path, arm * 2)).body)


@pytest.mark.parametrize(
    ("imports", "make", "load", "language"),
    [
        ("import triton\nimport triton.language as lang", "lang.make_block_ptr", "lang.load", "lang"),
        ("import triton", "triton.language.make_block_ptr", "triton.language.load", "triton.language"),
        ("import triton\nfrom triton.language import load, make_block_ptr as mk", "mk", "load", "triton.language"),
    ],
)
def test_aliases(imports, make, load, language, tmp_path):
    body = f"p = {make}(x, (N,), (1,), (0,), (B,), (0,))\nv = {load}(p, boundary_check=(0,))"
    (path := tmp_path / "k.py").write_text(f"{imports}\n\n{kernel(body, parameters='x, N, B')}")
    assert migrate(path).exit_code == 0
    assert f"{language}.arange(0, B).to({language}.int64)" in path.read_text()
    assert "boundary_check" not in path.read_text()


MAKE = "p = tl.make_block_ptr(x, (N,), (1,), (0,), (B,), (0,))\n"


@pytest.mark.parametrize(
    ("use", "is_cast"),
    [
        ("w = v.to(tl.float32) + 1", False),
        ("w = v > 0", False),
        ("w = tl.dot(tl.trans(v), v) + v", False),
        ("w = v[:, None] + tl.zeros((B, B), tl.float32)", False),
        ("tl.store(y, v * tl.load(y))", False),
        ("tl.store(y, tl.where(v, v, 0))", False),
        ("w = tl.dot(tl.load(y).to(p.dtype.element_ty), y)", False),
        ("tl.store(p, tl.load(y).to(p.dtype.element_ty, 'rtz'))", False),
        ("tl.store(p, tl.exp(tl.load(y)).to(p.dtype.element_ty))", True),
        ("w = tl.exp(tl.load(y)).to(v.dtype)", True),
        ("w = v + tl.exp(tl.load(y)).to(y.dtype.element_ty)", True),
        ("w = v + v + exp(v)", True),
        ("w = v + v\nif B > 16:\n    w = tl.dot(v, v)", True),
        ("w = v + v", True),
        ("w = ~v", True),
        ("w = tl.exp(tl.zeros((B,), tl.float32) + (1 - v))", True),
        ("w = tl.dot(v * tl.load(y), y) + -v", True),
        ("w = v * 100 * B", True),
        ("w = tl.sum(v) - 1", True),
        ("w = v.to(tl.uint8, bitcast=True)", True),
        ("w = tl.load(y).to(v.dtype)", True),
        ("w = elsewhere(v)", True),
        ("w = 0\nfor _ in range(N):\n    w += v", True),
        ("tl.store(p, (tl.load(y) * 0.5).to(p.dtype.element_ty))", True),
    ],
)
def test_a_type_is_chosen_only_where_bools_would_show(use, is_cast, tmp_path):
    assert ("_storage_ty(" in rewritten(tmp_path, f"{MAKE}v = tl.load(p)\n{use}")) == is_cast


CAST = kernel(MAKE + "tl.store(p, tl.load(y).to(p.dtype.element_ty))")


def test_a_file_gets_the_storage_type_once_above_its_first_user(tmp_path):
    path = write(tmp_path / "k.py", "# about the kernel\n" + CAST)
    assert migrate(path).exit_code == 0
    assert "else element_ty\n\n\n# about the kernel\n" in path.read_text()
    path.write_text(f"{path.read_text()}\n\n{CAST.replace('kernel', 'later')}")
    assert migrate(path).exit_code == 0
    assert [path.read_text().count(f"{before}_storage_ty(") for before in ("def ", ".to(")] == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        f"from stand_ins import tl, triton\n{CAST}",
        f"{HEADER}_storage_ty = 1\n{CAST}",
        f"{HEADER}if True:\n{textwrap.indent(CAST, '    ')}",
    ],
    ids=["stand-in", "taken", "nested"],
)
def test_the_storage_type_is_written_out_where_no_function_can_be_added(text, tmp_path):
    (path := tmp_path / "k.py").write_text(text)
    assert migrate(path).exit_code == 0
    assert "tl.int8 if p.dtype.element_ty == tl.int1 else p.dtype.element_ty" in path.read_text()
    assert "constexpr_function" not in path.read_text()


@pytest.mark.parametrize(
    ("offset", "is_cast"),
    [("M * B", False), ("tl.load(y).to(tl.int32)", False), ("tl.load(y) - 1", True), ("M.to(tl.uint32) - 1", True)],
)
def test_an_offset_that_may_be_unsigned_is_read_as_signed(offset, is_cast, tmp_path):
    body = f"i = {offset}\n{MAKE.replace('(0,), (B', '(i,), (B')}v = tl.load(p)"
    assert ("tl.cast(i, tl.int32) + " in rewritten(tmp_path, body)) == is_cast


def test_arithmetic_that_may_overflow_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr("tileport.ir.terms.cast", lambda term, *_, **__: term)
    path = write(tmp_path / "k.py", kernel(MAKE.replace("(1,)", "(M,)") + "v = tl.load(p)"))
    assert [diagnostic["code"] for diagnostic in report(path)["diagnostics"]] == ["TP208"]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (MAKE + "both = (p, p)\nv = tl.load(both[0])", "TP301"),
        (MAKE + "v = elsewhere(p)", "TP301"),
        (MAKE + "v = [tl.load(p) for _ in (0, 1)]", "TP301"),
        (MAKE + "size = p.type.element_ty.shape[0]", "TP301"),
        (MAKE + "same = p.dtype.element_ty == tl.float16", "TP301"),
        (MAKE + "v = tl.load(p, mask=M > 0)", "TP301"),
        (MAKE + "p = p.advance((B,))\nif B > 4:\n    p = y + tl.arange(0, B)\nv = tl.load(p)", "TP301"),
        (MAKE + "return p", "TP301"),
        (MAKE + "v = tl.load(y, boundary_check=(0,))", "TP302"),
        (MAKE + "v = tl.load(p, boundary_check=M)", "TP303"),
        (MAKE + "v = tl.load(p, boundary_check=(1,))", "TP303"),
        (MAKE + "v = tl.load(p, padding_option=M)", "TP303"),
        (MAKE + "v = tl.load(p.advance((tl.atomic_add(y, 1),)), boundary_check=(0,))", "TP303"),
        (MAKE + "p.advance((tl.atomic_add(y, 1),))", "TP303"),
        (MAKE + "tl.store(p.advance((tl.load(y),)), tl.atomic_add(y, 1), boundary_check=(0,))", "TP303"),
        ("tl.store(value=tl.load(y), pointer=" + MAKE[4:-1].replace("(x", "(x + tl.atomic_add(y, 1)") + ")", "TP303"),
        ("p = tl.make_block_ptr(x, *M)", "TP303"),
        ("p = tl.make_block_ptr(x, M, N, N, B, B)", "TP303"),
    ],
)
def test_a_kernel_is_rewritten_whole_or_not_at_all(body, code, tmp_path):
    refused = "@triton.autotune([], key=['GONE'])\n" + kernel(body, "refused")
    path = write(tmp_path / "k.py", refused, kernel(MAKE + "v = tl.load(p, boundary_check=(0,))"))
    assert {diagnostic["code"] for diagnostic in report(path, "--diff")["diagnostics"]} == {code}
    assert migrate(path).exit_code == 1
    assert path.read_text().startswith(HEADER + refused)
    assert "make_block_ptr" not in path.read_text().removeprefix(HEADER + refused)


def test_a_helper_stays_with_a_caller_in_another_file_that_is_refused(tmp_path):
    helper = kernel("return tl.load(p, boundary_check=(0,))", "fetch", "p")
    good = write(tmp_path / "good.py", helper, kernel(MAKE + "v = fetch(p)"))
    bad = write(tmp_path / "bad.py", "from good import fetch\n", kernel(MAKE + "v = fetch(p)\nboth = (p, p)"))
    before = good.read_text(), bad.read_text()
    assert migrate(tmp_path).exit_code == 1
    assert (good.read_text(), bad.read_text()) == before


def test_a_helper_outside_the_given_paths_is_not_touched(tmp_path):
    write(tmp_path / "shared.py", kernel("return tl.load(p, boundary_check=(0,))", "fetch", "p"))
    caller = write(tmp_path / "caller.py", "from shared import fetch\n", kernel(MAKE + "v = fetch(p)"))
    assert [diagnostic["code"] for diagnostic in report(caller)["diagnostics"]] == ["TP301"]
    assert migrate(tmp_path).exit_code == 0


def test_constants_reach_a_helper_in_another_file(tmp_path):
    helper = write(tmp_path / "shared.py", kernel("return tl.load(p.advance((1,)), boundary_check=(0,))", "fetch", "p"))
    make = "p = tl.make_block_ptr(x, (7 * 9,), (3,), (5,), (16,), (0,))\n"
    write(tmp_path / "caller.py", "from shared import fetch\n", kernel(make + "v = fetch(p)"))
    assert migrate(tmp_path).exit_code == 0
    assert all(text in helper.read_text() for text in ("5 + tl.arange(0, 16)", " < 7 * 9", " * 3"))


def test_a_pointer_that_may_be_none_is_handed_on_with_its_mask(tmp_path):
    helper = kernel("if p is not None:\n    v = tl.load(p, boundary_check=(0,))", "fetch", "p")
    path = write(tmp_path / "k.py", helper, kernel(f"p = None\nif B > 4:\n    {MAKE}fetch(p)"))
    assert migrate(path).exit_code == 0
    assert "    p = None\n    mask_p = None\n" in path.read_text()
    assert "fetch(p, mask_p)\n" in path.read_text()


def test_a_helper_that_needs_several_values_keeps_its_signature(tmp_path):
    path = shutil.copy(DATA / "handed" / "tuples.py", tmp_path / "k.py")
    assert migrate(path).exit_code == 0
    assert "def walk(first_block, second_block, third_block, steps, B: tl.constexpr):" in path.read_text()


@pytest.mark.parametrize("call", ["fetch(y)", "fetch(p if B > 4 else y)", "if B > 4:\n    p = y\nfetch(p)"])
def test_a_helper_that_may_load_through_plain_pointers_gets_no_offset_added(call, tmp_path):
    helper = kernel("return tl.load(p)", "fetch", "p")
    path = write(tmp_path / "k.py", helper, kernel(f"{MAKE}v = tl.load(p.advance((1,))) + fetch(p)\n{call}"))
    assert {diagnostic["code"] for diagnostic in report(path)["diagnostics"]} == {"TP301"}


def test_checked_axes_must_be_written_out_where_no_function_can_be_added(tmp_path):
    text = kernel(MAKE + "v = tl.load(p, boundary_check=B)")
    path = write(tmp_path / "k.py", "if True:\n" + textwrap.indent(text, "    "))
    assert [diagnostic["code"] for diagnostic in report(path)["diagnostics"]] == ["TP303"]


def test_no_finding_of_ruff_is_added(tmp_path):
    for package in (DATA / "edges", DATA / "handed"):
        shutil.copytree(package, tmp_path / package.name)
    for seed in range(40):
        (tmp_path / f"random_{seed}.py").write_text(random_module(seed))
    before = ruff_findings(tmp_path)
    assert migrate(tmp_path).exit_code == 0
    assert ruff_findings(tmp_path) - before == {}


def ruff_findings(folder):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--output-format", "json", folder]
    findings = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return Counter((finding["filename"], finding["code"], finding["message"]) for finding in findings)


def test_only_what_the_rewrite_left_unused_goes_and_effects_stay(tmp_path):
    body = """
        spare, order, size = 1, (0,), tl.load(y)
        end = tl.load(y, volatile=True) + N
        count = tl.atomic_add(y, 1)
        x = tl.make_block_ptr(x, (size + end + count,), (1,), (0,), (B,), order)
        x.advance((0,))
        tl.store(x, 1.0)
    """
    assert rewritten(tmp_path, body) == textwrap.dedent("""\
        spare = 1
        _end = tl.load(y, volatile=True) + N
        _count = tl.atomic_add(y, 1)
        offs_b = tl.arange(0, B).to(tl.int64)
        x = x + offs_b
        tl.store(x, 1.0)""")


def test_text_outside_the_rewritten_statements_stays(tmp_path):
    untouched = 'a=1 ;b = ( 2,\n  3 )   # odd   \n\n\n\nif M :  tl.static_print( """\n\n# x""" )\n'
    before, _, after = rewritten(tmp_path, f"{untouched}{MAKE}{untouched}").partition("offs_n = ")
    assert before == untouched and after.endswith(f"p = x + offs_n\n{untouched.rstrip()}")
