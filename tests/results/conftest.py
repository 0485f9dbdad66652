import pytest

from tastegraph.results.earnings import Period, earnings
from tastegraph.store.placements import save_placements
from tastegraph.store.results.ledger import count_waiting
from tastegraph.store.results.list_ids import make_list_id
from tastegraph.store.signing import keyed_hash
from tastegraph.store.times import DAY, from_stored, now
from tests.support.stores import BACKENDS, empty_store, opened
from tests.support.writing import act, ask, state_of


class Spot:
    """A placement, user and items with names of their own, so that tests can share a store."""

    def __init__(self, database, name):
        self.database, self.name, self.user = database, name, f"{name}-user"
        self.secret, self.today = state_of(database).secret, now() // DAY * DAY
        save_placements(database, {name: {"list": "popular"}})

    def time(self, day):
        """`day` counts from last midnight."""
        return self.today + round(day * DAY)

    def list_id(self, day=-20, user=None, group=None, items="abc"):
        person = keyed_hash(self.secret, user or self.user)
        return make_list_id(self.secret, self.name, 1, None, self.time(day), person, group, list(items))

    def event(self, kind, item, day, **more):
        return {"user_id": self.user, "item_id": item, "type": kind, "timestamp": from_stored(self.time(day))} | more

    def send(self, *events):
        act(self.database, *events)
        count_waiting(self.database)

    def earned(self):
        count_waiting(self.database)
        return ask(self.database, earnings, Period(from_stored(0).date()), self.name)[0]

    def sales(self):
        earned = self.earned()
        return earned["clicks"], earned["purchases"], earned["revenue"]


@pytest.fixture(scope="module", params=BACKENDS)
def store(request, tmp_path_factory):
    with empty_store(request.param, tmp_path_factory.mktemp("store")) as url, opened(url) as database:
        yield database


@pytest.fixture
def new_spot(store):
    return lambda: Spot(store, f"spot-{now()}")


@pytest.fixture
def spot(new_spot):
    return new_spot()
