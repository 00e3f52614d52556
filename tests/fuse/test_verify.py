"""`verify --target ascend`."""

import json
import sys

import pytest

from tests.fuse.support import DATA, fused, tileport
from tileport.ascend.analysis.configurations import Configuration, launched
from tileport.ascend.verifying.launches import changed_constants, new_block
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project

TAPS = DATA / "taps.py"
SCRIPT = """\
import runpy, sys, torch
for path in sys.argv[1:]:
    runpy.run_path(path)["update"](*(torch.randn(shape).half() for shape in [(2, 300), (2, 300, 3), (300, 4)]))
"""


def verify(*arguments):
    done = tileport("verify", "--target", "ascend", "--json", "--jobs", "1", *arguments)
    (kernel,) = json.loads(done.stdout)["kernels"]
    return done.exit_code, kernel


def test_either_kernel_may_be_launched_and_a_fault_at_the_new_block_is_found(tmp_path, request):
    port, saved = tmp_path / "port.py", tmp_path / "saved"
    text = fused(TAPS).read_text().replace("BLOCK=128", "BLOCK=256")
    port.write_text(text)
    request.getfixturevalue("with_compiler")
    status, kernel = verify(TAPS, port, "--save", saved, "--", sys.executable, "-c", SCRIPT, TAPS, port)
    assert (status, kernel["launches"], kernel["compiled_for"]) == (0, 2, ["Ascend910B1"]), kernel

    port.write_text(text.replace("program_1 * BLOCK", "program_1 * 128"))
    status, kernel = verify(TAPS, port, "--replay", saved, "--arch", "none")
    assert (status, kernel["verdict"]) == (1, "different") and "on 3 cores" in kernel["reason"], kernel
    assert "BLOCK=256" in kernel["reason"]


@pytest.mark.parametrize(
    ("old", "new", "block"),
    [
        ("", "", ("BLOCK", 256, 1, "dim")),
        ("    row = ", "    # tileport: compile BLOCK=128\n    row = ", ("BLOCK", 256, 1, "dim")),
        ('triton.cdiv(dim, meta["BLOCK"])', 'dim // meta["BLOCK"]', None),
        ("total, live)", "total - tl.max(total), live)", None),
    ],
)
def test_a_new_block_is_replayed_only_if_the_kernel_and_the_grid_allow_it(tmp_path, old, new, block):
    (source := tmp_path / "source.py").write_text(TAPS.read_text().replace(old, new))
    (port := tmp_path / "port.py").write_text(fused(source).read_text().replace("BLOCK=128)", "BLOCK=256)"))
    kernels = [find_kernels(Project().open(str(path)))[0] for path in (source, port)]
    assert (changed_constants(*kernels), new_block(*kernels)) == ({"BLOCK": {256}}, block)


def test_the_new_parameters_do_not_shift_what_a_launch_with_stars_is_taken_to_give(tmp_path):
    (source := tmp_path / "source.py").write_text(TAPS.read_text().replace("WIDTH=weight.shape[1], BLOCK=", "4, "))
    kernels = [find_kernels(Project().open(str(path)))[0] for path in (source, fused(source))]
    assert [launched(kernel, Configuration())[0].values["BLOCK"] for kernel in kernels] == [128, 128]
    assert not changed_constants(*kernels)


def test_options_of_the_other_target_are_bad_input():
    for options in ("--target ascend --device cuda", "--target ascend --arch sm_90", "--arch Ascend910B4"):
        assert tileport("verify", TAPS, fused(TAPS), *options.split()).exit_code == 2
