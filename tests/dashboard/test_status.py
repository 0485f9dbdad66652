"""The overview's status line, as a small shop's fortunes change."""

from datetime import UTC, date, datetime, timedelta

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from tastegraph.jobs import queue
from tastegraph.jobs.running import train_now
from tastegraph.store.tables import jobs
from tastegraph.store.times import HOUR, now
from tastegraph.web.dashboard.status import stopped_on
from tests.support.server import serving, wait_until
from tests.support.stores import opened
from tests.support.writing import rate_in_two_groups


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with opened(f"sqlite:///{tmp_path_factory.mktemp('store')}/store.db") as store:
        rate_in_two_groups(store)
        train_now(store)
        yield store


@pytest.fixture(scope="module")
def server(database, tmp_path_factory):
    with serving(database.settings.database_url, tmp_path_factory.mktemp("server"), "--no-worker") as running:
        yield running


def status(page):
    page.goto("/dashboard")
    return " ".join(page.locator("#status").inner_text().split())


def test_it_gives_the_models_age_the_feedback_since_and_a_held_rollback(page, server, database):
    assert status(page) == "Healthy. Model 1 was trained just now. Ratings and events since: 0."
    quarter = server.get("/v1/admin/store")["counts"]["ratings"] // 4
    server.post("/v1/ratings", [{"user_id": f"new{n}", "item_id": "i0", "rating": 4} for n in range(quarter)])
    assert f"since: {quarter} (+25%). The feedback has outgrown the model" in status(page)

    train_now(database)
    server.post("/v1/admin/models/1/activate")
    assert "A rollback holds" in status(page)
    server.post("/v1/admin/models/2/activate")
    assert status(page).startswith("Healthy. Model 2")


def test_it_tells_of_a_job_that_no_worker_takes_and_of_one_that_failed(page, database):
    this_job = update(jobs).where(jobs.c.id == queue.enqueue(database, "default").id)
    assert "No worker" not in status(page)
    with database.write() as connection:
        connection.execute(this_job.values(created_at=now() - HOUR))
        connection.execute(update(jobs).values(heartbeat_at=now() - HOUR))
    assert "No worker is running job" in status(page)
    with database.write() as connection:
        connection.execute(this_job.values(status="failed", finished_at=now(), error=queue.DIED))
    assert f"The last training failed. {queue.DIED}" in status(page)


def test_it_names_data_that_needs_a_look(page, server):
    known = [item["item_id"] for item in server.get("/v1/items")["items"]]
    server.post("/v1/items", [{"item_id": item_id, "title": "A title"} for item_id in known])
    today = datetime.now(UTC)

    def daily(kind, days):
        times = [today - timedelta(day, seconds=n) for day in days for n in range(5)]
        return [{"user_id": "u1", "item_id": "i0", "type": kind, "timestamp": time.isoformat()} for time in times]

    server.post("/v1/events", daily("purchase", range(5, 12)) + daily("view", range(5, 12)) + daily("view_item", [0]))
    server.post("/v1/events", {"user_id": "u1", "item_id": "undefined", "type": "purchse"})
    text = wait_until(lambda: "Unknown event types: “purchse”. " in (text := status(page)) and text, 60)
    assert f"No “purchase” events have arrived since {today - timedelta(5):%-d %b %Y}" in text and "“view”" not in text
    assert "Ids outside the catalogue: 1, such as “undefined”" in text


def test_an_empty_list_is_called_so(page, server):
    assert server.top("u1", exclude=[item["item_id"] for item in server.get("/v1/items")["items"]]) == []
    page.goto("/dashboard")
    expect(page.locator("#answers .bars")).to_contain_text("Empty lists")


def test_it_says_so_when_the_server_has_stopped(page, server):
    status(page)
    server.stop()
    expect(page.locator("#status")).to_have_text("The server is not answering, so this page may be out of date.")


@pytest.mark.parametrize(
    ("days_ago", "each_day", "has_stopped"),
    [
        (range(2, 9), 50, True),
        (range(1, 8), 50, False),  # today is young
        (range(2, 9), 1, False),  # a quiet shop has empty days
        ([9], 5000, False),  # one import
        (range(400, 407), 50, False),  # an old export
    ],
)
def test_only_steady_feedback_can_stop(days_ago, each_day, has_stopped):
    today = date(2025, 3, 1)
    assert bool(stopped_on({today - timedelta(days): each_day for days in days_ago}, today)) == has_stopped
