"""The Ascend kernels through the real lowering and UB planner. The planned code is then run against the reference."""

from dataclasses import replace

import pytest
import torch

from tests.ascend.compiling import compile_launch
from tests.ascend.planned import run_planned
from tests.ops.conv1d_cases import Case, check, random_cases
from tests.ops.conv1d_planning import call_of, check_planned, kernel_arguments, largest_tile
from tests.ops.engine_cases import EngineCase
from tileport.ascend.toolchain.simulation import simulated_npu
from tileport.backends.ascend import CHIPS
from tileport.ops._conv1d import ascend_plan

FORTY, FORTY_EIGHT = CHIPS["Ascend910B3"], CHIPS["Ascend910B1"]
REPEATED = (2, -1, 2, 5)


def plan(case, chip, planner=ascend_plan.plan):
    with simulated_npu(chip):  # for the import of the slice operations
        return planner(call_of(case.arguments()), chip)


def compile_and_check(case, chip, launch):
    def update(**arguments):
        named = kernel_arguments(launch, call_of(arguments), arguments)
        compiled = compile_launch(launch.kernel, named, chip)
        assert not compiled.plan.overflow
        assert compiled.plan.bytes <= chip.ub_bytes
        scalars = {"indices", "positions"} | ({"out"} if case.dim == 1 else set())  # a column of it is one element
        assert {access.parameter for access in compiled.scalar_accesses} <= scalars
        assert not any(access.per_element for access in compiled.scalar_accesses)
        run_planned(compiled, named, launch.programs, chip.ub_bytes)
        return named["out"].reshape(arguments["x"].shape)

    check(update, case.arguments())


@pytest.mark.parametrize("chip", [FORTY, FORTY_EIGHT], ids=lambda chip: chip.name)
@pytest.mark.parametrize("layout", ["channels", "columns"])
@pytest.mark.parametrize("circular", [False, True])
def test_decoding(chip, layout, circular):
    case = Case(dim=8192, state_layout=layout, circular=circular, indices=REPEATED, repeats="serial")
    launch = plan(case, chip)
    assert launch.programs == chip.vector_cores
    compile_and_check(case, chip, launch)


@pytest.mark.parametrize(("number", "case"), list(enumerate(random_cases(1, 56, dims=(1, 40, 259, 1100)))), ids=str)
def test_the_planner_takes_the_largest_tile_that_the_budget_accepts(number, case):
    chip = (FORTY, FORTY_EIGHT)[number % 2]
    compile_and_check(case, chip, plan(case, chip, largest_tile))


@pytest.mark.parametrize("layout", ["channels", "columns", "sliced"])
def test_the_planner_rejects_a_tile_eight_times_as_large(layout):
    case = Case(tokens=4, state_layout=layout)
    launch, arguments = plan(case, FORTY, largest_tile), case.arguments()
    named = kernel_arguments(launch, call_of(arguments), arguments)
    assert compile_launch(launch.kernel, named | {"BLOCK": 8 * named["BLOCK"]}, FORTY).plan.overflow


@pytest.mark.parametrize(
    "case",
    [
        Case(length=900, tokens=2, indices=REPEATED, repeats="serial"),
        Case(length=900, tokens=5, circular=True, state_layout="scattered", dtype=torch.float32),
        Case(tokens=300, x_layout="columns", indices=(1, 1), repeats="last", dim=20),
    ],
    ids=str,
)
def test_what_does_not_fit_is_streamed(case):
    launch = plan(case, FORTY)
    assert launch.kernel.fn.__name__ == "update_by_streaming"
    compile_and_check(case, FORTY, launch)


@pytest.mark.parametrize(
    ("case", "layout"),
    [
        (Case(dim=2048), "borrowed"),
        (Case(dim=128), "plain"),  # too few channels for an unpadded transpose
        (Case(dim=128, dtype=torch.float32), "borrowed"),
        (Case(dim=64, dtype=torch.float32), "plain"),  # the compiler pads this one, and then gets it wrong
        (Case(dim=2048, length=16), "plain"),  # nothing to pad
        (Case(dim=2048, state_layout="sliced"), "plain"),  # not one contiguous run
        (Case(dim=2048, state_layout="channels"), "columns"),
    ],
    ids=str,
)
def test_the_axis_is_borrowed_only_where_that_saves_ub(case, layout):
    launch = plan(case, FORTY)
    assert launch.arguments["STATE_LAYOUT"] == layout
    compile_and_check(case, FORTY, launch)


@pytest.mark.parametrize("tokens", [1, 4])
def test_the_950_family_plans(tokens):
    chip, case = CHIPS["Ascend950PR_9599"], Case(tokens=tokens, x_layout="columns", repeats="serial")
    launch, arguments = plan(case, chip, largest_tile), case.arguments()
    assert not compile_launch(
        launch.kernel, kernel_arguments(launch, call_of(arguments), arguments), chip
    ).plan.overflow


@pytest.mark.parametrize("repeats", ["unique", "serial"])
def test_tokens_that_replace_the_whole_state(repeats):
    """The state's transposes then cancel those of the tokens, which the compiler can get wrong."""
    case = Case(dim=256, tokens=3, x_layout="columns", repeats=repeats)
    compile_and_check(case, FORTY, plan(case, FORTY))


def test_the_tile_follows_the_size_of_ub():
    case = Case(dim=8192, indices=tuple(range(64)))
    blocks = [plan(case, replace(FORTY, ub_bytes=kib << 10)).arguments["BLOCK"] for kib in (96, 192, 384)]
    assert blocks == [blocks[0], 2 * blocks[0], 4 * blocks[0]]


@pytest.mark.parametrize(
    "case",
    [
        EngineCase("vllm", dim=600, tokens=2, packed=True, state_layout="columns"),
        EngineCase("sglang", dim=300, tokens=5, speculative=True, tree=True, windows="dense", x_layout="columns"),
    ],
    ids=str,
)
def test_drop_ins(case):
    check_planned(case, FORTY)
