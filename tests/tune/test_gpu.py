"""bench and tune on a real card. No test depends on which form is faster."""

import json
import shutil
import sys

import pytest

from tests.support import ROOT, run_python, run_tileport
from tests.tune.library_support import WORKLOAD, write_everything
from tileport.descriptors.plan.model import Options
from tileport.harness.timing.originals import find_originals
from tileport.harness.timing.runs import Card
from tileport.port.policy import Placement
from tileport.tune.space import Design
from tileport.tune.writing import Writer

pytestmark = pytest.mark.gpu

ORIGINAL = """
import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(x_ptr, count_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x_ptr + offsets, tl.load(x_ptr + offsets, mask=offsets < n) * 2, mask=offsets < n)
    ENDING


if __name__ == "__main__":
    scale_kernel[(256,)](torch.randn(2**18, device="cuda"), torch.zeros(4, device="cuda").int(), 2**18, BLOCK=1024)
"""
ENDINGS = {
    "right": "",
    "wrong": "tl.store(count_ptr, 1)",
    "crashing": "tl.store(count_ptr + 2**40, 1)",
    "hanging": "while tl.atomic_add(count_ptr, 0) == 0:\n        tl.store(count_ptr + 1, 1)",
}


def test_bench_survives_ports_that_are_wrong_crash_or_hang(tmp_path):
    (tmp_path / "scale.py").write_text(ORIGINAL.replace("ENDING", ""))
    for name, ending in ENDINGS.items():
        (tmp_path / f"{name}.py").write_text(ORIGINAL.replace("ENDING", ending))
    ports = [f"{name}.py" for name in ENDINGS]
    done = run_tileport("bench", "scale.py", *ports, "-j3", "--json", "--", sys.executable, "scale.py", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    rows = {row["form"]: row for row in json.loads(done.stdout)["kernels"][0]["launches"][0]["forms"]}
    timed = {form for form, row in rows.items() if row["median_us"] and row["cpu_us"] and row["verdict"] == "equal"}
    assert timed == {"original", "device", "host", "right.py"}, rows
    assert "count_ptr" in rows["wrong.py"]["reason"]
    assert "crashed" in rows["crashing.py"]["reason"]
    assert "still running" in rows["hanging.py"]["reason"]


def test_a_host_port_with_the_switch_for_warp_specialisation_can_be_launched_again(tmp_path):
    folder, card = ROOT / "kernels" / "matmul", Card("any", 90, "any")
    writer = Writer(find_originals(folder, [])[0][0].kernel.function, Options(card.architecture))
    design = Design(tuple((name, Placement.HOST) for name in ("a_ptr", "b_ptr", "c_ptr")), warp_specialize=True)
    cases = [({"BLOCK_M": 64}, {"num_warps": 8})]
    (tmp_path / "tuned.py").write_text(writer.finished(design, cases, card))
    done = run_tileport("bench", folder, "tuned.py", "--no-autotune", "-j3", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    rows = [launch["forms"][-1] for launch in json.loads(done.stdout)["kernels"][0]["launches"]]
    assert [(row["form"], row["compiled"]["num_warps"]) for row in rows] == [("tuned.py", 8)] * 2


@pytest.mark.parametrize("strict", [[], ["--strict"]])
def test_a_tuned_port_passes_verify(strict, tmp_path):
    folder = ROOT / "kernels" / "matmul"
    words = ["--out", "tuned.py", "--save", "launches", "--no-autotune", "--budget", "15", "-j4", "--json", *strict]
    done = run_tileport("tune", folder, *words, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["verified_launches"] == 2 and report["candidates"] > 3
    assert not strict or "pointer" not in report["forms"].values()
    done = run_tileport("verify", folder / "original.py", "tuned.py", "--replay", "launches", "-j1", cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_a_library_that_is_tuned_in_place_is_right_on_other_sizes(tmp_path):
    shutil.copytree(WORKLOAD, tmp_path, dirs_exist_ok=True)
    words = ["--in-place", "--blocks", "--persistent", "--budget", "20", "-j4", "--json"]
    cache = {"XDG_CACHE_HOME": str(tmp_path)}
    done = run_tileport("tune", "shop", *words, "--", sys.executable, "step.py", "4096", cwd=tmp_path, env=cache)
    assert done.returncode == 0, done.stderr
    kernels = {one["name"]: one for one in json.loads(done.stdout)["kernels"]}
    assert (
        kernels["attention_kernel"]["candidates"] > 3
        and "with shorter sizes" in kernels["mean_kernel"]["kept"]["BLOCK"]
    )
    done = run_python("step.py", 4096, 1000, 21, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_what_is_written_in_place_works_under_an_autotuner_threads_graphs_and_torch_compile(tmp_path):
    shutil.copytree(WORKLOAD, tmp_path, dirs_exist_ok=True)
    write_everything(tmp_path)
    done = run_python(tmp_path / "on_a_card.py")
    assert done.returncode == 0, done.stderr
