"""Reading a table's fields, and keeping track of the rows that break a rule."""

import hmac
import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from tastegraph.files.columns import REJECTION_COLUMNS, Roles
from tastegraph.files.numbers import parse_numbers
from tastegraph.files.options import ImportOptions
from tastegraph.files.table import Table
from tastegraph.files.timestamps import DAY, parse_times
from tastegraph.files.writers import Sheet, write_sheet
from tastegraph.store.records import CONTROL_CHARACTERS, ID_RULE, MAX_ID_LENGTH, RESERVED_IDS
from tastegraph.store.times import TIME_RULE

FAULTS_SHOWN = 10
LONGEST_FAULT = 400
LONGEST_VALUE = 60
ONE_YEAR = 365 * DAY
MISSING_MARKS = ("?", "-", "n/a", "#n/a", "na", "nan", "null", "\\n", "none", "nil", "undefined", "(not set)", "<na>")

Faults = dict[int, tuple[str, str]]  # by place in the table: a column's name and a cause

_WAS_A_NUMBER = r"^[0-9]+\.0$"
_LOST_ITS_DIGITS = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}$"
_EMAIL_ADDRESS = r"^\s*[^@\s]+@[^@\s]+\.[^@\s]+\s*$"
_NOBODY = ("0", "-1", "guest", "anonymous")


