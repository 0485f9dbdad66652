"""The backup and restore that docs/deployment.md describes."""

import subprocess
from contextlib import closing

import pytest

from tastegraph.jobs.running import train_now
from tastegraph.settings import Settings
from tastegraph.store.browsing import count_rows, get_entity
from tastegraph.store.changes import read_changes
from tastegraph.store.contents import read_user_ids
from tastegraph.store.erased import erasure_times
from tastegraph.store.keys import create_key, key_digest, key_scopes, revoke_key
from tastegraph.store.opening import open_database
from tastegraph.store.versions import load_active
from tastegraph.store.writes import erase_user
from tests.support.commands import COMMAND, environment, run_cli
from tests.support.stores import empty_store, opened
from tests.support.writing import act, apply_write, ask, rate, rate_in_two_groups, state_of

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def copy_by_backup(database, new_url, folder):
    if database.is_sqlite:
        run_cli(database.settings.database_url, "backup", folder / "backup.db")
        assert "is not here" in run_cli(new_url, "restore", folder / "backup.db").out
    else:
        dump = folder / "backup.dump"
        subprocess.run(["pg_dump", "--format", "custom", "--file", dump, database.settings.database_url], check=True)
        subprocess.run(["pg_restore", "--no-owner", "--dbname", new_url, dump], check=True)


def test_a_restored_backup_has_the_data_keys_and_model_and_goes_on_from_there(database, tmp_path_factory):
    rate_in_two_groups(database)
    version, (_, secret) = train_now(database), create_key(database, "shop", "read")
    counts, folder = ask(database, count_rows), tmp_path_factory.mktemp("restored")

    with empty_store("sqlite" if database.is_sqlite else "postgres", folder) as new_url:
        copy_by_backup(database, new_url, folder)
        rate(database, ("lost", "i0", 1))
        with closing(open_database(Settings(database_url=new_url))) as restored:
            assert ask(restored, count_rows) == counts
            assert ask(restored, key_scopes) == {key_digest(secret): "read"}
            assert load_active(restored)[0] == version

            rate(restored, ("new", "i0", 5))
            rate(restored, ("new", "i1", 5))
            assert ask(restored, get_entity, "user", "new").key == counts["users"] + 1
            # A server's cached snapshot from before the restore must not be taken for this store's past.
            assert not read_changes(restored, state_of(database)).complete


@on_sqlite
def test_a_restore_waits_for_an_unused_store_and_revives_no_erased_user_or_revoked_key(database, cli, tmp_path):
    backup, gone = tmp_path / "backup.db", "gone@example.org"
    rate(database, ("stays", "i", 3), (gone, "i", 3), ("returned", "i", 3))
    apply_write(database, erase_user("returned"))
    rate(database, ("returned", "j", 3))
    (revoked, _), (_, secret) = create_key(database, "leaked", "admin"), create_key(database, "shop", "read")
    cli("backup", backup)
    assert backup.stat().st_mode & 0o077 == 0
    act(database, {"user_id": "newer", "event_id": "order-1"}, {"user_id": "lost"})
    for user in (gone, "newer"):
        apply_write(database, erase_user(user))
    revoke_key(database, revoked.id)
    before, times = state_of(database), ask(database, erasure_times, [gone, "newer"])

    refused = subprocess.run(
        [*COMMAND, "restore", backup], env=environment(database.settings.database_url), capture_output=True, text=True
    )
    assert "is in use" in refused.stderr
    assert state_of(database) == before

    database.close()
    assert "erased again: 1. Keys revoked again: 1." in cli("restore", backup).out
    assert [path.name for path in tmp_path.iterdir() if gone.encode() in path.read_bytes()] == ["backup.db"]
    with opened(database.settings.database_url) as restored:
        act(restored, {"user_id": "newer", "event_id": "order-1"})
        assert set(ask(restored, read_user_ids)) == {None, "stays", "returned"}
        assert ask(restored, erasure_times, [gone, "newer"]) == times
        assert list(ask(restored, key_scopes)) == [key_digest(secret)]


@on_sqlite
def test_a_bad_backup_or_restore_is_refused_and_loses_nothing(database, cli, tmp_path):
    rate_in_two_groups(database)
    before, backup, bad = state_of(database), tmp_path / "backup.db", tmp_path / "bad.db"
    cli("backup", backup)
    database.close()
    for target in (backup, database.file):
        assert "exists already" in cli("backup", target, check=False).err
    assert "no file" in cli("restore", bad, check=False).err
    for contents in (b"", b"user_id,item_id\n" * 100, backup.read_bytes()[:-8192]):
        bad.write_bytes(contents)
        assert "whole Tastegraph store" in cli("restore", bad, check=False).err
    assert state_of(database) == before

    database.close()
    database.file.write_bytes(b"damaged " * 1000)
    assert "move it" in cli("restore", backup, check=False).err
    database.file.unlink()
    cli("restore", backup)
    assert ask(database, count_rows)["users"] == 12
    assert not list(tmp_path.glob("*partial*"))
