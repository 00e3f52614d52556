"""Output, exit status, ignore comments, settings and bad input."""

import json
import re

import pytest

from tests.check.support import DATA, IMPORTS, codes, findings, tileport
from tests.support import ROOT, run_python
from tileport.diagnostics.rules import catalogue

KERNEL = f"""{IMPORTS}
@triton.jit
def kernel(x, M, N):
    first = tl.make_tensor_descriptor(
        x,
        [M, N],
        [N, 1],
        [8, 32],
    )
    if M > 1:
        first.load([0, 1])
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    return tmp_path / "kernel.py"


def test_text_points_at_the_stride(path):
    result = tileport("check", path)
    assert result.exit_code == 1
    assert result.stdout.startswith(f"{path}:9:10: TP421 a stride may not be a multiple of 16 bytes\n 9 |  ")
    assert "2 findings in 1 @triton.jit function" in result.stdout
    assert tileport("check", path, "--format", "brief").stdout.splitlines()[1].startswith(f"{path}:13:24: TP422 ")


def test_annotations_escape_what_github_reserves(tmp_path):
    path = tmp_path / "a,b.py"
    path.write_text(KERNEL)
    line = tileport("check", path, "--format", "github").stdout.splitlines()[0]
    assert line.startswith(f"::error file={tmp_path}/a%2Cb.py,line=9,col=10,title=TP421 ")
    assert "%0AAssert it" in line and "%25 16" in line


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("[N, 1],", "[N, 1],  # tileport: ignore[TP421]", ["TP422"]),
        ("descriptor(", "descriptor(  # noqa  # tileport: ignore[tp421] the caller pads", ["TP422"]),
        ("    first =", "    # tileport: ignore[TP421, TP422]\n    first =", ["TP422"]),
        ("M, N):", "M, N):  # tileport: ignore[TP421, TP422]", []),
        ("M > 1:", "M > 1:  # tileport: ignore[TP422]", ["TP421", "TP422"]),
        ("[N, 1],", "[N, 1],  # tileport: ignore[TP420]", ["TP421", "TP422"]),
        ("[N, 1],", "[N, 1],  # tileport: ignore", ["TP421", "TP422"]),
        ("first.load([0, 1])", "first.load([0, 1]); '# tileport: ignore[TP422]'", ["TP421", "TP422"]),
    ],
)
def test_ignore_comments(path, old, new, left):
    path.write_text(KERNEL.replace(old, new))
    result = tileport("check", path, "--json")
    report = json.loads(result.stdout)
    assert [finding["code"] for finding in report["diagnostics"]] == left
    assert (report["ignored"], result.exit_code) == (2 - len(left), int(bool(left)))


def test_a_helper_in_another_file_is_reported_once_and_ignored_there(tmp_path):
    helper = f"{IMPORTS}@triton.jit\ndef tile(desc):\n    return desc.load([0, 1])\n"
    (tmp_path / "helpers.py").write_text(helper)
    for name in "ab":
        (tmp_path / f"{name}.py").write_text(
            f"{IMPORTS}from helpers import tile\n@triton.jit\ndef k(d):\n    tile(d)\n"
        )
    assert [finding["file"] for finding in findings(tmp_path)] == [str(tmp_path / "helpers.py")]
    (tmp_path / "helpers.py").write_text(helper.rstrip() + "  # tileport: ignore[TP422]\n")
    assert findings(tmp_path / "a.py") == []


def test_settings_ignore_codes_and_exclude_files(path):
    settings = path.with_name("pyproject.toml")
    settings.write_text('[tool.tileport]\nignore = ["TP421"]\n')
    assert codes(path) == ["TP422"]
    settings.write_text('[tool.tileport]\nexclude = ["kernel.py"]\n')
    assert tileport("check", path).exit_code == 0


def test_a_file_with_no_kernel_is_clean(tmp_path):
    (tmp_path / "plain.py").write_text("print(1)\n")
    assert tileport("check", tmp_path / "plain.py").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "no such file"),
        (["empty"], "no Python file"),
        (["broken.py"], "broken.py:2:5: syntax error"),
        (["binary.py"], "cannot decode"),
        (["kernel.py", "--arch", "Ascend910B4"], "no chip of --target cuda"),
    ],
)
def test_bad_input_gives_one_message(path, monkeypatch, arguments, message):
    monkeypatch.chdir(path.parent)
    path.with_name("empty").mkdir()
    path.with_name("broken.py").write_text("@triton.jit\ndef (\n")
    path.with_name("binary.py").write_bytes(b"\xff\xfe\x00")
    result = tileport("check", *arguments, "--json")
    assert result.exit_code == 2
    assert message in json.loads(result.stdout)["error"]
    assert len(result.stderr.splitlines()) == 1


def test_a_broken_file_does_not_hide_the_findings_of_others(path):
    path.with_name("broken.py").write_text("@triton.jit\ndef (\n")
    result = tileport("check", path.parent, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, len(report["errors"]), len(report["diagnostics"])) == (2, 1, 2)


def test_check_imports_neither_torch_nor_triton():
    program = (
        "import sys\nsys.modules.update(torch=None, triton=None)\n"
        f"from tileport.cli import main\nmain(['check', {str(DATA / 'alignment.py')!r}])"
    )
    result = run_python("-c", program)
    assert (result.returncode, result.stderr) == (1, "")
    assert "TP421" in result.stdout and "TP299" not in result.stdout


def test_the_manual_lists_every_code():
    listed = set(re.findall(r"^\| (TP4\d\d) ", (ROOT / "docs" / "check.md").read_text(), re.MULTILINE))
    assert listed == {code for code in catalogue() if code.startswith("TP4")}


def test_the_hook_runs_this_command(path):
    entry = re.search(r"entry: tileport (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text()).group(1)
    assert tileport(*entry.split(), path).exit_code == 1
