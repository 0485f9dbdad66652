"""Imports beside other processes."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from tastegraph.store import writes
from tastegraph.store.browsing import count_rows
from tastegraph.store.records import Rating
from tests.support.commands import environment
from tests.support.server import serving, wait_until
from tests.support.writing import apply_write, ask

RATINGS = "user_id,item_id,rating\n" + "".join(f"u{n % 50},i{n // 50},3\n" for n in range(2000))
# An import that stops halfway through storing, until it is given a line.
HALTING_IMPORT = """
from pathlib import Path
from tastegraph.files.importing import import_tables
from tastegraph.files.options import ImportOptions
from tastegraph.files.readers.formats import read_file
from tastegraph.store import bulk_import
from tastegraph.store.opening import open_database

def halt(stage, done):
    if stage.startswith("Storing") and done > 0.5:
        input("halfway\\n")

bulk_import.CHUNK_ROWS = 1000
table = read_file(Path("file.csv"), "ratings", ImportOptions())
import_tables(open_database(), [("ratings", table)], ImportOptions(), halt)
"""


@contextmanager
def import_in_progress(store):
    store.file(RATINGS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HALTING_IMPORT], env=environment(store.url), **pipes) as process:
        try:
            assert process.stdout.readline() == "halfway\n"
            yield process
        finally:
            process.kill()


def test_an_import_that_is_killed_leaves_nothing_and_can_be_run_again(either_store, database):
    with import_in_progress(either_store):
        assert not any(ask(database, count_rows).values())
        assert "2,000 would be stored" in either_store.load("ratings", RATINGS, "--dry-run")  # it needs no lock
    assert not any(ask(database, count_rows).values())
    assert "2,000 stored" in either_store.load("ratings", RATINGS)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_postgres_takes_writes_during_an_import_even_of_its_own_rows(either_store, database):
    either_store.load("users", "user_id\n" + "".join(f"u{n}\n" for n in range(50)))
    either_store.load("items", "item_id\ni0\n")
    with import_in_progress(either_store) as process:
        posted = [Rating(user_id=user, item_id="i0", rating=5) for user in ("another", "u9")]  # u9 is stored last
        apply_write(database, writes.add_ratings(posted))
        process.communicate("\n")
        assert process.returncode == 0
    assert ask(database, count_rows)["ratings"] == 2001


def test_a_server_answers_during_an_import_and_then_picks_it_up(either_store):
    with serving(either_store.url, either_store.folder, "--no-worker") as server:
        with import_in_progress(either_store) as process:
            assert server.top("stranger") == []
            process.communicate("\n")
        assert len(wait_until(lambda: server.top("stranger"))) == 10
