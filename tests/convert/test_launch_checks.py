"""A port's own checks and allocator, with nothing of tileport's around them."""

import json

import pytest

from tests.convert.support import DATA, convert, kernel_text
from tests.support import ROOT, run_python

EXPECTED = {
    "in backward": 32.0,
    "in a new thread": [32.0, "function"],
    "own allocator": True,
    "no rows": 0.0,
    "no columns": 0.0,
    "stride": "x_stride=9 must be a multiple of 16 bytes of x_ptr for tensor descriptors",
    "base": "x_ptr must start on a 16-byte boundary for tensor descriptors",
    "block": "BLOCK=2 must be a multiple of 16 bytes of x_ptr for tensor descriptors",
    "extent": "n_cols=2147483648 must be an integer below 2**31 for tensor descriptors",
    "float extent": "n_cols=7.5 must be an integer below 2**31 for tensor descriptors",
    "inner stride": "stride_ak=1, stride_bn=32, stride_cn=1 must be 1 for tensor descriptors",
}


@pytest.mark.parametrize("interpret", ["1", pytest.param("0", marks=pytest.mark.gpu)])
def test_launches(interpret):
    done = run_python(DATA / "launch_errors.py", ROOT / "kernels", env={"TRITON_INTERPRET": interpret})
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == EXPECTED


@pytest.mark.gpu
def test_the_autotuner_skips_a_block_that_is_too_small(tmp_path):
    tuner = '@triton.autotune([triton.Config({"B": n}) for n in range(2, 17, 14)], key=[])'  # unseen by convert
    body = "at = tl.program_id(0) * B + tl.arange(0, B)\ntl.store(y_ptr + at, at, at < N)"
    (tmp_path / "source.py").write_text(kernel_text(body, "y_ptr, N, B: tl.constexpr", tuner))
    convert(tmp_path / "source.py", tmp_path / "ported.py")
    script = (
        "import torch; from ported import _sample_kernel_td as k; y = torch.zeros(16, device='cuda')\n"
        "k[(8,)](y, 5); print(k.best_config.kwargs, y.sum().item())"
    )
    done = run_python("-c", script, cwd=tmp_path, env={"TRITON_INTERPRET": "0"})
    assert done.stdout.strip() == "{'B': 16} 10.0", done.stderr


BAD_STRIDE = f"ValueError: {EXPECTED['stride']}"
REPEATED = {
    **dict.fromkeys(["new tensors", "new sizes", "moved storage", "keeps no tensor", "unaligned scalars"], True),
    **dict.fromkeys(
        ["changing values", "one row for all", "no rows", "autotuned", "first in a new thread", "first in backward"],
        True,
    ),
    "base, after a good launch": f"ValueError: {EXPECTED['base']}",
    "stride, after a good launch": BAD_STRIDE,
}
ON_THE_CARD = {
    **dict.fromkeys(["CUDA graph", "compiled", "compiled and autotuned"], True),
    "stride, compiled": BAD_STRIDE,
    "one graph": [True] * 3,
}


@pytest.mark.parametrize("interpret", ["1", pytest.param("0", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("options", [[], ["--host"]], ids=["device", "host"])
def test_repeated_launches(tmp_path, options, interpret):
    convert(DATA / "repeated.py", tmp_path / "ported.py", *options)
    done = run_python(DATA / "repeated_launches.py", cwd=tmp_path, env={"TRITON_INTERPRET": interpret})
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == (REPEATED if interpret == "1" else REPEATED | ON_THE_CARD)
