"""`tileport verify` with no script."""

import shutil

import numpy as np

from tests.convert.support import convert
from tests.runtime.data.broken_ports import write_ports
from tests.runtime.support import DATA, by_port_file, verify
from tests.support import run_tileport
from tileport.harness.recording import Recording

CPU = ("--device", "cpu", "--jobs", "1", "--arch", "none")


def test_generated_launches_catch_broken_ports(tmp_path):
    write_ports(tmp_path)
    status, report = verify("--ports", "ports", *CPU, "--launches", "4", cwd=tmp_path)
    kernels = by_port_file(report)
    assert status == 1
    assert kernels["right"]["verdict"] == "equal"
    assert kernels["right"]["generated"] == kernels["right"]["launches"] >= 2
    faults = {
        name: kernel["failures"][0]["fault"] for name, kernel in kernels.items() if kernel["verdict"] == "different"
    }
    assert faults.keys() >= {"dropped_where", "missing_store", "relies_on_zeroed_output", "reads_zeroed_padding"}
    assert faults["spilled_tail"] == "out-of-bounds", "the output ends where the original stops writing"
    assert faults["shared_window"] == "race"
    assert faults["negative_offset"] == "negative-store-offset"
    assert kernels["rejects_in_hook"]["verdict"] == "inconclusive"
    assert "stride must be a multiple of 16 bytes" in kernels["rejects_in_hook"]["reason"]


def test_a_folder_needs_no_wrapper_and_may_ignore_one_and_one_that_finds_no_gpu_gets_a_hint(tmp_path):
    folder = shutil.copytree(DATA / "norm", tmp_path / "norm")
    shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("wrapper.py"))
    (folder / "wrapper.py").write_text("print('3 skipped: needs a GPU')\nraise SystemExit(3)\n")
    done = run_tileport("verify", "norm", "--generate", "--launches", "1", *CPU, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "equal in 1 generated launch" in done.stdout

    _, report = verify("norm", "bare", "--launches", "1", *CPU, cwd=tmp_path)
    assert [kernel["launches"] for kernel in report["kernels"]] == [0, 1]
    assert "exited with status 3" in report["problems"][0]
    assert "--as-cuda" in report["hint"]


def test_only_sound_launches_count_and_they_vary(tmp_path):
    convert(DATA / "unscripted.py", tmp_path / "ports.py", "--arch", "sm_90")
    status, report = verify(DATA / "unscripted.py", "ports.py", *CPU, "--launches", "8", "--save", "run", cwd=tmp_path)
    kernels = {kernel["name"].removesuffix("_kernel"): kernel for kernel in report["kernels"]}
    assert status == 1
    for name in ("segments", "slots"):
        assert (kernels[name]["verdict"], kernels[name]["launches"]) == ("equal", 8)
    for name, reason in {"underrun": "out-of-bounds", "colliding": "race", "idle": "writes nothing"}.items():
        assert (kernels[name]["verdict"], kernels[name]["launches"]) == ("inconclusive", 0)
        assert reason in kernels[name]["reason"]

    recording = Recording(tmp_path / "run")

    def contents(launch, name):
        tensor = launch.arguments[name]
        file = recording.storage(launch.storages[tensor["storage"]]["sha256"])
        return np.fromfile(file, tensor["dtype"].removeprefix("torch.")).tolist()

    segments = [launch for launch in recording.launches().values() if launch.kernel == "segments_kernel"]
    assert {launch.arguments["NEGATE"] for launch in segments} == {False, True}
    assert {launch.arguments["bias_ptr"] is None for launch in segments} == {False, True}
    assert len({launch.arguments["x_ptr"]["dtype"] for launch in segments}) == 3
    assert all(contents(launch, "cu_seqlens") == sorted(contents(launch, "cu_seqlens")) for launch in segments)

    slots = [launch for launch in recording.launches().values() if launch.kernel == "slots_kernel"]
    assert any(-1 in contents(launch, "where_to") for launch in slots)
    sizes = [(launch.arguments["n"], launch.arguments["BLOCK"], launch.arguments["stride_cache"]) for launch in slots]
    assert any(n == block for n, block, _ in sizes)
    assert any(n == 1 for n, _, _ in sizes)
    assert any(n % 2 and stride > block for n, block, stride in sizes)
