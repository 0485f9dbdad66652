"""The data that methods are measured on. Tags are kept row by row, so that a split can withhold them."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from tastegraph.model.data import TAG, Dataset, Histories, Traits
from tastegraph.model.liking import LikingScale
from tastegraph.model.splits import with_cells
from tastegraph.progress import Progress, silent
from tastegraph.settings import Settings
from tastegraph.sparse.rows import Array
from tastegraph.store import tables
from tastegraph.store.contents import read_contents
from tastegraph.store.database import Database
from tastegraph.store.feedback import TAGS
from tastegraph.store.opening import open_database


class Tags(NamedTuple):
    user: Array  # int32; NO_KEY for an item's own tag
    item: Array  # int32; NO_KEY for a user's own tag
    text: Array  # object

    def where(self, keep: Array | slice) -> Tags:
        return Tags(*(column[keep] for column in self))

    @property
    def are_on_pairs(self) -> Array:
        """Given by a user to an item. Only these can give feedback away."""
        return np.asarray((self.user != tables.NO_KEY) & (self.item != tables.NO_KEY))

    def beside(self, histories: Histories) -> Array:
        """Marks those whose user and item have one of these cells."""
        pairs = histories.users.astype(np.int64) << 32 | histories.cells.item
        return np.isin(self.user.astype(np.int64) << 32 | self.item, pairs)


@dataclass(frozen=True)
class StoredData:
    data: Dataset  # its traits count exactly the rows of `tags`
    tags: Tags
    catalogue: Array  # bool by item key: what a list may hold

    @property
    def has_times(self) -> bool:
        return not np.isnan(self.data.histories.cells.time).all()

    def liking_scale(self, liked_from: float | None) -> LikingScale:
        scale = LikingScale.of(self.data.histories.cells)
        return scale if liked_from is None else scale._replace(liked_from=liked_from)

    def part(self, data: Dataset, tags: Array | slice = slice(None)) -> StoredData:
        """With the feedback of `data`, and only these tag rows."""
        kept = self.tags.where(tags)
        users = _retagged(data.user_traits, kept.user, kept.text)
        items = _retagged(data.item_traits, kept.item, kept.text)
        return StoredData(replace(data, user_traits=users, item_traits=items), kept, self.catalogue)

    def earlier(self, data: Dataset) -> StoredData:
        """With the feedback up to some moment. A tag has no time, so only one beside such feedback counts as early."""
        return self.part(data, ~self.tags.are_on_pairs | self.tags.beside(data.histories))

    def busiest(self, fewest: int) -> StoredData:
        """Without the users and items that have under `fewest` cells, counted before either is dropped."""
        histories = self.data.histories
        users = np.diff(histories.indptr) >= fewest
        items = np.bincount(histories.cells.item, minlength=self.data.n_items) >= fewest
        tags = (users[self.tags.user] | (self.tags.user == tables.NO_KEY)) & (
            items[self.tags.item] | (self.tags.item == tables.NO_KEY)
        )
        part = self.part(with_cells(self.data, users[histories.users] & items[histories.cells.item]), tags)
        data = replace(
            part.data, user_traits=_only(part.data.user_traits, users), item_traits=_only(part.data.item_traits, items)
        )
        return StoredData(data, part.tags, self.catalogue & items)

    def describe(self) -> str:
        histories = self.data.histories
        rated = np.count_nonzero(~np.isnan(histories.cells.rating))
        counts = {
            "users": np.count_nonzero(np.diff(histories.indptr)),
            "items": self.catalogue.sum(),
            "ratings": rated,
            "pairs with events alone": len(histories.cells.item) - rated,
            "tags": len(self.tags.text),
        }
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def has_ratings(data: Dataset) -> bool:
    return not np.isnan(data.histories.cells.rating).all()


def attribute_names(traits: Traits) -> list[str]:
    return sorted({traits.table[code][0] for code in np.unique(traits.code).tolist()} - {TAG})


def read_stored(database: Database, progress: Progress = silent) -> StoredData:
    contents = read_contents(database, progress)
    data, row = contents.data, TAGS.table.c
    with database.read() as connection:
        query = select(TAGS.table).where(row.user_key < data.n_users, row.item_key < data.n_items)
        user, item, text = np.array(connection.execute(query).all(), object).reshape(-1, 3).T
    catalogue = np.array([entity is not None and not entity.hidden for entity in contents.items])
    # The tags were read a moment after the rest, so count them again.
    return StoredData(data, Tags(user.astype(np.int32), item.astype(np.int32), text), catalogue).part(data)


def read_movielens_data(path: Path, progress: Progress = silent) -> StoredData:
    """Through a store of its own, so that it is read just as an import reads it."""
    from tastegraph.files.importing import import_tables
    from tastegraph.files.movielens import read_movielens
    from tastegraph.files.options import ImportOptions

    with TemporaryDirectory() as folder:
        settings = Settings(database_url=f"sqlite:///{folder}/store.db", rating_scale=None)
        with closing(open_database(settings)) as database:
            progress("Reading MovieLens", 0)
            import_tables(database, read_movielens(path), ImportOptions())
            return read_stored(database)


def _retagged(traits: Traits, owners: Array, texts: Array) -> Traits:
    rows = [
        {trait: count for trait, count in traits.row(key).items() if trait[0] != TAG}
        for key in range(len(traits.indptr) - 1)
    ]
    for (key, text), count in Counter(zip(owners.tolist(), texts, strict=True)).items():
        if key != tables.NO_KEY:
            rows[key][TAG, text] = count
    return Traits.of(enumerate(rows), len(rows))


def _only(traits: Traits, owners: Array) -> Traits:
    return Traits.of(((key, traits.row(key)) for key in np.flatnonzero(owners).tolist()), len(owners))
