"""Reading the attribute columns of a file of users or items, each as its kind."""

import re
from functools import cache, partial

import polars as pl

from tastegraph.errors import InvalidInputError
from tastegraph.files.attribute_cells import BOOLEANS, Sample, is_a_measure, read_cell
from tastegraph.files.columns import KINDS, find_column
from tastegraph.files.numbers import parse_numbers
from tastegraph.files.review import MISSING_MARKS, Faults, Review
from tastegraph.files.timestamps import parse_times
from tastegraph.store.attributes import Kind, Kinds, Owner, as_number, as_text, infer_kind, values_of
from tastegraph.store.entities import RESERVED_NAMES
from tastegraph.store.records import ID_RULE, Scalar, Value, is_id

ATTRIBUTES_SHOWN = 50

Column = dict[int, Value | None]  # by row; None removes the attribute, and a row that is absent leaves it alone

_LOOKS_LIKE_A_LIST = re.compile(r"[^\d\s]\s*([,;])\s*\S")
_LOOKS_LIKE_A_DATE = re.compile(  # but not an ISO one
    r"(\d\d?[-/. ](\d\d?|[A-Z][a-z]+)[-/. ]|[A-Z][a-z]+ \d\d?, )(19|20)\d\d\b|(19|20)\d\d[/.]\d\d?[/.]\d"
)
_LOOKS_LIKE_AN_AMOUNT = re.compile(r"[^\w\s]{0,2}\s?\d[\d.,\s]*\D{0,4}")  # 12, $12.50, (3) or 5 kg


def read_attributes(
    review: Review, owner: Owner, ids: list[str | None], known: Kinds
) -> tuple[dict[str, Column], dict[str, Kind]]:
    """A kind is the one that the user states, else the stored one, else a guess."""
    places = _attribute_places(review, owner, known)
    usual = {name: KINDS[KINDS.index(kind)] for name, kind in review.options.usual_kinds.items()}
    settled = {**usual, **known, **_stated_kinds(review, places)}
    faults: Faults = {}
    columns = _read_cells(review, places, _separators(review, places), faults)
    review.refuse_each(faults)

    by_id = sorted(review.valid.arg_true(), key=lambda row: ids[row] or "")  # so that the order of rows decides nothing
    rank = {row: place for place, row in enumerate(by_id)}
    kinds: dict[str, Kind] = {}
    for name, column in columns.items():
        column = {row: column[row] for row in sorted(column.keys() & rank.keys(), key=rank.__getitem__)}
        if kind := settled.get(name) or _guess_kind(name, column, review):
            kinds[name] = kind
            columns[name] = _as_kind(column, name, kind, review, faults)
    review.refuse_each(faults)
    if kinds:
        shown = [f"{name} ({kind})" for name, kind in kinds.items()][:ATTRIBUTES_SHOWN]
        review.notes.append(f"Attributes: {', '.join(shown)}. --kind NAME=KIND changes one.")
    return columns, kinds


def _attribute_places(review: Review, owner: Owner, known: Kinds) -> dict[str, int]:
    """A heading such as `Release Year` joins a stored attribute `release_year`."""
    places, headings = {}, review.roles.attributes
    unmatched = [name for name in known if name not in headings]
    for heading, place in headings.items():
        if not is_id(heading) or heading in RESERVED_NAMES[owner]:
            rule = "it is a field of its own" if is_id(heading) else ID_RULE
            raise InvalidInputError(f"{heading!r} cannot name an attribute: {rule}. Rename it, or pass --ignore.")
        match = None if heading in known else find_column(unmatched, heading)
        places[heading if match is None else unmatched.pop(match)] = place
    return places


def _stated_kinds(review: Review, places: dict[str, int]) -> dict[str, Kind]:
    names, stated = list(places), {}
    for name, kind in (*review.roles.kinds.items(), *review.options.kinds.items()):
        if (match := find_column(names, name)) is None or kind not in KINDS:
            raise InvalidInputError(
                f"--kind {name}={kind}: give one of the file's attributes ({', '.join(names)}) "
                f"and one of the kinds ({', '.join(KINDS)})."
            )
        stated[names[match]] = KINDS[KINDS.index(kind)]
    return stated


def _separators(review: Review, places: dict[str, int]) -> dict[str, str]:
    """What divides each attribute's values. A comma meant for the whole file leaves a price of 12,50 whole."""
    options, names = review.options, list(places)
    separators = dict.fromkeys(names, options.list_separator)
    if options.list_separator == ",":
        separators |= {name: "" for name in names if is_a_measure(name)}
    for column, mark in options.list_separators.items():
        if (match := find_column(names, column)) is None:
            raise InvalidInputError(f"--list-separator {column}={mark}: give one of {', '.join(names)}.")
        separators[names[match]] = mark
    return separators


def _read_cells(
    review: Review, places: dict[str, int], separators: dict[str, str], faults: Faults
) -> dict[str, Column]:
    columns: dict[str, Column] = {name: {} for name in places}
    read = partial(read_cell, is_typed=review.table.is_typed, options=review.options)
    read_text = cache(read)  # most cells repeat another
    for row, cells in enumerate(review.table.cells(places)):
        for name, cell in cells.items():
            try:
                columns[name][row] = (read_text if isinstance(cell, str) else read)(cell, separator=separators[name])
            except ValueError as error:
                faults.setdefault(row, (name, str(error)))
    return columns


