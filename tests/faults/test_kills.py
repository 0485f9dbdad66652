"""SIGKILL, in the middle of each kind of work."""

import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from sqlalchemy import inspect, select

from tastegraph.jobs import queue
from tastegraph.jobs.running import train_now
from tastegraph.serving.loading import open_live
from tastegraph.settings import Settings
from tastegraph.store import tables
from tastegraph.store.browsing import count_rows
from tastegraph.store.database import Database
from tastegraph.store.versions import list_versions
from tests.faults.kill_rounds import WRITERS, kill_under_writes
from tests.support.commands import environment
from tests.support.shop import ids, list_for
from tests.support.stores import opened
from tests.support.writing import ask, rate, rate_in_two_groups, state_of

DYING = [sys.executable, Path(__file__).with_name("dying.py")]
ROUNDS = 2


def kill_before(pattern, count, database_url, *words):
    command = [*DYING, pattern, str(count), *words]
    outcome = subprocess.run(command, env=environment(database_url, stall_seconds=1), capture_output=True, text=True)
    assert outcome.returncode == -signal.SIGKILL, outcome.stderr


def test_a_killed_server_keeps_every_write_that_it_acknowledged(database_url, tmp_path):
    assert len(kill_under_writes(database_url, tmp_path, ROUNDS).acknowledged) >= ROUNDS * WRITERS


def test_an_import_killed_after_its_last_row_changes_nothing(database, database_url, cli, tmp_path):
    rate(database, ("u0", "i0", 1))
    before = state_of(database), ask(database, count_rows)
    file = tmp_path / "ratings.csv"
    # Enough that SQLite's cache spills pages to disk before the commit.
    file.write_text("user_id,item_id,rating\n" + "".join(f"u{n // 500},i{n % 500},7\n" for n in range(150_000)))
    kill_before("UPDATE state", 2, database_url, "import", "ratings", file)
    assert (state_of(database), ask(database, count_rows)) == before
    file.write_text("user_id,item_id,rating\nu0,i0,2\nu0,i1,2\n")
    assert "1 stored, 1 replaced" in cli("import", "ratings", file).out


def test_a_killed_training_leaves_the_old_model_and_no_part_of_the_new(database, database_url):
    rate_in_two_groups(database)
    first = train_now(database).id
    served = list_for(open_live(database), "u1")
    # While computing; among the model's chunks; inside the transaction that would activate it.
    points = [("^(?!Reading)[A-Z][a-z]+ing ", 3), ("INSERT INTO model_chunks", 5), ("UPDATE state SET active", 1)]
    for pattern, count in points:
        kill_before(pattern, count, database_url, "train", "--set", f"seed={count}")
        assert [version.id for version in ask(database, list_versions)] == [first]
        assert list_for(open_live(database), "u1") == served

    database.settings = database.settings.model_copy(update={"stall_seconds": 1})
    second = train_now(database).id
    assert (open_live(database).model_id, ask(database, queue.jobs_with, "running")) == (second, [])
    with database.read() as connection:
        assert set(connection.scalars(select(tables.model_chunks.c.model_id))) == {first, second}
    assert len(ids(list_for(open_live(database), "u1"))) == len(served["items"])


def test_a_killed_migration_leaves_no_table_and_the_next_start_completes_it(database_url):
    for pattern, count in [("CREATE TABLE", 9), ("UPDATE tastegraph_version", 2)]:
        kill_before(pattern, count, database_url, "models")
        with closing(Database(Settings(database_url=database_url))) as untouched:
            assert inspect(untouched.engine).get_table_names() == []
    with opened(database_url) as database:
        assert rate(database, ("u", "i", 3)) == 1
