"""What placements earned, as rows for a file."""

import polars as pl
from sqlalchemy import Connection

from tastegraph.files.writers import Sheet
from tastegraph.results.earnings import FIGURES, Period, earnings

SCHEMA = pl.Schema(
    {"placement": pl.String, "day": pl.String, **dict.fromkeys(FIGURES, pl.Int64), "revenue": pl.Float64}
)


def earnings_sheet(connection: Connection, period: Period, placement: str | None) -> Sheet:
    rows = [
        {**day, "placement": earned["placement"], "day": day["day"].isoformat()}
        for earned in earnings(connection, period, placement)
        for day in earned["days"]
    ]
    return Sheet(SCHEMA, [pl.DataFrame(rows, SCHEMA)])
