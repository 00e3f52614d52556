"""`tune --in-place` from the command line: on a pretended card, and once with the hardware model as the card."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.migrate.support import migrate
from tests.support import ROOT, run_python
from tests.tune.library_support import WORKLOAD, LibraryRig, copy_with_recording, tune_in_place, write_everything
from tests.tune.support import json_of, run_pretended
from tileport.harness.command import Ending
from tileport.harness.jobs import Job
from tileport.harness.outcomes import Outcome
from tileport.harness.session import Session
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import Supplied
from tileport.harness.workers import Pool, Python, WorkerLost
from tileport.port.policy import Placement
from tileport.port.stamp import is_untouched
from tileport.tune.search import Search

WRONG = Outcome("different", "the kernels disagree", differences=[{"kind": "unwritten"}])
OPS, ORIGINAL = Path("shop/ops.py"), (WORKLOAD / "shop" / "ops.py").read_text()
MATMUL, ATTENTION, MEAN = (("--kernel", f"{name}_kernel") for name in ("matmul", "attention", "mean"))


@pytest.fixture(autouse=True)
def recording(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # Each design takes a port, and test_search.py covers the choice among them.
    monkeypatch.setattr(Search, "_seeds", lambda search: [search.space.uniform(Placement.HOST)])
    monkeypatch.setattr(Search, "_move_tensors", lambda *_: None)
    made = copy_with_recording(tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    return made


def by_name(result):
    assert result.exit_code == 0, result.output
    return {one["name"].removesuffix("_kernel"): one for one in json_of(result)["kernels"]}


def eight_warps(run):
    return 100.0 * 0.9 ** (run.options.num_warps == 8)


def journals():
    return list(Path("../cache").rglob("journal.json"))


def test_the_winners_are_written_and_the_rest_is_left(monkeypatch, recording):
    def behave(run):
        return {"matmul": eight_warps(run) * 0.8**run.is_hosted, "attention": 30.0, "mean": 200.0}[run.kernel]

    recording.count_repeat("attention_kernel")
    result = tune_in_place(monkeypatch, behave, "--json", "--plot", "plot.svg")
    kernels, report, text = by_name(result), json_of(result), OPS.read_text()
    figures = [(name, one["launches"], one["before_us"], one["after_us"]) for name, one in kernels.items()]
    assert figures == [("mean", 1, 200, 200), ("matmul", 1, 100, 72), ("attention", 2, 60, 60)]
    speeds = [kernels["matmul"][f"speed{over}"] for over in ("", "_over_tuned_original", "_over_pointers")]
    assert [report["speed"], *speeds] == pytest.approx([360 / 332, 100 / 72, 90 / 72, 90 / 72])
    joined = {"BM": 32, "BN": 32, "BK": 32, "GROUP": 2, "num_warps": 8, "num_stages": 3}
    assert kernels["matmul"]["cases"] == [{"when": {"a": "torch.float16"}, "set": joined}]
    assert text.index('@tuned(on="sm_90"') < text.index("@triton.autotune") < text.index('descriptors(on=["sm_90"]')
    assert text.partition("def matmul(")[2] == ORIGINAL.partition("def matmul(")[2]
    assert all(is_untouched(Path("shop", name).read_bytes()) for name in ("_descriptors.py", "_tuning.py"))
    assert "<!-- all kernels -->" in Path("plot.svg").read_text() and not journals()
    assert len(recording.launches()) == 3

    again = by_name(tune_in_place(monkeypatch, behave, "--json", *MATMUL))
    assert "tuned already" in again["matmul"]["reason"] and OPS.read_text() == text


def test_a_switch_is_the_one_that_migrate_writes_and_one_of_migrate_gets_this_chip(monkeypatch):
    def behave(run):
        return 100.0 * 0.8**run.is_hosted * 0.8 ** (run.changes.get("BN") == 64)

    migrate("shop", "--to", "both", "--host", "--on", "sm_90", *ATTENTION)
    expected = OPS.read_text()
    OPS.write_text(ORIGINAL)
    tune_in_place(monkeypatch, behave, *ATTENTION)
    assert [line for line in OPS.read_text().splitlines() if "remembered" not in line] == expected.splitlines()

    OPS.write_text(expected.replace('"sm_90"', '"xpu"'))
    result = tune_in_place(monkeypatch, behave, "--blocks", *ATTENTION)
    assert "its switch, on for this chip; BN=64" in result.stdout and 'on=["xpu", "sm_90"]' in OPS.read_text()


def test_diff_writes_nothing_and_its_patch_is_the_change(monkeypatch):
    OPS.write_bytes(saved := ORIGINAL.replace("\n", "\r\n").encode())
    result = tune_in_place(monkeypatch, eight_warps, "--diff", *MEAN)
    assert OPS.read_bytes() == saved and not Path("shop/_tuning.py").exists()
    assert ["mean_kernel", "1", "100.0", "90.0", "1.11", "1.00", "1.00", "#" * 27 + "..."] in map(
        str.split, result.stderr.splitlines()
    )
    subprocess.run(["git", "apply", "-p0"], input=result.stdout_bytes, check=True, capture_output=True)
    patched = OPS.read_bytes()
    OPS.write_bytes(saved)
    tune_in_place(monkeypatch, eight_warps, *MEAN)
    assert OPS.read_bytes() == patched != saved and b"\n" not in patched.replace(b"\r\n", b"")


@pytest.mark.parametrize("trouble", [WRONG, WorkerLost("it took more than 2 s")])
def test_a_candidate_that_is_wrong_or_hangs_costs_only_itself(monkeypatch, trouble):
    def behave(run):
        return trouble if run.options.num_warps == 8 else 100.0 * 0.9 ** (run.options.num_warps == 2)

    mean = by_name(tune_in_place(monkeypatch, behave, "--json", *MEAN))["mean"]
    assert mean["cases"][0]["set"]["num_warps"] == 2 and sum(mean["failures"].values()) == 1


@pytest.mark.parametrize(
    ("behave", "reason"),
    [
        (lambda run: (9.0, 60.0) if run.options.num_warps == 8 else (10.0, 15.0), "more from the CPU"),
        (lambda run: WRONG if run.is_finished else eight_warps(run), "the kernels disagree"),
        (lambda run: RuntimeError("a slip") if run.is_finished else eight_warps(run), "a slip"),
        (lambda run: 100.0 - (run.options.num_warps == 8) * 1.8, "nothing was faster"),
        (lambda run: Outcome("inconclusive", "two runs differ", "race") if not run.changes else 1, "two runs differ"),
    ],
)
def test_no_file_changes_without_a_verified_gain(monkeypatch, behave, reason):
    class Rig(LibraryRig):
        def on_card(self, job, timeout):  # an original with a race can be timed
            is_timed = job.task.endswith("time_runs") and "differ" in reason
            return (LibraryRig(eight_warps) if is_timed else super()).on_card(job, timeout)

    result = tune_in_place(monkeypatch, behave, *MEAN, rig=Rig)
    assert result.exit_code == 0 and reason in result.stdout and "No file changes." in result.stdout
    assert OPS.read_text() == ORIGINAL and not Path("shop/_tuning.py").exists()


def test_a_gain_on_one_launch_must_not_cost_another(monkeypatch, recording):
    small = recording.launch("mean_kernel")
    small.args[-1] = 512
    recording.add_launch("small", small)

    def behave(run):
        return 20.0 * 1.05 ** (run.options.num_warps == 8) if run.launch == "small" else eight_warps(run)

    assert "it is slower for grid (1, 1, 1)" in tune_in_place(monkeypatch, behave, *MEAN).stdout
    assert OPS.read_text() == ORIGINAL


@pytest.mark.parametrize("probe", ["aligned", "ragged", "short", "512"])
def test_a_block_that_is_right_only_on_the_recorded_sizes_is_not_written(monkeypatch, probe):
    def behave(run):
        is_wrong = "BLOCK" in run.changes and run.launch.startswith(f"probe-{probe}")
        return WRONG if is_wrong else eight_warps(run) * 0.5 ** (run.changes.get("BLOCK") == 1024)

    mean = by_name(tune_in_place(monkeypatch, behave, "--blocks", "--json", *MEAN))["mean"]
    assert mean["cases"][0]["set"] == {"num_warps": 8, "num_stages": 3}
    assert "with shorter sizes" in (mean["kept"]["BLOCK"] if probe == "aligned" else mean["passed_over"][0])


def test_one_budget_goes_to_the_heaviest_first(monkeypatch):
    clock = [0.0]

    def behave(run):
        clock[0] += 10 * (run.options.num_warps == 8)
        return eight_warps(run) * (2 if run.kernel == "mean" else 1)

    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    kernels = by_name(tune_in_place(monkeypatch, behave, "--budget", "5", "--json", *MEAN, *ATTENTION))
    assert kernels["mean"]["changed"] and "budget ran out" in kernels["attention"]["reason"]


@pytest.mark.parametrize(
    ("meddle", "message"),
    [
        (lambda: None, "Going on where it stopped"),
        (lambda: OPS.write_text(ORIGINAL + "# edited\n"), "the files, the card or Triton have changed"),
        (lambda: journals()[0].write_text('{"format": 2}'), "its journal has format 2, and this tileport reads 1"),
        (lambda: journals()[0].write_text(journals()[0].read_text()[:-9]), "its journal is damaged"),
    ],
)
def test_an_interrupted_run_goes_on_where_it_stopped(monkeypatch, meddle, message):
    def interrupted(run):
        if run.options.num_warps == 2:
            return WorkerLost("Segmentation fault")
        return KeyboardInterrupt() if run.options.num_warps == 16 else eight_warps(run)

    assert tune_in_place(monkeypatch, interrupted, *MEAN).exit_code != 0
    assert OPS.read_text() == ORIGINAL and json.loads(journals()[0].read_text())["format"] == 1
    meddle()
    seen = set()
    result = tune_in_place(
        monkeypatch, lambda run: seen.add(run.options.num_warps) or eight_warps(run), "--json", *MEAN
    )
    assert message in result.stderr and by_name(result)["mean"]["speed"] == pytest.approx(100 / 90) and not journals()
    assert json_of(result)["resumed"] == (2 not in seen) == message.startswith("Going on") and 16 in seen


def test_a_run_whose_recording_is_gone_records_anew(monkeypatch, recording):
    def record(session, command, *_):
        shutil.copytree(recording.folder, session.recording.folder, dirs_exist_ok=True)
        return Ending(0, "")

    monkeypatch.setattr(Session, "_record", record)
    words = [*MEAN, "--save", "kept", "--", "true"]
    tune_in_place(monkeypatch, lambda run: KeyboardInterrupt() if run.options.num_warps == 8 else 100.0, *words)
    shutil.rmtree("kept")
    result = tune_in_place(monkeypatch, eight_warps, *words)
    assert "its recording is gone" in result.stderr and "wrote shop/ops.py" in result.stdout


def test_an_argument_that_is_left_out_is_not_taken_for_none(monkeypatch, recording):
    OPS.write_text(ORIGINAL.replace("n, BLOCK: tl.constexpr)", "n, BLOCK: tl.constexpr, F: tl.constexpr = 'max')"))
    tune_in_place(monkeypatch, eight_warps, *MEAN)
    assert '"BLOCK": 512, "F": ...}' in OPS.read_text()


def test_a_kernel_whose_configs_have_a_hook_is_left(monkeypatch):
    monkeypatch.setattr(Lab, "supplied", lambda _: Supplied(frozenset(["BM"]), has_hook=True))
    assert "`pre_hook`" in tune_in_place(monkeypatch, eight_warps, *MATMUL).stdout and OPS.read_text() == ORIGINAL


def test_a_file_that_is_edited_during_the_run_is_not_overwritten(monkeypatch):
    def behave(run):
        return (run.is_finished and OPS.write_text("# mine\n") and 0) or eight_warps(run)

    result = tune_in_place(monkeypatch, behave, *MEAN)
    assert result.exit_code == 2 and OPS.read_text() == "# mine\n" and not Path("shop/_tuning.py").exists()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["shop"], 2, "either --out FILE or --in-place"),
        (["shop", "--in-place"], 2, "give a command after `--`"),
        (["shop", "--in-place", "--strict"], 2, "--strict needs --out"),
        ([OPS, "--out", "new.py", "--blocks"], 2, "--blocks needs --in-place"),
        (["step.py", "--in-place", "--", "true"], 2, "there is no kernel in step.py"),
        (["shop", "--in-place", "--kernel", "other", "--", "true"], 2, "no kernel is named other"),
        (["shop", "--in-place", "--replay", "recording"], 2, "_tuning.py was not written by tileport"),
        (["shop", "--in-place", "--", "false"], 1, "exited with status 1"),
        (["shop", "--in-place", "--", "true"], 1, "no kernel of these files was launched"),
    ],
)
def test_bad_input_is_found_before_any_timing(monkeypatch, words, status, message):
    Path("shop/_tuning.py").write_text("# by hand\n")
    result = run_pretended(monkeypatch, None, "tune", *words)
    assert result.exit_code == status and message in result.stderr and OPS.read_text() == ORIGINAL


def test_what_is_written_is_right_on_sizes_that_were_never_recorded(monkeypatch):
    """The command is recorded, and the finalists are run in earnest, through their decorators too."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    collect, model = Session.collect_launches, Pool(Python(sys.executable), "model", "tests.tune.model_worker")
    monkeypatch.setattr(Session, "collect_launches", lambda session, on_gpu: collect(session, on_gpu=False))

    class Rig(LibraryRig):
        def on_card(self, job, timeout):
            is_in_earnest = job.task.endswith("read_decorators") or job.launch.startswith("probe")
            is_in_earnest |= any(run.change and run.change.is_by_decorator for run in job.details["runs"])
            return model.ask(job, timeout) if is_in_earnest else super().on_card(job, timeout)

    def behave(run):
        wanted = [run.is_hosted, run.is_flattened, run.changes.get("BM") == 64, run.changes.get("BLOCK") == 1024]
        return 100.0 * 0.9 ** sum(wanted)

    command = ["--blocks", "--persistent", "--json", "--", sys.executable, "step.py", "64"]
    try:
        kernels = by_name(tune_in_place(monkeypatch, behave, *command, rig=Rig))
        assert model.ask(Job("tests.tune.model_worker:run_script", details={"file": "interpreted.py"}), 600) is None
    finally:
        model.close()
    for won in (kernels["matmul"], kernels["attention"]):
        assert won["descriptors"] and won["persistent"] and won["cases"][0]["set"]["BM"] == 64, won
        assert won["verified_launches"] == 5
    assert "with shorter sizes" in kernels["mean"]["kept"]["BLOCK"] and not kernels["mean"]["changed"]


def test_a_launch_like_an_earlier_one_is_started_at_once_on_its_own_tensors():
    write_everything(Path.cwd())
    done = run_python(Path("repeated.py").resolve(), env={"TRITON_INTERPRET": "0"})
    assert done.returncode == 0, done.stderr
