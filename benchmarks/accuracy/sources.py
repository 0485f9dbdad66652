"""The public data sets, from their publishers' layouts to the tables that `tastegraph import` takes."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from tastegraph.files.movielens import read_movielens


class Tables(NamedTuple):
    feedback: pl.DataFrame  # with a rating, or with a count of plays
    lowest_liked: float | None  # None: every play is a liking
    users: pl.DataFrame = pl.DataFrame()
    items: pl.DataFrame = pl.DataFrame()
    tags: pl.DataFrame = pl.DataFrame()

    @property
    def is_rated(self):
        return "rating" in self.feedback

    @property
    def is_timed(self):
        return "timestamp" in self.feedback


def read_tables(folder: Path):
    tables = READERS[folder.name](folder)
    types = {"rating": pl.Float64, "count": pl.Float64, "timestamp": pl.Int64}
    numbers = (pl.col(name).cast(types[name]) for name in tables.feedback.columns if name in types)
    return tables._replace(feedback=tables.feedback.with_columns(numbers))


def _movielens(folder):
    frames = {}
    for kind, table in read_movielens(folder):
        names = [{"userId": "user_id", "movieId": "item_id"}.get(name, name) for name in table.header]
        frames[kind] = pl.DataFrame({name: table.text(place) for place, name in enumerate(names)})
    if folder.name == "ml-1m":  # its occupation is a code, not a quantity
        frames["users"] = frames["users"].with_columns(occupation="job" + pl.col("occupation"))
    return Tables(frames.pop("ratings"), 4, **frames)


def _movie_tweetings(folder):
    films = _fields(folder / "movies.dat", "item_id title genres", "::", "utf-8")
    items = films.with_columns(year=pl.col("title").str.extract(r"\(([0-9]{4})\) *$"))
    return Tables(_fields(folder / "ratings.dat", "user_id item_id rating timestamp", "::"), 8, items=items)


def _last_fm(folder):
    plays = _fields(folder / "user_artists.dat", "user_id item_id count")[1:]
    words = dict(_fields(folder / "tags.dat", "number word")[1:].iter_rows())
    tags = _fields(folder / "user_taggedartists.dat", "user_id item_id tag")[1:]
    tags = tags.filter(pl.col("item_id").is_in(plays["item_id"].implode()))
    return Tables(plays, None, tags=tags.with_columns(pl.col("tag").replace_strict(words)))


def _fields(path, names, separator="\t", encoding="latin-1"):
    """The leading fields of a file that quotes nothing, as text."""
    lines = pl.Series(path.read_text(encoding).strip("\n").split("\n")).str.split(separator)
    return pl.DataFrame({name: lines.list.get(place).replace("", None) for place, name in enumerate(names.split())})


READERS = {
    **dict.fromkeys(("ml-100k", "ml-latest-small", "ml-1m"), _movielens),
    "movietweetings-100k": _movie_tweetings,
    "hetrec2011-lastfm-2k": _last_fm,
}
