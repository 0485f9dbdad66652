"""Results and tests as a shop meets them: through the client, on two replicas of one PostgreSQL store."""

import csv
import random
import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tastegraph import Client
from tastegraph.errors import TastegraphError
from tests.support.commands import run_cli
from tests.support.server import ADMIN_KEY, Server, running, wait_until
from tests.support.stores import empty_store

OPTIONS = {"n": 4, "fields": ["price"], "where": ["price:0.."]}
HOLDOUT = {"nothing": {"list": "none"}, "ours": {"options": {"n": 3}}}
FIGURES = ("lists", "impressions", "clicks", "purchases", "revenue")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("replica") for _ in range(2)]
    with (
        empty_store("postgres", None) as url,
        running(*(Server(url, folder, "--no-worker") for folder in folders)) as pair,
    ):
        pair[0].post("/v1/items", [{"item_id": f"i{n}", "attributes": {"price": n + 0.25}} for n in range(8)])
        yield pair


@pytest.fixture
def clients(servers):
    with Client(servers[0].url, ADMIN_KEY) as first, Client(servers[1].url, ADMIN_KEY) as second:
        yield first, second


@pytest.fixture
def name(request, clients):
    """Of a new placement."""
    name = request.node.originalname[:60]
    clients[0].put_placement(name, {"list": "popular", "options": OPTIONS})
    return name


def shop(user_id, row, dice):
    """A shopper's events, and what they add to the placement. One with no row buys something else."""
    events, earned, spent = [], Counter(lists=1, impressions=len(row["items"])), 0

    def add(kind, item_id, **more):
        events.append({"user_id": user_id, "item_id": item_id, "type": kind, "timestamp": datetime.now(UTC), **more})

    for entry in row["items"]:
        item_id, price = entry["item_id"], entry["attributes"]["price"]
        add("impression", item_id, list_id=row["list_id"])
        if (luck := dice.random()) < 0.5:
            add("click", item_id, list_id=row["list_id"])
            earned["clicks"] += 1
        if luck < 0.3:
            add("purchase", item_id, value=price)
            if luck < 0.1:
                add("refund", item_id)
            else:
                earned.update(purchases=1, revenue=price)
                spent += price
    if dice.random() < 0.3:
        add("purchase", "found-by-search", value=50.0)
        spent += 50
    return events, earned, spent


def test_scripted_shoppers_with_retries_and_a_restart_give_the_scripts_totals(servers, clients, name, tmp_path):
    revision = clients[0].start_ab_test(name, name, HOLDOUT)
    servers[1].get("/v1/popular", after=revision)
    dice, expected, arms, spending = random.Random(0), Counter(), {}, Counter()
    for visit in range(60):
        if visit == 30:
            servers[1].stop()
            servers[1].start()
        user_id = f"shopper-{visit % 40}"
        (row,) = dice.choice(clients).page(name, user_id)["rows"]
        assert arms.setdefault(user_id, row["arm"]) == row["arm"]
        assert len(row["items"]) == {"nothing": 0, "ours": 3}[row["arm"]]
        events, earned, spent = shop(user_id, row, dice)
        expected.update(earned)
        spending[user_id] += spent
        dice.shuffle(events)
        for part in (events[:2], events[2:], events[1:4]):
            dice.choice(clients).add_events(part)

    def totals(client):
        (found,) = client.results(placement=name)
        return {figure: found[figure] for figure in FIGURES}

    wait_until(lambda: totals(clients[0]) == totals(clients[1]) == dict(expected), seconds=30)
    assert min(expected.values()) > 0
    by_arm = defaultdict(list)
    for user_id, arm in arms.items():
        by_arm[arm].append(spending[user_id])
    for arm in clients[1].ab_test(name)["arms"]:
        spent = by_arm[arm["arm"]]
        assert arm["users"] == len(spent)
        assert arm["conversion"] == pytest.approx(sum(map(bool, spent)) / len(spent))
        assert arm["revenue_per_user"] == pytest.approx(sum(spent) / len(spent))

    url = servers[0].database_url
    shown = run_cli(url, "results", "--placement", name).out
    assert re.search(rf"{name} +60 +{expected['impressions']} .* {expected['revenue']:.2f}", shown)
    assert clients[0].ab_test(name)["verdict"] in shown
    run_cli(url, "export", "results", tmp_path / "days.csv", "--placement", name)
    days = csv.DictReader((tmp_path / "days.csv").read_text().splitlines())
    assert sum(float(day["revenue"]) for day in days) == expected["revenue"]
    assert f'tastegraph_placement_lists_total{{placement="{name}"}} 60.0' in servers[1].http.get("/metrics").text