@dataclass
class Review:
    """A row is rejected for the first fault found in it."""

    table: Table
    roles: Roles
    options: ImportOptions
    notes: list[str] = field(default_factory=list)
    _faults: list[pl.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.valid = pl.repeat(True, self.table.height, eager=True)
        if flaws := self.table.flaws:
            causes = self.table.positions.replace_strict(flaws, default=None, return_dtype=pl.String)
            self._record(causes.is_not_null(), ": " + causes.drop_nulls())
        for name, place in self.roles.fields.items():
            if name != "tags" and (positions := self.table.compound.get(self.table.header[place])):
                self.refuse(self.table.positions.is_in(positions), name, "is not one value; give each its own row")
        self.notes += self.table.notes
        roles = ", ".join(f"{name} = {self.table.label(place)}" for name, place in self.roles.fields.items())
        self.notes.append(f"Columns: {roles}.")
        joined = {source for sources in self.table.sources.values() for source in sources}
        if unused := [name for name in self.roles.unused if name not in joined]:
            self.notes.append(f"Columns not used: {', '.join(unused)}. --columns can give one a role.")

    def text(self, name: str) -> pl.Series:
        """A field's cells; null where they are empty or missing."""
        if name not in self.roles.fields:
            return pl.repeat(None, self.table.height, dtype=pl.String, eager=True).alias(name)
        cells = self.table.text(self.roles.fields[name]).alias(name)
        return cells.set(cells.is_in(self.options.missing), None) if self.options.missing else cells

    def ids(self, name: str, required: bool = True) -> pl.Series:
        """As an Enum, which sorts and groups as fast as a number."""
        cells = self.text(name)
        if required:
            self.refuse(cells.is_null(), name, "is empty; give an id, or remove the row")
        if name == "user_id":
            cells = self._without_addresses(cells)
        distinct = cells.drop_nulls().unique().sort()
        is_bad = distinct.str.contains(f"[{CONTROL_CHARACTERS}]") | (distinct.str.len_chars() > MAX_ID_LENGTH)
        if len(bad := distinct.filter(is_bad | distinct.is_in(RESERVED_IDS))):
            self.refuse(cells.is_in(bad.implode()), name, f"cannot be used: {ID_RULE}")
        if len(rounded := distinct.filter(distinct.str.contains(_LOST_ITS_DIGITS))):
            cause = "was rounded as a number, so several ids may have become one; export the column as text"
            self.refuse(cells.is_in(rounded.implode()), name, cause)
        self._advise_on_ids(name, cells, distinct)
        return cells.cast(pl.Enum(distinct))

    def _without_addresses(self, users: pl.Series) -> pl.Series:
        """With a key, each email address gives way to its HMAC-SHA256."""
        distinct = users.drop_nulls().unique()
        addresses = distinct.filter(distinct.str.contains(_EMAIL_ADDRESS))
        if addresses.is_empty():
            return users
        if (key := self.options.email_key) is None:
            self.notes.append(
                f"User ids that are email addresses: {len(addresses):,}. To store a keyed hash of each in its place, "
                "set TASTEGRAPH_EMAIL_KEY and pass --hash-emails."
            )
            return users
        digests = [hmac.digest(key.encode(), text.strip().lower().encode(), "sha256").hex() for text in addresses]
        self.notes.append(f"Email addresses that were replaced by their keyed hashes: {len(addresses):,}.")
        return users.replace(addresses, pl.Series(digests))

    def _advise_on_ids(self, name: str, cells: pl.Series, distinct: pl.Series) -> None:
        if len(padded := distinct.filter(distinct != distinct.str.strip_chars())):
            self.notes.append(f"In {name}, the spaces round values such as {padded[0]!r} were kept.")
        if len(numeric := distinct.filter(distinct.str.contains(_WAS_A_NUMBER))):
            self.notes.append(f"Ids are text, yet {name} {numeric[0]!r} looks as if a program took it for a number.")
        marks = distinct.filter(distinct.str.to_lowercase().is_in(MISSING_MARKS)).to_list()
        if name == "user_id" and len(guests := distinct.filter(distinct.is_in(_NOBODY))):
            marks += guests.filter(guests.is_in(cells.mode().implode())).to_list()  # such an id may well be real
        if marks:
            options = " ".join(f"--missing '{mark}'" for mark in marks)
            self.notes.append(
                f"In {name}, these were kept as ids: {', '.join(marks)}. If they mean no value, pass {options}, "
                "with --skip-invalid to leave out the rows that need one."
            )

    def numbers(self, name: str, is_money: bool = False) -> pl.Series:
        cells = self.text(name)
        numbers = parse_numbers(cells, self.label(name), self.options.decimal_mark, self.table.decimal_mark, is_money)
        self.refuse(numbers.is_null() & cells.is_not_null(), name, "is not a finite number; correct it")
        return numbers.alias(name)

    def times(self, name: str) -> pl.Series:
        cells = self.text(name)
        times = parse_times(cells, self.label(name), self.options)
        advice = f"{TIME_RULE}, or describe it with --time-format"
        self.refuse(times.is_null() & cells.is_not_null(), name, f"is not a time; {advice}")
        if times.is_between(0, ONE_YEAR).all() and times.is_not_null().any():
            self.notes.append("Read as seconds, the times all fall in 1970. If they are not, pass --time-format.")
        if 0 < (undated := cells.is_null() & self.valid).sum() < self.valid.sum():
            first = f"{self.table.unit} {self.table.positions.filter(undated)[0]}"
            self.notes.append(
                f"Rows with an empty {self.label(name)}, which were given no time: {undated.sum():,}, from {first} on. "
                "If they continue the row above, pass --fill-down."
            )
        return times.alias(name)

    def label(self, name: str) -> str:
        """What the user knows a field's column by."""
        return self.table.label(self.roles.fields[name]) if name in self.roles.fields else name

    def refuse(self, rows: pl.Series, name: str, cause: str) -> None:
        """Reject the rows that are marked, for a field's value."""
        if (rows := rows.fill_null(False) & self.valid).any():
            values = ("'" + self.text(name).filter(rows).str.head(LONGEST_VALUE) + "' ").fill_null("")
            self._record(rows, f", column {self.label(name)}: " + values + cause)

    def refuse_each(self, causes: Faults) -> None:
        texts = {row: f", column {name}: {cause}" for row, (name, cause) in sorted(causes.items()) if self.valid[row]}
        if texts:
            rows = pl.int_range(self.table.height, eager=True).is_in(list(texts))
            self._record(rows, pl.Series(texts.values()))

    def _record(self, rows: pl.Series, causes: pl.Series) -> None:
        self._faults.append(pl.DataFrame({"row": rows.arg_true(), "cause": causes}))
        self.valid &= ~rows

    @property
    def rejected(self) -> int:
        return sum(faults.height for faults in self._faults)

    def first_faults(self) -> list[str]:
        first = pl.concat(self._faults).bottom_k(FAULTS_SHOWN, by="row").sort("row").rows() if self._faults else []
        lines = [f"{self.table.unit} {self.table.positions[row]}{cause}"[:LONGEST_FAULT] for row, cause in first]
        lines = [re.sub(f"[{CONTROL_CHARACTERS}]", lambda match: repr(match[0])[1:-1], line) for line in lines]
        rest = self.rejected - len(lines)
        return [*lines, f"and {rest:,} more"] if rest else lines

    def write_rejects(self, path: Path) -> None:
        """As CSV, with the cells as they were read, so that the file can be mended and imported."""
        faults = pl.concat(self._faults).sort("row")
        rows, (where, why) = faults["row"], REJECTION_COLUMNS
        read = self.table.origin or self.table
        cells = {name: read.text(place).gather(rows) for place, name in enumerate(read.header) if name}
        cells[where] = f"{self.table.unit} " + self.table.positions.gather(rows).cast(pl.String)
        cells[why] = faults["cause"].str.strip_chars_start(",: ")
        frame = pl.DataFrame(cells)
        write_sheet(Sheet(frame.schema, [frame]), path, "csv")
