"""Learns the factors: describe users and items by who rated what and by their traits, then factorise."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from tastegraph.model.data import Dataset
from tastegraph.model.features import Features
from tastegraph.model.ratings.factors import Factors, Items, Projection, UserPrior, directions, trait_matrix, unit_rows
from tastegraph.model.ratings.gibbs import WIDTH, Observed, Posterior, factorise
from tastegraph.model.ratings.scale import RatingUnits
from tastegraph.progress import Progress, silent
from tastegraph.sparse.rows import Array, Rows

AUDIENCE_AXES = 48
TRAIT_AXES = 64
# Having rated a hit says less about a user than having rated a rarity, and likewise for an item's raters.
POPULARITY_DISCOUNT, POPULARITY_DAMPING = 0.3, 5

# More data pins the vectors down sooner, so the sweeps fall with the fourth root of the work in one.
SWEEPS_AT_A_MILLION, FEWEST_SWEEPS, MOST_SWEEPS = 140, 30, 200
RATINGS_A_ROW = 20  # drawing a vector costs about as much as reading this many ratings


class Description(NamedTuple):
    """One side's covariates, and the projections that gave them."""

    observed: Observed
    projections: list[Projection]  # of counts, audience and traits
    column_weights: Array

    def priors(self, posterior: Posterior) -> tuple[Array, Projection, Projection]:
        """What counts, audience and traits each add to a vector, with the regression folded in."""
        widths = np.cumsum([group.shape[1] for group in self.observed.covariates])
        intercept, *groups = np.split(posterior.coefficients, widths[:-1])
        counts, audience, traits = (
            Projection(weights @ group, centre @ group)
            for (weights, centre), group in zip(self.projections, groups, strict=True)
        )
        return np.vstack([intercept - counts.centre + counts.weights[0], counts.weights[1:]]), audience, traits


def learn_factors(data: Dataset, features: Features, effort: float = 1.0, progress: Progress = silent) -> Factors:
    """`effort` scales the number of sweeps. The data must hold a rating."""
    cells, n_features = data.histories.cells, len(features.vocabulary)
    by_user = Rows(data.histories.indptr, cells.item, RatingUnits.of(cells.rating).standardise(cells.rating))
    by_item = Rows.of(by_user.matrix(data.n_items).T)
    work = np.isfinite(cells.rating).sum() + RATINGS_A_ROW * (data.n_users + data.n_items)
    sweeps = round(effort * np.clip(SWEEPS_AT_A_MILLION * (work / 1e6) ** -0.25, FEWEST_SWEEPS, MOST_SWEEPS))
    user_rows, item_rows = trait_matrix(features.users, n_features), trait_matrix(features.items, n_features)
    users, items = _describe(by_user, data.n_items, user_rows), _describe(by_item, data.n_users, item_rows)
    of_users, of_items, noise = factorise(users.observed, items.observed, sweeps, progress=progress)

    raters, keys = np.diff(users.observed.ratings.indptr) > 0, np.flatnonzero(np.diff(by_item.indptr))
    user_counts, user_audience, user_traits = users.priors(of_users)
    item_counts, _, item_traits = items.priors(of_items)
    lengths, fewest_raters = np.diff(by_user.indptr)[raters], np.diff(by_item.indptr)[keys].min()
    vectors, usual_noise = of_items.vectors[keys], of_items.noise[keys].mean()
    user_noise = noise * float(of_users.noise[raters].mean() * usual_noise)
    spread_without_traits = of_users.variance + user_traits.of(user_rows)[raters].var(0)
    # Uncertainty about a factor matters as much as users' weights on it do. The bias always has weight 1.
    use = np.append(np.float32(1), of_users.squares[raters, 1:].mean(0))
    uncertainty = np.maximum(of_items.squares[keys] - np.square(vectors), 1e-6)
    doubt = uncertainty @ use
    spread = np.diag(np.append(np.float32(0), of_users.vectors[raters, 1:].std(0)))
    factor_axes = Projection(spread, vectors.mean(0) @ spread)
    trait_axes = Projection(*(_cut_to_width(part) for part in items.projections[-1]))
    return Factors(
        UserPrior(
            user_counts,
            int(lengths.min()),
            int(lengths.max()),
            user_traits,
            user_audience.centre,
            1 / of_users.variance,
            1 / spread_without_traits,
            user_noise,
            np.append(np.float32(0), uncertainty[:, 1:].sum(0) / doubt.sum()),
        ),
        keys,
        Items(
            vectors,
            user_audience.weights[keys],
            users.column_weights[keys],
            usual_noise / of_items.noise[keys],
            doubt,
            directions(vectors @ spread - factor_axes.centre),
        ),
        np.log(fewest_raters, dtype=np.float32) ** np.arange(3, dtype=np.float32) @ item_counts,
        float(of_items.variance @ use),
        max(1 - user_noise - float(spread_without_traits[0]), float(of_items.variance @ use)),
        item_traits,
        trait_axes,
        factor_axes,
    )


def _describe(cells: Rows, width: int, traits: Any) -> Description:
    """Events count toward the audience, though only ratings are factorised."""
    ratings = cells.where(~np.isnan(cells.data))
    rated = np.diff(ratings.indptr) > 0
    log_counts = np.log(np.maximum(np.diff(cells.indptr), 1), dtype=np.float32)
    counts = Rows.of(np.vander(log_counts, 3, increasing=True)).matrix(3)
    popularity = np.bincount(cells.indices, minlength=width).astype(np.float32)
    weights = (popularity + POPULARITY_DAMPING) ** -POPULARITY_DISCOUNT
    audience = unit_rows(cells._replace(data=weights[cells.indices]), width)
    groups = ((counts, 3), (audience, AUDIENCE_AXES), (traits, TRAIT_AXES))
    projections = [_principal_axes(matrix, rated, most) for matrix, most in groups]
    covariates = [projection.of(matrix) for projection, (matrix, _) in zip(projections, groups, strict=True)]
    return Description(Observed(ratings, [np.ones((cells.height, 1)), *covariates]), projections, weights)


def _principal_axes(matrix: Any, rated: Array, most: int) -> Projection:
    """Uncorrelated over the rated rows, largest first, and with a total variance of at most 1."""
    sample = matrix[rated & (np.diff(matrix.indptr) > 0)]
    if sample.shape[0] < 2:
        return Projection(np.zeros((matrix.shape[1], 0), np.float32), np.zeros(0, np.float32))
    axes = randomized_svd(sample, most, n_iter=2, power_iteration_normalizer="LU", random_state=0)[2].T
    projected = sample @ axes
    variances, rotation = np.linalg.eigh(np.atleast_2d(np.cov(projected.T)))
    rotation = (rotation[:, ::-1] / np.sqrt(max(variances.sum(), 0.05))).astype(np.float32)
    return Projection(axes @ rotation, projected.mean(0) @ rotation)


def _cut_to_width(axes: Array) -> Array:
    """The first WIDTH columns, with zeros for any that are missing."""
    cut: Array = axes @ np.eye(axes.shape[-1], WIDTH, dtype=np.float32)
    return cut
