"""Filters, exclusions, boosts, caps and paging."""

import math
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tastegraph.errors import InvalidInputError
from tastegraph.serving.loading import open_live
from tastegraph.store import writes
from tastegraph.store.records import Item
from tests.support.shop import ITEMS, catch_up, every_list, ids, list_for
from tests.support.writing import act, apply_write, put_item, tag


@pytest.mark.parametrize(
    ("where", "passes"),
    [
        (["genres:Comedy"], lambda key: key >= 30),
        (["brand:b1|b2"], lambda key: key % 5 in (1, 2)),
        (["-brand:b1|b2"], lambda key: key % 5 not in (1, 2)),
        (["genres:Horror", "brand:b0"], lambda key: key < 30 and key % 5 == 0),
        (["year:1990..1992"], lambda key: 10 <= key % 30 <= 12),
        (["year:..1981|2008.."], lambda key: key % 30 in (0, 1, 28, 29)),
        (["year:1985.0"], lambda key: key % 30 == 5),
        (["stock:1.."], lambda key: key % 3),
        (["tag:cLASSIC"], lambda key: key % 10 == 0),
        (["genres:comedy"], lambda key: key >= 30),
        ([" -genres: COMEDY "], lambda key: key < 30),
        (["brand:b1 | B2"], lambda key: key % 5 in (1, 2)),
        (["year: 1990 .. 1992"], lambda key: 10 <= key % 30 <= 12),
        (["year: 1985.0"], lambda key: key % 30 == 5),
        (["brand:Potts, Inc."], lambda key: False),
        (["genres:Western"], lambda key: False),
    ],
)
def test_filters_keep_exactly_the_matching_items(live, where, passes):
    found = ids(list_for(live, "h-fan0", n=100, where=where, repeats=True))
    assert sorted(found) == sorted(name for key, name in enumerate(ITEMS) if passes(key))


def test_filters_and_exclusions_hold_on_every_list(any_shop):
    act(any_shop, *({"item_id": name, "type": "purchase", "basket_id": "all"} for name in ITEMS))
    lists = every_list(open_live(any_shop), repeats=True, where=["genres:Comedy", "brand:b0"], exclude=["c5", "no"])
    for name, found in lists.items():
        assert sorted(found) == ["c0", "c10", "c15", "c20", "c25"], name


def live_with(store, name, values):
    """Each item's id is its place in `values`."""
    for key, value in enumerate(values):
        put_item(store, str(key), attributes={name: value})
    return open_live(store)


def kept_by(live, rule):
    return "".join(sorted(ids(list_for(live, "u", where=[rule]))))


def test_case_and_spacing_matter_only_where_an_item_has_the_value_as_written(store):
    live = live_with(store, "shelf", ["Sci-Fi", "A", "a", "C++", "1-2", "<10"])
    expected = {"sci fi": "0", "A": "1", "a": "2", "C": "", "12": "", "<10": "5"}
    assert {value: kept_by(live, f"shelf:{value}") for value in expected} == expected


@pytest.mark.parametrize(
    ("where", "advice"),
    [("genre:Sci+Fi", "Write genre:Sci Fi"), ("sale:1", "Write sale:true"), ("genre:Sci*", "no wildcards")],
)
def test_a_value_in_another_notation_is_named_with_its_spelling(store, where, advice):
    put_item(store, "a", attributes={"genre": "Sci Fi", "sale": True})
    put_item(store, "b", attributes={"genre": "C++", "sale": False})
    live = open_live(store)
    with pytest.raises(InvalidInputError, match=advice):
        list_for(live, "u", where=[where])
    assert ids(list_for(live, "u", where=["genre:C++"])) == ["b"]


