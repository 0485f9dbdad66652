"""Ways to hold feedback out. A user's rating of an item and their events on it always fall on the same side."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.options import Split, Splitting
from tastegraph.evaluation.report import describe_spread
from tastegraph.evaluation.stored import StoredData
from tastegraph.model.data import Dataset, Histories
from tastegraph.model.splits import places_from_end, with_cells
from tastegraph.sparse.rows import Array


@dataclass(frozen=True)
class Fold:
    train: Dataset
    test: Histories
    times: Array  # the moment that each test cell is asked about; NaN for none
    eligible: Array  # bool by item key


def describe_split(splitting: Splitting) -> str:
    share = f"{splitting.share * 100:g}%"
    held = {
        "k-fold": f"each of {splitting.folds} random folds in turn",
        "random": f"a random {share} of the feedback",
        "latest": f"the latest {share} of each user's feedback",
        "time": f"the latest {share} of all feedback",
        "new-users": f"all feedback from {share} of the users",
        "new-items": f"all feedback on {share} of the items, which are ranked among themselves",
    }[splitting.split]
    repeats = f", {splitting.repeats} times over" if splitting.repeats > 1 else ""
    return f"Held out: {held}{repeats} (seed {splitting.seed}). {describe_spread(splitting.count)}"


def make_folds(stored: StoredData, splitting: Splitting) -> Iterator[Fold]:
    if splitting.split in ("latest", "time") and not stored.has_times:
        raise InvalidInputError(f"The {splitting.split} split needs times, and this feedback has none. Use k-fold.")
    if splitting.split == "time" and splitting.repeats > 1:
        raise InvalidInputError("The time split comes out the same every time. Leave out --repeats.")
    random = np.random.default_rng(splitting.seed)
    for _ in range(splitting.repeats):
        for held in _held_cells(stored.data.histories, splitting, random):
            if held.all() or not held.any():
                raise InvalidInputError(
                    f"The {splitting.split} split leaves nothing to {'train' if held.any() else 'test'} on. "
                    "Add feedback, or choose another --split, --folds or --test-share."
                )
            yield _fold(stored, held, splitting.split)


def _held_cells(histories: Histories, splitting: Splitting, random: np.random.Generator) -> Iterator[Array]:
    users, cells, share = histories.users, histories.cells, splitting.share
    match splitting.split:
        case "k-fold":
            fold_of_cell = random.permutation(len(users)) % splitting.folds
            yield from (fold_of_cell == fold for fold in range(splitting.folds))
        case "random":
            yield random.permutation(len(users)) < round(len(users) * share)
        case "latest":
            lengths = np.diff(histories.indptr)
            held_counts = np.clip(np.round(lengths * share), 1, lengths - 1)
            yield places_from_end(histories, random) < held_counts[users]
        case "time":
            yield cells.time > np.nanquantile(cells.time, 1 - share)
        case "new-users" | "new-items":
            owners = users if splitting.split == "new-users" else cells.item
            keys = random.permutation(np.unique(owners))
            yield np.isin(owners, keys[: round(len(keys) * share)])


def _fold(stored: StoredData, held: Array, split: Split) -> Fold:
    test = stored.data.histories.where(held)
    kept, tags = with_cells(stored.data, ~held), stored.tags
    newcomers = {"new-users": np.isin(tags.user, test.users), "new-items": np.isin(tags.item, test.cells.item)}
    telling = tags.are_on_pairs & newcomers.get(split, tags.beside(test))
    train = (stored.earlier(kept) if split == "time" else stored.part(kept, ~telling)).data
    # After a random draw, a rating's exact second would point to the rest of its sitting, later ratings included.
    times = np.full(len(test.cells.time), np.nan) if split in ("k-fold", "random") else test.cells.time
    is_held = np.bincount(test.cells.item, minlength=train.n_items) > 0
    return Fold(train, test, times, stored.catalogue & is_held if split == "new-items" else stored.catalogue)
