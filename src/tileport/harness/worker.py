"""`python -m tileport.harness.worker MODE [FILE...]`: answers each job with its task's result, or with an Outcome."""

import contextvars
import gc
import os
import pkgutil
import sys
from contextlib import ExitStack
from pathlib import Path

import triton
from triton.runtime.autotuner import Autotuner

from tileport.backends.triton_versions import is_supported
from tileport.harness import failures
from tileport.harness.loading import PARTIAL, preload, prepare_imports
from tileport.harness.on_card import descriptor_gpu
from tileport.harness.outcomes import Outcome, Stop
from tileport.harness.workers import Parent
from tileport.runtime.autotuning import run_first_config
from tileport.runtime.model.launch import install
from tileport.runtime.model.sampling import SAMPLE
from tileport.runtime.no_gpu import stand_in_for_gpu


def serve(mode: str, likely_files: list[str]) -> None:
    if not is_supported(triton.__version__):
        sys.exit(f"it has Triton {triton.__version__}")
    gc.freeze()  # spares each collection all that torch and Triton hold
    parent = Parent()
    os.environ["TILEPORT_DESCRIPTORS"] = "0"  # a job names its arm
    del sys.argv[1:]  # the user's modules may parse them
    if mode == "model":
        install(ExitStack(), checked=False)  # for launches that a module makes when it is imported
    elif mode == "compile":
        stand_in_for_gpu(ExitStack())
    Autotuner.run = run_first_config
    parent.send({"triton": triton.__version__, "gpu": mode == "card" and descriptor_gpu()})
    # The user's command is still running, so this time is free.
    for file in likely_files:
        preload(Path(file))
    if mode != "model":
        triton.runtime.cache.triton_key()
    for job in parent.jobs():
        try:
            task = pkgutil.resolve_name(job.task)
            prepare_imports(job)
            context = contextvars.Context()
            context.run(SAMPLE.set, job.sample)
            answer = context.run(task, job, **job.details)
            if isinstance(answer, Outcome):
                answer.notes += PARTIAL.values()
            parent.send(answer)
        except Stop as stop:
            parent.send(stop.outcome, is_last=stop.outcome.fault == "crash")
        except (Exception, SystemExit) as error:
            parent.send(failures.explain(error, job.role, job.form.file), is_last=failures.is_card_lost(error))


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2:])
