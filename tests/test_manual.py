"""The manual against the code, and against itself."""

import re

import pytest

from tests.manual import GENERATED, PAGES, TABLES, with_current_tables


def test_each_reference_table_is_on_one_page():
    assert sorted(found[2] for page in PAGES for found in GENERATED.finditer(page.read_text())) == sorted(TABLES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_reference_tables_are_current(page):
    assert page.read_text() == with_current_tables(page.read_text()), "run: python -m tests.manual"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


def test_every_link_leads_to_a_page_and_a_heading():
    broken = [
        (page.name, name, anchor)
        for page in [*PAGES, PAGES[0].parents[1] / "README.md"]
        for name, anchor in re.findall(r"\]\(([\w./-]+\.md)?#?([\w-]*)\)", page.read_text())
        if not (target := page.parent / (name or page.name)).exists() or anchor not in anchors(target)
    ]
    assert not broken
