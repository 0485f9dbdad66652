"""Alembic's entry point. The application passes a connection; the `alembic` command uses TASTEGRAPH_DATABASE_URL."""

from importlib import import_module
from pkgutil import walk_packages

from alembic import context
from sqlalchemy import Connection

from tastegraph import store
from tastegraph.settings import load_settings
from tastegraph.store.database import Database, Lock
from tastegraph.store.opening import VERSION_TABLE
from tastegraph.store.tables import metadata


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=metadata, version_table=VERSION_TABLE, render_as_batch=True)
    context.run_migrations()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    for module in walk_packages(store.__path__, f"{store.__name__}."):  # each declares its own tables
        import_module(module.name)
    with Database(load_settings()).write(Lock.SCHEMA) as own_connection:
        run(own_connection)
