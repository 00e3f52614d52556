"""`--host`: descriptors that are built before the launch."""

import pytest

from tests.convert.test_ports_run import ON_CARD, PORTABLE_CASES, check_cases, check_features
from tests.support import environment

HOST = ["--host", "--arch", "sm_90"]
FEATURES = ["layouts", "control", "indexed", "regressions"]


def test_cases(tmp_path):
    check_cases(tmp_path, PORTABLE_CASES, HOST, "--device", "cpu")


@pytest.mark.parametrize("module", FEATURES)
def test_features(tmp_path, module):
    check_features(tmp_path, [module], ["--host"], "--device", "cpu")


def test_ports_run_on_triton_39(tmp_path):
    python = environment("triton39") / "bin" / "python"
    check_features(tmp_path, ["layouts"], HOST, "--device", "cpu", "--port-python", python)


@pytest.mark.gpu
def test_cases_on_the_card(tmp_path):
    check_cases(tmp_path, PORTABLE_CASES, HOST, *ON_CARD)


@pytest.mark.gpu
def test_features_on_the_card(tmp_path):
    check_features(tmp_path, FEATURES, HOST, "--device", "cuda")
