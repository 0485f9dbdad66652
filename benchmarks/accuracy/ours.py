"""Tastegraph as a user has it: the tables are imported into a store, and every setting is the default."""

from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory

import numpy as np
from tasks import LIST_LENGTH

from tastegraph.files.importing import import_tables
from tastegraph.files.options import ImportOptions
from tastegraph.files.readers.delimited import read_delimited
from tastegraph.model.data import NOBODY
from tastegraph.model.lists.layout import COMING, VERY_NEXT, Ask
from tastegraph.model.ratings.blend import TOLERANCE
from tastegraph.model.scorer import Scorer
from tastegraph.model.train import train
from tastegraph.settings import Settings
from tastegraph.store.contents import read_contents
from tastegraph.store.opening import open_database

NEW_ITEM_SHARE = Settings.model_fields["new_item_share"].default
BANDS = 5


class Snapshot:
    """A store's contents, asked by id."""

    def __init__(self, database):
        contents = read_contents(database)
        self.data = contents.data
        self._item_ids = np.array([item and item.id for item in contents.items], object)
        self._keys = {
            column: {entity.id: entity.key for entity in entities if entity}
            for column, entities in (("user_id", contents.users), ("item_id", contents.items))
        }

    def lists(self, model, task):
        scorer, eligible = Scorer(model, self.data, NEW_ITEM_SHARE), self._item_ids.astype(bool)
        scorer.visible, purpose = eligible, VERY_NEXT if task.split == "next" else COMING
        shortlist = self._keys_of("item_id", task.shortlist or [])
        shortlist = shortlist[shortlist != NOBODY]

        def best(profile):
            if task.shortlist:
                return shortlist[np.argsort(-scorer.score(profile, shortlist).scores, kind="stable")[:LIST_LENGTH]]
            return scorer.top(profile, Ask(LIST_LENGTH, eligible, purpose=purpose)).keys

        users = zip(task.wanted, self._keys_of("user_id", task.wanted), strict=True)
        return {user: self._item_ids[best(scorer.profile(key))].tolist() for user, key in users}

    def predictions(self, model, task):
        users, items = (self._keys_of(column, task.test[column]) for column in self._keys)
        times = task.test["timestamp"].to_numpy() if task.train.is_timed else np.full(len(users), np.nan)
        return Scorer(model, self.data).predict(users, items, times)

    def _keys_of(self, column, ids):
        return np.array([self._keys[column].get(name, NOBODY) for name in ids], np.int32)


@contextmanager
def store_of(tables):
    with TemporaryDirectory() as folder:
        settings = Settings(database_url=f"sqlite:///{folder}/store.db")
        with closing(open_database(settings)) as database:
            feedback = {"ratings" if tables.is_rated else "events": tables.feedback}
            _import(database, users=tables.users, items=tables.items, **feedback, tags=tables.tags)
            yield database


def measure_ours(task):
    with store_of(task.train) as database:
        snapshot = Snapshot(database)
        model = train(snapshot.data)
        scores = {"ndcg": task.marks(snapshot.lists(model, task))}
        if task.asks_ratings:
            predictions = snapshot.predictions(model, task)
            squares = task.squared_errors(predictions.rating)
            bands = _bands(predictions.confidence, squares, TOLERANCE * model.ratings.scale.deviation)
            scores["rmse"] = {"value": squares.mean() ** 0.5, "bands": bands}
        if task.first_ratings is not None:
            _import(database, ratings=task.first_ratings)
            scores["ndcg_after_5"] = task.marks(Snapshot(database).lists(model, task))
    return scores


def _import(database, **frames):
    options = ImportOptions()
    for kind, frame in frames.items():
        if len(frame):
            import_tables(database, [(kind, read_delimited(frame.write_csv().encode(), kind, options))], options)


def _bands(confidence, squares, tolerance):
    """From the least confident rows up: the chance claimed of a small error, the share that had one, and the RMSE."""
    return [
        (float(confidence[rows].mean()), np.mean(squares[rows] < tolerance**2), squares[rows].mean() ** 0.5)
        for rows in np.array_split(np.argsort(confidence), BANDS)
    ]
