"""MovieLens as GroupLens ships it: 100K, 1M, 10M and the CSV editions, in a folder or a zip."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

import polars as pl

from tastegraph.errors import InvalidInputError
from tastegraph.files.batch import explained
from tastegraph.files.options import LIST_SEPARATOR, FileKind, ImportOptions
from tastegraph.files.readers.delimited import read_delimited
from tastegraph.files.readers.source import open_zip
from tastegraph.files.table import Table, text_frame

NO_GENRES = "(no genres listed)"
GENRES_100K = (
    "unknown,Action,Adventure,Animation,Children's,Comedy,Crime,Documentary,Drama,Fantasy,Film-Noir,Horror,Musical,"
    "Mystery,Romance,Sci-Fi,Thriller,War,Western"
)


class Part(NamedTuple):
    kind: FileKind
    name: str
    separator: str = ","
    columns: str = ""  # for a file with no header


# An edition is known by its last part. Users and items come first, so that they are counted as new.
EDITIONS = (
    (
        Part("users", "u.user", "|", "user_id,age,gender,occupation,zip"),
        Part("items", "u.item", "|", f"item_id,title,release,video,url,{GENRES_100K}"),
        Part("ratings", "u.data", "\t", "user_id,item_id,rating,timestamp"),
    ),
    (
        Part("users", "users.dat", "::", "user_id,gender,age,occupation,zip"),
        Part("items", "movies.dat", "::", "item_id,title,genres"),
        Part("tags", "tags.dat", "::", "user_id,item_id,tag,-"),
        Part("ratings", "ratings.dat", "::", "user_id,item_id,rating,timestamp"),
    ),
    (Part("items", "movies.csv"), Part("tags", "tags.csv"), Part("ratings", "ratings.csv")),
)

Files = dict[str, Callable[[], bytes]]


def read_movielens(path: Path) -> Iterator[tuple[FileKind, Table]]:
    with _files_in(path) as files:
        edition = next((parts for parts in EDITIONS if parts[-1].name in files), None)
        if edition is None:
            raise InvalidInputError(f"{path} holds no u.data, ratings.dat or ratings.csv. Give a MovieLens edition.")
        # The two editions with users, 100K and 1M, are older than GroupLens's use of UTF-8.
        encoding = "latin-1" if files.keys() & {"u.user", "users.dat"} else "utf-8"
        for part in (part for part in edition if part.name in files):
            columns = part.columns.split(",") if part.columns else []
            options = ImportOptions(encoding=encoding, separator=part.separator, columns=columns, quotes=not columns)
            with explained(part.name):
                yield part.kind, _tidied(read_delimited(files[part.name](), part.kind, options), part)


@contextmanager
def _files_in(path: Path) -> Iterator[Files]:
    if path.is_dir():
        yield {file.name: file.read_bytes for file in path.iterdir()}
        return
    with open_zip(path) as archive:
        yield {PurePath(name).name: partial(archive.read, name) for name in archive.namelist()}


def _tidied(table: Table, part: Part) -> Table:
    """Films get their genres in one column, and the year from their title. Tags lose their time."""
    if part.kind == "ratings" or part.kind == "users":
        return table
    frame = pl.DataFrame({name: table.text(place) for place, name in enumerate(table.header)})
    if part.kind == "tags":
        # A few are blank, in editions that people cannot mend.
        kept = frame["tag"].is_not_null()
        frame = frame.filter(kept).drop("-", "timestamp", strict=False)
        notes = [f"Passed over {blank} blank tags."] if (blank := table.height - frame.height) else []
        table = replace(table, positions=table.positions.filter(kept), notes=notes)
    else:
        flagged = [pl.when(pl.col(genre) == "1").then(pl.lit(genre)) for genre in GENRES_100K.split(",")]
        genres = (
            pl.col("genres")
            if "genres" in frame
            else pl.concat_str(flagged, separator=LIST_SEPARATOR, ignore_nulls=True)
        )
        year = pl.col("title").str.extract(r"\(([0-9]{4})\)[^(]*$")
        frame = frame.select(pl.first(), "title", genres=genres.replace(NO_GENRES, None), year=year)
    return replace(table, header=frame.columns, rows=text_frame(frame.get_columns()))
