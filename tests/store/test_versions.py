from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import delete, func, select, update

from tastegraph.errors import ConflictError, NotFoundError
from tastegraph.jobs.running import train_now
from tastegraph.jobs.schedule import due_retraining
from tastegraph.model.format import FORMAT, pack
from tastegraph.model.train import train
from tastegraph.store import chunks
from tastegraph.store.chunks import DamagedModelError
from tastegraph.store.contents import read_contents
from tastegraph.store.tables import model_chunks, models
from tastegraph.store.times import DAY, HOUR, now
from tastegraph.store.transaction import writing
from tastegraph.store.versions import (
    Origin,
    activate,
    list_versions,
    load_active,
    load_version,
    must_be_replaced,
    prune_versions,
    publish,
    save_version,
)
from tastegraph.store.writes import erase_user
from tests.support.writing import apply_write, ask, rate, rate_in_two_groups, state_of


@pytest.fixture(autouse=True)
def feedback(database):
    rate_in_two_groups(database)


def statuses(database):
    return {version.id: version.status for version in ask(database, list_versions)}


def chunk_owners(database):
    with database.read() as connection:
        return set(connection.scalars(select(model_chunks.c.model_id)))


def test_a_model_comes_back_as_it_was_saved(database, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)
    model = train(read_contents(database).data)
    model_id = save_version(database, model, {}, Origin(0, 0, 0, 0))
    with writing(database) as transaction:
        publish(transaction, model_id, "ready")
        assert transaction.connection.scalar(select(func.max(model_chunks.c.position))) > 0
    loaded, saved = load_version(database, model_id)[1], pack(model)[1]
    assert loaded.keys() == saved.keys()
    for name, array in saved.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_a_half_saved_model_is_invisible_and_then_cleared_away(database):
    model_id = save_version(database, train(read_contents(database).data), {}, Origin(0, 0, 0, 0))
    assert statuses(database) == {}
    with pytest.raises(NotFoundError):
        activate(database, model_id)
    prune_versions(database)
    assert chunk_owners(database) == set()


def test_a_damaged_model_gives_way_to_the_one_before(database):
    for _ in range(3):
        train_now(database)
    with database.write() as connection:
        connection.execute(update(model_chunks).filter_by(model_id=3, name="").values(data=b"{}"))
        connection.execute(delete(model_chunks).filter_by(model_id=2).where(model_chunks.c.name != ""))
    assert load_active(database)[0].id == state_of(database).active_model_id == 1
    assert statuses(database) == {3: "damaged", 2: "damaged", 1: "ready"}
    with pytest.raises(DamagedModelError):
        activate(database, 3)


def test_a_model_that_lacks_a_part_is_set_aside_and_trained_again(database):
    model = replace(train(read_contents(database).data), lists={})
    model_id = save_version(database, model, {}, Origin(0, 0, 0, 0))
    with writing(database) as transaction:
        publish(transaction, model_id, "ready")
        transaction.update_state(active_model_id=model_id)
    with pytest.raises(DamagedModelError, match="lacks parts"):
        activate(database, model_id)
    assert load_active(database) is None
    assert ask(database, due_retraining, database.settings, now() + DAY).reason == "no model"


def test_a_newer_format_is_refused_unread_and_an_older_one_is_set_aside(database, cli):
    assert train_now(database, "spgraph").format == FORMAT
    with database.write() as connection:
        connection.execute(update(models).values(format=FORMAT + 1))
        connection.execute(delete(model_chunks))
    with pytest.raises(ConflictError, match=f"format {FORMAT + 1}.*Upgrade"):
        load_active(database)
    assert "Upgrade Tastegraph" in cli("models", "activate", 1, check=False).err
    assert statuses(database) == {1: "ready"}

    train_now(database, "spgraph")
    with database.write() as connection:
        connection.execute(update(models).values(format=FORMAT - 1))
    assert load_active(database) is None
    assert statuses(database) == {1: "damaged", 2: "damaged"}


def test_only_a_few_versions_are_kept(database):
    for _ in range(5):
        train_now(database)
    assert set(statuses(database)) == chunk_owners(database) == {3, 4, 5}


def test_versions_that_knew_an_erased_user_go_in_the_stated_time(database):
    train_now(database)
    apply_write(database, erase_user("u0"))
    train_now(database)
    train_now(database)
    assert set(statuses(database)) == {1, 2, 3}
    database.settings = database.settings.model_copy(update={"erasure_days": 0})
    prune_versions(database)
    assert set(statuses(database)) == {2, 3}


def test_erasing_an_id_again_does_not_put_off_its_first_deadline(database):
    before, settings = train_now(database, "spgraph"), database.settings
    apply_write(database, erase_user("u0"))
    first_deadline = now() + int(settings.retrain_hours * HOUR)
    rate(database, ("u0", "i1", 5))
    between = train_now(database, "spgraph")
    apply_write(database, erase_user("u0"))
    assert ask(database, must_be_replaced, before, settings, first_deadline)
    assert not ask(database, must_be_replaced, between, settings, first_deadline)
    assert ask(database, must_be_replaced, between, settings, now() + int(settings.retrain_hours * HOUR))
