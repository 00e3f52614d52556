"""The planted bugs still fit the source. Trying them all is a benchmark."""

import ast

import pytest

from benchmarks.fuzz.bugs import BUGS
from benchmarks.fuzz.planted import PACKAGE, first_catch, planted


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_a_bug_changes_its_file(bug):
    assert ast.dump(ast.parse(planted(bug))) != ast.dump(ast.parse((PACKAGE / bug.file).read_text()))


def test_a_planted_bug_is_caught():
    assert first_catch(BUGS[0], count=20).startswith("seed")
