"""`python -m tileport.explain.worker compile`: explains the kernel of each job."""

import sys
import traceback
from dataclasses import asdict
from pathlib import Path

from triton.tools.tensor_descriptor import TensorDescriptor

from tileport.errors import InputError
from tileport.explain import values
from tileport.explain.arguments import argument_sets
from tileport.explain.compiling import explain_launch
from tileport.explain.results import Argument, Explanation, Rejection, Use
from tileport.harness.failures import summary
from tileport.harness.loading import LoadedKernel, load_kernel
from tileport.harness.recording import Recording
from tileport.harness.staging import Stage
from tileport.harness.worker import prepare_imports, serve
from tileport.harness.workers import Job


def _answer(job: Job, _mode: str) -> Job:
    try:
        prepare_imports(job)
        kernel = load_kernel(job["file"], job["kernel"])
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == job["file"]]
        if not lines and isinstance(error, (LookupError, AttributeError)):
            return {"unreachable": True}
        return {"cannot_import": summary(error), "line": lines[-1] if lines else None}
    try:
        return {"explanation": asdict(_explain(kernel, job))}
    except InputError as error:
        return {"bad_input": str(error)}
    except (Exception, SystemExit) as error:
        refusal = Rejection(f"its arguments cannot be made: {summary(error)}; give them with --set or a recording")
        return {"explanation": asdict(Explanation(job["arch"], refusal=refusal))}


def _explain(kernel: LoadedKernel, job: Job) -> Explanation:
    """For the first config that an autotuner would keep, or else for the first of all."""
    recorded = None
    if job["launch"]:
        stage = Stage(Recording(Path(job["recording"])).launch(job["launch"]), kernel, "cpu")
        recorded = {**dict(zip(kernel.function.arg_names, stage.args, strict=False)), **stage.kwargs}
    uses = {name: Use(**use) for name, use in job["uses"].items()}
    tried: list[Explanation] = []
    for given in argument_sets(kernel, recorded, job["settings"], uses):
        order = [*kernel.function.arg_names, *given.values]
        arguments = [
            Argument(name, values.show(value), given.sources[name], isinstance(value, TensorDescriptor))
            for name in dict.fromkeys(order)
            for value in [given.values[name]]
        ]
        if any(earlier.arguments == arguments for earlier in tried):
            continue  # --set has made two configs the same
        explanation, is_skipped = explain_launch(kernel.function, given.values, job["arch"])
        explanation.arguments = arguments
        if not is_skipped:
            return explanation
        tried.append(explanation)
    return tried[0]


if __name__ == "__main__":
    serve(sys.argv[1], _answer)
