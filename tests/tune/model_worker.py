"""A worker for `tune` whose card is the hardware model. It runs what is to be checked in earnest, and times nothing."""

import importlib
import os
import runpy
import sys

import torch

from tileport.harness.outcomes import Outcome
from tileport.harness.staging import Stage
from tileport.harness.timing import worker
from tileport.harness.timing.replica import launch
from tileport.harness.timing.runs import Check, Footprint, LaunchOptions
from tileport.harness.worker import serve


class Replica:
    def __init__(self, job, original):
        self.stage = Stage(job.recorded(), original, "cpu")
        self.stage.load_recorded(job.recording)


def results(stage, images):
    stage.restore(images)
    launch(stage)
    return [view.float().clone() for buffer in stage.buffers for view in buffer.views.values()]


def check_run(job, runs, original, is_quick):
    replica, (stage,) = worker.staged(job, runs, original)
    os.environ["TILEPORT_DESCRIPTORS"] = "1" if runs[0].change else "0"  # no chip is the interpreter's
    images = stage.images()
    pairs = zip(results(replica.stage, images), results(stage, images), strict=True)
    is_equal = all(torch.allclose(ours, theirs, rtol=0.005, atol=0.005, equal_nan=True) for ours, theirs in pairs)
    outcome = Outcome("equal") if is_equal else Outcome("different", "they disagree", differences=[{"kind": "changed"}])
    return Check(outcome, Footprint(*vars(runs[0].options or LaunchOptions()).values(), 64, 0, 0), is_evidence=True)


def run_script(_job, file):
    """On the library as it is now, and in this process, which has torch already."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]
    importlib.invalidate_caches()
    runpy.run_path(file)


if __name__ == "__main__":
    worker.replica_of, worker.check_run = Replica, check_run
    serve(sys.argv[1], sys.argv[2:])
