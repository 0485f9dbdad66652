"""What a test's figures come to, in a sentence."""

from collections.abc import Sequence
from math import isfinite
from typing import Literal, NamedTuple

import numpy as np

from tastegraph.results.statistics import SMALLEST_LIFT, Lift, Sample, lift, shares_are_off, users_needed

Outcome = Literal["winner", "undecided", "equal", "invalid"]

METRIC_NAMES = {"click_rate": "click rate", "conversion": "conversion", "revenue_per_user": "revenue per user"}
FEWEST_SUCCESSES = 10  # with fewer, any guess at the users needed would be noise


class Verdict(NamedTuple):
    outcome: Outcome
    sentence: str
    winner: str | None = None
    users_needed: int | None = None


def judge(arms: Sequence[str], shares: Sequence[float], metric: str, sample: Sample, is_running: bool) -> Verdict:
    name, control, lifts = METRIC_NAMES[metric], arms[0], lift(sample)
    if shares_are_off(sample.users, np.array(shares)):
        got, planned = (" / ".join(f"{x:.1%}" for x in row) for row in (sample.users / sample.users.sum(), shares))
        return Verdict(
            "invalid",
            f"Do not trust this test: its arms got {got} of users, where {planned} was planned. "
            "Look for something that drops or renames users in one arm, then start a new test.",
        )
    if (lifts.low > 0).any():
        best = int(np.where(lifts.low > 0, sample.mean[1:], -1).argmax())
        winner = arms[best + 1]
        return Verdict("winner", f"{winner} beats {control}: its {name} is {_change(lifts, best)}.", winner)
    if (lifts.high < 0).all():
        best = int(sample.mean[1:].argmax())
        beaten = "every other arm" if len(arms) > 2 else arms[1]
        change = f"the {name} of {arms[best + 1]} is {_change(lifts, best)}"
        return Verdict("winner", f"{control} beats {beaten}: {change}.", control)
    if (lifts.high < SMALLEST_LIFT).all() and (lifts.low > -SMALLEST_LIFT).any():
        return Verdict("equal", f"No arm improves on the {name} of {control} by as much as {SMALLEST_LIFT:.0%}.")
    if not is_running:
        return Verdict("undecided", f"The test was stopped with no clear difference in {name}.")
    has_enough = sample.total.sum() ** 2 >= FEWEST_SUCCESSES * sample.squares.sum() > 0
    if not has_enough or not isfinite(needed := users_needed(sample)):
        return Verdict("undecided", f"Too early to tell: more users are needed before {name} can be compared.")
    more = int(float(f"{max(needed, 10):.2g}"))
    return Verdict(
        "undecided",
        f"No clear difference in {name} yet. At the present rates, about {more:,} more users are needed.",
        users_needed=more,
    )


def _change(lifts: Lift, arm: int) -> str:
    estimate, low, high = (float(figures[arm]) for figures in lifts)
    if not isfinite(high):
        return f"at least {low:.0%} higher"
    least, most = sorted((abs(low), abs(high)))
    return f"{abs(estimate):.1%} {'higher' if estimate > 0 else 'lower'} (between {least:.1%} and {most:.1%})"
