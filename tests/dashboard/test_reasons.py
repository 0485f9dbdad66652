"""What the pages say of why an item is listed, and of what it earned."""

from playwright.sync_api import expect

from tastegraph.model.signals.table import SIGNALS


def test_each_line_gives_the_apis_cause_with_the_users_rating_and_owns_up_to_popularity(page, server):
    kinds = set()
    server.post("/v1/users", {"user_id": "newcomer"})
    for user in ("u4", "u5", "newcomer"):
        entries = server.get(f"/v1/users/{user}/recommendations", because=True, explain=True)["items"]
        ratings = {row["item_id"]: row["rating"] for row in server.get(f"/v1/users/{user}/ratings")["ratings"]}
        page.goto(f"/dashboard/user?id={user}")
        for entry, line in zip(entries, page.locator("#list summary").all_inner_texts(), strict=True):
            cause = entry["because"]
            if cause["kind"] == "item" and cause["item_id"] in ratings:
                assert line.startswith(f"Because of {cause['title']}, rated ★ {ratings[cause['item_id']]:g}")
                kinds.add("rated")
            if entry["reasons"][0]["signal"] == "popularity":
                assert "popular" in line.lower()
                kinds.add("popular")
    assert kinds == {"rated", "popular"}


def test_a_new_item_is_called_new_whatever_it_resembles(page, server):
    like = server.get(f"/v1/items/{server.top('u4')[0]}")
    server.post("/v1/items", {"item_id": "debut", "attributes": like["attributes"], "tags": ["debut"]})
    page.goto("/dashboard/playground?where=tag:debut")
    expect(page.locator("#list summary")).to_contain_text(["A new item"])
    server.delete("/v1/items/debut")


def test_each_signal_is_explained_by_its_sentence(page, server):
    strongest = server.get("/v1/users/u4/recommendations", explain=True)["items"][0]["reasons"][0]["signal"]
    for path, opener in (("user?id=u4", "#list summary"), ("models", ".glossary summary")):
        page.goto(f"/dashboard/{path}")
        page.locator(opener).first.click()
        expect(page.get_by_text(SIGNALS[strongest].sentence).first).to_be_visible()


def test_a_seen_item_has_its_date_and_repeats_can_be_allowed(page, server):
    server.post("/v1/ratings", {"user_id": "once", "item_id": "b9", "rating": 5, "timestamp": "2024-03-04T23:00:00Z"})
    page.goto("/dashboard/user?id=once&why=b9")
    expect(page.locator("#diagnosis")).to_contain_text("already seen it, last on 2024-03-04")
    page.get_by_label("Allow repeats").check()
    expect(page.locator("#diagnosis")).to_contain_text("at place")


def test_the_overview_shows_what_a_placement_earned(page, server):
    server.ask("PUT", "/v1/admin/placements/window", {"list": "popular"})
    (row,) = server.post("/v1/page", {"placements": ["window"], "user_id": "buyer"})["rows"]
    event = {"user_id": "buyer", "item_id": row["items"][0]["item_id"]}
    server.post("/v1/events", {**event, "type": "click", "list_id": row["list_id"]})
    server.post("/v1/events", {**event, "type": "purchase", "value": 1234.5})
    page.goto("/dashboard")
    expect(page.locator("#earned tr", has_text="window").locator("td")).to_have_text(["1", "1", "1", "1,234.50"])
