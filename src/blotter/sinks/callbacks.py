"""Sinks that hand rows to a function in this process."""

import logging

import pyarrow as pa
import pyarrow.compute as pc

from blotter.arguments import OnChanges, OnRows
from blotter.sinks.interface import Changes, Sink
from blotter.sinks.keys import copy_column, unused
from blotter.wording import listed

log = logging.getLogger("blotter")


class ChangesCallback(Sink):
    """Calls a function with the upserted rows and the deleted keys. The rows have every column of the keys."""

    is_keyed = True
    starts_whole = True  # the caller's copy may have been in memory

    def __init__(self, function: OnChanges, result: str) -> None:
        super().__init__()
        self.address = f"on_changes:{result}"
        self._function = function

    def last_commit(self, store_id: str) -> int:
        return -1

    def send(self, changes: Changes) -> None:
        key, rows = changes.key, changes.rows
        keys, copies = key.widened().parse(changes.keys, rows.schema)
        deleted, deleted_copies = key.widened().parse(changes.deleted, rows.schema)
        if key.is_position:
            deleted = deleted.rename_columns(
                [unused(f"_{name}", rows.column_names) for name in keys.column_names]
            )
            for name, values in zip(deleted.column_names, keys.columns, strict=True):
                rows = rows.append_column(name, values)
        # Rows that repeat a key, as blank ones do, come apart from the others and with their number.
        numbered, numbered_deleted = (
            pc.greater(each, int(key.columns is not None)) for each in (copies, deleted_copies)
        )
        plain = deleted
        if key.window:
            numbered = pc.or_(numbered, keys[key.window].combine_chunks().is_valid())
            numbered_deleted = pc.or_(numbered_deleted, deleted[key.window].combine_chunks().is_valid())
            plain = deleted.drop_columns(key.window)
        self._call(rows.filter(pc.invert(numbered)), _chosen(plain, pc.invert(numbered_deleted)))
        name = copy_column(rows.column_names)
        self._call(
            rows.append_column(name, copies).filter(numbered),
            _chosen(deleted, numbered_deleted).append_column(name, deleted_copies.filter(numbered_deleted)),
        )

    def _call(self, upserted: pa.Table, deleted: pa.Table) -> None:
        if len(upserted) or len(deleted):
            self._function(upserted, deleted)


class RowsCallback(Sink):
    """Calls a function with the new and changed rows, and notes in the log those that have left."""

    def __init__(self, function: OnRows, address: str | None = None) -> None:
        super().__init__()
        self.address = address
        self._function = function

    def send(self, changes: Changes) -> None:
        if len(changes.deleted) and changes.key.columns:
            log.info("No longer in %s: %s", changes.key.result, listed(changes.deleted.to_pylist(), 5))
        if len(changes.rows):
            self._function(changes.rows)


class TableCallback(Sink):
    """Calls a function with the whole result, at a pace for reading."""

    takes_whole = True
    seconds = 0.25

    def __init__(self, function: OnRows) -> None:
        super().__init__()
        self._function = function

    def send(self, changes: Changes) -> None:
        self._function(changes.rows)


class LatestRows(Sink):
    """Holds the end of a row-by-row result, which has no whole, and calls a function with it."""

    MARK = b"latest_rows"  # in the table's metadata, to tell it from a whole result
    shows_staged_rows = False

    def __init__(self, most: int, function: OnRows) -> None:
        super().__init__()
        self._most, self._function = most, function
        self._rows: list[pa.Table] = []

    def stage(self, changes: Changes, commit: int) -> None:
        both = pa.concat_tables([*self._rows, changes.rows[-self._most :]], promote_options="permissive")
        self._rows = [both[-self._most :].combine_chunks()]

    def commit(self) -> None:
        for rows in self._rows:
            self._function(rows.replace_schema_metadata({self.MARK: b""}))


def _chosen(table: pa.Table, flags: pa.Array) -> pa.Table:
    """Filters a table that may have rows and no columns, as the key of a total has."""
    return table.filter(flags) if table.num_columns else pa.table([flags.filter(flags)], ["_"]).select([])
