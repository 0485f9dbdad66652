"""Short ways to put data in a store."""

import time

from tastegraph.errors import TastegraphError
from tastegraph.store import writes
from tastegraph.store.records import Event, Item, Rating, Tag, User
from tastegraph.store.state import read_state


def apply_write(database, write):
    """Commit one write and return its revision, or raise what kept it out."""
    (outcome,) = writes.apply_writes(database, [write])
    if isinstance(outcome, TastegraphError):
        raise outcome
    return outcome


def ratings(*rows):
    """A write, from (user, item, rating) or (user, item, rating, timestamp)."""
    return writes.add_ratings([Rating(**dict(zip(Rating.model_fields, row, strict=False))) for row in rows])


def rate(database, *rows):
    return apply_write(database, ratings(*rows))


def act(database, *events):
    """Events are by user u on item i, unless they say otherwise."""
    records = [Event(**{"user_id": "u", "item_id": "i"} | event) for event in events]
    return apply_write(database, writes.add_events(records))


def tag(database, text, **owners):
    return apply_write(database, writes.add_tags([Tag(tag=text, **owners)]))


def put_item(database, item_id, replace=False, **fields):
    return apply_write(database, writes.put_entities("item", [Item(item_id=item_id, **fields)], replace))


def put_user(database, user_id, replace=False, **fields):
    return apply_write(database, writes.put_entities("user", [User(user_id=user_id, **fields)], replace))


def rate_in_two_groups(database):
    """Enough to train on."""
    pairs = [(user, item) for user in range(12) for item in range(10) if (user + 2 * item) % 3]
    return rate(database, *((f"u{user}", f"i{item}", 5 if user % 2 == item % 2 else 1) for user, item in pairs))


def ask(database, query, *arguments, **options):
    """Run one of the store's queries."""
    with database.read() as connection:
        return query(connection, *arguments, **options)


def state_of(database):
    return ask(database, read_state)


def eventually(probe, seconds=300):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
