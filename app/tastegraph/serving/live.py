"""What a process answers from: a model, a snapshot, and the writes since that snapshot.

One thread owns a `Live` and calls `apply` and every read. `prepare` may run in another meanwhile.
"""

import time
from collections.abc import Hashable, Iterator, Mapping
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from tastegraph.model.answers import Profile
from tastegraph.model.data import Events, History, Trait, joined, take
from tastegraph.model.feedback import patch
from tastegraph.model.model import Model
from tastegraph.model.scorer import Description, Scorer
from tastegraph.model.text import word_counts
from tastegraph.model.trends import Trends
from tastegraph.serving.baskets import Baskets, lines_of, pair_of
from tastegraph.serving.catalogue import Catalogue, ChangedColumns
from tastegraph.serving.charts import Chart
from tastegraph.serving.companions import Lines
from tastegraph.serving.details import Details
from tastegraph.serving.fallback import Fallback
from tastegraph.serving.impressions import Impressions
from tastegraph.serving.snapshot import Snapshot
from tastegraph.serving.totals import Totals
from tastegraph.serving.user_facets import UserFacets
from tastegraph.serving.users import Users
from tastegraph.settings import Settings
from tastegraph.sparse.rows import Array
from tastegraph.store.attributes import Kinds, Owner
from tastegraph.store.changes import Changes, Touched
from tastegraph.store.entities import Entity, traits_of
from tastegraph.store.histories import impression_types
from tastegraph.store.times import MICROSECONDS
from tastegraph.store.versions import Version

# A new snapshot is due after this many changes, which a starting server would have to replay. The log keeps 200,000.
MOST_CHANGES = 50_000
MOST_COPIED_CELLS = 10_000_000  # a changed user's whole history is held in each worker's own memory
# The snapshot holds an erased user's feedback and attributes, though under no id, until it is replaced.
ERASURE_SECONDS = 3600


class LoadedModel(NamedTuple):
    """The model in use. `instead_of` is the active version, if that is damaged."""

    version: Version | None = None
    model: Model | None = None
    instead_of: int | None = None


class Update(NamedTuple):
    """Changes, with the slow part of applying them already done."""

    changes: Changes
    histories: dict[int, History]
    pairs: Array  # whose feedback changed
    removed: tuple[Array, History]  # with the user of each cell
    added: tuple[Array, History]
    lines: Lines
    impressions: dict[int, Events]  # all that these users now have
    columns: ChangedColumns
    descriptions: dict[int, Description]  # those that the scorer must hear of