def test_dates_are_filtered_by_range(store):
    live = live_with(
        store, "added", ["2025-02-28", "2025-03-01", "2025-03-01T18:00:00Z", "2025-03-02T01:00+08:00", None]
    )
    expected = {
        "added:2025-03-01..": "123",
        "-added:2025-03-01..": "04",
        "added:..2025-03-01": "0123",
        "added:2025-03-01": "123",
        "added:2025-03-01T17:30:00Z..2025-03-02": "2",
    }
    assert {rule: kept_by(live, rule) for rule in expected} == expected
    for rule in ("added:2024..2025", "added:2025-13-01..", "added:30d..", "added:01/03/2025"):
        with pytest.raises(InvalidInputError, match="added:2025-03-01"):
            kept_by(live, rule)


def test_a_range_counted_back_from_now_moves_with_the_clock(store, monkeypatch):
    now = datetime.now(UTC)
    live = live_with(store, "added", [(now - timedelta(days)).isoformat() for days in (31, 29, 1, -1)])
    assert (kept_by(live, "added:-30d.."), kept_by(live, "added:-1w..now")) == ("123", "2")
    monkeypatch.setattr(time, "time", lambda: (now + timedelta(2)).timestamp())
    assert (kept_by(live, "added:-30d.."), kept_by(live, "added:-1w..now")) == ("23", "23")


def test_any_text_can_be_filtered_on(store):
    values = ["a|b", "a", "x:y", "1..2", "so..so", "back\\slash", "007", "7", "é\n"]
    for key, value in enumerate(values):
        put_item(store, str(key), attributes={"-odd:name": value, "sold": key == 0})
    live = open_live(store)
    spelt = [r"a\|b", "a", "x:y", r"1\.\.2", "so..so", r"back\\slash", "007", "7", "é\n"]
    for key, text in enumerate(spelt):
        assert ids(list_for(live, "u", where=[rf"\-odd\:name:{text}"])) == [str(key)]
    assert ids(list_for(live, "u", where=["sold:true"])) == ["0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": ["genres"]}, "where: .* name:value"),
        ({"where": ["genres:|"]}, "not a filter"),
        ({"where": ["genres:a\\"]}, "not a filter"),
        ({"where": ["genre:Comedy"]}, "Did you mean 'genres'"),
        ({"where": ["year:2000..1990"]}, "lower number or date first"),
        ({"where": ["year:" + "1..2|" * 11]}, "at most 10 ranges"),
        ({"where": ["year:<1990"]}, r"Write the range year:\.\.1990"),
        ({"where": ["-year:>=1990"]}, r"Write the range year:1990\.\."),
        ({"where": ["year:1990-1999"]}, r"year:10\.\.20"),
        ({"where": ["year:1990...1999"]}, "no number, date or range"),
        ({"where": ["year:2025-03-01.."]}, "which is of dates"),
        ({"where": ["brand:1..3"]}, "plain numbers"),
        ({"where": ["genres:Comedy,year:1990.."]}, "second filter"),
        ({"where": ["genres:Comedy, Horror"]}, r"genres:Comedy\|Horror"),
        ({"where": ["genres:'Comedy'"]}, "Write genres:Comedy"),
        ({"where": ["genres:!Comedy"]}, "Write -genres:Comedy"),
        ({"where": ["genres :Comedy"]}, "Did you mean 'genres'"),
        ({"boost": ["genres:Comedy^2,brand:b1^3"]}, "boost: .*second filter"),
        ({"exclude": ["h1,h2"]}, "exclude: .*value of its own"),
        ({"boost": ["genres:Comedy"]}, "boost: .*factor"),
        ({"boost": ["genres:Comedy^0"]}, "boost: .*factor"),
        ({"boost": ["genres:Comedy^nan"]}, "boost: .*factor"),
        ({"cap": ["brand:0"]}, "cap: .*name:count"),
        ({"cap": ["colour:1"]}, "cap: no item has had"),
        ({"cursor": "é"}, "cursor"),
        ({"cursor": "AAAAAAAAAAA"}, "cursor"),
    ],
)
def test_a_bad_rule_is_named_with_its_fix(live, options, message):
    with pytest.raises(InvalidInputError, match=message):
        list_for(live, "h-fan0", **options)


