"""The kinds and formats of file, and what a user may say about one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

FileKind = Literal["ratings", "events", "users", "items", "tags"]
System = Literal["shopify", "woocommerce", "merchant-feed", "ga4", "personalize", "gorse"]
Format = Literal["csv", "tsv", "jsonl", "json", "parquet", "xlsx"]

STANDARD_STREAM = Path("-")
LIST_SEPARATOR = "|"
FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}


@dataclass(frozen=True)
class ImportOptions:
    """Each is described by the option of `tastegraph import` that has its name."""

    format: Format | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    quotes: bool = True
    skip_lines: int = 0
    sheet: str | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    each: str | None = None
    fill_down: tuple[str, Sequence[str]] | None = None  # the column that groups rows, and those to fill
    html: Sequence[str] = ()
    missing: Sequence[str] = ()
    guard: bool = True
    decimal_mark: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"
    event_type: str | None = None
    list_separator: str = LIST_SEPARATOR
    list_separators: Mapping[str, str] = field(default_factory=dict)  # by column
    kinds: Mapping[str, str] = field(default_factory=dict)
    email_key: str | None = field(default=None, repr=False)  # with it, addresses are hashed
    hide_missing: bool = False
    confirm_hiding: bool = False
    rejects: Path | None = None  # where bad rows go; with None they stop the import
    dry_run: bool = False
    # Set by known layouts alone.
    only: Collection[str] | None = None  # the plain names of the columns that are worth reading
    usual_kinds: Mapping[str, str] = field(default_factory=dict)  # for attributes that are new to the store


def format_of(path: Path) -> Format | None:
    """What the extension says, looking through `.gz`."""
    return FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
