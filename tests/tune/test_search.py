"""The search, with a formula for a measurer."""

from dataclasses import replace

import pytest

from tileport.harness.timing.runs import LaunchOptions
from tileport.port.policy import Placement
from tileport.tune.search import Search
from tileport.tune.space import ORIGINAL, Space

HOST, DEVICE, POINTER = Placement.HOST, Placement.DEVICE, Placement.POINTER
SPACE = Space(("a", "b", "c"), (LaunchOptions(4, 3),))


def searched(time_of, space=SPACE, batches=1000):
    """`time_of` takes a trial, and each tensor's form. None is a failure."""
    log = []

    def measure(_step, trials):
        log.append(trials)
        times = {t: time_of(t, dict.fromkeys(space.tensors, POINTER) | dict(t.design.placements)) for t in trials}
        return {trial: time for trial, time in times.items() if time is not None}

    search = Search(space, measure, lambda: len(log) < batches, lambda _: False)
    search.run()
    trials = [trial for batch in log for trial in batch]
    assert len(trials) == len(set(trials)), "nothing is measured twice"
    return search, trials


def distance(options, warps, stages):
    return 1 + 0.1 * abs(options.num_warps.bit_length() - warps.bit_length()) + 0.05 * abs(options.num_stages - stages)


def by_tensor(best):
    return lambda trial, forms: 1 + 0.1 * sum(forms[name] is not best[name] for name in best)


@pytest.mark.parametrize("best", [(HOST, HOST, POINTER), (POINTER, DEVICE, HOST), (DEVICE, DEVICE, DEVICE)])
def test_finds_the_best_form_of_each_tensor(best):
    wanted = dict(zip(SPACE.tensors, best, strict=True))
    search, _ = searched(by_tensor(wanted))
    assert dict(search.ranking()[0].placements) == wanted


def test_each_design_and_group_gets_its_own_options():
    def time_of(trial, forms):
        if set(forms.values()) == {HOST}:
            return 0.8 * distance(trial.options, *[(16, 5), (1, 2)][trial.group])
        return distance(trial.options, 8, 1)

    search, _ = searched(time_of, replace(SPACE, own_options=(LaunchOptions(4, 3),) * 2))
    winner = search.ranking()[0]
    assert winner == SPACE.uniform(HOST)
    assert [search.options(winner, group) for group in (0, 1)] == [LaunchOptions(16, 5), LaunchOptions(1, 2)]
    assert search.options(ORIGINAL, 0) == LaunchOptions(8, 1)


def test_the_original_is_given_the_options_of_the_winner():
    def time_of(trial, forms):
        if HOST in forms.values():
            return 0.7 * distance(trial.options, 16, 3)
        return 0.5 if trial.options == LaunchOptions(16, 3) else distance(trial.options, 4, 3)

    search, _ = searched(time_of)
    assert search.score(ORIGINAL) == pytest.approx(0.5)
    assert search.ranking()[0] == SPACE.uniform(POINTER)


def test_a_gain_within_the_noise_changes_nothing():
    search, _ = searched(
        lambda trial, forms: 1 - 0.004 * (HOST in forms.values()) - 0.004 * (trial.options.num_warps == 8)
    )
    assert search.ranking()[0] == SPACE.uniform(POINTER)
    assert search.options(search.ranking()[0], 0) == LaunchOptions(4, 3)


def test_strict_never_leaves_a_pointer():
    space = replace(SPACE, is_strict=True)
    search, trials = searched(by_tensor({"a": POINTER, "b": DEVICE, "c": HOST}), space)
    assert not any(trial.design.tensors(POINTER) for trial in trials)
    assert [placed for _, placed in search.ranking()[0].placements][1:] == [DEVICE, HOST]


def test_a_refused_tensor_does_not_keep_the_others_on_pointers():
    def time_of(trial, forms):
        return None if forms["c"] is not POINTER else 0.8 if forms["a"] is forms["b"] is HOST else 1.0

    search, _ = searched(time_of, replace(SPACE, awkward=frozenset("c")))
    assert search.ranking()[0] == SPACE.uniform(HOST, ["c"])


def test_a_tensor_that_no_launch_gave_stays_on_pointers():
    _, trials = searched(by_tensor(dict.fromkeys("abc", HOST)), replace(SPACE, unused=frozenset("b")))
    assert {dict(trial.design.placements).get("b", POINTER) for trial in trials} == {POINTER}


def test_a_form_that_does_not_fit_is_tried_with_fewer_stages():
    def time_of(trial, forms):
        return 1.0 if HOST not in forms.values() else 0.7 if trial.options.num_stages <= 2 else None

    search, _ = searched(time_of)
    assert search.ranking()[0].tensors(HOST) and search.options(search.ranking()[0], 0).num_stages <= 2


@pytest.mark.parametrize("has_dot_loop", [True, False])
def test_warps_are_specialised_only_around_a_dot(has_dot_loop):
    def time_of(trial, forms):
        return 0.9 ** (HOST in forms.values()) * (0.8 * distance(trial.options, 4, 4)) ** trial.design.warp_specialize

    search, _ = searched(time_of, replace(SPACE, has_dot_loop=has_dot_loop))
    winner = search.ranking()[0]
    assert winner.warp_specialize == has_dot_loop
    assert search.options(winner, 0) == LaunchOptions(4, 4 if has_dot_loop else 3)


def test_moves_that_gain_only_together_are_found_around_a_dot():
    def time_of(_trial, forms):
        hosted = {name for name, form in forms.items() if form is not POINTER}
        return 0.8 if hosted == {"a", "d"} and DEVICE not in forms.values() else 1.05 if hosted else 1.0

    space = replace(SPACE, tensors=tuple("abcde"), has_dot_loop=True)
    assert searched(time_of, space)[0].ranking()[0] == space.uniform(HOST, "bce")


def test_only_free_options_are_varied():
    _, trials = searched(lambda *_: 1.0, replace(SPACE, free_options=frozenset({"num_warps"})))
    assert {trial.options for trial in trials} == {LaunchOptions(warps, 3) for warps in (2, 4, 8)}


def test_with_no_time_each_form_is_tried_once():
    search, trials = searched(by_tensor(dict.fromkeys("abc", HOST)), batches=0)
    assert [trial.design for trial in trials] == [ORIGINAL, SPACE.uniform(HOST), SPACE.uniform(DEVICE)]
    assert search.ranking()[0] == SPACE.uniform(HOST)


def test_plain_pointers_are_a_form_of_their_own_for_a_block_pointer_kernel():
    search, _ = searched(
        lambda trial, _: 1.0 if trial.design == ORIGINAL else None, replace(SPACE, has_block_pointers=True)
    )
    assert search.ranking() == []
