"""Carry models of format 1 over with the tables that still exist, and queue a training for the rest.

It works on the stored bytes alone, so that it does not change when the model's classes do.
"""

import json
import time
import zlib
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

CHUNK_BYTES = 4 * 2**20
EDGE_SIGNALS = (
    "taken_together", "shared_audience", "similar_items", "comes_after", "comes_next", "similar_users",
    "user_attributes", "user_tags",
)  # fmt: skip
LIVE_SIGNALS = ["item_attributes", "item_text", "new_item", "popularity", "trending"]  # these need no table

chunks = sa.table(
    "model_chunks", *map(sa.column, ("model_id", "name", "position", "checksum")), sa.column("data", sa.LargeBinary)
)


def upgrade() -> None:
    connection = op.get_bind()
    for model_id in connection.scalars(sa.text("SELECT id FROM models WHERE format = 1")).all():
        try:
            _carry_over(connection, model_id)
        except LookupError, ValueError:
            continue  # a damaged or half-saved version keeps its old number, and so is never served
        connection.execute(sa.text("UPDATE models SET format = 2 WHERE id = :id"), {"id": model_id})
    queue = """
        INSERT INTO jobs (status, reason, method, parameters, created_at, requested_at)
        SELECT 'queued', 'upgrade', method, parameters, :now, 0 FROM models JOIN state ON active_model_id = models.id
    """
    connection.execute(sa.text(queue).bindparams(sa.bindparam("now", time.time_ns() // 1000, sa.BigInteger)))


def _carry_over(connection: sa.Connection, model_id: int) -> None:
    manifest = json.loads(_read(connection, model_id, ""))
    info, layout = manifest["info"], manifest["layout"]
    head, first_row, targets = (
        np.frombuffer(_read(connection, model_id, name), layout[name][0])
        for name in ("lists.head", "lists.first_row", "lists.edges.indices")
    )
    # An edge led to a place in the head or, counting on from there, to an item key. Now it leads to the key.
    targets = np.append(head, np.arange(targets.max(initial=0), dtype=np.int32))[targets]
    edges, _, _, known, *_, (lowest, liked_from, deviation, typical_strength) = info["lists"]
    rows = zip(EDGE_SIGNALS, first_row[:-1].tolist(), np.diff(first_row).tolist(), strict=True)
    edge_rows = {name: [first, height] for name, first, height in rows if height}

    kept = {part["$array"] for part in (*edges, known)}
    dropped = [name for name in layout if name.startswith(("lists.", "list_blend.")) and name not in kept]
    layout = {name: shape for name, shape in layout.items() if name not in dropped}
    layout |= {"no.keys": ["<i4", [0]], "no.numbers": ["<f4", [0]], "no.vectors": ["<f4", [0, 0]]}
    del info["list_blend"]
    info["lists"] = {
        "signals": [*edge_rows, *LIVE_SIGNALS],
        "scale": [
            lowest + deviation / 4,
            lowest + deviation,
            liked_from,
            deviation,
            typical_strength,
            bool(info["ratings"]),
        ],
        "known": known,
        "terms": [{"$array": "no.keys"}, {"$array": "no.numbers"}, 0],
        "edges": edges,
        "edge_rows": edge_rows,
        "vectors": {"$array": "no.vectors"},
        "vector_columns": {},
        "numbers": {},
        "guess": None,
    }
    if (ratings := info["ratings"]) and (factors := ratings.setdefault("factors", ratings.pop("tastes"))):
        factors["factor_axes"] = factors.pop("taste_axes")

    rewritten = {"": json.dumps({"info": info, "layout": layout}).encode(), "lists.edges.indices": targets.tobytes()}
    connection.execute(
        sa.delete(chunks).where(chunks.c.model_id == model_id, chunks.c.name.in_([*dropped, *rewritten]))
    )
    for name, data in rewritten.items():
        size = CHUNK_BYTES if name else len(data)  # the manifest is one chunk
        for position, start in enumerate(range(0, len(data), size)):
            piece = data[start : start + size]
            connection.execute(sa.insert(chunks).values((model_id, name, position, zlib.crc32(piece), piece)))


def _read(connection: sa.Connection, model_id: int, name: str) -> bytes:
    query = sa.select(chunks.c.checksum, chunks.c.data).where(chunks.c.model_id == model_id, chunks.c.name == name)
    rows: list[Any] = list(connection.execute(query.order_by(chunks.c.position)))
    if any(not isinstance(data, bytes) or zlib.crc32(data) != checksum for checksum, data in rows):
        raise ValueError("A chunk fails its checksum.")
    return b"".join(data for _, data in rows)
