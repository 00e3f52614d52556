"""`verify --target ascend` on the conv1d kernels of vLLM, sglang and fla, fused. Target: each is equal.

`python -m benchmarks.ascend_verify [LIBRARY...] [--planned] [--tutorial FILE]`. FILE is as for `ascend_fuse`.
With `--planned`, which needs `scripts/setup ascend`, `fuse` then chooses blocks and borrowed axes for the recorded
launches, and a second `verify` replays and compiles the result.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from benchmarks.corpus import fetch
from tests.ascend.compiling import users_environment
from tileport.ascend.toolchain.definitions import load_definition

FILES = {
    "vllm": "vllm/model_executor/layers/mamba/ops/causal_conv1d.py",
    "sglang": "sglang/kernels/ops/mamba/causal_conv1d_triton.py",
    "fla-core": "fla/modules/conv/triton/kernels.py",
}
KERNELS = {
    "vllm": ["_causal_conv1d_update_kernel", "_causal_conv1d_fwd_kernel"],
    "sglang": ["_causal_conv1d_update_kernel", "_causal_conv1d_fwd_kernel"],
    "fla-core": ["causal_conv1d_update_kernel", "causal_conv1d_fwd_kernel", "causal_conv1d_states_fwd_kernel"],
    "tutorial": ["_causal_conv1d_update_kernel_gpu"],
}
DIM, LENGTHS = 300, [1, 2, 11]


def launch(library: str, file: str) -> None:
    """Runs under `verify`, and takes each function without the rest of its library."""
    import torch
    import triton
    import triton.language as tl

    from tests.fuse.calls import sglang_call
    from tests.ops.conv1d_cases import laid_out

    platform = SimpleNamespace(is_arch_support_pdl=lambda: False, is_cpu=lambda: False)
    provided = {"triton": triton, "tl": tl, "current_platform": platform, **vars(platform)}
    provided |= {"NULL_BLOCK_ID": 0, "PAD_SLOT_ID": -1}

    def own(name: str):
        return load_definition(Path(file), name, provided)

    def indices(*values: int) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.int32)

    torch.manual_seed(0)
    if library == "tutorial":  # its own shapes, and then a last block that is not full
        for dim in (2048, 2048 + DIM):
            x, state, weight = (torch.randn(shape).bfloat16() for shape in ((3, dim), (4, dim, 3), (dim, 4)))
            own("causal_conv1d_update_device")(x, state, weight, None, "silu", conv_state_indices=indices(2, -1, 0))
        return
    if library == "fla-core":
        flags = {"USE_INITIAL_STATE": True, "HAS_WEIGHT": True, "HAS_BIAS": False, "HAS_RESIDUAL": False}
        for width, tokens in ((4, 2), (3, 19)):
            x, state, weight = torch.randn(2, tokens, DIM), torch.randn(2, DIM, width), torch.randn(DIM, width)
            y, sizes = torch.zeros_like(x), {"D": DIM, "W": width, "BW": 4, "BD": 128}
            update, forward, final = map(own, KERNELS[library])
            update[3, 2](x, state, None, y, weight, None, *x.stride()[::2] * 2, **sizes, **flags, ACTIVATION="silu")
            for has_state in (True, False):
                given = flags | sizes | {"USE_INITIAL_STATE": has_state, "IS_VARLEN": False, "ACTIVATION": None}
                arguments = x, y, weight, None, None, None, state, None, 2, tokens, *x.stride()
                forward[3, triton.cdiv(tokens, 8), 2](*arguments, BT=8, NB=1, **given)
            final[3, 2](x, state, torch.zeros_like(state), None, tokens, DIM, width, *x.stride(), 128, 4, True, False)
        return
    for settings in ({}, {"layout": "columns", "width": 3}, {"mode": "speculative", "tokens": 3}):
        call = sglang_call(dim=DIM, **settings) | {"conv_state_indices": indices(5, 1, 2)}
        if library == "vllm":
            call["num_accepted_tokens"] = call.pop("num_accept_tokens", None)
        own("causal_conv1d_update")(**call)
    starts = torch.tensor([0, *LENGTHS]).cumsum(0).int()
    if library == "vllm":  # packed
        call |= {"x": torch.randn(6, DIM).half(), "query_start_loc": indices(0, 1, 4, 6), "max_query_len": 3}
        own("causal_conv1d_update")(**call)
    prefill = torch.randn(sum(LENGTHS), DIM).half().T, torch.randn(DIM, 4).half(), torch.randn(DIM).half()
    prefill += laid_out("channels", 6, DIM, 3, torch.float16), starts, *[LENGTHS] * (library == "sglang")
    name = "causal_conv1d_fn" if library == "vllm" else "_causal_conv1d_fn_triton"
    own(name)(*prefill, cache_indices=indices(4, 1, 2), has_initial_state=torch.tensor([True, False, True]))


def run(library: str, source: Path, planned: bool) -> int:
    fused = source.with_name("fused.py")  # inside its package, which may be importable only in part
    tileport, saved = [sys.executable, "-m", "tileport"], source.with_name("launches")
    fuse, names = [*tileport, "fuse", source, "--out", fused], [f"--kernel={name}" for name in KERNELS[library]]
    verify = [*tileport, "verify", source, fused, "--target=ascend", "--jobs=1"]
    code = f"from benchmarks.ascend_verify import launch; launch({library!r}, {str(source)!r})"
    subprocess.run([*fuse, *names], check=True, stdout=subprocess.DEVNULL)
    status = subprocess.call([*verify, "--arch=none", "--save", saved, "--", sys.executable, "-c", code])
    if status or not planned:
        return status
    if library == "sglang":  # its prefill kernel unrolls 16 tokens, and takes the planner minutes
        names = names[:1]
    variables = os.environ | users_environment()
    for line in subprocess.check_output([*fuse, *names, "--replay", saved], env=variables, text=True).splitlines():
        if re.search("^fused|borrowed|is now|WORSE", line):
            print(line, flush=True)
    return subprocess.call([*verify, "--replay", saved], env=variables)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*")
    parser.add_argument("--planned", action="store_true")
    parser.add_argument("--tutorial", type=Path)
    options = parser.parse_args()
    statuses = []
    for library in options.libraries or [*FILES, *["tutorial"] * bool(options.tutorial)]:
        with tempfile.TemporaryDirectory() as folder:
            if library == "tutorial":
                source = shutil.copyfile(options.tutorial, Path(folder, "tutorial.py"))
            else:
                source = shutil.copytree(fetch(library), Path(folder, "copy")) / FILES[library]
            statuses.append(run(library, source, options.planned))
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
