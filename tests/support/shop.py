"""A small shop with two tastes, and ways to ask serving about it."""

import random
import shutil

from tastegraph.jobs.running import train_now
from tastegraph.serving import lists
from tastegraph.serving.cache import cache_folder
from tastegraph.serving.loading import open_live
from tastegraph.serving.options import RankOptions
from tastegraph.serving.request import ListRequest, request_for
from tastegraph.store import writes
from tastegraph.store.changes import read_changes
from tastegraph.store.records import Item, User
from tests.support.writing import apply_write, rate

GENRES = {"h": "Horror", "c": "Comedy"}
ITEMS = [f"{genre}{number}" for genre in GENRES for number in range(30)]
USERS = [f"{genre}-fan{number}" for genre in GENRES for number in range(40)]


def stock_shop(database):
    """Horror fans (h-fan0...) rate horror (h0...) well; comedy fans likewise. Low numbers are the more popular."""
    chance = random.Random(0)
    items = [
        Item(
            item_id=name,
            title=name.upper(),
            attributes={"genres": GENRES[name[0]], "brand": f"b{key % 5}", "year": 1980 + key % 30, "stock": key % 3},
            tags=["Classic"] if key % 10 == 0 else [],
        )
        for key, name in enumerate(ITEMS)
    ]
    users = [User(user_id=name, attributes={"club": name[0]}) for name in USERS]
    apply_write(database, writes.put_entities("item", items))
    apply_write(database, writes.put_entities("user", users))
    rows = []
    for user in USERS:
        own = [name for name in ITEMS if name[0] == user[0] and chance.random() < 0.6 - int(name[1:]) / 60]
        rows += [(user, name, chance.choice([4, 5]), 1.6e9 + chance.randrange(10**7)) for name in own]
        rows.append((user, chance.choice([name for name in ITEMS if name[0] != user[0]]), 1, 1.6e9))
    rate(database, *rows)


def open_shop(database):
    stock_shop(database)
    return train_now(database)


def ids(answer):
    return [entry["item_id"] for entry in answer["items"]]


def list_of(live, kind, *item_ids, **options):
    return lists.answer(live, ListRequest(kind=kind, **{"item_ids": list(item_ids)} | options))


def list_for(live, user, **options):
    return list_of(live, "recommendations", user_id=user, **options)


def rank_for(live, user, item_ids, **options):
    return lists.answer(live, request_for("rank", RankOptions(**options), user_id=user, candidates=item_ids))


def catch_up(live, database):
    """What a server's follower does with the writes since it last looked."""
    live.apply(live.prepare(read_changes(database, live.state)))
    return live


def without_cache(database):
    """A `Live` on a new snapshot."""
    shutil.rmtree(cache_folder(database), ignore_errors=True)
    return open_live(database)


def every_list(live, user="h-fan0", **options):
    """The ids in each kind of list, asked for in full."""
    options = {"n": 1000} | options
    answers = {
        "personal": list_for(live, user, **options),
        "unknown user": list_for(live, "nobody", **options),
        "visitor": list_of(live, "recommendations", "h29", **options),
        "rank": rank_for(live, user, ITEMS, **{"repeats": False} | options),
        "similar": list_of(live, "similar", "h29", user_id=user, **options),
        "together": list_of(live, "together", "h29", user_id=user, **options),
        "popular": list_of(live, "popular", user_id=user, **options),
        "trending": list_of(live, "trending", user_id=user, **options),
    }
    return {name: ids(answer) for name, answer in answers.items()}
