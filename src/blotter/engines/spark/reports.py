"""How a task's findings reach the driver: pickled, in a column beside its rows.

So one pass over the input gives the rows, the ledger, the rejects, the warnings and any refusal, and a
task that Spark runs twice still counts once.
"""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from blotter import sql
from blotter.errors import BlotterError, DataError

log = logging.getLogger("blotter")

REPORT = "_receipt"

# From the input's batches to tables, which become rows, and to anything else, which becomes a receipt.
Task = Callable[[Iterator[pa.RecordBatch]], Iterable[Any]]


@dataclass(frozen=True)
class _Note:
    level: int
    text: str


def run_on_executors(frame: DataFrame, task: Task, schema: pa.Schema | None = None) -> DataFrame:
    """Columns of `schema` that a table lacks are NULL."""
    whole = pa.schema([*(schema or ()), pa.field(REPORT, pa.binary())])

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context
        notes = _prepare_process(context.cpus())
        for number, item in enumerate(_with_faults(task, iter(batches), notes)):
            if not isinstance(item, pa.Table):
                item = pa.table({REPORT: [pickle.dumps((context.partitionId(), number, item))]})
            columns = [
                item[each.name].cast(each.type)
                if each.name in item.column_names
                else pa.nulls(len(item), each.type)
                for each in whole
            ]
            yield from pa.table(columns, schema=whole).to_batches()

    return frame.mapInArrow(run, from_arrow_schema(whole, prefer_timestamp_ntz=True))


def open_reports(rows: pa.Table) -> list[Any]:
    """In the order of the input. Raises the first refusal, and repeats each warning once."""
    receipts = sorted(map(pickle.loads, rows[REPORT].drop_null().to_pylist()), key=lambda each: each[:2])
    items = [item for _, _, item in receipts]
    for note in dict.fromkeys(item for item in items if isinstance(item, _Note)):
        log.log(note.level, "%s", note.text)
    for fault in (item for item in items if isinstance(item, BlotterError)):
        raise fault
    return [item for item in items if not isinstance(item, _Note)]


def _with_faults(task: Task, batches: Iterator[pa.RecordBatch], notes: list[_Note]) -> Iterator[Any]:
    notes.clear()
    try:
        yield from task(batches)
    except BlotterError as fault:  # trying again, as Spark would, cannot help
        yield fault
    except (FileNotFoundError, PermissionError) as fault:
        yield DataError(
            f"An executor on {os.uname().nodename} cannot use {fault.filename}: {fault.strerror}."
        )
    yield from notes


@cache
def _prepare_process(cores: int) -> list[_Note]:
    """Keeps to the task's share of the machine, and returns the list that collects its warnings."""
    notes: list[_Note] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            notes.append(_Note(record.levelno, record.getMessage()))

    log.addHandler(Collector())
    pa.set_cpu_count(cores)
    sql.scratch_database().execute(f"SET threads = {cores}")
    return notes
