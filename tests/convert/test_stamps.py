"""What counts as an edit of a port."""

import json
import shutil

import pytest

from tests.convert.support import tileport
from tests.support import ROOT, run_python
from tileport.port.stamp import is_untouched, stamped

MODULE = '''\
import torch, os  # both
# why
from b import y
from b import x as z
def f(a, *, b=u'x'):
        """ Two
           lines.  """
        #tight
        del (a, b)
        return f"{a:>{b}}" 'c', {**z, 1: 0XFF}, (  # one
            1.0)  # two
'''
STAMPED = stamped(MODULE, "# tileport: source=0")


def ruff(*arguments):
    done = run_python("-m", "ruff", *arguments, "--isolated", "--no-cache")
    assert done.returncode == 0, done.stdout + done.stderr


def reformat(*files):
    ruff("check", "--select", "I", "--fix", *files)
    ruff("format", "--line-length", "60", "--config", "format.quote-style='single'", *files)


def test_the_digest_never_changes():
    assert STAMPED.endswith("# tileport: format=2 sha256=67016244ecb7cde0c35c126b6e0bc14d\n")


def test_formatting_is_no_edit(tmp_path):
    (file := tmp_path / "port.py").write_text(STAMPED)
    reformat(file)
    assert file.read_text().startswith("import os\n") and is_untouched(file.read_bytes())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("#tight", "#loose"),
        ("# why", "# why\n#"),
        ("# one\n            1.0)  # two", "# two\n            1.0)  # one"),
        ("Two", "Three"),
        ("1.0", "1"),
        ("'c'", "' c'"),
        ("x as z", "x"),
        ("a, *, b", "a, b"),
        ("source=0", "source=1"),
        ("def f", "def f("),
        ("format=2", "format=3"),
    ],
)
def test_anything_else_is(old, new):
    assert is_untouched(STAMPED.encode())
    assert not is_untouched(STAMPED.replace(old, new).encode())


@pytest.mark.parametrize("options", [[], ["--host"]], ids=["device", "host"])
def test_a_formatted_port_is_clean_and_is_replaced(tmp_path, options):
    folder = shutil.copytree(ROOT / "kernels" / "rms_norm", tmp_path / "rms_norm")
    port = folder / "tensor_descriptor.py"
    assert tileport("convert", folder, *options).exit_code == 0
    fresh = port.read_text()
    reformat(port)
    assert port.read_text() != fresh
    assert json.loads(tileport("check", port, "--json").stdout)["diagnostics"] == []
    assert tileport("convert", folder, *options).exit_code == 0 and port.read_text() == fresh


def test_the_first_format_is_still_read():
    files = (ROOT / "tests" / "release" / "data").rglob("*.py")
    ports = [data for file in files if b"# tileport: format=1" in (data := file.read_bytes())]
    assert len(ports) > 3 and all(map(is_untouched, ports))
    assert not any(is_untouched(data.replace(b"import", b"import ", 1)) for data in ports)
