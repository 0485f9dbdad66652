import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select, update

from tastegraph.errors import ConflictError, InvalidInputError
from tastegraph.jobs import queue, running
from tastegraph.jobs.running import run_job, train_now
from tastegraph.jobs.schedule import due_retraining, start_next_job
from tastegraph.model.train import train
from tastegraph.store.database import Lock
from tastegraph.store.tables import erasures, jobs, model_chunks, models
from tastegraph.store.times import DAY, HOUR, now
from tastegraph.store.transaction import bulk_writing
from tastegraph.store.versions import activate, list_versions, load_version, prune_versions
from tastegraph.store.writes import erase_user
from tests.support.writing import apply_write, ask, eventually, rate, rate_in_two_groups, state_of

MINUTE = HOUR // 60


@pytest.fixture
def store(database):
    rate_in_two_groups(database)
    return database


def due(database, later=MINUTE):
    request = ask(database, due_retraining, database.settings, now() + later)
    return request and request.reason


def start_automatic(database, reason):
    with database.write(Lock.JOBS) as connection:
        return queue.start(connection, queue.add(connection, queue.Request("default", {}, reason)))


def let_the_lease_lapse(database):
    with database.write() as connection:
        connection.execute(update(jobs).values(heartbeat_at=now() - MINUTE))


def let_time_pass(database, time):
    columns = erasures.c.time, models.c.data_time, models.c.created_at, models.c.chosen_at, jobs.c.finished_at
    with database.write() as connection:
        for column in columns:
            connection.execute(update(column.table).where(column > 0).values({column: column - time}))


def count_chunks(database):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(model_chunks))


def train_with_objection(monkeypatch, objection):
    real = running.train
    monkeypatch.setattr(running, "train", lambda *a, **k: dataclasses.replace(real(*a, **k), objection=objection))


def test_requests_for_the_same_training_join_the_queued_one(database):
    with ThreadPoolExecutor() as pool:
        assert {job.id for job in pool.map(lambda _: queue.enqueue(database), range(6))} == {1}
    assert [queue.enqueue(database, "spgraph", {"restart": value}).id for value in ("0.5", 0.5)] == [2, 2]
    assert start_next_job(database).id == 1
    assert queue.enqueue(database).id == 3
    with pytest.raises(InvalidInputError, match="no parameter 'restrat'"):
        queue.enqueue(database, "spgraph", {"restrat": 0.5})


def test_a_training_waits_for_the_one_that_is_running(store):
    stages = []
    with ThreadPoolExecutor() as pool:
        first = start_automatic(store, "growth")
        second = pool.submit(train_now, store, progress=lambda stage, _: stages.append(stage))
        assert eventually(lambda: stages)[0] == "Waiting for another training to end"
        with store.write() as connection:
            queue.finish(connection, first)
        assert second.result().id == state_of(store).active_model_id


def test_a_job_shows_its_progress(store):
    def wait_until_shown(stage, done):
        if done == 0:
            eventually(lambda: ask(store, queue.get_job, 1).stage == "Reading the store")

    train_now(store, progress=wait_until_shown)
    job = ask(store, queue.get_job, 1)
    assert (job.status, job.progress, job.model_id) == ("succeeded", 1, 1)


def test_a_job_that_keeps_killing_its_worker_is_given_up(database):
    job = queue.enqueue(database)
    for attempt in range(queue.MAX_ATTEMPTS):
        assert start_next_job(database).attempts == attempt + 1
        assert start_next_job(database) is None
        let_the_lease_lapse(database)
    assert start_next_job(database) is None
    job = ask(database, queue.get_job, job.id)
    assert job.status == "failed"
    assert "run out of memory" in job.error


def test_a_lease_does_not_lapse_while_an_import_keeps_heartbeats_out(database):
    start_automatic(database, "growth")
    let_the_lease_lapse(database)
    with bulk_writing(database):
        pass
    assert start_next_job(database) is None


@pytest.mark.parametrize("frozen_at", [0, 0.97, 1], ids=["reading", "saving", "activating"])
def test_a_worker_that_wakes_after_a_takeover_saves_and_activates_nothing(store, monkeypatch, frozen_at):
    stale, left = start_automatic(store, "no model"), []

    def take_over(done):
        while done >= frozen_at and not left:
            let_the_lease_lapse(store)
            if start_next_job(store):
                left.append(count_chunks(store))

    promote = running._promote
    monkeypatch.setattr(running, "_promote", lambda *arguments: take_over(1) or promote(*arguments))
    with pytest.raises(ConflictError, match="taken over"):
        run_job(store, stale, lambda _, done: take_over(min(done, 0.99)))
    assert (state_of(store).active_model_id, ask(store, list_versions), [count_chunks(store)]) == (None, [], left)
    assert ask(store, queue.get_job, stale.id).status == "running"


def test_pruning_spares_the_model_that_another_worker_is_saving(store):
    version = train_now(store, "spgraph", progress=lambda *_: prune_versions(store))
    assert load_version(store, version.id)


def test_training_on_nothing_says_what_is_missing(database, cli):
    outcome = cli("train", check=False)
    assert outcome.code == 1
    assert ask(database, queue.get_job, 1).error in outcome.err
    assert due(database) is None


def test_a_training_that_fails_while_saving_leaves_no_chunks(store):
    def fail(stage, done):
        if stage == "Saving the model" and done > 0.97:
            raise OSError

    with pytest.raises(OSError):
        train_now(store, progress=fail)
    with store.read() as connection:
        assert connection.execute(model_chunks.select()).first() is None


