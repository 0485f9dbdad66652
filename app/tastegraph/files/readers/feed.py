"""Product feeds in XML: RSS 2.0 and Atom."""

from collections.abc import Iterator
from xml.etree import ElementTree

from tastegraph.errors import InvalidInputError
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.readers.records import table_of_records
from tastegraph.files.table import Record, Table


def read_feed(data: bytes, kind: FileKind, options: ImportOptions) -> Table:
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InvalidInputError(f"The file is not valid XML: {error}.") from None
    if not (entries := root.findall(".//{*}item") or root.findall(".//{*}entry")):
        raise InvalidInputError("The XML holds no item or entry. Give an RSS or Atom feed.")
    return table_of_records(enumerate(map(_record_of, entries), 1), kind, "item", {})


def _record_of(entry: ElementTree.Element) -> Record:
    values: dict[str, list[str]] = {}
    for name, text in _values_in(entry):
        values.setdefault(name, []).append(text)
    return {name: texts if len(set(texts)) > 1 else texts[0] for name, texts in values.items()}


def _values_in(entry: ElementTree.Element) -> Iterator[tuple[str, str]]:
    """Groups, such as `shipping`, are left out. Atom keeps a link in `href`."""
    for element in entry:
        if len(element) == 0:
            yield element.tag.rpartition("}")[2], element.get("href") or (element.text or "").strip()
