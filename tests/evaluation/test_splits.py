from collections import Counter
from typing import get_args

import numpy as np
import pytest

from tastegraph.evaluation import measuring
from tastegraph.evaluation.methods import entries_for, fit
from tastegraph.evaluation.options import Listing, Split, Splitting
from tastegraph.evaluation.splits import make_folds
from tastegraph.evaluation.stored import read_stored
from tastegraph.files.sample import store_sample
from tastegraph.model.data import TAG
from tests.support.writing import put_item, rate


def pairs(histories):
    return set(zip(histories.users.tolist(), histories.cells.item.tolist(), strict=True))


def tags_in(traits):
    rows = (traits.row(key) for key in range(len(traits.indptr) - 1))
    return {value for row in rows for attribute, value in row if attribute == TAG}


def only_fold(stored, split, **options):
    (fold,) = make_folds(stored, Splitting(split, **options))
    return fold


@pytest.fixture
def tagged(database):
    """Each rating has an event and a tag of its own, which names its pair."""
    rated = [(u, i) for u in range(1, 11) for i in range(1, 11) if (u + i) % 3]
    rows = [{"user_id": f"{u}", "item_id": f"{i}", "timestamp": 1e9 + u * i * 60} for u, i in rated]
    sample = {
        "ratings": [row | {"rating": 4} for row in rows],
        "events": rows,
        "tags": [
            *({"user_id": f"{u}", "item_id": f"{i}", "tag": f"by {u} on {i}"} for u, i in rated),
            *({"user_id": f"{n}", "tag": f"own {n}"} for n in range(1, 11)),
            *({"item_id": f"{n}", "tag": f"own {n}"} for n in range(1, 11)),
        ],
    }
    store_sample(database, sample)
    return read_stored(database)


def test_no_held_out_row_reaches_training_tags_included(tagged, monkeypatch):
    trained_on = []
    monkeypatch.setattr(measuring, "fit", lambda candidate, data, _: trained_on.append(data) or fit(candidate, data))
    tag_of = {(user, item): text for user, item, text in zip(*tagged.tags, strict=True)}
    own = {f"own {n}" for n in range(1, 11)}
    for split in set(get_args(Split)) - {"replay"}:
        trained_on.clear()
        measuring.measure(tagged, entries_for(["popularity"], {}), Splitting(split), Listing())
        for fold, data in zip(make_folds(tagged, Splitting(split)), trained_on, strict=True):
            held, kept = pairs(fold.test), pairs(data.histories)
            assert held and kept == pairs(tagged.data.histories) - held
            assert tags_in(data.user_traits) == tags_in(data.item_traits) == {tag_of[pair] for pair in kept} | own


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("split", ["time", "new-users", "new-items"])
def test_a_tag_with_no_feedback_beside_it_cannot_leak_the_future(tagged, database, split):
    unrated = [(u, i) for u in range(1, 11) for i in range(1, 11) if not (u + i) % 3]
    store_sample(database, {"tags": [{"user_id": f"{u}", "item_id": f"{i}", "tag": "stray"} for u, i in unrated]})
    fold = only_fold(read_stored(database), split)
    traits, held = fold.train.user_traits, fold.test.users
    if split == "new-items":
        traits, held = fold.train.item_traits, fold.test.cells.item
    assert not any((TAG, "stray") in traits.row(key) for key in held)
    assert ("stray" in tags_in(traits)) == (split != "time")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_hidden_item_is_in_no_list(tagged, database):
    put_item(database, "3", hidden=True)
    assert read_stored(database).catalogue.sum() == tagged.catalogue.sum() - 1 == 9


def test_k_folds_test_every_cell_once_a_repeat_and_hide_its_time(stored):
    folds = list(make_folds(stored, Splitting("k-fold", folds=3, repeats=2)))
    assert Counter(pair for fold in folds for pair in pairs(fold.test)) == dict.fromkeys(
        pairs(stored.data.histories), 2
    )
    assert pairs(folds[0].test) != pairs(folds[3].test)
    assert np.isnan(folds[0].times).all()


def test_the_seed_decides_the_split(stored):
    first, again, other = (pairs(only_fold(stored, "random", seed=seed).test) for seed in (1, 1, 2))
    assert first == again != other


def test_latest_holds_out_the_end_of_each_history(stored):
    fold = only_fold(stored, "latest", test_share=0.25)
    for user in np.unique(stored.data.histories.users):
        kept, held = fold.train.histories.row(user).time, fold.test.row(user).time
        assert kept.max() <= held.min()
        assert len(held) == pytest.approx((len(kept) + len(held)) / 4, abs=0.5)


def test_the_cut_in_time_is_one_moment_for_everyone(stored):
    fold = only_fold(stored, "time")
    assert fold.train.histories.cells.time.max() < fold.test.cells.time.min()
    assert len(fold.times) == pytest.approx(0.2 * len(stored.data.histories.users), rel=0.05)


def test_new_users_keep_their_attributes_and_nothing_else(stored):
    fold = only_fold(stored, "new-users")
    assert not set(fold.test.users) & set(fold.train.histories.users)
    assert all(fold.train.user_traits.row(user) for user in fold.test.users)


def test_new_items_are_ranked_among_themselves(stored):
    fold = only_fold(stored, "new-items")
    assert not set(fold.test.cells.item) & set(fold.train.histories.cells.item)
    assert set(np.flatnonzero(fold.eligible)) == set(fold.test.cells.item)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_papers_filter_counts_before_it_drops(database):
    """User C and item c go. B and b stay, though they are left with one rating each."""
    rate(database, *((user, item, 3) for user, item in ["Aa", "Ab", "Ba", "Bc", "Cb"]))
    whole = read_stored(database)
    busiest = whole.busiest(2)
    assert (whole.describe(), busiest.describe()) == ("3 users, 3 items, 5 ratings", "2 users, 2 items, 3 ratings")
