"""When a replay on the card asks the hardware model for its opinion. Both are played by a script."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tileport.harness.generate.styles import HARSH
from tileport.harness.jobs import FormFile, Job
from tileport.harness.outcomes import Caller, Outcome, Reference
from tileport.harness.recording import RecordedLaunch
from tileport.harness.session import Task
from tileport.harness.workers import WorkerLost
from tileport.verify.replay import Replayer

FORM = FormFile("kernel.py", "kernel")
OUTCOMES = {
    "same": lambda: Outcome("equal"),
    "rounded": lambda: Outcome("equal", reordered=["reduction"]),
    "apart": lambda: Outcome("different", "apart", differences=[{"kind": "value", "largest_difference": 1.0}]),
    "spilled": lambda: Outcome("different", "spilled", differences=[{"kind": "changed"}]),
}


def replay(card, model, *, has_narrow_sum=False, card_with_radii="apart", programs=4, name=""):
    """The outcome, and how many programs the model was asked to run each time."""
    samples = []

    def ask(mode, job):
        if job.task.endswith("read_caller"):
            return Caller(FORM, False, [], None)
        if mode == "model" and model == "slow":
            raise WorkerLost("it took too long")
        if job.task.endswith("run_original"):
            return Reference(True, ["reduction"], has_narrow_sum=has_narrow_sum)
        samples.extend([job.sample] * (mode == "model"))
        return OUTCOMES[model if mode == "model" else card_with_radii if job.details["radii"] else card]()

    session = SimpleNamespace(
        scratch=Path("unused"),
        settings=SimpleNamespace(timeout=600, port_python=None, original_python=None),
        job=lambda task, form, _related, role, _launch, **details: Job(task, form, role, details=details),
        pool=lambda _python, mode: SimpleNamespace(ask=lambda job, _timeout: ask(mode, job)),
    )
    kernel = SimpleNamespace(form=FORM, function=SimpleNamespace(decorators=[]))
    task = Task(SimpleNamespace(original=kernel, port=kernel), name, RecordedLaunch("", "", grid=[programs]), False)
    return Replayer(session, task, "card", "none").run().outcome, samples


@pytest.mark.parametrize(("card", "verdict"), [("same", "equal"), ("apart", "different"), ("spilled", "different")])
def test_the_model_is_not_asked_where_the_card_is_clear(card, verdict):
    outcome, samples = replay(card, "same")
    assert (outcome.verdict, samples) == (verdict, [])


def test_what_passes_for_rounding_on_the_card_must_be_equal_under_the_model():
    assert replay("rounded", "same")[0].verdict == "equal"
    outcome, samples = replay("rounded", "apart", programs=5000)
    assert (outcome.verdict, outcome.reason, set(samples)) == ("different", "under the hardware model, apart", {8})
    outcome, _ = replay("rounded", "slow")
    assert outcome.verdict == "equal" and "could not tell whether this is rounding" in outcome.notes[0]


@pytest.mark.parametrize(
    ("model", "card_with_radii", "verdict"),
    [
        ("same", "rounded", "equal"),
        ("same", "apart", "different"),
        ("apart", "rounded", "different"),
        ("slow", "rounded", "different"),
    ],
)
def test_a_sum_of_narrow_floats_may_differ_by_its_own_terms(model, card_with_radii, verdict):
    assert replay("apart", model, has_narrow_sum=True, card_with_radii=card_with_radii)[0].verdict == verdict


def test_a_generated_launch_with_harsh_values_is_left_to_the_model():
    assert replay("apart", "same", name=HARSH)[0].fault == "rejected"
    assert replay("apart", "apart", name=HARSH)[0].verdict == "different"
    assert replay("spilled", "same", name=HARSH)[0].verdict == "different"
