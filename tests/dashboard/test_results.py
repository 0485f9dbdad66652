"""The results page, in a browser."""

from playwright.sync_api import expect

from tests.dashboard.conftest import MARKUP, ODD_ID
from tests.support.server import wait_until


def test_a_test_is_started_read_and_adopted_from_the_page(server, page):
    server.ask("PUT", "/v1/admin/placements/shelf", {"list": "trending", "options": {"days": 400}})
    page.goto("/dashboard/results?placement=shelf")
    page.get_by_label("Name").fill("holdout")
    page.get_by_label("Compare with").select_option("no row")
    page.get_by_label("Judge by").select_option("click rate")
    page.get_by_role("button", name="Start the test").click()
    card = page.locator("#test-holdout")
    expect(card).to_contain_text("Too early to tell")
    expect(card.get_by_role("button", name="Adopt")).to_have_count(0)

    events = []
    for user_id in (f"browser-{number}" for number in range(120)):
        (row,) = server.post("/v1/page", {"placements": ["shelf"], "user_id": user_id})["rows"]
        if row["items"]:
            pair = {"user_id": user_id, "item_id": ODD_ID}
            events.append(pair | {"type": "click", "list_id": row["list_id"]})
    server.post("/v1/events", events)
    server.post("/v1/events", {"user_id": events[0]["user_id"], "item_id": ODD_ID, "type": "purchase", "value": 1234.5})
    wait_until(lambda: server.get("/v1/admin/ab-tests/holdout")["arms"][1]["click_rate"] == 1, seconds=30)

    page.set_viewport_size({"width": 375, "height": 700})
    page.goto("/dashboard/results?placement=shelf")
    expect(page.locator("#totals dd")).to_have_text(["120", "0", str(len(events)), "1", "1,234.50"])
    expect(page.locator("#top-items")).to_contain_text(MARKUP)
    expect(page.get_by_role("img", name="Revenue, by day")).to_be_visible()
    expect(card).to_contain_text("current beats none")
    expect(card.locator(".interval.good")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    card.get_by_role("button", name="Adopt the winner").click()
    expect(card).to_contain_text("current was adopted")
    page.goto("/dashboard/results")
    expect(page.locator("#ended")).to_contain_text("holdout")
    server.delete("/v1/admin/placements/shelf")
    for user_id in (event["user_id"] for event in events):
        server.delete(f"/v1/users/{user_id}")
