"""The outputs of `--summary` and `--rejects`."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from blotter import sql
from blotter.result import Result
from blotter.runner.outputs.output import Output, RememberedOutput
from blotter.sinks.files import write_json
from blotter.sinks.interface import Changes, Sink
from blotter.sinks.keys import RowKey
from blotter.sinks.text import CHUNK_ROWS
from blotter.store.store import Store

REJECT_KEY = RowKey("rejects", ["source", "line", "partition", "offset"])

# Lines can repeat from one file to the next of the same name, so new keys are numbered after the old.
EARLIER_LINES = (
    'SELECT source, line, "partition", "offset" FROM (FROM _rejects LIMIT {}) WHERE line IS NOT NULL'
)


def account_of(store: Store) -> Result:
    """Returns a store's ledger and accepted losses, as a result with no tables."""
    progress = store.progress
    return Result({}, progress.ledger, facts={"lost": progress.losses} if progress.losses else {})


class SummaryOutput(Output):
    seconds = Sink.seconds
    outlasts_failure = True

    def __init__(self, store: Store, path: Path, writer: str) -> None:
        super().__init__(store)
        self._path, self._writer = path, writer

    def commit(self) -> None:
        write_json(account_of(self.store).summary, self._path, self._writer)


class RejectsOutput(RememberedOutput):
    outlasts_failure = True

    def __init__(self, store: Store, sink: Sink) -> None:
        super().__init__(store, sink)
        self.seconds = sink.seconds if sink.takes_whole else 0
        self.note(self.progress)

    def version(self) -> object:
        return self.store.progress.ledger.rejected

    def commit(self) -> None:
        store, first = self.store, self.progress.rejects
        if self.sink.takes_whole:  # in pieces, since there may be millions
            changes = Changes(REJECT_KEY, store.connection.sql("FROM _rejects").to_arrow_reader(CHUNK_ROWS))
        else:
            rows, earlier = store.rejects(first), sql.fetch(store.connection, EARLIER_LINES.format(first))
            both = pa.concat_tables([earlier, rows.select(earlier.column_names)])
            changes = Changes(REJECT_KEY, rows, REJECT_KEY.spell(both)[len(earlier) :])
        self.sink.stage(changes, store.progress.commits)
        self.sink.commit()
        self.note(replace(self.progress, rejects=store.progress.ledger.rejected))