class Live:
    def __init__(self, settings: Settings, snapshot: Snapshot, users: Users, loaded: LoadedModel) -> None:
        self.settings, self.snapshot, self.state = settings, snapshot, snapshot.state
        self.model, self._instead_of = loaded.model, loaded.instead_of
        self.model_id = loaded.version.id if loaded.version else None
        self.model_created = loaded.version.created_at / MICROSECONDS if loaded.version else None
        self.users = users
        self.catalogue = Catalogue(
            snapshot.item_ids, snapshot.titles, snapshot.visibility, snapshot.columns, snapshot.deleted_ids
        )
        self.details, self.user_facets = Details(snapshot.details), UserFacets(snapshot.user_columns)
        self.totals: Totals = deepcopy(snapshot.totals)
        self.baskets = Baskets(snapshot.baskets)
        self.impressions = Impressions(snapshot.impressions)
        self.charts: dict[Hashable, Chart] = {}  # as of this revision
        self.kinds: Mapping[Owner, Kinds] = {}
        self.event_types: Mapping[str, int] = {}
        data = snapshot.data
        self._scorer = None if self.model is None else self._start_scorer(self.model)
        self.trends = self._scorer.trends if self._scorer else Trends(data.histories, data.n_items, self.totals.liking)
        self.fallback = Fallback(data.histories, self.totals, self.trends, self.state.scale)
        self._grow(self.model.neighbourhood.item_neighbours.height if self.model else 0)
        self.scorer: Scorer | Fallback = self._scorer or self.fallback

        self._histories: dict[int, History] = {}
        self._traits: dict[int, Mapping[Trait, float]] = {}
        self._profiles: dict[int, Profile] = {}  # of users in either of those, once asked for
        self._complete, self._changes, self._copied_cells = True, 0, 0
        self._has_erasures = False
        self._redescribed: set[int] = set()  # items that the scorer may know otherwise than the snapshot does

    def _start_scorer(self, model: Model) -> Scorer:
        scorer = Scorer(model, self.snapshot.data, self.settings.new_item_share)
        for key in range(model.neighbourhood.user_neighbours.height):
            if self.users.id_of(key) is None:
                scorer.erase_user(key)
        return scorer

    def warm(self) -> None:
        """Do now what the scorer would leave to the first request."""
        if self._scorer:
            self._scorer.warm()

    @property
    def revision(self) -> int:
        return self.state.revision

    @property
    def awaits_model(self) -> bool:
        active = self.state.active_model_id
        return active != self.model_id and (active is None or active != self._instead_of)

    @property
    def is_behind(self) -> bool:
        """Whether the store has something, such as an import or another model, that only a new `Live` can show."""
        return not self._complete or self.awaits_model

    @property
    def is_worn(self) -> bool:
        """Whether a new snapshot is due."""
        overdue = self._has_erasures and time.time() > self.snapshot.state.data_time / MICROSECONDS + ERASURE_SECONDS
        return overdue or self._changes > MOST_CHANGES or self._copied_cells > MOST_COPIED_CELLS

    def user_ids(self) -> Iterator[str]:
        return iter(self.users.keys)

    def profile(self, key: int) -> Profile:
        if (profile := self._profiles.get(key)) is None:
            profile = self.scorer.profile(key, self._histories.get(key), self._traits.get(key))
            # The log names a deleted item alone, so histories still hold it.
            if self.catalogue.has_deletions and (gone := self.catalogue.deleted[profile.history.item]).any():
                profile = self.scorer.profile(key, profile.history.take(~gone), self._traits.get(key))
            if key in self._histories or key in self._traits:
                self._profiles[key] = profile
        return profile

    def traits(self, key: int) -> Mapping[Trait, float]:
        return self._traits[key] if key in self._traits else self.snapshot.data.user_traits.row(key)

    def changed_histories(self) -> list[tuple[int, History]]:
        return list(self._histories.items())

    def changed_profiles(self, keys: Array) -> dict[int, Profile]:
        """Those of these users who are not as the snapshot has them."""
        asked = set(keys.tolist()) if self._histories or self._traits else set()
        return {key: self.profile(key) for key in asked if key in self._histories or key in self._traits}

    def prepare(self, changes: Changes) -> Update:
        """Changes nothing, so it may run in another thread while reads go on."""
        feedback = dict(changes.feedback)
        for key, user in changes.users.items():
            if user is None:
                feedback[key] = Touched(self._history(key).item, _NO_CELLS, _NO_EVENTS)
        histories, removed, losers = {}, [_NO_CELLS], [_NO_CELLS.item]
        for key, (items, cells, _) in feedback.items():
            old = self._history(key)
            # Most feedback is on an item that is new to the user, and replaces nothing.
            if len(replaced := _places_of(items, old.item)):
                removed.append(old.take(replaced))
                losers.append(np.full(len(replaced), key, np.int32))
            if len(replaced) or len(cells.item):  # impressions leave a history as it is
                histories[key] = patch(old, items, cells)

        users, touched = np.array(list(feedback), np.int32), list(feedback.values())
        items = np.concatenate([_NO_CELLS.item, *(own.items for own in touched)])
        pairs = pair_of(items, users.repeat([len(own.items) for own in touched]))
        added = joined([_NO_CELLS, *(own.cells for own in touched)])
        events = joined([_NO_EVENTS, *(own.events for own in touched if len(own.events.item))])
        owners = users.repeat([len(own.cells.item) for own in touched])
        impressions = {}
        if shown := impression_types(changes.event_types, self.settings):
            events, impressions = take(events, ~np.isin(events.type, shown)), self.impressions.after(changes, shown)
        lines = lines_of(owners, added, events, self.totals.liking.liked_from)
        lost = np.concatenate(losers), joined(removed)
        columns, descriptions = self.catalogue.columns_after(changes.items), self._new_descriptions(changes)
        return Update(changes, histories, pairs, lost, (owners, added), lines, impressions, columns, descriptions)

    def _new_descriptions(self, changes: Changes) -> dict[int, Description]:
        """A stock feed changes only what filters read, and so leaves nearly every item as the snapshot has it."""
        if not (self._scorer and changes.items):
            return {}
        data, kinds = self.snapshot.data, changes.kinds["item"]
        described: dict[int, Description] = {
            key: (traits_of(item.attributes, item.tags, kinds), item.text) if item else ({}, "")
            for key, item in changes.items.items()
        }
        words = word_counts([text for _, text in described.values()])
        return {
            key: (traits, text)
            for place, (key, (traits, text)) in enumerate(described.items())
            if key in self._redescribed
            or traits != data.item_traits.row(key)
            or not all(map(np.array_equal, words.row(place), data.words.row(key), strict=True))
        }

    def apply(self, update: Update) -> None:
        changes = update.changes
        self.state, self.kinds, self.event_types = changes.state, changes.kinds, changes.event_types
        self.catalogue.attributes = changes.kinds["item"]
        self.charts.clear()
        self._complete &= changes.complete
        self._changes += len(update.pairs) + len(changes.users) + len(changes.items)
        if changes.item_ids:
            # An item that came with an import stays out of lists until the new snapshot says whether it is hidden.
            self._grow(max(changes.item_ids) + 1)
            for key, name in changes.item_ids.items():
                self.catalogue.names.assign(key, name)
        if changes.items:
            self.catalogue.deleted_ids.update(changes.deleted_ids)
            self._update_items(update)
        for key, name in changes.user_ids.items():
            self.users.assign(key, name)
        for key, user in changes.users.items():
            self._update_user(key, user)
            self.users.set_aliases(key, changes.aliases.get(key, ()))
        if update.histories:
            self._update_feedback(update)
        self.impressions.update(update.impressions)
        if self._scorer:
            self._scorer.visible = self.catalogue.visible

    def _history(self, key: int) -> History:
        return self._histories.get(key) or self.snapshot.data.histories.row(key)

    def _grow(self, size: int) -> None:
        self.catalogue.grow(size)
        self.totals.grow(size)
        self.trends.grow(size)

    def _update_items(self, update: Update) -> None:
        items = update.changes.items
        self._grow(max(items) + 1)
        self.catalogue.update(items, update.columns)
        self.details.update(items)
        for key in (key for key, item in items.items() if item is None):
            self.totals.forget(key)
            self.trends.forget(key)
            self._profiles.clear()
        if self._scorer:
            self._redescribed.update(update.descriptions)
            for key, description in update.descriptions.items():
                self._scorer.update_item(key, *description)

    def _update_user(self, key: int, user: Entity | None) -> None:
        self.users.assign(key, user.id if user else None)
        self.user_facets.update({key: user})
        self._traits[key] = traits_of(user.attributes, user.tags, self.kinds["user"]) if user else {}
        self._profiles.pop(key, None)
        if user is None:
            self._has_erasures = True
            if self._scorer:
                self._scorer.erase_user(key)

    def _update_feedback(self, update: Update) -> None:
        for key, history in update.histories.items():
            self._copied_cells += len(history.item) - len(self._histories.get(key, _NO_CELLS).item)
            self._histories[key] = history
            self._profiles.pop(key, None)
        (losers, removed), (owners, added) = update.removed, update.added
        self.catalogue.count_feedback(removed.item, added.item)
        if len(losers):
            counted = ~self.catalogue.deleted[removed.item]
            losers, removed = losers[counted], removed.take(counted)
            self.totals.add(removed, -1)
        self.totals.add(added, 1)
        self.trends.replace(losers, removed, owners, added)
        self.baskets.replace(update.pairs, update.lines)


_NO_CELLS, _NO_EVENTS = History.of(), Events.of()


def _places_of(wanted: Array, ordered: Array) -> Array:
    """Where those of `wanted` that are in `ordered` lie."""
    places = ordered.searchsorted(wanted)
    found: Array = places[places != ordered.searchsorted(wanted, "right")]
    return found
