"""A shop as the bodies that would be posted for it. Its customers fall into two groups with separate tastes."""

import random
from contextlib import closing

from tastegraph.jobs.running import train_now
from tastegraph.settings import Settings
from tastegraph.store import writes
from tastegraph.store.opening import open_database
from tastegraph.store.records import Event, Item, Rating, User
from tests.support.writing import apply_write

GROUP_SIZE = 40  # users, and also items
START = 1_700_000_000


def shop_rows():
    """By route. User `horror-fan-3` rates only items such as `horror-7`."""
    dice = random.Random(0)
    rows = {"items": [], "users": [], "ratings": [], "events": []}
    for group in ("horror", "comedy"):
        for number in range(GROUP_SIZE):
            attributes = {"genres": [group.title()], "year": 1980 + number, "brand": f"brand-{number % 4}"}
            user_id = f"{group}-fan-{number}"
            rows["items"].append({"item_id": f"{group}-{number}", "title": f"Film {number}", "attributes": attributes})
            rows["users"].append({"user_id": user_id, "attributes": {"club": group}})
            for step, item in enumerate(dice.sample(range(GROUP_SIZE), 14)):
                rating = {"rating": dice.choice([3, 4, 5, 5]), "timestamp": START + 3600 * number + 86_400 * step}
                rows["ratings"].append({"user_id": user_id, "item_id": f"{group}-{item}", **rating})
            for item in (0, 1) if number % 4 == 0 else ():
                basket = {"type": "purchase", "basket_id": f"{group}-order-{number}", "timestamp": START}
                rows["events"].append({"user_id": user_id, "item_id": f"{group}-{item}", **basket})
    return rows


def stock_and_train(database_url):
    rows = shop_rows()
    with closing(open_database(Settings(database_url=database_url))) as database:
        for write in (
            writes.put_entities("item", [Item(**row) for row in rows["items"]]),
            writes.put_entities("user", [User(**row) for row in rows["users"]]),
            writes.add_ratings([Rating(**row) for row in rows["ratings"]]),
            writes.add_events([Event(**row) for row in rows["events"]]),
        ):
            apply_write(database, write)
        train_now(database)
