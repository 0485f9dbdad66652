"""The dashboard as an operator meets it: in Chromium, on a server with a small trained bookshop."""

import json
import os
import re
import shlex
import subprocess
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from sqlalchemy import insert, select

from tastegraph.store.sessions import start_session
from tastegraph.store.tables import models
from tests.dashboard.conftest import MARKUP, ODD_ID
from tests.support.server import ADMIN_KEY, item_ids

ODD = urlencode({"id": ODD_ID})
PAGES = ["", "/users", "/items", "/playground", "/results", "/models", "/user?id=u1&why=the", "/item?id=b1"]
PAGES += ["/placements", "/placement?name=new", "/results"]
ODD_PAGES = [f"/item?{ODD}", f"/user?{ODD}&why=Bold", "/items?q=Bold", "/playground?q=Bold"]


def titles(answer):
    return [entry["title"] for entry in answer["items"]]


def listed(page):
    return page.locator(".ranking a")


def tab_to(page, target, most=60):
    for _ in range(most):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("the Tab key does not reach it")


def test_a_ticket_signs_in_once_and_leaves_the_address(stranger, server, bookshop):
    ticket = start_session(bookshop, ADMIN_KEY, "ticket")
    stranger.goto(f"/dashboard#ticket={ticket}", wait_until="commit")
    expect(stranger.locator("h1")).to_have_text("Overview")
    assert stranger.url == f"{server.url}/dashboard" and stranger.evaluate("document.cookie") == ""

    stranger.get_by_role("button", name="Sign out").click()
    expect(stranger.locator("h1")).to_have_text("Sign in")
    stranger.goto(f"/dashboard#ticket={ticket}", wait_until="commit")
    expect(stranger.get_by_role("alert")).to_contain_text("has been used")
    assert ticket not in stranger.url + server.log


def test_the_keyboard_alone_signs_in_finds_a_user_and_opens_a_reason(stranger):
    page = stranger
    page.goto("/dashboard/users")
    expect(page.get_by_label("Admin key")).to_be_focused()
    page.keyboard.type(f"{ADMIN_KEY}\n")
    expect(page.locator("h1")).to_have_text("Users")
    tab_to(page, page.get_by_role("link", name="Skip to the content"))
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("u117\n")
    expect(page.locator("tbody a")).to_have_text(["u117"])
    tab_to(page, page.locator("tbody a"))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("User u117")
    tab_to(page, page.get_by_role("link", name="Skip to the content"))
    page.keyboard.press("Enter")
    tab_to(page, page.locator("#list summary").first, most=4)
    page.keyboard.press("Enter")
    expect(page.locator("#list .bars").first).to_be_visible()


def test_the_overview_agrees_with_the_api(page, server):
    server.top("u1")
    page.goto("/dashboard")
    counts = server.get("/v1/admin/store")["counts"]
    expect(page.locator(".figures dd")).to_have_text([f"{count:,}" for count in counts.values()])
    bars = page.get_by_role("img", name="Ratings, by rating").locator("title").all_text_contents()
    assert sum(int(bar.split()[1].replace(",", "")) for bar in bars) == counts["ratings"]
    (active,) = (model for model in server.get("/v1/admin/models")["models"] if model["active"])
    for score in ("model", "baseline"):
        expect(page.locator("#accuracy")).to_contain_text(f"{active['report']['validation']['ndcg'][score]:.3f}")
    expect(page.locator("#answers")).to_contain_text("History")


def test_a_users_page_shows_their_live_list_their_neighbours_and_why_an_item_is_missing(page, server):
    first = server.get("/v1/users/u2/recommendations")["items"][0]
    server.post("/v1/ratings", {"user_id": "u2", "item_id": first["item_id"], "rating": 4})
    page.goto("/dashboard/user?id=u2")
    expect(listed(page)).to_have_text(titles(server.get("/v1/users/u2/recommendations")))
    expect(page.locator("#history tbody a").first).to_have_text(first["title"])
    neighbours = [user["user_id"] for user in server.get("/v1/users/u2/similar", n=6)["users"]]
    expect(page.locator(".graph .user p")).to_have_text(neighbours)

    page.get_by_label("The item's title or id").fill(first["item_id"])
    expect(page.locator("#diagnosis")).to_contain_text("already seen it")
    page.locator(".graph .user").first.click()
    expect(page.locator("h1")).to_have_text(f"User {neighbours[0]}")


