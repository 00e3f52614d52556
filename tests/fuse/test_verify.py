"""`verify --target ascend`."""

import json
import sys

from tests.fuse.support import DATA, fused, tileport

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


def test_options_of_the_other_target_are_bad_input():
    for options in ("--target ascend --device cuda", "--target ascend --arch sm_90", "--arch Ascend910B4"):
        assert tileport("verify", TAPS, fused(TAPS), *options.split()).exit_code == 2
