"""Load the list kernels before there is a model, by ranking a catalogue of one item."""

import numpy as np

from tastegraph.graph.outlook import Outlook
from tastegraph.model.answers import Profile
from tastegraph.model.data import NOBODY, History
from tastegraph.model.features import Features, Vocabulary
from tastegraph.model.lists import signals as s
from tastegraph.model.lists.content import EXTRA_COLUMNS
from tastegraph.model.lists.fixed import fixed_blend
from tastegraph.model.lists.history import LikingScale
from tastegraph.model.lists.ranker import NO_KEYS, Ranker
from tastegraph.model.lists.reasons import explain
from tastegraph.sparse.rows import Rows


def warm_list_kernels() -> None:
    item, vocabulary = np.zeros(1, np.int32), Vocabulary([], {})
    by_item, by_feature = np.zeros((1, 2), np.float32), np.zeros((EXTRA_COLUMNS, 3), np.float32)
    parts = s.ListParts(
        edges=Rows.empty(0),
        first_row=np.zeros(s.N_SPREAD + 1, np.int64),
        head=item,
        by_popularity=item,
        affinity=s.Affinity(by_feature[:, 0].copy(), by_feature, by_feature[0]),
        effects=s.Effects(NO_KEYS, NO_KEYS, by_feature),
        outlook=Outlook.empty(),
        vectors=by_item,
        standing=by_item,
        vector_size=1.0,
        scale=LikingScale.of(History.of()),
    )
    ranker = Ranker(parts, fixed_blend(learned=True), Features(vocabulary, Rows.empty(0), Rows.empty(1), ()))
    explain(ranker, Profile(NOBODY, History.of(), *Rows.empty(0).row(0)), s.SOON, item)
