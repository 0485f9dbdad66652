"""Which users are accounts, and the ids that were merged into them."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("user_key", sa.Integer(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("user_key", name="pk_accounts"),
    )
    op.create_table(
        "aliases",
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("user_key", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_aliases"),
    )
    op.create_index("ix_aliases_user_key", "aliases", ["user_key"])
