"""How far 1,000 scripted guests, each putting one obscure item in the cart, move it up the trending list.

    python -m benchmarks.scripted_guests

The shop has 1,000 items and 2,000 sales in the last day, by Zipf's law. The script waits out the limits per minute.
"""

import math
import random
import tempfile
import time
from pathlib import Path
from unittest import mock

from starlette.testclient import TestClient

from tastegraph.settings import Settings
from tastegraph.web.api import limits
from tastegraph.web.app import create_app

ITEMS, SALES, GUESTS, TARGET = 1_000, 2_000, 1_000, "obscure"
PROXY = "127.0.0.1"


def push(addresses: int) -> tuple[float, int]:
    """The item's votes, where a buyer has one, and its place."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as counts:
        settings = Settings(
            database_url=f"sqlite:///{folder}/shop.db", cache_dir=Path(folder), admin_key="key", trusted_proxies=PROXY
        )
        app = create_app(settings, counts.fileno())
        with TestClient(app, client=(PROXY, 1), headers={"Authorization": "Bearer key"}) as http:

            def post(route: str, body: object, **headers: str) -> dict[str, str]:
                return http.post(f"/v1/{route}", json=body, headers=headers).raise_for_status().json()

            dice, ids = random.Random(0), [f"i{number}" for number in range(1, ITEMS)]
            post("items", [{"item_id": each, "title": each} for each in (*ids, TARGET)])
            sold = dice.choices(ids, [1 / place for place in range(1, ITEMS)], k=SALES)
            sales = [{"user_id": buyer, "item_id": item, "type": "purchase"} for buyer, item in enumerate(sold)]
            post("events", [sale | {"timestamp": time.time() - dice.uniform(0, 86_400)} for sale in sales])
            key = post("admin/keys", {"scope": "public"})["key"]
            for guest in range(GUESTS):
                sender = {"X-Forwarded-For": f"2001:db8:{guest % addresses:x}::1"}
                token = post("visitors", {}, Authorization=f"Bearer {key}", **sender)["token"]
                post("events", {"item_id": TARGET, "type": "cart"}, Authorization=f"Bearer {token}", **sender)
            popular, trending = (http.get(f"/v1/{name}?n={ITEMS}").json()["items"] for name in ("popular", "trending"))
    votes = next(math.expm1(entry["score"]) for entry in popular if entry["item_id"] == TARGET)
    return votes, 1 + [entry["item_id"] for entry in trending].index(TARGET)


if __name__ == "__main__":
    with mock.patch.multiple(limits, GUESTS_BY_ADDRESS=GUESTS, BY_ADDRESS=3 * GUESTS):
        for count in (1, 10, GUESTS):
            print("From {:,} addresses: {:.1f} votes, place {}".format(count, *push(count)))
