import pytest

from tacit.evals.statistics import bootstrap, paired_difference, pass_all, rate, wilson


def test_wilson_intervals_match_published_values():
    # Newcombe (1998), "Two-sided confidence intervals for the single proportion", table II.
    for hits, count, low, high in ((81, 263, 0.2553, 0.3662), (0, 20, 0.0, 0.1611), (1, 29, 0.0061, 0.1718)):
        interval = wilson(hits / count, count)
        assert (interval.low, interval.high) == pytest.approx((low, high), abs=1e-4)


def test_the_bootstrap_is_seeded_and_agrees_with_the_normal_interval():
    scores = [1.0] * 120 + [0.0] * 80
    interval = bootstrap(scores, seed=3)
    assert interval == bootstrap(scores[::-1], seed=3)
    assert (interval.low, interval.value, interval.high) == pytest.approx((0.532, 0.6, 0.668), abs=0.006)


def test_small_or_unanimous_cells_never_claim_certainty():
    assert rate([1, 0, 1], 1).method == "Wilson"
    assert rate([1, 0] * 15, 1).method == "bootstrap"
    assert rate([1] * 30, 1).low == pytest.approx(0.8865, abs=1e-4)


def test_differences_pair_only_the_tasks_on_both_sides():
    gain = paired_difference({"a": 0, "b": 0.5, "lost": 1}, {"a": 0.5, "b": 1, "new": 0}, 1)
    assert (gain.value, gain.low, gain.high, gain.tasks) == (0.5, 0.5, 0.5, 2)
    assert paired_difference({"a": 1}, {"b": 1}, 1) is None


def test_pass_k_needs_every_try_and_skips_tasks_with_too_few():
    tries = [[True, True, True], [True, True, False], [True]]
    assert pass_all(tries, 3) == 0.5
    assert pass_all(tries, 2) == pytest.approx((1 + 1 / 3) / 2)
    assert pass_all(tries, 4) is None