def _iso_dates(texts: list[str], name: str, review: Review) -> dict[str, Scalar]:
    """Filters take ranges of ISO dates alone. Others are rewritten if the user says how to read them."""
    if not review.options.time_format:
        fix = "To filter by ranges of it, pass --time-format day-first or month-first"
        review.notes.append(f"In {name}, dates such as {texts[0]!r} were kept as text. {fix}.")
        return {}
    times = parse_times(pl.Series(texts), name, review.options).cast(pl.Datetime("us"))
    if times.has_nulls():
        raise InvalidInputError(
            f"In column {name!r}, {texts[times.is_null().arg_true()[0]]!r} does not fit --time-format."
        )
    return dict(zip(texts, times.dt.to_string("%FT%TZ").str.strip_suffix("T00:00:00Z"), strict=True))


def _guess_kind(name: str, column: Column, review: Review) -> Kind | None:
    sample = Sample()
    sample.add(part for value in column.values() for part in values_of(value))
    if not sample.values:
        return None
    kind = sample.likely_kind(name)
    # Between semicolons, or with the option, commas are decimal marks; unless the name is a plural, such as `sizes`.
    has_decimals = kind == "number" and (
        review.options.decimal_mark or (review.table.decimal_mark == "," and not name.lower().endswith("s"))
    )
    if not has_decimals and (doubtful := sample.number_or_list(name)):
        raise InvalidInputError(
            f"In column {name!r}, {doubtful!r} could be one number or several values. "
            f"Say which with --list-separator '{name}=,' or --kind '{name}=number', or keep it as it is with "
            f"--kind '{name}=category'."
        )
    amounts = sum(_LOOKS_LIKE_AN_AMOUNT.fullmatch(text) is not None for text in sample.values)
    is_spoilt = kind != "number" and 2 * amounts > len(sample.values) and infer_kind(name, [0]) == "number"
    if is_spoilt and sample.not_a_number and not _LOOKS_LIKE_A_DATE.match(sample.not_a_number):
        fix = f"If it should hold numbers, mend such cells and pass --kind '{name}=number'"
        review.notes.append(f"{name} was kept as text, because of {sample.not_a_number[:60]!r}. {fix}.")
    return kind


def _as_kind(column: Column, name: str, kind: Kind, review: Review, faults: Faults) -> Column:
    """Give text the type that the whole column has. If any cell is split, all become lists."""
    texts = sorted({part for value in column.values() for part in values_of(value) if isinstance(part, str)})
    meanings = _meanings(texts, name, kind, review)
    as_lists = not review.table.is_typed and any(isinstance(value, list) for value in column.values())
    _advise(texts, name, kind, review)
    typed: Column = {}
    for row, value in column.items():
        parts = [meanings.get(part, part) if isinstance(part, str) else part for part in values_of(value)]
        if kind == "number" and (wrong := [part for part in parts if isinstance(part, str | bool)]):
            fix = f"correct it, or pass --missing '{wrong[0]}' or --kind '{name}=category'"
            faults.setdefault(row, (name, f"{wrong[0]!r} is not a number; {fix}"))
        typed[row] = None if not parts else parts if as_lists or isinstance(value, list) else parts[0]
    return typed


def _meanings(texts: list[str], name: str, kind: Kind, review: Review) -> dict[str, Scalar]:
    is_verbatim = review.table.is_typed and not review.options.decimal_mark
    if kind == "number" or (kind == "filter" and is_a_measure(name) and not is_verbatim):
        cells = pl.Series(texts, dtype=pl.String)
        numbers = parse_numbers(cells, name, review.options.decimal_mark, review.table.decimal_mark, may_be_money=True)
        found = {text: as_number(number) for text, number in zip(texts, numbers, strict=True) if number is not None}
        return {text: number for text, number in found.items() if number is not None}
    if texts and all(map(_LOOKS_LIKE_A_DATE.match, texts)):
        return _iso_dates(texts, name, review)
    if review.table.is_typed:
        return {}
    if all(text.lower() in BOOLEANS for text in texts):
        return {text: BOOLEANS[text.lower()] for text in texts}
    exact = {text: number for text in texts if (number := as_number(text)) is not None and as_text(number) == text}
    return {**exact} if kind == "filter" and len(exact) == len(texts) else {}


def _advise(texts: list[str], name: str, kind: Kind, review: Review) -> None:
    """Say so where a value may mean something other than it was taken for."""
    if kind != "number" and (mark := next((text for text in texts if text.lower() in MISSING_MARKS), None)):
        review.notes.append(f"In {name}, {mark!r} was kept as a value. If it means missing, pass --missing '{mark}'.")
    may_be_lists = kind == "category" and review.options.list_separator  # a known layout splits what is to be split
    if may_be_lists and (match := next(filter(None, map(_LOOKS_LIKE_A_LIST.search, texts)), None)):
        fix = f"If it is several, pass --list-separator '{name}={match[1]}'"
        review.notes.append(f"In {name}, {match.string[:60]!r} was kept as one value. {fix}.")
