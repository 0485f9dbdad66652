"""The store that each release made still opens, holds what it held, and serves from its own model."""

import gzip
import json
import sqlite3
from contextlib import closing
from importlib.metadata import version

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import inspect

from tastegraph.serving.loading import open_live
from tastegraph.settings import Settings
from tastegraph.store.database import Database
from tastegraph.store.keys import list_keys
from tastegraph.store.opening import MIGRATIONS, VERSION_TABLE
from tests.baseline.make_store import ERASED, FOLDER, answers_of, contents_of
from tests.support.commands import run_cli
from tests.support.shop import list_for
from tests.support.stores import opened
from tests.support.writing import ask

RELEASES = sorted({version("tastegraph"), *(path.stem for path in FOLDER.glob("*.json"))})


def copy_to_postgres(path, url):
    """The same rows, in the tables that the release's own migrations make there."""
    with (
        closing(sqlite3.connect(path)) as source,
        closing(Database(Settings(database_url=url))) as target,
        target.write() as connection,
    ):
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, *source.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchone())
        names = [name for name in inspect(connection).get_table_names() if name != VERSION_TABLE]
        for name in names:
            rows = source.execute(f"SELECT * FROM {name}")
            columns = ", ".join(f'"{column[0]}"' for column in rows.description)
            connection.exec_driver_sql(f"DELETE FROM {name}")
            with connection.connection.cursor().copy(f"COPY {name} ({columns}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        for name, last in source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
            (serial,) = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            connection.exec_driver_sql(f"SELECT setval(pg_get_serial_sequence('{name}', '{serial}'), {last})")


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_store_opens_and_serves_without_retraining(release, database_url, tmp_path):
    expected = json.loads((FOLDER / f"{release}.json").read_bytes())
    (tmp_path / "store.db").write_bytes(gzip.decompress((FOLDER / f"{release}.db.gz").read_bytes()))
    for event in expected["contents"]["history"][1]:
        event |= {"value": None, "list_id": None} | event
    if database_url.startswith("postgres"):
        copy_to_postgres(tmp_path / "store.db", database_url)
    with opened(database_url) as database:
        assert contents_of(database) == expected["contents"]
        assert [(key.name, key.scope) for key in ask(database, list_keys)] == [("storefront", "read")]
        # A later release keeps the tables that it still has and weighs them afresh, so the order may differ.
        then, now = expected["answers"], answers_of(database, n=16)
        assert (now["model_id"], now["rating"]) == (1, pytest.approx(then["rating"], abs=0.1))
        assert now["list"][0] == then["list"][0] and [entry for entry in then["list"] if entry not in now["list"]] == []
        live = open_live(database)
        tops = [list_for(live, f"u{number}", n=5, explain=True)["items"] for number in range(3, 23)]
        assert len({tuple(entry["item_id"] for entry in top) for top in tops}) == len(tops)
        reasons = {reason["signal"] for top in tops for entry in top for reason in entry["reasons"]}
        assert {"similar_items", "similar_users", "taken_together"} <= reasons

    (tmp_path / "ratings.csv").write_text(f"user_id,item_id,rating\n{ERASED},b4,3\nnewcomer,b4,3\n")
    summary = run_cli(database_url, "import", "ratings", tmp_path / "ratings.csv").out
    assert "1 stored" in summary and "1 of erased users skipped" in summary
    assert "Model 2 is active" in run_cli(database_url, "train").out
