"""`verify` on a suite that is written for CUDA: `--as-cuda`, `--strict`, `--budget`, the summaries and the plugin."""

import importlib
import json
import shutil
import signal
import sys
from importlib.metadata import entry_points
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.convert.support import tileport
from tests.runtime.support import DATA, run_scripts, verify
from tests.support import ROOT, run_python
from tileport.errors import InputError
from tileport.harness import scheduling
from tileport.harness.pacing import FAILED_TEST
from tileport.harness.recording import CommandRun, RecordedLaunch
from tileport.harness.session import Task
from tileport.harness.workers import Python
from tileport.verify import pairing
from tileport.verify.spending import Queue

QUICK = ("--device", "cpu", "--jobs", "1", "--arch", "none")
PYTEST = ("-m", "pytest", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", "tests/check_ops.py")


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(DATA / "suite", tmp_path, dirs_exist_ok=True)
    shutil.copytree(tmp_path / "cudalib", tmp_path / "old")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert tileport("migrate", "cudalib").exit_code == 0
    return tmp_path


def test_the_features_of_cuda_that_suites_use(tmp_path):
    settings = {"recording": str(tmp_path), "watched": [], "repeats": 1, "autotune": False}
    (tmp_path / "recorder.json").write_text(json.dumps(settings))
    variables = Python(sys.executable, as_cuda=True).environment(interpret=True)
    variables |= {"TILEPORT_RECORDER": str(tmp_path / "recorder.json"), "CUDA_VISIBLE_DEVICES": ""}
    assert run_scripts(["cuda_features.py"], env=variables) == [{}]


def test_the_plugin_runs_the_migrated_tree_and_fails_for_a_kernel_that_no_test_reaches(project):
    options = f"--tileport-options={' '.join(QUICK)} --strict --junit out/kernels.xml --summary summary.md"
    plugin = () if entry_points(group="pytest11", name="tileport") else ("-p", "tileport.pytest_plugin")
    done = run_python(*PYTEST, *plugin, "--tileport-verify=old", options, cwd=project)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "2 passed, 2 skipped" in done.stdout
    assert "cudalib/ops.py:12: scale_kernel: equal in 4 launches, bit for bit" in done.stdout
    assert "No verdict for 2 rewritten kernels:\n  old/ops.py:20: shift_kernel: no launch reached it\n" in done.stdout
    assert "1 equal, 2 rewritten and not reached, 1 untouched and not reached" in done.stdout
    cases = ElementTree.parse("out/kernels.xml").iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases} == {
        "scale_kernel": "system-out",
        "shift_kernel": "skipped",
        "total_kernel": "skipped",
        "problem 1": "error",
    }
    assert "--strict: no verdict for 2 rewritten kernels" in Path("summary.md").read_text()


def test_the_plugin_imports_next_to_nothing():
    code = (
        "import sys, pytest; known = set(sys.modules); import tileport.pytest_plugin; print(*set(sys.modules) - known)"
    )
    assert set(run_python("-c", code).stdout.split()) == {"tileport", "tileport.errors", "tileport.pytest_plugin"}
    assert 'tileport = "tileport.pytest_plugin"' in (ROOT / "pyproject.toml").read_text()


def test_a_budget_gives_up_huge_tests_and_samples_their_launches_and_generating_fills_the_gaps(project):
    options = ("--as-cuda", "--budget", "3000", "--generate", "--launches", "1", "--strict")
    ops = Path("cudalib/ops.py")
    ops.write_text(ops.read_text().replace("tile(x, n, B) + 1", "tile(x, n, B) + 1 + (at == 3)"))
    _, report = verify("old", "cudalib", *QUICK, *options, "--", sys.executable, *PYTEST, "--huge", cwd=project)
    assert report["problems"] == []
    assert {k["name"]: (k["verdict"], k["sampled"], k["generated"]) for k in report["kernels"]} == {
        "scale_kernel": ("equal", 1, 0),
        "shift_kernel": ("different", 1, 0),
        "total_kernel": ("equal", 0, 1),
    }


