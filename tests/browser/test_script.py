"""/tastegraph.js in Chromium, on a site of another origin."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.api.shop import stock_and_train
from tests.support.browser import PATIENCE_MS, chromium
from tests.support.server import serving, wait_until

MANUAL = (Path(__file__).parents[2] / "docs/browsers.md").read_text()
TEN_LINES = re.search(r"```html\n(.*?)```", MANUAL, re.DOTALL)[1]
HOSTILE = {
    "title": "<img src=x onerror=alert(1)>{link}",
    "attributes": {
        "link": " java\tscript:alert(1)",
        "image": "data:text/html,<script>alert(1)</script>",
        "price": "alert(1)",
    },
}
TRUSTING_ROW = """<tastegraph-row placement="odd"><template><div onclick="{price}" style="color: {price}">
<a id="link" href="{link}">{title}</a><a id="path" href="/{image}">.</a><img src="{image}">
<iframe srcdoc="{title}" src="{link}"></iframe><script>"{price}"</script></div></template></tastegraph-row>"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A service, and a static site with the manual's ten lines."""
    folder, root = tmp_path_factory.mktemp("service"), tmp_path_factory.mktemp("site")
    stock_and_train(url := f"sqlite:///{folder}/store.db")
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    origin = f"http://127.0.0.1:{site.server_port}"
    threading.Thread(target=site.serve_forever, daemon=True).start()
    with site, serving(url, folder, "--no-worker", cors_origins=origin) as server, chromium() as browser:
        server.post("/v1/items", {"item_id": "odd", **HOSTILE})
        for name, placement in {
            "home": {"options": {"n": 4, "fields": ["price", "image", "genres"], "exclude": ["odd"]}},
            "more": {"list": "popular", "options": {"n": 4}},
            "odd": {"options": {"n": 1, "fields": ["link", "image", "price"]}, "rules": [{"pin": "odd"}]},
        }.items():
            server.ask("PUT", f"/v1/admin/placements/{name}", placement | {"public": True})
        key = server.post("/v1/admin/keys", {"scope": "public"})["key"]
        lines = TEN_LINES.replace("https://recs.example.com", server.url).replace("PUBLIC_KEY", key)
        lines += f"<script type=module>import * as tg from '{server.url}/tastegraph.js'; window.tg = tg</script>"
        far_row = '<p style="height: 300vh"></p><tastegraph-row placement="more"><template><p>{item_id}</template>'
        for name, html in {"index": lines, "long": lines + far_row, "odd": lines + TRUSTING_ROW}.items():
            (root / f"{name}.html").write_text(f"<!doctype html><h1>Shop</h1>{html}")
        yield SimpleNamespace(server=server, browser=browser, origin=origin)
        site.shutdown()


@pytest.fixture
def page(shop):
    """It must meet no script error, and no `alert`."""
    faults = []
    with shop.browser.new_context(base_url=shop.origin) as context:
        context.set_default_timeout(PATIENCE_MS)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error.message))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield tab
    assert not faults


def shown(page):
    links = page.locator("[placement=home] a")
    expect(links).to_have_count(4)
    return [link.get_attribute("href").rpartition("/")[2] for link in links.all()]


def redrawn(page, script):
    """Runs the script, which must make the row load again, and returns the row's items."""
    page.evaluate(f"new Promise(done => {{ addEventListener('tastegraph-row', () => done()); {script} }})")
    return shown(page)


def guest_id(shop, page):
    return shop.server.post("/v1/visitors", {"token": page.evaluate("tg.guestToken()")})["user_id"]


def items_with(shop, user_id, event_type):
    events = shop.server.http.get(f"/v1/users/{user_id}/events").json().get("events", [])
    return sorted(event["item_id"] for event in events if event["type"] == event_type)


def test_a_guest_browses_signs_in_and_buys_and_the_row_gets_the_credit(shop, page):
    server = shop.server
    page.goto("/")
    shown(page)
    page.evaluate("tg.consent()")
    comedies = redrawn(
        page,
        "[3, 5, 8].forEach(n => tg.track('cart', `comedy-${n}`)); document.querySelector('tastegraph-row').refresh()",
    )
    assert all(each.startswith("comedy") for each in comedies)
    guest = guest_id(shop, page)
    page.locator("tastegraph-row a").first.click()
    page.wait_for_url(f"**/products/{comedies[0]}")
    wait_until(lambda: items_with(shop, guest, "click") == comedies[:1])

    page.goto("/")
    shown(page)
    server.post("/v1/users/ann/merge", {"from": page.evaluate("tg.guestToken()")})
    token = server.post("/v1/tokens", {"user_id": "ann"})["token"]
    assert all(each.startswith("comedy") for each in redrawn(page, f"tg.identify('{token}')"))
    assert page.evaluate("localStorage.length") == 0
    server.post("/v1/events", {"user_id": "ann", "item_id": comedies[0], "type": "purchase", "value": 12.5})

    def credited():
        rows = server.get("/v1/admin/results", placement="home")["placements"]
        return [(row["clicks"], row["purchases"], row["revenue"]) for row in rows if row["purchases"]]

    assert wait_until(credited) == [(1, 1, 12.5)]


