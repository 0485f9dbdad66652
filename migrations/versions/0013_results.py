"""Daily totals of placements, users' credits, and A/B tests."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _key(name, kind=sa.Integer):
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _counts(*names):
    kinds = dict.fromkeys((*names, "clicks", "purchases"), sa.BigInteger) | {"revenue": sa.Double}
    return [sa.Column(name, kind, nullable=False, server_default="0") for name, kind in kinds.items()]


def upgrade() -> None:
    op.add_column("state", sa.Column("results_floor", sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "daily_totals",
        *(_key("placement", Name), _key("day"), _key("place")),
        *_counts("lists", "impressions"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "item_totals", _key("placement", Name), _key("day"), _key("item_key"), *_counts(), sqlite_with_rowid=False
    )
    op.create_table("credits", _key("user_key"), _key("day"), sa.Column("lines", sa.Text(), nullable=False))
    op.create_index("ix_credits_day", "credits", ["day"])
    op.create_table(
        "uncounted",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("user_key", sa.Integer(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
    )
    op.create_table(
        "ab_tests",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("name", Name, nullable=False),
        sa.Column("placement", Name, nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("arms", sa.JSON(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("stopped_at", sa.BigInteger()),
        sa.Column("adopted", sa.Text()),
        sa.Column("final_sums", sa.JSON()),
        sa.UniqueConstraint("name", name="uq_ab_tests_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "meetings",
        *(_key("test_id"), _key("person", sa.BigInteger)),
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        *_counts(),
        sqlite_with_rowid=False,
    )
