"""Finding an item, through the API and the pages, on both databases."""

import re

import pytest

from tastegraph.client import Client
from tests.support.server import ADMIN_KEY, item_ids, serving
from tests.support.stores import BACKENDS, empty_store

FILMS = {
    "1": "Toy Story 2 (1999)",
    "2": "Toy Story (1995)",
    "3": "Misérables, Les (1998)",
    "4": "Matrix Reloaded, The (2003)",
    "5": "Matrix, The (1999)",
    "6": "Wall Street (1987)",
    "7": "WALL·E (2008)",
    "8": "Superman (1978)",
    "9": "Up Up",
    "10": "Upgrade (2018)",
    "11": "Up (2009)",
    "12": "300 (2007)",
    "300": "Quiz Show (1994)",
    "13": "Ocean's Eleven (2001)",
    "14": "千と千尋の神隠し",
    "15": "Bjørn & Łukasz",
    "SKU_9%": None,
}


@pytest.fixture(scope="module", params=BACKENDS)
def cinema(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cinema")
    with empty_store(request.param, folder) as url, serving(url, folder, "--no-worker") as server:
        server.post("/v1/items", [{"item_id": item_id, "title": title} for item_id, title in FILMS.items()])
        server.post("/v1/users", {"user_id": "ann"})
        server.http.post("/dashboard/sign-in", data={"key": ADMIN_KEY}, headers={"Origin": server.url})
        yield server
    assert "Traceback" not in server.log


def found(server, text):
    return item_ids(server.get("/v1/items", search=text))


def test_words_match_in_any_order_case_accent_and_punctuation_with_exact_titles_first(cinema):
    expected = {
        "miserables": ["3"],
        "The Matrix": ["5", "4"],
        "toy story 1995": ["2"],
        "story, TOY": ["2", "1"],
        "wall-e": ["7", "6"],
        "walle": ["7"],
        "Up": ["11", "9", "10", "8"],
        "300": ["12", "300"],
        "oceans 11": [],
        "oceans eleven": ["13"],
        "神隠し": ["14"],
        "lukasz bjorn": ["15"],
        "ku_9%": ["SKU_9%"],
        "?!": [],
    }
    assert {text: found(cinema, text) for text in expected} == expected


def test_pages_of_a_search_give_each_match_once_and_the_count(cinema):
    first = cinema.get("/v1/items", search="up", n=3)
    last = cinema.get("/v1/items", search="up", n=3, cursor=first["next_cursor"])
    assert item_ids(first) + item_ids(last) == found(cinema, "up")
    assert (first["total"], last["total"], last["next_cursor"]) == (4, 4, None)
    assert cinema.get("/v1/items", n=1)["total"] == len(FILMS)
    assert cinema.http.get("/v1/items?search=up&cursor=x").status_code == 422
    with Client(cinema.url, ADMIN_KEY) as client:
        assert [item["item_id"] for item in client.items("the matrix")] == ["5", "4"]


def test_a_search_follows_an_item_that_is_added_renamed_and_deleted(cinema):
    assert found(cinema, "heat") == []
    cinema.post("/v1/items", {"item_id": "new", "title": "Heat", "hidden": True})
    assert found(cinema, "heat") == ["new"]
    cinema.post("/v1/items", {"item_id": "new", "title": "Fargo"})
    assert (found(cinema, "heat"), found(cinema, "fargo")) == ([], ["new"])
    cinema.delete("/v1/items/new")
    assert cinema.get("/v1/items", search="fargo")["total"] == 0


def test_the_items_page_counts_its_matches_and_takes_any_text(cinema):
    page = cinema.http.get("/dashboard/items?q=Up").text
    assert "4 items" in page and re.findall(r"item\?id=(\d+)", page) == found(cinema, "Up")
    for text in ("%00", "%20", "%FF", "up%00", "a+" * 3000):
        assert cinema.http.get(f"/dashboard/items?q={text}").is_success


def test_why_not_asks_when_an_id_and_a_title_both_match(cinema):
    def diagnosis(query):
        return cinema.http.get(f"/dashboard/user?id=ann&{query}").text.partition('id="diagnosis"')[2]

    asked = diagnosis("why=300")
    assert "Which do you mean?" in asked and "<h3>" not in asked
    assert re.findall(r"item=(\d+)", asked) == ["12", "300"]
    assert re.search(r"<h3>.*Quiz Show", diagnosis("why=300&item=300"))
    assert re.search(r"<h3>.*Up \(2009\)", diagnosis("why=up"))
