"""Our user-based Pearson beside Surprise's KNNWithMeans, on one 80/20 split of MovieLens.

    python benchmarks/surprise_agreement.py PATH

The two differ in one formula: Surprise centres a pair of users on the means of the items that they share, and the paper
on each user's whole mean. So Surprise runs twice, as shipped and with the paper's formula, written out densely here.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from surprise import KNNWithMeans, Trainset

from tastegraph.evaluation.baselines import NearestNeighbours
from tastegraph.evaluation.methods import Candidate
from tastegraph.evaluation.options import Splitting
from tastegraph.evaluation.splits import make_folds
from tastegraph.evaluation.stored import read_movielens_data

K = 50
TOLERANCE = 0.005


class WithPapersPearson(KNNWithMeans):
    def compute_similarities(self):
        known, centred = np.zeros((2, self.trainset.n_users, self.trainset.n_items))
        for user, rated in self.trainset.ur.items():
            items, ratings = map(np.array, zip(*rated, strict=True))
            known[user, items], centred[user, items] = 1, ratings - ratings.mean()
        squares, shared = centred**2 @ known.T, known @ known.T
        lengths, norms = known.sum(axis=1), np.sqrt(squares * squares.T)
        jaccard = shared / (lengths[:, None] + lengths - shared)
        return np.divide(centred @ centred.T, norms, out=jaccard, where=norms > 0)


def trainset_of(histories, scale):
    by_user, by_item, users, items = defaultdict(list), defaultdict(list), {}, {}
    cells = histories.cells
    for user, item, rating in zip(histories.users.tolist(), cells.item.tolist(), cells.rating.tolist(), strict=True):
        u, i = users.setdefault(user, len(users)), items.setdefault(item, len(items))
        by_user[u].append((i, rating))
        by_item[i].append((u, rating))
    return Trainset(by_user, by_item, len(users), len(items), len(cells.item), scale, users, items)


def main(path):
    fold = next(make_folds(read_movielens_data(path), Splitting("random")))
    users, items, truth = fold.test.users, fold.test.cells.item, fold.test.cells.rating
    scale = float(truth.min()), float(truth.max())
    parameters = Candidate.of("pearson", {"top_k": K}).parameters
    ours = NearestNeighbours(fold.train, parameters).estimate(users, items).clip(*scale)
    compared = ~np.isnan(ours)  # without neighbours each falls back in its own way
    print(f"{compared.sum():,} of {len(ours):,} held-out ratings have neighbours. K = {K}.")

    def rmse(predicted):
        return np.sqrt(np.mean((predicted - truth)[compared] ** 2))

    print(f"{'Tastegraph':<18} RMSE {rmse(ours):.5f}")
    for peer in (KNNWithMeans, WithPapersPearson):
        model = peer(k=K, sim_options={"name": "pearson"}, verbose=False).fit(trainset_of(fold.train.histories, scale))
        theirs = np.array([model.predict(*pair).est for pair in zip(users.tolist(), items.tolist(), strict=True)])
        alike = np.mean(np.abs(theirs - ours)[compared] < 1e-3)
        print(f"{peer.__name__:<18} RMSE {rmse(theirs):.5f}, and {alike:.1%} of predictions within 0.001 of ours")
    if abs(rmse(theirs) - rmse(ours)) > TOLERANCE:
        sys.exit(f"With the same formula, the two differ by more than {TOLERANCE}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
