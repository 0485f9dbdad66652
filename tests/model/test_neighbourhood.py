from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tastegraph.errors import InvalidInputError
from tastegraph.graph.prediction import predict_pairs
from tastegraph.model.data import TAG, Histories
from tastegraph.model.features import build_features
from tastegraph.model.neighbourhood import build_neighbourhood
from tastegraph.model.packing import split_arrays
from tastegraph.model.parameters import PRESETS, Parameters, parameters_for
from tastegraph.sparse.blocks import run_on_threads
from tests.support import dense
from tests.support.dense import Table, to_dense

NONE = np.nan
UNCAPPED = dict.fromkeys(["user_neighbours", "item_neighbours", "filled_cells", "walkers", "hub_members"], 1_000)


def with_traits(table, seed=0):
    random = np.random.default_rng(seed)

    def traits(name, count):
        return [
            {(name, f"{name} {random.integers(4)}"): 1, (TAG, f"tag {random.integers(6)}"): random.integers(1, 4)}
            | {(TAG, f"tag {random.integers(6)}"): 1}
            for _ in range(count)
        ]

    return table.dataset(traits("job", len(table.known)), traits("genre", table.known.shape[1]))


def build(data, method="spgraph", run_blocks=run_on_threads, **parameters):
    return build_neighbourhood(data, build_features(data), parameters_for(method, parameters), run_blocks=run_blocks)


def every_estimate(built, data):
    users, items = np.indices((data.n_users, data.n_items), np.int32).reshape(2, -1)
    model = built.predictor(data.histories, np.zeros(0, bool), data.n_items)
    return predict_pairs(model, built.user_neighbours, users, items)


def dense_walk(table, data):
    features = build_features(data)
    counts = (to_dense(side, len(features.vocabulary)) for side in (features.users, features.items))
    return dense.transitions(table, *counts, features.vocabulary.is_tag, shrinkage=50)


@pytest.mark.parametrize(("seed", "events", "threshold"), [(0, 0, 0.4), (1, 0.2, 0.4), (2, 0, 0.02)])
def test_with_no_caps_the_pipeline_equals_the_papers_dense_formulas(seed, events, threshold):
    table = Table.random(seed, events=events)
    data = with_traits(table, seed)
    built = build(data, threshold=threshold, **UNCAPPED)
    users, items = to_dense(built.user_neighbours, 40), to_dense(built.item_neighbours, 25)

    walked = dense.propagated(dense_walk(table, data), restart=0.8, steps=3)
    np.testing.assert_allclose(users, dense.positive_k(walked[:40, :40], threshold), 1e-4)
    np.testing.assert_allclose(items, dense.positive_k(walked[40:65, 40:65], threshold), 1e-4)
    assert built.order.tolist() == dense.anti_centrality_order(users)
    filled = dense.fill(table, users, items, built.order)
    np.testing.assert_allclose(to_dense(built.filled, 25, NONE), filled, 1e-4)
    for top_k in None, 2:
        online = built._replace(rule=built.rule._replace(top_k=top_k or built.rule.top_k))
        expected = [dense.hybrid(table, filled, users, items, *cell, top_k=top_k) for cell in np.ndindex(40, 25)]
        np.testing.assert_allclose(every_estimate(online, data).hybrid, expected, 1e-4)


@pytest.mark.parametrize(("side", "start"), [("user", 0), ("item", 40)])
@pytest.mark.parametrize(("to", "targets"), [("user", slice(0, 40)), ("item", slice(40, 65))])
def test_a_newcomer_walks_from_its_traits_as_if_it_had_been_in_the_network(side, start, to, targets):
    table = Table.random(3)
    data = with_traits(table)
    features = build_features(data)
    own = (features.users if side == "user" else features.items).row(0)

    keys, similarities = build(data, threshold=0, **UNCAPPED).walk_from_features(side, *own, to)

    expected = dense.propagated(dense_walk(table, data), 0.8, 3)[start, targets]
    assert sorted(keys) == np.flatnonzero(expected).tolist()
    np.testing.assert_allclose(similarities, expected[keys] / expected.max(), 1e-4)


def test_a_newcomer_with_no_known_traits_has_no_neighbours():
    built = build(with_traits(Table.random(3)))
    assert built.walk_from_features("user", np.zeros(0, "i4"), np.zeros(0, "f4"), "user")[0].tolist() == []


