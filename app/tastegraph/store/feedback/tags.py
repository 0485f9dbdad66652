"""A tag is on a user, on an item, or given by a user to an item. Each is stored once."""

from sqlalchemy import Index

from tastegraph.store.feedback.kind import RecordKind
from tastegraph.store.records import Tag
from tastegraph.store.tables import Name, feedback_table, part_of_key

tags = feedback_table("tags", part_of_key("tag", Name), Index(None, "item_key"))

TAGS = RecordKind(Tag, tags, is_trait=True)
