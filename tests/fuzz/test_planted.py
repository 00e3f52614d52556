"""The planted bugs still fit the source. Trying them all is a benchmark."""

import pytest

from benchmarks.fuzz.bugs import BUGS, Bug
from benchmarks.fuzz.planted import PACKAGE, first_catch, places_of


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_a_bug_fits_one_place(bug):
    (place,) = places_of(bug)
    compile((PACKAGE / place).read_text(encoding="utf-8").replace(bug.right, bug.wrong), place, "exec")


def test_a_planted_bug_is_caught():
    assert first_catch(BUGS[0], range(20)).startswith("seed")


def test_a_bug_that_no_longer_fits_is_named():
    assert first_catch(Bug("gone", "no such text", ""), range(1)).startswith("STALE")
