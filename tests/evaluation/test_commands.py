import json
import re
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from tastegraph.evaluation import rit_ua_paper, spgraph_paper
from tastegraph.evaluation.methods import METHODS
from tastegraph.evaluation.metrics import Score
from tastegraph.evaluation.page import render_page
from tastegraph.evaluation.report import Report, Result, Section
from tests.support.commands import run_cli
from tests.support.writing import act, rate

LIST_METRICS = {"precision@10", "recall@10", "ndcg@10", "diversity@10", "coverage@10", "novelty@10"}
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def report_of(tmp_path):
    def run(url, *words):
        outcome = run_cli(url, *words, "--json", tmp_path / "report.json")
        report = json.loads((tmp_path / "report.json").read_text())
        return outcome.out, {section["title"]: section for section in report["sections"]}

    return run


def by_name(section):
    return {result["name"]: result for result in section["results"]}


def dump(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        return list(connection.iterdump())


def test_evaluate_sets_the_default_beside_the_yardsticks_and_changes_nothing(bookshop, report_of):
    before = dump(bookshop)
    out, sections = report_of(bookshop, "evaluate", "--split", "latest")
    default, popularity, bias = sections["Methods"]["results"]
    assert dump(bookshop) == before
    assert set(default["metrics"]) == LIST_METRICS | {"mae", "rmse"}
    assert default["metrics"]["ndcg@10"]["value"] > 1.2 * popularity["metrics"]["ndcg@10"]["value"]
    assert [r["ranked_by"] for r in (default, popularity, bias)] == ["served", "popularity", "predicted rating"]
    assert re.search("default +served .*{value:.4f} ± {spread:.4f}".format(**default["metrics"]["rmse"]), out)


@pytest.mark.parametrize("split", ["random", "time", "new-users", "new-items"])
def test_each_split_scores_a_served_method_and_a_baseline(bookshop, report_of, split):
    _, sections = report_of(bookshop, "evaluate", "--split", split, "-m", "spgraph", "-m", "tncf", "--at", 3)
    for result in sections["Methods"]["results"]:
        assert 0 < result["metrics"]["rmse"]["value"] < 2
        assert 0 < result["metrics"]["ndcg@3"]["value"] < 1


def test_a_sweep_varies_the_methods_that_have_the_parameter(bookshop, report_of, tmp_path):
    words = "evaluate", "-m", "ubcf", "-m", "bias", "--sweep", "top_k=1,none", "--set", "shrinkage=5", "--no-lists"
    _, sections = report_of(bookshop, *words, "--html", tmp_path / "report.html")
    one, every, bias = sections["Sweep of top_k"]["results"]
    assert [(r["parameters"]["top_k"], r["parameters"]["shrinkage"]) for r in (one, every)] == [(1, 5), (None, 5)]
    assert every["metrics"]["rmse"]["value"] < one["metrics"]["rmse"]["value"]
    assert (bias["at"], bias["parameters"], set(bias["metrics"])) == (None, {}, {"mae", "rmse"})
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 3  # the icon and two plots
    assert "<script" not in page


def test_only_liked_items_are_hits(bookshop, report_of):
    def precision(liked_from):
        _, sections = report_of(bookshop, "evaluate", "-m", "popularity", "--liked-from", liked_from, "--at", 72)
        return sections["Methods"]["results"][0]["metrics"]["precision@72"]["value"]

    assert precision(5) < precision(0)


@on_sqlite
def test_events_alone_give_list_metrics(database, database_url, report_of):
    bought = [(u, i) for u in range(20) for i in range(u % 2, 24, 2) if (u + i) % 5]
    act(database, *({"user_id": f"u{u}", "item_id": f"i{i}", "type": "purchase"} for u, i in bought))
    _, sections = report_of(database_url, "evaluate", "--split", "k-fold", "--folds", 3)
    default, popularity = sections["Methods"]["results"]
    assert set(default["metrics"]) == LIST_METRICS
    assert default["metrics"]["ndcg@10"]["value"] > popularity["metrics"]["ndcg@10"]["value"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-m", "svd"], "no method 'svd'. Choose from: default"),
        (["-m", "ubcf", "--set", "restart=0.5"], "No method among ubcf has a parameter 'restart'"),
        (["--sweep", "restart=0.5,7"], "Parameter restart"),
        (["--sweep", "restart"], "--sweep: give one parameter"),
        (["--split", "time", "--repeats", "2"], "Leave out --repeats"),
        (["--split", "replay", "-m", "ubcf"], "The replay does not take --method ubcf"),
        (["--split", "replay", "--test-share", "0.8"], "The replay needs times"),
        (["--html", "no/such/folder/report.html"], "cannot be written"),
        (["-m", "popularity", "--no-lists"], "Nothing that was held out can be scored"),
    ],
)
def test_a_wrong_request_is_explained(bookshop, words, message):
    outcome = run_cli(bookshop, "evaluate", *words, check=False)
    assert outcome.code == 1 and message in outcome.err


