"""Results, as a table of text and as JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tastegraph.evaluation.metrics import Score

CHANGE = " change"
RANKINGS = {
    "served": "the list that the service would give with this method active",
    "predicted rating": "every item in order of its predicted rating, as in the papers",
    "neighbours' support": "every item in order of the summed similarity of the neighbours behind it",
    "popularity": "the items that most users have",
}


@dataclass(frozen=True)
class Result:
    name: str
    scores: dict[str, Score]
    ranking: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    at: str = ""  # its value on the section's axis; empty if it does not vary along it

    def against(self, reference: Result, metrics: Iterable[str]) -> Result:
        """With its paired differences from the reference."""
        shared = [name for name in metrics if name in self.scores and self is not reference]
        changes = {name + CHANGE: self.scores[name].minus(reference.scores[name]) for name in shared}
        return replace(self, scores=self.scores | changes)


@dataclass(frozen=True)
class Section:
    title: str
    results: Sequence[Result]
    notes: Sequence[str] = ()
    axis: str | None = None  # what was swept
    shown: Sequence[str] = ()  # the metrics for tables and plots, if not all; JSON always has all

    @property
    def metrics(self) -> list[str]:
        fullest_first = sorted(self.results, key=lambda result: -len(result.scores))
        measured = list(dict.fromkeys(name for result in fullest_first for name in result.scores))
        return [name for name in self.shown or measured if name in measured]

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows. A sweep of one metric has a column for each method."""
        metrics, names = self.metrics, list(dict.fromkeys(result.name for result in self.results))
        if self.axis and len(metrics) == 1 and all(result.at for result in self.results):
            rows: dict[str, list[str]] = {}
            for result in self.results:
                rows.setdefault(result.at, [result.at]).append(_cell(result, metrics[0]))
            return [self.axis, *names], list(rows.values())
        columns = {
            "": [f"{r.name}, {self.axis} {r.at}" if r.at else r.name for r in self.results],
            "ranked by": [result.ranking or "" for result in self.results],
            **{metric: [_cell(result, metric) for result in self.results] for metric in metrics},
        }
        filled = {heading: cells for heading, cells in columns.items() if any(cells)}
        return list(filled), [list(row) for row in zip(*filled.values(), strict=True)]


@dataclass(frozen=True)
class Report:
    title: str
    notes: list[str]
    sections: Sequence[Section]
    verdict: str | None = None

    @property
    def legend(self) -> list[str]:
        used = {result.ranking for section in self.sections for result in section.results}
        return [f'Ranked by "{name}": {meaning}.' for name, meaning in RANKINGS.items() if name in used]

    def as_json(self) -> dict[str, Any]:
        sections = [
            {"title": s.title, "notes": s.notes, "axis": s.axis, "results": list(map(_result_as_json, s.results))}
            for s in self.sections
        ]
        notes = [*self.notes, *self.legend]
        return {"title": self.title, "notes": notes, "sections": sections, "verdict": self.verdict}


def describe_spread(folds: int) -> str:
    if folds > 1:
        return f"± is the standard deviation over the {folds} folds."
    return "± is the standard error, from resampling the users."


def _cell(result: Result, metric: str) -> str:
    if (score := result.scores.get(metric)) is None:
        return ""
    digits = ".2f" if metric.startswith("novelty") else ".4f"
    value = format(score.value, "+" + digits if metric.endswith(CHANGE) else digits)
    return value if score.spread is None else f"{value} ± {score.spread:{digits}}"


def _result_as_json(result: Result) -> dict[str, Any]:
    return {
        "name": result.name,
        "at": result.at or None,
        "ranked_by": result.ranking,
        "parameters": result.parameters,
        "metrics": {name: {"value": score.value, "spread": score.spread} for name, score in result.scores.items()},
    }
