"""The pool, with real processes that stand in for workers."""

import sys

import pytest

from tileport.bench.pool import Pool
from tileport.errors import InputError
from tileport.harness.processes import Python, WorkerLost

WORKER = """
import json, os, sys, time
print(json.dumps({"triton": "3.6.0"}), flush=True)
for job in map(json.loads, sys.stdin):
    open(f"{os.path.dirname(__file__)}/{os.getpid()}.{job['task']}", "w").close()
    if job["task"] == "die":
        sys.exit("out of luck")
    time.sleep(60 * (job["task"] == "hang"))
    print(json.dumps({"pid": os.getpid(), "gpu": None, "retire": job["task"] == "fault"}), flush=True)
"""


@pytest.fixture
def pool(tmp_path, monkeypatch):
    (tmp_path / "stand_in.py").write_text(WORKER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    pool = Pool(Python(sys.executable), 1, "stand_in")
    yield pool
    pool.close()


def test_a_worker_that_compiles_takes_over_the_card(pool):
    spare = pool.off_card({"task": "work"}, 60)["pid"]
    assert pool.on_card({"task": "fault"}, 60)["pid"] != spare
    assert pool.on_card({"task": "work"}, 60)["pid"] == spare
    assert pool.off_card({"task": "work"}, 60)["pid"] != spare


@pytest.mark.parametrize("side", ["on_card", "off_card"])
@pytest.mark.parametrize(("task", "seconds", "message"), [("die", 60, "out of luck"), ("hang", 0.1, "more than 0.1 s")])
def test_the_pool_outlives_a_worker(pool, side, task, seconds, message):
    with pytest.raises(WorkerLost, match=message):
        getattr(pool, side)({"task": task}, seconds)
    assert getattr(pool, side)({"task": "work"}, 60)["pid"]


def test_settling_waits_for_every_worker(pool, tmp_path):
    with pytest.raises(WorkerLost):
        pool.off_card({"task": "die"}, 60)
    pool.settle(60)
    assert (tmp_path / f"{pool.off_card({'task': 'work'}, 60)['pid']}.nothing").exists()


def test_a_python_that_sees_no_gpu_is_bad_input(pool):
    with pytest.raises(InputError, match="needs an NVIDIA GPU"):
        pool.card(60)
