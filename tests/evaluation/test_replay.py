import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tastegraph.evaluation.comparing import usual_split
from tastegraph.evaluation.methods import entries_for
from tastegraph.evaluation.metrics import Ratio, Score
from tastegraph.evaluation.options import Listing, Splitting
from tastegraph.evaluation.replaying import Question, Replay
from tastegraph.evaluation.report import Result
from tastegraph.evaluation.simple_lists import SimpleLists
from tastegraph.evaluation.stored import read_stored
from tastegraph.evaluation.verdict import finding, verdict
from tastegraph.files.sample import store_sample
from tastegraph.model.data import DAY, TAG, History
from tastegraph.model.feedback import TAKES
from tastegraph.model.lists.layout import Ask
from tastegraph.settings import Settings
from tastegraph.store.opening import open_database
from tests.support.commands import run_cli
from tests.support.dense import Table

REPLAY = Splitting("replay")


@pytest.fixture(scope="module")
def grocer(tmp_path_factory):
    """A store's URL. Each customer keeps to one of six aisles, and has a staple. The last basket's item is tagged."""
    random, events = np.random.default_rng(0), []
    for visit in range(600):
        user = int(random.integers(100))
        for item in {user % 6 * 20 + place for place in (user % 20, *random.integers(20, size=3))}:
            when = {"timestamp": 1.6e9 + visit * 7_200, "basket_id": f"b{visit}"}
            events.append({"user_id": f"u{user}", "item_id": f"i{item}", "type": "purchase"} | when)
    last = events[-1] | {"item_id": "latecomer"}
    tags = [{"user_id": last["user_id"], "item_id": "latecomer", "tag": "telling"}]
    url = f"sqlite:///{tmp_path_factory.mktemp('grocer')}/store.db"
    with closing(open_database(Settings(database_url=url))) as database:
        store_sample(database, {"events": [*events, last], "tags": tags})
    return url


@pytest.fixture(scope="module")
def sales(grocer):
    with closing(open_database(Settings(database_url=grocer))) as database:
        return read_stored(database)


def test_evaluate_replays_beside_the_simple_lists_and_ends_with_a_verdict(grocer, tmp_path):
    out = run_cli(grocer, "evaluate", "--json", tmp_path / "report.json").out
    report = json.loads((tmp_path / "report.json").read_text())
    start, middle, again = (
        {result["name"]: result["metrics"]["ndcg@10"]["value"] for result in section["results"]}
        for section in report["sections"]
    )
    assert list(start) == ["default", "best-sellers", "co-occurrence"]
    assert list(middle) == list(again) == [*start, "habits"]
    assert min(start["default"], start["co-occurrence"]) > 2 * start["best-sellers"]
    assert min(again["default"], again["habits"]) > 2 * again["best-sellers"]
    assert report["verdict"].startswith("On this data, Tastegraph ") and out.endswith(report["verdict"] + "\n")


def test_nothing_from_the_latest_stretch_reaches_training(sales):
    replay = Replay(sales, REPLAY, Listing())
    earlier = replay.earlier.data
    assert max(earlier.events.time.max(), earlier.histories.cells.time.max()) < replay.starts_at
    assert len(earlier.events.time) == (sales.data.events.time < replay.starts_at).sum()
    assert len(earlier.events.time) == pytest.approx(0.9 * len(sales.data.events.time), rel=0.01)
    assert (TAG, "telling") in sales.data.item_traits.table
    assert (TAG, "telling") not in [*earlier.item_traits.table, *earlier.user_traits.table]


