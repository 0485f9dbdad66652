import pytest

from tastegraph.errors import ConflictError, InvalidInputError, NotFoundError
from tastegraph.store import writes
from tastegraph.store.browsing import count_rows, get_entity, list_entities, user_events, user_ratings, user_tags
from tastegraph.store.entities import read_kinds
from tastegraph.store.records import MAX_BATCH, MAX_TRAITS, Event, Item, Tag
from tastegraph.store.writes import apply_writes
from tests.support.writing import act, apply_write, ask, put_item, rate, ratings, state_of, tag


def ratings_of(database, user_id="u"):
    return {row["item_id"]: row["rating"] for row in ask(database, user_ratings, user_id).rows}


def counts_of(database):
    return sorted(row["count"] for row in ask(database, user_events, "u").rows)


def test_the_latest_rating_wins_in_one_batch_or_two(database):
    rate(database, ("u", "one batch", 1), ("u", "one batch", 5), ("u", "two", 1), ("u", "late", 0, 2000))
    rate(database, ("u", "two", 5), ("u", "late", 4, 1000))
    assert ratings_of(database) == {"one batch": 5, "two": 5, "late": 0}


def test_a_batch_with_one_bad_row_stores_nothing(database):
    with pytest.raises(InvalidInputError, match="row 1, rating: 50 is outside the rating scale, 0 to 5"):
        rate(database, ("u", "a", 3), ("u", "b", 50))
    assert set(ask(database, count_rows).values()) == {0}


def test_awkward_ids_stay_distinct(database):
    ids = [
        "a/b",
        "a%2Fb",
        "a b",
        "a ",
        "a",
        "A",
        "é",
        "e\u0301",
        "007",
        "7",
        "NA",
        "null",
        "1" * 20,
        "😀" * 256,
        "';--",
    ]
    rate(database, *(("u", name, place / 4) for place, name in enumerate(ids)))
    act(database, {"event_id": "😀" * 256, "type": "😀" * 256})
    assert ratings_of(database) == {name: place / 4 for place, name in enumerate(ids)}


def test_the_largest_batch_fits_the_databases_limits(database):
    rate(database, *((f"u{n}", f"i{n}", 3) for n in range(MAX_BATCH)))
    assert ask(database, count_rows)["ratings"] == MAX_BATCH


def test_writes_share_a_commit_but_fail_alone(database):
    reused = writes.add_events([Event(user_id="ghost", item_id=name, event_id="e") for name in "xy"])
    group = [ratings(("u", "a", 1)), ratings(("u", "b", 2), ("u", "c", 9)), reused, ratings(("u", "a", 4))]
    first, off_scale, conflict, last = apply_writes(database, group)
    assert first == last == state_of(database).revision == 1
    assert "row 1" in str(off_scale)
    assert isinstance(conflict, ConflictError)
    assert ratings_of(database) == {"a": 4}
    assert ask(database, count_rows) == {"users": 1, "items": 1, "ratings": 1, "events": 0, "tags": 0}
    assert state_of(database).feedback_written == 2


def test_a_retried_event_is_stored_once(database):
    for _ in range(2):
        act(database, {"event_id": "e1"}, {"event_id": "e1"}, {"type": "view", "timestamp": 1000, "count": 2})
    retry = writes.add_events([Event(user_id="u", item_id="i", type="view", timestamp=2000, count=3)])
    apply_writes(database, [retry, retry])
    assert counts_of(database) == [1, 2, 3]


def test_events_with_one_identity_in_one_request_add_up(database):
    act(database, {"type": "view"}, {"type": "view"}, {"type": "cart"})
    assert counts_of(database) == [1, 2]


def test_an_event_id_cannot_be_reused_for_another_event(database):
    act(database, {"event_id": "e", "timestamp": 1000})
    for other in ({"item_id": "other"}, {"type": "view"}, {"timestamp": 2000}, {"count": 2}):
        with pytest.raises(ConflictError, match="belongs to another event"):
            act(database, {"event_id": "e"} | other)


