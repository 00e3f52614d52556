"""A small library, a recording of it, and a card that is a formula, for `tune --in-place`."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

from click.testing import CliRunner

from tests.tune.support import PretendedRig
from tileport.cli import main
from tileport.harness.outcomes import Outcome
from tileport.harness.recording import RecordedLaunch, Recording
from tileport.harness.timing import lab
from tileport.harness.timing.runs import Check, Footprint, LaunchOptions, Supplied, Timing
from tileport.port.migration.library import write_batches
from tileport.port.policy import Placement
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project
from tileport.tune.in_place.files import changed_files
from tileport.tune.in_place.grids import site_grids
from tileport.tune.in_place.rewriting import Edit, rewritten
from tileport.tune.in_place.search import TILE_LOOPS
from tileport.tune.space import Design

WORKLOAD = Path(__file__).parent / "data" / "workload"
CONFIG = {"BM": 32, "BN": 32, "BK": 32, "GROUP": 2, "num_warps": 4, "num_ctas": 1, "num_stages": 3}
_LAUNCHES = {
    "matmul_kernel": ("a b c M N K BM BN BK GROUP EVEN_K", [16, 1, 1], 3, [128] * 3, {**CONFIG, "EVEN_K": True}),
    "attention_kernel": ("q k v out length heads DIM BM BN", [4, 2, 1], 4, [128, 2, 16, 32], {"BN": 32}),
    "mean_kernel": ("x out n BLOCK", [1, 1, 1], 2, [2048], {"BLOCK": 512}),
}


def copy_with_recording(folder):
    shutil.copytree(WORKLOAD, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    recording = Recording(folder / "recording")
    recording.create()
    storage = recording.add_storage(memoryview(bytes(2**15)))
    view = {"type": "tensor", "dtype": "torch.float16", "offset": 0, "shape": [128, 128], "strides": [128, 1]}
    for kernel, (names, grid, tensors, scalars, kwargs) in _LAUNCHES.items():
        args = [*({**view, "storage": at} for at in range(tensors)), *scalars]
        file = str(folder / "shop" / "ops.py")
        recording.add_launch(
            kernel, RecordedLaunch(file, kernel, names.split(), grid, args, kwargs, [storage] * tensors)
        )
    return recording


def subject(run):
    """One run, as the pretended card sees it."""
    text = Path(run.form.file).read_text() if "port_" in run.form.file else ""
    return SimpleNamespace(
        kernel=run.form.kernel.removesuffix("_kernel"),
        launch=run.launch,
        has_descriptors=bool(re.search(r"with_descriptors\(on=.*sm_90", text)),
        is_hosted="host=" in text,
        is_flattened="flatten=" in text,
        is_finished="@tuned" in text,
        options=run.options or LaunchOptions(),
        changes=dict(run.change.arguments) if run.change else {},
    )


class LibraryRig(PretendedRig):
    """`behave` gives microseconds on the card, those and the CPU's, an Outcome, or an exception to raise."""

    def on_card(self, job, timeout):
        if job.task.endswith("read_decorators"):
            is_tuned = job.form.kernel == "matmul_kernel"
            return Supplied(frozenset(CONFIG), (frozenset(["EVEN_K"]),)) if is_tuned else Supplied()
        subjects = [*map(subject, job.details["runs"])]
        results = [*map(self.behave, subjects)]
        for result in (result for result in results if isinstance(result, BaseException)):
            raise result
        if job.task.endswith("time_runs"):
            pairs = (result if isinstance(result, tuple) else (result, 15.0) for result in results)
            return [Timing(us, us, us, 9, 1000, cpu) for us, cpu in pairs]
        outcome = results[0] if isinstance(results[0], Outcome) else Outcome("equal")
        return Check(outcome, Footprint(*vars(subjects[0].options).values(), 64, 0, 0), is_evidence=True)


def tune_in_place(monkeypatch, behave, *more, rig=LibraryRig):
    monkeypatch.setattr(lab, "Rig", lambda *_: rig(behave))
    launches = [] if "--" in more else ["--replay", "recording"]
    words = ["tune", "shop", "--in-place", "-j1", *launches, *map(str, more)]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def write_everything(folder):
    """As if descriptors, new blocks and a flattened loop had won for both dot kernels."""
    file, blocks = folder / "shop" / "ops.py", frozenset(["BM"])
    matmul, attention, _ = find_kernels(Project().open(str(file)))
    new = {"BM": 64, "BN": 64, "num_warps": 4, "num_stages": 3, "programs_per_sm": 1}
    wanted = [
        (matmul, "abc", {"BM", "BN"}, ({"a": "torch.float16"}, {**new, "BK": 32, "GROUP": 2})),
        (attention, ("q", "k", "v", "out"), blocks, ({"q": "torch.float16", "DIM": 16, "BM": 32, "BN": 32}, new)),
    ]
    kernels = []
    for kernel, tensors, cutting, case in wanted:
        design = Design(tuple((name, Placement.HOST) for name in tensors), tile_loop=TILE_LOOPS[1])
        grid = site_grids(kernel, cutting)[0].grid
        kernels.append(rewritten(kernel, Edit("sm_90", design, grid, (case,), frozenset(cutting), blocks, True)))
    write_batches([changed_files(kernels, {str(file): file.read_bytes()})])
