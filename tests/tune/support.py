"""A rig whose card is a formula, so that bench and tune run end to end on any machine."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

from click.testing import CliRunner

from tests.support import ROOT
from tileport.cli import main
from tileport.harness.outcomes import Outcome
from tileport.harness.recording import RecordedLaunch, Recording
from tileport.harness.timing import lab
from tileport.harness.timing.runs import Card, Check, Footprint, LaunchOptions, Timing
from tileport.harness.workers import WorkerLost

MATMUL = ROOT / "kernels" / "matmul" / "original.py"
_PARAMETERS = "a_ptr b_ptr c_ptr M N K stride_am stride_ak stride_bk stride_bn stride_cm stride_cn"


class Subject:
    """One run, as the pretended card sees it."""

    def __init__(self, job, run):
        self.text, self.launch = Path(run.form.file).read_text(), job.launch
        self.body = self.text[self.text.index(f"def {run.form.kernel}(") :]
        written = {name: int(value) for name, value in re.findall(r'"(num_warps|num_stages)": (\d+)', self.text)}
        self.options = run.options or LaunchOptions(**written)
        self.is_specialized = bool(re.search(r"WARP_SPECIALIZE.*True", self.text))

    def form(self, tensor):
        if f"{tensor}_desc = tl.make_tensor_descriptor" in self.body:
            return "device"
        return "host" if f"{tensor}_desc" in self.body else "pointer"


class PretendedRig:
    """`behave` takes a Subject, and gives its microseconds, an Outcome, or a WorkerLost to raise."""

    specializes = True

    def __init__(self, behave):
        self.behave = behave
        self.compilers = SimpleNamespace(size=2, ask=lambda job, timeout: None)
        self.launcher = SimpleNamespace(ask=self.on_card)

    def find_card(self, timeout):
        return Card("Pretended H100", 90, "3.6.0")

    def on_card(self, job, timeout):
        subjects = [Subject(job, run) for run in job.details["runs"]]
        results = [self.behave(subject) for subject in subjects]
        for result in results:
            if isinstance(result, WorkerLost):
                raise result
        if job.task.endswith("time_runs"):
            return [Timing(us, us * 0.99, us * 1.01, 9, 2_000_000, 15.0) for us in results]
        outcome = results[0] if isinstance(results[0], Outcome) else Outcome("equal")
        if outcome.fault:
            return outcome
        warps = subjects[0].options.num_warps * (3 if self.specializes and subjects[0].is_specialized else 1)
        footprint = Footprint(warps, subjects[0].options.num_stages, registers=64, spills=0, shared_bytes=1024)
        return Check(outcome, footprint, is_evidence=True)

    def settle(self, timeout):
        pass

    def close(self):
        pass


def record_matmuls(folder, blocks):
    """A recording with a launch of the example matmul for each name and block size."""
    recording = Recording(folder)
    recording.create()
    storage = recording.add_storage(memoryview(bytes(2**17)))
    for number, (name, block) in enumerate(blocks.items()):
        view = {"type": "tensor", "dtype": "torch.float16", "offset": 0, "shape": [256, 256], "strides": [256, 1]}
        args = [*({**view, "storage": index} for index in range(3)), 256 - 16 * number, 256, 256, *[256, 1] * 3]
        kwargs = {"BLOCK_M": block, "BLOCK_N": block, "BLOCK_K": 64, "num_warps": 4, "num_stages": 3}
        parameters = [*_PARAMETERS.split(), *list(kwargs)[:3]]
        launch = RecordedLaunch(str(MATMUL), "matmul_kernel", parameters, [4, 4, 1], args, kwargs, [storage] * 3)
        recording.add_launch(name, launch)
    return folder


def run_pretended(monkeypatch, behave, *arguments):
    monkeypatch.setattr(lab, "Rig", lambda *_: PretendedRig(behave))
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def json_of(result):
    return json.loads(result.stdout)
