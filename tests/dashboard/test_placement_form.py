"""Editing a placement beside its preview."""

from playwright.sync_api import expect

from tests.dashboard.conftest import MARKUP, ODD_ID


def test_a_placement_is_drafted_previewed_saved_and_restored(page, server):
    picture = server.url.replace("127.0.0.1", "localhost") + "/dashboard/static/logo.svg"  # another origin
    page.route(picture, lambda route: route.continue_())
    server.post("/v1/items", {"item_id": "b7", "attributes": {"image": picture}})
    page.goto("/dashboard/placements")
    page.get_by_label("A new placement's name").fill("drafted")
    page.get_by_role("button", name="Create").click()
    entries, first, second = page.locator("#row li"), *(page.get_by_label(f"Rule {row}") for row in (1, 2))
    page.get_by_label("How many").fill("3")
    first.get_by_label("Item id").fill("b7")
    second.get_by_label("Item id").fill(ODD_ID)
    second.get_by_label("From").fill("2090-01-01")
    expect(page.locator("#row")).to_contain_text("outside its dates")
    expect(entries).to_have_count(3)
    expect(entries.first).to_contain_text("Pinned by rule 1")
    expect(entries.first.locator("img")).not_to_have_js_property("naturalWidth", 0)
    page.get_by_label("Date").fill("2090-01-02")
    expect(entries.nth(1)).to_contain_text(MARKUP)
    page.get_by_label("Why not this item?").fill("nothing")
    expect(page.locator("#row")).to_contain_text("no such item")
    assert server.http.get("/v1/admin/placements/drafted").status_code == 404

    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    saved = server.get("/v1/admin/placements/drafted")
    assert (saved["options"], saved["rules"]) == ({"n": 3}, [{"pin": "b7"}, {"pin": ODD_ID, "from": "2090-01-01"}])

    page.get_by_role("textbox", name="Where").fill("nosuch:thing")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#outcome")).to_contain_text("Not saved. options.where")
    expect(page.get_by_role("textbox", name="Where").first).to_have_value("nosuch:thing")
    assert server.get("/v1/admin/placements/drafted") == saved

    server.ask("PUT", "/v1/admin/placements/drafted", {"list": "popular"})
    page.get_by_role("textbox", name="Where").first.fill("")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#outcome")).to_contain_text("since you opened it")
    page.get_by_role("button", name="Restore version 1").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Version 5 is live")).to_be_visible()
    assert server.get("/v1/admin/placements/drafted")["rules"] == saved["rules"]
    server.delete("/v1/admin/placements/drafted")


def test_saving_an_untouched_form_changes_nothing(page, server):
    options = {"n": 4, "repeats": "only", "because": True, "exclude": ["b1", "b2"], "type": "purchase", "days": 7}
    rules = [{"pin": "b3", "place": 2, "until": "2090-01-01T09:00+01:00"}, {"where": "tag:x"}]
    placement = {"list": "popular", "options": options, "rules": rules, "fill": "trending", "public": True}
    server.ask("PUT", "/v1/admin/placements/untouched", placement)
    page.goto("/dashboard/placement?name=untouched")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert server.get("/v1/admin/placements/untouched")["version"] == 1
    server.delete("/v1/admin/placements/untouched")
