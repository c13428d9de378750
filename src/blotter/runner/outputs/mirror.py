"""Outputs that are given a result's changes, so that they equal it across any stop and start."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter import sql
from blotter.errors import UsageError
from blotter.planner.windows import Window
from blotter.runner.outputs.output import RememberedOutput
from blotter.sinks.interface import Changes, Sink
from blotter.sinks.keys import NO_KEYS, POSITION_KEY, RowKey, digests
from blotter.store import told
from blotter.store.states import PlannedResult
from blotter.store.store import Store
from blotter.store.versions import is_filled

log = logging.getLogger("blotter")

RESHOWN_ROWS = 10_000  # partial rows; a fold so small is shown whole at each start


class MirrorOutput(RememberedOutput):
    """Compares the result with the keys that the sink was told of.

    A fold with a row for each group needs no such list: no row leaves it, and its state says which changed.
    """

    precedes_forgetting = True

    def __init__(
        self, store: Store, result: PlannedResult, sink: Sink, key: RowKey, *, is_own_key: bool
    ) -> None:
        """Registers the sink with the store.

        `is_own_key` says that the key is the one that follows from the result's SQL.
        """
        super().__init__(store, sink)
        if result.window and key.columns and not key.is_declared and result.window.column not in key.columns:
            key = replace(key, window=result.window.column)
        self._result, self._key = result, key
        if sink.is_keyed and result.window and not result.window.column:
            raise UsageError(
                f"Under a retention, the result {result.name} must show {result.clock_field} to be sent as changes. "
                "Without it, a forgotten row cannot be told from a deleted one."
            )
        if (
            self.progress.key == POSITION_KEY.names
            and not store.definition.results[self.progress.result].plan.has_whole
        ):
            raise UsageError(
                f"That topic holds the rows of {self.progress.result}. Name another for {result.name}."
            )
        has_groups = result.plan.is_per_group() and (
            not sink.is_keyed or (is_own_key and key.columns is not None)
        )
        is_same = (self.progress.result, self.progress.key) == (result.name, key.columns)
        self._by_group = has_groups and (self.is_new or (is_same and self.progress.by_group))
        self.patience = 0 if self._by_group else 2
        is_reshown = not sink.is_keyed and not (
            self._by_group and store.state_size(result.name) > RESHOWN_ROWS
        )
        self._sends_all = self.is_new or sink.starts_whole or is_reshown
        if sink.is_keyed and self._has_missed_windows():
            log.warning(
                "An output of %s was left out while windows before %s were forgotten, and may lack some.",
                result.name,
                store.first_window(result.name),
            )
        with store.transaction(counts=False):
            if (
                self.progress.by_group
                and not self._by_group
                and self.progress.result in store.definition.results
            ):
                self._list_old_keys()
            self.note(replace(self.progress, result=result.name, key=key.columns, by_group=self._by_group))

    def stage(self) -> None:
        changes = self._changed_groups() if self._by_group else self._difference()
        self.sink.stage(changes, self.store.progress.commits)

    def commit(self) -> None:
        self.sink.commit()
        self._sends_all = False
        now, delivered = self.store.progress, self.progress.deliveries + 1
        self.note(
            replace(
                self.progress, commit=now.commits, deliveries=delivered, horizon_set_by=now.horizon_set_by
            )
        )

    def _has_missed_windows(self) -> bool:
        """Whether the store forgot windows during runs that lacked this output."""
        window, first = self._result.window, self.store.first_window(self._result.name)
        known = self.store.horizon_set_by(self.progress.horizon_set_by)
        return bool(window and first and known and window.first_open(known) < first)

    def _changed_groups(self) -> Changes:
        since = None if self._sends_all or self.progress.commit < 0 else self.progress.commit
        rows = self.store.held_rows(self._result.name, since)
        return Changes(self._key, rows, self._key.spell(rows) if self.sink.is_keyed else NO_KEYS)

    def _difference(self) -> Changes:
        name, window = self._result.name, self._result.window
        rows = self.store.held_rows(name)
        now = _listing(rows, self._key, window)
        places, deleted = told.note_difference(
            self.store.connection, self.progress, now, self.store.first_window(name)
        )
        keys = now["key"].combine_chunks()
        if self._sends_all:
            return Changes(self._key, rows, keys, deleted)
        return Changes(self._key, rows.take(places), keys.take(places), deleted)

    def _list_old_keys(self) -> None:
        """Notes the groups that the sink may hold under its former key or result, so that they are deleted."""
        old = self.progress
        window = self.store.window_of(old.result)
        listing = _listing(self.store.held_rows(old.result), RowKey(old.result, old.key), window)
        told.note_difference(self.store.connection, old, listing, None)


def _listing(rows: pa.Table, key: RowKey, window: Window | None) -> pa.Table:
    """Returns what the store notes of each row."""
    found = digests(rows)
    starts = rows[window.column] if window else pa.nulls(len(rows))
    return pa.table(
        {
            "place": np.arange(len(rows)),
            "key": _keys(rows, key, found),
            "digest": found,
            "window": starts.cast(pa.timestamp("us")),
        }
    )


def _keys(rows: pa.Table, key: RowKey, ranks: pa.Array) -> pa.Array:
    """Returns each row's key. A blank one gets its window, or else it would pass to a new row once forgotten."""
    keys = key.spell(rows, ranks)
    if not (key.columns and key.window):
        return keys
    test = is_filled([sql.identifier(name) for name in key.columns])
    blank = sql.evaluate(f"SELECT ({test}) IS NOT TRUE FROM rows", rows=rows)[0].combine_chunks()
    return pc.replace_with_mask(keys, blank, key.widened().spell(rows.filter(blank), ranks.filter(blank)))
