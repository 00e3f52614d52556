"""Every kind of operation, on every target, under both versions of Triton."""

import functools
import json
import re

import pytest

from tests.explain.support import DATA, accesses, by_name, explain
from tests.support import environment, run_python

TMA = "llvm.nvvm.cp.async.bulk.tensor."
TRITONS = ["triton36", "triton39"]
PLACES = {
    "load": ("tiles", 9, 12, "tile = x.load([0, 0])"),
    "store": ("tiles", 10, 5, "x.store([16, 0], tile + 1)"),
    "atomic_add": ("tiles", 11, 5, "y.atomic_add([0], tl.sum(tile, 0))"),
    "gather": ("gathers", 18, 14, "picked = table.gather(tl.load(picks_ptr + lanes), 0)"),
    "scatter": ("scatters", 25, 5, "table.scatter(tl.zeros([16, BLOCK], tl.float32), tl.arange(0, 16) * 2, 0)"),
}
MISSING = {("sm_90", "gather"), ("sm_90", "scatter"), ("sm_120", "scatter")}


@functools.cache
def report(triton):
    return explain("operations.py", "--arch", "all", triton=triton)


def find(triton, arch, kind):
    name, *place = PLACES[kind]
    kernel = by_name(report(triton), arch)[name]
    (operation,) = (item for item in accesses(kernel) if item["kind"] == kind)
    assert [operation[key] for key in ("file", "line", "column", "source")] == ["operations.py", *place]
    assert kernel["untraced"] == []
    return kernel, operation


@pytest.mark.parametrize("kind", PLACES)
@pytest.mark.parametrize("arch", ["sm_90", "sm_100", "sm_120"])
@pytest.mark.parametrize("triton", TRITONS)
def test_a_target_with_tma(triton, arch, kind):
    kernel, operation = find(triton, arch, kind)
    copy, done = "cp.async.bulk.tensor.2d", "global.mbarrier::complete_tx::bytes"
    hint = {"cache_hint": 0}
    expected = {
        "load": (f"{copy}.shared::cluster.{done}", "g2s.tile.2d", {"multicast": 0, **hint, "cta_group": 0})
        if triton == "triton36"
        else (f"{copy}.shared::cta.{done}", "g2s.cta.tile.2d", hint),
        "store": (f"{copy}.global.shared::cta.bulk_group", "s2g.tile.2d", hint),
        "atomic_add": ("cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group", "reduce.add.tile.1d", hint),
        "gather": (f"{copy}.tile::gather4.shared::cta.{done}", "g2s.cta.tile.gather4.2d", hint),
        "scatter": (f"{copy}.tile::scatter4.global.shared::cta.bulk_group", "s2g.tile.scatter4.2d", hint),
    }[kind]
    (found,) = operation["instructions"]
    assert (found["instruction"], found["intrinsic"].removeprefix(TMA), found["flags"]) == expected
    if (arch, kind) in MISSING:
        assert (operation["lowering"], kernel["compiles"]) == ("refused", False)
        assert operation["reason"].startswith(f"{arch} has no TMA {kind}")
        assert (kernel["refusal"]["line"], kernel["refusal"]["code"]) == (operation["line"], "TP720")
        assert f".tile::{kind}4" in kernel["refusal"]["compiler_said"]
    else:
        assert (operation["lowering"], kernel["compiles"]) == ("tma", True)


@pytest.mark.parametrize("kind", PLACES)
@pytest.mark.parametrize("arch", ["sm_80", "gfx942"])
@pytest.mark.parametrize("triton", TRITONS)
def test_a_target_without_tma(triton, arch, kind):
    kernel, operation = find(triton, arch, kind)
    assert (operation["lowering"], kernel["compiles"], kernel["scratch_bytes"]) == ("pointers", True, 0)
    assert kernel["setup"] == {"descriptors": 0, "replace_instructions": 0, "in_a_loop": False}
    reads, writes, adds = r"ld\.|\w+_load", r"st\.|\w+_store", r"(atom|red)\..*add|\w+_atomic_add"
    pattern = {"load": reads, "gather": reads, "store": writes, "scatter": writes, "atomic_add": adds}[kind]
    assert operation["instructions"]
    assert all(re.match(pattern, item["instruction"]) and not item["intrinsic"] for item in operation["instructions"])


