"""Outputs of a row-by-row result, whose rows the store does not hold."""

from dataclasses import replace

import pyarrow as pa

from blotter.errors import DataError, UsageError
from blotter.planner.plans import Pass
from blotter.runner.outputs.output import RememberedOutput
from blotter.sinks.interface import Changes, Sink
from blotter.sinks.keys import NO_KEYS, RowKey, position_keys
from blotter.store import told
from blotter.store.batch import Batch
from blotter.store.progress import OutputProgress
from blotter.store.states import PlannedResult
from blotter.store.store import Store


class PassingOutput(RememberedOutput):
    """Gets each row no later than the commit of its record, in one of three ways.

    A sink that can hide rows stages them. Any other is sent a message's rows before the commit, since a
    message that is not committed is read again and gives the same keys. A file may never be, so its rows
    wait in the store's outbox until it is committed.
    """

    is_in_every_commit = True

    def __init__(self, store: Store, result: PlannedResult, sink: Sink) -> None:
        super().__init__(store, sink)
        self.result = result
        self._key = RowKey.by_position(result.name)
        self._holds_rows = self._has_sent_rows = False
        if not sink.address:
            return
        if not self.is_new and self.progress.result != result.name:
            raise UsageError(
                f"That topic holds the rows of {self.progress.result}. Name another for {result.name}."
            )
        found = self._inherited() if self.is_new else self.progress
        self.note(replace(found, number=self.progress.number, result=result.name, key=self._key.columns))
        sink.recover(store.id, self.progress.commit)
        self._send_outbox()

    @property
    def is_behind(self) -> bool:
        """Whether the store has read records whose rows this output has not had."""
        ours, stores = self.progress.position, self.store.progress.position()
        offsets = [{topic: mark.offsets for topic, mark in each.bookmarks.items()} for each in (ours, stores)]
        return bool(self.sink.address) and (ours.files != stores.files or offsets[0] != offsets[1])

    def add(self, batch: Batch) -> None:
        commit, reduced = self.store.progress.commits, batch.reduced.get(self.result.name)
        changes = Changes(
            self._key, self.result.schema.empty_table(), drafts=batch.drafts.get(self.result.name, [])
        )
        if reduced:
            rows, positions = Pass.in_order(reduced, self.result.schema.names)
            source = batch.bookmark.topic if batch.bookmark else "file"
            keys = self._key.spell(position_keys(source, positions)) if self.sink.is_keyed else NO_KEYS
            changes = replace(changes, rows=rows, keys=keys)
        if not (reduced or changes.drafts):
            return
        if not self.sink.shows_staged_rows:
            self.sink.stage(changes, commit)
            self.note(replace(self.progress, commit=commit))
        elif batch.bookmark or not self.sink.is_keyed:
            self._send(changes)
        else:
            told.hold_rows(
                self.store.connection, self.progress, changes.rows.append_column("key", changes.keys)
            )
            self._holds_rows = True

    def stage(self) -> None:
        if self._has_sent_rows:
            told.drop_sent_rows(self.store.connection, self.progress)
            self._has_sent_rows = False

    def commit(self) -> None:
        self.sink.commit()
        if self._holds_rows:
            self._send_outbox()

    def keep_up(self) -> None:
        """Notes, inside a transaction, that it has been given every batch so far."""
        now = self.store.progress
        self.note(replace(self.progress, position=now.position(), horizon_set_by=now.horizon_set_by))

    def _inherited(self) -> OutputProgress:
        """Returns where a sink stands that the store does not know by its address."""
        progress, shown = self.store.progress, self.sink.last_commit(self.store.id)
        if shown == -1:
            return OutputProgress()
        if shown is None:
            return progress.unnamed_outputs or OutputProgress()
        moved = (
            each
            for each in progress.outputs.values()
            if (each.result, each.commit) == (self.result.name, shown)
        )
        if found := next(moved, progress.unnamed_outputs):
            return found
        raise DataError(
            f"The parts in {self.sink.address} end with commit {shown}, and the store's do not. "
            "Restore the folder and the store from the same time, or name an empty folder."
        )

    def _send(self, changes: Changes) -> None:
        self.sink.stage(changes, self.store.progress.commits)
        self.sink.commit()

    def _send_outbox(self) -> None:
        for held in told.held_rows(self.store.connection, self.progress):
            keys: pa.ChunkedArray = held.columns[-1]
            self._send(Changes(self._key, held.remove_column(held.num_columns - 1), keys.combine_chunks()))
        self.note(replace(self.progress, deliveries=self.progress.deliveries + 1))
        self._holds_rows, self._has_sent_rows = False, True
