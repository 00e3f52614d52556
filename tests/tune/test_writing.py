"""What tune adds to a port, and that the result compiles, runs and passes the other commands."""

import ast
import json
import re
import textwrap
from types import SimpleNamespace

import pytest

from tests.convert.support import kernel_text
from tests.support import ROOT, run_tileport
from tests.tune.support import MATMUL
from tileport.backends.chips import ARCHITECTURES
from tileport.descriptors.plan.model import Options
from tileport.harness.recording import RecordedLaunch
from tileport.harness.timing.originals import find_originals
from tileport.harness.timing.runs import Card, LaunchOptions
from tileport.port.policy import Placement
from tileport.source.files import SourceFile
from tileport.source.kernels import find_kernels
from tileport.source.modules import Module
from tileport.tune.groups import group_launches
from tileport.tune.in_place.rewriting import Edit, merged, recorded_layouts, rewritten
from tileport.tune.launch_options import Dtype, with_launch_options
from tileport.tune.space import Design
from tileport.tune.warp_specialization import warp_specialized
from tileport.tune.writing import Writer

OPTIONS = Options(ARCHITECTURES["sm_90"])


def module_of(text):
    return Module(SourceFile("port.py", textwrap.dedent(text)))


def writer_of(name):
    return Writer(find_originals(ROOT / "kernels" / name, [])[0][0].kernel.function, OPTIONS)


def test_options_reach_only_the_launches_that_match():
    port = module_of("""\
        import triton

        @triton.outer
        @triton.jit
        def kernel(x_ptr, n, BLOCK, MODE):
            pass
        """)
    cases = [({"x_ptr": Dtype("half"), "BLOCK": 64, "MODE": 'a"\n'}, {"num_warps": 8})]
    text = with_launch_options(port, "kernel", cases)
    assert (
        text.startswith("import torch\nimport triton\n")
        and "@triton.outer\n@lambda kernel: _set_launch_options(" in text
    )

    class Jitted:
        def __init__(self, _function):
            self.arg_names = ["x_ptr", "n", "BLOCK", "MODE"]

        def run(self, *_, **kwargs):
            return kwargs["num_warps"]

    scope = {"torch": SimpleNamespace(half="half"), "triton": SimpleNamespace(jit=Jitted, outer=lambda kernel: kernel)}
    exec(text.removeprefix("import torch\nimport triton\n"), scope)
    run, half, single = scope["kernel"].run, SimpleNamespace(dtype="half"), SimpleNamespace(dtype="single")
    assert run(half, 5, 64, 'a"\n', num_warps=2) == run(x_ptr=half, n=9, MODE='a"\n', BLOCK=64, num_warps=2) == 8
    assert run(half, 5, 128, 'a"\n', num_warps=2) == run(single, 5, 64, 'a"\n', num_warps=2) == 2


def test_launches_are_grouped_by_constants_and_dtypes_and_not_by_sizes():
    def task(dtype, size, block):
        tensor = {"type": "tensor", "dtype": dtype}
        arguments = {"x_ptr": tensor, "out_ptr": tensor, "d": size, "BLOCK": block}
        return SimpleNamespace(launch=RecordedLaunch("", "", kwargs=arguments))

    tasks = [task("torch.half", 8, 64), task("torch.half", 9, 64), task("torch.half", 8, 32), task("torch.int8", 8, 64)]
    kernel = writer_of("silu_and_mul").kernel
    assert [(group.when, len(group.tasks)) for group in group_launches(kernel, tasks)] == [
        ({"x_ptr": Dtype("half"), "BLOCK": 64}, 2),
        ({"x_ptr": Dtype("half"), "BLOCK": 32}, 1),
        ({"x_ptr": Dtype("int8"), "BLOCK": 64}, 1),
    ]
    assert group_launches(kernel, [task("torch.half; import os", 8, 64)])[0].when == {"BLOCK": 64}


@pytest.mark.parametrize(
    ("name", "options", "has_dot_loop", "awkward"),
    [
        ("rms_norm", {"num_warps"}, False, set()),
        ("softmax", {"num_warps", "num_stages"}, False, set()),
        ("prefill_attention", {"num_warps", "num_stages"}, True, {"cu_seqlens_ptr"}),
    ],
)
def test_the_space_follows_the_kernel(name, options, has_dot_loop, awkward):
    space = writer_of(name).space([LaunchOptions()], set(), is_strict=False)
    assert (space.free_options, space.has_dot_loop, space.awkward) == (options, has_dot_loop, awkward)
    assert space.outputs == {"out_ptr"}


