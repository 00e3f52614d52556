"""What fuse refuses, what it leaves alone, and how it answers."""

import ast
import json
import textwrap

import pytest
import torch

from tests.ascend.compiling import compiler
from tests.fuse.calls import assert_same, outcome
from tests.fuse.support import DATA, SGLANG_KERNEL, fused, imported, npu, sglang_file, tileport
from tests.ops.interpreting import interpreted
from tests.support import run_python

KERNEL = """\
import triton
import triton.language as tl
{above}

@triton.jit
def kernel(state, x, y, n, K: tl.constexpr):
    t = tl.arange(0, 8)
{before}
    old = tl.load({old})
    new = tl.load({new})
{between}
    tl.store(y + tl.program_id(0) * 8 + t, {join})
{after}

def run(state, x, y, n):
    kernel[(4,)](state, x, {y}, n, 3)
"""
PARTS = {
    **dict.fromkeys(("above", "before", "between", "after"), ""),
    "old": "state + t, mask=t < K, other=0.0",
    "new": "x + t - K, mask=t >= K, other=0.0",
    "join": "old + new",
    "y": "y",
}
LONG = "# enough lines for the end of the body to become a helper\n" * 16
AT_M_LESS_N = {"old": "state + t, mask=t < m - n, other=0.0", "new": "x + t - (m - n), mask=t >= m - n, other=0.0"}


def written(folder, **parts):
    parts = {
        name: textwrap.indent(text, "    " * (name in ("before", "between", "after"))) for name, text in parts.items()
    }
    source = folder / "source.py"
    source.write_text(KERNEL.format(**PARTS | parts))
    return source, folder / "out.py"


@pytest.mark.parametrize(
    ("parts", "code", "reason"),
    [
        ({"new": "x + t, mask=t < n"}, "TP521", "no two loads"),
        ({"join": "old * new"}, "TP521", "not joined directly"),
        ({"old": "state + t, mask=t <= K"}, "TP522", "overlap by 1"),
        ({"old": "state + t, mask=t < K - 2"}, "TP522", "gap of 2"),
        ({"old": "state + t, mask=t < K - 1", "join": "tl.where(t < K, old, new)"}, "TP522", "gap of 1"),
        ({"old": "state + t, mask=t < n"}, "TP522", "ends exactly"),
        ({"old": "state + t, mask=t < K, other=1.0"}, "TP522", "other than zero"),
        ({"old": "state + (t + n) % K, mask=t < K"}, "TP522", "one stride"),
        ({"old": "state + t * t, mask=t < K"}, "TP522", "one stride"),
        ({"old": "state + K - t, mask=t < K"}, "TP522", "backwards"),
        ({"old": "state + t, mask=(t < K) & (t != n)"}, "TP522", "not a range"),
        ({"join": "tl.where((t < K) & (n > 0), old, new)", "new": "x + t - K"}, "TP522", "more than the column"),
        ({"join": "old.to(tl.float16, fp_downcast_rounding='rtz') + new"}, "TP522", "one cast"),
        (
            {"between": "tl.store(state + t, 0.0)\nnew = tl.load(x + tl.load(y).to(tl.int32) + t - K, mask=t >= K)"},
            "TP523",
            "before a store",
        ),
        ({"after": "tl.atomic_add(y + t - K, old, mask=t >= K)"}, "TP525", "not a plain store"),
        ({"after": "tl.store(y + t, tl.load(y + t - 1, mask=t > 0, other=1.0))"}, "TP525", "other than zero"),
        ({"before": "while tl.load(y, volatile=True) == 0:\n    pass"}, "TP524", "may wait"),
        ({"before": "if n > 0:\n    if n > 4:\n        return\n    tl.store(y, 1.0)"}, "TP524", "nested return"),
        ({"before": "if n > 0:\n    return\nelse:\n    z = n\ntl.store(y, z)"}, "TP524", "only in the arm"),
        (
            {"above": "@triton.jit\ndef me():\n    return tl.program_id(0)", "after": "tl.store(y, me())"},
            "TP524",
            "helper",
        ),
        ({"above": "from cache import launcher\n@launcher"}, "TP524", "decorator"),
    ],
)
def test_refusal(tmp_path, parts, code, reason):
    source, out = written(tmp_path, **parts)
    done = tileport("fuse", source, "--out", out, "--json")
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["fused"], answer["written"], out.exists()) == (1, False, [], False)
    (diagnostic,) = answer["diagnostics"]
    assert diagnostic["code"] == code and reason in diagnostic["message"] and diagnostic["file"] == str(source)


