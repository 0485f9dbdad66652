"""`tastegraph demo`, and its storefront in Chromium."""

import re
import shlex
import signal
import subprocess
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, watched_page
from tests.support.commands import COMMAND, environment
from tests.support.server import wait_until


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """It must leave nothing behind."""
    log, scratch = tmp_path_factory.mktemp("demo") / "log", tmp_path_factory.mktemp("scratch")
    variables = environment(f"sqlite:///{scratch}/own.db", rating_scale="0-1") | {"TMPDIR": str(scratch)}
    with log.open("w") as output:
        process = subprocess.Popen(
            [*COMMAND, "demo", "--port", "0"], env=variables, cwd=scratch, stdout=output, stderr=output
        )
    try:
        wait_until(lambda: "Ctrl+C" in log.read_text() or process.poll() is not None)
        _, _, header, url = shlex.split(re.search("curl .*|$", log.read_text())[0])
        origin, ticket = re.search(r"(\S+)/dashboard#ticket=(\S+)", log.read_text()).groups()
        with httpx.Client(base_url=origin, headers=[header.split(": ")], timeout=60, trust_env=False) as http:
            yield SimpleNamespace(http=http, url=url, origin=origin, ticket=ticket)
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait()
    assert "Traceback" not in log.read_text() and not list(scratch.iterdir())


def test_the_demo_prints_a_request_and_a_link_that_work(demo):
    items = demo.http.get(demo.url).json()["items"]
    assert [(bool(item["title"]), item["source"]) for item in items] == [(True, "history")] * 3
    with httpx.Client(base_url=demo.origin, headers={"Origin": demo.origin}, trust_env=False) as browser:
        browser.post("/dashboard/sign-in", data={"ticket": demo.ticket})
        assert browser.get("/dashboard").is_success


def test_a_newcomer_on_a_phone_changes_the_shelf_by_keyboard_and_shows_in_the_results(demo):
    def home_results():
        (row,) = demo.http.get("/v1/admin/results?placement=home").json()["placements"]
        return row["clicks"], row["purchases"]

    clicks, purchases = home_results()
    with chromium() as browser, watched_page(browser, demo.origin) as page:
        page.set_viewport_size({"width": 360, "height": 700})
        books = page.locator(".shelf a")

        def shelf(path):
            page.goto(path)
            expect(books).to_have_count(6)
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            return books.filter(has_text="History").count()

        before = shelf("/shop")
        for place in range(3):
            shelf("/shop?genre=History")
            books.nth(place).press("Enter")
            page.wait_for_url("**/books/*")
        page.get_by_role("button", name="Add to basket").press("Enter")
        page.wait_for_url("**/basket")
        assert shelf("/shop") > max(before, 3)

        page.get_by_role("link", name="Sign in").press("Enter")
        page.wait_for_url("**/sign-in")
        page.get_by_label("Name").fill("ann")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out ann")).to_be_visible()
        assert shelf("/shop") > 3
        page.goto("/shop/basket")
        page.get_by_role("button", name="Pretend to pay").press("Enter")
        expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    wait_until(lambda: home_results() == (clicks + 3, purchases + 1), 60)
