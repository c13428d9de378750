"""A batch on its way to the store: each task parses and reduces its share, and Spark merges the folds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from blotter import sql
from blotter.engines.interface import BatchSpec
from blotter.engines.reducer import Reducer
from blotter.engines.spark.hadoop import HadoopPath
from blotter.engines.spark.reports import REPORT, open_reports
from blotter.engines.spark.session import is_local
from blotter.formats.parser import Parsed
from blotter.ledger import Ledger
from blotter.planner.binder import Binder
from blotter.planner.plans import Fold, Pass
from blotter.sinks.parts import write_draft
from blotter.store.batch import Batch

FOLD = "_fold"  # which fold a row belongs to; each has columns of its own
HELD_ROWS = 500_000  # of one result, in one task


class Reduction:
    """Sends a batch's spec to the executors, and gathers what they make of it."""

    def __init__(self, session: SparkSession, spec: BatchSpec) -> None:
        self._spec = spec
        binder = Binder({"events": spec.mapping.schema} | {n: t.schema for n, t in spec.lookups.items()})
        folds = ((name, plan) for name, plan in spec.plans.items() if isinstance(plan, Fold))
        self._folds = [
            _Fold(number, name, plan, binder.schema(plan.batch_sql))
            for number, (name, plan) in enumerate(folds)
        ]
        self.schema = pa.schema(
            [pa.field(FOLD, pa.int32()), *(column for fold in self._folds for column in fold.columns)]
        )
        self._keys = [FOLD, REPORT, *(fold.column(key) for fold in self._folds for key in fold.plan.keys)]
        self._merges = [
            F.expr(f"{merge}({fold.column(name)}) AS {fold.column(name)}")
            for fold in self._folds
            for name, merge in fold.plan.merges.items()
        ]
        self._lookups = session.sparkContext.broadcast(dict(spec.lookups))
        self._folders = {
            name: (folder.absolute(), names)
            for name, (folder, names) in spec.folders.items()
            if is_local(session) or isinstance(folder, HadoopPath)
        }

    @property
    def returns_records(self) -> bool:
        """Whether the driver gets a row for each record, and not only one for each group."""
        passing = {name for name, plan in self._spec.plans.items() if not plan.has_whole}
        return self._spec.kept is not None or bool(passing - self._folders.keys())

    def task(self) -> Callable[[Iterable[Parsed]], Iterator[Any]]:
        """Returns the task for `run_on_executors`, whose rows have `schema`. It knows the present horizon."""
        bare = replace(self._spec, lookups={}, horizon=lambda: None, folders={})
        return _Task(bare, self._lookups, self._spec.horizon(), self._folds, self._folders)

    def collect(self, rows: DataFrame) -> Batch:
        if self._folds:
            rows = rows.groupBy(*self._keys).agg(*self._merges or [F.count("*")])
        table = rows.toArrow()
        batch = _combined(open_reports(table))
        merged = {fold.name: fold.rows_in(table) for fold in self._folds}
        return replace(batch, reduced=batch.reduced | merged)

    def close(self) -> None:
        self._lookups.destroy()


@dataclass(frozen=True)
class _Fold:
    number: int
    name: str
    plan: Fold
    schema: pa.Schema

    def column(self, name: str) -> str:
        return f"_{self.number}{name}"

    @property
    def columns(self) -> pa.Schema:
        return pa.schema(each.with_name(self.column(each.name)) for each in self.schema)

    def as_rows(self, partials: list[pa.Table]) -> pa.Table:
        table = pa.concat_tables(partials)
        if len(partials) > 1:
            table = sql.evaluate(self.plan.merge_sql("partials"), partials=table)
        return table.rename_columns(self.columns.names).append_column(
            FOLD, pa.repeat(self.number, len(table))
        )

    def rows_in(self, table: pa.Table) -> pa.Table:
        own = table.filter(pc.equal(table[FOLD], self.number)).select(self.columns.names)
        return own.rename_columns(self.schema.names).cast(self.schema)


@dataclass(frozen=True)
class _Task:
    spec: BatchSpec
    lookups: Broadcast[dict[str, pa.Table]]
    horizon: datetime | None
    folds: list[_Fold]
    folders: dict[str, tuple[Path, list[str]]]

    def __call__(self, batches: Iterable[Parsed]) -> Iterator[Any]:
        reducer = Reducer(replace(self.spec, lookups=self.lookups.value, horizon=lambda: self.horizon))
        gathered = {*self.folders, *(fold.name for fold in self.folds)}
        held: dict[str, list[pa.Table]] = defaultdict(list)
        for batch in map(reducer.reduce, batches):
            for name in gathered & batch.reduced.keys():
                held[name].append(batch.reduced.pop(name))
            yield batch
            for name in [name for name, tables in held.items() if sum(map(len, tables)) > HELD_ROWS]:
                yield self._release(name, held.pop(name))
        for name, tables in held.items():
            if any(map(len, tables)):
                yield self._release(name, tables)

    def _release(self, name: str, tables: list[pa.Table]) -> pa.Table | Batch:
        if name not in self.folders:
            return next(fold for fold in self.folds if fold.name == name).as_rows(tables)
        folder, names = self.folders[name]
        draft = write_draft(Pass.in_order(pa.concat_tables(tables), names)[0], folder)
        return Batch(drafts={name: [draft]})


def _combined(batches: list[Batch]) -> Batch:
    passing: dict[str, list[pa.Table]] = defaultdict(list)
    drafts: dict[str, list[str]] = defaultdict(list)
    for batch in batches:
        for name, rows in batch.reduced.items():
            passing[name].append(rows)
        for name, written in batch.drafts.items():
            drafts[name] += written
    kept = [batch.kept for batch in batches if batch.kept is not None]
    return Batch(
        sum((batch.ledger for batch in batches), Ledger()),
        {name: pa.concat_tables(tables) for name, tables in passing.items()},
        pa.concat_tables(kept) if kept else None,
        pa.concat_tables(batch.rejects for batch in batches or [Batch()]),
        max((batch.newest for batch in batches if batch.newest is not None), default=None),
        drafts=dict(drafts),
    )
