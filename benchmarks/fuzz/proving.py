"""A rewrite against its original, by `prove`, for the dtypes and constexprs of one launch. Runs in a worker."""

import os
import pickle
import sys
from typing import Any
from unittest import mock

from triton.runtime import Autotuner, JITFunction

from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.launching import launch
from benchmarks.fuzz.programs import Program, given_parameters, kernel_of
from benchmarks.fuzz.results import Result
from benchmarks.fuzz.tensors import Tensors
from tileport.backends.chips import DEFAULT_ARCHITECTURE
from tileport.harness.jobs import FormFile, Job
from tileport.harness.values import Encoder
from tileport.prove import lowering, proof
from tileport.runtime.autotuning import run_first_config
from tileport.runtime.calls import bind


def prove_port(program: Program, port: Program, inputs: Inputs, seconds: float) -> Result:
    """It is "proved" or "unknown". The fuzzer has launches of its own, so no counterexample is looked for."""
    os.environ.setdefault("TILEPORT_MODULES", "{}")
    sys.setrecursionlimit(5000)
    arguments, arch = _arguments(program, inputs), DEFAULT_ARCHITECTURE.name
    original = lowering.lower_original(_job(program), arguments, {}, arch)
    if original.failure:
        return Result("unknown", original.failure)
    lowered = lowering.lower_port(_job(port), original.parameters, list(arguments), False, arch)
    if lowered.failure:
        return Result("unknown", lowered.failure)
    forms = pickle.loads(original.pickled), pickle.loads(lowered.pickled)
    with mock.patch.object(proof, "witnesses", return_value=[]), mock.patch.object(proof, "_MOST_DOUBTS", 0):
        finding = proof.prove(original.parameters, *forms, seconds)
    return Result(finding.verdict, finding.reason or "; ".join(finding.assumptions))


def _job(program: Program) -> Job:
    kernel = kernel_of(program)
    while not isinstance(kernel, JITFunction):
        kernel = kernel.fn
    return Job("", FormFile(kernel.fn.__code__.co_filename, kernel.fn.__name__))


def _arguments(program: Program, inputs: Inputs) -> dict[str, Any]:
    """With what its autotuner and its heuristics add."""
    with (
        mock.patch.object(Autotuner, "run", run_first_config),
        mock.patch.object(JITFunction, "run", autospec=True) as run,
    ):
        launch(program, given_parameters(program), Tensors(inputs, "cpu"))
    kernel, *args = run.call_args.args
    return {name: Encoder().encode(value) for name, value in bind(kernel, tuple(args), run.call_args.kwargs).items()}
