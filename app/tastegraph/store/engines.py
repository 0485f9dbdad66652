"""How to connect to each kind of database, and what to ask of each connection."""

import re
import sqlite3
from typing import Any
from urllib.parse import parse_qsl, unquote

import orjson
from sqlalchemy import URL, Engine, create_engine, event, exc, make_url

from tastegraph.errors import InvalidInputError

URL_RULE = "TASTEGRAPH_DATABASE_URL must look like sqlite:///path/to/file.db or postgresql://user:password@host/name"
OLDEST_SQLITE = (3, 35)  # for RETURNING
WAL_BYTES_KEPT = 64 * 2**20  # an import would otherwise leave a log of its own size behind

# libpq would refuse a password or an option with an unescaped "/" or "=", so it is given only the hosts and the name.
POSTGRES_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:/]*)(?::(?P<password>[^@]*))?@)?(?P<place>[^?]*)\??(?P<query>.*)"
)
# Without these a server that vanishes, as opposed to one that stops, would hang its callers for many minutes.
NETWORK_TIMEOUTS = {"connect_timeout": 3, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
# Limits that suit a shop's own queries would end imports, exports and trainings. The last is new in PostgreSQL 17.
LIFT_TIMEOUTS = """SELECT set_config(name, '0', false) FROM pg_settings
    WHERE name IN ('idle_session_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout')"""


def engine_for(url: str, lock_wait: float) -> Engine:
    try:
        if parts := POSTGRES_URL.fullmatch(url):
            return _postgres_engine(libpq_options(parts), lock_wait)
        return _sqlite_engine(make_url(url), lock_wait)
    except exc.ArgumentError, ValueError:
        raise InvalidInputError(URL_RULE) from None
    except ImportError:
        raise InvalidInputError("PostgreSQL needs its driver. In a clone: pip install '.[postgres]'") from None


def libpq_options(url: re.Match[str]) -> dict[str, Any]:
    """SQLAlchemy's own parser knows neither a list of hosts nor a socket's folder in the host's place."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    credentials = {name: unquote(url[name]) for name in ("user", "password") if url[name]}
    try:
        return conninfo_to_dict(f"postgresql://{url['place']}", **credentials | dict(parse_qsl(url["query"])))
    except ProgrammingError as error:
        raise ValueError from error


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        hide_parameters=True,  # errors are logged, and parameters hold user ids
        json_serializer=lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
        json_deserializer=orjson.loads,
        **options,
    )


def _sqlite_engine(url: URL, lock_wait: float) -> Engine:
    if url.get_backend_name() != "sqlite" or url.host or url.database in (None, "", ":memory:"):
        raise InvalidInputError(URL_RULE)
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise InvalidInputError(
            f"This Python's SQLite is older than {needed}. Use a newer Python build, or PostgreSQL."
        )
    engine = _engine(url.set(drivername="sqlite"), connect_args={"timeout": lock_wait, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = FULL")  # NORMAL may lose the last commits in a power cut
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves data in the drive's cache
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA journal_size_limit = {WAL_BYTES_KEPT}")

    return engine


def _postgres_engine(options: dict[str, Any], lock_wait: float) -> Engine:
    if "," in options.get("host", ""):  # libpq would settle for a standby
        options = {"target_session_attrs": "read-write"} | options
    options = NETWORK_TIMEOUTS | options | {"autocommit": True}
    url = URL.create("postgresql+psycopg", database=options.get("dbname"))
    engine = _engine(url, connect_args=options, client_encoding="utf8", pool_pre_ping=True)

    @event.listens_for(engine, "connect", insert=True)  # before SQLAlchemy's own first queries
    def configure(connection: Any, _: object) -> None:
        connection.execute("SET statement_timeout = 0")
        connection.execute(f"{LIFT_TIMEOUTS}; SET lock_timeout = {max(1, round(lock_wait * 1000))}; SET jit = off")
        # An acknowledged write must be on disk. Every other value of this setting already waits for that.
        if connection.execute("SHOW synchronous_commit").fetchone() == ("off",):
            connection.execute("SET synchronous_commit = local")

    return engine
