"""A model's format, when it was last chosen by hand, and when a job was last asked for and heard from."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("models", sa.Column("format", sa.Integer(), server_default="1", nullable=False))
    op.add_column("models", sa.Column("chosen_at", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("requested_at", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("heartbeat_at", sa.BigInteger(), server_default="0", nullable=False))
