"""The hardware model, under both Triton versions. tests/gpu holds it against the card."""

import ast

import pytest

from tests.runtime.data import probes
from tests.runtime.support import DATA, run_script, run_scripts
from tests.support import environment
from tileport.runtime.model import hardware_model

_DEFINITIONS = ast.parse((DATA / "language.py").read_text()).body
LANGUAGE_TESTS = [node.name for node in _DEFINITIONS if getattr(node, "name", "").startswith("test_")]


@pytest.mark.parametrize("triton", ["triton36", "triton39"])
def test_the_language_means_what_it_does_on_the_card_and_each_probe_raises_its_fault_and_no_other(triton):
    python = environment(triton) / "bin" / "python"
    language, results = run_scripts(["language.py", "run_probes.py"], "cpu", python=python)
    assert language == dict.fromkeys(LANGUAGE_TESTS)
    expected = {**dict.fromkeys(probes.SOUND), **{name: kind for name, (_, kind) in probes.FAULTS.items()}}
    assert {name: result.get("fault") or result.get("error") for name, result in results.items()} == expected
    assert results["scalar_stores_by_blending_a_shared_window"]["source"].startswith("desc.store(")
    assert results["one_value_stored_twice_by_xor"]["source"].startswith("old = desc.load(")
    assert "tl.load(memory" in results["descriptor_store_then_pointer_load"]["source"]


def test_real_libraries_run_forward_and_backward():
    errors = run_script("libraries.py")
    assert len(errors) == 4
    assert max(errors.values()) < 1e-5, errors


def test_the_model_asks_for_the_interpreter():
    with pytest.raises(RuntimeError, match="needs TRITON_INTERPRET=1"), hardware_model():
        pass
