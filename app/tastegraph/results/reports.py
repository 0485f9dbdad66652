"""An A/B test's figures, intervals and verdict."""

from datetime import datetime
from math import isfinite
from typing import Any, Literal, TypedDict

import numpy as np
from sqlalchemy import Connection

from tastegraph.results.statistics import Lift, Sample, lift
from tastegraph.results.verdicts import Outcome, judge
from tastegraph.store.results.ab_tests import AbTest, Sums, measure, read_test
from tastegraph.store.times import from_stored


class Interval(TypedDict):
    """0.1 is 10% over the control. Null is what cannot be told yet, such as `high` while the control may be at 0."""

    estimate: float | None
    low: float | None
    high: float | None


class ArmReport(TypedDict):
    """The rates are shares of users. The control's `lift` is null. That of revenue is on the capped figure."""

    arm: str
    share: float
    changes: dict[str, Any]
    users: int
    click_rate: float
    conversion: float
    revenue_per_user: float
    capped_revenue_per_user: float
    lift: dict[str, Interval] | None


class AbTestSummary(TypedDict):
    name: str
    placement: str
    metric: str
    status: Literal["running", "stopped"]
    started_at: datetime
    stopped_at: datetime | None
    adopted: str | None


class AbTestReport(AbTestSummary):
    """`verdict` is a sentence; `outcome`, `winner` and `users_needed` say the same to a program."""

    arms: list[ArmReport]
    revenue_cap: float | None
    verdict: str
    outcome: Outcome
    winner: str | None
    users_needed: int | None


def summary_of(test: AbTest) -> AbTestSummary:
    return {
        "name": test.name,
        "placement": test.placement,
        "metric": test.metric,
        "status": "stopped" if test.stopped_at else "running",
        "started_at": from_stored(test.started_at),
        "stopped_at": from_stored(test.stopped_at) if test.stopped_at else None,
        "adopted": test.adopted,
    }


def report_on(connection: Connection, name: str) -> AbTestReport:
    test = read_test(connection, name)
    sums = measure(connection, test)
    samples = _samples(sums)
    lifts = {metric: lift(sample) for metric, sample in samples.items()}
    names, shares = [arm["arm"] for arm in test.arms], [arm["share"] for arm in test.arms]
    verdict = judge(names, shares, test.metric, samples[test.metric], is_running=test.stopped_at is None)
    return {
        **summary_of(test),
        "arms": [
            {
                "arm": arm["arm"],
                "share": arm["share"],
                "changes": arm["changes"],
                "users": sums["users"][number],
                "click_rate": float(samples["click_rate"].mean[number]),
                "conversion": float(samples["conversion"].mean[number]),
                "revenue_per_user": sums["revenue"][number] / max(sums["users"][number], 1),
                "capped_revenue_per_user": float(samples["revenue_per_user"].mean[number]),
                "lift": {metric: _interval(each, number - 1) for metric, each in lifts.items()} if number else None,
            }
            for number, arm in enumerate(test.arms)
        ],
        "revenue_cap": sums["cap"],
        "verdict": verdict.sentence,
        "outcome": verdict.outcome,
        "winner": verdict.winner,
        "users_needed": verdict.users_needed,
    }


def _samples(sums: Sums) -> dict[str, Sample]:
    figures: dict[str, Any] = {
        "click_rate": (sums["clickers"], sums["clickers"]),
        "conversion": (sums["buyers"], sums["buyers"]),
        "revenue_per_user": (sums["capped"], sums["squares"]),
    }
    return {metric: Sample(*np.array([sums["users"], *pair], float)) for metric, pair in figures.items()}


def _interval(lifts: Lift, arm: int) -> Interval:
    estimate, low, high = (float(each[arm]) if isfinite(each[arm]) else None for each in lifts)
    return {"estimate": estimate, "low": low, "high": high}


def describe_lift(interval: Interval) -> str:
    """Such as "+12% (-3% to +29%)"."""
    estimate, low, high = interval["estimate"], interval["low"] or 0, interval["high"]
    if high is None or estimate is None:
        return f"at least {low:+.0%}" if low > 0 else "too few users to compare"
    return f"{estimate:+.0%} ({low:+.0%} to {high:+.0%})"