def test_an_item_is_found_by_title_hidden_and_shown_again(page, server):
    best = server.get("/v1/users/u3/recommendations")["items"][0]
    page.goto("/dashboard/items")
    page.get_by_role("searchbox").fill(best["title"].lower())
    page.wait_for_url("**/items?q=*")
    page.get_by_role("link", name=best["title"], exact=True).click()
    expect(listed(page)).to_have_text(titles(server.get(f"/v1/items/{best['item_id']}/similar")))
    page.get_by_role("button", name="Hide").click()
    expect(page.get_by_role("status")).to_contain_text("hidden")
    assert best["item_id"] not in server.top("u3")
    page.get_by_role("button", name="Show in lists again").click()
    expect(page.get_by_role("button", name="Hide")).to_be_visible()
    assert best["item_id"] in server.top("u3")


def test_the_playground_follows_the_visitor_and_its_curl_gives_the_same_list(page, server):
    page.goto("/dashboard/playground?q=Bold")
    before = listed(page).all_text_contents()
    stars = page.get_by_role("group", name=MARKUP).get_by_role("radio")
    stars.nth(3).focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#curl")).to_contain_text('"rating": 5')
    expect(stars.nth(4)).to_be_focused()

    page.get_by_label("Find an item").fill("b2")
    page.locator('[name="rating:b2"][value="5"]').check()
    page.get_by_label("Age", exact=True).fill("31")
    page.get_by_role("checkbox").first.check()
    expect(page.locator("#curl")).to_contain_text('"tags"')
    page.get_by_role("button", name="Copy as curl").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    assert '"age": 31' in command and command.count('"rating": 5') == 2
    variables = os.environ | {"KEY": ADMIN_KEY, "no_proxy": "127.0.0.1"}
    answer = json.loads(subprocess.run(command, shell=True, env=variables, capture_output=True, check=True).stdout)
    assert listed(page).all_text_contents() == titles(answer) != before
    assert not {ODD_ID, "b2"} & set(item_ids(answer))

    page.get_by_role("textbox", name="Where").fill("genre:Mystery")
    expect(page.locator("#list")).to_contain_text("Did you mean 'genres'?")


def test_a_slow_double_click_leaves_an_item_hidden_and_the_focus_beside_the_news(page, server):
    page.goto("/dashboard/item?id=b7")
    for place in ({"width": 1280, "height": 700}, {"width": 375, "height": 700}):
        page.set_viewport_size(place)
        box = page.get_by_role("button", name="Hide").bounding_box()
        page.mouse.click(box["x"] + 20, box["y"] + 10)
        expect(page.get_by_role("status")).to_contain_text("is hidden")
        expect(page.get_by_role("status")).to_be_focused()
        assert page.evaluate(
            "([x, y]) => !document.elementFromPoint(x, y).closest('a, button')", [box["x"] + 20, box["y"] + 10]
        )
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("can appear")


def test_hiding_after_the_sign_in_has_ended_says_so_and_leads_back(page, server):
    page.goto("/dashboard/item?id=b7")
    page.context.clear_cookies()
    page.get_by_role("button", name="Hide").click()
    expect(page.get_by_role("alert")).to_contain_text("that change was not made")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Hide")).to_be_visible()
    assert page.url.endswith("/dashboard/item?id=b7")


def test_a_long_id_stays_in_its_node_and_a_blank_title_gives_way_to_the_id(page, server):
    user_id = "顾客" * 60
    server.post("/v1/items", {"item_id": "untitled", "title": " \N{ZERO WIDTH SPACE}"})
    server.post("/v1/ratings", [{"user_id": user_id, "item_id": item, "rating": 5} for item in ("b1", "untitled")])
    page.goto(f"/dashboard/user?id={user_id}")
    name, node = page.locator(".graph .self p"), page.locator(".graph .self rect")
    assert name.bounding_box()["width"] <= node.bounding_box()["width"] + 1
    expect(name).to_have_css("overflow", "hidden")
    expect(page.locator("#history").get_by_role("link", name="untitled")).to_be_visible()
    page.goto(f"/dashboard/user?id={user_id}&page=9")
    expect(page.locator("#history")).to_contain_text("past the end")


def copied_body(page):
    page.locator("[data-copy]").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return json.loads(shlex.split(page.evaluate("navigator.clipboard.readText()"))[-1])


