"""A fault of ours, a kill or a full disk harms only what it must."""

import os
import signal
import subprocess
import sys

import pytest

from tests.convert.support import tileport
from tests.product.support import kernel, report, write
from tests.support import ROOT, run_python
from tileport.analysis.machine import Machine
from tileport.pointers.flow import FunctionFlow
from tileport.source.edits import Editor
from tileport.source.parallel import map_files

FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
THREE = (kernel("first"), kernel("cursed"), kernel("last"))


def fail_on_the_cursed(monkeypatch, owner, name, function_of):
    real = getattr(owner, name)

    def failing(*args, **kwargs):
        if "cursed" in function_of(*args).name:
            raise KeyError("planted")
        return real(*args, **kwargs)

    monkeypatch.setattr(owner, name, failing)


def assert_names_the_cursed(diagnostics):
    (found,) = (found for found in diagnostics if found["code"] == "TP299")
    assert "cursed" in found["message"] and "KeyError" in found["message"]


@pytest.fixture
def broken_analysis(monkeypatch):
    fail_on_the_cursed(monkeypatch, Machine, "arrive", lambda _, block, index: block.frame.function)


def test_scan_and_convert_go_on(broken_analysis, tmp_path):
    source = write(tmp_path / "k.py", *THREE)
    kernels = report("scan", source)["kernels"]
    assert [found["portable"] for found in kernels] == [True, False, True]
    assert_names_the_cursed(kernels[1]["diagnostics"])
    done = tileport("convert", source, "--out", tmp_path / "port.py")
    assert done.exit_code == 1 and "with --kernel: first, last" in done.output and os.listdir(tmp_path) == ["k.py"]


@pytest.mark.parametrize(("target", "code"), [("cuda", "TP421"), ("ascend", "TP502")])
def test_check_goes_on(broken_analysis, target, code, tmp_path):
    faulty = "d = tl.make_tensor_descriptor(x, [N, N], [N, 1], [B, B])\nd.load([0, 0])"
    faulty = faulty if target == "cuda" else "tl.load(x + tl.arange(0, B) % N)"
    source = write(tmp_path / "k.py", kernel("cursed", faulty), kernel("last", faulty))
    found = report("check", source, "--target", target)["diagnostics"]
    assert_names_the_cursed(found)
    assert any(one["code"] == code and one["line"] > 16 for one in found), found


@pytest.mark.parametrize(
    ("target", "owner", "name", "function_of"),
    [
        ("pointers", FunctionFlow, "__init__", lambda _, function: function),
        ("pointers", Editor, "render", lambda editor, *_: editor.function),
        ("descriptors", FunctionFlow, "__init__", lambda _, function: function),
        ("descriptors", Editor, "render", lambda editor, *_: editor.function),
    ],
)
def test_migrate_leaves_one_kernel_and_goes_on(monkeypatch, target, owner, name, function_of, tmp_path):
    fail_on_the_cursed(monkeypatch, owner, name, function_of)
    source = write(tmp_path / "k.py", *THREE)
    result = report("migrate", source, "--to", target)
    assert {one["name"]: one["rewritten"] for one in result["files"][0]["kernels"]} == {
        "first": True,
        "cursed": False,
        "last": True,
    }
    assert [(found["code"], found["line"]) for found in result["diagnostics"]] == [("TP299", 16)]
    assert THREE[1] in source.read_text() and source.read_text().count("make_block_ptr") == 2


def test_a_failure_on_the_way_to_descriptors_leaves_pointers(broken_analysis, tmp_path):
    kernels = report("migrate", write(tmp_path / "k.py", *THREE), "--to", "descriptors")["files"][0]["kernels"]
    assert [(one["rewritten"], one["descriptor_accesses"]) for one in kernels] == [(True, 2), (True, 0), (True, 2)]
    assert {fallback["code"] for fallback in kernels[1]["fallbacks"]} == {"TP299"}


