"""Outputs that are given a whole result each time."""

from collections.abc import Callable

import pyarrow as pa

from blotter.runner.outputs.output import Output
from blotter.sinks.interface import Changes, Sink
from blotter.sinks.keys import NO_KEYS, RowKey
from blotter.store.store import Store


def send_whole(sink: Sink, rows: pa.Table, key: RowKey) -> None:
    """Gives a sink a result that is final, as that of a run with no store is."""
    sink.stage(_everything(sink, rows, key), 0)
    sink.commit()


class WholeOutput(Output):
    """Computes a whole result for a sink, or for none, so that faulty SQL stops the run, printed or not."""

    def __init__(self, store: Store, rows: Callable[[], pa.Table], key: RowKey, sink: Sink | None) -> None:
        super().__init__(store)
        self.seconds = sink.seconds if sink else Sink.seconds
        self._rows, self._key, self._sink = rows, key, sink

    def version(self) -> object:
        return self.store.revision

    def stage(self) -> None:
        rows = self._rows()
        if self._sink:
            self._sink.stage(_everything(self._sink, rows, self._key), self.store.progress.commits)

    def commit(self) -> None:
        if self._sink:
            self._sink.commit()


def _everything(sink: Sink, rows: pa.Table, key: RowKey) -> Changes:
    return Changes(key, rows, key.spell(rows) if sink.is_keyed or key.is_declared else NO_KEYS)
