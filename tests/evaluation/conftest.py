from contextlib import closing

import pytest

from tastegraph.evaluation.stored import read_stored
from tastegraph.files.sample import generate_sample, store_sample
from tastegraph.settings import Settings
from tastegraph.store.opening import open_database


@pytest.fixture(scope="package")
def bookshop(tmp_path_factory):
    """The URL of a store with ratings, events, times, attributes and tags."""
    url = f"sqlite:///{tmp_path_factory.mktemp('bookshop')}/store.db"
    with closing(open_database(Settings(database_url=url))) as database:
        store_sample(database, generate_sample(users=120, items=72, seed=0))
    return url


@pytest.fixture(scope="package")
def stored(bookshop):
    with closing(open_database(Settings(database_url=bookshop))) as database:
        return read_stored(database)
