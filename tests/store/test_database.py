import fcntl
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from sqlalchemy import event, make_url, text

from tastegraph.errors import ConflictError, InvalidInputError, UnavailableError
from tastegraph.settings import Settings
from tastegraph.store import database as database_module
from tastegraph.store import tables
from tastegraph.store.browsing import count_rows
from tastegraph.store.database import Database
from tastegraph.store.feedback.ratings import adopt_scale
from tastegraph.store.identity import resolve_keys
from tastegraph.store.opening import VERSION_TABLE
from tastegraph.store.records import MAX_ID_LENGTH
from tastegraph.store.transaction import bulk_writing, writing
from tastegraph.store.writes import apply_writes, erase_user
from tests.support.commands import COMMAND, environment
from tests.support.stores import opened
from tests.support.writing import act, apply_write, ask, eventually, put_item, rate, ratings, state_of, tag

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


def test_processes_that_start_together_migrate_once(database_url):
    command, env = [*COMMAND, "keys", "create"], environment(database_url)
    starters = [subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [starter.wait() for starter in starters] == [0, 0, 0]
    with opened(database_url) as database:
        assert state_of(database).revision == 3


def test_the_migrations_build_the_schema_that_the_code_expects(database):
    root, env = Path(__file__).parents[2], environment(database.settings.database_url)
    check = subprocess.run([sys.executable, "-m", "alembic", "check"], cwd=root, env=env, capture_output=True)
    assert check.returncode == 0, check


def test_a_store_from_a_newer_release_is_refused_untouched(database, database_url, tmp_path):
    with database.write() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    database.close()
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ConflictError, match="newer release"):
        opened(database_url, rating_scale="1-10")
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert state_of(database).revision == 0


def test_another_applications_database_is_refused(database_url):
    with closing(Database(Settings(database_url=database_url))) as other, other.write() as connection:
        connection.execute(text("CREATE TABLE users (name text)"))
    with pytest.raises(ConflictError, match=r"another application's tables \(users\)"):
        opened(database_url)


@pytest.mark.parametrize(
    "url", ["store.db", "mysql://u:hunter2@localhost/db", "sqlite://", "sqlite://store.db", "postgres://u:hunter2@[/db"]
)
def test_an_unusable_url_is_explained_without_its_password(url):
    with pytest.raises(InvalidInputError, match="must look like") as refusal:
        opened(url)
    assert "hunter2" not in str(refusal.value)


def test_a_missing_folder_and_a_file_that_is_no_store_are_explained(tmp_path):
    with pytest.raises(UnavailableError, match="folder exists"):
        opened(f"sqlite:///{tmp_path}/missing/store.db")
    (tmp_path / "notes.txt").write_text("These are not the ratings. " * 50)
    with pytest.raises(UnavailableError, match="is not a store"):
        opened(f"sqlite:///{tmp_path}/notes.txt")


def test_a_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InvalidInputError, match=r"older than 3\.35"):
        opened(f"sqlite:///{tmp_path}/store.db")


def test_the_longest_ids_and_tags_fit_an_index(database):
    longest = "".join(chr(0x20000 + number * 151) for number in range(MAX_ID_LENGTH))  # four bytes each, all different
    act(database, dict.fromkeys(["user_id", "item_id", "type", "event_id", "basket_id"], longest))
    tag(database, longest, user_id=longest, item_id=longest)
    assert ask(database, count_rows) == {"users": 1, "items": 1, "ratings": 0, "events": 1, "tags": 1}


def test_the_scale_setting_is_stored_and_must_cover_the_ratings(database_url):
    opened(database_url, rating_scale="-10..10").thing.close()
    with opened(database_url) as database:
        rate(database, ("u", "i", -7))
    with pytest.raises(InvalidInputError, match="stored ratings run from -7"):
        opened(database_url, rating_scale="1-5")


def test_the_first_import_decides_the_scale(database):
    for low, high in ((1, 7), (1, 70)):
        with bulk_writing(database) as transaction:
            assert adopt_scale(transaction, low, high) == (0, 10)


