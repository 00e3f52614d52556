import pytest

from tileport.ascend.toolchain.definitions import load_definition

LIBRARY = {
    "__init__.py": "raise SystemExit('the package must not be imported')",
    "numbers/__init__.py": "from .small import TWO",
    "numbers/small.py": "import absent\nTWO = 1\nTWO += 1\nTHREE = 3",
    "main.py": """
import math, absent
from library.numbers import TWO
from .numbers.small import THREE as three

total = absent.call()
if math.pi > 3:
    SCALE = 10
else:
    SCALE = 0

def helper(total):
    return total * SCALE

def wanted():
    total = TWO + three
    return helper(total)

absent.main()
""",
}


@pytest.fixture
def main(tmp_path):
    for name, text in LIBRARY.items():
        file = tmp_path / "library" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return tmp_path / "library" / "main.py"


def test_runs_only_what_is_needed(main):
    assert load_definition(main, "wanted")() == 50


def test_provided_names_replace_the_files_own(main):
    assert load_definition(main, "wanted", {"SCALE": 100})() == 500


def test_a_needed_import_still_fails(main):
    with pytest.raises(ModuleNotFoundError, match="absent"):
        load_definition(main, "total")
