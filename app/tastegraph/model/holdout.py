"""Rows held out of the user's own data, on which the blends are fitted and each version is scored."""

from dataclasses import dataclass, replace

import numpy as np

from tastegraph.model.data import Dataset, Histories
from tastegraph.sparse.rows import Array

HELD_SHARE = 0.2
HIDDEN_USER_SHARE = 0.1
HIDDEN_ITEM_SHARE = 0.05
MOST_HELD_USERS = 6_000
MOST_HIDDEN_USERS = 600
MOST_CELLS = 3_000_000  # past this, the trial model is built on a sample of the users


@dataclass(frozen=True)
class Holdout:
    kept: Dataset
    latest: Histories  # a sample of users' latest fifth, or a random fifth of a history with no times
    of_hidden_users: Histories  # users of whom `kept` has only traits
    of_hidden_items: Histories  # items of which `kept` has only traits


def hold_out(data: Dataset, seed: int = 0) -> Holdout:
    rng = np.random.default_rng(seed)
    histories = _sample_users(data.histories, rng)
    users, cells = histories.users, histories.cells
    lengths = np.diff(histories.indptr)

    active = rng.permutation(np.flatnonzero(lengths))
    hidden_count = min(int(len(active) * HIDDEN_USER_SHARE), MOST_HIDDEN_USERS)
    hidden_user = _mask(active[:hidden_count], data.n_users)
    others = active[hidden_count:]
    held_user = _mask(others[lengths[others] > 1][:MOST_HELD_USERS], data.n_users)
    hidden_item = _spread_over_popularity(np.bincount(cells.item, minlength=data.n_items), rng)

    # Rounding at random lets short histories take part without overweighting them.
    held_count = np.floor(lengths * HELD_SHARE + rng.random(len(lengths)))
    latest = held_user[users] & (places_from_end(histories, rng) < held_count[users])
    of_hidden_user = hidden_user[users]
    of_hidden_item = hidden_item[cells.item]
    kept = histories.where(~(latest | of_hidden_user | of_hidden_item))
    return Holdout(
        replace(data, histories=kept),
        histories.where(latest & ~of_hidden_item),
        histories.where(of_hidden_user & ~of_hidden_item),
        histories.where(of_hidden_item & ~of_hidden_user),
    )


def places_from_end(histories: Histories, rng: np.random.Generator) -> Array:
    """Each cell's place in its history, the latest being 0. Ties fall at random, and untimed cells are oldest."""
    users = histories.users
    shuffled = rng.permutation(len(users))
    order = shuffled[np.lexsort((-histories.cells.time[shuffled], users[shuffled]))]
    places = np.empty(len(users), np.int64)
    places[order] = np.arange(len(users)) - histories.indptr[users]
    return places


def _sample_users(histories: Histories, rng: np.random.Generator) -> Histories:
    share = MOST_CELLS / histories.indptr[-1]
    if share >= 1:
        return histories
    lengths = np.diff(histories.indptr)
    chosen = rng.random(len(lengths)) < share
    return Histories(np.append(0, np.cumsum(lengths * chosen)), histories.cells.take(np.repeat(chosen, lengths)))


def _spread_over_popularity(counts: Array, rng: np.random.Generator) -> Array:
    """Every so-manyth item by popularity, so that the hidden ones are neither all hits nor all obscure."""
    step = round(1 / HIDDEN_ITEM_SHARE)
    by_popularity = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return _mask(by_popularity[rng.integers(step // 2, step) :: step], len(counts))


def _mask(keys: Array, size: int) -> Array:
    mask = np.zeros(size, bool)
    mask[keys] = True
    return mask
