"""A seeded stand-in for MovieLens 25M, at any size: python benchmarks/speed/generate.py FOLDER [RATINGS]

Writes ratings.csv, users.csv, items.csv and tags.csv. The full size has 160,000 users and 60,000 items. Users shrink in
step with the ratings and items with their square root, so histories keep their lengths, and the top item its share.
"""

import sys
from pathlib import Path

import numba
import numpy as np
import polars as pl

RATINGS, USERS, ITEMS = 25_000_000, 160_000, 60_000
GENRES, FACTORS, TAGS = 20, 8, 5_000
SHORTEST_HISTORY = 20
OWN_TASTE = 0.6  # the share of a user's picks that come from their own genres, not from the whole catalogue
FIRST_DAY, LAST_DAY, DAY = 10_000, 18_000, 86_400


def generate(folder, ratings=RATINGS, seed=0):
    rng = np.random.default_rng(seed)
    n_users, n_items = round(USERS * ratings / RATINGS), round(ITEMS * (ratings / RATINGS) ** 0.5)
    genres = rng.choice(GENRES, (n_items, 3), p=falling(GENRES, 3))
    tastes = rng.choice(GENRES, (n_users, 3), p=falling(GENRES, 3))
    lengths = _history_lengths(rng, n_users, n_items, ratings)
    users = np.repeat(np.arange(n_users, dtype=np.int32), lengths)
    items = _pick(rng, lengths, tastes, _shelves(rng, genres))
    rated = pl.DataFrame({"user_id": users + 1, "item_id": items + 1}).with_columns(
        rating=_ratings(rng, users, items, tastes, genres), timestamp=_times(rng, users, lengths)
    )
    folder.mkdir(parents=True, exist_ok=True)
    _users(rng, tastes).write_csv(folder / "users.csv")
    _items(rng, genres).write_csv(folder / "items.csv")
    _tags(rng, rated, genres).write_csv(folder / "tags.csv")
    rated.write_csv(folder / "ratings.csv")


def falling(count, offset):
    """Zipf's law, as probabilities."""
    weights = 1 / (np.arange(count) + offset)
    return weights / weights.sum()


def _history_lengths(rng, n_users, n_items, ratings):
    """Log-normal, so that half of the users have under 80 ratings and a few have thousands."""
    weights = rng.lognormal(0, 1.35, n_users)
    weights = weights.clip(max=weights.mean() * n_items / 8 / (ratings / n_users))
    return SHORTEST_HISTORY + rng.multinomial(ratings - SHORTEST_HISTORY * n_users, weights / weights.sum())


def _shelves(rng, genres):
    """Cumulative chances of picking each item: a row for each genre, then one for the whole catalogue."""
    rank = rng.permutation(len(genres))
    popularity = (rank + 5) ** -0.6 * (1 + rank / 2500) ** -2.0
    on_shelf = [(genres[:, :2] == genre).any(axis=1) for genre in range(GENRES)] + [True]
    shelves = np.cumsum([popularity * mask for mask in on_shelf], axis=1)
    return shelves / shelves[:, -1:]


@numba.njit
def _pick(rng, lengths, tastes, shelves):
    """Each user's items in the order picked, none twice. Users stay at a shelf for a while, so order says something."""
    items, last_user = np.empty(lengths.sum(), np.int32), np.full(shelves.shape[1], -1)
    done = 0
    for user in range(len(lengths)):
        end, shelf = done + lengths[user], GENRES
        while done < end:
            if rng.random() < 0.3:
                shelf = tastes[user, int(3 * rng.random() ** 2)] if rng.random() < OWN_TASTE else GENRES
            item = np.searchsorted(shelves[shelf], rng.random())
            if last_user[item] != user:
                items[done], last_user[item] = item, user
                done += 1
    return items


def _ratings(rng, users, items, tastes, genres):
    """Half stars: two biases, the agreement of two vectors that lean toward their genres, and noise."""
    centres = rng.normal(size=(GENRES, FACTORS))
    value = rng.normal(3.55, 0.7, len(users)).astype(np.float32)
    value += rng.normal(0, 0.4, len(tastes))[users] + rng.normal(0, 0.4, len(genres))[items]
    of_users, of_items = (centres[side[:, 0]] + rng.normal(size=(len(side), FACTORS)) for side in (tastes, genres))
    for of_user, of_item in zip(of_users.T.astype(np.float32), of_items.T.astype(np.float32), strict=True):
        value += 0.07 * of_user[users] * of_item[items]
    return (np.round(value * 2) / 2).clip(0.5, 5)


def _times(rng, users, lengths):
    """Sittings of about 30 ratings, seconds apart, with up to a week between two sittings."""
    pauses = np.where(rng.random(len(users)) < 1 / 30, 7 * DAY, 60) * rng.random(len(users))
    clock = np.cumsum(pauses.astype(np.int64) + 1)
    until_last = clock[np.cumsum(lengths) - 1][users] - clock
    return rng.integers(FIRST_DAY * DAY, LAST_DAY * DAY, len(lengths))[users] - until_last


def labels(prefix, numbers):
    return prefix + pl.Series(numbers).cast(pl.String)


def _users(rng, tastes):
    count = len(tastes)
    return pl.DataFrame(
        {
            "user_id": np.arange(count) + 1,
            "age": (20 + 2 * tastes[:, 0] + rng.normal(0, 8, count)).clip(13, 90).astype(int),
            "occupation": labels("job-", (tastes[:, 1] + rng.geometric(0.3, count)) % 21),
            "country": labels("country-", rng.choice(100, count, p=falling(100, 1))),
        }
    )


def _items(rng, genres):
    count = len(genres)
    return pl.DataFrame(
        {
            "item_id": np.arange(count) + 1,
            "title": labels("Film number ", np.arange(count) + 1),
            "genres": ["|".join(f"genre-{g}" for g in sorted(set(row[: 2 + n % 2]))) for n, row in enumerate(genres)],
            "year": (2020 - rng.exponential(18, count)).clip(1900).astype(int),
            "director": labels("director-", rng.integers(count // 100 + 1, size=count) * GENRES + genres[:, 0]),
        }
    )


def _tags(rng, rated, genres):
    """One user in ten tags, so that one rating in 25 has a tag. Each genre has its own favourite tags."""
    tagged = rated.filter((pl.col("user_id") % 10 == 0) & pl.Series(rng.random(rated.height) < 0.4))
    favourites = genres[tagged["item_id"].to_numpy() - 1, 0] * (TAGS // GENRES)
    tags = (favourites + rng.choice(TAGS, tagged.height, p=falling(TAGS, 2))) % TAGS
    return tagged.select("user_id", "item_id", tag=labels("tag-", tags))


if __name__ == "__main__":
    generate(Path(sys.argv[1]), *map(int, sys.argv[2:]))