PLAIN_COMPILE = """
import json, triton
from triton.backends.compiler import GPUTarget
from operations import tiles
types = {"x_ptr": "*fp32", "y_ptr": "*fp32", "rows": "i32", "columns": "i32", "BLOCK": "constexpr"}
aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
kernel = triton.compile(triton.compiler.ASTSource(tiles, types, {"BLOCK": 64}, aligned), GPUTarget("cuda", 90, 32))
costs = [kernel.metadata.shared, kernel.metadata.global_scratch_size, kernel.asm["ptx"].count("tensormap.replace")]
print(json.dumps([triton.__version__, *costs]))
"""


@pytest.mark.parametrize("triton", TRITONS)
def test_the_costs_are_those_of_a_plain_compile(triton, tmp_path):
    variables = {"TRITON_CACHE_DIR": str(tmp_path), "TRITON_INTERPRET": "0"}
    plain = run_python("-c", PLAIN_COMPILE, python=environment(triton) / "bin" / "python", cwd=DATA, env=variables)
    kernel = by_name(report(triton), "sm_90")["tiles"]
    costs = [kernel["shared_bytes"], kernel["scratch_bytes"], kernel["setup"]["replace_instructions"]]
    assert [report(triton)["triton"], *costs] == json.loads(plain.stdout)
    assert (kernel["setup"]["descriptors"], kernel["scratch_bytes"]) == (2, 256)
    fields = [item for item in kernel["operations"][0]["instructions"] if ".replace." in item["instruction"]]
    assert fields and all(item["intrinsic"].startswith("llvm.nvvm.tensormap.replace.") for item in fields)


@pytest.mark.parametrize("triton", TRITONS)
def test_refusals_are_in_plain_words_at_their_line(triton):
    kernels = by_name(explain("refusals.py", "--arch", "sm_120", triton=triton), "sm_120")
    expected = {
        "narrow": (7, "Descriptor block shape must have at least 16 bytes in the last dimension"),
        "float_maximum": (14, "a descriptor has no atomic_max for fp32 elements"),
        "huge": (18, "a program needs 131,080 bytes of shared memory, and sm_120 has 101,376"),
        "asserts": (25, "BLOCK must be over 100"),
        "few_rows": (32, "descriptor gather must have at least 8 rows"),
    }
    assert list(kernels) == list(expected)
    for name, (line, message) in expected.items():
        assert kernels[name]["refusal"]["line"] == line and kernels[name]["refusal"]["message"].startswith(message)
    assert [(item["kind"], item["lowering"]) for item in kernels["few_rows"]["operations"]] == [("gather", "refused")]


@pytest.mark.parametrize("triton", TRITONS)
def test_warp_specialisation_and_a_descriptor_made_in_a_loop(triton):
    found = explain("loops.py", "--arch", "sm_100", "--set", "[abc]=fp16", triton=triton)
    specialised, rebuilds = found["kernels"]
    assert [(item["kind"], item["lowering"], len(item["instructions"])) for item in specialised["operations"]] == [
        ("load", "tma", 1),
        ("load", "tma", 1),
        ("store", "tma", 1),
    ]
    assert (specialised["untraced"], rebuilds["setup"]["in_a_loop"]) == ([], True)
    intrinsics = [item["instructions"][0]["intrinsic"] for item in accesses(rebuilds)]
    assert intrinsics == [f"{TMA}reduce.{name}.tile.1d" for name in ("and", "or", "xor", "min", "max")]
    assert found["notes"] == ["factory.<locals>.inner is left out: importing loops.py does not define it."]