def test_an_attribute_that_no_item_has_any_longer_is_not_a_slip(shop):
    live = open_live(shop)
    put_item(shop, "h0", attributes={"sale": "yes"})
    put_item(shop, "h0", attributes={"sale": None})
    assert ids(list_for(catch_up(live, shop), "nobody", where=["sale:yes"])) == []


def test_a_narrow_filter_finds_all_five_obscure_items_of_ten_thousand(shop):
    live = open_live(shop)
    obscure = [Item(item_id=f"o{key}", attributes={"shelf": f"s{key % 2000}"}) for key in range(10_000)]
    apply_write(shop, writes.put_entities("item", obscure))
    found = ids(list_for(catch_up(live, shop), "h-fan0", where=["shelf:s7"]))
    assert sorted(found) == ["o2007", "o4007", "o6007", "o7", "o8007"]


def test_a_remembered_filter_follows_each_change_to_an_item(shop):
    live = open_live(shop)

    def passing(*where):
        return set(ids(list_for(catch_up(live, shop), "nobody", n=100, where=where)))

    assert "h1" in passing("stock:1..") & passing("genres:Horror") - passing("tag:new")
    put_item(shop, "h1", attributes={"stock": 0})
    assert "h1" in passing("genres:Horror") - passing("stock:1..")
    put_item(shop, "h1", attributes={"genres": ["Comedy", "War"]})
    tag(shop, "New", item_id="h1", user_id="c-fan0")
    assert "h1" in passing("genres:Comedy", "genres:War") & passing("tag:new") - passing("genres:Horror")


def test_a_boost_adds_the_log_of_its_factor_and_can_lift_any_item(live):
    plain = {entry["item_id"]: entry["score"] for entry in list_for(live, "h-fan0", n=100)["items"]}
    boosted = list_for(live, "h-fan0", n=3, boost=["genres:Comedy^1000000", "-genres:Horror^1000"])["items"]
    assert [entry["item_id"][0] for entry in boosted] == ["c"] * 3
    for entry in boosted:
        assert entry["score"] == pytest.approx(plain[entry["item_id"]] + math.log(1e9), abs=1e-3)


@pytest.mark.parametrize(("cap", "length"), [(["brand:1"], 5), (["brand:2"], 8), (["genres:3", "brand:2"], 6)])
def test_a_cap_takes_the_best_items_that_fit(live, cap, length):
    limits = dict(rule.split(":") for rule in cap)
    expected, used = [], Counter()
    for name in ids(list_for(live, "h-fan0", n=100)):
        values = {"brand": f"b{ITEMS.index(name) % 5}", "genres": name[0]}
        if all(used[values[attribute]] < int(most) for attribute, most in limits.items()):
            expected.append(name)
            used.update(values.values())
    assert len(expected[:8]) == length
    assert ids(list_for(live, "h-fan0", n=8, cap=cap)) == expected[:8]


def test_a_cap_reaches_past_a_long_run_of_one_value(live):
    assert [name[0] for name in ids(list_for(live, "h-fan0", n=2, cap=["genres:1"]))] == ["h", "c"]


@pytest.mark.parametrize("cap", [[], ["brand:1"]])
def test_pages_neither_repeat_nor_skip_while_views_are_posted(any_shop, cap):
    live = open_live(any_shop)
    everything = ids(list_for(live, "h-fan0", n=100))
    served, cursor = [], None
    for _ in everything:
        answer = list_for(catch_up(live, any_shop), "h-fan0", n=7, cursor=cursor, cap=cap)
        served += ids(answer)
        if not (cursor := answer["next_cursor"]):
            break
        act(any_shop, {"user_id": "h-fan0", "item_id": served[-1], "type": "view"})
    assert cursor is None
    assert sorted(served) == sorted(everything)
