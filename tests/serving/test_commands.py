"""The list options and placements from the command line."""

import json

import polars as pl
import pytest

from tests.support.commands import run_cli
from tests.support.writing import state_of


@pytest.fixture
def run(shop):
    return lambda *words, **options: run_cli(shop.settings.database_url, *words, **options)


def test_recommend_takes_a_list_an_item_and_each_form_of_repeats(run):
    def listed(*words):
        return {entry["item_id"] for entry in json.loads(run("recommend", "--json", "-n", 60, *words).out)["items"]}

    unseen, taken = listed("h-fan0"), listed("h-fan0", "--repeats", "only")
    assert taken and taken.isdisjoint(unseen) and listed("--repeats", "h-fan0") > taken | unseen
    assert listed("--list", "similar", "--item", "h1", "--where", "year:$item") == {"c1"}
    table = run("recommend", "--list", "popular", "--days", 900, "--fields", "genres", "--because").out
    assert "Horror" in table and "Popular" in table
    assert "--list popular" in run("recommend", "--days", 7, check=False).err


def test_explain_words_its_cause_as_because_does(run):
    entries = json.loads(run("recommend", "h-fan0", "--because", "--explain", "--json").out)["items"]
    lines = run("recommend", "h-fan0", "--explain").out.splitlines()[-len(entries) :]
    for entry, line in zip(entries, lines, strict=True):
        assert entry["because"]["text"] in line and entry["reasons"][0]["signal"] in line


def test_imported_impressions_do_not_count_towards_the_next_training(run, shop, tmp_path):
    rows = ["user_id,item_id,type", "h-fan0,c1,impression", "h-fan0,c2,impression", "h-fan0,c3,click"]
    (tmp_path / "events.csv").write_text("\n".join(rows))
    before = state_of(shop).feedback_written
    run("import", "events", tmp_path / "events.csv")
    assert state_of(shop).feedback_written == before + 1


def test_an_export_has_a_column_for_each_field_and_for_the_cause(run, tmp_path):
    run("export", "recommendations", tmp_path / "mail.csv", "--user", "h-fan0", "--fields", "genres,year", "--because")
    rows = pl.read_csv(tmp_path / "mail.csv")
    assert rows["genres"][0] == "Horror" and rows["year"].min() >= 1980
    assert rows["because"].null_count() == rows["because_kind"].null_count() == 0
    run("export", "audience", tmp_path / "audience.csv", "--item", "c8", "-n", 3, "--when", "club:c")
    assert pl.read_csv(tmp_path / "audience.csv")["user_id"].str.slice(0, 5).to_list() == ["c-fan"] * 3


def test_placements_go_to_a_file_and_back(run, tmp_path):
    file = tmp_path / "placements.json"
    file.write_text(json.dumps({"placements": [{"name": "home", "rules": [{"pin": "c29", "from": "2030-01-01"}]}]}))
    run("placements", "import", file)
    exported = run("placements", "export").out
    assert "Pinned by rule 1" in run("placements", "preview", "home", "--at", "2030-01-01").out
    file.write_text(json.dumps({"placements": [{"name": "other", "rules": [{"pin": "a", "place": 0}]}]}))
    assert "rules.0.place" in run("placements", "import", file, "--prune", check=False).err
    file.write_text(json.dumps({"placements": [{"name": "other"}]}))
    run("placements", "import", file, "--prune")
    assert "home" not in run("placements", "list").out
    run("placements", "undo", "home")
    run("placements", "delete", "other")
    assert run("placements", "export").out == exported
