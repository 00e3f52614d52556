"""What ports carry: as text, under the hardware model, under Triton's own interpreter, and compiled."""

import ast
import builtins
import json

import pytest

from tests.convert.support import DATA as KERNELS
from tests.convert.support import attempt, convert, kernel_text
from tests.pasted.support import DATA, failures, write_pasted
from tests.support import environment, run_python
from tileport import support
from tileport.codegen.standalone import global_reads


@pytest.fixture
def folder(tmp_path):
    write_pasted(tmp_path)
    return tmp_path


def python(name):
    return environment(name) / "bin" / "python"


def test_each_text_defines_its_name_and_reads_only_support_and_triton():
    texts = support.support_templates()
    for name, text in texts.items():
        (definition,) = ast.parse(text).body
        assert definition.name == name
        assert global_reads(text) <= {*texts, *vars(builtins), "tl", "triton"}, name
        assert "type: ignore" not in text and " -> " not in text


def test_an_atomic_has_the_parameters_of_its_store():
    assert support.parameters("_atomic_or_scalar") == support.parameters("_store_scalar") == ("ptr", "value", "mask")


def test_an_atomic_reaches_no_other_way_of_writing():
    texts = support.support_templates()
    writers = {name for name in texts if name.startswith(("_store", "_atomic"))}
    for name in (name for name in writers if name.startswith("_atomic")):
        operation = "_".join(name.split("_")[:3])
        assert all(used.startswith(operation) for used in global_reads(texts[name]) & writers), name


def test_support_gives_way_to_the_users_names():
    text = attempt(kernel_text("_require = tl.arange(0, B)\ntl.store(y_ptr + _require, 1, _require < N)")).text
    assert "def _require_2(" in text and " _require(" not in text


def test_tileport_reads_the_support_without_importing_triton():
    code = "import sys, tileport.support as s; s.support_templates(); print({'triton', 'torch'} & set(sys.modules))"
    assert run_python("-c", code).stdout == "set()\n"


@pytest.mark.parametrize(
    ("script", "mode", "triton"),
    [
        ("device_code.py", "model", "triton36"),
        ("device_code.py", "interpreter", "triton39"),
        ("host_code.py", "model", "triton36"),
    ],
)
def test_on_the_cpu(folder, script, mode, triton):
    assert failures(folder, script, mode, python=python(triton)) == ""


@pytest.mark.parametrize("triton", ["triton36", "triton39"])
def test_the_launcher(folder, triton):
    assert failures(folder, "launcher.py", "driver", python=python(triton)) == ""


@pytest.mark.parametrize(("triton", "options"), [("triton36", ["--host"]), ("triton39", [])], ids=["host", "device"])
def test_ports_run_under_tritons_own_interpreter(tmp_path, triton, options):
    for source in (KERNELS / "indexed.py", DATA / "renamed.py"):
        convert(source, tmp_path / f"ported_{source.name}", *options)
    env = {"TRITON_INTERPRET": "1", "PYTHONPATH": f"{tmp_path}:{KERNELS}"}
    done = run_python(DATA / "interpreted_ports.py", "indexed", "renamed", python=python(triton), env=env)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert "gain_kernel" in results and len(results) > 5
    assert not any(results.values()), results
