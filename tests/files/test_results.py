"""Exports of what the model says, on the generated sample."""

import json
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import pytest

from tastegraph.files.sample import GENRES, generate_sample, store_sample
from tastegraph.jobs.running import train_now
from tastegraph.serving.loading import open_live
from tastegraph.settings import Settings
from tastegraph.store import writes
from tastegraph.store.opening import open_database
from tests.support.writing import apply_write

USERS = 120


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """With one user erased and one item deleted since training."""
    folder = tmp_path_factory.mktemp("trained")
    with closing(open_database(Settings(database_url=f"sqlite:///{folder}/store.db"))) as database:
        store_sample(database, generate_sample(users=USERS, items=144))
        train_now(database)
        apply_write(database, writes.erase_user("u2"))
        apply_write(database, writes.delete_item("b2"))
        yield database


@pytest.fixture
def shop(trained, open_store):
    return open_store(trained.settings.database_url)


def genre_number(name):
    return (int(name[1:]) - 1) % len(GENRES)


def test_the_sample_depends_on_its_seed_alone():
    first, again, other = (generate_sample(30, 30, seed, datetime(2024, 1, 1, tzinfo=UTC)) for seed in (1, 1, 2))
    assert first == again != other


def test_everyone_gets_a_list_and_it_follows_their_favourite_genre(shop):
    rows = shop.rows("recommendations", "-n", 3)
    assert Counter(row["rank"] for row in rows) == dict.fromkeys((1, 2, 3), USERS - 1)
    assert sum(genre_number(row["user_id"]) == genre_number(row["item_id"]) for row in rows) > len(rows) / 2


def test_a_list_is_the_one_that_is_served_with_every_option(shop):
    options = "-n 4 --where price:..20 --exclude b1 --boost mood:dark^2 --cap genres:2 --repeats --horizon next"
    options = [*options.split(), "--predict", "--explain"]
    served = json.loads(shop.run("recommend", "u1", "--json", *options).out)["items"]
    expected = [{"user_id": "u1", "rank": rank, **entry} for rank, entry in enumerate(served, 1)]
    assert len(expected) == 4 and shop.rows("recommendations", "--user", "u1", *options) == expected
    shop.run("export", "recommendations", "lists.csv", "--user", "u1", *options)
    assert [json.loads(cell) for cell in pl.read_csv("lists.csv")["reasons"]] == [row["reasons"] for row in expected]


@pytest.mark.parametrize("content", ["u3\nstranger\nu3\n", "email,User ID\na@example.org,u3\nb@example.org,stranger\n"])
def test_users_can_be_chosen_by_a_file(shop, content):
    outcome = shop.run("export", "recommendations", "lists.parquet", "-n", 1, "--users", shop.file(content))
    assert "1 of these users are not in the store" in outcome.err
    listed = pl.read_parquet("lists.parquet").select("user_id", "source").rows()
    assert listed == [("u3", "history"), ("stranger", "popularity")]


def test_filled_cells_come_in_the_models_order_without_deleted_ids(shop, trained):
    live = open_live(trained)
    neighbourhood = live.model.neighbourhood
    expected = [
        (place, live.users.id_of(user), live.catalogue.names.id_of(item), pytest.approx(rating, nan_ok=True))
        for place, user in enumerate(neighbourhood.order, 1)
        for item, rating in zip(*neighbourhood.filled.row(user), strict=True)
    ]
    shop.run("export", "filled", "filled.parquet")
    rows = pl.read_parquet("filled.parquet").drop("support").with_columns(pl.col("rating").fill_null(float("nan")))
    assert 0 < rows.height < len(expected)
    assert rows.rows() == [row for row in expected if None not in row[:3]]


def test_neighbours_are_ranked_share_a_taste_and_leave_out_deleted_ids(shop):
    rows = pl.DataFrame(shop.rows("neighbours"))
    assert not {"u2", "b2"} & {*rows["id"], *rows["neighbour_id"]}
    assert rows.select((pl.col("similarity").diff().over("id") <= 0).all()).item()
    for kind in ("user", "item"):
        best = rows.filter(kind=kind, rank=1).select("id", "neighbour_id").rows()
        assert sum(genre_number(one) == genre_number(other) for one, other in best) > len(best) / 2


def test_a_store_with_no_model_says_to_train(store):
    assert "tastegraph train" in store.run("export", "filled", "filled.csv", check=False).err