def test_the_fill_keeps_the_best_supported_missing_cells():
    table = Table.random(4)
    data = with_traits(table)
    bounded, whole = (build(data, **UNCAPPED | {"filled_cells": cells}) for cells in (3, 1_000))
    first = whole.order[0]

    def support(built):
        return to_dense(built.filled._replace(data=built.support), 25)

    assert np.diff(bounded.filled.indptr).max() == 3
    assert not support(whole)[table.known].any()
    assert sorted(support(bounded)[first])[-3:] == sorted(support(whole)[first])[-3:]


def test_the_order_can_be_reversed_or_random_and_leaves_out_unused_keys():
    data = Table.random(5).dataset()
    forward, backward, shuffled = (
        build(data, order=o).order.tolist() for o in ("anti-centrality", "reversed", "random")
    )
    assert sorted(forward) == sorted(shuffled) == np.flatnonzero(np.diff(data.histories.indptr)).tolist()
    assert backward == forward[::-1] != shuffled != forward


def test_one_step_without_rescaling_is_plain_collaborative_filtering():
    table = Table.random(6)
    built = build(with_traits(table), steps=1, threshold=0, relative=False, filled_cells=0)
    np.testing.assert_allclose(
        to_dense(built.user_neighbours, 40), dense.pearson(table.centred, table.known, 50), 1e-4, 1e-6
    )
    assert not len(built.filled.data)


def test_tags_and_attributes_can_be_switched_off():
    table = Table.random(7)
    off, without = build(with_traits(table), tag_weight=0, attribute_weight=0), build(table.dataset())
    np.testing.assert_allclose(to_dense(off.item_neighbours, 25), to_dense(without.item_neighbours, 25), 1e-5)


@pytest.mark.parametrize("method", PRESETS)
def test_events_alone_keep_two_tastes_apart(method):
    same_group = np.arange(40)[:, None] % 2 == np.arange(20) % 2
    known = same_group & (np.random.default_rng(8).random(same_group.shape) < 0.6)
    built = build(replace(Table.of(np.full(known.shape, NONE)), known=known).dataset(), method, filled_cells=20)

    support = to_dense(built.filled._replace(data=built.support), 20)
    assert (support > 0).tolist() == (same_group & ~known).tolist()
    assert np.isnan(built.filled.data).all()


def test_a_shared_dislike_makes_no_neighbours():
    data = replace(Table.of([[NONE], [NONE]]), known=np.ones((2, 1), bool)).dataset()
    disliked = Histories(data.histories.indptr, data.histories.cells._replace(strength=np.full(2, -1, "f4")))
    assert len(build(data).user_neighbours.data) == 2
    assert len(build(replace(data, histories=disliked)).user_neighbours.data) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", PRESETS)
@pytest.mark.parametrize(
    "ratings",
    [
        [[4]],
        [[1, 5, 3]],
        [[1], [5], [3]],
        np.full((6, 5), 3.7),
        np.where(np.eye(10), 4, NONE),
        [[0, 0], [0, NONE]],
        [[NONE]],
    ],
    ids=["one rating", "one user", "one item", "all equal", "diagonal", "zeros", "nothing"],
)
def test_degenerate_data_gives_finite_values(method, ratings):
    table = Table.of(ratings)
    for data in table.dataset(), with_traits(table):
        built = build(data, method)
        estimates = every_estimate(built, data)
        assert np.isfinite([*built.user_neighbours.data, *built.item_neighbours.data, *built.filled.data]).all()
        assert np.isfinite(np.where(estimates.user_neighbours, estimates.hybrid, estimates.expected)).all()


@pytest.mark.parametrize("method", PRESETS)
def test_the_result_does_not_depend_on_how_rows_are_split(method):
    def row_by_row(function, height, *shared):
        return [function(row, row + 1, *shared) for row in range(height)]

    data, caps = with_traits(Table.random(9)), {"walkers": 4, "hub_members": 5, "user_neighbours": 6}
    on_threads, in_turn = {}, {}
    split_arrays(build(data, method, **caps), on_threads)
    split_arrays(build(data, method, row_by_row, **caps), in_turn)
    np.testing.assert_equal(on_threads, in_turn)


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("svd", {}, "no method 'svd'.*spgraph"),
        ("spgraph", {"treshold": 0.5}, "no parameter 'treshold'.*threshold"),
        ("spgraph", {"restart": 1}, "restart.*less than or equal to 0.99"),
        ("rit-ua", {"alpha": float("nan")}, "alpha.*finite"),
    ],
)
def test_a_bad_parameter_is_named(method, parameters, message):
    with pytest.raises(InvalidInputError, match=message):
        parameters_for(method, parameters)


def test_every_parameter_is_documented():
    page = (Path(__file__).parents[2] / "docs/methods.md").read_text()
    assert [name for name in Parameters.model_fields if f"| `{name}` |" not in page] == []
