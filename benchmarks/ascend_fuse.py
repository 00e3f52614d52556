"""What `fuse` does to the UB plan and the loads of real kernels. Target: no launch needs more UB than it did.

Run `scripts/setup ascend`, then `python -m benchmarks.ascend_fuse [--only PATTERN] [--tutorial FILE]`. FILE is
`003-fused-cat-slice-conv1d.py` of Triton-Ascend's tutorials. Its target is no strided load, and a block of 1,024.
"""

import argparse
import difflib
import re
from functools import partial
from pathlib import Path

from benchmarks.corpus import fetch
from tests.ascend.compiling import compiler
from tileport.ascend.analysis.configurations import Given, read_settings
from tileport.ascend.rewrite.fusion import fuse
from tileport.ascend.rewrite.tuning import Cost, tune
from tileport.backends.ascend import DEFAULT_CHIP
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project

UPDATE = "_causal_conv1d_update_kernel"
SHARED = "width=4 dim=4096 stride_w_dim=4 stride_w_width=1 stride_x_dim=1 stride_o_dim=1 HAS_BIAS=True"
SHARED += " SILU_ACTIVATION=True IS_CONTINUOUS_BATCHING=True USE_PAD_SLOT=True HAS_NULL_BLOCK=True NP2_WINDOW_COLS=1"
BY_CHANNELS = "stride_conv_state_dim=1 stride_conv_state_tok=4096"
BY_COLUMNS = "stride_conv_state_dim=3 stride_conv_state_tok=1"
ONE_TOKEN = f"{SHARED} seqlen=1 state_len=3 NP2_STATELEN=4 stride_x_token=1 stride_o_token=1"
DRAFTS = f"{SHARED} seqlen=3 state_len=5 NP2_STATELEN=8 stride_x_token=4096 stride_o_token=4096 IS_SPEC_DECODING=True"
ENGINE = {
    "channels contiguous": f"{ONE_TOKEN} {BY_CHANNELS}",
    "columns contiguous": f"{ONE_TOKEN} {BY_COLUMNS}",
    "speculative": f"{DRAFTS} {BY_CHANNELS}",
}
FLA = "D=4096 W=4 BW=4 stride_x_d=1 stride_y_d=1 ACTIVATION='silu' USE_INITIAL_STATE=True HAS_WEIGHT=True"


def cases(tutorial: Path | None) -> list[tuple[str, Path, str, str]]:
    vllm = fetch("vllm") / "vllm/model_executor/layers/mamba/ops/causal_conv1d.py"
    sglang = fetch("sglang") / "sglang/kernels/ops/mamba/causal_conv1d_triton.py"
    fla = fetch("fla-core") / "fla/modules/conv/triton/kernels.py"
    found = (
        [("tutorial", tutorial, f"{UPDATE}_gpu", f"{ONE_TOKEN} {BY_COLUMNS} dim=2048 HAS_BIAS=False")]
        if tutorial
        else []
    )
    engines = {"vLLM": vllm, "sglang": sglang}
    for library, file in engines.items():
        found += [(f"{library}, {name}", file, UPDATE, settings) for name, settings in ENGINE.items()]
    found.append(("vLLM, packed", vllm, UPDATE, f"{ENGINE['speculative']} IS_VARLEN=True"))
    return [
        *found,
        ("fla, update", fla, "causal_conv1d_update_kernel", f"{FLA} BD=256"),
        ("fla, prefill", fla, "causal_conv1d_fwd_kernel", f"{FLA} BD=64 BT=32"),
        ("fla, final state", fla, "causal_conv1d_states_fwd_kernel", f"{FLA} BD=256"),
    ]


def changed_lines(before: str, after: str, ignoring_indentation: bool) -> int:
    old, new = ([line.strip() if ignoring_indentation else line for line in t.splitlines()] for t in (before, after))
    return sum(line[0] in "+-" for line in list(difflib.unified_diff(old, new, n=0))[2:])


def cell(cost: Cost) -> str:
    room = f"{cost.ub_bytes:,}" + ", overflows" * (not cost.fits)
    return cost.error or f"{room} | {cost.loads} ({cost.strided_loads})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tutorial", type=Path)
    parser.add_argument("--only", default="", help="the cases whose names match this pattern")
    options = parser.parse_args()
    print("| Kernel | UB before | Loads (strided) | UB after | Loads (strided) | Block | Borrows | Lines changed |")
    for name, file, kernel, settings in (case for case in cases(options.tutorial) if re.search(options.only, case[0])):
        module, given = Project().open(str(file)), Given(read_settings(settings.split(), name))
        kernels = [one for one in find_kernels(module) if one.name == kernel]
        fusion = fuse(module, kernels, True, partial(tune, compiler(), given=given, chip=DEFAULT_CHIP))
        assert not fusion.refusals, fusion.refusals
        tuning = fusion.tunings[kernels[0]]
        assert not tuning.missing, tuning.missing
        lines = "{} ({})".format(*(changed_lines(module.source.text, fusion.text, flag) for flag in (False, True)))
        for one in tuning.comparisons:
            block = (
                f"{tuning.block[1]}: {cell(one.chosen)}".replace(" |", ",") if tuning.block and one.chosen else "kept"
            )
            print(
                f"| {name} | {cell(one.before)} | {cell(one.after)} | {block} | {tuning.borrows} | {lines} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