@pytest.mark.parametrize(
    "parts",
    [
        {"before": "x += tl.program_id(0)\nn += 1\nstate = state + n"},
        {"before": "if tl.program_id(0) >= n: return\ny += tl.num_programs(0)"},
        {"before": "if tl.program_id(0) == 1:\n    tl.store(y + 40, 5.0)\n    return"},
        {"before": "if n > 1 and K > 1 and tl.program_id(0) < 1:\n    return\nt = t.to(tl.int64)"},
        {"before": "if K > 1:\n    if tl.program_id(0) == 2:\n        return\n    n = n + 1\nx += n"},
        {"after": "if n > 0:\n    return"},
        {"after": "return\ntl.store(y, 1.0)"},
        {"before": "joined = n; tile = n + 1; grid_0 = 2", "join": "old + new + joined + tile + grid_0"},
        {"before": "if tl.program_id(0) > 0:\n    return", "between": "tl.store(state + t, new, mask=t < K)"},
        {"above": "extension = _window = None"},
        {
            "before": "if K > 1:\n    if K < 9:\n        z = n + 1\nif n < 0:\n    return",
            "after": LONG + "if K > 1:\n    tl.store(y + 40, z)",
        },
        {"before": "if K > 9:\n    z = n\nn += 1", "after": LONG + "if K > 9:\n    tl.store(y + 40, z)\nreturn"},
        {
            "before": "z = 0\nfor j in range(n):\n    z += j\n    w = z",
            "after": LONG + "tl.store(y + 40, z + tl.num_programs(0))",
        },
        {
            "before": "m = n\nif n > 1:\n    m = n + tl.program_id(0)\n    n = m - 2\nelse:\n    n = m - 2",
            **AT_M_LESS_N,
        },
        {
            "before": "m = n\nif tl.program_id(0) > 1:\n    m = n + 5\n    n = m - 2\nelse:\n    n = m - 1",
            **AT_M_LESS_N,
        },
        {
            "old": "state + t, mask=t < 3 * tl.program_id(0)",
            "new": "x + t - 3 * tl.program_id(0), (t >= 3 * tl.program_id(0)) & (t < K + 1)",
        },
    ],
    ids=str,
)
@interpreted
def test_control_flow_and_names(tmp_path, parts):
    source, out = written(tmp_path, **parts)
    assert tileport("fuse", source, "--out", out).exit_code == 0
    call = {"state": torch.randn(16), "x": torch.randn(16), "y": torch.zeros(48), "n": 3}
    with npu(2):
        assert_same(outcome(imported(out).run, call), outcome(imported(source).run, call))


@pytest.mark.parametrize(
    ("y", "is_sliced"),
    [
        *((y, True) for y in ("y", "x.new_zeros(48)", "triton.cast(y, x.dtype)")),
        *(
            (y, False)
            for y in ("x", "x[1:].T", "x.view_as(y)", "y if y is not None else x", "triton.reinterpret(x, n)")
        ),
    ],
)
def test_a_load_is_not_moved_across_a_store_to_the_same_argument(tmp_path, y, is_sliced):
    source, out = written(tmp_path, y=y, after="tl.store(y + 40, tl.load(x + 1))")
    assert tileport("fuse", source, "--out", out).exit_code == 0
    assert ("_column(" in out.read_text()) == is_sliced


def test_the_end_of_a_long_body_keeps_its_lines_and_what_the_kernel_states_stays_in_it(tmp_path):
    before = "if n < 0:\n    return\n# tileport: repeats=serial\nn += 1"
    kernel, helper = (
        fused(written(tmp_path, before=before, after=LONG + "x += 1")[0]).read_text().split("def _kernel_tile")
    )
    assert "repeats=serial" in kernel and textwrap.indent(LONG, "    ") in helper


def test_a_seam_that_both_arms_leave_alone_needs_no_room_to_move(tmp_path):
    before = "m, z = n + K, n\nif K > 1:\n    z = tl.program_id(0)\n    m = z + K\nn = z"
    assert "_zeroed(8, " in fused(written(tmp_path, before=before, **AT_M_LESS_N)[0]).read_text()


def test_a_replaced_load_goes_though_the_author_left_a_dead_one_like_it(tmp_path):
    assert "t - K" not in fused(written(tmp_path, after=f"new = tl.load({PARTS['new']})")[0]).read_text()


@interpreted
def test_integers_of_two_widths(tmp_path):
    source, out = written(tmp_path)
    call = {"state": torch.arange(16) << 40, "x": -torch.arange(16).int(), "y": torch.zeros(48).long(), "n": 3}
    assert tileport("fuse", source, "--out", out).exit_code == 0
    with npu(2):
        assert_same(outcome(imported(out).run, call), outcome(imported(source).run, call))


def test_early_returns_compile_on_the_oldest_triton_ascend(tmp_path):
    before = "if tl.load(state):\n    return\nif n == 1:\n    old = n\n    tl.store(y, old)\n    return"
    types = dict.fromkeys(("state", "x", "y"), "*i32") | dict.fromkeys(("n", "grid_0", "grid_1", "grid_2"), "i32")
    linalg, _ = compiler().lower(fused(written(tmp_path, before=before)[0]), "kernel", types, {"K": 3})
    assert "tensor.insert_slice" in linalg


