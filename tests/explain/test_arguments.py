"""Where types and constants come from, and the forms that a port takes."""

import os
import sys

import pytest

from tests.explain.support import DATA, accesses, arguments, by_name, explain, run
from tests.support import ROOT, run_python, run_tileport


@pytest.fixture(scope="module", params=["triton36", "triton39"])
def forms(request):
    return explain("forms.py", "--arch", "sm_80", "--arch", "sm_90", triton=request.param)


def test_autotune_gives_its_first_config_that_compiles_and_heuristics_follow(forms):
    kernel = by_name(forms, "sm_90")["_matmul_kernel_td"]
    assert arguments(kernel, "autotune").startswith("BLOCK=32 num_warps=4")
    assert arguments(kernel, "heuristics") == "HAS_BIAS=True"
    assert arguments(kernel, "assumed") == "a=*fp32 b=*fp32 c=*fp32 bias=*fp32 K=1024 stride=1024 last=1"


@pytest.mark.parametrize(("arch", "lowering"), [("sm_80", "pointers"), ("sm_90", "tma")])
def test_an_operation_in_a_helper_is_traced_through_a_pipelined_loop(forms, arch, lowering):
    kernel = by_name(forms, arch)["_matmul_kernel_td"]
    load = accesses(kernel)[0]
    assert (load["file"], load["line"], load["lowering"], kernel["untraced"]) == ("helpers.py", 12, lowering, [])
    assert [(at["file"], at["line"], at["column"]) for at in load["called_from"]] == [
        ("forms.py", 20, 24),
        ("forms.py", 20, 43),
    ]
    if arch == "sm_90":
        assert load["instructions"][0]["count"] == 2 * 3  # two operands, three stages
        assert (kernel["setup"]["descriptors"], kernel["setup"]["in_a_loop"], kernel["scratch_bytes"]) == (
            4,
            False,
            512,
        )


@pytest.mark.parametrize(("arch", "lowering"), [("sm_80", "pointers"), ("sm_90", "tma")])
def test_host_descriptors_need_no_setup(forms, arch, lowering):
    kernels = by_name(forms, arch)
    assert arguments(kernels["host"], "assumed") == "source=fp32[2,8,32] target=fp32[2,8,32]"
    assert [
        (item["kind"], item["line"], item["column"], item["lowering"]) for item in kernels["host"]["operations"]
    ] == [
        ("load", 34, 14, "removed"),
        ("load", 35, 58, lowering),
        ("store", 35, 12, lowering),
    ]
    built = kernels["host_from_heuristics"]
    assert (arguments(built, "heuristics"), arguments(built, "assumed")) == (
        "tiles=fp32[8,64]",
        "x=*fp32 n=1024 s0=1024 s1=1",
    )
    assert [item["lowering"] for item in built["operations"]] == [lowering] * 2
    assert all(
        (kernel["scratch_bytes"], kernel["setup"]["descriptors"]) == (0, 0) for kernel in (built, kernels["host"])
    )


def test_a_default_suits_the_use_of_its_parameter(forms):
    kernel = by_name(forms, "sm_90")["assumed"]
    assert arguments(kernel, "assumed") == "x=*fp32 starts=*i32 out=*fp32 n=1024 eps=0.5 MODE=root KIND=fp32 SKIP=False"
    assert (arguments(kernel, "signature"), kernel["operations"], kernel["compiles"]) == ("WIDTH=8", [], True)