def test_the_playground_takes_a_filter_in_each_box_and_copies_what_was_just_typed(page, server):
    page.goto("/dashboard/playground")
    expect(page.locator("#curl + small")).to_contain_text("export KEY=")
    boxes = page.get_by_role("textbox", name="Where")
    boxes.first.fill("genres:Mystery, year:1990..")
    expect(page.get_by_role("alert")).to_contain_text("Move year:1990.. to the next box")
    boxes.first.fill("genres:Mystery")
    boxes.nth(1).fill("year:1990..")
    body = copied_body(page)
    assert body == {"where": ["genres:Mystery", "year:1990.."]}
    assert listed(page).all_text_contents() == titles(server.post("/v1/recommendations", body)) != []
    page.reload()
    assert [box.input_value() for box in boxes.all()] == [*body["where"], ""]


def test_a_search_in_the_playground_changes_neither_the_request_nor_the_list(page):
    page.goto("/dashboard/playground?rating:b11=5&rating:b22=5&rating:b33=1")
    before = page.locator("#curl").inner_text(), listed(page).all_text_contents()
    for text in ("b11", "b22"):
        page.get_by_label("Find an item").fill(text)
        page.wait_for_url(f"**/playground?q={text}*")
        assert (page.locator("#curl").inner_text(), listed(page).all_text_contents()) == before


def test_retraining_shows_its_progress_and_can_be_compared_and_rolled_back(page, server):
    page.goto("/dashboard/models")
    page.get_by_label("Method").select_option("spgraph")
    page.get_by_role("button", name="Retrain").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator("#training h2").first).to_contain_text("method spgraph")
    expect(page.get_by_role("row", name="Model 2 spgraph")).to_contain_text("active")
    expect(page.get_by_role("progressbar")).to_have_count(0)
    expect(page.locator("#comparison")).to_contain_text("Parameters that differ")
    for model in server.get("/v1/admin/models")["models"]:
        for weight in model["report"]["signal_weights"].values():
            assert f"{weight:.2f}" in page.locator("#comparison").inner_text()

    page.get_by_label("The second version").select_option("2")
    expect(page.locator("#comparison")).not_to_contain_text("Parameters that differ")
    weights = page.locator("#comparison .bars .number").all_text_contents()
    assert weights[::2] == weights[1::2] != []

    page.set_viewport_size({"width": 375, "height": 700})
    shown = page.locator("#versions").inner_text()
    assert re.search(r"spgraph\s+\d{4}-\d\d-\d\d", shown) and "higher better" in shown and "lower better" in shown
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("status")).to_contain_text("A rollback holds")
    assert server.get("/v1/popular")["model_id"] == 1


def test_a_rejected_version_is_shown_with_the_reason(page, bookshop):
    with bookshop.write() as connection:
        sound = connection.execute(select(models).where(models.c.id == 1)).mappings().one()
        rejected = {"id": 99, "status": "rejected", "objection": "Worse than popularity."}
        connection.execute(insert(models), {**sound, **rejected})
    assert page.goto("/dashboard/models?first=99").ok
    expect(page.locator("#versions")).to_contain_text("Worse than popularity.")


def test_markup_in_titles_ids_and_tags_stays_text(page):
    for path in ODD_PAGES:
        page.goto(f"/dashboard{path}")
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main :is(img, b, i)").count() == 0, path
    page.goto("/dashboard/items?q=Bold")
    page.get_by_role("link", name=MARKUP).click()
    expect(page).to_have_title(f"{MARKUP} · Tastegraph")


def test_every_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for path in PAGES + ODD_PAGES:
        assert page.goto(f"/dashboard{path}").ok
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path


def test_every_control_can_take_the_focus_and_has_a_name(page):
    unusable = """() => [...document.querySelectorAll("a[href], button, input, select, summary")]
        .filter((control) => control.checkVisibility() && !control.disabled)
        .filter((control) => {
            control.focus();
            const name = control.ariaLabel || (control.labels?.[0] ?? control).textContent.trim();
            return document.activeElement !== control || control.tabIndex < 0 || !name;
        })
        .map((control) => control.outerHTML)"""
    for path in PAGES:
        page.goto(f"/dashboard{path}")
        assert page.evaluate(unusable) == [], path


def test_the_servers_own_address_leads_to_the_dashboard(page):
    page.goto("/")
    expect(page.locator("h1")).to_have_text("Overview")


def test_the_api_reference_needs_no_other_server_and_knows_a_refusal(stranger):
    stranger.goto("/docs")
    stranger.get_by_text("/v1/popular").click()
    stranger.get_by_role("button", name="Try it out").click()
    stranger.get_by_role("button", name="Execute").click()
    expect(stranger.locator(".live-responses-table .response .response-col_status")).to_have_text("401")
