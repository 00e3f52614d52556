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
from tileport.ascend.rewrite.module import support_texts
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
# sglang launches with BLOCK_M=16, which takes the planner minutes.
PREFILL = "dim=4096 width=4 KERNEL_WIDTH=4 NP2_STATELEN=4 BLOCK_M=8 stride_w_dim=4 stride_w_width=1 stride_x_dim=1"
PREFILL += " stride_o_dim=1 stride_istate_dim=1 stride_istate_token=4096 has_initial_states_ptr=*i1 HAS_BIAS=True"
PREFILL += " SILU_ACTIVATION=True HAS_NULL_BLOCK=True HAS_INITIAL_STATES=True HAS_CACHE=True USE_PAD_SLOT=True"
PREFILL += " IS_CONTINUOUS_BATCHING=True USE_BLOCK_TABLE=False OUTPUT_SPLIT_SIZE=0 launch_pdl=False"
FP32 = " ".join(f"{name}_ptr=*fp32" for name in ("x", "w", "bias", "o", "conv_state", "initial_states"))
WIDTH_2 = "width=2 KERNEL_WIDTH=2 stride_w_dim=2 state_len=1 NP2_STATELEN=1"
TUTORIAL = f"{ONE_TOKEN} {BY_COLUMNS} dim=2048 HAS_BIAS=False"
FLA = "D=4096 W=4 BW=4 stride_x_d=1 stride_y_d=1 ACTIVATION='silu' USE_INITIAL_STATE=True HAS_WEIGHT=True"


def cases(tutorial: Path | None) -> list[tuple[str, Path, str, str]]:
    vllm = fetch("vllm") / "vllm/model_executor/layers/mamba/ops/causal_conv1d.py"
    sglang = fetch("sglang") / "sglang/kernels/ops/mamba/causal_conv1d_triton.py"
    fla = fetch("fla-core") / "fla/modules/conv/triton/kernels.py"
    found = [("tutorial", tutorial, f"{UPDATE}_gpu", TUTORIAL)] if tutorial else []
    engines = {"vLLM": vllm, "sglang": sglang}
    for library, file in engines.items():
        found += [(f"{library}, {name}", file, UPDATE, settings) for name, settings in ENGINE.items()]
    found.append(("vLLM, packed", vllm, UPDATE, f"{ENGINE['speculative']} IS_VARLEN=True"))
    found.append(("vLLM, width 2", vllm, UPDATE, f"{ENGINE['channels contiguous']} {WIDTH_2}"))
    found.append(("vLLM, speculative, fp32", vllm, UPDATE, f"{ENGINE['speculative']} {FP32}"))
    return [
        *found,
        *((f"{library}, prefill", file, "_causal_conv1d_fwd_kernel", PREFILL) for library, file in engines.items()),
        ("vLLM, prefill, fp32", vllm, "_causal_conv1d_fwd_kernel", f"{PREFILL} {FP32}"),
        ("fla, update", fla, "causal_conv1d_update_kernel", f"{FLA} BD=256"),
        ("fla, prefill", fla, "causal_conv1d_fwd_kernel", f"{FLA} BD=64 BT=32"),
        ("fla, final state", fla, "causal_conv1d_states_fwd_kernel", f"{FLA} BD=256"),
    ]


def changed_lines(before: str, after: str) -> str:
    """All of them, and those that are not in a support function."""
    defined = re.findall(r"(?m)^(?:def|class) (\w+)", after)
    support = sum(text.count("\n") + 3 for name, text in support_texts().items() if name in defined)
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0))[2:]
    total = sum(line[0] in "+-" for line in lines)
    return f"{total} ({total - support})"


def cell(cost: Cost) -> str:
    room = f"{cost.ub_bytes:,}" + ", overflows" * (not cost.fits)
    return cost.error or f"{room} | {cost.loads} ({cost.strided_loads})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tutorial", type=Path)
    parser.add_argument("--only", default="", help="the cases whose names match this pattern")
    options = parser.parse_args()
    print("| Kernel | UB | Loads (strided) | Fused | Loads | With no plan | Block | Borrows | Lines | With no plan |")
    for name, file, kernel, settings in (case for case in cases(options.tutorial) if re.search(options.only, case[0])):
        module, given = Project().open(str(file)), Given(read_settings(settings.split(), name))
        kernels = [one for one in find_kernels(module) if one.name == kernel]
        fusion = fuse(module, kernels, True, partial(tune, compiler(), given=given, chip=DEFAULT_CHIP))
        assert not fusion.refusals, fusion.refusals
        tuning, unplanned = fusion.tunings[kernels[0]], fuse(module, kernels, True)
        assert not tuning.missing, tuning.missing
        lines = " | ".join(changed_lines(module.source.text, one.text) for one in (fusion, unplanned))
        for one in tuning.comparisons:
            types = one.signature.types | dict.fromkeys(unplanned.kernels[0].grid, "i32")
            plain = compiler().compile(file, kernel, types, one.signature.constants, text=unplanned.text).plan.bytes
            block = (
                f"{tuning.block[1]}: {cell(one.chosen)}".replace(" |", ",") if tuning.block and one.chosen else "kept"
            )
            costs = f"{cell(one.before)} | {cell(one.after)} | {plain:,}"
            print(f"| {name} | {costs} | {block} | {tuning.borrows} | {lines} |", flush=True)


if __name__ == "__main__":
    main()
