"""The demo's placements, and some weeks of generated visitors to them.

The visitors get real pages from the trained model and click what suits their taste. Nothing favours an arm of the test.
"""

import random
from collections.abc import Sequence
from typing import Any

from sqlalchemy import update

from tastegraph.files.sample import GENRES, MOODS, Sample, store_sample
from tastegraph.files.table import Record
from tastegraph.serving.ab_tests import AbTestPlan, checked_arms
from tastegraph.serving.loading import open_live
from tastegraph.serving.page import PageRequest, answer_page
from tastegraph.serving.placements import Placement, read_spots
from tastegraph.store.database import Database
from tastegraph.store.placements import save_placements
from tastegraph.store.results.ab_tests import start_test
from tastegraph.store.results.ledger import count_waiting
from tastegraph.store.results.showings import Showings, save_showings
from tastegraph.store.results.tables import ab_tests
from tastegraph.store.times import DAY, HOUR, MICROSECONDS, from_stored, now

_SHOWN = {"n": 6, "where": ["stock:1.."], "fields": ["price", "image", "genres", "format"]}
PLACEMENTS: dict[str, dict[str, Any]] = {
    "home": {"list": "recommendations", "options": _SHOWN, "fill": "popular", "public": True},
    "product": {"list": "similar", "options": _SHOWN, "fill": "popular", "public": True},
    "basket": {"list": "together", "options": _SHOWN | {"n": 4}, "fill": "recommendations", "public": True},
}
TEST_NAME = "similar-or-together"
TEST = AbTestPlan.model_validate({"placement": "product", "arms": {"together": {"list": "together"}, "similar": {}}})
VISITORS = 1200
TRAFFIC_DAYS = 28
TEST_DAYS = 21
STEP = 20 * MICROSECONDS


def add_covers(sample: Sample) -> None:
    """The demo's storefront draws them."""
    for book in sample["items"]:
        book["image"] = f"/shop/covers/{book['item_id']}.svg"


def add_traffic(database: Database, sample: Sample, visitors: int = VISITORS, seed: int = 0) -> None:
    """Call once the sample is stored and trained on. The visitors' ids are generated-1, generated-2..."""
    save_placements(database, {name: Placement(**fields).definition() for name, fields in PLACEMENTS.items()})
    shop, start = _Shop(database, sample, random.Random(seed)), now() - TRAFFIC_DAYS * DAY
    test_start = now() - TEST_DAYS * DAY
    for number, time in enumerate(sorted(shop.dice.randrange(start, now() - HOUR) for _ in range(visitors)), 1):
        if time >= test_start and not shop.spots[TEST.placement].split:
            shop.start_test(database, test_start)
        shop.visit(f"generated-{number}", time)
    store_sample(database, {"events": shop.events})
    save_showings(database, shop.showings)
    count_waiting(database)


class _Shop:
    def __init__(self, database: Database, sample: Sample, dice: random.Random) -> None:
        self.live, self.dice, self.showings = open_live(database), dice, Showings()
        self.books: dict[Any, Any] = {book["item_id"]: book for book in sample["items"]}
        self.events: list[Record] = []
        with database.read() as connection:
            self.spots = read_spots(connection)

    def start_test(self, database: Database, time: int) -> None:
        spot = self.spots[TEST.placement]
        start_test(
            database, TEST_NAME, spot.name, spot.version, TEST.metric, checked_arms(self.live, spot.placement, TEST)
        )
        with database.write() as connection:
            connection.execute(update(ab_tests).values(started_at=time))
            self.spots = read_spots(connection)

    def visit(self, user_id: str, time: int) -> None:
        """Some come by the home page and the rest from a search. Each click leads to a product's page."""
        self.user_id, self.time, dice = user_id, time, self.dice
        self.genre, self.mood = dice.choice(GENRES).name, dice.choice(MOODS)
        if dice.random() < 0.4:
            book = self._browse("home", [])
        else:
            book = dice.choice([name for name, book in self.books.items() if self.genre in book["genres"]])
        seen: list[str] = []
        while book and book not in seen:
            seen.append(book)
            self._record("view", book)
            book = self._browse("product", [book])
        if basket := [book for book in seen if dice.random() < 0.3 * self._liking(book)]:
            if (extra := self._browse("basket", basket)) and dice.random() < self._liking(extra):
                basket.append(extra)
            for book in basket:
                self._record("purchase", book, value=self.books[book]["price"], basket_id=user_id)

    def _browse(self, placement: str, item_ids: Sequence[str]) -> str | None:
        """The book that is clicked, if any. Later places get less attention."""
        request = PageRequest(placements=[placement], user_id=self.user_id, item_ids=list(item_ids))
        (row,) = answer_page(self.live, self.spots, request, self.showings, self.time)["rows"]
        shown = [entry["item_id"] for entry in row["items"]][: self.dice.randint(2, 6)]
        for book in shown:
            self._record("impression", book, list_id=row["list_id"])
        for book in shown:
            if self.dice.random() < 0.02 + 0.15 * self._liking(book):
                self._record("click", book, list_id=row["list_id"])
                return book
        return None

    def _liking(self, item_id: str) -> float:
        book = self.books[item_id]
        return float(0.7 * (self.genre in book["genres"]) + 0.3 * (book["mood"] == self.mood))

    def _record(self, kind: str, item_id: str, **more: Any) -> None:
        self.time += STEP
        self.events.append(
            {"user_id": self.user_id, "item_id": item_id, "type": kind, "timestamp": from_stored(self.time), **more}
        )