def test_a_kernel_that_is_left_keeps_its_helper_in_another_file(monkeypatch, tmp_path):
    fail_on_the_cursed(monkeypatch, FunctionFlow, "__init__", lambda _, function: function)
    helper = "\n@triton.jit\ndef fetch(p):\n    return tl.load(p, boundary_check=(0,))\n"
    shared = write(tmp_path / "shared.py", helper, kernel("user", "v += fetch(p)"), kernel("other"))
    write(tmp_path / "k.py", "from shared import fetch\n", kernel("cursed", "v += fetch(p)"))
    assert_names_the_cursed(report("migrate", tmp_path)["diagnostics"])
    assert helper in shared.read_text() and shared.read_text().count("make_block_ptr") == 2


def _dies_on_seven(path, _project):
    if path == "7":
        os.kill(os.getpid(), signal.SIGKILL)
    return path


def test_a_worker_that_is_killed_costs_one_file():
    names = [str(number) for number in range(40)]
    results = list(map_files(_dies_on_seven, names, lambda _, message: message, jobs=2))
    assert results.pop(7).startswith("7: the process that read it was killed")
    assert results == names[:7] + names[8:]


def test_a_fault_outside_any_kernel_is_one_message_and_no_refusal(tmp_path):
    script = "import tileport.cli.commands.scan as s; s.python_files = lambda _: 1 / 0; import tileport.__main__"
    done = run_python("-c", script, "scan", tmp_path)
    assert done.returncode == 2 and done.stderr.startswith("error: internal error, please report it: ZeroDivision")


@pytest.fixture
def library(tmp_path):
    """Its folder, and each file's old and new bytes."""
    files = [write(tmp_path / f"k{n}.py", *(kernel(f"k{m}") for m in range(1 + 20 * (n == 1)))) for n in range(3)]
    import tileport

    new = tileport.migrate(tmp_path).files
    return tmp_path, {path: (path.read_bytes(), new[path]) for path in files}


def states(versions):
    return "".join("on"[pair.index(path.read_bytes())] for path, pair in versions.items())


def run_after(preparation, *arguments):
    # -B, since under a limit on the size of files Python would cache truncated bytecode.
    return run_python("-B", "-c", f"import os, resource, signal\n{preparation}\nimport tileport.__main__", *arguments)


@pytest.mark.parametrize(
    ("call", "stop", "expected"),
    [("fsync", "SIGKILL", "noo"), ("replace", "SIGKILL", "noo"), ("fsync", "SIGTERM", "nno")],
)
def test_a_kill_leaves_each_file_old_or_new_and_the_next_run_finishes(library, call, stop, expected):
    folder, versions = library
    kill_at_the_second = f"""
real, calls = os.{call}, []
def call(*args):
    calls.append(args)
    if len(calls) == 2:
        os.kill(os.getpid(), signal.{stop})
    real(*args)
os.{call} = call"""
    assert run_after(kill_at_the_second, "migrate", folder).returncode == -getattr(signal, stop)
    assert states(versions) == expected
    assert tileport("migrate", folder).exit_code == 0
    assert states(versions) == "nnn" and sorted(folder.iterdir()) == list(versions)


def test_a_file_that_does_not_fit_stays_old(library):
    folder, versions = library
    done = run_after(FULL_DISK, "migrate", folder)
    assert done.returncode == 2 and "cannot write" in done.stderr and "k1.py" in done.stderr
    assert states(versions) == "non" and sorted(folder.iterdir()) == list(versions)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_does_not_fit_is_an_error_and_no_verdict(library, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    folder, _ = library
    redirect = f"os.dup2(os.open({str(folder / 'out')!r}, os.O_WRONLY | os.O_CREAT), 1)"
    done = run_after(f"{redirect}; {FULL_DISK}", "scan", folder, "--json")
    assert done.returncode == 2 and "File too large" in done.stderr


def test_workers_end_with_a_parent_that_is_killed():
    script = (
        "import os, signal, sys; sys.path.insert(0, sys.argv[1])\n"
        "from tileport.source.parallel import map_files\n"
        "def job(path, project): return path\n"
        "for _ in map_files(job, list(map(str, range(99))), max, 2): os.kill(os.getpid(), signal.SIGKILL)"
    )
    # The workers hold the pipe, so this returns only once they are gone.
    done = subprocess.run([sys.executable, "-c", script, ROOT / "src"], capture_output=True, timeout=120)
    assert done.returncode == -signal.SIGKILL
