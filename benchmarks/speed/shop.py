"""A seeded shop, at any size: python benchmarks/speed/shop.py FOLDER [SCALE]

Writes events.csv, users.csv and items.csv. At scale 1 there are about a million events over half a year: 200,000
described items, most with no feedback; 300,000 guests with one or two views; 30,000 regulars; a crawler; and one basket
of 5,000 items.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from generate import DAY, falling, labels

ITEMS, GUESTS, REGULARS, CRAWLED, LARGEST_BASKET = 200_000, 300_000, 30_000, 10_000, 5_000
CATEGORIES, BRANDS, WORDS = 400, 2_000, 30_000
IN_DEMAND = 0.35  # the share of each category that shoppers ever reach
VISITS, VIEWS = 4.5, 3.2  # the means, for a regular and for a visit
BUYING, RETURNING = 0.25, 0.15  # the chances that a view ends in a purchase, and that it is of the user's own staple
START, DAYS = 1_700_000_000, 180


def generate_shop(folder, scale=1.0, seed=0):
    """Item n is on the shelf of category n mod the number of categories, and the lower n, the more it sells."""
    rng = np.random.default_rng(seed)
    n_items, n_guests, n_regulars, crawled, basket = (
        round(count * scale) for count in (ITEMS, GUESTS, REGULARS, CRAWLED, LARGEST_BASKET)
    )
    n_categories = max(round(CATEGORIES * scale**0.5), 5)
    depth = round(IN_DEMAND * n_items / n_categories)

    def categories(*shape):
        return rng.choice(n_categories, shape, p=falling(n_categories, 10))

    def pick(shelves):
        return shelves + n_categories * rng.choice(depth, len(shelves), p=falling(depth, 2))

    tastes = categories(n_regulars, 3)
    visitors = np.arange(n_regulars).repeat(rng.geometric(1 / VISITS, n_regulars))
    shelves = tastes[visitors, rng.integers(3, size=len(visitors))]
    visit = np.arange(len(visitors)).repeat(rng.geometric(1 / VIEWS, len(visitors)))
    viewed = np.where(rng.random(len(visit)) < RETURNING, pick(tastes[:, 0])[visitors[visit]], pick(shelves[visit]))
    views = _views(rng, visitors[visit], visit, viewed)
    bought = views.filter(rng.random(len(views)) < BUYING)

    guest = np.arange(n_guests).repeat(rng.integers(1, 3, n_guests))
    crawler, wholesaler = n_regulars + n_guests + np.arange(2)
    events = [
        views,
        _orders(bought),
        _views(rng, n_regulars + guest, guest, pick(categories(n_guests)[guest])),
        _views(rng, np.full(crawled, crawler), np.zeros(crawled, int), rng.choice(n_items, crawled, replace=False)),
        _orders(_views(rng, np.full(basket, wholesaler), np.zeros(basket, int), rng.choice(n_items, basket, False))),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    _items(rng, n_items, n_categories).write_csv(folder / "items.csv")
    countries = labels("country-", rng.choice(30, n_regulars, p=falling(30, 1)))
    pl.DataFrame({"user_id": np.arange(n_regulars), "country": countries}).write_csv(folder / "users.csv")
    pl.concat(events, how="diagonal").drop("visit").sort("timestamp").write_csv(folder / "events.csv")


def _views(rng, users, visits, items):
    """A visit starts at any moment of the half year, and its views are 20 seconds apart."""
    starts = START + rng.integers(DAYS * DAY, size=visits.max() + 1)
    rows = pl.DataFrame({"user_id": users, "item_id": items, "timestamp": starts[visits], "visit": visits})
    return rows.with_columns(pl.col("timestamp") + 20 * pl.int_range(pl.len()).over("visit"), type=pl.lit("view"))


def _orders(views):
    """What is bought on a visit is one basket, paid for at one moment."""
    paid = pl.col("timestamp").max().over("visit") + 60
    return views.with_columns(paid, type=pl.lit("purchase"), basket_id=pl.format("order-{}-{}", "user_id", "visit"))


def _items(rng, count, n_categories):
    category = np.arange(count) % n_categories

    def text(length):
        """Half of the words are common to all, and half lean toward the item's category."""
        words = rng.choice(WORDS, (count, length), p=falling(WORDS, 3))
        words[:, ::2] = (words[:, ::2] + (category[:, None] + 1) * (WORDS // CATEGORIES)) % WORDS
        return pl.Series(words).arr.to_list().list.eval("word" + pl.element().cast(pl.String)).list.join(" ")

    return pl.DataFrame(
        {
            "item_id": np.arange(count),
            "title": text(5),
            "description": text(30),
            "category": labels("category-", category),
            "brand": labels("brand-", (5 * category + rng.geometric(0.2, count)) % BRANDS),
            "price": rng.lognormal(3, 1, count).round(2),
            "stock": rng.integers(50, size=count),
        }
    )


if __name__ == "__main__":
    generate_shop(Path(sys.argv[1]), *map(float, sys.argv[2:]))
