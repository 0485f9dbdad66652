"""The replay: train on the earlier rows, then play the rest in time order and ask for lists between them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.metrics import Items, Score, audiences, list_metrics, surprise
from tastegraph.evaluation.options import Listing, Splitting
from tastegraph.evaluation.stored import StoredData
from tastegraph.model.data import History
from tastegraph.model.feedback import PAUSE, TAKES
from tastegraph.model.liking import is_liked
from tastegraph.model.lists.layout import NO_REPEATS, WITH_REPEATS, Ask
from tastegraph.model.replay import MID_VISIT, VISIT_START, Log, replay, visit_questions
from tastegraph.model.scorer import Scorer
from tastegraph.model.splits import latest_stretch
from tastegraph.model.trends import Trends
from tastegraph.sparse.rows import Array

MOST_LISTS = 3_000
FEWEST_REPEATS = 0.01  # the share of pairs that must have been taken twice, for repeats to be asked for


class Situation(NamedTuple):
    name: str
    kind: int  # of question
    repeats: bool


class Question(NamedTuple):
    """All that a list may know."""

    user: int
    history: History
    visit: Array  # the items of the last half hour
    ask: Ask


type Lister = Callable[[Question], Array]


class Answer(NamedTuple):
    user: int
    listed: Array
    wanted: Array


def served(scorer: Scorer) -> Lister:
    return lambda question: scorer.top(scorer.profile(question.user, question.history), question.ask).keys


class Replay:
    def __init__(self, stored: StoredData, splitting: Splitting, listing: Listing) -> None:
        self._log = log = Log.of(stored.data, splitting.seed)
        if (held := latest_stretch(log.rows.time, splitting.share)) is None:
            raise InvalidInputError(
                f"The replay needs times that set the latest {splitting.share:.0%} of the feedback apart from at least "
                "as much before it. Choose another --test-share, or --split k-fold."
            )
        self._held, self._listing, self._scale = held, listing, stored.liking_scale(listing.liked_from)
        self.earlier = stored.earlier(log.dataset(~held))
        self.starts_at = float(log.rows.time[held].min())
        self._questions = visit_questions(log, held, listing.most_lists or MOST_LISTS, splitting.seed)
        self._items = Items(stored.catalogue, surprise(self.earlier.data), audiences(stored.data))
        has_repeats = bool((self.earlier.data.histories.cells.habit[:, TAKES] > 1).mean() >= FEWEST_REPEATS)
        self.situations = [
            Situation("at the start of a visit", VISIT_START, False),
            Situation("mid-visit", MID_VISIT, has_repeats),
            *[Situation("with repeats", VISIT_START, True)] * has_repeats,
        ]

    def play(self, trends: Trends, listers: Mapping[str, Lister]) -> dict[tuple[Situation, str], list[Answer]]:
        """`trends` starts with the earlier rows, and is moved up to each question."""
        answers = defaultdict(list)
        for situation, question, wanted in self._asked(trends):
            for name, lister in listers.items():
                answers[situation, name].append(Answer(question.user, lister(question), wanted))
        return dict(answers)

    def scores(self, answers: list[Answer]) -> dict[str, Score]:
        """One user's lists are alike in their luck, so it is users that are resampled."""
        users, lists, wanted = zip(*answers, strict=True)
        return {
            name: Score.of([ratio.summed_by(np.array(users))])
            for n in self._listing.lengths
            for name, ratio in list_metrics(lists, wanted, n, self._items).items()
            if ratio.below.any()
        }

    def _asked(self, trends: Trends) -> Iterator[tuple[Situation, Question, Array]]:
        """Each question that has an answer, with the items that the user liked in the rest of the visit."""
        log, eligible, n = self._log, self._items.eligible, max(self._listing.lengths)
        for kind, row, stop in replay(log, self._held, self._questions, trends):
            if not (situations := [situation for situation in self.situations if situation.kind == kind]):
                continue
            history, rest = log.history_before(row), log.cells(slice(row, stop))[1]
            liked = rest.item[is_liked(rest, self._scale) & eligible[rest.item]]
            visit = history.item[history.time >= log.rows.time[row] - PAUSE]
            for situation in situations:
                excluded, repeats = (visit, WITH_REPEATS) if situation.repeats else (history.item, NO_REPEATS)
                if len(wanted := np.setdiff1d(liked, excluded, assume_unique=True)):
                    ask = Ask(n, eligible, excluded, repeats=repeats)
                    yield situation, Question(int(log.rows.user[row]), history, visit, ask), wanted
