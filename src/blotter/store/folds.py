"""The state of a folded result: partial rows, appended by each batch and merged when read."""

from datetime import datetime

import pyarrow as pa

from blotter import sql
from blotter.jobs.plan import Plan

# Merging only once the table has doubled keeps a commit's cost in step with its batch.
SPARE_ROWS = 250_000


class Fold:
    def __init__(self, plan: Plan, number: int) -> None:
        self._plan = plan
        self._table = f"_state_{number}"
        self.rows = 0

    def open(self, connection: sql.Connection) -> None:
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {self._table} AS FROM ({self._plan.batch_sql}) LIMIT 0"
        )
        [(self.rows,)] = connection.execute(f"SELECT count(*) FROM {self._table}").fetchall()

    def add(self, connection: sql.Connection, partial: pa.Table, compacted: int) -> int:
        """Takes and returns the number of rows after the last merge. The new rows stay last, and unmerged."""
        if self.rows > 2 * compacted + SPARE_ROWS:
            # Sorted by time, the rows that a later batch touches lie together.
            order = f"ORDER BY {self._plan.window}" if self._plan.window else ""
            merged = f"CREATE OR REPLACE TABLE {self._table} AS {self._plan.merge_sql(self._table)} {order}"
            [(compacted,)] = connection.execute(merged).fetchall()
            self.rows = compacted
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
