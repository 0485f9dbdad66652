"""Metrics, request ids and logs."""

import json
import logging
import re

from prometheus_client.parser import text_string_to_metric_families

from tastegraph import logs
from tastegraph.web.metrics import Metrics
from tests.support.server import ADMIN_KEY

ROUTE = "GET /v1/users/{user_id}/recommendations"


def scrape(server):
    with server.connect() as http:
        families = text_string_to_metric_families(http.get("/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_metrics_count_the_requests_of_all_workers(replica):
    before = scrape(replica)
    for user_id in ["horror-fan-1"] * 12 + ["a stranger"] * 5 + ["%00"] * 3:
        with replica.connect() as http:
            http.get(f"/v1/users/{user_id}/recommendations?n=1")
    for after in (scrape(replica) for _ in range(4)):
        grown = {series: value - before.get(series, 0) for series, value in after.items()}
        assert (grown["tastegraph_requests_total", ROUTE, "200"], grown["tastegraph_requests_total", ROUTE, "422"]) == (
            17,
            3,
        )
        assert grown["tastegraph_request_seconds_count", ROUTE] == 20
        assert grown["tastegraph_answers_total", "list", "history"] == 12
        assert grown["tastegraph_answers_total", "list", "popularity"] == 5
    assert after["tastegraph_model_age_seconds",] > 0
    assert after["tastegraph_jobs", "failed"] == 0
    assert after["tastegraph_store_up",] == 1


def test_latency_buckets_are_cumulative_over_workers(tmp_path):
    file = (tmp_path / "counts").open("w+b")
    first, second = Metrics(file.fileno(), [ROUTE]), Metrics(file.fileno(), [ROUTE])
    first.count_request(ROUTE, 200, 0.001)
    second.count_request(ROUTE, 200, 0.002)
    second.count_request(ROUTE, 503, 60)
    (latency,) = (family for family in first.families() if family.type == "histogram")
    file.close()
    values = {sample.labels.get("le", sample.name): sample.value for sample in latency.samples}
    assert [values[bound] for bound in ("0.0005", "0.001", "0.0025", "10.0", "+Inf")] == [0, 1, 2, 2, 3]
    assert values["tastegraph_request_seconds_sum"] == 60.003


def test_every_answer_has_a_request_id_and_a_sound_one_is_kept(server):
    ids = [server.http.get(path).headers["x-request-id"] for path in ("/v1/popular", "/v1/popular?x", "/docs", "/no")]
    assert len(set(ids)) == 4
    assert server.http.get("/v1/popular", headers={"X-Request-ID": "trace-7"}).headers["x-request-id"] == "trace-7"
    assert re.fullmatch(
        r"\w+", server.http.get("/v1/popular", headers={"X-Request-ID": 'a" b'}).headers["x-request-id"]
    )


def test_logs_are_json_and_hold_no_key_and_no_user_id(server, name):
    request_id = server.http.get(f"/v1/users/{name}/recommendations").headers["x-request-id"]
    server.http.get(f"/v1/popular?user_id={name}&key={ADMIN_KEY}")
    server.http.get(f"/v1/users/{name}/nowhere")
    (entry,) = (line for line in map(json.loads, server.log.splitlines()) if line.get("request_id") == request_id)
    assert (entry["route"], entry["status"]) == (ROUTE, 200)
    assert name not in server.log
    assert ADMIN_KEY not in server.log


def test_a_logged_exception_shows_where_and_what_but_not_its_data(capsys, monkeypatch, name):
    monkeypatch.setattr(logging.root, "handlers", [])
    logs.configure_logging(as_json=False)
    try:
        {}[name]
    except KeyError:
        logging.getLogger("tastegraph").exception("Failed", extra={"fields": {"request_id": "r1"}})
    logged = capsys.readouterr().err
    assert "ERROR Failed request_id=r1" in logged
    assert "test_monitoring.py" in logged and "KeyError" in logged
    assert name not in logged
