"""`tastegraph demo`."""

from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from tastegraph.cli.output import progress_bar
from tastegraph.errors import InvalidInputError
from tastegraph.progress import part_of

HOST = "127.0.0.1"
USUAL_PORT = 8000
INVITATION = """
The demo is running on a generated bookshop: {users:,} readers, {items:,} books, {ratings:,} ratings, {events:,} events.
Ask for a reader's list:

  curl -H 'Authorization: Bearer {key}' '{address}/v1/users/u1/recommendations?n=3'

Storefront: {address}/shop
Dashboard: {address}/dashboard#ticket={ticket}
API reference: {address}/docs

Ctrl+C stops the demo and deletes its store."""


def demo(
    port: Annotated[
        int | None, Option(min=0, max=65535, help="By default 8000, or a free one if that is taken.")
    ] = None,
) -> None:
    """Generate a sample bookshop in a temporary store, train on it, and serve it."""
    from tastegraph.files.sample import GENRES, generate_sample, store_sample
    from tastegraph.files.sample_traffic import add_covers, add_traffic
    from tastegraph.jobs.running import train_now
    from tastegraph.settings import load_settings
    from tastegraph.store.keys import create_key
    from tastegraph.store.opening import open_database
    from tastegraph.store.sessions import start_session
    from tastegraph.web.server import bind, serve
    from tastegraph.web.storefront.app import add_storefront

    with TemporaryDirectory(prefix="tastegraph-demo-") as folder:
        settings = load_settings(database_url=f"sqlite:///{folder}/demo.db", cache_dir=Path(folder), rating_scale=None)
        with closing(open_database(settings)) as database, progress_bar() as progress:
            sample = generate_sample()
            add_covers(sample)
            store_sample(database, sample, part_of(progress, 0, 0.1))
            train_now(database, progress=part_of(progress, 0.1, 0.8))
            progress("Generating visitors", 0.8)
            add_traffic(database, sample)
            _, key = create_key(database, "demo", "admin")
            _, public_key = create_key(database, "storefront", "public")
            ticket = start_session(database, key, "ticket")
        try:
            listener = bind(HOST, USUAL_PORT if port is None else port)
        except InvalidInputError:
            listener = bind(HOST, port or 0)
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        counts = {str(kind): len(rows) for kind, rows in sample.items()}
        listener.listen()  # a request that comes before the server is ready then waits for it
        print(INVITATION.format(key=key, ticket=ticket, address=address, **counts), flush=True)
        origins = (*settings.cors_origins, address, address.replace(HOST, "localhost"))
        shop = partial(add_storefront, public_key=public_key, secret_key=key, genres=[genre.name for genre in GENRES])
        serve(settings.model_copy(update={"cors_origins": origins}), listener, add_pages=shop)
