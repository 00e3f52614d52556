"""The verdict of `verify` on generated launches. Its own code runs, in this process, up to the first difference."""

import contextvars
import pkgutil
import sys
from pathlib import Path
from typing import Any

from tileport.harness import failures
from tileport.harness.generate.search import Search
from tileport.harness.jobs import Job
from tileport.harness.outcomes import Outcome, Stop
from tileport.harness.pairing import pair_files
from tileport.harness.session import Session, Task
from tileport.harness.time_limit import TooSlow, time_limit
from tileport.harness.workers import Python
from tileport.harness.workload import Settings, Workload
from tileport.verify.replay import Replayer
from tileport.verify.verdicts import KernelVerdict, judge

_CPU_SECONDS = 20


class _InProcess(Session):
    def pool(self, python: Python, mode: str) -> Any:
        return self

    def ask(self, job: Job, _timeout: float) -> Any:
        try:
            with time_limit(_CPU_SECONDS):
                return contextvars.Context().run(pkgutil.resolve_name(job.task), job, **job.details)
        except Stop as stop:
            return stop.outcome
        except TooSlow:
            return Outcome("inconclusive", "it takes too long", "error")
        except Exception as error:
            return failures.explain(error, job.role, job.form.file)


def verdict_of(original: Path, port: Path, launches: int) -> KernelVerdict:
    (pair,), python, replays = pair_files(original, port), Python(sys.executable), []
    with _InProcess(Workload([pair]), Settings(python, python)) as session:
        session.recording.create()
        job = session.job("", pair.original.form, [], "original", "")
        search = contextvars.Context().run(Search, job, pair.port.form, pair.original.line)
        for number, (_, launch) in enumerate(search.launches(launches)):
            session.recording.add_launch(str(number), launch)
            replays.append(Replayer(session, Task(pair, str(number), launch, False), "model", "none").run())
            if replays[-1].outcome.verdict == "different":
                break
    return judge([pair], replays, {pair: next(iter(search.setbacks), "")})[0]