@on_sqlite
def test_a_locked_file_refuses_writes_and_still_answers_reads(database_url, tmp_path):
    with opened(database_url, lock_wait_seconds=0.05) as database:
        with closing(sqlite3.connect(tmp_path / "store.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(UnavailableError, match="locked by another writer"):
                rate(database, ("u", "i", 3))
            assert ask(database, count_rows)["ratings"] == 0
        assert rate(database, ("u", "i", 3)) == 1


@on_sqlite
def test_a_full_disk_fails_the_whole_commit_and_loses_nothing(database):
    rate(database, ("u", "i", 3))
    database.close()
    event.listen(database.engine, "connect", lambda connection, _: connection.execute("PRAGMA max_page_count = 1"))
    with pytest.raises(UnavailableError, match="disk is full"):
        put_item(database, "long", title="x" * 30_000)
    outcomes = apply_writes(database, [ratings(("u", "i", 1)), ratings(*((n, "i", 1) for n in range(2000)))])
    assert ["disk is full" in str(outcome) for outcome in outcomes] == [True, True]
    assert (state_of(database).revision, ask(database, count_rows)["ratings"]) == (1, 1)


@on_sqlite
def test_no_write_can_start_while_a_commit_or_a_checkpoint_runs(database):
    """That overlap is what the WAL-reset bug needs. A commit may run an automatic checkpoint before it returns."""
    shut_out = {}

    def try_the_lock(step):
        with Path(f"{database.file}-lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shut_out[step] = False
            except BlockingIOError:
                shut_out[step] = True

    rate(database, ("u", "i", 3))
    event.listen(database.engine, "after_cursor_execute", lambda _, __, statement, *rest: try_the_lock(statement))
    event.listen(database.engine, "checkin", lambda *_: try_the_lock("after the commit"))
    apply_write(database, erase_user("u"))
    assert {"BEGIN IMMEDIATE", "after the commit", "PRAGMA wal_checkpoint(TRUNCATE)"} < set(shut_out)
    assert all(shut_out.values())
    try_the_lock("idle")
    assert not shut_out["idle"]


@on_sqlite
def test_an_id_erased_during_a_long_read_leaves_the_files_once_that_ends(database, tmp_path):
    def in_a_file():  # from another process: closing a file drops all of this one's locks on it
        return subprocess.run(["grep", "-rq", "someone@example.org", tmp_path]).returncode == 0

    rate(database, ("someone@example.org", "i", 3))
    with database.read() as export:
        count_rows(export)
        apply_write(database, erase_user("someone@example.org"))
        assert in_a_file()
    eventually(lambda: not in_a_file(), seconds=20)


@on_postgres
def test_the_servers_own_timeouts_end_none_of_our_work(database_url):
    with psycopg.connect(database_url) as connection:
        for setting in ("statement_timeout", "idle_in_transaction_session_timeout", "idle_session_timeout"):
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting} = 200")
    with opened(database_url) as database:
        for work in (database.connect, database.read, database.write):
            with work() as connection:
                connection.execute(text("SELECT pg_sleep(0.25)"))
                time.sleep(0.25)
                assert count_rows(connection)["users"] == 0
        with pytest.raises(UnavailableError, match="ended the work"), database.write() as connection:
            connection.execute(text("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(5)"))


@on_postgres
def test_a_writer_that_freezes_loses_its_locks_but_a_slow_import_does_not(database, monkeypatch):
    monkeypatch.setattr(database_module, "FROZEN_SECONDS", 0.5)
    with pytest.raises(UnavailableError), writing(database):
        assert rate(database, ("u", "i", 3)) == 1
    with bulk_writing(database):
        time.sleep(0.7)
    assert state_of(database).revision == 2


@on_postgres
def test_libpqs_forms_of_url_are_taken(database, database_url):
    url = make_url(database_url)
    with database.read() as connection:
        sockets = connection.scalar(text("SHOW unix_socket_directories")).split(",")[0]
    user, server = f"{url.username}:{url.password or 'a/b=c'}", f"{url.host}:{url.port}"
    forms = [
        f"postgresql://{user}@%2Fno%2Fsuch%2Ffolder:{url.port},{server}/{url.database}",
        f"postgres://{user}@/{url.database}?host={url.host},{url.host}&port={url.port}",
        f"postgresql+psycopg://{user}@{server}/{url.database}?options=-c%20work_mem=8MB",
    ]
    if Path(sockets, f".s.PGSQL.{url.port}").exists():
        forms.append(f"postgresql://{user}@{quote(sockets, safe='')}:{url.port}/{url.database}")
    for form in forms:
        with opened(form) as same:
            assert state_of(same) == state_of(database)


@on_postgres
def test_a_lost_connection_is_unavailable_once_and_then_recovers(database, database_url):
    def drop_connections(_=None):
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        with psycopg.connect(database_url) as connection:
            connection.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}")

    outcomes = apply_writes(database, [ratings(("u", "lost", 1)), drop_connections])
    assert [type(outcome) for outcome in outcomes] == [UnavailableError] * 2
    assert rate(database, ("u", "i", 3)) == 1
    drop_connections()
    assert rate(database, ("u", "j", 3)) == 2


@on_postgres
def test_an_import_holds_up_only_the_writes_that_need_its_rows(database):
    rate(database, ("old", "i", 3))
    with ThreadPoolExecutor() as pool, bulk_writing(database) as importing:
        resolve_keys(importing, tables.users, ["imported"])
        group = [ratings(("imported", "i", 1)), ratings(("new", "i", 2)), erase_user("old")]
        clash, stored, erasure = pool.submit(apply_writes, database, group).result()
    assert isinstance(clash, UnavailableError)
    assert "while an import is running" in str(erasure)
    assert (stored, importing.state.revision) == (2, 3)


@on_postgres
def test_an_import_and_a_writer_that_wait_for_each_other_do_not_end_the_import(database):
    holds_the_revision = threading.Event()

    def wait_for_the_import(transaction):
        transaction.connection.execute(text("SET LOCAL lock_timeout = 1500; SET LOCAL deadlock_timeout = '1h'"))
        holds_the_revision.set()
        resolve_keys(transaction, tables.users, ["imported"])

    with ThreadPoolExecutor() as pool, bulk_writing(database) as importing:
        resolve_keys(importing, tables.users, ["imported"])
        writer = pool.submit(apply_writes, database, [wait_for_the_import])
        assert holds_the_revision.wait(60)
    assert isinstance(writer.result()[0], UnavailableError)
    assert ask(database, count_rows)["users"] == 1
