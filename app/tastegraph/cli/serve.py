"""`tastegraph serve`."""

from typing import Annotated

from typer import Option


def serve(
    host: Annotated[str, Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 picks a free one.")] = 8000,
    workers: Annotated[int, Option(min=1, max=256, help="How many processes answer requests.")] = 1,
    no_worker: Annotated[bool, Option("--no-worker", help="Leave training jobs to `tastegraph worker`.")] = False,
) -> None:
    """Serve the API and the dashboard, and run training jobs in a child process."""
    from tastegraph.settings import load_settings
    from tastegraph.web import server

    server.serve(load_settings(), server.bind(host, port), workers=workers, trains=not no_worker)
