"""The pools of workers, with real processes that stand in for workers."""

import sys
import threading
from contextlib import closing

import pytest

from tests.tune.support import MATMUL, record_matmuls
from tileport.errors import InputError
from tileport.harness.jobs import Job
from tileport.harness.session import Session
from tileport.harness.timing import lab as labs
from tileport.harness.timing.lab import Lab, Rig
from tileport.harness.timing.originals import find_originals
from tileport.harness.timing.runs import Card, Run
from tileport.harness.workers import Python, WorkerLost, side_by_side
from tileport.harness.workload import Settings

WORKER = """
import os, sys, time
from tileport.harness.workers import Parent
parent = Parent()
parent.send({"triton": "3.6.0"})
for job in parent.jobs():
    task = job.task.rpartition(":")[2]
    open(f"{os.path.dirname(__file__)}/{os.getpid()}.{task}", "w").close()
    print("noise", flush=True)
    if task == "die":
        sys.exit("out of luck")
    time.sleep(60 * (task == "hang"))
    parent.send({"pid": os.getpid()}, is_last=task == "fault")
"""


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(labs, "has_cuda_driver", lambda: True)
    (tmp_path / "stand_in.py").write_text(WORKER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    rig = Rig(Python(sys.executable), 1, "stand_in")
    yield rig
    rig.close()


def test_a_worker_that_compiles_takes_over_the_card(rig):
    spare = rig.compilers.ask(Job("work"), 60)["pid"]
    assert rig.launcher.ask(Job("fault"), 60)["pid"] != spare
    assert rig.launcher.ask(Job("work"), 60)["pid"] == spare
    assert rig.compilers.ask(Job("work"), 60)["pid"] != spare


@pytest.mark.parametrize("side", ["launcher", "compilers"])
@pytest.mark.parametrize(("task", "seconds", "message"), [("die", 60, "out of luck"), ("hang", 0.1, "more than 0.1 s")])
def test_the_pool_outlives_a_worker(rig, side, task, seconds, message):
    with pytest.raises(WorkerLost, match=message):
        getattr(rig, side).ask(Job(task), seconds)
    assert getattr(rig, side).ask(Job("work"), 60)["pid"]


def test_settling_waits_for_every_worker(rig, tmp_path):
    with pytest.raises(WorkerLost):
        rig.compilers.ask(Job("die"), 60)
    rig.settle(60)
    assert (tmp_path / f"{rig.compilers.ask(Job('work'), 60)['pid']}.idle").exists()


def test_a_python_that_sees_no_gpu_is_bad_input(rig):
    with pytest.raises(InputError, match="needs an NVIDIA GPU"):
        rig.find_card(60)


def test_closing_interrupts_the_thread_that_waits_for_an_answer_and_those_in_line(rig, tmp_path):
    def hang(_):
        with pytest.raises(KeyboardInterrupt):
            rig.compilers.ask(Job("hang"), 60)
        return "interrupted"

    def close_once_it_hangs():
        while not list(tmp_path.glob("*.hang")):
            threading.Event().wait(0.01)
        rig.close()

    threading.Thread(target=close_once_it_hangs).start()
    assert side_by_side(hang, range(3), 3) == ["interrupted"] * 3


def test_a_real_worker_compiles_a_form_without_a_card(tmp_path, monkeypatch):
    monkeypatch.setattr(labs, "has_cuda_driver", lambda: True)
    (original,), workload = find_originals(MATMUL, [])
    workload.folder = record_matmuls(tmp_path / "recording", {"sound": 16, "odd": 24})
    python = Python(sys.executable)
    with Session(workload, Settings(python, python)) as session, closing(Rig(python, 1)) as rig:
        lab = Lab(session, rig, Card("any", 90, "any"), original)
        assert lab.compile(Run(original.form, "sound")) is None
        assert "power of 2" in lab.compile(Run(original.form, "odd")).reason
