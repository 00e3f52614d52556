"""`tileport verify` from end to end, on the CPU. Starting workers is slow, so each test checks one whole run."""

import os
import select
import shutil
import signal
import subprocess
import sys

from tests.runtime.data.broken_ports import write_ports
from tests.runtime.support import DATA, by_port_file, verify
from tests.support import ROOT, environment, run_tileport

CPU = ("--device", "cpu", "--jobs", "1")


def test_a_folder_is_recorded_once_and_the_recording_catches_each_broken_port(tmp_path):
    write_ports(tmp_path)
    done = run_tileport("verify", "norm", *CPU, "--arch", "none", "--save", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first_line = "norm/tensor_descriptor.py:9: _norm_kernel_td: equal in 2 launches, bit for bit"
    assert done.stdout.splitlines()[0] == first_line

    moved = shutil.copytree(tmp_path, tmp_path / "another checkout")
    status, report = verify("--ports", "ports", *CPU, "--replay", "run", cwd=moved)
    assert (status, report["verdict"]) == (1, "different")
    kernels = by_port_file(report)
    failures = {name: kernel["failures"][0] for name, kernel in kernels.items() if kernel["failures"]}
    assert kernels["right"]["bit_for_bit"] and kernels["right"]["compiled_for"] == ["sm_90"]
    assert {name: (failure["verdict"], failure["fault"]) for name, failure in failures.items()} == {
        "spilled_tail": ("different", "spilled-tail"),
        "dropped_where": ("different", None),
        "shared_window": ("different", "race"),
        "missing_store": ("different", None),
        "relies_on_zeroed_output": ("different", None),
        "reads_zeroed_padding": ("different", None),
        "negative_offset": ("different", "negative-store-offset"),
        "no_allocator": ("different", "no-allocator"),
        "does_not_compile": ("different", "compile-error"),
        "rejects_in_hook": ("inconclusive", "rejected"),
        "rejects_at_compile_time": ("inconclusive", "rejected"),
    }
    spill = failures["spilled_tail"]
    assert (spill["file"], spill["line"]) == ("ports/spilled_tail.py", 23)
    assert [(d["kind"], d["argument"], d["elements"]) for d in spill["differences"]] == [("changed", "y_ptr", 11 * 3)]
    assert len(kernels["dropped_where"]["failures"]) == 1, "only the size that the tile does not divide shows it"
    assert failures["dropped_where"]["differences"][0]["first_index"] == [0, 0]
    assert failures["missing_store"]["differences"][0]["kind"] == "unwritten"
    assert "stride must be a multiple of 16 bytes" in failures["rejects_in_hook"]["reason"]
    assert "x_ptr must hold fp32" in failures["rejects_at_compile_time"]["reason"]


def test_hand_written_ports_launched_from_a_thread_of_a_subprocess():
    _, report = verify("originals.py", "ports.py", *CPU, "--", sys.executable, "drive.py", cwd=DATA / "pairs")
    kernels = {kernel["name"].removesuffix("_kernel"): kernel for kernel in report["kernels"]}
    assert {name: kernel["verdict"] for name, kernel in kernels.items()} == {
        **dict.fromkeys(["renamed", "host", "extra_parameter", "regrouped", "overread"], "equal"),
        **dict.fromkeys(["aliased", "unaligned", "last_bit", "precision"], "different"),
        **dict.fromkeys(["racy", "idle", "never_launched", "strange_argument"], "inconclusive"),
    }
    assert (kernels["host"]["launches"], kernels["host"]["repeats_skipped"]) == (3, 2)
    assert kernels["unaligned"]["failures"][0]["fault"] == "misaligned-base"
    rounding = kernels["regrouped"]["rounding"]
    assert not kernels["regrouped"]["bit_for_bit"]
    assert rounding["operations"] == ["reduction"] and 0 < rounding["largest_difference"] < 1e-4
    assert any("the original reads beyond the storage of `x`" in note for note in kernels["overread"]["notes"])
    assert any("sets no allocator at launch" in note for note in kernels["renamed"]["notes"])
    assert not kernels["last_bit"]["notes"], "it makes no descriptor, though others in its file do"
    assert "the original itself" in kernels["racy"]["reason"]
    assert "nothing at all" in kernels["idle"]["reason"]
    assert "type set cannot be recorded" in kernels["strange_argument"]["reason"]
    assert [kernel["name"] for kernel in report["unreached"]] == ["never_launched_kernel"]


def test_a_package_on_triton_36_against_its_migration_on_triton_39(tmp_path):
    """The migrated tree has the package's name and lies in the current folder, and still the original is recorded."""
    shutil.copytree(DATA / "library", tmp_path, dirs_exist_ok=True)
    shutil.copytree(tmp_path / "kernels_lib", tmp_path / "before")
    ops = tmp_path / "kernels_lib" / "ops.py"
    load = "    block = tl.load(x + start + tl.arange(0, BLOCK), start + tl.arange(0, BLOCK) < n, 0)"
    old_load = next(line for line in ops.read_text().splitlines() if line.endswith("# migrate"))
    ops.write_text(ops.read_text().replace(old_load, load, 1))
    pythons = [
        "--python",
        environment("triton36") / "bin/python",
        "--port-python",
        environment("triton39") / "bin/python",
    ]

    done = run_tileport(
        "verify", "before", "kernels_lib", *pythons, *CPU, "--as-cuda", "--", "python", "drive.py", cwd=tmp_path
    )
    assert done.returncode == 1
    assert "scale: equal in 1 launch, bit for bit; compiles for sm_90\n" in done.stdout
    assert "shift: different in 1 of 1 launch" in done.stdout
    assert "Block pointers have been removed" in done.stdout
    assert "in_a_graph: inconclusive in 1 of 1 launch" in done.stdout
    assert "--as-cuda cannot stand in for the capture of a CUDA graph" in done.stdout
    assert "exited with status 1" in done.stdout
    assert "problem: --as-cuda cannot stand in for the replay of a CUDA graph" in done.stdout
    assert "1 untouched and not reached" in done.stdout and "Triton 3.6.0 against 3.9.0" in done.stdout


def test_a_port_that_hangs_or_kills_its_worker_does_not_stop_the_others(tmp_path):
    write_ports(tmp_path)
    right = (tmp_path / "ports" / "right.py").read_text()
    shutil.rmtree(tmp_path / "ports")
    (tmp_path / "ports").mkdir()
    ports = {
        "a_dies": right + "import os\nos.abort()\n",
        "b_right": right,
        "c_hangs": right + "import pathlib, time\npathlib.Path('hanging').write_text('.')\ntime.sleep(600)\n",
    }
    for name, text in ports.items():
        (tmp_path / "ports" / f"{name}.py").write_text(text)
    os.mkfifo(tmp_path / "hanging")
    launch = "import torch, wrapper; wrapper.norm(torch.randn(3, 5), 8)"
    command = ["verify", "--ports", "ports", *CPU, "--arch", "none", "--", sys.executable, "-c", launch]
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), "norm"])}
    with subprocess.Popen(
        [sys.executable, "-m", "tileport", *command], cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True
    ) as process:
        with open(os.open(tmp_path / "hanging", os.O_RDONLY | os.O_NONBLOCK)) as hanging:
            select.select([hanging, process.stdout], [], [])
        process.send_signal(signal.SIGTERM)
        output = process.communicate()[0]
    assert process.returncode == 130
    assert "the worker ended while running the port: Aborted" in output
    assert "ports/b_right.py:9: _norm_kernel_td: equal" in output
    assert "the replay was interrupted" in output
