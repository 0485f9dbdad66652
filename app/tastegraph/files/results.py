"""What the active model says, as sheets: lists, filled cells and neighbours. All come from the state that is served."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import orjson
import polars as pl

from tastegraph.errors import ConflictError
from tastegraph.files.attribute_cells import write_cell
from tastegraph.files.options import Format
from tastegraph.files.table import Record
from tastegraph.files.writers import JSON_FORMATS, Sheet
from tastegraph.model.neighbourhood import Neighbourhood
from tastegraph.progress import Progress
from tastegraph.serving.audience import AudienceOptions, audience_of
from tastegraph.serving.catalogue import Names
from tastegraph.serving.lists import answer
from tastegraph.serving.live import Live
from tastegraph.serving.request import ListRequest
from tastegraph.sparse.rows import Array, Rows

BATCH_ROWS = 10_000
BATCH_KEYS = 500

_TEXT, _WHOLE, _REAL = pl.String(), pl.Int64(), pl.Float64()
_LIST = {"user_id": _TEXT, "rank": _WHOLE, "item_id": _TEXT, "title": _TEXT, "score": _REAL, "source": _TEXT}
_BECAUSE = {"text": "because"} | {
    part: f"because_{part}" for part in ("kind", "item_id", "title", "attribute", "value")
}
_RESERVED = {*_LIST, *_BECAUSE.values(), "predicted_rating", "reasons"}
AUDIENCE = pl.Schema({"item_id": _TEXT, "rank": _WHOLE, "user_id": _TEXT, "score": _REAL, "source": _TEXT})
FILLED = pl.Schema(
    {"order": _WHOLE, "user_id": _TEXT, "item_id": _TEXT, "rating": pl.Float32(), "support": pl.Float32()}
)
NEIGHBOURS = pl.Schema({"kind": _TEXT, "id": _TEXT, "rank": _WHOLE, "neighbour_id": _TEXT, "similarity": pl.Float32()})


def lists_sheet(
    live: Live, user_ids: Sequence[str], request: ListRequest, file_format: Format, progress: Progress
) -> Sheet:
    """A row for each item of each user's list.

    Where a cell cannot nest, each of `fields` and each part of `because` has a column, and the reasons are JSON text.
    """
    nests = file_format in JSON_FORMATS
    fields = {name: f"attribute_{name}" if name in _RESERVED else name for name in request.fields}
    extras: dict[str, pl.DataType] = dict.fromkeys(
        [*fields.values(), *(_BECAUSE.values() if request.because else ())], _TEXT
    )
    extras |= {"predicted_rating": _REAL} if request.predict else {}
    schema = pl.Schema(_LIST | extras | ({"reasons": _TEXT} if request.explain else {}))

    def flattened(row: Record) -> Record:
        row |= {fields[name]: write_cell(value) for name, value in row.pop("attributes", {}).items()}
        row |= {_BECAUSE[part]: value for part, value in row.pop("because", {}).items()}
        return row | ({"reasons": orjson.dumps(row["reasons"]).decode()} if request.explain else {})

    def rows() -> Iterator[Record]:
        for done, user_id in enumerate(user_ids):
            progress("Making lists", done / len(user_ids))
            for rank, entry in enumerate(answer(live, request.but(user_id=user_id))["items"], 1):
                row: Record = {"user_id": user_id, "rank": rank, **entry}
                yield row if nests else flattened(row)

    def batches() -> Iterator[pl.DataFrame | list[Record]]:
        stream = rows()
        while batch := list(islice(stream, BATCH_ROWS)):
            yield batch if nests else pl.DataFrame(batch, schema)

    return Sheet(schema, batches())


def audience_sheet(live: Live, item_id: str, options: AudienceOptions) -> Sheet:
    users = audience_of(live, item_id, options)["users"]
    rows = [{"item_id": item_id, "rank": rank, **user} for rank, user in enumerate(users, 1)]
    return Sheet(AUDIENCE, iter([pl.DataFrame(rows, AUDIENCE)]))


def filled_sheet(live: Live) -> Sheet:
    """User by user, in the order in which they were filled. Where only events support a cell it has no rating."""
    neighbourhood = _neighbourhood(live)
    filled, order = neighbourhood.filled, neighbourhood.order
    users, items = _ids(live.users, filled), _ids(live.catalogue.names, neighbourhood.item_neighbours)

    def frames() -> Iterator[pl.DataFrame]:
        for places, cells in _cells_of(filled, order):
            ids = users.gather(order[places]), items.gather(filled.indices[cells])
            frame = pl.DataFrame(
                [places + 1, *ids, filled.data[cells], neighbourhood.support[cells]], FILLED, orient="col"
            )
            yield frame.drop_nulls(["user_id", "item_id"]).fill_nan(None)

    return Sheet(FILLED, frames())


def neighbours_sheet(live: Live) -> Sheet:
    neighbourhood = _neighbourhood(live)
    sides = (
        ("user", live.users, neighbourhood.user_neighbours),
        ("item", live.catalogue.names, neighbourhood.item_neighbours),
    )

    def frames() -> Iterator[pl.DataFrame]:
        for kind, names, rows in sides:
            ids = _ids(names, rows)
            for keys, cells in _cells_of(rows, np.arange(rows.height)):
                pairs = {"id": ids.gather(keys), "neighbour_id": ids.gather(rows.indices[cells])}
                frame = pl.DataFrame({**pairs, "similarity": rows.data[cells]}).drop_nulls()
                rank = pl.int_range(1, pl.len() + 1).over("id")
                yield frame.with_columns(kind=pl.lit(kind), rank=rank).select(NEIGHBOURS.names())

    return Sheet(NEIGHBOURS, frames())


def _neighbourhood(live: Live) -> Neighbourhood:
    if live.model is None:
        raise ConflictError("The store has no model yet. Run `tastegraph train` first.")
    return live.model.neighbourhood


def _ids(names: Names, rows: Rows) -> pl.Series:
    """By key, with null for a user or item that has been deleted since training."""
    return pl.Series([names.id_of(key) for key in range(rows.height)], dtype=pl.String)


def _cells_of(rows: Rows, keys: Array) -> Iterator[tuple[Array, Array]]:
    """A batch of keys at a time: for each cell of their rows, its key's place in `keys` and its own in `rows`."""
    for start in range(0, len(keys), BATCH_KEYS):
        places = np.arange(start, min(start + BATCH_KEYS, len(keys)))
        first, end = rows.indptr[keys[places]], rows.indptr[keys[places] + 1]
        yield places.repeat(end - first), np.concatenate(list(map(np.arange, first, end, strict=False)))
