"""Sets the Ascend kernel's UB budget beside the real planner, and runs the drop-ins' planned code on random calls.

It times nothing, and needs no NPU. Run `scripts/setup ascend`, then `python -m benchmarks.conv1d_ascend [CHIP]`.
"""

import sys
from dataclasses import replace

import torch

from tests.ascend.compiling import compile_launch
from tests.ops.conv1d_cases import Case
from tests.ops.conv1d_planning import call_of, check_planned, kernel_arguments
from tests.ops.engine_cases import UPDATES, random_engine_cases
from tileport.ascend.toolchain.reports import UbPlan
from tileport.ascend.toolchain.simulation import simulated_npu
from tileport.backends.ascend import DEFAULT_CHIP, Chip, find_chip
from tileport.ops._conv1d import ascend_plan
from tileport.ops._conv1d.ascend_budget import Tile, Tiling, ub_bytes


def planned(case: Case, chip: Chip, tiling: Tiling) -> UbPlan:
    arguments = case.arguments()
    call = call_of(arguments)
    with simulated_npu(chip):
        launch = ascend_plan.launch_in_ub(call, chip, tiling)
    return compile_launch(launch.kernel, kernel_arguments(launch, call, arguments), chip).plan


def never_borrowing(tiling: Tiling) -> Tiling:
    tiles = {name: tile for name, tile in vars(tiling).items() if isinstance(tile, Tile) and tile.layout == "borrowed"}
    return replace(tiling, **{name: replace(tile, layout="plain") for name, tile in tiles.items()})


def main(chip: Chip) -> None:
    print("| Contiguous | Tokens | Borrowing | Block chosen | Budget | Planned | Largest block that plans |")
    for axis, layout in [("dim", "channels"), ("state", "columns")]:
        for tokens, borrowing in [(1, True), (1, False), (4, True)]:
            case = Case(tokens=tokens, dtype=torch.bfloat16, x_layout=layout, state_layout=layout, repeats="serial")
            tilings = list(ascend_plan.tilings(call_of(case.arguments()), chip))
            tilings = tilings if borrowing else list(map(never_borrowing, tilings))
            chosen = next(tiling for tiling in tilings if ub_bytes(tiling) <= chip.ub_bytes)
            largest = next(tiling for tiling in tilings if not planned(case, chip, tiling).overflow)
            sizes = f"{ub_bytes(chosen):,} | {planned(case, chip, chosen).bytes:,}"
            print(
                f"| {axis} | {tokens} | {'yes' if borrowing else 'no'} | {chosen.block} | {sizes} | {largest.block} |"
            )
    for engine in UPDATES:
        cases = random_engine_cases(engine, seed=1, count=16, dims=(1, 40, 259, 1100))
        for case in cases:
            check_planned(case, chip)
        print(f"{engine}: {len(cases)} calls fit UB, and their planned code agrees with the reference", flush=True)


if __name__ == "__main__":
    main(find_chip(sys.argv[1]) if sys.argv[1:] else DEFAULT_CHIP)
