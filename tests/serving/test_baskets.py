import numpy as np
import pytest

from tastegraph.serving import baskets
from tastegraph.serving.baskets import DAMPING, BasketIndex, Baskets, pair_of
from tastegraph.serving.companions import Lines, count_holders
from tastegraph.serving.loading import open_live
from tastegraph.serving.service import warm_serving_kernels
from tests.support.shop import catch_up, list_of
from tests.support.writing import act

ITEMS, USERS, KINDS, BASKETS = 12, 4, 3, 300


def lines_in(present, basket_ids):
    """From a mask by item, user, kind and basket."""
    item, user, kind, basket = np.nonzero(present)
    return Lines(pair_of(item, user), kind.astype(np.int32), basket_ids[basket])


def dense_companions(present, item, kinds):
    wanted = present[:, :, list(kinds)]
    holds = wanted.any(axis=(1, 2)).astype(int)
    with np.errstate(divide="ignore"):
        return np.log(holds @ holds[item] / (wanted.sum(axis=(1, 2, 3)) + DAMPING * holds[item].sum() + 1))


@pytest.mark.parametrize("seed", range(3))
def test_companions_follow_the_dense_formula_through_any_replacements(seed):
    chance, shape = np.random.default_rng(seed), (ITEMS, USERS, KINDS, BASKETS)
    basket_ids = chance.integers(-(2**63), 2**63, BASKETS)
    present = chance.random(shape) < 0.04
    # An item, a kind and some baskets that only later writes bring.
    present[-1] = present[:, :, -1] = present[..., -50:] = False
    followed = Baskets(BasketIndex.of(lines_in(present, basket_ids)))
    for round_number in range(5):
        for kinds in [(), (0,), (0, 2), (0, 1, 2), (1,)][: round_number + 3]:
            for item in range(ITEMS):
                expected = dense_companions(present, item, kinds)
                np.testing.assert_allclose(followed.companions(item, kinds, ITEMS), expected, atol=1e-5)
        touched = chance.random((ITEMS, USERS)) < 0.3
        written = (chance.random(shape) < 0.04) & touched[..., None, None]
        present = (present & ~touched[..., None, None]) | written
        followed.replace(pair_of(*np.nonzero(touched)), lines_in(written, basket_ids))


@pytest.mark.parametrize(("limit", "value"), [("BASKETS_READ", 100), ("ROWS_READ", 200)])
def test_a_sample_is_drawn_from_every_period_and_scaled_up(monkeypatch, limit, value):
    monkeypatch.setattr(baskets, limit, value)
    present = np.zeros((4, 1, 1, BASKETS), bool)
    present[0] = present[1, ..., :100] = present[2, ..., 100:] = present[3, ..., 1] = True
    scores = Baskets(BasketIndex.of(lines_in(present, np.arange(BASKETS)))).companions(0, (0,), 4)
    np.testing.assert_allclose(scores[:3], dense_companions(present, 0, (0,))[:3], atol=0.05)
    assert scores[3] == -np.inf  # its one basket was passed over


def test_a_warm_server_compiles_nothing_more_for_baskets(store):
    warm_serving_kernels()
    assert len(count_holders.signatures) == 1
    act(store, {"item_id": "tent", "type": "view"})
    live = open_live(store)
    act(store, {"item_id": "pegs", "type": "view"})
    assert list_of(catch_up(live, store), "together", "pegs")["items"]
    assert len(count_holders.signatures) == 1
