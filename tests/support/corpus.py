"""What a signal learns from, made of plain arrays."""

from tastegraph.model.data import Dataset, Histories, Traits
from tastegraph.model.features import build_features
from tastegraph.model.parameters import Parameters
from tastegraph.model.signals.corpus import Corpus
from tastegraph.progress import silent
from tastegraph.sparse.blocks import run_on_threads


def corpus_of(users, cells, item_traits=()):
    n_users, n_items = users.max() + 1, max(cells.item.max() + 1, len(item_traits))
    traits = Traits.of([], n_users), Traits.of(enumerate(item_traits), n_items)
    data = Dataset(Histories.of(users, cells, n_users), *traits)
    return Corpus(data, build_features(data), Parameters(), silent, run_on_threads)
