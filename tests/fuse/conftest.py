import os

import pytest

from tests.ascend.compiling import users_environment


@pytest.fixture(autouse=True)
def no_compiler(monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.delenv("TILEPORT_ASCEND_PYTHON", raising=False)


@pytest.fixture
def with_compiler(no_compiler, monkeypatch):
    for name, value in users_environment().items():
        monkeypatch.setenv(name, value)