def test_the_readme_shows_the_lines_that_are_tested_and_only_the_demo_has_a_shop(shop):
    assert TEN_LINES in (Path(__file__).parents[2] / "README.md").read_text()
    assert shop.server.http.get("/shop").status_code == 404


def test_nothing_is_stored_before_consent_or_after_it_is_withdrawn(shop, page):
    page.goto("/")
    shown(page)
    assert page.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
    assert page.evaluate("sessionStorage.length") == 0
    guest = guest_id(shop, page)
    page.evaluate(
        "tg.consent(); const [[name, kept]] = Object.entries(localStorage);"
        "localStorage[name] = JSON.stringify({...JSON.parse(kept), since: 0})"
    )  # so that it is renewed
    old = page.evaluate("tg.guestToken()")
    page.reload()
    shown(page)
    assert (guest_id(shop, page), page.evaluate("tg.guestToken()") != old) == (guest, True)
    assert page.evaluate("tg.consent(false), localStorage.length") == 0


def test_only_what_was_on_screen_is_an_impression(shop, page):
    page.goto("/long.html")
    top, guest = shown(page), guest_id(shop, page)
    assert wait_until(lambda: items_with(shop, guest, "impression")) == sorted(top)
    far = page.locator("[placement=more] p")
    far.last.scroll_into_view_if_needed()
    wait_until(lambda: len(items_with(shop, guest, "impression")) >= 8)
    assert items_with(shop, guest, "impression") == sorted({*top, *far.all_inner_texts()})


def test_events_outlive_a_lost_connection_a_bad_neighbour_and_the_page(shop, page):
    page.goto("/")
    shown(page)
    guest = guest_id(shop, page)
    page.context.set_offline(True)
    page.evaluate("tg.track('view', 'undefined'), tg.track('view', 'horror-3'), tg.guestToken()")
    page.context.set_offline(False)
    page.evaluate("tg.guestToken()")
    assert items_with(shop, guest, "view") == ["horror-3"]
    page.evaluate("tg.track('view', 'horror-4')")
    page.goto("/elsewhere")
    wait_until(lambda: items_with(shop, guest, "view") == ["horror-3", "horror-4"])


def test_an_expired_token_is_replaced_or_else_the_visitor_is_a_guest(shop, page):
    def token(minutes):
        return shop.server.post("/v1/tokens", {"user_id": "horror-fan-2", "minutes": minutes})["token"]

    expired, fresh = token(1e-6), token(5)
    page.goto("/")
    shown(page)
    own = shop.server.top("horror-fan-2", n=4, exclude="odd")
    assert redrawn(page, f"window.tokens = ['{expired}', '{fresh}']; tg.identify(() => tokens.shift())") == own
    assert page.evaluate("async () => [tokens, await tg.guestToken()]") == [[], None]
    assert redrawn(page, f"tg.identify('{expired}')") != own
    assert guest_id(shop, page).startswith("guest-")


def test_no_value_becomes_markup_or_script(shop, page):
    page.goto("/odd.html")
    row = page.locator("[placement=odd]")
    expect(row.locator("#link")).to_have_text(HOSTILE["title"])
    row.locator("#link").click()
    left = row.evaluate("row => [...row.querySelectorAll('*')].flatMap(each => each.getAttributeNames())")
    assert left == ["id", "id", "href"]
    assert row.locator("#path").get_attribute("href").startswith(f"{shop.origin}/data%3Atext%2Fhtml")
    assert row.locator("script").text_content() == '"{price}"'


def test_the_row_disappears_quietly_when_the_service_is_down(shop, page):
    """It stops the shared service, so it comes last."""
    page.goto("/")
    shown(page)
    shop.server.stop()
    page.evaluate("tg.track('cart', 'horror-3'); document.querySelector('tastegraph-row').refresh()")
    expect(page.locator("body")).to_have_text("Shop", use_inner_text=True)
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    page.reload()
    assert page.evaluate("[window.tg, document.body.innerText.trim()]") == [None, "Shop"]
