"""Pages of placements: pins, dates, conditions, fills, previews and why-not."""

import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tastegraph.serving.loading import open_live
from tastegraph.serving.page import PageRequest, fill_rows
from tastegraph.serving.placements import Placement, Spot, check_placement
from tastegraph.serving.preview import preview, why_not_placed
from tastegraph.serving.rules import as_time
from tastegraph.serving.visitor import Visitor, profile_of
from tastegraph.store import writes
from tests.serving.conftest import sqlite_store
from tests.support.shop import GENRES, ITEMS, catch_up
from tests.support.writing import act, apply_write, put_item

NOW = as_time("2027-02-10")
HIDDEN, DELETED = {"h0", "h7", "c2"}, "c1"
LISTS = ["recommendations", "similar", "together", "popular", "trending"]
# Each filter, with the same test in plain Python.
FILTERS = {
    "stock:1..": lambda item: item["stock"] >= 1,
    "genres:Horror": lambda item: item["genres"] == "Horror",
    "-brand:b1|b2": lambda item: item["brand"] not in ("b1", "b2"),
    "year:..2000": lambda item: item["year"] <= 2000,
}
ATTRIBUTES = {
    name: {"genres": GENRES[name[0]], "brand": f"b{key % 5}", "year": 1980 + key % 30, "stock": key % 3}
    for key, name in enumerate(ITEMS)
}


def spot_of(name="home", **placement):
    return Spot(name, 1, Placement(**placement))


def page_of(*spots, **context):
    return PageRequest(placements=[spot.name for spot in spots], **context)


def rows(live, *spots, now=NOW, **context):
    return [
        [entry["item_id"] for entry in row.items] for row in fill_rows(live, spots, page_of(*spots, **context), now)
    ]


@pytest.fixture(scope="module")
def worn(trained, tmp_path_factory):
    """The shop, with some items hidden, deleted and ignored."""
    folder = tmp_path_factory.mktemp("worn")
    with closing(sqlite3.connect(trained.engine.url.database)) as source:
        source.execute("VACUUM INTO ?", [str(folder / "store.db")])
    with closing(sqlite_store(folder)) as database:
        live = open_live(database)
        for name in HIDDEN:
            put_item(database, name, hidden=True)
        apply_write(database, writes.delete_item(DELETED))
        act(database, {"user_id": "h-fan0", "item_id": "h5", "type": "impression", "count": 9})
        return catch_up(live, database)


items, filters = st.sampled_from([*ITEMS[:9], *ITEMS[30:39], "absent"]), st.sampled_from(list(FILTERS))
actions = st.one_of(
    st.fixed_dictionaries({"pin": items}, optional={"place": st.integers(1, 6)}),
    st.fixed_dictionaries({"where": filters}),
    st.fixed_dictionaries({"boost": filters.map("{}^50".format)}),
    st.just({"cap": "brand:2"}),
)
conditions = st.sampled_from([{}, {}, {"when": "club:h"}, {"until": "2027-02-09"}, {"from": "2027-02-10"}])
options = st.fixed_dictionaries(
    {"n": st.integers(1, 12)},
    optional={
        "where": st.lists(filters, max_size=1),
        "exclude": st.lists(items, max_size=2),
        "group": st.just("year"),
        "repeats": st.sampled_from([True, "only"]),
        "because": st.just(True),
    },
)
placements = st.fixed_dictionaries(
    {
        "list": st.sampled_from([*LISTS, "none"]),
        "options": options,
        "rules": st.lists(st.builds(dict.__or__, actions, conditions), max_size=6),
        "fill": st.sampled_from([None, *LISTS]),
    }
)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(
    definitions=st.lists(placements, min_size=1, max_size=4),
    user=st.sampled_from(["h-fan0", "c-fan3", None]),
    basket=st.lists(items, max_size=2),
    where=st.lists(filters, max_size=1),
    exclude=st.lists(items, max_size=2),
)
def test_no_mix_of_rules_lists_a_hidden_filtered_or_repeated_item(worn, definitions, user, basket, where, exclude):
    spots = [spot_of(f"row{number}", **definition) for number, definition in enumerate(definitions)]
    page = rows(worn, *spots, user_id=user, item_ids=basket, where=where, exclude=exclude)
    history = worn.profile(worn.users.key_of(user or "")).history
    seen = {worn.catalogue.names.ids[key] for key in history.item}
    everything = [name for row in page for name in row]
    assert len(everything) == len(set(everything))
    for definition, row in zip(definitions, page, strict=True):
        own, club = definition["options"], (user or "-")[0]
        rules = [rule for rule in definition["rules"] if "until" not in rule and ("when" not in rule or club == "h")]
        tests = [*where, *own.get("where", []), *(rule["where"] for rule in rules if "where" in rule)]
        barred = {*HIDDEN, DELETED, *exclude, *own.get("exclude", []), *basket, *(() if "repeats" in own else seen)}
        allowed = {name for name in ITEMS if all(FILTERS[text](ATTRIBUTES[name]) for text in tests)} - barred
        assert set(row) <= allowed and len(row) <= own["n"]
        is_capped = any("cap" in rule for rule in rules)
        if is_capped and not any("pin" in rule for rule in rules):
            assert max(Counter(ATTRIBUTES[name]["brand"] for name in row).values(), default=0) <= 2
        if "group" in own:
            years = [name[1:] for name in row]
            taken = {name[1:] for name in {*basket, *(() if "repeats" in own else seen)} - {DELETED}}
            assert len(years) == len(set(years)) and taken.isdisjoint(years)
        elif (
            definition["fill"] == "popular" and definition["list"] != "none" and not is_capped and "repeats" not in own
        ):
            assert len(row) == own["n"] or allowed <= set(everything)


