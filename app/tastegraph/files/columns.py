"""Which of a file's columns is which field, and which are attributes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import get_args

from tastegraph.errors import InvalidInputError
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.store.attributes import Kind

ATTRIBUTE_PREFIX = "attributes."  # sets an attribute apart from a field of the same name
JSON_TAGS = "tags[]"  # a JSON record's own `tags`, as in a request body; elsewhere that name is an attribute's
REJECTION_COLUMNS = ("rejected_at", "rejected_because")  # ignored, so that mended rejects can be imported
KINDS: tuple[Kind, ...] = get_args(Kind)

REQUIRED: dict[FileKind, tuple[str, ...]] = {
    "ratings": ("user_id", "item_id", "rating"),
    "events": ("user_id", "item_id"),
    "users": ("user_id",),
    "items": ("item_id",),
    "tags": ("tag",),
}
OPTIONAL: dict[FileKind, tuple[str, ...]] = {
    "ratings": ("timestamp",),
    "events": (
        "type",
        "count",
        "timestamp",
        "event_id",
        "basket_id",
        "value",
        "list_id",
        "unit_price",
        "line_discount",
    ),
    "users": (),
    "items": ("title", "hidden"),
    "tags": ("user_id", "item_id"),
}
WITH_ATTRIBUTES = ("users", "items")

_USERS = "user customer member visitor account client reviewer"
_ITEMS = "item product movie film book artist song track game anime article video place business"
_OTHER_NAMES = {
    "user_id": ["uid", *(f"{word}id" for word in _USERS.split()), "user", "customer", "member", "visitor"],
    "item_id": ["iid", "sku", "asin", "isbn", *(f"{word}id" for word in _ITEMS.split()), "item", "product", "movie"],
    "rating": ["score", "stars", "rate", "overall"],
    "timestamp": ["time", "ts", "date", "datetime", "createdat", "ratedat", "eventtime", "eventtimestamp", "unixtime"],
    "type": ["eventtype", "event", "action", "feedbacktype"],
    "count": ["weight", "quantity", "qty", "plays", "playcount"],
    "basket_id": ["basket", "orderid", "cartid", "transactionid"],
    "title": ["name", "itemname", "productname", "movietitle"],
    "tag": ["tags", "tagvalue", "tagname", "label"],
}


@dataclass(frozen=True)
class Roles:
    """Places in a file's header."""

    fields: dict[str, int]
    attributes: dict[str, int]
    kinds: dict[str, Kind]  # those that the header states, as in `zip:category`
    unused: list[str]


@lru_cache(4096)
def plain(name: str) -> str:
    """`User ID`, `userId` and `user_id` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def fields_of(kind: FileKind) -> tuple[str, ...]:
    return REQUIRED[kind] + OPTIONAL[kind]


def listed_names(options: ImportOptions) -> Sequence[str]:
    """The names that `--columns` gives by position, for a file with no header."""
    pairs = ["=" in word for word in options.columns]
    if any(pairs) and not all(pairs):
        raise InvalidInputError("--columns takes either a name for every column, or field=column pairs, not both.")
    return () if any(pairs) else options.columns


def renamings(options: ImportOptions) -> dict[str, str]:
    """The new name of each column that `--columns` picks out."""
    pairs = (word.partition("=") for word in options.columns if "=" in word)
    return {column.strip(): name.strip() for name, _, column in pairs}


def find_column(names: Sequence[str], wanted: str) -> int | None:
    if wanted in names:
        return names.index(wanted)
    return next((place for place, name in enumerate(names) if plain(name) == plain(wanted) != ""), None)


def is_wanted(name: str, options: ImportOptions) -> bool:
    return options.only is None or plain(name) in options.only


def require_column(header: Sequence[str], wanted: str, hint: str = "") -> int:
    if (place := find_column(header, wanted)) is None:
        raise InvalidInputError(f"There is no column {wanted!r}, only {listing(header)}.{hint}")
    return place


def header_likeness(cells: Sequence[str], kind: FileKind, options: ImportOptions) -> int:
    """How many of the required fields a row names."""
    if options.only is not None:  # a layout has names of its own
        return len(REQUIRED[kind]) if any(is_wanted(cell, options) for cell in cells) else 0
    renamed = [name for column, name in renamings(options).items() if find_column(cells, column) is not None]
    return sum(bool(_places(field, kind, [*cells, *renamed])) for field in REQUIRED[kind])


def is_surely_a_header(cells: Sequence[str], options: ImportOptions) -> bool:
    """Data may hold `product` or `ID`, but hardly `product_id` or a name that the user gave."""
    given = {*map(plain, renamings(options))}
    names = {"userid", "itemid", *_OTHER_NAMES["user_id"], *_OTHER_NAMES["item_id"]} - {"uid", "iid"}
    if options.only is not None and sum(is_wanted(cell, options) for cell in cells) > 1:
        return True
    return any(name in given or (name in names and name.endswith("id")) for name in map(plain, cells))


def is_header_of(cells: Sequence[str], listed: Sequence[str]) -> bool:
    """Whether a file that was said to have no header starts with one after all."""
    ids = [plain(cell) for cell, name in zip(cells, listed, strict=False) if plain(name) in ("userid", "itemid")]
    known = {"id", "userid", "itemid", *_OTHER_NAMES["user_id"], *_OTHER_NAMES["item_id"]}
    return bool(ids) and known.issuperset(ids)


def assign_roles(header: Sequence[str], kind: FileKind, options: ImportOptions) -> Roles:
    if any("\0" in name for name in header):
        raise InvalidInputError("The header holds NUL bytes. If the file is text, it may need --encoding utf-16-le.")
    for column, name in renamings(options).items():
        if kind not in WITH_ATTRIBUTES and not any(_places(field, kind, [name]) for field in fields_of(kind)):
            choice = ", ".join(fields_of(kind))
            raise InvalidInputError(f"--columns {name}={column}: write field=column, with one of the fields {choice}.")
    names = _renamed(header, options)
    fields = {}
    for field in fields_of(kind):
        places = _places(field, kind, names)
        if len(places) > 1:
            rivals = " and ".join(repr(header[place]) for place in places)
            fix = f"--columns '{field}={header[places[0]]}'"
            raise InvalidInputError(f"The columns {rivals} could each be {field}. Choose one, as in {fix}.")
        if places:
            fields[field] = places[0]
    absent = [field for field in REQUIRED[kind] if field not in fields]
    if kind == "tags" and not fields.keys() & {"user_id", "item_id"}:
        absent.append("item_id")
    if absent:
        raise InvalidInputError(_advice_on_absent(absent, header, kind))
    others = {place: name for place, name in enumerate(names) if place not in fields.values() and name is not None}
    if kind not in WITH_ATTRIBUTES:
        unused = [name for name in others.values() if name]
        is_of_goods = any(word in plain(name or "") for name in names for word in ("sku", "product", "customer"))
        if "count" in fields and (unused or is_of_goods or "basket_id" in fields or options.event_type):
            _refuse_weight_as_count(names[fields["count"]] or "")
        return Roles(fields, {}, {}, unused)
    if JSON_TAGS in names:
        fields["tags"] = names.index(JSON_TAGS)
        del others[fields["tags"]]
    stated = {place: split_heading(name) for place, name in others.items() if name}
    _refuse_repeats(name for name, _ in stated.values())
    attributes = {name: place for place, (name, _) in stated.items()}
    unnamed = [f"column {place + 1}" for place, name in others.items() if not name]
    return Roles(fields, attributes, {name: kind for name, kind in stated.values() if kind}, unnamed)


def split_heading(heading: str) -> tuple[str, Kind | None]:
    """An attribute's name, and its kind if the heading ends in one."""
    heading = heading.removeprefix(ATTRIBUTE_PREFIX)
    name, _, ending = heading.rpartition(":")
    return next(((name, kind) for kind in KINDS if name and kind == ending), (heading, None))


