"""One kernel against a rewrite of it: under the model, through the compiler, or on a card. Runs in a worker."""

import contextlib
from collections.abc import Sequence

from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.launching import Effect, jitted, kernel_of, launch, original_effect, passes_check
from benchmarks.fuzz.results import Result
from benchmarks.fuzz.targets import TARGETS, Rewritten


def under_model(text: str, target: str, seed: int, launches: Sequence[Inputs], enough: int) -> Result:
    rewritten = TARGETS[target](text, seed)
    if rewritten.refusal and not rewritten.is_internal:
        return Result("refused", rewritten.refusal)
    return compare_under_model(text, rewritten, launches, enough)


def compare_under_model(text: str, port: Rewritten, launches: Sequence[Inputs], enough: int) -> Result:
    from tileport.ascend.toolchain.simulation import simulated_npu
    from tileport.backends.ascend import Chip
    from tileport.runtime.model import hardware_model

    three_cores = Chip("Ascend910B1", 3, 192 * 1024)
    with hardware_model(), simulated_npu(three_cores, "shuffled") if port.is_for_npu else contextlib.nullcontext():
        if port.is_internal:
            sound = [inputs for inputs in launches if original_effect(text, inputs, "cpu") is not None]
            return Result("internal" if sound else "unsound", port.refusal, sound[:1])
        return compare(text, port, launches, enough, "cpu")


def compare(text: str, port: Rewritten, launches: Sequence[Inputs], enough: int, device: str) -> Result:
    """Go on until `enough` launches that write something are equal. Those that write nothing are compared too."""
    equal, rejected = [], 0
    for inputs in launches:
        grid, arguments = inputs.make(text, device)
        try:
            if not passes_check(kernel_of(port.text), arguments):
                rejected += 1
                continue
            if (expected := original_effect(text, inputs, device)) is None:
                continue
            failure = _difference(expected, launch(kernel_of(port.text), grid, arguments), port.may_read_box)
        except Exception as error:
            failure = _failure(error)
        if failure:
            return Result(*failure, [inputs], port.text)
        equal += [inputs] * expected.writes
        if len(equal) == enough:
            break
    return Result("equal" if equal else "rejected" if rejected == len(launches) else "unsound", "", equal, port.text)


def compile_offline(text: str, port: str, inputs: Inputs) -> Result:
    from tileport.harness.offline import compile_launch

    arguments = inputs.make(text, "cpu")[1]
    try:
        compile_launch(jitted(kernel_of(port)), (), arguments, "sm_90")
    except Exception as error:
        try:
            compile_launch(kernel_of(text), (), arguments, "sm_90")
        except Exception:
            return Result("unsound")
        return Result("no-compile", _failure(error)[1], [inputs], port)
    return Result("equal", launches=[inputs], port=port)


def _difference(expected: Effect, actual: Effect, may_read_box: bool) -> tuple[str, str] | None:
    if changed := [name for name, tensor in expected.tensors.items() if not tensor.equal(actual.tensors[name])]:
        return "different", changed[0]
    # The tensors here are roomy. A real one may end where the original stops reading.
    for name, (first, last) in {} if may_read_box else actual.read.items():
        if name not in expected.read or first < expected.read[name][0] or last > expected.read[name][1]:
            return "overread", name
    return None


def _failure(error: BaseException) -> tuple[str, str]:
    from tileport.runtime.model import HardwareFault

    if isinstance(error, HardwareFault):
        return "fault", f"{error.kind}: {error.reason} (line {error.line})"
    while error.__cause__ is not None:
        error = error.__cause__
    lines = str(error).strip().splitlines() or [""]
    return "error", f"{type(error).__name__}: {lines[0] if 'CUDA' in lines[0] else lines[-1]}"