def test_a_write_changes_only_what_it_names_unless_it_replaces(database):
    put_item(database, "i", title="Lamp", attributes={"stock": 5, "colour": ["red", "blue"], "sale": 1}, tags=["new"])
    tag(database, "bright", user_id="u", item_id="i")
    put_item(database, "i", hidden=True, attributes={"stock": 0, "sale": None})
    item = ask(database, get_entity, "item", "i")
    assert (item.title, item.hidden, item.attributes) == ("Lamp", True, {"stock": 0, "colour": ["red", "blue"]})
    assert (item.own_tags, item.tags) == (["new"], {"new": 1, "bright": 1})

    put_item(database, "i", replace=True, attributes={"stock": False})
    item = ask(database, get_entity, "item", "i")
    assert (item.title, item.hidden, item.tags) == (None, False, {"bright": 1})
    assert repr(item.attributes) == "{'stock': False}"


def test_a_patch_does_not_create(database):
    with pytest.raises(NotFoundError, match="no item 'i'"):
        apply_write(database, writes.put_entities("item", [Item(item_id="i")], must_exist=True))


def test_an_attribute_keeps_to_its_kind(database):
    put_item(database, "a", attributes={"year": 1999, "size": "10"})
    put_item(database, "b", attributes={"year": "2001", "size": "XL"})
    assert ask(database, read_kinds)["item"] == {"year": "number", "size": "category"}
    assert ask(database, get_entity, "item", "b").attributes["year"] == 2001
    with pytest.raises(InvalidInputError, match="'c', attribute 'year': 'soon' is not a number"):
        put_item(database, "c", attributes={"year": "soon"})
    with pytest.raises(InvalidInputError, match="'title' is a field of its own"):
        put_item(database, "c", attributes={"title": "Lamp"})


def test_the_limit_on_traits_counts_earlier_writes(database):
    put_item(database, "i", attributes={"words": [f"w{n}" for n in range(MAX_TRAITS - 1)]})
    tag(database, "last", item_id="i")
    with pytest.raises(InvalidInputError, match="10,001 attribute values and tags"):
        tag(database, "too many", user_id="u", item_id="i")
    with pytest.raises(InvalidInputError, match="10,001"):
        put_item(database, "i", attributes={"more": 1})


def test_withdrawing_removes_only_what_is_named(database):
    rate(database, ("u", "i", 1), ("u", "j", 2))
    act(database, {"event_id": "e"}, {"type": "view", "count": 2}, {"type": "cart", "count": 3})
    tag(database, "cosy", user_id="u")
    tag(database, "cosy", user_id="u", item_id="i")
    withdrawals = [
        writes.withdraw_rating("u", "i"),
        writes.withdraw_events("u", event_id="e"),
        writes.withdraw_events("u", item_id="i", type="view"),
        writes.withdraw_tag(Tag(tag="cosy", user_id="u", item_id="i")),
    ]
    apply_writes(database, withdrawals)
    assert (ratings_of(database), counts_of(database)) == ({"j": 2}, [3])
    assert ask(database, user_tags, "u").rows == [{"user_id": "u", "item_id": None, "tag": "cosy"}]
    assert [type(outcome) for outcome in apply_writes(database, withdrawals)] == [NotFoundError] * 4


def test_pages_neither_repeat_nor_skip_while_rows_come_and_go(database):
    act(database, *({"item_id": f"i{n % 3}", "event_id": f"e{n}"} for n in range(7)))
    served, cursor = [], None
    for _ in range(4):
        page = ask(database, user_events, "u", cursor, limit=2)
        served += [row["event_id"] for row in page.rows]
        apply_write(database, writes.withdraw_events("u", event_id=served[-1]))
        cursor = page.next_cursor
    assert (sorted(served), cursor) == ([f"e{n}" for n in range(7)], None)


def test_a_cursor_from_elsewhere_is_refused(database):
    for cursor in ("é", "bm9uc2Vuc2U=", "WyJhIl0=", "WzEsMl0=", "Wzk5OTk5OTk5OTk5XQ=="):
        with pytest.raises(InvalidInputError, match="cursor"):
            ask(database, list_entities, "item", cursor)


def test_search_takes_its_text_literally_in_any_case(database):
    for item_id in ("100% Wool", "1000 Wools", "Été"):
        put_item(database, item_id)
    for text, found in (("0% wOOl", ["100% Wool"]), ("été", ["Été"]), ("_", [])):
        assert [item.id for item in ask(database, list_entities, "item", search=text).rows] == found