def test_set_comes_before_the_decorators_and_leaves_the_cache_alone(tmp_path):
    settings = ["[abc]=fp16", "c=*bfloat16", "bias=None", "BLOCK=16", "num_stages=1", "[st]???[ce][et]=i32[1,1,16]"]
    settings += ["KIND=tl.float16", "MODE=plain", "SKIP=false", "eps=1e-5"]
    options = [word for setting in settings for word in ("--set", setting)]
    result = run("forms.py", *options, env={"TRITON_CACHE_DIR": str(tmp_path), "TRITON_DISABLE_LINE_INFO": "1"})
    assert (result.returncode, result.stderr, os.listdir(tmp_path)) == (0, "", [])
    for text in [
        "_matmul_kernel_td on sm_90, Triton 3.6.0: uses TMA\n"
        "  Arguments, from --set: a=*fp16 b=*fp16 c=*bf16 bias=None BLOCK=16 num_stages=1\n",
        "  Arguments, from heuristics: HAS_BIAS=False\n",
        "  helpers.py:12:12  return descriptor.load([row, column])\n"
        "      in a helper called at forms.py:20\n"
        "      load of fp16[16, 16]: TMA\n",
        "      store of bf16[16, 16]: TMA\n"
        "        instruction: cp.async.bulk.tensor.2d.global.shared::cta.bulk_group\n"
        "        intrinsic:   llvm.nvvm.cp.async.bulk.tensor.s2g.tile.2d(cache_hint=0)\n",
        "384 bytes of scratch from triton.set_allocator\n"
        "  Set-up: every program builds 3 descriptors, with 39 tensormap.replace instructions\n",
        "        intrinsics:  llvm.nvvm.tensormap.replace.*\n",
        "      load of int32[2, 8, 16]: TMA\n",
        "  Set-up: the host builds source, target, at no cost in the kernel\n",
        "  Arguments, from --set: eps=1e-05 MODE=plain KIND=fp16 SKIP=False",
    ]:
        assert text in result.stdout


@pytest.mark.parametrize("options", [[], ["--host"]])
def test_a_port_that_convert_wrote_is_explained_without_a_launch(options, tmp_path):
    source = ROOT / "kernels" / "matmul" / "original.py"
    assert run_tileport("convert", source, *options, "--out", tmp_path / "port.py").returncode == 0
    (kernel,) = explain(tmp_path / "port.py")["kernels"]
    assert kernel["compiles"] and {item["lowering"] for item in accesses(kernel)} - {"removed"} == {"tma"}


RECORDED = ["x_ptr=*fp16 shift_ptr=None n=64 BLOCK=32", "x_ptr=*i32 shift_ptr=*i32 n=64 BLOCK=16 num_warps=2"]


def test_the_launches_of_a_command_give_one_explanation_for_each_form():
    kernels = explain("port.py", "--", "python", "port.py")["kernels"]
    assert [arguments(kernel, "recording") for kernel in kernels] == RECORDED
    assert [[item["block"] for item in accesses(kernel)] for kernel in kernels] == [["fp16[32]"] * 2, ["int32[16]"] * 3]


def test_a_port_takes_its_originals_launches_from_a_saved_recording(tmp_path):
    saving = ["--save", tmp_path / "saved", "--arch", "none", "--device", "cpu", "--", sys.executable, "original.py"]
    assert run_tileport("verify", "original.py", "port.py", *saving, cwd=DATA).returncode == 0
    kernels = explain("port.py", "--replay", tmp_path / "saved", "--set", "num_warps=2", triton="triton39")["kernels"]
    assert [arguments(kernel, "recording") for kernel in kernels] == [
        text.removesuffix(" num_warps=2") for text in RECORDED
    ]
    assert [arguments(kernel, "set") for kernel in kernels] == ["num_warps=2"] * 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.py"], "cannot read missing.py"),
        (["../support.py"], "has no Triton kernel"),
        (["port.py", "--kernel", "scale"], "has no kernel scale; it has _scale_kernel_td"),
        (["port.py", "--set", "BLOCK"], "expected NAME=VALUE"),
        (["port.py", "--set", "BLOK=1"], "--set BLOK: no such parameter; there are x_ptr, shift_ptr, n, BLOCK"),
        (["port.py", "--set", "x_ptr=*fp17"], "--set x_ptr=*fp17: expected a number, None, a pointer"),
        (["port.py", "--replay", "."], "is not a recording"),
        (["port.py", "--replay", ".", "--", "true"], "--replay takes the place of a command"),
    ],
)
def test_bad_input(words, message):
    result = run(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_a_file_that_fails_on_import(tmp_path):
    (tmp_path / "broken.py").write_text("import no_such_library\n" + (DATA / "port.py").read_text())
    result = run("broken.py", cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr.startswith("error: broken.py:1: ") and "No module named 'no_such_library'" in result.stderr


def test_a_python_without_triton_is_told_what_to_install(tmp_path):
    run_python("-m", "venv", "--without-pip", tmp_path)
    result = run_tileport("explain", DATA / "port.py", "--python", tmp_path / "bin" / "python")
    assert result.returncode == 2 and "Triton 3.6 or later" in result.stderr