SPECIALIZED = """\
    import triton
    import triton.language as lang

    @triton.jit
    def kernel(a, n, m=(1){switch}, a_desc=None):
        {body}
    """


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("for i in range((n)):\n lang.dot(a, a)", "for i in lang.range(n, {on}):\n lang.dot(a, a)"),
        (
            "for i in lang.range(\n0,\nnum_stages=2,  # two\n):\n for j in range(n):\n  lang.dot(a, a)",
            "for i in lang.range(0, num_stages=2, {on}):\n for j in range(n):\n  lang.dot(a, a)",
        ),
        (
            "if n <= 0:\n return  # empty\na += 1\nif (m\nor n): return\nfor i in range(n):\n lang.dot(a, a)",
            "if not n <= 0:\n a += 1\n if not (m or n):\n  for i in lang.range(n, {on}):\n   lang.dot(a, a)",
        ),
        ("for i in range(n):\n a += 1\nlang.dot(a, a)", None),
        ("for i in lang.static_range(n):\n lang.dot(a, a)", None),
    ],
)
def test_warp_specialisation_marks_the_outermost_loops_around_a_dot(before, after):
    def text(body, switch):
        return textwrap.dedent(SPECIALIZED).format(switch=switch, body=body.replace("\n", "\n    "))

    result = warp_specialized(module_of(text(before, "")), "kernel", "m", is_on=False)
    if after is None:
        assert result is None
    else:
        wanted = text(after.format(on="warp_specialize=WARP_SPECIALIZE"), ", WARP_SPECIALIZE: lang.constexpr = False")
        assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(wanted))


def test_a_finished_port_verifies_and_passes_check(tmp_path):
    placements = (("a_ptr", Placement.HOST), ("b_ptr", Placement.DEVICE), ("c_ptr", Placement.POINTER))
    when = {"a_ptr": Dtype("float16"), "BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32}
    cases = [(when, {"num_warps": 8, "num_stages": 2, "WARP_SPECIALIZE": True})]
    port = tmp_path / "tuned.py"
    port.write_text(writer_of("matmul").finished(Design(placements, True), cases, Card("H100", 90, "3.6.0")))
    done = run_tileport("check", port)
    assert done.returncode == 0, done.stdout
    words = [MATMUL, port, "--device", "cpu", "-j1", "--json", "--", "python", MATMUL.with_name("wrapper.py")]
    (kernel,) = json.loads(run_tileport("verify", *words).stdout)["kernels"]
    assert (kernel["verdict"], kernel["launches"], kernel["compiled_for"]) == ("equal", 2, ["sm_90"]), kernel


@pytest.mark.parametrize(("strides", "unit"), [((64, 1), "stride_bn"), ((1, 64), "stride_bk")])
def test_a_port_takes_the_layout_that_was_recorded(strides, unit):
    arguments = {"stride_am": 64, "stride_ak": 1, "stride_bk": strides[0], "stride_bn": strides[1], "stride_cn": 1}
    writer, design = writer_of("matmul"), Design((("b_ptr", Placement.HOST),))
    writer.follow_layouts(arguments)
    edit = Edit("sm_90", design, contiguous=recorded_layouts(writer.kernel, "sm_90", arguments))
    for text in (writer.text(design), merged([rewritten(writer.kernel, edit)])):
        assert re.findall(r"(stride_b\w) ==", text) == [unit]


def test_a_factor_that_happens_to_be_1_is_no_stride():
    body = """
        rows, columns = tl.arange(0, B)[:, None], tl.program_id(0) * top_k * B + tl.arange(0, B)
        total = tl.zeros([B, B], tl.float32)
        for k in range(0, K, B):
            tile = tl.load(x + (k + rows) * stride_k + columns * stride_n)
            total += tl.dot(tile, tile)
        tl.store(y + rows * B + tl.arange(0, B), total)
    """
    text = kernel_text(body, "x, y, K, stride_k, stride_n, top_k, B: tl.constexpr")
    (kernel,) = find_kernels(Module(SourceFile("sample.py", text)))
    assert recorded_layouts(kernel, "sm_90", {"stride_k": 1, "stride_n": 64, "top_k": 1}) == (("x", "stride_k"),)
