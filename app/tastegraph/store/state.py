"""The store's one row of counters and pointers, and the rating scale that it holds."""

from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from tastegraph.settings import Scale
from tastegraph.store import tables

USUAL_SCALES = (Scale(0, 5), Scale(0, 10), Scale(0, 100))


@dataclass(frozen=True)
class State:
    store_id: str  # random; tells one store's cached files from another's, and salts the hashes of erased ids
    revision: int  # goes up by one with each write, activation and change of keys
    data_revision: int  # the last revision that changed users, items or feedback
    bulk_revision: int  # the last revision, such as an import, that changed more than the log lists
    log_floor: int  # the log lists every change after this revision
    keys_revision: int
    feedback_written: int  # ratings and events ever written
    data_time: int  # when `data_revision` was made; it differs if a restored store reaches that revision again
    bulk_time: int
    scale_low: float | None  # None until an import or a setting decides
    scale_high: float | None
    active_model_id: int | None
    held: bool  # a rollback stops automatic retraining
    secret: str = field(repr=False)  # random; see `signing`
    placements_revision: int
    results_floor: int  # the first day whose results can still change

    @property
    def scale(self) -> Scale:
        if self.scale_low is None or self.scale_high is None:
            return USUAL_SCALES[0]
        return Scale(self.scale_low, self.scale_high)


_READ = select(tables.state)


def read_state(connection: Connection) -> State:
    return State(*connection.execute(_READ).one())


def covering_scale(low: float, high: float) -> Scale:
    """The first usual scale that covers these ratings, else their own range."""
    return next((scale for scale in USUAL_SCALES if scale.low <= low and high <= scale.high), Scale(low, high))


def off_scale(rating: float, scale: Scale) -> str:
    """What to tell someone whose rating is outside the scale."""
    return f"{rating:g} is outside the rating scale, {scale}; correct it, or set TASTEGRAPH_RATING_SCALE"