def test_a_poor_model_does_not_replace_a_serving_one(store, cli, monkeypatch):
    train_with_objection(monkeypatch, "It is worse than popularity.")
    assert "only because there is no other" in cli("train").out
    with bulk_writing(store):
        pass
    assert "tastegraph models activate 2" in cli("train", check=False).err
    job = ask(store, queue.get_job, 2)
    assert (job.status, job.error) == ("failed", "Model 2 did not replace model 1: It is worse than popularity.")
    assert (state_of(store).active_model_id, due(store)) == (1, None)
    assert "rejected" in cli("models").out


def test_a_model_that_is_not_finite_never_serves_even_as_the_only_one(store, cli, monkeypatch):
    def broken(*arguments, **options):
        model = train(*arguments, **options)
        model.lists.edges.data[...] = float("nan")
        return dataclasses.replace(model, objection="It is not finite.")

    monkeypatch.setattr(running, "train", broken)
    assert "not finite" in cli("train", check=False).err
    assert "not finite" in ask(store, queue.get_job, 1).error
    assert (state_of(store).active_model_id, ask(store, list_versions)) == (None, [])


def test_it_retrains_for_each_stated_reason_and_not_otherwise(store):
    assert due(store) == "no model"
    rows = train_now(store).feedback_rows
    assert due(store, later=48 * HOUR) is None
    rate(store, *(("new", item, 3) for item in range(rows // 10 - 1)))
    assert (due(store), due(store, later=24 * HOUR)) == (None, "age")
    rate(store, ("newer", "a", 3), ("newer", "b", 3))
    assert due(store) == "growth"
    with bulk_writing(store):
        pass
    assert (due(store, later=-MINUTE), due(store)) == (None, "import")
    store.settings = store.settings.model_copy(update={"auto_retrain": False})
    assert due(store) is None


def test_a_failed_retraining_is_not_repeated_at_once(store):
    job = start_automatic(store, "no model")
    with store.write() as connection:
        queue.finish(connection, job, "Out of memory.")
    assert (due(store), due(store, later=2 * HOUR)) == (None, "no model")


def test_a_retraining_keeps_the_method_that_was_chosen(store, cli):
    cli("train", "--method", "spgraph", "--set", "restart=0.5")
    with bulk_writing(store):
        pass
    store.settings = store.settings.model_copy(update={"retrain_delay_seconds": 0})
    job = start_next_job(store)
    assert (job.reason, job.method, job.parameters) == ("import", "spgraph", {"restart": 0.5})


def test_a_rollback_holds_until_someone_retrains_by_hand(store, monkeypatch):
    train_with_objection(monkeypatch, None)
    train_now(store)
    train_now(store)
    under_way = start_automatic(store, "growth")
    activate(store, 1)
    run_job(store, under_way)
    rate_in_two_groups(store)
    assert (state_of(store).active_model_id, due(store)) == (1, None)
    train_now(store)
    rate_in_two_groups(store)
    assert (state_of(store).active_model_id, due(store)) == (4, "growth")


def test_of_a_rollback_and_a_manual_training_the_later_wins(store, cli, monkeypatch):
    train_with_objection(monkeypatch, None)
    train_now(store)
    train_now(store)
    with monkeypatch.context() as patch:
        real = running.train
        patch.setattr(running, "train", lambda *a, **k: activate(store, 1) and real(*a, **k))
        assert "Model 3 did not replace the active one" in cli("train", check=False).err
    assert (state_of(store).active_model_id, state_of(store).held) == (1, True)

    queue.enqueue(store)
    activate(store, 2)
    queue.enqueue(store)  # joins the one from before the rollback
    run_job(store, start_next_job(store))
    assert (state_of(store).active_model_id, state_of(store).held) == (4, False)


@pytest.mark.parametrize("obstacle", ["rollback", "rejection", "no automatic retraining"])
def test_the_active_version_forgets_an_erased_user_in_time(store, monkeypatch, obstacle):
    train_with_objection(monkeypatch, "It is worse than popularity." if obstacle == "rejection" else None)
    store.settings = store.settings.model_copy(update={"auto_retrain": obstacle != "no automatic retraining"})
    train_now(store)
    apply_write(store, erase_user("u0"))
    if obstacle != "no automatic retraining":
        train_now(store)
    if obstacle == "rollback":
        activate(store, 1)
    let_time_pass(store, 23 * HOUR)
    assert start_next_job(store) is None
    let_time_pass(store, HOUR)
    replacement = run_job(store, start_next_job(store))
    assert (state_of(store).active_model_id, state_of(store).held) == (replacement.id, obstacle == "rollback")
    let_time_pass(store, 6 * DAY)
    prune_versions(store)
    assert 1 not in [version.id for version in ask(store, list_versions)]
    assert due(store) is None


def test_a_rollback_past_an_erasure_gets_a_day_but_cannot_put_off_the_limit(store):
    train_now(store, "spgraph")
    apply_write(store, erase_user("u0"))
    train_now(store, "spgraph")
    for days, reason in [(3, None), (4, "erasure")]:
        let_time_pass(store, days * DAY)
        activate(store, 1)
        assert due(store) == reason


def test_a_version_that_cannot_be_replaced_is_withdrawn_at_the_limit(store):
    train_now(store, "spgraph")
    for user in range(12):
        apply_write(store, erase_user(f"u{user}"))
    let_time_pass(store, DAY)
    running.run_for_worker(store, start_next_job(store))
    prune_versions(store)
    assert (ask(store, queue.get_job, 2).status, state_of(store).active_model_id) == ("failed", 1)
    let_time_pass(store, 6 * DAY)
    prune_versions(store)
    assert (state_of(store).active_model_id, count_chunks(store)) == (None, 0)