def test_a_list_knows_the_past_and_nothing_of_its_answer(sales):
    replay, events = Replay(sales, REPLAY, Listing()), sales.data.events
    trends, asked = SimpleLists(replay.earlier.data).trends, []

    def spy(question):
        asked.append((question, trends.counts[-1].copy()))
        return question.history.item

    answers = replay.play(trends, {"spy": spy})
    start = answers[replay.situations[0], "spy"]
    assert start and not any(np.isin(answer.wanted, answer.listed).any() for answer in start)
    assert any(question.history.time.max(initial=0) >= replay.starts_at for question, _ in asked)
    assert asked[-1][1].sum() > asked[0][1].sum()
    for question, counts in asked:
        own, history = events.user == question.user, question.history
        # Each event is a take, so the history must be a beginning of the user's own events.
        known = int(history.habit[:, TAKES].sum())
        assert history.time.max(initial=0) == np.append(0, np.sort(events.time[own]))[known]
        now = np.sort(events.time[own])[known]
        assert (counts <= np.bincount(events.item[events.time <= now], minlength=len(counts)) + 1e-6).all()


def test_a_hidden_item_is_neither_listed_nor_wanted(sales):
    shown = sales.catalogue & (np.arange(len(sales.catalogue)) % 2 == 0)
    replay = Replay(replace(sales, catalogue=shown), REPLAY, Listing())
    simple = SimpleLists(replay.earlier.data)
    answers = [answer for own in replay.play(simple.trends, simple.listers).values() for answer in own]
    assert answers and all(shown[answer.listed].all() and shown[answer.wanted].all() for answer in answers)


def test_the_simple_lists_give_the_worked_example():
    """Item 0 sold most, but long ago. Items 2 and 3 go together."""
    known = np.zeros((9, 5), bool)
    known[:4, 0] = known[4:7, 1] = known[7:, 2] = known[8, 3] = True
    times = np.where(np.arange(5) == 0, 0, 100 * DAY) * np.ones((9, 1))
    simple = SimpleLists(Table(np.full(known.shape, np.nan), known, times).dataset())
    history = History.of([0, 2], strength=1.0, time=[0.0, 1.0])
    history.habit[:, TAKES] = 3, 1
    question = Question(0, history, np.array([2]), Ask(3, np.ones(5, bool), np.array([2])))
    lists = {name: lister(question).tolist() for name, lister in simple.listers.items()}
    assert lists == {"best-sellers": [1, 3, 0], "co-occurrence": [3, 1, 0], "habits": [0, 1, 3]}


@pytest.mark.parametrize(
    ("methods", "splitting", "listing", "split"),
    [
        (["default", "spgraph"], REPLAY, Listing(), "replay"),
        (["default", "popularity"], REPLAY, Listing(), "latest"),
        (["default"], replace(REPLAY, repeats=2), Listing(), "latest"),
        (["default"], REPLAY, Listing(lengths=()), "latest"),
    ],
)
def test_an_option_that_a_replay_cannot_take_chooses_the_latest_split(sales, methods, splitting, listing, split):
    assert usual_split(sales, entries_for(methods, {}), splitting, listing) == split


def test_feedback_with_no_times_is_split_at_random(sales):
    cells = sales.data.histories.cells
    histories = sales.data.histories._replace(cells=cells._replace(time=cells.time * np.nan))
    untimed = replace(sales, data=replace(sales.data, histories=histories))
    assert usual_split(untimed, entries_for(["default"], {}), REPLAY, Listing()) == "k-fold"


def test_the_verdict_claims_only_what_the_users_show():
    luck, noise = np.random.default_rng(0).normal(0, 0.05, (2, 100))

    def result(name, gains):
        return Result(name, {"ndcg": Score.of([Ratio.mean(gains - gains.mean() + round(gains.mean(), 1))])})

    rivals = [result("weak", 0.1 + luck), result("strong", 0.2 + luck)]
    findings = [
        finding(where, result("ours", gain + luck + noise), rivals, "ndcg", users)
        for where, gain, users in [("here", 0.3, 100), ("there", 0.1, 100), ("early", 0.2, 100), ("late", 0.3, 10)]
    ]
    assert [standing.split()[0] for standing, _ in findings] == ["beats", "trails", "cannot", "has"]
    assert verdict("spgraph", findings[:2]) == (
        "On this data, Tastegraph (spgraph) beats the best simple list here (50% above strong); "
        "it trails the best simple list there (50% below strong)."
    )
