"""A chart's shortcut, against sorting everything."""

import numpy as np
import pytest

from tastegraph.model.answers import Source
from tastegraph.model.lists.layout import NO_BONUS, Ask
from tastegraph.serving.charts import LEADERS, Chart


@pytest.mark.parametrize("seed", range(40))
def test_a_chart_gives_the_top_of_a_full_sort(seed):
    random, size = np.random.default_rng(seed), 5 * LEADERS
    scores = np.log1p(random.zipf(random.choice([1.2, 4]), size), dtype=np.float32)
    scores[random.random(size) < random.choice([0, 0.2, 0.9])] = -np.inf
    eligible, excluded = random.random(size) < random.choice([0.004, 0.5, 1]), random.integers(size, size=300)
    bonus = (random.random(size) < 0.01) * np.float32(random.choice([-3, 1, 50])) if seed % 2 else NO_BONUS
    n = int(random.choice([1, 10, 1000]))
    final = np.where(eligible, scores + bonus if seed % 2 else scores, -np.inf)
    final[excluded] = -np.inf
    expected = [key for key in np.argsort(-final, kind="stable")[:n] if final[key] > -np.inf]
    assert Chart.of(scores).best(Source.POPULARITY, Ask(n, eligible, excluded, bonus)).keys.tolist() == expected
