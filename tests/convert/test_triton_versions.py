"""The ports of the examples, plain and with --host, on each Triton as it is installed."""

import shutil

import pytest

from tests.convert.support import DATA, tileport
from tests.support import ROOT, environment, run_python


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    folders = []
    for options in ([], ["--host"]):
        copy = shutil.copytree(ROOT / "kernels", tmp_path_factory.mktemp("ports") / "kernels")
        for folder in sorted(path.parent for path in copy.glob("*/original.py")):
            assert tileport("convert", folder, "--arch", "sm_90", *options).exit_code == 0
            folders.append(str(folder))
    return folders


@pytest.mark.parametrize("interpret", ["1", "0"], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("version", ["3.6", "3.7", "3.8", "3.9"])
def test_example_ports(ports, version, interpret):
    python = environment(f"triton{version.replace('.', '')}") / "bin" / "python"
    result = run_python(DATA / "example_ports.py", *ports, python=python, env={"TRITON_INTERPRET": interpret})
    assert result.returncode == 0, result.stdout + result.stderr
    triton, *passed = result.stdout.splitlines()
    assert triton.startswith(version) and passed == ports
