"""`migrate --to both`: descriptors beside pointers, under a switch."""

import json
import shutil
import subprocess
import sys

import pytest

import tileport
from tests.migrate.support import LIBRARY, kernel, migrate, report, write
from tests.migrate.test_descriptors import TILES
from tests.support import environment, run_python, run_tileport
from tileport.source.fingerprint import fingerprint

DATA = LIBRARY.with_name("switches")
HOSTS = pytest.mark.parametrize("options", [(), ("--host",)], ids=["device", "host"])


def library(folder, *options):
    shutil.copytree(DATA, folder, dirs_exist_ok=True)
    if options:
        assert (result := migrate(folder / "mylib", *options)).exit_code == 0, result.output
    return folder / "mylib"


def switches(*arguments):
    files = report(*arguments, "--to", "both")["files"]
    return {one["name"]: one["switch"] and one["switch"]["tensors"] for file in files for one in file["kernels"]}


@pytest.mark.parametrize(("triton", "options"), [("triton38", ()), ("triton39", ("--host",))])
def test_every_call_works_under_each_setting_and_the_log_says_why(triton, options, tmp_path):
    library(tmp_path, "--to", "both", *options)
    python = environment(triton) / "bin" / "python"
    done = run_python(tmp_path / "interpreted.py", python=python, env={"TRITON_INTERPRET": "1"})
    assert done.returncode == 0, done.stderr
    logs = json.loads(done.stdout)
    off = ["matmul_kernel: pointers (the switch is off)", "Scores.kernel: pointers (the switch is off)"]
    assert logs["0,log"] == logs["log"][:2] == off
    assert logs["1,log"][:2] == ["matmul_kernel: descriptors", "Scores.kernel: descriptors"]
    assert logs["1,log"][2:] == logs["log"][2:]
    assert logs["1,log"][2] == "matmul_kernel: pointers (it needs aligned(b, B, stride_bk))"  # transposed


@pytest.mark.parametrize(("triton", "options"), [("triton39", ()), ("triton36", ("--host",))])
def test_a_compiled_launch_takes_the_arm_that_it_can(triton, options, tmp_path):
    library(tmp_path, "--to", "both", "--on", "sm_90", *options)
    python = environment(triton) / "bin" / "python"
    done = run_python(tmp_path / "compiled.py", python=python, env={"TRITON_INTERPRET": "0"})
    assert done.returncode == 0, done.stderr


@pytest.mark.gpu
@HOSTS
def test_threads_graphs_and_torch_compile(options, tmp_path):
    library(tmp_path, "--to", "both", *options)
    assert (done := run_python(tmp_path / "on_a_card.py")).returncode == 0, done.stderr


@HOSTS
def test_a_triton_older_than_descriptors_compiles_the_pointers(options, tmp_path):
    library(tmp_path, "--to", "both", *options)
    done = run_python(tmp_path / "older.py", python=environment("ascend") / "bin" / "python")
    assert done.stdout == "Triton is older than 3.6\n" * 2, done.stderr


def test_the_support_module_imports_without_triton(tmp_path):
    support = library(tmp_path, "--to", "both") / "_descriptors.py"
    script = f"import runpy, sys; sys.modules['triton'] = None; made = runpy.run_path({str(support)!r})"
    done = run_python("-S", "-c", f"{script}; print(made['with_descriptors']([], None)(len) is len)")
    assert done.stdout == "True\n", done.stderr
    assert len(support.read_text().splitlines()) <= 150


def test_verify_runs_both_arms_and_catches_a_wrong_one(tmp_path):
    old, new = library(tmp_path / "old"), library(tmp_path / "new", "--to", "both", "--host")
    (ops := new / "ops.py").write_text(ops.read_text().replace("a_desc.load([tl.program_id(0)", "a_desc.load([0"))
    done = run_tileport(
        "verify", old, new, "--json", "--arch", "none", "--", sys.executable, old.with_name("launches.py")
    )
    kernels = {one["name"]: one for one in json.loads(done.stdout)["kernels"]}
    assert kernels["matmul_kernel"]["reason"].startswith("with descriptors, the kernels disagree")
    assert [kernels["Scores.kernel"][key] for key in ("verdict", "launches", "descriptor_launches")] == ["equal", 4, 3]


@HOSTS
def test_the_result_is_clean_and_a_second_run_changes_nothing(options, tmp_path):
    folder, ruff = library(tmp_path, "--to", "both", *options), [sys.executable, "-m", "ruff"]
    assert "# the left operand" in (text := (folder / "ops.py").read_text()) and "# The right one." in text
    assert not tileport.check(folder)
    assert subprocess.run([*ruff, "check", "--isolated", folder], check=False).returncode == 0
    for _ in range(2):
        assert migrate(folder, "--to", "both", "--check", *options).exit_code == 0
        subprocess.run([*ruff, "format", "--isolated", "--no-cache", folder], check=True)


