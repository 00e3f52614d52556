"""What ports carry, on the card. A crash ends its process, so each test has its own, and all run at once."""

import ast
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.pasted.support import DATA, failures, write_pasted

pytestmark = pytest.mark.gpu

TESTS = {
    node.name: script
    for script in ("device_code.py", "host_code.py", "launcher.py")
    for node in ast.parse((DATA / script).read_text()).body
    if getattr(node, "name", "").startswith("test_")
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    write_pasted(folder := tmp_path_factory.mktemp("pasted"))
    with ThreadPoolExecutor(len(TESTS)) as pool:
        return {name: pool.submit(failures, folder, script, "card", name) for name, script in TESTS.items()}


@pytest.mark.parametrize("name", TESTS)
def test_on_the_card(outcomes, name):
    assert outcomes[name].result() == ""
