"""Finding which of a system's layouts a file has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tastegraph.errors import InvalidInputError
from tastegraph.files.batch import Part, explained
from tastegraph.files.columns import WITH_ATTRIBUTES, listing, plain, renamings
from tastegraph.files.layouts import google, recommenders, shopify, woocommerce
from tastegraph.files.layouts.layout import Layout
from tastegraph.files.options import ImportOptions, System
from tastegraph.files.readers.formats import read_file
from tastegraph.files.reshaping import EITHER
from tastegraph.files.table import Table

# A file has the first layout that fits it, and any later one that picks out some of its rows.
LAYOUTS: dict[System, Sequence[Layout]] = {
    "shopify": (shopify.ORDERS, shopify.REFUNDS, shopify.PRODUCTS),
    "woocommerce": (woocommerce.ORDERS, woocommerce.REFUNDS, woocommerce.PRODUCTS),
    "merchant-feed": (google.MERCHANT_FEED,),
    "ga4": (google.GA4,),
    "personalize": recommenders.PERSONALIZE,
    "gorse": recommenders.GORSE,
}
NESTED_ROWS: dict[System, str] = {"ga4": "items"}


def command_for(table: Table) -> str | None:
    """Advice for one who gave the general importer a file of a known layout."""
    for system, layouts in LAYOUTS.items() if table.origin is None else ():
        for layout in layouts:
            if layout.telltale and all(set(names.split(EITHER)) & {*table.header} for names in layout.telltale):
                return f"These look like {layout.name} that `tastegraph import {system} FILE` reads with no options."
    return None


def read_exports(system: System, paths: Sequence[Path], options: ImportOptions) -> Iterator[Part]:
    """Users and items come first, so that feedback is checked against them."""
    parts = [part for path in paths for part in _parts_of(path, system, options)]
    if options.hide_missing and sum(part.kind == "items" for part in parts) != 1:
        raise InvalidInputError("--hide-missing takes the whole catalogue as one file.")
    parts.sort(key=lambda part: part.kind not in WITH_ATTRIBUTES)
    while parts:
        yield parts.pop(0)


def _parts_of(path: Path, system: System, options: ImportOptions) -> Iterator[Part]:
    layouts = LAYOUTS[system]
    chosen = [name for names in renamings(options) for name in names.split(EITHER)]
    needed = {plain(name) for layout in layouts for name in (*layout.reads(), *chosen)}
    only = needed if all(layout.rest is None for layout in layouts) else None
    with explained(path.name):
        # Read as feedback is, which keeps every value as text.
        table = read_file(path, "events", replace(options, only=only, each=NESTED_ROWS.get(system)))
        if not table.header:
            raise InvalidInputError("The file has no rows of this export. Check that it finished.")
        if not (fitting := [layout for layout in layouts if layout.fits(table.header)]):
            kinds = "; ".join(
                f"{each.name} have {' and '.join(each.needs).replace(EITHER, ' or ')}"
                for each in layouts
                if each.rows is None
            )
            raise InvalidInputError(f"This is no export of {system}: it has {listing(table.header)}, but {kinds}.")
        table = fitting[0].filled(table)
        for layout in (fitting[0], *(layout for layout in fitting[1:] if layout.rows is not None)):
            shaped, its_options = layout.apply(table, _options_for(layout, options))
            if shaped.height or layout.rows is None:
                rejects = options.rejects and Path(f"{path.stem}.{layout.name}.rejects.csv")
                yield Part(layout.kind, shaped, replace(its_options, rejects=rejects), f"{layout.name} in {path.name}")


def _options_for(layout: Layout, options: ImportOptions) -> ImportOptions:
    """One command may have files of several kinds, and an option is for those that it can affect."""
    if layout.kind in WITH_ATTRIBUTES:
        hide_missing = options.hide_missing and layout.kind == "items"
        return replace(options, time_format=None, timezone="UTC", hide_missing=hide_missing)
    return options
