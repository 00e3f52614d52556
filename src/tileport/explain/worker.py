"""Runs in a worker: explains one launch of a kernel on one chip."""

import sys
import traceback
from collections.abc import Iterable, Sequence

from triton.tools.tensor_descriptor import TensorDescriptor

from tileport.errors import InputError
from tileport.explain import values
from tileport.explain.arguments import Arguments, argument_sets
from tileport.explain.compiling import explain_launch
from tileport.explain.results import Argument, Explanation, Rejection, Use
from tileport.harness.failures import summary
from tileport.harness.jobs import Job
from tileport.harness.loading import LoadedKernel, load_kernel
from tileport.harness.staging import Stage


def explain_kernel(
    job: Job, arch: str, settings: Sequence[tuple[str, str]], uses: dict[str, Use], shown: str
) -> Explanation | InputError | None:
    """None for a kernel that importing its file does not define. `shown` is that file as the user gave it."""
    try:
        kernel = load_kernel(job.form.file, job.form.kernel)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == job.form.file]
        if not lines and isinstance(error, (LookupError, AttributeError)):
            return None
        place = f"{shown}:{lines[-1]}" if lines else shown
        return InputError(f"{place}: {sys.executable} cannot import it: {summary(error)}")
    try:
        recorded = None
        if job.launch:
            stage = Stage(job.recorded(), kernel, "cpu")
            recorded = {**dict(zip(kernel.function.arg_names, stage.args, strict=False)), **stage.kwargs}
        return _first_kept(kernel, argument_sets(kernel, recorded, settings, uses), arch)
    except InputError as error:
        return error
    except (Exception, SystemExit) as error:
        reason = f"its arguments cannot be made: {summary(error)}; give them with --set or a recording"
        return Explanation(arch, refusal=Rejection(reason))


def _first_kept(kernel: LoadedKernel, configs: Iterable[Arguments], arch: str) -> Explanation:
    """For the first config that an autotuner would keep, or else for the first of all."""
    tried: list[Explanation] = []
    for given in configs:
        order = [*kernel.function.arg_names, *given.values]
        arguments = [
            Argument(name, values.show(value), given.sources[name], isinstance(value, TensorDescriptor))
            for name in dict.fromkeys(order)
            for value in [given.values[name]]
        ]
        if any(earlier.arguments == arguments for earlier in tried):
            continue  # --set has made two configs the same
        explanation, is_skipped = explain_launch(kernel.function, given.values, arch)
        explanation.arguments = arguments
        if not is_skipped:
            return explanation
        tried.append(explanation)
    return tried[0]
