"""Hardware counters of some runs, from Nsight Compute. Run as a script, this makes the launches that it watches."""

import csv
import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.jobs import Job
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import Run
from tileport.harness.workers import Python

_STALL = "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio"
# The heading, the counter, and what to divide it by.
COUNTERS = (
    ("µs", "gpu__time_duration.sum", 1e3),
    ("DRAM %", "dram__throughput.avg.pct_of_peak_sustained_elapsed", 1),
    ("L2 reads MB", "lts__t_sectors_srcunit_tex_op_read.sum", 1e6 / 32),
    ("occupancy %", "sm__warps_active.avg.pct_of_peak_sustained_active", 1),
    ("instructions M", "smsp__inst_executed.sum", 1e6),
    ("memory stall", _STALL.format("long_scoreboard"), 1),
    ("barrier stall", _STALL.format("barrier"), 1),
)


def profile(runs: Sequence[tuple[Lab, Run]], scratch: Path) -> list[dict[str, float]]:
    jobs = [lab.job("profile", [run]) for lab, run in runs]
    log = scratch / "counters.csv"
    ncu = [
        "ncu",
        "--clock-control=none",
        "--profile-from-start=off",
        "--csv",
        "--print-units=base",
        f"--log-file={log}",
    ]
    ncu.append("--metrics=" + ",".join(counter for _, counter, _ in COUNTERS))
    environment = Python(sys.executable).environment(interpret=False)
    try:
        subprocess.run([*ncu, sys.executable, "-m", __name__], input=pickle.dumps(jobs), env=environment, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"ncu failed: {error}") from error
    rows = csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"'))
    values = {
        (int(row["ID"]), row["Metric Name"]): float(row["Metric Value"].replace(",", "").replace("n/a", "nan"))
        for row in rows
    }
    if len(values) != len(runs) * len(COUNTERS):
        raise InputError(f"ncu gave {len(values)} values for {len(runs)} runs")
    return [{name: values[number, counter] / unit for name, counter, unit in COUNTERS} for number in range(len(runs))]


def _launch_each(jobs: list[Job]) -> None:
    import torch

    from tileport.harness.loading import prepare_imports
    from tileport.harness.timing import replica, worker

    for job in jobs:
        prepare_imports(job)
        held, (stage,) = worker.staged(job, **job.details)
        held.try_out(stage)
        held.restore()
        with torch.cuda.profiler.profile():
            replica.launch(stage)
            torch.cuda.synchronize()


if __name__ == "__main__":
    _launch_each(pickle.load(sys.stdin.buffer))
