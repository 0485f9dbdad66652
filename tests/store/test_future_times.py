"""Times in the future are refused, and those that an earlier release stored do no harm."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest
from pydantic import ValidationError
from sqlalchemy import update

from tastegraph.store.browsing import get_entity, user_events, user_ratings
from tastegraph.store.changes import read_changes
from tastegraph.store.contents import read_contents
from tastegraph.store.feedback import EVENTS, RATINGS
from tastegraph.store.records import Event, Rating
from tastegraph.store.statistics import latest_feedback
from tastegraph.store.times import to_stored
from tests.support.writing import act, ask, rate, state_of

FAR = datetime(2099, 1, 1, tzinfo=UTC)


def misdate(database):
    with database.write() as connection:
        for table in (RATINGS.table, EVENTS.table):
            connection.execute(update(table).values(time=to_stored(FAR)))


def rating_of(database):
    return ask(database, user_ratings, "u").rows[0]["rating"]


@pytest.mark.parametrize(("record", "fields"), [(Event, {}), (Rating, {"rating": 3})])
def test_a_record_may_be_a_day_ahead_and_no_more(record, fields):
    record(user_id="u", item_id="i", timestamp=time.time() + 86_000, **fields)
    with pytest.raises(ValidationError, match=r"timestamp\n.*more than a day in the future"):
        record(user_id="u", item_id="i", timestamp=time.time() + 87_000, **fields)


@pytest.mark.parametrize("kind", ["ratings", "events"])
def test_a_file_names_the_row_that_is_in_the_future(cli, tmp_path, kind):
    (tmp_path / "rows.csv").write_text("user_id,item_id,rating,date\nu,a,3,2024-01-01\nu,b,3,2099-01-01\n")
    summary = cli("import", kind, tmp_path / "rows.csv", "--skip-invalid", "--rejects", tmp_path / "bad.csv").out
    assert "1 stored" in summary
    assert "3, column date: '2099-01-01' is more than a day in the future" in " ".join(summary.split())


def test_a_rating_from_the_future_gives_way_to_any_other(database, cli, tmp_path):
    rate(database, ("u", "i", 1))
    misdate(database)
    rate(database, ("u", "i", 2, 1000))
    assert rating_of(database) == 2

    misdate(database)
    (tmp_path / "ratings.csv").write_text("user_id,item_id,rating,date\nu,i,3,2024-01-01\n")
    cli("import", "ratings", tmp_path / "ratings.csv")
    assert rating_of(database) == 3

    rate(database, ("u", "i", 4, time.time() + 3600))
    rate(database, ("u", "i", 5))
    assert rating_of(database) == 5


def test_stored_future_times_are_kept_but_are_nobodys_latest(database):
    before = state_of(database)
    rate(database, ("u", "rated", 5))
    act(database, {"item_id": "bought"})
    misdate(database)
    act(database, {"item_id": "latest", "timestamp": 1000})

    key = ask(database, get_entity, "user", "u").key
    for cells in (read_contents(database).data.histories.cells, read_changes(database, before).feedback[key].cells):
        np.testing.assert_equal(cells.time, [np.nan, np.nan, 1000])
    assert ask(database, latest_feedback, key, 0, 1)[0].item_id == "latest"
    assert ask(database, user_events, "u").rows[0]["timestamp"] == FAR