def test_sglang_follows_the_rules_and_changes_nothing_else():
    before, after = sglang_file().read_text(), fused(sglang_file(), SGLANG_KERNEL).read_text()
    old, new = ({getattr(s, "name", None): ast.unparse(s) for s in ast.parse(text).body} for text in (before, after))
    assert {name for name in old if old[name] != new[name]} == {SGLANG_KERNEL, "causal_conv1d_update"}
    assert (
        new["causal_conv1d_update"].replace(f"_OnVectorCores({SGLANG_KERNEL})", SGLANG_KERNEL)
        == old["causal_conv1d_update"]
    )
    kernel = new[SGLANG_KERNEL] + new["_causal_conv1d_update_tile"]
    assert (
        "VAL" not in kernel.replace("_INTERVAL", "") and "col2 = _column" in kernel and "matrix_x = _column" in kernel
    )
    assert (
        "extension.insert_slice" in after and "tl.insert_slice" not in after and "# tileport: repeats=unique" in after
    )
    assert after.startswith(before[:300])


@interpreted
def test_a_projects_own_autotuner_a_loop_over_cores_and_a_block_pointer_before_its_start(tmp_path):
    above = "def tuned(**options):\n    return triton.autotune(**options)\n@tuned(configs=[triton.Config({})], key=[])"
    shifted = "tl.load(tl.make_block_ptr(x, (n,), (1,), (-2,), (8,), (0,)), boundary_check=(0,), padding_option='zero')"
    source, out = written(tmp_path, above=above, join=f"old + new + {shifted}")
    assert tileport("fuse", source, "--out", out).exit_code == 0
    assert "make_block_ptr" not in out.read_text()
    looping = tmp_path / "looping.py"
    store = "for row in range(tl.program_id(0), n, tl.num_programs(0)):\n        tl.store(y + row * 8"
    looping.write_text(KERNEL.format(**PARTS).replace("tl.store(y + tl.program_id(0) * 8", store))
    assert "_OnVectorCores" not in fused(looping).read_text() and "repeats=unique" in fused(looping).read_text()
    call = {"state": torch.randn(16), "x": torch.randn(16), "y": torch.zeros(48), "n": 5}
    with npu(2):
        for original, port in ((source, out), (looping, fused(looping))):
            assert_same(outcome(imported(port).run, call), outcome(imported(original).run, call))


def test_a_stated_policy_is_kept(tmp_path):
    source, out = written(tmp_path, before="# tileport: repeats=serial")
    assert "repeats=unique" not in tileport("fuse", source, "--out", out).output + out.read_text()
    source, out = written(tmp_path)
    assert "repeats=unique" in tileport("fuse", source, "--out", out).output


def test_line_endings_tabs_and_encoding_are_kept(tmp_path):
    source, out = written(tmp_path, above="# caf\xe9", before="if n < 0:\n    return")
    text = "# coding: latin-1\n" + source.read_text().replace("    ", "\t")
    source.write_bytes(text.replace("\n", "\r\n").encode("latin-1"))
    for _ in range(2):  # the second run must know its own file
        assert tileport("fuse", source, "--out", out).exit_code == 0
    data = out.read_bytes()
    assert b"caf\xe9\r\n" in data and b"\n" not in data.replace(b"\r\n", b"") and b"\r\n\t\tif n >= 0:" in data
    compile(data, "out.py", "exec")


def test_bad_input(tmp_path):
    source, out = written(tmp_path)
    (tmp_path / "broken.py").write_text("def (")
    (tmp_path / "empty.py").write_text("")
    out.write_text("mine")
    for arguments, message in [
        ((tmp_path / "absent.py", "--out", out), "cannot read"),
        ((tmp_path, "--out", out), "not a regular file"),
        ((tmp_path / "broken.py", "--out", out), "syntax error"),
        ((tmp_path / "empty.py", "--out", out), "no @triton.jit kernel"),
        ((source, "--kernel", "other", "--out", out), "no kernel is named other"),
        ((source, "--out", source), "the source itself"),
        ((source, "--out", out), "--force"),
        ((source, "--out", tmp_path / "absent" / "out.py"), "cannot write"),
        ((source,), "--out"),
    ]:
        done = tileport("fuse", *arguments)
        assert done.exit_code == 2 and message in done.output, done.output
    assert out.read_text() == "mine"
    assert tileport("fuse", source, "--out", out, "--force").exit_code == 0
    assert "TP521" in tileport("fuse", out, "--out", tmp_path / "again.py").output


def test_needs_neither_torch_nor_triton(tmp_path):
    code = (
        "import sys; sys.modules.update(torch=None, triton=None)\n"
        "from tileport.cli import main\n"
        "main(['fuse', *sys.argv[1:]], standalone_mode=False); main(['check', '--target', 'ascend', sys.argv[3]])"
    )
    done = run_python("-c", code, DATA / "by_column.py", "--out", tmp_path / "out.py")
    assert done.returncode == 0 and "0 findings" in done.stdout, done.stdout + done.stderr
