"""The store at one revision, in the arrays that serving reads.

Users' ids are no part of it. They are read from the store at each load, so that an erased id is never left in a file.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Self

from pydantic import TypeAdapter, ValidationError, with_config

from tastegraph.model.data import Dataset, Events
from tastegraph.model.packing import join_arrays, split_arrays
from tastegraph.progress import Progress
from tastegraph.serving.baskets import BasketIndex, lines_of
from tastegraph.serving.cache import CachedFile
from tastegraph.serving.details import PackedDetails
from tastegraph.serving.facets import Column, columns_of
from tastegraph.serving.totals import Totals
from tastegraph.serving.visibility import Visibility
from tastegraph.sparse.rows import Array
from tastegraph.store.changes import Changes, read_changes
from tastegraph.store.chunks import Packed
from tastegraph.store.contents import Contents, read_contents
from tastegraph.store.database import Database
from tastegraph.store.state import State

SLOW_TO_READ = 2_000_000  # cells; a few seconds


@with_config(arbitrary_types_allowed=True)
@dataclass(frozen=True)
class Snapshot:
    state: State
    data: Dataset
    item_ids: list[str | None]  # by key
    titles: list[str | None]
    visibility: Visibility
    deleted_ids: list[str]
    columns: dict[str, Column]
    details: PackedDetails
    user_columns: dict[str, Column]
    totals: Totals
    baskets: BasketIndex
    impressions: Events

    @classmethod
    def of(cls, contents: Contents) -> Self:
        items, histories = contents.items, contents.data.histories
        totals = Totals.of(histories.cells, len(items), contents.state.scale)
        return cls(
            contents.state,
            replace(contents.data, events=Events.of()),
            [item.id if item else None for item in items],
            [item.title if item else None for item in items],
            Visibility.of(items, contents.deleted_item_ids, histories.cells.item),
            sorted(contents.deleted_item_ids),
            columns_of(filter(None, items)),
            PackedDetails.of(items),
            columns_of(filter(None, contents.users)),
            totals,
            BasketIndex.of(lines_of(histories.users, histories.cells, contents.data.events, totals.liking.liked_from)),
            contents.impressions,
        )


def load_snapshot(database: Database, now: State, worn: State | None, progress: Progress) -> tuple[Snapshot, Changes]:
    """The cached snapshot if the log leads on from it, else a new one; and what has changed since."""
    file = _file(database, now)
    with file.locked(progress):
        snapshot = _cached(file)
        if snapshot and snapshot.state.bulk_time == now.bulk_time and snapshot.state != worn:
            changes = read_changes(database, snapshot.state)
            if changes.complete:
                return snapshot, changes
        snapshot = _unpack(file.write(*_pack(read_contents(database, progress))))
    return snapshot, read_changes(database, snapshot.state)


def cache_snapshot(database: Database, contents: Contents) -> None:
    """For whoever has just read the whole store anyway: it spares the next server that starts here the same read."""
    if len(contents.data.histories.cells.item) < SLOW_TO_READ:
        return
    file = _file(database, contents.state)
    with file.locked():
        snapshot = _cached(file)
        if snapshot is None or snapshot.state.data_time < contents.state.data_time:
            file.write(*_pack(contents))


def _file(database: Database, state: State) -> CachedFile:
    settings = database.settings
    made_with = version("tastegraph"), sorted(settings.event_weights.items()), sorted(settings.unseen_events)
    return CachedFile(database, state.store_id, "snapshot", repr(made_with))


def _cached(file: CachedFile) -> Snapshot | None:
    with suppress(ValidationError):  # two checkouts can share a version number and differ in what they cache
        if packed := file.read():
            return _unpack(packed)
    return None


def _pack(contents: Contents) -> Packed:
    arrays: dict[str, Array] = {}
    return split_arrays(Snapshot.of(contents), arrays), arrays


def _unpack(packed: Packed) -> Snapshot:
    return _SNAPSHOT.validate_python(join_arrays(*packed))


_SNAPSHOT = TypeAdapter(Snapshot)
