"""Tests that are looked at every day. `python -m tests.results.simulation` prints the manual's figures."""

import numpy as np

from tastegraph.results.statistics import Sample, lift
from tastegraph.store.results.ab_tests import revenue_cap

TESTS, DAYS = 1000, 30
BUYING_ON_A_LATER_DAY = 0.3  # so a user's figure can change after they are first counted


def daily_conversions(users_a_day, rates, shares=None, days=DAYS, seed=0):
    """Cumulative, by test, day and arm."""
    dice = np.random.default_rng(seed)
    users = dice.multinomial(users_a_day, shares or [1 / len(rates)] * len(rates), (TESTS, days))
    will_buy, bought = dice.binomial(users, rates).cumsum(1), np.zeros(users.shape, int)
    for day in range(days):
        earlier = bought[:, day - 1] if day else 0
        bought[:, day] = earlier + dice.binomial(will_buy[:, day] - earlier, 1 - BUYING_ON_A_LATER_DAY)
    return Sample(users.cumsum(1).astype(float), bought.astype(float), bought.astype(float))


def daily_revenue(users_a_day, rate, seed=0):
    """Equal arms with heavy-tailed orders, capped anew at each look as the service does."""
    dice, counts = np.random.default_rng(seed), daily_conversions(users_a_day, [rate, rate], seed=seed)
    total, squares = np.zeros((2, *counts.users.shape))
    for test, buyers in enumerate(counts.total.astype(int)):
        orders = dice.lognormal(3, 1.5, (2, buyers.max()))
        has_bought = np.arange(buyers.max()) < buyers[:, :, None]
        caps = [revenue_cap(orders[so_far]) if so_far.any() else 0 for so_far in has_bought]
        capped = np.minimum(orders, np.array(caps)[:, None, None]) * has_bought
        total[test], squares[test] = capped.sum(-1), (capped**2).sum(-1)
    return Sample(counts.users, total, squares)


def ever_called(sample):
    lifts = lift(sample)
    return ((lifts.low > 0) | (lifts.high < 0)).any(axis=(1, 2)).mean()


def users_until_found(sample):
    """By test, the users of both arms on the first day that the second is called better."""
    is_found = lift(sample).low[..., 0] > 0
    return np.where(is_found, sample.users.sum(-1), np.inf).min(axis=1)


if __name__ == "__main__":
    print(f"Equal arms called: {ever_called(daily_conversions(2000, [0.03, 0.03])):.1%}")
    print(f"The same, on revenue: {ever_called(daily_revenue(500, 0.03)):.1%}")
    for rate in (0.01, 0.03, 0.1):
        needed = users_until_found(daily_conversions(round(60 / rate), [rate, 1.2 * rate], days=3 * DAYS))
        half, most = np.quantile(needed, [0.5, 0.9], method="higher")
        print(f"A 20% lift on {rate:.0%}: half are found by {half:,.0f} users, and nine in ten by {most:,.0f}")
