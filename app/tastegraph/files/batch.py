"""The parts of an import, and the account of what became of their rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tastegraph.errors import InvalidInputError
from tastegraph.files.options import FileKind, ImportOptions
from tastegraph.files.table import Table
from tastegraph.progress import Progress
from tastegraph.store.transaction import Transaction


@dataclass(frozen=True)
class Part:
    """One table to import."""

    kind: FileKind
    table: Table
    options: ImportOptions
    name: str = ""  # to tell it from others


@contextmanager
def explained(name: str, hint: str | None = None) -> Iterator[None]:
    """An error says which part it is about."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError((f"{name}: " if name else "") + str(error) + (f"\n{hint}" if hint else "")) from None


@dataclass
class Summary:
    """The rows read are the sum of all the other counts."""

    kind: FileKind
    read: int
    stored: int = 0  # new to the store
    replaced: int = 0  # the store had one with the same identity
    merged: int = 0  # another row of the file has the same identity
    erased: int = 0  # of users who were erased
    rejected: int = 0
    passed_over: int = 0  # by a known layout
    notes: list[str] = field(default_factory=list)
    name: str = ""

    def lines(self, is_dry_run: bool = False) -> list[str]:
        if is_dry_run:
            counts = {"would be stored": self.read - self.merged - self.erased - self.rejected - self.passed_over}
        else:
            counts = {"stored": self.stored, "replaced or already there": self.replaced}
        counts |= {"merged with another row": self.merged} if self.merged else {}
        counts |= {"of erased users skipped": self.erased} if self.erased else {}
        counts |= {"passed over": self.passed_over} if self.passed_over else {}
        account = ", ".join(f"{count:,} {outcome}" for outcome, count in (counts | {"rejected": self.rejected}).items())
        title = self.kind.capitalize() + (f" ({self.name})" if self.name else "")
        return [f"{title}: {self.read:,} rows read: {account}.", *(f"  {note}" for note in self.notes)]


# The checks of one kind of file end in this: the step that stores what passed, and fills in the summary.
# With no transaction it only counts.
Storing = Callable[[Transaction | None, Summary, Progress], None]
