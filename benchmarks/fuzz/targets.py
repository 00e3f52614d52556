"""Every rewrite that tileport makes of a kernel, each by a name.

The rewrites run in a worker that may hold another tree's tileport, so each imports what it needs when it is called.
"""

import functools
import random
from collections.abc import Callable
from typing import Any

from benchmarks.fuzz.inputs import TENSORS
from benchmarks.fuzz.programs import HELPERS, SUPPORT, Program, given_parameters
from benchmarks.fuzz.results import Result

_INTERNAL_ERROR = "TP299"


def _refused(code: str, message: str) -> Result:
    return Result("internal" if code == _INTERNAL_ERROR else "refused", f"{code} {message}")


def _convert(program: Program, _seed: int, arch: str | None, **options: bool) -> Result:
    import tileport

    try:
        return Result("equal", port=Program(tileport.convert(program.save(), arch=arch, **options), program.helpers))
    except tileport.Refused as refusal:
        return _refused(refusal.diagnostics[0].code, refusal.diagnostics[0].message)


def _migrate(program: Program, _seed: int, to: str, host: bool = False, **options: Any) -> Result:
    import tileport

    path = program.save()
    migration = tileport.migrate(path.parent, to=to, host=host, **options)
    if migration.diagnostics:
        return _refused(migration.diagnostics[0].code, migration.diagnostics[0].message)
    new = {file.stem: contents.decode() for file, contents in migration.files.items()}
    port = Program(new.get(path.stem, program.text), new.get(HELPERS, program.helpers), new.get(SUPPORT, ""))
    if "make_block_ptr" in port.text or "advance" in port.text:
        return Result("internal", "a block pointer is left, with no diagnostic")
    return Result("equal", port=port) if new else Result("refused", "it has no block pointer")


def _switch(program: Program, seed: int, host: bool) -> Result:
    """Few random kernels have a dot, so most get descriptors for the tensors that are named."""
    rng = random.Random(seed)
    tensors = [name for name in TENSORS if name in given_parameters(program) and rng.random() < 0.9]
    result = _migrate(program, seed, "both", host, tensors=[] if "tl.dot" in program.text and seed % 2 else tensors)
    is_left = result.verdict != "internal" and not (result.port and result.port.support)
    return Result("refused", "no access gets a second arm") if is_left else result


def _by_policy(program: Program, seed: int, aligned: bool) -> Result:
    """If not `aligned`, with a form for each tensor, as `tune` tries them."""
    from tileport.port.driver import port_kernel
    from tileport.port.policy import Placement, Policy, options_from

    rng, options = random.Random(seed), options_from("sm_90", aligned, False)
    placements = {name: rng.choice(list(Placement)) for name in TENSORS}
    port = port_kernel(_kernel(program), Policy(options) if aligned else Policy(options, placements))
    if port.refusals:
        return _refused(port.refusals[0].rule.code, port.refusals[0].message)
    if any("multiples of 16" in assumption for access in port.plan.accesses for assumption in access.assumptions):
        return Result("refused", "it trusts an alignment that no launch check can test")
    return Result("equal", port=Program(port.text, program.helpers))


def _fuse(program: Program, _seed: int) -> Result:
    from tileport.ascend.rewrite.fusion import fuse

    kernel = _kernel(program)
    fusion = fuse(kernel.module, [kernel], are_named=True)
    if fusion.refusals:
        return _refused(fusion.refusals[0].rule.code, fusion.refusals[0].message)
    return Result("equal", port=Program(fusion.text))


def _kernel(program: Program) -> Any:
    from tileport.source.kernels import jit_functions
    from tileport.source.modules import Project

    return jit_functions(Project().open(str(program.save())))[-1]


_Rewrite = Callable[[Program, int], Result]
# Through the public API, and so of any release.
PUBLIC_TARGETS: dict[str, _Rewrite] = {
    "device": functools.partial(_convert, arch="sm_90"),
    "device-any": functools.partial(_convert, arch=None),
    "host": functools.partial(_convert, arch="sm_90", host=True),
    "host-any": functools.partial(_convert, arch=None, host=True),
    "migrate-pointers": functools.partial(_migrate, to="pointers"),
    "migrate-descriptors": functools.partial(_migrate, to="descriptors"),
    "migrate-host": functools.partial(_migrate, to="descriptors", host=True),
}
TARGETS: dict[str, _Rewrite] = {
    **PUBLIC_TARGETS,
    "aligned": functools.partial(_by_policy, aligned=True),
    "unaligned": functools.partial(_convert, arch="sm_90", unaligned=True),
    "unaligned-host": functools.partial(_convert, arch="sm_90", host=True, unaligned=True),
    "mixture": functools.partial(_by_policy, aligned=False),
    "both": functools.partial(_switch, host=False),
    "both-host": functools.partial(_switch, host=True),
    "fuse": _fuse,
}


def rewrite(program: Program, target: str, seed: int) -> Result:
    """The port, which is "equal" until a launch shows otherwise, or why there is none."""
    try:
        return TARGETS[target](program, seed)
    except Exception as error:
        return Result("internal", f"{type(error).__name__}: {error}")


def runs_on_sm_90(target: str) -> bool:
    return target != "fuse" and not target.endswith("-any")


def targets_of(seed: int, program: Program, concatenates: bool) -> list[str]:
    """Few for each kernel, so that a run covers many kernels: a strict port, and often one of the others."""
    rng = random.Random(f"targets {seed}")
    if concatenates:
        return ["fuse"]
    strict = rng.choice(["device", "device-any", "host", "host-any"])
    migrations = [target for target in TARGETS if target.startswith("migrate")] * 3 * ("make_block_ptr" in program.text)
    other = rng.choice(["mixture", "mixture", "aligned", *migrations])
    targets = [strict, other] if rng.random() < (0.6 if migrations else 0.2) else [strict]
    targets += [rng.choice(["unaligned", "unaligned-host"])] * (rng.random() < 0.15)
    return targets + [rng.choice(["both", "both-host"])] * (rng.random() < 0.55)
