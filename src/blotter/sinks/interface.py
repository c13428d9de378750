"""What the runner asks of a sink."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from blotter.errors import DataError
from blotter.sinks.keys import NO_KEYS, RowKey


class Busy(DataError):
    """A sink cannot be written just now, and loses nothing by being written later."""


@dataclass(frozen=True)
class Changes:
    """The rows of a result that are new or changed, and the keys of those that have left it."""

    key: RowKey
    rows: pa.Table  # a sink that takes a whole result may be given a reader of it instead
    keys: pa.Array = field(default_factory=lambda: NO_KEYS)  # of the rows, for a sink that is keyed
    deleted: pa.Array = field(default_factory=lambda: NO_KEYS)
    drafts: list[str] = field(default_factory=list)  # more rows, which executors wrote in the sink's folder


class Sink:
    """Takes one result's changes: `stage` before the store's commit, and `commit` after it.

    A sink with no way to hide what is staged need only define `send`.
    """

    address: str | None = None  # under which a store remembers what the sink has been told
    takes_whole = False  # whether it gets every row each time, in place of the changes
    is_keyed = False  # whether it needs each row's key, and hears of deleted ones
    starts_whole = False  # whether each start gives it the whole result again
    shows_staged_rows = True  # False if it can stage a row unseen, and take it back
    seconds: float = 2  # the least time between two whole results, while following
    trigger: float | None = None  # the time between batches that suits it
    drafts_folder: Path | None = None  # where executors may write its rows

    def __init__(self) -> None:
        self._staged: list[Changes] = []

    def recover(self, store_id: str, commit: int) -> None:
        """Finishes what was staged up to a commit, and takes back what was staged later."""

    def last_commit(self, store_id: str) -> int | None:
        """Returns the last commit of a store that the sink shows rows from, -1 for none, or None if it cannot tell."""
        return None

    def stage(self, changes: Changes, commit: int) -> None:
        self._staged.append(changes)

    def commit(self) -> None:
        """Returns once everything staged has arrived."""
        staged, self._staged = self._staged, []
        for changes in staged:
            self.send(changes)

    def send(self, changes: Changes) -> None:
        raise NotImplementedError
