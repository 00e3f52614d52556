"""Whether an autotuner may time a kernel again, on live data. A config that joins it makes it do so."""

import ast
from collections.abc import Sequence

from tileport.descriptors.plan.mixtures import tensors_of
from tileport.harness.recording import RecordedLaunch, is_tensor
from tileport.ir.trace import Trace
from tileport.tune.in_place.grids import Doubt


def check_can_be_rerun(trace: Trace, autotuner: ast.Call, launches: Sequence[RecordedLaunch]) -> None:
    """Its library may warm the autotuner's cache with a harmless launch, which a second autotuner would not see."""
    read, written = set[str](), set[str]()
    for access in trace.accesses:
        if (tensors := tensors_of(trace, access.arguments["pointer"])) is None:
            raise Doubt(f"line {access.location.line} may update a tensor that its autotuner does not restore")
        read |= {*tensors} if access.operation != "store" else set()
        written |= {*tensors} if access.writes else set()
    updated = read & written
    for launch in launches:
        storages = {name: value["storage"] for name, value in launch.arguments.items() if is_tensor(value)}
        updated |= {name for name in written & {*storages} if storages[name] in map(storages.get, read)}
    lists = (word.value for word in autotuner.keywords if word.arg in ("reset_to_zero", "restore_value"))
    restored = {getattr(item, "value", None) for one in lists for item in getattr(one, "elts", ())}
    for name in sorted(updated - restored):
        raise Doubt(f"it updates `{name}`, which its autotuner neither resets nor restores")
