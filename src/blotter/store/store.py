"""The store: results' state, kept records, rejects, offsets and the ledger, changed in one transaction."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from blotter import sql
from blotter.errors import DataError
from blotter.jobs.source import POSITION
from blotter.planner.plans import Plan
from blotter.store.database import close_database, failure, open_database
from blotter.store.definition import Definition
from blotter.store.folds import Fold
from blotter.store.progress import Batch, Progress
from blotter.store.versions import superseded

RESENT_WHOLE = 10_000  # partial rows; a result so small is sent whole at each start
STORAGE_FAULTS = (
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.TransactionException,
    duckdb.SerializationException,
)


class Store:
    """One thread at a time writes. Others read what is committed, each through its own `reader()`."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._database = open_database(path)
        self.connection = sql.session(self._database)
        self.before_settling: Callable[[], None] | None = None  # the last chance to see replaced records
        self._lookups: Mapping[str, pa.Table] = {}
        self._folds: dict[str, Fold] = {}
        self._no_events = pa.table({"nothing": []})
        try:
            [(self.id, definition, progress)] = self.connection.execute(
                "FROM _store, _progress SELECT id, definition, progress"
            ).fetchall()
        except duckdb.Error as error:
            self.close()
            raise failure(path, error) from error
        self.is_new = definition is None
        self.definition = Definition({}) if self.is_new else Definition.from_json(definition)
        self.progress = Progress.from_json(progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()
        close_database(self._database, self.path)

    def require(self, identity: Mapping[str, object]) -> None:
        """Refuses a store that holds the results of another job."""
        changed = self.definition.differences(identity)
        if changed and self.progress.commits:
            raise DataError(
                f"The job no longer matches the store {self.path}: {' and '.join(changed[:4])} changed. "
                "Undo the change, or name a new store to start from the beginning."
            )

    def prepare(self, definition: Definition, schema: pa.Schema, lookups: Mapping[str, pa.Table]) -> None:
        """Makes the tables that are missing. A store that has taken nothing in is made anew."""
        connection = self.connection
        self._lookups, self._no_events = lookups, schema.empty_table()
        self._folds = {
            plan.name: Fold(plan, number)
            for number, plan in enumerate(definition.plans)
            if plan.kind == "fold"
        }
        connection.execute("DROP VIEW IF EXISTS events")
        for name, table in {**lookups, "events": self._no_events}.items():
            connection.register(name, table)
        with self.transaction(counts=False):
            if not self.progress.commits:
                for table in ("_kept", *(f"_state_{number}" for number in range(len(self.definition.plans)))):
                    connection.execute(f"DROP TABLE IF EXISTS {table}")
                connection.execute("UPDATE _store SET definition = ?", [definition.to_json()])
                if definition.kept is not None:
                    columns = [
                        *map(schema.field, definition.kept),
                        *POSITION,
                        pa.field("_commit", pa.int64()),
                    ]
                    connection.from_arrow(pa.schema(columns).empty_table()).create("_kept")
            for fold in self._folds.values():
                fold.open(connection)
        self.definition = definition
        connection.unregister("events")
        self._define_events(connection)

    def reader(self) -> sql.Connection:
        connection = sql.session(self._database)
        for name, table in self._lookups.items():
            connection.register(name, table)
        self._define_events(connection)
        return connection

    @contextmanager
    def transaction(self, *, counts: bool = True) -> Iterator[None]:
        """`counts` says whether it takes records in, and so gets the next commit number."""
        before = self.progress
        self.progress = replace(before, commits=before.commits + counts)
        try:
            self.connection.begin()
            yield
            if self.progress != before:
                self.connection.execute(
                    f"UPDATE _progress SET progress = {sql.literal(self.progress.to_json())}"
                )
            self.connection.commit()
        except BaseException as error:
            self.progress = before
            with suppress(duckdb.Error):  # a failed commit has rolled back already
                self.connection.rollback()
            if isinstance(error, STORAGE_FAULTS):
                raise failure(self.path, error) from error
            raise

    def add(self, batch: Batch) -> None:
        horizon, compacted = self.horizon, dict(self.progress.compacted)
        for name, fold in self._folds.items():
            if len(batch.reduced.get(name, ())):
                compacted[name] = fold.add(self.connection, batch.reduced[name], compacted.get(name, 0))
        if batch.kept is not None and len(batch.kept):
            self.connection.from_arrow(batch.kept).project(f"*, {self.progress.commits}").insert_into("_kept")
        if len(batch.rejects):
            self.connection.from_arrow(batch.rejects).insert_into("_rejects")
        self.progress = replace(self.progress.after(batch), compacted=compacted)
        if self.horizon and (self.horizon != horizon or batch.ledger.used):
            self._forget_before(self.horizon)

    def has_file(self, digest: str) -> bool:
        return bool(self.connection.execute("FROM _files WHERE digest = ?", [digest]).fetchall())

    def add_file(self, digest: str, name: str) -> None:
        self.connection.execute("INSERT INTO _files VALUES (?, ?)", [digest, name])
        file_time = max(time.time_ns() // 1_000_000, self.progress.file_time)
        self.progress = replace(self.progress, files=self.progress.files + 1, file_time=file_time)

    def settle(self) -> None:
        """Removes replaced records. Taking a batch in only appends, so this comes before reading."""
        progress = self.progress
        if not self.definition.key or progress.settled == progress.commits:
            return
        if self.before_settling:
            self.before_settling()
        fresh = f"_commit > {progress.settled}" if progress.settled else None
        order = [*POSITION.names, "_commit"]
        if losers := superseded(self.connection, "_kept", self.definition.key, "rowid", order, fresh):
            self.connection.register("_losers", losers.rename_columns(["place"]))
            self.withdraw("rowid IN (FROM _losers)")
        self.progress = replace(self.progress, settled=progress.commits)

    def withdraw(self, condition: str) -> int:
        """Removes kept records, which then count as replaced, and returns their number."""
        [(count,)] = self.connection.execute(f"DELETE FROM _kept WHERE {condition}").fetchall()
        self.progress = replace(self.progress, ledger=self.progress.ledger.replacing(count))
        return int(count)

    def result(
        self, plan: Plan, touched_by: pa.Table | None = None, reader: sql.Connection | None = None
    ) -> pa.Table:
        connection = reader or self.connection
        if plan.kind == "fold":
            return sql.with_whole_numbers(self._folds[plan.name].result(connection, touched_by))
        if plan.kind == "pass":  # its columns and no rows: what is kept is there for other results
            return sql.with_whole_numbers(sql.evaluate(plan.sql, events=self._no_events, **self._lookups))
        table = sql.with_whole_numbers(sql.fetch(connection, plan.sql))
        starts = [column for column in table.columns if pa.types.is_temporal(column.type)]
        if self.horizon and starts:  # a window that starts before the horizon has lost records
            return table.filter(
                pc.greater_equal(starts[0].cast(pa.timestamp("us")), self.horizon).fill_null(True)
            )
        return table

    def note_sending(self, plan: Plan, to: str, partial_rows: int) -> None:
        """Records that every earlier change of a fold has reached `to`, and only this commit's may not."""
        sending = self.progress.sending | {plan.name: [to, self.progress.commits, partial_rows]}
        self.progress = replace(self.progress, sending=sending)

    def maybe_unsent(self, plan: Plan, to: str) -> pa.Table | None:
        """Partial rows for the groups whose changes a kill may have kept from `to`. None stands for all."""
        fold = self._folds[plan.name]
        sent_to, commit, partial_rows = self.progress.sending.get(plan.name, [None] * 3)
        if fold.rows <= RESENT_WHOLE or (sent_to, commit) != (to, self.progress.commits):
            return None
        return fold.last_added(self.connection, partial_rows)

    def rejects(self) -> pa.Table:
        return sql.fetch(self.connection, "FROM _rejects")

    def sources(self) -> list[str]:
        """The names of the files and topics taken in."""
        files = sql.fetch(self.reader(), "SELECT name FROM _files")[0].to_pylist()
        return list(dict.fromkeys([*files, *self.progress.bookmarks]))

    @property
    def horizon(self) -> datetime | None:
        """Under a retention, the time before which nothing is held."""
        if self.definition.retention is None or self.progress.newest is None:
            return None
        since_1970 = timedelta(microseconds=self.progress.newest) - timedelta(
            seconds=self.definition.retention
        )
        return datetime(1970, 1, 1) + max(since_1970, datetime.min - datetime(1970, 1, 1))

    def _forget_before(self, horizon: datetime) -> None:
        for fold in self._folds.values():
            fold.forget_before(self.connection, horizon)
        if self.definition.kept is not None and self.definition.clock_field:
            self.settle()
            self.connection.execute(
                f"DELETE FROM _kept WHERE {sql.identifier(self.definition.clock_field)} < ?", [horizon]
            )

    def _define_events(self, connection: sql.Connection) -> None:
        if self.definition.kept is None:
            connection.register("events", self._no_events)
        else:
            columns = ", ".join(map(sql.identifier, self.definition.kept))
            connection.execute(f"CREATE OR REPLACE TEMP VIEW events AS SELECT {columns} FROM _kept")
