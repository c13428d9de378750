"""What a store holds of one result, for each kind of plan."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from blotter import sql
from blotter.planner.plans import Fold, Keep, Plan
from blotter.planner.windows import Window
from blotter.store.records import KeptRecords
from blotter.store.schema import state_table

# So many partial rows, and so many batches' worth, may pile up before a merge is considered.
SPARE_ROWS, SPARE_BATCHES = 250_000, 16


@dataclass(frozen=True)
class PlannedResult:
    name: str
    number: int
    sql: str
    schema: pa.Schema
    plan: Plan
    window: Window | None = None  # under a retention
    clock_field: str = ""


class State:
    """The state of a result that has none: a row-by-row one, whose rows go straight to its outputs."""

    def __init__(self, result: PlannedResult, records: KeptRecords | None) -> None:
        self.result = result
        self.size = 0  # its partial rows

    def open(self, connection: sql.Connection) -> None:
        """Makes the tables that are missing. The source's name stands for an empty table."""

    def add(self, connection: sql.Connection, reduced: pa.Table, commit: int, compacted: int) -> int:
        """Takes in what the plan reduced. Takes and returns the number of rows after the last merge."""
        return compacted

    def rows(
        self, connection: sql.Connection, first_window: datetime | None, since_commit: int | None
    ) -> pa.Table:
        """Returns the result from a window on: all of it, or at least the rows that changed after a commit."""
        return self.result.schema.empty_table()

    def forget(self, connection: sql.Connection, first_window: datetime) -> str:
        """Drops the windows before the given one, and returns a condition for the records that it can spare."""
        return "true"

    def _from_window(self, table: pa.Table, first_window: datetime | None) -> pa.Table:
        window = self.result.window
        if not (first_window and window and window.column):
            return table
        starts = table[window.column].cast(pa.timestamp("us"))
        return table.filter(pc.greater_equal(starts, first_window).fill_null(True))


class KeptState(State):
    """Runs the query over the kept records."""

    def __init__(self, result: PlannedResult, records: KeptRecords | None) -> None:
        assert records
        super().__init__(result, records)
        self._records = records

    def rows(
        self, connection: sql.Connection, first_window: datetime | None, since_commit: int | None
    ) -> pa.Table:
        if not (first_window and self.result.window):
            return sql.fetch(connection, self.result.sql)
        self._records.show(connection, f"({self.forget(connection, first_window)}) IS NOT TRUE")
        table = sql.fetch(connection, self.result.sql)
        self._records.show(connection)
        return self._from_window(table, first_window)

    def forget(self, connection: sql.Connection, first_window: datetime) -> str:
        assert self.result.window
        latest = self.result.window.latest(self._records.column(self.result.clock_field))
        return f"({latest}) < TIMESTAMP '{first_window}'"


class FoldState(State):
    """Holds partial rows, which each batch appends and which are merged when read."""

    def __init__(self, result: PlannedResult, records: KeptRecords | None) -> None:
        assert isinstance(result.plan, Fold)
        super().__init__(result, records)
        self._plan = result.plan
        self._table = state_table(result.number)
        self._size_when_tried = 0
        self._last_added: tuple[int, list[pa.Table]] = (-1, [])  # spares a follower a search for them

    def open(self, connection: sql.Connection) -> None:
        columns = f"SELECT *, 0::BIGINT AS _commit FROM ({self._plan.batch_sql}) LIMIT 0"
        connection.execute(f"CREATE TABLE IF NOT EXISTS {self._table} AS {columns}")
        [(self.size,)] = connection.execute(f"SELECT count(*) FROM {self._table}").fetchall()

    def add(self, connection: sql.Connection, reduced: pa.Table, commit: int, compacted: int) -> int:
        if self.size > max(compacted, self._size_when_tried) + max(SPARE_ROWS, SPARE_BATCHES * len(reduced)):
            compacted = self._merge(connection, self.size - compacted) or compacted
            self._size_when_tried = self.size
        connection.from_arrow(reduced.append_column("_commit", pa.repeat(commit, len(reduced)))).insert_into(
            self._table
        )
        self.size += len(reduced)
        self._last_added = (commit, [] if self._last_added[0] == commit else [reduced])
        return compacted

    def rows(
        self, connection: sql.Connection, first_window: datetime | None, since_commit: int | None
    ) -> pa.Table:
        partials, keys = self._table, self._plan.keys
        if since_commit is not None and keys and self._plan.per_group:
            touched = self._touched(connection, since_commit)
            connection.register("_touched", touched)
            # With plain equality DuckDB skips the blocks outside the batch's range of keys.
            matches = (
                f"_state.{key} {'IS NOT DISTINCT FROM' if touched[key].null_count else '='} _touched.{key}"
                for key in keys
            )
            partials = f"{partials} AS _state SEMI JOIN _touched ON {' AND '.join(matches)}"
        table = sql.fetch(connection, self._plan.result_sql(partials))
        return self._from_window(table.rename_columns(self.result.schema.names), first_window)

    def forget(self, connection: sql.Connection, first_window: datetime) -> str:
        window = self.result.window
        assert window and window.group
        latest = window.latest(self._plan.keys[window.group[0]], applied=window.group[1])
        [(count,)] = connection.execute(
            f"DELETE FROM {self._table} WHERE ({latest}) < ?", [first_window]
        ).fetchall()
        self.size -= count
        return "true"

    def _touched(self, connection: sql.Connection, since_commit: int) -> pa.Table:
        commit, tables = self._last_added
        if tables and commit == since_commit + 1:
            return tables[0]
        keys = ", ".join(self._plan.keys)
        return sql.fetch(
            connection, f"SELECT DISTINCT {keys} FROM {self._table} WHERE _commit > {since_commit}"
        )

    def _merge(self, connection: sql.Connection, new_rows: int) -> int | None:
        """Merges the windows that the new rows fall in, or else all rows, once half of those are new.

        So the work stays in step with what was added, and a feed in time order never rewrites its history.
        """
        table, time = self._table, self._plan.time_key
        region, order = "true", ""
        if time:
            # A few stragglers must not draw the whole history in.
            recent = f"SELECT quantile_disc({time}, 0.01) FROM {table} WHERE rowid >= (SELECT max(rowid) FROM {table}) - ?"
            [(start,)] = connection.execute(f"SELECT ({recent})::VARCHAR", [new_rows]).fetchall()
            region = f"{time} >= {sql.literal(start)} OR {time} IS NULL" if start else "true"
            order = f"ORDER BY {time}"  # so that the rows a later batch touches lie together
        [(before,)] = connection.execute(f"SELECT count(*) FROM {table} WHERE {region}").fetchall()
        if before > 2 * new_rows:
            return None
        merged = self._plan.merge_sql(f"(FROM {table} WHERE {region})", "max(_commit)")
        connection.execute(f"CREATE TEMP TABLE _merging AS {merged}")
        connection.execute(f"DELETE FROM {table} WHERE {region}")
        [(after,)] = connection.execute(f"INSERT INTO {table} FROM _merging {order}").fetchall()
        connection.execute("DROP TABLE _merging")
        self.size += after - before
        return int(self.size)


def state_for(result: PlannedResult, records: KeptRecords | None) -> State:
    kinds: dict[type[Plan], type[State]] = {Fold: FoldState, Keep: KeptState}
    return kinds.get(type(result.plan), State)(result, records)
