"""The tutorial, and then the placements' recipes, followed as they stand in their pages."""

import csv
import json
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.browser import chromium
from tests.support.commands import environment
from tests.support.server import PATIENCE_SECONDS, Server, item_ids, running

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)  # the file to save it as, its language, its text
TUTORIAL = BLOCK.findall((DOCS / "tutorial.md").read_text())
RECIPES = (DOCS / "placements.md").read_text().partition("## Recipes")[2]


def texts_in(language, blocks=TUTORIAL):
    return [text for _, kind, text in blocks if kind == language]


class Shop:
    """The reader's folder and shell. The server and the site take free ports, which stand in for 8000 and 3000."""

    def __init__(self, folder):
        self.folder, self.url = folder, f"sqlite:///{folder}/tastegraph.db"
        self.site = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder / "site"))
        self.origin = f"http://127.0.0.1:{self.site.server_port}"
        self.server = Server(self.url, folder, admin_key="", cors_origins=self.origin)
        self.variables = environment(self.url) | {"no_proxy": "127.0.0.1"}
        self.variables["PATH"] = f"{Path(sys.executable).parent}:{self.variables['PATH']}"

    def here(self, text):
        return text.replace("127.0.0.1:8000", f"127.0.0.1:{self.server.port}")

    def run(self, script):
        command, limit = ["bash", "-e", "-c", self.here(script)], 2 * PATIENCE_SECONDS
        done = subprocess.run(
            command, cwd=self.folder, env=self.variables, capture_output=True, text=True, timeout=limit
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """After the tutorial's third command."""
    shop = Shop(shutil.copytree(DOCS / "shop", tmp_path_factory.mktemp("tutorial") / "shop"))
    importing, serving = texts_in("sh")[:2]
    assert (len(importing.splitlines()), serving) == (
        2,
        "TASTEGRAPH_CORS_ORIGINS=http://127.0.0.1:3000 tastegraph serve\n",
    )
    shop.run(importing)
    threading.Thread(target=shop.site.serve_forever, daemon=True).start()
    with shop.site, running(shop.server):
        shop.variables["KEY"] = re.search(r"admin key.*: (\S+)", shop.server.log)[1]
        yield shop
        shop.site.shutdown()


def products(answer):
    return [name.rpartition("-")[0] for name in item_ids(answer)]


def test_the_fourth_command_gives_a_row_with_prices_and_pictures(shop):
    answer = json.loads(shop.run(texts_in("sh")[2]))
    assert len(set(products(answer)) - {"MUG", "TEA-GLASS"}) == 3  # the glass is sold out
    assert all(entry["attributes"].keys() == {"price", "image"} for entry in answer["items"])
    (shown,) = map(json.loads, texts_in("json"))
    assert shown["image"] in [entry["attributes"]["image"] for entry in answer["items"]]


def test_the_shop_evaluates_places_a_row_and_measures_it(shop):
    key = re.search(r"tg\w*_\S+", shop.run("tastegraph keys create site --scope public"))[0]
    (shop.folder / "site").mkdir()
    for name, _, text in TUTORIAL:
        if name:
            (shop.folder / name).write_text(shop.here(text).replace("PUBLIC_KEY", key))
    verdict, placed = map(shop.run, texts_in("sh")[3:5])
    with chromium() as browser:
        page = browser.new_page()
        page.goto(shop.origin)
        with page.expect_response(lambda answer: '"click"' in (answer.request.post_data or "")):
            page.get_by_role("link", name="Teapot, $").click()
    results, test = map(shop.run, texts_in("sh")[5:])
    assert "best-sellers" in verdict.lower()
    assert [placed] == texts_in("text")
    assert re.search(r"product +2 +[4-6] +2 +1 +28\.00", results), results
    assert json.loads(test)


def test_the_recipes_do_what_their_headings_say(shop):
    setting_up, *sections = RECIPES.split("\n### ")
    importing, _, function = texts_in("sh", BLOCK.findall(setting_up))[0].rpartition("\nEND\n")
    shop.run(f"{importing}\nEND")
    printed = {
        section.partition("\n")[0]: [shop.run(function + text) for text in texts_in("sh", BLOCK.findall(section))]
        for section in sections
    }

    def rows(recipe):
        found = [products(row) for row in json.loads(printed[recipe][0])["rows"]]
        assert len({name for row in found for name in row}) == sum(map(len, found))
        return found

    def sheet(name):
        with (shop.folder / name).open() as file:
            return list(csv.DictReader(file))

    home, best_sellers = rows("Home page")
    assert (len(home), len(best_sellers), home[1]) == (4, 4, "TEAPOT")
    assert {each["where"] for each in json.loads(printed["Home page"][1])["interests"]} == {"type:Mugs", "type:Brewing"}
    similar, add_ons = rows("Product page")
    assert (set(similar), len(add_ons)) == ({"TRAVEL-MUG", "TEA-GLASS"}, 3)
    assert len(set(rows("Basket")[0]) - {"MUG", "KETTLE"}) == 3
    assert set(products(json.loads(printed["Buy again"][0])["rows"][0])) == {"ESPRESSO-CUP", "KETTLE"}
    assert item_ids(json.loads(printed["Category sort"][0]))[0] == "MUG-L"
    weekly = [row for row in sheet("weekly.csv") if row["user_id"] == "ann@example.com"]
    assert len(weekly) == 3 and all(row["price"] and row["image"] and row["because"] for row in weekly)
    assert len(sheet("teapot.csv")) == 20
