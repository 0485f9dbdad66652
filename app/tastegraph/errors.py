"""Errors that a user can act on. The API turns them into problem documents and the CLI prints them."""


class TastegraphError(Exception):
    """The message names the field or row, the cause and the fix."""


class InvalidInputError(TastegraphError):
    """The caller sent something that cannot be used. Nothing was stored."""


class UnknownRevisionError(InvalidInputError):
    """A read was to wait for a revision that the store has not reached, as after a backup is restored."""

    def __init__(self, asked: int, latest: int) -> None:
        super().__init__(f"after: the store is at revision {latest}, not yet {asked}. Pass one that a write returned.")
        self.latest = latest


class NotFoundError(TastegraphError):
    """The thing asked for does not exist."""


class ConflictError(TastegraphError):
    """The request is well formed, but disagrees with what is stored."""


class UnavailableError(TastegraphError):
    """The store cannot answer now; the same request may succeed later."""
