"""The overview's first line: how fresh the model is, and whatever needs someone to look."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from tastegraph.event_types import folded, kind_of
from tastegraph.jobs.queue import MAX_QUEUED, Job, list_jobs
from tastegraph.jobs.schedule import has_grown
from tastegraph.serving.live import Live
from tastegraph.settings import Settings
from tastegraph.store.records import DEFAULT_EVENT_TYPE
from tastegraph.store.state import State, read_state
from tastegraph.store.statistics import Statistics
from tastegraph.store.times import from_stored
from tastegraph.store.versions import Version, list_versions

LONGEST_WAIT = timedelta(minutes=1)  # an idle worker takes a job within seconds
NAMES_SHOWN = 5
# Feedback has stopped if it came on most days of a week, and then a whole day passed that should have had some.
STEADY_DAYS = 5
FEWEST_MISSED = 10
FORGOTTEN_DAYS = 30  # an older end is that of an old export, or of a type that is no longer used


class Training(NamedTuple):
    state: State
    versions: list[Version]
    jobs: list[Job]  # newest first


class Concern(NamedTuple):
    text: str
    is_of_models: bool = False  # so their page is where to deal with it
    is_failure: bool = False


@dataclass(frozen=True)
class Status:
    serving: Version | None
    age: timedelta
    feedback_since: int  # ratings and events written since that version read the store
    running: Job | None
    concerns: list[Concern]


def read_training(connection: Connection) -> Training:
    return Training(read_state(connection), list_versions(connection), list_jobs(connection, MAX_QUEUED + 2))


def status_of(live: Live, training: Training, statistics: Statistics | None) -> Status:
    now = datetime.now(UTC)
    serving = next((version for version in training.versions if version.id == live.model_id), None)
    return Status(
        serving,
        age=now - from_stored(serving.created_at) if serving else timedelta(),
        feedback_since=training.state.feedback_written - (serving.feedback_written if serving else 0),
        running=next((job for job in training.jobs if job.status == "running"), None),
        concerns=[
            *_job_concerns(training.jobs, now),
            *_model_concerns(live, training.state, serving),
            *_catalogue_concerns(live),
            *(_feedback_concerns(statistics, live.settings, now) if statistics else ()),
        ],
    )


def _job_concerns(jobs: list[Job], now: datetime) -> Iterator[Concern]:
    last = next((job for job in jobs if job.finished_at), None)
    if last and last.status == "failed":
        yield Concern(f"The last training failed. {last.error}", is_of_models=True, is_failure=True)
    waiting = [job for job in jobs if not job.finished_at]
    if waiting and now - max(waiting[-1].created_at, *(job.heartbeat_at for job in jobs)) > LONGEST_WAIT:
        yield Concern(
            f"No worker is running job {waiting[-1].id}. Start one with “tastegraph worker”.", is_of_models=True
        )


def _model_concerns(live: Live, state: State, serving: Version | None) -> Iterator[Concern]:
    settings = live.settings
    if state.held:
        yield Concern("A rollback holds, so nothing is retrained until you ask.", is_of_models=True)
    elif serving is None:
        if state.feedback_written:
            yield Concern("There is feedback but no model, so everyone gets the popular items.", is_of_models=True)
    elif not settings.auto_retrain and has_grown(state, serving, settings):
        yield Concern("The feedback has outgrown the model, and automatic retraining is off.", is_of_models=True)


def _catalogue_concerns(live: Live) -> Iterator[Concern]:
    if (strays := live.catalogue.strays())["count"]:
        yield Concern(
            f"Ids outside the catalogue: {strays['count']:,}, such as {_quoted(strays['examples'])}. They have "
            "feedback, but are in no list. Import those items, or correct the ids that your site sends."
        )


def _feedback_concerns(statistics: Statistics, settings: Settings, now: datetime) -> Iterator[Concern]:
    known = {*settings.event_weights, DEFAULT_EVENT_TYPE}
    if unknown := [name for name in statistics.days_by_type if not {folded(name), folded(kind_of(name))} & known]:
        yield Concern(
            f"Unknown event types: {_quoted(sorted(unknown))}. Each weighs as much as adding to a cart does by "
            "default. Correct the name, or give it a weight in TASTEGRAPH_EVENT_WEIGHTS."
        )
    # A site that changes from `view` to `view_item` has not stopped.
    by_kind = {"ratings": statistics.ratings_by_day}
    for name, days in statistics.days_by_type.items():
        by_kind.setdefault(f"“{kind_of(name)}” events", Counter()).update(days)
    for kind, days in by_kind.items():
        if last := stopped_on(days, now.date()):
            yield Concern(f"No {kind} have arrived since {last:%-d %b %Y}. Check whatever sends them.")


def stopped_on(counts: Mapping[date, int], today: date) -> date | None:
    """The last day of feedback that used to come steadily and no longer does."""
    last = max((day for day in counts if day <= today), default=date.min)
    silent_days = (today - last).days - 1
    if not 0 < silent_days <= FORGOTTEN_DAYS:
        return None
    week = [count for day, count in counts.items() if 0 <= (last - day).days < 7]
    return last if len(week) >= STEADY_DAYS and silent_days * sum(week) / 7 >= FEWEST_MISSED else None


def _quoted(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(f"“{name}”" for name in names[:NAMES_SHOWN]) + more
