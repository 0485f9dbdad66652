"""Deleted items whose feedback is still being removed."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "unswept_items",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("swept_through", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_unswept_items"),
    )