@on_sqlite
def test_too_little_data_is_explained(database, cli):
    assert "nothing to measure on" in cli("evaluate", check=False).err
    rate(database, ("ann", "a", 4))
    assert "nothing to test on" in cli("evaluate", check=False).err


def test_the_page_shows_text_as_text():
    results = [Result("<b>x</b>", {"rmse": Score(1.0, np.array([0.9, 1.1]))})]
    page = render_page(Report("<i>title</i>", [], [Section("Methods", results)]))
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "<b>" not in page and "<i>" not in page


def test_the_manual_and_the_help_name_every_method(bookshop, request):
    manual = (request.config.rootpath / "docs" / "evaluation.md").read_text()
    help_text = "".join(run_cli(bookshop, "evaluate", "--help").out.split())
    assert [name for name in METHODS if f"`{name}`" not in manual or name not in help_text] == []


def movielens(folder, edition):
    """60 users who each rate nearly all of 56 films. Men and women like different ones."""
    random, folder = np.random.default_rng(0), folder / edition
    rows = [
        (user, film, 1 + 3 * ((user + film) % 2) + random.integers(2), 10**9 + random.integers(10**7))
        for user in range(1, 61)
        for film in range(1, 57)
        if (user + 3 * film) % 19
    ]
    files = {
        "dat": {
            "ratings.dat": ["::".join(map(str, row)) for row in rows],
            "users.dat": [
                f"{user}::{'FM'[user % 2]}::{20 + user % 7}::job{user % 3}::z{user % 5}" for user in range(1, 61)
            ],
        },
        "csv": {
            "ratings.csv": ["userId,movieId,rating,timestamp", *(",".join(map(str, row)) for row in rows)],
            "tags.csv": ["userId,movieId,tag,timestamp", *(f"{n},{n},tag{n % 2},1" for n in range(1, 30))],
        },
    }
    folder.mkdir()
    for name, lines in files[edition].items():
        (folder / name).write_text("\n".join(lines))
    return folder


@pytest.fixture
def experiment(tmp_path, monkeypatch, report_of):
    """With fewer folds and steps, in a folder with no store."""
    monkeypatch.chdir(tmp_path)
    for paper, name, value in [
        (spgraph_paper, "FOLDS", 2),
        (spgraph_paper, "RESTARTS", (0.5, 0.8)),
        (rit_ua_paper, "FOLDS", 2),
        (rit_ua_paper, "ALPHAS", (0.5, 0.9)),
        (rit_ua_paper, "NEIGHBOURS", (1, 50)),
        (rit_ua_paper, "SIZES", (0.2,)),
    ]:
        monkeypatch.setattr(paper, name, value)
    yield partial(report_of, "sqlite:///unused.db", "experiment")
    assert not (tmp_path / "unused.db").exists()


def test_the_first_paper_is_rerun_and_an_absent_input_is_named(experiment, tmp_path):
    out, sections = experiment("spgraph", movielens(tmp_path, "csv"))
    table, change, restart, ablations = (by_name(section) for section in sections.values())
    assert {table[name]["ranked_by"] for name in ("ubcf", "ibcf", "hcf", "tncf", "mscf", "spgraph")} == {
        "predicted rating"
    }
    rmse = {name: table[name]["metrics"]["rmse"]["value"] for name in ("spgraph", "mscf", "bias")}
    assert rmse["spgraph"] < rmse["bias"] / 2
    assert change["spgraph"]["metrics"]["rmse change"]["value"] == pytest.approx(rmse["spgraph"] - rmse["mscf"])
    assert restart["spgraph"]["metrics"] == table["spgraph"]["metrics"]
    assert "no tags" in ablations and "no attributes" not in ablations
    assert "This data has no attributes, so their ablation was not run." in out
    assert "data:image/svg+xml" in (tmp_path / "spgraph-csv.html").read_text()


def test_the_second_paper_is_rerun(experiment, tmp_path):
    _, sections = experiment("rit-ua", movielens(tmp_path, "dat"))
    weights = {name: r["metrics"]["weight"]["value"] for name, r in by_name(sections["Attribute importances"]).items()}
    assert weights["gender"] > 0.8 and sum(weights.values()) == pytest.approx(1)
    rmse = {(r["name"], r["at"]): r["metrics"]["rmse"]["value"] for r in sections["RMSE against K"]["results"]}
    assert rmse["rit-ua", "50"] < rmse["rit-ua", "1"]
    assert by_name(sections["RMSE against data size"])["rit-ua"]["metrics"]["rmse"]["value"] > rmse["rit-ua", "50"]


def test_the_second_paper_says_when_users_have_no_attributes(experiment, tmp_path):
    _, sections = experiment("rit-ua", movielens(tmp_path, "csv"))
    for title in ("Attribute importances", "RMSE against alpha"):
        assert not sections[title]["results"] and "no user attributes" in sections[title]["notes"][0]
