"""What is remembered of an erased user's feedback, and which items the catalogue describes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "erased_feedback",
        sa.Column("digest", Name, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_erased_feedback"),
        sqlite_with_rowid=False,
    )
    op.add_column("items", sa.Column("described", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.execute(
        "UPDATE items SET described = TRUE WHERE title IS NOT NULL OR CAST(attributes AS TEXT) <> '{}' "
        "OR key IN (SELECT item_key FROM tags WHERE user_key = 0)"
    )