def test_a_running_test_cannot_be_mixed_with_a_change(clients, name):
    client = clients[0]
    for _ in range(2):
        client.start_ab_test(name, name, HOLDOUT)
    for change in (
        lambda: client.start_ab_test(name, name, HOLDOUT, shares=[1, 2]),
        lambda: client.start_ab_test("another", name, HOLDOUT),
        lambda: client.put_placement(name, {"list": "trending"}),
        lambda: client.delete_placement(name),
        lambda: client.delete_ab_test(name),
    ):
        with pytest.raises(TastegraphError, match="Stop it"):
            change()
    with pytest.raises(TastegraphError, match="no winner"):
        client.adopt_arm(name)
    assert client.page(name)["rows"][0]["arm"] is None

    client.adopt_arm(name, "ours")
    assert client.placement(name)["options"] == OPTIONS | {"n": 3}
    assert client.page(name, "ann")["rows"][0]["arm"] is None
    assert [(test["status"], test["adopted"]) for test in client.ab_tests() if test["name"] == name] == [
        ("stopped", "ours")
    ]
    with pytest.raises(TastegraphError, match="has ended"):
        client.start_ab_test(name, name, HOLDOUT)
    client.delete_ab_test(name)
    client.start_ab_test(name, name, HOLDOUT)


def test_arms_get_their_shares_and_two_tests_are_independent(clients, name):
    client = clients[0]
    client.put_placement("beside", {"list": "popular"})
    for placement in (name, "beside"):
        client.start_ab_test(placement, placement, HOLDOUT, shares={"ours": 3, "nothing": 1})
    pairs = Counter(tuple(row["arm"] for row in client.page([name, "beside"], n)["rows"]) for n in range(400))
    assert 170 < pairs["ours", "ours"] < 280  # 225, give or take 10
    assert min(pairs["ours", "nothing"], pairs["nothing", "ours"]) > 35  # 75, give or take 8


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"placement": "nowhere"}, "placement: there is no"),
        ({"arms": {"alone": {}}}, "arms"),
        ({"arms": {"a": {}, "b": {"options": {"where": ["prize:1.."]}}}}, "arms.b.options"),
        ({"arms": {"a": {}, "b": {"public": True}}}, "public"),
        ({"shares": {"nothing": 1, "theirs": 1}}, "one number for each arm"),
        ({"shares": [1, 1000]}, "at least 1%"),
        ({"metric": "clicks"}, "click_rate"),
    ],
)
def test_a_bad_plan_is_refused_by_its_field(servers, name, change, words):
    answer = servers[0].http.put("/v1/admin/ab-tests/bad", json={"placement": name, "arms": HOLDOUT} | change)
    assert (answer.status_code, words in answer.text) == (422, True), answer.text
    assert servers[0].http.get("/v1/admin/ab-tests/bad").status_code == 404


def test_a_period_may_be_blank_or_given_as_times(servers, clients, name):
    start = datetime.now(UTC)
    clients[0].page(name)
    wait_until(lambda: clients[0].results(start, datetime.now(UTC), name)[0]["lists"] == 1, seconds=30)
    blank = servers[0].get("/v1/admin/results?from=&until=&placement=")
    assert name in [each["placement"] for each in blank["placements"]]
    with pytest.raises(TastegraphError, match="from: give an ISO 8601"):
        clients[0].results("soon")


def test_the_manuals_examples_run(clients):
    client = clients[0]
    client.put_placement("home", {})
    manual = (Path(__file__).parents[2] / "docs/results.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, {"client": client})
    wait_until(lambda: client.results(placement="home")[0]["revenue"] == 19.99, seconds=30)
    assert client.results("2020-01-01", "2020-12-31", "home")[0]["days"] == []
    assert client.ab_test("spring")["status"] == "stopped"
    with pytest.raises(TastegraphError, match="until: it is before from"):
        client.results("2021-01-01", "2020-12-31")
