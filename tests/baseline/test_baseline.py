"""The store that each release made still opens, holds what it held, and serves from its own model."""

import gzip
import json
from importlib.metadata import version

import pytest

from tastegraph.store.keys import list_keys
from tests.baseline.make_store import ERASED, FOLDER, answers_of, contents_of
from tests.support.commands import run_cli
from tests.support.stores import opened
from tests.support.writing import ask

RELEASES = sorted({version("tastegraph"), *(path.stem for path in FOLDER.glob("*.json"))})


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_store_opens_and_serves_without_retraining(release, tmp_path):
    expected = json.loads((FOLDER / f"{release}.json").read_bytes())
    (tmp_path / "store.db").write_bytes(gzip.decompress((FOLDER / f"{release}.db.gz").read_bytes()))
    for event in expected["contents"]["history"][1]:
        event |= {"value": None, "list_id": None} | event
    url = f"sqlite:///{tmp_path}/store.db"
    with opened(url) as database:
        assert contents_of(database) == expected["contents"]
        assert [(key.name, key.scope) for key in ask(database, list_keys)] == [("storefront", "read")]
        # A later release may score the same model a little differently.
        then, now = expected["answers"], answers_of(database, n=6)
        assert (now["model_id"], now["rating"]) == (1, pytest.approx(then["rating"], abs=0.1))
        assert [entry for entry in then["list"] if entry not in now["list"]] == []

    (tmp_path / "ratings.csv").write_text(f"user_id,item_id,rating\n{ERASED},b4,3\nnewcomer,b4,3\n")
    summary = run_cli(url, "import", "ratings", tmp_path / "ratings.csv").out
    assert "1 stored" in summary and "1 of erased users skipped" in summary
    assert "Model 2 is active" in run_cli(url, "train").out
