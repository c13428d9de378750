"""The state of a folded result: partial rows, appended by each batch and merged when read."""

from datetime import datetime

import pyarrow as pa

from blotter import sql
from blotter.planner.plans import Plan

# So many partial rows, and so many batches' worth, may pile up before a merge is considered.
SPARE_ROWS, SPARE_BATCHES = 250_000, 16


class Fold:
    def __init__(self, plan: Plan, number: int) -> None:
        self._plan = plan
        self._table = f"_state_{number}"
        self.rows = self._rows_when_tried = 0

    def open(self, connection: sql.Connection) -> None:
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {self._table} AS FROM ({self._plan.batch_sql}) LIMIT 0"
        )
        [(self.rows,)] = connection.execute(f"SELECT count(*) FROM {self._table}").fetchall()

    def add(self, connection: sql.Connection, partial: pa.Table, compacted: int) -> int:
        """Takes and returns the number of rows after the last merge. The new rows stay last, and unmerged."""
        if self.rows > max(compacted, self._rows_when_tried) + max(SPARE_ROWS, SPARE_BATCHES * len(partial)):
            compacted = self._merge(connection, self.rows - compacted) or compacted
            self._rows_when_tried = self.rows
        connection.from_arrow(partial).insert_into(self._table)
        self.rows += len(partial)
        return compacted

    def last_added(self, connection: sql.Connection, count: int) -> pa.Table:
        return sql.fetch(connection, f"FROM {self._table} ORDER BY rowid DESC LIMIT {count}")

    def forget_before(self, connection: sql.Connection, horizon: datetime) -> None:
        [(count,)] = connection.execute(
            f"DELETE FROM {self._table} WHERE {self._plan.window} < ?", [horizon]
        ).fetchall()
        self.rows -= count

    def result(self, connection: sql.Connection, touched_by: pa.Table | None = None) -> pa.Table:
        """The whole result, or its rows for the groups in one batch's partial rows."""
        state = self._table
        if touched_by is not None and self._plan.keys:
            connection.register("_touched", touched_by)
            # With plain equality DuckDB skips the blocks outside the batch's range of keys.
            matches = (
                f"_state.{key} {'IS NOT DISTINCT FROM' if touched_by[key].null_count else '='} _touched.{key}"
                for key in self._plan.keys
            )
            state = f"{state} AS _state SEMI JOIN _touched ON {' AND '.join(matches)}"
        return sql.fetch(connection, f"WITH _merged AS ({self._plan.merge_sql(state)}) {self._plan.sql}")

    def _merge(self, connection: sql.Connection, new_rows: int) -> int | None:
        """Merges the windows that the new rows fall in, or else all rows, once half of those are new.

        So the work stays in step with what was added, and a feed in time order never rewrites its history.
        """
        table, window = self._table, self._plan.window
        region, order = "true", ""
        if window:
            # A few stragglers must not draw the whole history in.
            recent = f"SELECT quantile_disc({window}, 0.01) FROM {table} WHERE rowid >= (SELECT max(rowid) FROM {table}) - ?"
            [(start,)] = connection.execute(f"SELECT ({recent})::VARCHAR", [new_rows]).fetchall()
            region = f"{window} >= {sql.literal(start)} OR {window} IS NULL" if start else "true"
            order = f"ORDER BY {window}"  # so that the rows a later batch touches lie together
        [(before,)] = connection.execute(f"SELECT count(*) FROM {table} WHERE {region}").fetchall()
        if before > 2 * new_rows:
            return None
        connection.execute(
            f"CREATE TEMP TABLE _merging AS {self._plan.merge_sql(f'(FROM {table} WHERE {region})')}"
        )
        connection.execute(f"DELETE FROM {table} WHERE {region}")
        [(after,)] = connection.execute(f"INSERT INTO {table} FROM _merging {order}").fetchall()
        connection.execute("DROP TABLE _merging")
        self.rows += after - before
        return int(self.rows)
