"""A rewrite against its original, under the hardware model. Runs in a worker."""

import contextlib
import functools
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.launching import failure_of, has_switch, is_rejection, launch
from benchmarks.fuzz.programs import Program, given_parameters
from benchmarks.fuzz.results import Result
from benchmarks.fuzz.tensors import Tensors
from benchmarks.fuzz.watching import OriginalWatch, Unsound, Watch
from tileport.ascend.toolchain.simulation import simulated_npu
from tileport.backends.ascend import Chip
from tileport.runtime.model import HardwareFault, hardware_model

_THREE_CORES = Chip("Ascend910B1", 3, 192 * 1024)


@dataclass(frozen=True)
class _Expectation:
    inputs: Inputs  # for the port
    changes: dict[str, bytes]
    orders: set[str]
    writes: bool


def find_sound(program: Program, launches: Sequence[Inputs]) -> Result:
    """Whether there is anything to compare a port with."""
    why = ""
    for inputs in launches:
        expected = _expectation(program, inputs)
        if isinstance(expected, _Expectation) and (expected.writes or len(launches) == 1):
            return Result("equal", launches=[inputs], fitted=[expected.inputs])
        why = expected if isinstance(expected, str) else "it writes nothing"
    return Result("unsound", why)


def compare(program: Program, port: Program, launches: Sequence[Inputs], enough: int, is_for_npu: bool) -> Result:
    """Go on until `enough` launches that write something are equal. Those that write nothing are compared too."""
    result = Result("equal", port=port)
    for inputs in launches:
        if isinstance(expected := _expectation(program, inputs), str):
            continue
        failure, rejection = _try_out(program, port, expected, is_for_npu)
        if has_switch(port) and not failure and not rejection:
            failure, _ = _try_out(program, port, expected, is_on=False)
        if rejection and not failure:
            result.rejections.append(rejection)
            continue
        if failure:
            return Result(*failure, port, [inputs], [expected.inputs], result.rejections)
        if expected.writes:
            result.launches.append(inputs)
            result.fitted.append(expected.inputs)
        if len(result.launches) == enough:
            break
    if result.launches:
        return result
    return replace(result, verdict="rejected" if result.rejections else "unsound", detail="it writes nothing")


def _try_out(
    program: Program, port: Program, expected: _Expectation, is_for_npu: bool = False, is_on: bool = True
) -> tuple[tuple[str, str] | None, str]:
    """How it fails, and why it rejects the launch. A switch that rejects one must still give the right result."""
    watch = Watch(Tensors(expected.inputs, "cpu"))
    try:
        chip = simulated_npu(_THREE_CORES, "shuffled") if is_for_npu else contextlib.nullcontext()
        with hardware_model(), chip, watch.installed():
            unmet = launch(port, given_parameters(program), watch.tensors, is_on)
        return _difference(expected, watch), unmet
    except Exception as error:
        # A fused kernel has no launch check, and asserts its sizes as it compiles.
        is_checked = is_rejection(error) and not watch.has_begun and not has_switch(port)
        if is_checked or (is_for_npu and "CompileTimeAssertion" in repr(error)):
            return None, str(error)
        return failure_of(error), ""


def _expectation(program: Program, inputs: Inputs) -> _Expectation | str:
    """What the original does, or why it is not well defined."""
    return _cached_expectation(program, pickle.dumps(inputs.to_json()))


@functools.lru_cache(maxsize=16)
def _cached_expectation(program: Program, pickled: bytes) -> _Expectation | str:
    inputs = Inputs.from_json(pickle.loads(pickled)).only(given_parameters(program))
    watch = OriginalWatch(Tensors(inputs, "cpu"))
    try:
        with hardware_model(), watch.installed():
            launch(program, given_parameters(program), watch.tensors)
    except HardwareFault as fault:
        return fault.kind
    except Exception as error:
        return str(error) if isinstance(error, Unsound) else failure_of(error)[1]
    return _Expectation(_fitted(watch), watch.tensors.changes(), watch.orders, watch.writes)


def _fitted(watch: OriginalWatch) -> Inputs:
    """A real tensor may end where the original stops. A sparse one always ends soon after."""
    inputs = watch.tensors.inputs
    paged = {name: replace(inputs.storages[name], pages=tuple(pages)) for name, pages in watch.tensors.pages.items()}
    inputs = replace(inputs, storages={**inputs.storages, **paged})
    if inputs.slack is not None:
        return inputs.cut_to(watch.reach)
    room = max(2**6 * inputs.scalars.get("stride_r", 0), 4 * inputs.scalars.get("stride_p", 0), 2**16)
    reach = {name: (0, storage.length) for name, storage in inputs.storages.items()}
    return inputs.cut_to(reach | {name: (0, watch.reach.get(name, (0, 0))[1] + room) for name in paged})


def _difference(expected: _Expectation, watch: Watch) -> tuple[str, str] | None:
    for name, changes in watch.tensors.changes().items():
        if changes != expected.changes[name]:
            return "different", name
    if lost := expected.orders - watch.orders:
        return "unordered", f"no access is {min(lost)}"
    return None
