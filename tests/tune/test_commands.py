"""bench and tune from the command line, on a pretended card."""

import shutil

import pytest

from tests.support import ROOT, run_tileport
from tests.tune.support import MATMUL, PretendedRig, json_of, record_matmuls, run_pretended
from tileport.harness.outcomes import Outcome
from tileport.harness.session import has_cuda_driver
from tileport.harness.workers import WorkerLost
from tileport.port.stamp import is_untouched

WRONG = Outcome("different", "the kernels disagree", differences=[{"kind": "unwritten"}])


@pytest.fixture
def recording(tmp_path):
    return record_matmuls(tmp_path / "recording", {"only": 64})


def usual(run):
    """Loads gain from the host's descriptors, a store from none, and all from 8 warps."""
    loads = sum({"host": 40, "pointer": 50, "device": 60}[run.form(tensor)] for tensor in "ab")
    return (loads + 10 * (run.form("c") != "pointer")) * (0.9 if run.options.num_warps == 8 else 1.0)


def tune(monkeypatch, behave, recording, *more):
    out = recording.parent / "tuned.py"
    result = run_pretended(monkeypatch, behave, "tune", MATMUL, "--replay", recording, "--out", out, *more)
    return result, out


@pytest.mark.skipif(has_cuda_driver(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("words", [["bench"], ["tune", "--out", "tuned.py"]])
def test_without_a_gpu_it_says_so_and_runs_nothing(words, tmp_path):
    done = run_tileport(*words, MATMUL, "--json", "--", "touch", "ran", cwd=tmp_path)
    assert done.returncode == 2 and "needs an NVIDIA GPU" in done.stderr and "NVIDIA" in json_of(done)["error"]
    assert not list(tmp_path.iterdir())


def test_bench_reports_each_form(monkeypatch, recording, tmp_path):
    port = shutil.copy(MATMUL.with_name("tensor_descriptor.py"), tmp_path / "mine.py")
    words = ["bench", MATMUL, port, "--replay", recording]
    result = run_pretended(monkeypatch, usual, *words, "--json", "--plot", tmp_path / "plot.svg")
    report = json_of(result)
    rows = {row["form"]: row for row in report["kernels"][0]["launches"][0]["forms"]}
    assert (result.exit_code, report["schema"], report["gpu"]) == (0, 1, "Pretended H100")
    speeds = {"original": 1, "device": 100 / 130, "host": 100 / 90, str(port): 100 / 130}
    assert {form: row["speed"] for form, row in rows.items()} == pytest.approx(speeds)
    figures = [rows["original"][name] for name in ("median_us", "spread", "gb_per_s", "cpu_us")]
    assert figures == pytest.approx([100, 0.02, 20, 15])
    assert "<!-- 1.11 -->" in (tmp_path / "plot.svg").read_text()
    table = [line.split() for line in run_pretended(monkeypatch, usual, *words).stdout.splitlines()]
    assert ["host", "90.0", "2.0%", "1.11", "22", "15.0", "equal"] in table


@pytest.mark.parametrize(
    ("trouble", "status"),
    [(WRONG, 1), (WorkerLost("Segmentation fault"), 1), (Outcome("inconclusive", "odd stride", "rejected"), 0)],
)
def test_bench_gives_no_time_for_a_form_that_fails(monkeypatch, recording, trouble, status):
    def behave(run):
        return trouble if run.form("a") == "device" else usual(run)

    result = run_pretended(monkeypatch, behave, "bench", MATMUL, "--replay", recording, "--json")
    rows = json_of(result)["kernels"][0]["launches"][0]["forms"]
    assert result.exit_code == status
    assert {row["form"]: row["median_us"] for row in rows} == {"original": 100, "device": None, "host": 90}


def test_a_crash_during_timing_is_put_down_to_its_form(monkeypatch, recording):
    seen = []

    def behave(run):
        seen.append(run.form("a"))
        return WorkerLost("fault") if run.form("a") == "device" and seen.count("device") > 1 else usual(run)

    result = run_pretended(monkeypatch, behave, "bench", MATMUL, "--replay", recording, "--json")
    rows = json_of(result)["kernels"][0]["launches"][0]["forms"]
    assert (result.exit_code, [row["median_us"] for row in rows]) == (1, [100, None, 90])


def test_bench_fails_if_nothing_was_launched(monkeypatch, recording):
    result = run_pretended(monkeypatch, usual, "bench", ROOT / "kernels" / "softmax", "--replay", recording)
    assert result.exit_code == 1 and "no launch reached it" in result.stdout


def test_tune_writes_the_fastest_mixture_with_its_options(monkeypatch, recording):
    result, out = tune(monkeypatch, usual, recording, "--json")
    report = json_of(result)
    assert (result.exit_code, report["written"]) == (0, str(out))
    assert report["forms"] == {"a_ptr": "host", "b_ptr": "host", "c_ptr": "pointer"}
    when = {"a_ptr": "float16", "BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 64}
    assert report["options"] == [{"when": when, "num_warps": 8, "num_stages": 3}]
    assert (report["speed"], report["speed_over_tuned_original"]) == pytest.approx((100 / 72, 90 / 72))
    assert "# Host descriptors: a_ptr, b_ptr.\n# Pointers: c_ptr.\n" in out.read_text()
    assert is_untouched(out.read_bytes()) and "Moving tensors" in result.stderr


def test_strict_keeps_every_descriptor(monkeypatch, recording):
    result, out = tune(monkeypatch, usual, recording, "--strict")
    assert result.exit_code == 0 and "Winner: host, with num_warps=8" in result.stdout
    assert "tl.store(" not in out.read_text() and "tl.load(" not in out.read_text()


@pytest.mark.parametrize("trouble", [WRONG, WorkerLost("Segmentation fault")])
def test_a_fast_candidate_that_is_wrong_or_crashes_cannot_win(monkeypatch, recording, trouble):
    result, _ = tune(monkeypatch, lambda run: trouble if run.form("b") == "host" else usual(run), recording, "--json")
    assert json_of(result)["forms"] == {"a_ptr": "host", "b_ptr": "pointer", "c_ptr": "pointer"}


@pytest.mark.parametrize(("original_too", "winner"), [(False, "pointer"), (True, "host")])
def test_a_form_that_is_wrong_with_other_options_is_not_trusted(monkeypatch, recording, original_too, winner):
    def behave(run):
        is_wrong = run.options.num_stages == 5 and (original_too or run.form("b") == "host")
        return WRONG if is_wrong else usual(run)

    assert json_of(tune(monkeypatch, behave, recording, "--json")[0])["forms"]["b_ptr"] == winner


def test_the_winner_must_be_right_on_launches_that_were_not_timed(monkeypatch, tmp_path):
    recording = record_matmuls(tmp_path / "recording", dict.fromkeys(["a", "b", "c", "d", "light"], 64))

    def behave(run):
        if run.launch != "light":
            return usual(run)
        return Outcome("inconclusive", "odd stride", "rejected") if "_desc" in run.body else 1.0

    result, _ = tune(monkeypatch, behave, recording)
    assert "Winner: pointer" in result.stdout and "odd stride" in result.stdout and "in 5 launches" in result.stdout
    (tmp_path / "tuned.py").unlink()
    result, out = tune(monkeypatch, behave, recording, "--strict")
    assert result.exit_code == 1 and "odd stride" in result.stderr and not out.exists()


def test_only_the_constants_that_gain_get_options(monkeypatch, tmp_path):
    recording = record_matmuls(tmp_path / "recording", {"small": 32, "large": 128})
    result, _ = tune(monkeypatch, lambda run: usual(run) if run.launch == "large" else 50.0, recording, "--json")
    assert [(case["when"]["BLOCK_M"], case["num_warps"]) for case in json_of(result)["options"]] == [(128, 8)]


@pytest.mark.parametrize("compiler_obeys", [True, False])
def test_warp_specialisation_wins_only_if_it_took_effect(monkeypatch, recording, compiler_obeys):
    monkeypatch.setattr(PretendedRig, "specializes", compiler_obeys)
    result, out = tune(monkeypatch, lambda run: usual(run) * 0.7**run.is_specialized, recording, "--json")
    assert json_of(result)["warp_specialize"] == ('"WARP_SPECIALIZE": True' in out.read_text()) == compiler_obeys


def test_options_that_were_only_lucky_in_the_search_are_not_written(monkeypatch, recording):
    def behave(run):
        is_lucky = run.options.num_warps == 8 and "# Tuned on" not in run.text
        return 200.0 if "_desc" in run.body else 95.0 if is_lucky else 100.0

    result, out = tune(monkeypatch, behave, recording, "--json")
    assert json_of(result)["options"] == [] and "_launch_options" not in out.read_text()


def test_a_spent_budget_still_gives_a_verified_port(monkeypatch, recording):
    report = json_of(tune(monkeypatch, usual, recording, "--budget", "0", "--json")[0])
    assert (report["budget_ran_out"], report["candidates"], report["verified_launches"]) == (True, 3, 1)
    assert set(report["forms"].values()) == {"host"}


def test_an_original_with_a_race_is_not_tuned(monkeypatch, recording):
    result, out = tune(monkeypatch, lambda _: Outcome("inconclusive", "two runs differ", "race"), recording, "--json")
    assert result.exit_code == 1 and "two runs differ" in json_of(result)["reason"] and not out.exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tune", MATMUL, "--out", MATMUL], "is the source itself"),
        (["tune", MATMUL, "--out", "mine.py"], "--force replaces it"),
        (["tune", MATMUL, "--out", "absent/tuned.py"], "folder does not exist"),
        (["tune", ROOT / "benchmarks" / "forms" / "kernels.py", "--out", "new.py"], "choose one with --kernel"),
        (["bench", MATMUL, "--plot", "plot.txt"], ".png"),
        (["bench", MATMUL, "--kernel", "other"], "no kernel is named other"),
        (["bench", MATMUL, "python", "train.py"], "put the command after `--`"),
        (["bench", "."], "a kernel folder holds"),
        (["bench", MATMUL, "--replay", "."], "is not a recording"),
    ],
)
def test_bad_input_is_found_before_any_timing(monkeypatch, tmp_path, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("# by hand\n")
    result = run_pretended(monkeypatch, None, *words)
    assert result.exit_code == 2 and message in result.stderr
