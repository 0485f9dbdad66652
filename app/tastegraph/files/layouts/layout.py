"""How a known layout is declared, and how it turns a file's table into one with our own columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import polars as pl

from tastegraph.files.columns import REQUIRED, find_column, renamings, require_column
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.reshaping import EITHER, fill_down
from tastegraph.files.table import Table, text_frame

_ASIDE = "~"  # punctuation, so the name still finds its column

# What shops' layouts agree on, whatever their first file happens to hold.
PRODUCT_KINDS = {
    "price": "number",
    **dict.fromkeys(["product", "description", "stock", "image", "link", "added"], "filter"),
    **dict.fromkeys(["brand", "categories", "tags", "labels"], "category"),
}


def cell(*columns: str) -> pl.Expr:
    """The first of these cells that is not empty. A plain `pl.col` has "" for that, and null if the file lacks it."""
    return pl.coalesce(pl.when(pl.col(column) != "").then(column) for column in columns)


def aside(*columns: str) -> pl.Expr:
    """As `cell`, for a column that only helps to make another, such as the key that groups rows."""
    return cell(*(_ASIDE + column for column in columns))


def word(*columns: str) -> pl.Expr:
    return cell(*columns).str.to_lowercase()


def is_today_within(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    """Both begin with an ISO date, or are null for no limit."""
    today = datetime.now(UTC).date().isoformat()
    return (start.str.head(10) <= today).fill_null(True) & (end.str.head(10) >= today).fill_null(True)


@dataclass(frozen=True)
class Layout:
    """One kind of file that a system exports. Columns are matched whatever their case and punctuation."""

    name: str
    kind: FileKind
    needs: Sequence[str]  # the columns that tell it from the system's other files; `a|b` is either
    # Fields and attributes. One is left out, and so left as it is stored, if the file has none of its own columns.
    columns: Mapping[str, pl.Expr]
    telltale: Sequence[str] = ()  # exact headings that no other system has together
    fill_down: tuple[str, Sequence[str]] | None = None
    lists: Mapping[str, str] = field(default_factory=dict)  # separators, by attribute
    html: Sequence[str] = ()
    named_values: Sequence[tuple[str, str]] = ()  # pairs of columns: an attribute's name, and its value
    named_separator: str = ""
    rest: str | None = None  # other columns that start with this are attributes
    rest_separator: str = ""
    rows: pl.Expr | None = None  # it is about these rows alone
    passes_over: Mapping[str, pl.Expr] = field(default_factory=dict)  # by what such rows are
    points_out: Mapping[str, pl.Expr] = field(default_factory=dict)  # likewise

    def fits(self, header: Sequence[str]) -> bool:
        return all(_first_present(header, names) for names in self.needs)

    def reads(self) -> list[str]:
        conditions = [
            *self.passes_over.values(),
            *self.points_out.values(),
            *([] if self.rows is None else [self.rows]),
        ]
        expressions = [*self.columns.values(), *conditions]
        names = [name for expression in expressions for name in expression.meta.root_names()]
        names += [name for names in self.needs for name in names.split(EITHER)]
        return list(dict.fromkeys([*names, *(name for pair in self.named_values for name in pair)]))

    def apply(self, table: Table, options: ImportOptions) -> tuple[Table, ImportOptions]:
        """The user's own `--columns` and `--ignore` outrank the layout's."""
        found = {name: place for name in self.reads() if (place := find_column(table.header, name)) is not None}
        absent = {name: pl.lit(None, pl.String) for name in self.reads() if name not in found}
        source = pl.DataFrame({name: table.cells_at(place) for name, place in found.items()}).with_columns(**absent)
        sources = {}
        for name, expression in self.columns.items():
            own = [root for root in expression.meta.root_names() if not root.startswith(_ASIDE)]
            if not own or found.keys() & own or name in REQUIRED[self.kind]:
                sources[name] = list(dict.fromkeys(table.header[found[root]] for root in own if root in found))
        made = source.select(self.columns[name].cast(pl.String).alias(name) for name in sources)
        columns = {column.name: column for column in made}
        named = {column.name: column for column in self._named(source) if column.name not in columns}
        rest = {name: cells for name, cells in self._rest(table, found) if name not in columns}
        columns |= named | rest
        for chosen, name in renamings(options).items():
            places = [require_column(table.header, part) for part in chosen.split(EITHER)]
            columns[name] = pl.select(pl.coalesce(map(table.text, places))).to_series()
            sources[name] = [table.header[place] for place in places]
        columns = {name: cells for name, cells in columns.items() if find_column(options.ignore, name) is None}

        separators = dict.fromkeys(named, self.named_separator) | dict.fromkeys(rest, self.rest_separator)
        separators |= self.lists
        options = replace(
            options,
            columns=(),
            ignore=(),
            html=[name for name in (*self.html, *options.html) if name in columns],
            list_separator="",
            list_separators={name: mark for name, mark in separators.items() if name in columns}
            | dict(options.list_separators),
            usual_kinds=dict.fromkeys(named, "category") | PRODUCT_KINDS,
        )
        shaped = replace(table, header=list(columns), rows=text_frame(list(columns.values())), compound={})
        return self._chosen_rows(replace(shaped, sources=sources, origin=table), source), options

    def filled(self, table: Table) -> Table:
        if self.fill_down is None or (key := _first_present(table.header, self.fill_down[0])) is None:
            return table
        return fill_down(table, key, [name for name in self.fill_down[1] if _first_present(table.header, name)])

    def _named(self, source: pl.DataFrame) -> Iterator[pl.Series]:
        pairs = [(word(name), cell(value)) for name, value in self.named_values]
        for attribute in sorted({text for name, _ in pairs for text in source.select(name).to_series().drop_nulls()}):
            values = pl.coalesce(pl.when(name == attribute).then(value) for name, value in pairs)
            yield source.select(values.alias(attribute)).to_series()

    def _rest(self, table: Table, found: dict[str, int]) -> Iterator[tuple[str, pl.Series]]:
        for place, heading in enumerate(table.header):
            if self.rest is not None and heading and heading.startswith(self.rest) and place not in found.values():
                name = heading.removeprefix(self.rest)
                yield name.lower() if name.isupper() else name, table.text(place)

    def _chosen_rows(self, table: Table, source: pl.DataFrame) -> Table:
        def marked(condition: pl.Expr) -> pl.Series:
            return source.select(condition.fill_null(False)).to_series()

        kept = pl.repeat(True, table.height, eager=True) if self.rows is None else marked(self.rows)
        count, notes = int(kept.sum()), list(table.notes)
        is_sound = ~table.positions.is_in(list(table.flaws))  # a row that cannot be read must still be reported
        for description, condition in self.passes_over.items():
            if (passed := marked(condition) & kept & is_sound).any():
                notes.append(f"Passed over {description}: {passed.sum():,}.")
                kept &= ~passed
        for description, condition in self.points_out.items():
            if found := (marked(condition) & kept).sum():
                notes.append(f"{description}: {found:,}.")
        return replace(table.filter(kept), notes=notes, passed_over=count - int(kept.sum()))


def _first_present(header: Sequence[str], names: str) -> str | None:
    return next((name for name in names.split(EITHER) if find_column(header, name) is not None), None)
