"""Connecting each result of a job to its outputs, in the way that its plan allows."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from blotter import sql
from blotter.errors import QueryError
from blotter.planner.plans import PASS_ORDER, Plan
from blotter.runner.options import RunOptions
from blotter.runner.publisher import FILE_SECONDS, Delivery, Publisher, Refresh
from blotter.sinks.destinations import Destination, PartsFolder
from blotter.store.progress import Batch
from blotter.store.store import Store

log = logging.getLogger("blotter")

REDRAW_SECONDS = 0.25


class ResultOutlets:
    """Adds a job's outputs to a publisher, and gives the results' tables at the end."""

    def __init__(
        self, store: Store, chosen: str, options: RunOptions, publisher: Publisher, *, follows: bool
    ) -> None:
        self._store = store
        self._options = options
        self._publisher = publisher
        self._latest: dict[str, tuple[int, pa.Table]] = {}
        self._passed: dict[str, list[pa.Table]] = {}
        self.folders: dict[str, Path] = {}  # of the row-by-row results that go nowhere else
        for plan in store.definition.plans:
            is_chosen = plan.name == chosen
            to = (
                options.output_to
                if options.output_to and (is_chosen or options.output_to.kind == "folder")
                else None
            )
            if plan.kind == "pass":
                self._connect_rows(plan, to, is_chosen, follows)
            else:
                self._connect_table(plan, to, is_chosen, follows)

    def tables(self) -> dict[str, pa.Table]:
        """A row-by-row result has the rows of this run that went to no output."""
        return {
            plan.name: pa.concat_tables(self._passed[plan.name])
            if self._passed.get(plan.name)
            else self._whole(plan)
            for plan in self._store.definition.plans
        }

    def _connect_rows(self, plan: Plan, to: Destination | None, is_chosen: bool, follows: bool) -> None:
        show = (self._options.on_rows or self._options.on_passing) if is_chosen else None
        is_wanted = is_chosen or not (self._options.result or self._options.output or self._options.on_rows)
        if is_wanted and not (show or to or follows):
            show = self._passed.setdefault(plan.name, []).append
        parts = to.parts(plan.name, self._store.id) if to and to.kind == "folder" else None
        if parts:
            parts.recover(self._store.progress.commits)
        if parts and not show:
            self.folders[plan.name] = parts.folder
        self._publisher.outlets.append(_PassingRows(plan, self._store, show, parts, None if parts else to))

    def _connect_table(self, plan: Plan, to: Destination | None, is_chosen: bool, follows: bool) -> None:
        def refresh(use: Callable[[pa.Table], object], seconds: float, patience: float = 10) -> Refresh:
            return Refresh(lambda: partial(use, self._whole(plan)), seconds, patience)

        refreshes = self._publisher.refreshes
        if to and to.kind != "topic":
            refreshes.append(refresh(partial(to.write, plan.name), FILE_SECONDS))
        elif not follows or plan.kind == "keep":  # so that faulty SQL stops the run, printed or not
            refreshes.append(refresh(len, FILE_SECONDS))
        if is_chosen and follows and self._options.on_table:
            refreshes.append(refresh(self._options.on_table, REDRAW_SECONDS))
        show = self._options.on_rows if is_chosen and follows else None
        topic = to if to and to.kind == "topic" else None
        if not (show or topic):
            return
        changes = _Changes(plan, self._store, show, topic)
        if follows and plan.per_group:
            self._publisher.outlets.append(changes)
        else:
            refreshes.append(refresh(changes.compare, 0, patience=2))

    def _whole(self, plan: Plan) -> pa.Table:
        commits = self._store.progress.commits
        if self._latest.get(plan.name, (None,))[0] != commits:
            self._latest[plan.name] = (commits, _result(self._store, plan))
        return self._latest[plan.name][1]


class _PassingRows:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        show: Callable[[pa.Table], object] | None,
        parts: PartsFolder | None,
        topic: Destination | None,
    ) -> None:
        self._plan, self._store, self._show, self._parts, self._topic = plan, store, show, parts, topic

    def before_commit(self, batch: Batch) -> None:
        for draft in batch.drafts.get(self._plan.name, ()):
            assert self._parts
            self._parts.adopt(draft, self._store.progress.commits)
        positioned = batch.reduced.get(self._plan.name)
        if not positioned or not (self._show or self._parts or self._topic):
            return
        positioned = sql.with_whole_numbers(positioned.sort_by([(name, "ascending") for name in PASS_ORDER]))
        rows = positioned.drop_columns(PASS_ORDER)
        if self._parts:
            self._parts.stage(rows, self._store.progress.commits)
        if self._topic:
            keys = """
                SELECT ? AS source, _partition AS partition, _offset AS offset,
                       row_number() OVER (PARTITION BY _partition, _offset) - 1 AS row
                FROM positions ORDER BY ALL
            """
            source = batch.bookmark.topic if batch.bookmark else "file"
            self._topic.topic.send(
                rows, sql.evaluate(keys, [source], positions=positioned.select(PASS_ORDER))
            )
        if self._show:
            self._show(rows)

    def prepare(self) -> Delivery:
        return self._parts.reveal if self._parts else lambda: None


class _Changes:
    """Sends the rows that changed, and after a start those that a kill may have held back."""

    def __init__(
        self, plan: Plan, store: Store, show: Callable[[pa.Table], object] | None, topic: Destination | None
    ) -> None:
        self._plan, self._store, self._show, self._topic = plan, store, show, topic
        self._to = topic.name if topic else "stdout"
        self._sent: pa.Table | None = None
        self._partials: list[pa.Table] = []
        self._is_first = True
        self._backlog = store.maybe_unsent(plan, self._to) if plan.per_group else None

    def before_commit(self, batch: Batch) -> None:
        if partial_rows := batch.reduced.get(self._plan.name):
            self._partials.append(partial_rows)

    def prepare(self) -> Delivery:
        """For a fold whose rows each depend on one group: only the batch's groups are looked at."""
        partials, self._partials = self._partials, []
        is_first, self._is_first = self._is_first, False
        if not is_first and len(partials) <= 1:
            self._store.note_sending(self._plan, self._to, sum(map(len, partials)))
        touched = None
        if not is_first or self._backlog is not None:
            partials += [self._backlog] if is_first and self._backlog else []
            if not partials:
                return lambda: None
            touched = pa.concat_tables(partials, promote_options="permissive")
        return partial(self._send, _result(self._store, self._plan, touched))

    def compare(self, now: pa.Table) -> None:
        """For any other result: the whole of it is compared with what was sent before."""
        before, self._sent = self._sent, now
        if before is None:
            self._send(now)
            return
        key = self._plan.group or now.column_names
        self._send(_except(now, before))
        gone = _except(before.select(key), now.select(key))
        if self._topic and len(gone):
            self._topic.topic.withdraw(gone)
        elif self._plan.group and len(gone):
            log.info("No longer in %s: %s", self._plan.name, ", ".join(map(str, gone[:5].to_pylist())))

    def _send(self, rows: pa.Table) -> None:
        if len(rows) and self._topic:
            is_total = self._plan.per_group and not self._plan.keys
            keys = (
                pa.table({"result": [self._plan.name]})
                if is_total
                else rows.select(self._plan.group or rows.column_names)
            )
            self._topic.topic.send(rows, keys)
        if len(rows) and self._show:
            self._show(rows)


def _except(rows: pa.Table, others: pa.Table) -> pa.Table:
    """Keeps the rows' order, and counts equal rows one by one."""
    query = """
        WITH ours AS (SELECT _rows AS whole, row_number() OVER () - 1 AS place FROM _rows)
        SELECT place
        FROM (SELECT *, row_number() OVER (PARTITION BY whole ORDER BY place) AS copy FROM ours)
        LEFT JOIN (SELECT _others AS whole, count(*) AS copies FROM _others GROUP BY ALL) USING (whole)
        WHERE copy > coalesce(copies, 0)
        ORDER BY place
    """
    return rows.take(sql.evaluate(query, _rows=rows, _others=others)[0])


def _result(store: Store, plan: Plan, touched_by: pa.Table | None = None) -> pa.Table:
    try:
        return store.result(plan, touched_by)
    except (duckdb.DataError, duckdb.ProgrammingError, duckdb.OutOfMemoryException) as error:
        raise QueryError(plan.name, sql.explain(error)) from error
