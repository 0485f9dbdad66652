"""Bringing a table into shape before its columns get their roles: filling down, joining, and HTML as text."""

import html
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tastegraph.errors import InvalidInputError
from tastegraph.files.columns import fields_of, find_column, listing, plain, renamings, require_column
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.table import Table
from tastegraph.store.records import MAX_TEXT_LENGTH

BOTH, EITHER = "+", "|"

_CLOCK = r"^\s*[0-9]{1,2}:[0-9]{2}"
_UNSEEN_HTML = r"(?is)<!--.*?-->|<script\b.*?</script>|<style\b.*?</style>"
_INLINE_TAG = r"(?i)</?(?:a|b|em|i|span|strong|sub|sup|u)\b[^>]*>"
_TAG = r"<[a-zA-Z/!][^>]*>"


def reshape(table: Table, kind: FileKind, options: ImportOptions) -> tuple[Table, ImportOptions]:
    """The options that come back name any column that was made."""
    if options.each and not any(f"{name}.".startswith(f"{options.each}.") for name in table.header):
        raise InvalidInputError(f"--each {options.each}: there is no such list, only {listing(table.header)}.")
    if options.fill_down:
        table = fill_down(table, *options.fill_down)
    for column in options.html:
        place = require_column(table.header, column)
        table = table.with_column(table.header[place], _plain_text(table.text(place)))
    if "timestamp" in fields_of(kind) and (pair := _date_and_clock(table, options)):
        options = replace(options, columns=[*options.columns, f"timestamp={pair}"])
    for column in renamings(options):
        if column not in table.header and (BOTH in column or EITHER in column):
            table = _with_joined(table, column)
    return table, options


def fill_down(table: Table, key: str, columns: Sequence[str]) -> Table:
    """An empty cell takes the first value among the rows with its key. A row with no key goes with the one above."""
    key_place = require_column(table.header, key)
    keys = table.text(key_place).forward_fill()
    cells = [
        table.text(place).alias(table.header[place]) for place in {require_column(table.header, c) for c in columns}
    ]
    gaps = pl.DataFrame([column for column in cells if column.has_nulls()])
    filled = gaps.select(pl.all().fill_null(pl.all().first(ignore_nulls=True).over(keys))) if gaps.width else gaps
    for column in (*filled, keys.alias(table.header[key_place])):
        table = table.with_column(column.name, column)
    return table


def _plain_text(markup: pl.Series) -> pl.Series:
    text = markup.str.replace_all(_UNSEEN_HTML, " ").str.replace_all(_INLINE_TAG, "").str.replace_all(_TAG, " ")
    text = text.map_elements(html.unescape, pl.String)
    return text.str.replace_all(r"\s+", " ").str.strip_chars().str.head(MAX_TEXT_LENGTH)


def _date_and_clock(table: Table, options: ImportOptions) -> str | None:
    """Such as `date+time`, where the second column holds times of day and nothing else is the timestamp."""
    names = [name for name in table.header if find_column(options.ignore, name) is None]
    if find_column([*names, *renamings(options).values()], "timestamp") is not None:
        return None
    dates = {plain(name).removesuffix("date"): name for name in names if plain(name).endswith("date")}
    pairs = [
        f"{dates[prefix]}{BOTH}{name}"
        for name in names
        if plain(name).endswith("time") and (prefix := plain(name).removesuffix("time")) in dates
        if table.text(table.header.index(name)).drop_nulls().head(1).str.contains(_CLOCK).any()
    ]
    is_listed = bool(options.columns) and not renamings(options)
    return pairs[0] if len(pairs) == 1 and not is_listed else None


def _with_joined(table: Table, source: str) -> Table:
    """`date+time` has both cells, with a space between them. `customer|email` has the first that is not empty."""
    places = [require_column(table.header, name.strip()) for name in source.split(BOTH if BOTH in source else EITHER)]
    cells = [table.text(place) for place in places]
    joined = pl.select(pl.concat_str(cells, separator=" ") if BOTH in source else pl.coalesce(cells)).to_series()
    sources = table.sources | {source: [table.header[place] for place in places]}
    return replace(table.with_column(source, joined), sources=sources, origin=table.origin or table)