def test_the_alarm_of_a_test_waits_for_an_import(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import signal\nsignal.raise_signal(signal.SIGALRM)\nis_whole = True\n")
    monkeypatch.syspath_prepend(tmp_path)
    with scheduling._limited(100):
        try:
            assert importlib.import_module("slow_to_import").is_whole
        except pytest.skip.Exception:
            pytest.fail("the import was cut short")
        with pytest.raises(pytest.skip.Exception):
            signal.raise_signal(signal.SIGALRM)


def test_the_workers_of_xdist_stop_when_the_budget_is_spent_and_a_failure_is_kept(tmp_path):
    (tmp_path / "recorder.json").write_text('{"watched": []}')
    (tmp_path / "test_late.py").write_text(
        "import pytest, types\nfrom tileport.harness import scheduling\n"
        "def test_fails():\n    scheduling.time = types.SimpleNamespace(time=lambda: 1e10)\n    assert False\n"
        "@pytest.mark.parametrize('n', range(50))\ndef test_more(n): pass\n"
    )
    variables = {"TILEPORT_RECORDER": str(tmp_path / "recorder.json"), "TILEPORT_BUDGET": "5e9 1"}
    done = run_python(*PYTEST[:-1], "-p", scheduling.__name__, "-n", "1", cwd=tmp_path, env=variables)
    assert done.returncode == 1 and " 1 failed, 1 skipped in " in done.stdout, done.stdout
    assert (tmp_path / FAILED_TEST).read_text() == "test_late.py::test_fails"


def test_a_budget_goes_to_each_kernel_then_to_branches_configs_and_types(project):
    first, second = pairing.pair_trees(Path("old"), Path("cudalib")).pairs[:2]

    def task(name, pair, seconds, branch="k:1:True", flag=False):
        return Task(pair, name, RecordedLaunch("", "", kwargs={"flag": flag}), False, 0, CommandRun(seconds, [branch]))

    tasks = [
        task("nothing new", first, 2),
        task("new flag", first, 3, flag=True),
        task("new branch", first, 4, "k:1:False"),
        task("another kernel", second, 5),
        task("cheapest", first, 1),
    ]
    queue = Queue(tasks, float("inf"), 1, may_sample=True)
    queue.owe(cheapest := queue.take())
    order = [cheapest.name, *(task.name for task in iter(queue.take, None))]
    assert order == ["cheapest", "another kernel", "new branch", "cheapest", "new flag", "nothing new"]


@pytest.mark.parametrize("imports_itself", [False, True])
@pytest.mark.parametrize("copy", ["old", "cudalib_before_it_all"])
def test_a_kernel_is_rewritten_with_its_helper_whatever_the_copy_is_called(project, copy, imports_itself):
    Path("old").rename(copy)
    for ops in (Path(copy, "ops.py"), Path("cudalib/ops.py")) * imports_itself:
        ops.write_text(ops.read_text().replace("from .tiles", "from cudalib.tiles"))
    workload = pairing.pair_trees(Path(copy), Path("cudalib"))
    assert workload.original_modules["cudalib"] == project / copy
    assert [pair.original.name for pair in workload.pairs if not pair.is_rewritten] == ["copy_kernel"]
    assert [pair.original.name for pair in workload.pairs if pair.is_helper] == ["tile"]


@pytest.mark.parametrize("after", ["from .maths import other as exp", "from .maths import exp2 as exp"])
def test_a_kernel_is_rewritten_if_an_import_leads_elsewhere(tmp_path, after):
    maths = "import triton, triton.language as tl\nexp = tl.exp\nexp2 = tl.exp2\n@triton.jit\ndef other(x): pass\n"
    for tree, line in {"old": "from .maths import exp", "new": after}.items():
        (tmp_path / tree).mkdir()
        kernel = "import triton, triton.language as tl\n@triton.jit\ndef k(x):\n    tl.store(x, exp(tl.load(x)))\n"
        for name, text in {"__init__": "", "maths": maths, "ops": f"{line}\n{kernel}"}.items():
            (tmp_path / tree / f"{name}.py").write_text(text)
    pairs = pairing.pair_trees(tmp_path / "old", tmp_path / "new").pairs
    assert [pair.original.name for pair in pairs if pair.is_rewritten] == ["k"]


def test_the_migrated_tree_is_found_beside_a_package_or_a_checkout(project):
    Path("src").mkdir()
    Path("cudalib").rename("src/cudalib")
    assert pairing.find_migrated(Path("old"), project) == project / "src/cudalib"
    shutil.copytree("old", "checkout/src/cudalib")
    assert pairing.find_migrated(Path("checkout"), project) == project
    assert pairing.pair_trees(Path("checkout"), project).port_modules == {"cudalib": project / "src/cudalib"}
    shutil.copytree("old", "another")
    with pytest.raises(InputError, match="both have the kernel files"):
        pairing.find_migrated(Path("old"), project)