def test_the_report_names_tensors_needs_and_reasons(tmp_path):
    body = """
        at = tl.arange(0, B)
        picked = tl.load(x + tl.load(M + at)[:, None] * B + at)
        other = tl.load(x + tl.load(M + B + at)[:, None] * B + at)
        tl.store(y + at[:, None] * N + at, tl.dot(picked, other))
    """
    lines = migrate(write(tmp_path / "k.py", kernel(body)), "--to", "both", "--on", "sm_90").stdout.splitlines()
    assert lines[:3] == [
        f"- `kernel` ({tmp_path}/k.py:6): descriptors for `y`, on sm_90",
        "  - For launches with `aligned(y, B, N)`",
        "  - Pointers at lines 8, 9: `x`: its rows are picked by indices (TP310)",
    ]


def test_kernels_and_tensors_are_chosen_by_options_or_by_settings(tmp_path):
    folder = library(tmp_path)
    assert switches(folder, "--diff") == {"matmul_kernel": ["a", "b", "c"], "kernel": ["q", "k", "out"]}
    assert switches(folder, "--diff", "--kernel", "matmul_kernel", "--tensors", "a,c")["matmul_kernel"] == ["a", "c"]
    assert switches(folder, "--diff", "--kernel", "scale_kernel")["scale_kernel"] is None
    (tmp_path / "pyproject.toml").write_text(
        '[tool.tileport.migrate]\nto = "both"\ntensors = ["x"]\non = ["gfx1250"]\n'
    )
    files = tileport.migrate(folder, to=None).files
    assert files.keys() == {folder / "ops.py", folder / "_descriptors.py"}
    assert files[folder / "ops.py"].count(b'@with_descriptors(on=["gfx1250"]') == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--to", "both", "--kernel", "none"], "no kernel is named none"),
        (["--to", "both", "--tensors", "a,none"], "no kernel has a parameter none"),
        (["--to", "both", "--on", "h100"], "there is no chip h100"),
        (["--on", "xpu"], "need --to both"),
    ],
)
def test_a_bad_option_gets_a_message_and_nothing_is_written(options, words, tmp_path):
    result = migrate(folder := library(tmp_path), *options)
    assert (result.exit_code, words in result.stderr) == (2, True), result.output
    assert sorted(path.name for path in folder.glob("*.py")) == ["__init__.py", "ops.py"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("% 16", "% 8", "has been edited"),
        ("library=1", "library=2", "later version"),
        ("library=", "", "not written by"),
    ],
)
def test_a_support_module_that_is_not_ours_is_kept(old, new, words, tmp_path):
    support = library(tmp_path, "--to", "both", "--kernel", "matmul_kernel") / "_descriptors.py"
    support.write_text(edited := support.read_text().replace(old, new))
    before = support.with_name("ops.py").read_text()
    result = migrate(support.parent, "--to", "both")
    assert (result.exit_code, words in result.stderr) == (2, True), result.output
    assert (support.read_text(), support.with_name("ops.py").read_text()) == (edited, before)


def test_a_licence_above_the_support_module_is_no_edit_and_stays(tmp_path):
    support = library(tmp_path, "--to", "both") / "_descriptors.py"
    support.write_text(f"# Licensed.\n\n{support.read_text()}")
    assert migrate(support.parent, "--to", "both", "--check").exit_code == 0
    write(support.with_name("more.py"), kernel(TILES))
    assert migrate(support.with_name("more.py"), "--to", "descriptors").exit_code == 0
    assert (text := support.read_text()).startswith("# Licensed.\n\n") and "def _checked" in text


DOT = kernel("at = tl.arange(0, B)[:, None] * N + tl.arange(0, B)\nt = tl.load(x + at)\ntl.store(y + at, tl.dot(t, t))")


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"ns/ops.py": ""}, "from _descriptors import USE_DESCRIPTORS, aligned,"),
        ({"triton/ops.py": ""}, "from _descriptors "),
        ({"ns/ops.py": "from ns.util import X", "ns/util.py": ""}, "from ns._descriptors "),
        ({"ns/ops.py": "", "ns/use.py": "from . import ops"}, "from ._descriptors "),
        ({"co/lib/ops.py": "", "co/lib/__init__.py": "import co.lib.ops"}, "from co.lib._descriptors "),
        ({"lib/chip/ops.py": "", "lib/__init__.py": ""}, "from .._descriptors "),
        ({"lib/chip/ops.py": "from . import x", "lib/__init__.py": "import lib.chip"}, "from lib._descriptors "),
        ({"lib/chip/ops.py": "from .. import x", "lib/__init__.py": "import lib.chip"}, "from .._descriptors "),
        ({"ops.py": "from far import *\nn = aligned(3)"}, "aligned as aligned_2"),
        ({"ops.py": "from util import *", "util.py": "USE_DESCRIPTORS = 1"}, "as USE_DESCRIPTORS_2"),
        ({"lib/ops.py": "", "lib/__init__.py": "from .ops import *\ndef aligned(): ..."}, "aligned as aligned_2"),
        ({"ops.py": "def make(aligned):\n    def inner(): ..."}, "aligned as aligned_2"),
    ],
)
def test_the_import_follows_those_that_work_and_hides_no_name(files, line, tmp_path):
    for name, text in reversed(files.items()):
        path = write(tmp_path / name, f"{text}\n", *[DOT] * name.endswith("ops.py"))
    assert migrate(path, "--to", "both").exit_code == 0
    assert line in " ".join(path.read_text().replace("import (\n", "import").split()), path.read_text()
    assert migrate(path, "--to", "both", "--check").exit_code == 0