def test_a_pin_holds_between_its_dates_for_the_users_that_it_names(live):
    rule = {"pin": "c29", "place": 2, "from": "2027-02-01", "until": "2027-02-15", "when": "club:h"}
    spot = spot_of(rules=[rule], options={"n": 3, "repeats": True})
    days = {"2027-01-31T23:59": False, "2027-02-01": True, "2027-02-15T23:59": True, "2027-02-16": False}
    assert {day: rows(live, spot, now=as_time(day), user_id="h-fan0")[0][1] == "c29" for day in days} == days
    assert "c29" not in rows(live, spot, user_id="c-fan0")[0] + rows(live, spot)[0]


def test_a_pin_drops_out_when_it_cannot_be_listed_and_the_row_stays_full(any_shop):
    pins = ["h28", "h29", "c28"]
    spot = spot_of(options={"n": 4, "where": ["stock:1.."]}, rules=[{"pin": name} for name in pins])
    live = open_live(any_shop)
    assert rows(live, spot)[0][:3] == pins
    put_item(any_shop, "h28", hidden=True)
    put_item(any_shop, "h29", attributes={"stock": 0})
    apply_write(any_shop, writes.delete_item("c28"))
    assert rows(catch_up(live, any_shop), spot) == rows(live, spot_of(options=spot.placement.options))


def test_a_lower_row_keeps_its_pin(live):
    (best, *_), popular = rows(live, spot_of(list="popular"))[0], spot_of("top", list="popular")
    upper, lower = rows(live, popular, spot_of(rules=[{"pin": best}]))
    assert best == lower[0] and best not in upper


def test_a_stored_rule_is_served_and_saved_again_though_its_value_has_gone(shop):
    put_item(shop, "h1", attributes={"cut": "Shorts"})
    live, spot = open_live(shop), spot_of(rules=[{"where": "-cut:Shirts"}], options={"boost": ["cut:Shirts^2"]})
    assert len(rows(live, spot)[0]) == 10
    check_placement(live, spot.placement, stored=spot)


def test_the_preview_and_why_not_name_the_rules(worn):
    rules = [{"pin": "c28"}, {"pin": "h0"}, {"pin": "c4", "until": "2027-01-01"}, {"where": "stock:1.."}]
    spot = spot_of(list="together", fill="popular", options={"n": 3}, rules=[*rules, {"boost": "brand:b4^99"}])
    page = page_of(spot)
    shown = preview(worn, spot, page, NOW)
    assert [notes for _, notes in shown.items[:2]] == [
        ["Pinned by rule 1"],
        ["From the fill: popular", "Rule 5 boosts it: brand:b4^99"],
    ]
    assert [fate.split()[0] for fate in shown.rules] == ["Pinned", "Passed", "Off:", "Applies.", "Applies."]
    expected = {"c28": ("listed", "rule 1"), "h0": ("hidden", "hidden"), "h3": ("filtered", "Rule 4")}
    for item, (verdict, words) in expected.items():
        found = why_not_placed(worn, spot, page, item, NOW)
        assert found["verdict"] == verdict and words in found["detail"]
    pinned_once = spot_of(options={"n": 1}, rules=[{"pin": "c29", "until": "2027-01-01"}])
    assert "outside its dates" in why_not_placed(worn, pinned_once, page, "c29", NOW)["detail"]


@pytest.mark.parametrize("item", ["h1", "c9"])
def test_a_pages_item_joins_the_history_as_an_unsent_event_does(live, item):
    as_item, as_event = (
        profile_of(live, "h-fan0", Visitor(**given)).history
        for given in ({"item_ids": [item]}, {"events": [{"item_id": item}]})
    )
    for one, other in zip(as_item, as_event, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-6)
