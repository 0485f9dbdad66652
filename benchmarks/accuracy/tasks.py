"""What is held out, and how answers are marked. Tastegraph and the peers get the same rows and the same marking."""

from typing import NamedTuple

import numpy as np
import polars as pl
from sources import Tables

from tastegraph.model.metrics import ndcg

SPLITS = {
    "ml-100k": ("random", "last", "new-users", "new-items"),
    "ml-latest-small": ("random", "last", "new-items"),
    "ml-1m": ("random", "last", "next", "new-users", "new-items"),
    "movietweetings-100k": ("random", "last"),
    "hetrec2011-lastfm-2k": ("random", "new-items"),
}
TASKS = [f"{source}/{split}" for source, splits in SPLITS.items() for split in splits]
HELD_SHARE = 0.2
FIRST_RATINGS = 5
LIST_LENGTH = 10


class Task(NamedTuple):
    split: str
    whole: Tables
    train: Tables
    test: pl.DataFrame
    wanted: dict[str, list[str]]  # by user: the held-out items that count as hits
    first_ratings: pl.DataFrame | None  # what new users send once the model is trained
    shortlist: list[str] | None  # new items are ranked among themselves

    @property
    def asks_ratings(self):
        return self.train.is_rated and self.split in ("random", "last")

    @property
    def is_cold(self):
        return self.split.startswith("new-")

    def squared_errors(self, predicted):
        return np.square(np.asarray(predicted, float) - self.test["rating"].to_numpy())

    def marks(self, lists):
        """Coverage is of the items that have training feedback: the only ones that every method can list."""
        listed, known = set().union(*lists.values()), set(self.train.feedback["item_id"].unique())
        gains = [ndcg(np.array(lists[user], str), np.array(own), LIST_LENGTH) for user, own in self.wanted.items()]
        return {"value": float(np.mean(gains)), "coverage": len(listed & known) / len(known)}


def make_task(whole, split, seed):
    rng = np.random.default_rng(seed)
    rows = whole.feedback[rng.choice(len(whole.feedback), len(whole.feedback), replace=False)]
    if split == "random":  # the second of a held-out rating would point to the rest of its sitting
        rows = rows.drop("timestamp", strict=False)
    elif whole.is_timed:
        rows = rows.sort("timestamp", maintain_order=True)
    is_held = _held(rows, split, rng)
    train, test = rows.filter(~is_held), rows.filter(is_held)
    tags = _tags_that_tell_nothing(whole.tags, test, split) if len(whole.tags) else whole.tags

    first_ratings = shortlist = None
    if split == "new-users":
        is_first = pl.int_range(pl.len()).over("user_id") < FIRST_RATINGS
        first_ratings, test = test.filter(is_first), test.filter(~is_first)
    if split == "new-items":
        shortlist = rng.permutation(test["item_id"].unique().sort().to_list()).tolist()
    hits = test.filter(pl.col("rating") >= whole.lowest_liked) if whole.is_rated and split != "next" else test
    wanted = dict(hits.group_by("user_id").agg(pl.col("item_id").unique()).sort("user_id").iter_rows())
    return Task(split, whole, whole._replace(feedback=train, tags=tags), test, wanted, first_ratings, shortlist)


def steps_from_end():
    """For rows in order of time: 0 on each user's latest."""
    return pl.int_range(pl.len()).reverse().over("user_id")


def _held(rows, split, rng):
    length = pl.len().over("user_id")
    match split:
        case "random":
            return pl.Series(rng.random(len(rows)) < HELD_SHARE)
        case "last":
            return steps_from_end() < length // round(1 / HELD_SHARE)
        case "next":
            return (steps_from_end() == 0) & (length > 1)
    owners = rows["user_id" if split == "new-users" else "item_id"]
    ids = owners.unique().sort()
    return owners.is_in(ids.filter(rng.random(len(ids)) < HELD_SHARE).implode())


def _tags_that_tell_nothing(tags, test, split):
    """Tagging an item shows that the user took it. A new item keeps such tags, but not who gave them."""
    pair = pl.concat_str("user_id", "item_id", separator=" ")
    tells = pair.is_in(test.select(pair).to_series().implode()).fill_null(False)
    return tags.with_columns(pl.when(~tells).then("user_id")) if split == "new-items" else tags.filter(~tells)