def test_a_support_module_is_upgraded_or_restored_and_comes_before_its_users(tmp_path, monkeypatch):
    support = library(tmp_path / "first", "--to", "both") / "_descriptors.py"
    current = support.read_text()
    with monkeypatch.context() as earlier:
        earlier.setattr("tileport.port.library_support.switch_module", lambda: "class with_descriptors:\n    pass")
        support.unlink()
        migrate(support.parent, "--to", "both")
    assert fingerprint(support.read_text()) != fingerprint(current)
    assert migrate(support.parent, "--to", "both").exit_code == 0 and support.read_text() == current
    (folder := library(tmp_path / "second")).joinpath("_descriptors.py").symlink_to(tmp_path / "missing" / "file")
    assert migrate(folder, "--to", "both").exit_code == 2
    assert (folder / "ops.py").read_text() == (DATA / "mylib" / "ops.py").read_text()


def test_no_kernel_grows_by_more_than_the_limit(tmp_path):
    names = [f"x{number}" for number in range(14)]
    loads = (f"t = tl.load({name} + at)\nacc += tl.dot(t, t)" for name in names)
    body = "\n".join(
        ["at = tl.arange(0, B)[:, None] * B + tl.arange(0, B)", "acc = 0.0", *loads, "tl.store(y + at, acc)"]
    )
    path = write(tmp_path / "k.py", kernel(body, parameters=f"{', '.join(names)}, y, B: tl.constexpr"))
    before = len(path.read_text().partition("\n\n\n")[2].splitlines())
    assert 5 < len(switches(path)["kernel"]) < 15
    assert 40 < len(path.read_text().partition("\n\n\n")[2].splitlines()) - before <= 45


def test_constructors_join_the_next_if_and_take_a_line_each(tmp_path):
    offset = " + ".join(f"tl.program_id({axis}) * stride" for axis in range(3))
    body = f"""
        x += M * B
        y += M * B
        at = tl.arange(0, B)[:, None] * B + tl.arange(0, B)
        t = tl.load(x + at)
        t = tl.dot(t, tl.load(y + at))
        tl.store(z + {offset} + at, t)
    """
    path = write(tmp_path / "k.py", kernel(body, parameters="x, y, z, M, N, stride, B: tl.constexpr"))
    assert switches(path) == {"kernel": ["x", "y", "z"]}
    assert (text := path.read_text()).count("if USE_DESCRIPTORS:") == 1
    assert f"z_base = z + {offset}\n        z_desc = make_tensor_descriptor(z_base, [B, B], [B, 1], [B, B])" in text


@pytest.mark.parametrize(
    ("mask", "can_return"),
    [
        ("rows < length", True),
        ("rows - 5 < length", False),
        ("rows + shift < length", False),
        ("rows < shift", False),
        ("rows < tl.minimum(length, tl.load(caps))", False),  # which may be unsigned
    ],
)
def test_an_empty_sequence_returns_early_only_if_the_stores_through_pointers_write_nothing(tmp_path, mask, can_return):
    body = f"""
        length = tl.load(lengths)
        rows, inner = tl.program_id(0) * B + tl.arange(0, B)[:, None], tl.arange(0, B)
        total = tl.zeros([B, B], tl.float32)
        for first in range(0, n, B):
            keys = first + inner[:, None]
            t = tl.load(x + keys * B + inner, mask=keys < length, other=0.0)
            total += tl.dot(t, t)
        tl.atomic_add(y + rows * B + inner, total + 1, mask={mask}, sem="relaxed")
    """
    path = write(tmp_path / "k.py", kernel(body, parameters="x, y, lengths, caps, n, shift, B: tl.constexpr"))
    assert bool(switches(path)["kernel"]) == ("if length <= 0:" in path.read_text()) == can_return
