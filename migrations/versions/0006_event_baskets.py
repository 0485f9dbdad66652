"""The basket joins an event's identity, and an event gains a value and the id of the list that led to it."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
IDENTITY = ["user_key", "item_key", "type_key", "time", "event_id", "basket_id"]
HAS_EVENT_ID = sa.text("event_id <> ''")


def upgrade() -> None:
    op.drop_index("ix_events_event_id", "events")
    op.rename_table("events", "old_events")
    if op.get_bind().dialect.name == "postgresql":  # there the name is an index's, and must be free
        op.drop_constraint("pk_events", "old_events")
    op.create_table(
        "events",
        sa.Column("user_key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("item_key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("type_key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("event_id", Name, autoincrement=False, nullable=False),
        sa.Column("basket_id", Name, autoincrement=False, nullable=False),
        sa.Column("count", sa.Double(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.Column("list_id", sa.Text()),
        sa.PrimaryKeyConstraint(*IDENTITY, name="pk_events"),
        sqlite_with_rowid=False,
    )
    op.execute(
        f"INSERT INTO events ({', '.join(IDENTITY)}, count) "
        "SELECT user_key, item_key, type_key, time, event_id, coalesce(basket_id, ''), count FROM old_events"
    )
    op.drop_table("old_events")
    op.create_index(
        "ix_events_event_id",
        "events",
        ["event_id"],
        unique=True,
        sqlite_where=HAS_EVENT_ID,
        postgresql_where=HAS_EVENT_ID,
    )
