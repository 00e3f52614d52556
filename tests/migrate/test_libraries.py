"""Whole public libraries. `python benchmarks/migrate_ops.py` under `verify` covers more ops than fit here."""

import ast
import json
import shutil
import sys

import pytest

from benchmarks.corpus import fetch
from tests.migrate.support import migrate, report
from tests.support import ROOT, environment, run_python, run_tileport


@pytest.fixture(scope="module")
def fla(tmp_path_factory):
    tree = shutil.copytree(fetch("fla-core") / "fla", tmp_path_factory.mktemp("migrated") / "fla")
    return tree, report(tree)


def rewritten(result):
    return sum(kernel["block_pointers"] for file in result["files"] for kernel in file["kernels"])


def removed_api(tree):
    texts = [path.read_text() for path in tree.rglob("*.py")]
    removed = ("make_block_ptr", "advance", "boundary_check", "padding_option")
    nodes = [node for text in texts if any(name in text for name in removed) for node in ast.walk(ast.parse(text))]
    accesses = [
        node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) in ("tl.load", "tl.store")
    ]
    keywords = [keyword for call in accesses for keyword in call.keywords if keyword.arg in removed]
    return keywords + [node for node in nodes if getattr(node, "attr", None) in removed]


def test_no_block_pointer_is_left_in_fla(fla):
    tree, result = fla
    assert (rewritten(result), result["diagnostics"], result["errors"]) == (1866, [], [])
    assert removed_api(tree) == []
    assert migrate(tree, "--check").exit_code == 0


def test_flag_gems_keeps_block_pointers_only_in_strings(tmp_path):
    tree = shutil.copytree(fetch("flag_gems") / "flag_gems", tmp_path / "flag_gems")
    result = report(tree)
    assert (rewritten(result), {diagnostic["code"] for diagnostic in result["diagnostics"]}) == (191, {"TP304"})
    assert removed_api(tree) == []


def test_migrated_fla_imports_on_triton_39_with_no_patch(fla):
    script = "import fla.ops, fla.modules, fla.ops.cp.chunk_delta_h, triton; print(triton.__version__)"
    result = run_python("-c", script, python=environment("triton39") / "bin" / "python", cwd=fla[0].parent)
    assert result.stdout.startswith("3.9"), result.stderr


def test_migrated_ops_give_on_triton_39_what_the_originals_give(fla):
    python = environment("triton39") / "bin" / "python"
    options = ("--port-python", python, "--arch", "none", "--repeats", "1", "--jobs", "1", "--json")
    command = (sys.executable, ROOT / "benchmarks" / "migrate_ops.py", "chunk_gated_delta_rule", "fused_chunk_based")
    result = run_tileport("verify", fetch("fla-core") / "fla", fla[0], *options, "--", *command)
    verdicts = [(kernel["verdict"], kernel["bit_for_bit"]) for kernel in json.loads(result.stdout)["kernels"]]
    assert len(verdicts) >= 12 and set(verdicts) == {("equal", True)}, result.stdout
