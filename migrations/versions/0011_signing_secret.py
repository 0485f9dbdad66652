"""The secret that signs list ids and tokens."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("state", sa.Column("secret", sa.Text(), nullable=False, server_default=""))
    op.execute(sa.table("state", sa.column("secret")).update().values(secret=secrets.token_hex(32)))
