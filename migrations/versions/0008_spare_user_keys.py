"""The keys of deleted guests, and when each was freed."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "spare_user_keys",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_spare_user_keys"),
    )
    op.create_index("ix_spare_user_keys_time", "spare_user_keys", ["time"])
