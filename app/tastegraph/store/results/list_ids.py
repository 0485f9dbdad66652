"""A `list_id` says what its list was, and is signed, so that credit needs no record of the list."""

from binascii import a2b_base64, b2a_base64, crc_hqx
from collections.abc import Sequence
from struct import pack, unpack
from typing import NamedTuple

from tastegraph.store.signing import sign, unsign
from tastegraph.store.times import DAY

PURPOSE = "list"
LIFE = 30 * DAY  # long enough for an email
PLACES_KNOWN = 24  # each adds four characters
NO_PLACE = 0


class Served(NamedTuple):
    placement: str
    version: int
    arm: str | None
    time: int
    viewer: int | None  # `viewer_of` the user, if the list was for one
    group: int | None  # the `mark` of the attribute that variants share
    places: tuple[int, ...]  # the `mark` of each item

    def place_of(self, item_id: str) -> int:
        return self.places.index(found) + 1 if (found := mark(item_id)) in self.places else NO_PLACE


def mark(name: str) -> int:
    """Two bytes: enough to tell apart the items of a row, or the attributes of an item."""
    return crc_hqx(name.encode(), 0)


def viewer_of(person: int) -> int:
    return person & 0xFFFFFFFF


def make_list_id(
    secret: str,
    placement: str,
    version: int,
    arm: str | None,
    time: int,
    person: int | None,
    group: str | None,
    item_ids: Sequence[str],
) -> str:
    """`person` is the `keyed_hash` of the user's id."""
    marks = [mark(item_id) for item_id in item_ids[:PLACES_KNOWN]]
    places = b2a_base64(pack(f"<{len(marks)}H", *marks), newline=False).decode()
    viewer = None if person is None else viewer_of(person)
    return sign(secret, PURPOSE, (placement, version, arm, time, viewer, mark(group) if group else None, places))


def read_list_id(secret: str, list_id: str) -> Served | None:
    """None unless this store made it."""
    if (fields := unsign(secret, PURPOSE, list_id)) is None:
        return None
    places = a2b_base64(fields[-1])
    return Served._make([*fields[:-1], unpack(f"<{len(places) // 2}H", places)])
