"""The hardware model and the card agree, on single rules and on whole ports."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runtime.data import probes
from tests.runtime.data.broken_ports import MISTAKES, write_ports
from tests.runtime.support import by_port_file, probes_under_the_model, run_script, verify

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def on_card():
    """A crash ends its process, so each probe that may crash gets its own."""
    sound = list(probes.SOUND)
    groups = [*(sound[start::4] for start in range(4)), *([name] for name in probes.FAULTS)]
    with ThreadPoolExecutor(16) as pool:
        pool.submit(probes_under_the_model)
        results = pool.map(lambda names: run_script("run_probes.py", "cuda", *names, interpret=False), groups)
        return {name: result for group in results for name, result in group.items()}


@pytest.mark.parametrize("name", probes.SOUND)
def test_the_card_and_the_model_give_the_same_bytes(on_card, name):
    assert "bytes" in on_card[name], on_card[name]["error"]
    assert on_card[name] == probes_under_the_model()[name]


@pytest.mark.parametrize("name", probes.FAULTS)
def test_the_card_fails_where_the_model_raises_a_fault(on_card, name):
    assert probes_under_the_model()[name]["fault"] == probes.FAULTS[name][1]
    print(on_card[name])
    assert on_card[name].get("error", "").startswith(("AssertionError", "AcceleratorError", "RuntimeError"))


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """One recording, made in autograd's backward thread with real autotuning, and replayed on both devices."""
    folder = tmp_path_factory.mktemp("ports")
    write_ports(folder)
    command = [sys.executable, "norm/wrapper.py"]
    _, card = verify("--ports", "ports", "--device", "cuda", "--jobs", "4", "--save", "run", "--", *command, cwd=folder)
    _, model = verify("--ports", "ports", "--device", "cpu", "--replay", "run", cwd=folder)
    assert (card["device"], card["problems"], model["device"]) == ("cuda", [], "cpu")
    return by_port_file(card), by_port_file(model)


def test_a_right_port_is_equal_and_autotuning_trials_are_not_recorded(reports):
    for report in reports:
        right = report["right"]
        assert (right["verdict"], right["launches"], right["repeats_skipped"]) == ("equal", 2, 0), right


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_broken_port_gets_the_same_verdict_on_both(reports, mistake):
    card, model = (report[mistake] for report in reports)
    print(card["reason"])
    assert card["verdict"] == model["verdict"] != "equal"