def heading_for(name: str, kind: Kind, is_evident: bool, file_kind: FileKind, in_json: bool) -> str:
    """The heading that an import reads back as this attribute, with this kind."""
    reserved = {plain(word) for word in (*fields_of(file_kind), *REJECTION_COLUMNS, "-", *["tags"] * in_json)}
    is_bare = name == name.strip()
    is_clear = is_bare and plain(name) not in reserved and not name.startswith(ATTRIBUTE_PREFIX)
    heading = name if is_clear else ATTRIBUTE_PREFIX + name
    return heading if is_bare and is_evident and split_heading(heading)[1] is None else f"{heading}:{kind}"


def _renamed(header: Sequence[str], options: ImportOptions) -> list[str | None]:
    """The header after `--columns` and `--ignore`, with None for a column that is left out."""
    listed = listed_names(options)
    if listed and len(listed) != len(header):
        raise InvalidInputError(f"--columns lists {len(listed)} names, but the file has {len(header)} columns.")
    names: list[str | None] = [None if name in ("-", *REJECTION_COLUMNS) else name.strip() for name in listed or header]
    changes = [*renamings(options).items(), *((column, None) for column in options.ignore)]
    for column, new_name in changes:
        hint = " --columns takes field=column, as in user_id=customer." if new_name else ""
        place = require_column(header, column, hint)
        if new_name:  # the column that the user chose outranks one that had the name already
            names = [None if name and plain(name) == plain(new_name) else name for name in names]
        names[place] = new_name
    return names


def _places(field: str, kind: FileKind, names: Sequence[str | None]) -> list[int]:
    """The columns that could be a field. Its own name outranks the others."""
    others = _OTHER_NAMES.get(field, [])
    spellings = [[plain(field)], others]
    if (field,) == REQUIRED[kind] and kind in WITH_ATTRIBUTES:
        ids = ["id", *(name for name in others if name.endswith("id"))]
        spellings = [[plain(field)], ids, [name for name in others if name != "product"], others]  # it groups variants
    plain_names = [plain(name or "") for name in names]
    matches = ([place for place, name in enumerate(plain_names) if name in wanted] for wanted in spellings)
    return next(filter(None, matches), [])


def _refuse_weight_as_count(name: str) -> None:
    """Beside nothing but users and items, a weight is that of the pair. In an order it may be the parcel's."""
    if plain(name) == "weight":
        raise InvalidInputError(
            f"The column {name!r} could be how much each event counts, or what the product weighs. "
            f"Say which with --columns count={name} or --ignore {name}."
        )


def _advice_on_absent(absent: Sequence[str], header: Sequence[str], kind: FileKind) -> str:
    advice = (
        f"Found no column for {' or '.join(absent)} among {listing(header)}. "
        f"Name it with --columns {absent[0]}=COLUMN or, if the file has no header, list every column in order, "
        f"as in --columns {','.join(fields_of(kind)[:4])}."
    )
    if list(absent) == ["rating"]:
        advice += " Feedback without ratings goes in with `tastegraph import events`."
    return advice


def _refuse_repeats(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidInputError(f"{count} columns are named {name!r}. Rename all but one.")


def listing(header: Sequence[str], most: int = 25) -> str:
    return ", ".join(repr(name[:60]) for name in header[:most]) + (", ..." if len(header) > most else "")
