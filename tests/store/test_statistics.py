from datetime import date

import pytest

from tastegraph.store import statistics, writes
from tastegraph.store.records import Event, Rating
from tests.support.writing import apply_write, ask


@pytest.fixture
def feedback(database, cli, tmp_path):
    (tmp_path / "undated.csv").write_text("user_id,item_id,rating\nann,c,4\n")
    cli("import", "ratings", tmp_path / "undated.csv")
    cli("import", "events", tmp_path / "undated.csv", "--ignore", "rating", "--type", "cart")
    dated = {"a": "1969-12-31T23:00", "b": "2024-03-04T23:59"}
    ratings = [Rating(user_id="ann", item_id=item, rating=2.5, timestamp=time) for item, time in dated.items()]
    apply_write(database, writes.add_ratings(ratings))
    view = Event(user_id="ann", item_id="a", type="view", count=3, timestamp="2024-03-05")
    apply_write(database, writes.add_events([view]))


def test_statistics_count_by_value_and_by_day(database, feedback):
    found = ask(database, statistics.read_statistics)
    assert found.ratings_by_value == {2.5: 2, 4: 1} and not found.is_estimate
    assert found.ratings_by_day == {date(1969, 12, 31): 1, date(2024, 3, 4): 1}
    assert found.events_by_day == {date(2024, 3, 5): 1}


def test_a_large_stores_statistics_are_scaled_up_from_a_sample(database, monkeypatch):
    ratings = [Rating(user_id=u, item_id=i, rating=1 if u < 10 else 5) for u in range(30) for i in range(40)]
    apply_write(database, writes.add_ratings(ratings))
    monkeypatch.setattr(statistics, "MOST_ROWS_GROUPED", 120)
    found = ask(database, statistics.read_statistics)
    assert found.is_estimate and found.counts["ratings"] == 1200
    assert found.ratings_by_value == pytest.approx({1: 400, 5: 800}, rel=0.1)


def test_a_history_mixes_ratings_and_events_newest_first(database, feedback):
    rows = ask(database, lambda connection: statistics.latest_feedback(connection, 1, 0, 10))
    assert [(row.item_id, row.type, row.amount) for row in rows[:3]] == [
        ("a", "view", 3),
        ("b", None, 2.5),
        ("a", None, 2.5),
    ]
    assert {(row.type, row.time) for row in rows[3:]} == {(None, None), ("cart", None)}
    assert ask(database, lambda connection: statistics.latest_feedback(connection, 1, 1, 2)) == rows[1:3]
