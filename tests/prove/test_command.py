"""The command on what tileport writes, and on bad input."""

import importlib.util
import json
import shutil

import pytest

from tests.convert.support import tileport
from tests.product.test_structure import import_graph
from tests.support import ROOT, run_tileport
from tileport import api

EXAMPLES = sorted((ROOT / "kernels").iterdir())
HOSTED = ["kv_cache_scatter", "prefill_attention", "rms_norm"]  # `benchmarks.proofs examples --host` has all
DATA = "x out weight table a b c q k v k_cache v_cache cos sin logits"
INDICES = {"ids": "int64", "slots": "int64", "token_ids": "int64", "ranks": "int64", "positions": "int64"}
INDICES |= dict.fromkeys(["page_table", "lengths", "cu_seqlens"], "int32")
BLOCKS = "BLOCK BLOCK_T BLOCK_D BLOCK_W BLOCK_M BLOCK_N BLOCK_K BLOCK_H HEAD_DIM PAGE_SIZE HALF"
# Its port moves a tile if the block divides D, and runs if not.
PAGED = """
import triton
import triton.language as tl


@triton.jit
def paged_kernel(x_ptr, out_ptr, n, D, stride, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at = i // D * stride + i % D
    tl.store(out_ptr + at, tl.load(x_ptr + at, mask=i < n), mask=(i < n) & (i % 7 != 2))
"""


def test_the_examples_are_proved_plain_and_host(tmp_path):
    for example in (ROOT / "kernels" / name for name in HOSTED):
        hosted = shutil.copytree(example, tmp_path / example.name)
        (hosted / "tensor_descriptor.py").write_text(api.convert(hosted / "original.py", host=True))
    (paged := tmp_path / "paged").mkdir()
    (paged / "original.py").write_text(PAGED)
    (paged / "tensor_descriptor.py").write_text(
        api.convert(paged / "original.py", arch="sm_90", host=True, assume_aligned=True)
    )
    assert "D_BLOCK_ALIGNED" in (paged / "tensor_descriptor.py").read_text()
    values = {f"{name}_ptr": dtype for name, dtype in (dict.fromkeys(DATA.split(), "float16") | INDICES).items()}
    values |= dict.fromkeys(BLOCKS.split(), 32) | {"eps": 0.5, "scale": 0.5}
    settings = [f"--set={name}={value}" for name, value in values.items()]
    options = ["--generate", "--launches", "0", "--arch", "none", "--jobs", "1", "--json"]
    done = run_tileport("prove", *EXAMPLES, *tmp_path.iterdir(), *settings, *options)
    kernels = json.loads(done.stdout)["kernels"]
    assert [(kernel["name"], kernel["reason"]) for kernel in kernels if kernel["verdict"] != "proved"] == []
    assert done.returncode == 0 and len(kernels) == len(EXAMPLES) + len(HOSTED) + 1
    assert all("the port's launch check passes" in kernel["assumptions"] for kernel in kernels)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("BLOCK", "give NAME=VALUE"), ("BLOCK=two", "give NAME=VALUE"), ("WIDTH=2", "no kernel has")],
)
def test_a_bad_setting_gets_one_message(setting, message):
    done = tileport("prove", ROOT / "kernels" / "softmax", "--set", setting)
    assert done.exit_code == 2 and message in done.output


def test_a_missing_solver_says_what_to_install(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: None if name == "z3" else find(name, *rest))
    done = tileport("prove", ROOT / "kernels" / "softmax")
    assert done.exit_code == 2 and "install tileport[prove]" in done.output


def test_it_shares_none_of_the_converters_reading():
    graph = import_graph()
    reached = [module for module in graph if module.partition(".")[0] == "prove"]
    for module in reached:
        reached += graph[module] - set(reached)
    packages = {module.partition(".")[0] for module in reached}
    assert "prove" in packages and not packages & {"analysis", "codegen", "descriptors", "pointers", "port"}


def test_migrate_proves_what_it_wrote_against_a_copy_of_the_original(tmp_path):
    source = (ROOT / "tests" / "prove" / "data" / "originals.py").read_text()
    kernel = next(part for part in source.split("\n\n\n") if "make_block_ptr" in part)
    (tmp_path / "sums.py").write_text(f"import triton\nimport triton.language as tl\n\n\n{kernel}\n")
    assert "neither --diff nor --check" in tileport("migrate", tmp_path, "--prove", "--diff").output
    done = run_tileport("migrate", tmp_path, "--prove", "--json")
    (proof,) = json.loads(done.stdout)["proofs"]
    assert [(kernel["name"], kernel["verdict"]) for kernel in proof["kernels"]] == [("block_kernel", "proved")]
    assert done.returncode == 0 and "make_block_ptr" not in (tmp_path / "sums.py").read_text()


ROW = """
import torch
import triton
import triton.language as tl

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))


@triton.jit
def row_kernel(x_ptr, out_ptr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    tl.store(out_ptr + cols, tl.load(x_ptr + cols, mask=cols < {width}, other=0.0))


@triton.jit
def table_kernel(sources, out_ptr, BLOCK: tl.constexpr):
    row = tl.load(sources).to(tl.pointer_type(tl.float32))
    tl.store(out_ptr + tl.arange(0, BLOCK), tl.load(row + {lanes}))
"""


def test_guesses_cover_large_constant_sizes_and_tables_of_addresses(tmp_path):
    (tmp_path / "original.py").write_text(ROW.format(width="WIDTH", lanes="tl.arange(0, BLOCK)"))
    (tmp_path / "port.py").write_text(ROW.format(width="min(WIDTH, 64)", lanes="0 + tl.arange(0, BLOCK)"))
    done = run_tileport("prove", "original.py", "port.py", "--arch", "none", "--jobs", "1", "--json", cwd=tmp_path)
    row, table = json.loads(done.stdout)["kernels"]
    assert row["verdict"] == "different" and int(row["failed_for"]["WIDTH"]) > 64
    assert table["verdict"] == "proved" and table["proved_for"][0]["sources"] == "int64"
