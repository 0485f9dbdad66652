import numpy as np
import pytest

from tastegraph.results.statistics import Sample, lift, shares_are_off, users_needed
from tastegraph.results.verdicts import judge
from tests.results.simulation import daily_conversions, daily_revenue, ever_called, users_until_found


def rates(users, buyers):
    return Sample(*np.array([users, buyers, buyers], float))


@pytest.mark.parametrize(
    ("users_a_day", "rate", "shares"),
    [
        (2000, 0.03, [0.5, 0.5]),
        (20, 0.3, [0.5, 0.5]),
        (100_000, 0.1, [0.5, 0.5]),
        (1000, 0.005, [0.95, 0.05]),
        (1000, 0.005, [0.05, 0.95]),
        (2000, 0.03, [0.25] * 4),
    ],
)
def test_at_most_one_in_twenty_equal_tests_is_ever_called(users_a_day, rate, shares):
    assert ever_called(daily_conversions(users_a_day, [rate] * len(shares), shares)) <= 0.05


def test_heavy_tailed_revenue_is_called_no_more_often():
    assert ever_called(daily_revenue(500, 0.03)) <= 0.05


def test_a_fixed_interval_would_fail_the_same_simulation(monkeypatch):
    monkeypatch.setattr("tastegraph.results.statistics.critical_value", lambda users, alpha: 1.96)
    assert ever_called(daily_conversions(2000, [0.03, 0.03])) > 0.15


def test_a_lift_of_a_fifth_is_found_and_always_lies_in_its_interval():
    sample = daily_conversions(2000, [0.03, 0.036], days=45)
    lifts = lift(sample)
    assert np.isfinite(users_until_found(sample)).mean() >= 0.9
    assert ((lifts.low <= 0.2) & (lifts.high >= 0.2)).all(axis=1).mean() >= 0.95


def test_the_users_still_needed_are_those_that_settle_it():
    sample = rates([2000, 2000], [60, 72])
    growth = 1 + users_needed(sample) / 4000
    assert 10 < growth < 20
    assert lift(Sample(*np.multiply(sample, 0.8 * growth))).low < 0 < lift(Sample(*np.multiply(sample, growth))).low


def test_a_fair_split_passes_and_one_that_loses_a_tenth_of_an_arm_does_not():
    fair, leaky = (daily_conversions(1000, [0, 0], shares).users for shares in ([0.5, 0.5], [10 / 19, 9 / 19]))
    assert shares_are_off(fair, np.array([0.5, 0.5])).any(axis=1).mean() <= 0.002
    assert shares_are_off(leaky, np.array([0.5, 0.5])).any(axis=1).mean() >= 0.99


@pytest.mark.parametrize(
    ("users", "buyers", "winner", "words"),
    [
        ([0, 0], [0, 0], None, "Too early"),
        ([1, 0], [1, 0], None, "Too early"),
        ([500, 500], [0, 0], None, "Too early"),
        ([2000, 2000], [60, 72], None, "more users are needed."),
        ([2000, 2000], [100, 200], "new", "new beats old: its conversion is 100.0% higher"),
        ([2000, 2000], [200, 100], "old", "old beats new: the conversion of new is 50.0% lower"),
        ([2000, 2000], [0, 100], "new", "at least"),
        ([2000, 2000], [100, 0], "old", "100.0% lower"),
        ([1e6, 1e6], [1e5, 1e5], None, "No arm improves"),
        ([2000, 1000], [100, 200], None, "Do not trust this test: its arms got 66.7% / 33.3%"),
    ],
)
def test_the_verdict_is_a_plain_sentence(users, buyers, winner, words):
    verdict = judge(["old", "new"], [0.5, 0.5], "conversion", rates(users, buyers), is_running=True)
    assert (verdict.winner, words in verdict.sentence) == (winner, True), verdict
