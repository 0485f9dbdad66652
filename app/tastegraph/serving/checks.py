"""Refusing options that are likely slips. A request is checked when it is made, and a placement when it is saved."""

from difflib import get_close_matches

from tastegraph.errors import InvalidInputError
from tastegraph.event_types import KINDS, kind_of
from tastegraph.serving.facets import TAG_NAME
from tastegraph.serving.live import Live
from tastegraph.serving.request import ListRequest
from tastegraph.serving.rules import ITEM, USER, parse_boost, parse_cap, parse_filter, references_in
from tastegraph.serving.slips import misspelling_in, slip_in, unknown_attribute


def check_request(live: Live, request: ListRequest) -> None:
    check_options(live, request)
    for field, text in _filters(request):
        references = references_in(text)
        if ITEM in references and not request.item_ids:
            raise InvalidInputError(f"{field}: {text!r} needs an item, and this list has none. Write out the value.")
        if USER in references and request.user_id is None and not request.attributes:
            raise InvalidInputError(f"{field}: {text!r} needs a user. Give a user_id, or write out the value.")


def check_saved_options(live: Live, request: ListRequest) -> None:
    check_options(live, request)
    for field, text in _filters(request):
        live.catalogue.check_spelling(text, field)


def check_options(live: Live, request: ListRequest) -> None:
    catalogue = live.catalogue
    for field, text in _filters(request):
        catalogue.check_filter(text, field)
        if USER in references_in(text) and (name := parse_filter(text).attribute) not in request.attributes:
            _check_user_attribute(live, name, field)
    for text in request.cap:
        catalogue.check_attribute(parse_cap(text).attribute, "cap")
    for name in request.fields:
        catalogue.check_attribute(name, "fields")
    if request.group is not None:
        catalogue.check_attribute(request.group, "group")
    if request.type is not None:
        known = {*KINDS, *map(kind_of, live.event_types)}
        if kind_of(request.type) not in known and (nearest := get_close_matches(request.type, known, 1, 0.8)):
            raise InvalidInputError(f"type: no event has had the type {request.type!r}. Did you mean {nearest[0]!r}?")


def check_condition(live: Live, text: str) -> None:
    """A rule's `when`."""
    rule = parse_filter(text, "when")
    if rule.references:
        raise InvalidInputError(f"when: {text!r} tests the user, so it takes no {ITEM} or {USER}. Write out the value.")
    _check_user_attribute(live, rule.attribute, "when")
    column = live.user_facets.stored(rule.attribute)
    if "\\" not in text and (slip := slip_in(rule, column, live.kinds["user"]) or misspelling_in(rule, column)):
        raise InvalidInputError(f"when: {text!r}: {slip}")


def _check_user_attribute(live: Live, name: str, field: str) -> None:
    if name not in live.kinds["user"] and name != TAG_NAME and live.users.keys:
        raise unknown_attribute(field, "user", name, live.kinds["user"])


def _filters(request: ListRequest) -> list[tuple[str, str]]:
    return [("where", text) for text in request.where] + [("boost", parse_boost(text)[0]) for text in request.boost]
