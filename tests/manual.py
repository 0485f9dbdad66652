"""The manual's reference tables, made from the code. After a change, run: python -m tests.manual"""

import re
from pathlib import Path

import typer

from tastegraph.cli.main import app
from tastegraph.event_types import KINDS
from tastegraph.settings import PREFIX, Settings
from tastegraph.web.api.endpoint import Endpoint
from tastegraph.web.app import ROUTES

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n)(?:\|.*\n)*")


def first_sentence(text):
    return re.split(r"(?<=\.) (?=[A-Z`])", " ".join(text.split()))[0].removesuffix(".")


def settings():
    yield "Variable", "Default", "Meaning"
    for name, field in Settings.model_fields.items():
        default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        shown = "" if default in (None, "") or isinstance(default, dict) else f"`{str(default).removesuffix('.0')}`"
        yield f"`{PREFIX}{name.upper()}`", shown.lower(), field.description.removesuffix(".")


def event_types():
    yield "Type", "Weight", "Also called"
    for name, kind in KINDS.items():
        yield f"`{name}`", f"{kind.weight:g}", ", ".join(f"`{other}`" for other in kind.other_names.split()[:2])


def commands():
    yield "Command", "Does"
    for name, command in typer.main.get_command(app).commands.items():
        parts = "|".join(getattr(command, "commands", ()))
        yield f"`{f'tastegraph {name} {parts}'.strip()}`", first_sentence(command.help)


def routes():
    yield "Route", "Scope", "Gives or does"
    for route in ROUTES:
        endpoint = Endpoint(route)
        assert route.description, f"{endpoint.route} needs a docstring"
        yield f"`{endpoint.route}`", endpoint.scope or "open", first_sentence(route.description)


TABLES = {table.__name__: table for table in (settings, event_types, commands, routes)}


def markdown(rows):
    heading, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows)
    return heading + "|---" * (heading.count("|") - 1) + "|\n" + "".join(body)


def with_current_tables(text):
    return GENERATED.sub(lambda found: found[1] + markdown(TABLES[found[2]]()), text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_current_tables(page.read_text()))
