"""Running tasks on executors, whose reports reach the driver pickled, in an extra column of their rows.

So one pass over the input gives the rows, the ledger, the rejects, the warnings and any error, and a
task that Spark runs twice still counts once.
"""

import logging
import pickle
import socket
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

REPORT = "_report"

# A task reads the input's batches. The tables that it yields become rows, and anything else a report.
Task = Callable[[Iterator[pa.RecordBatch]], Iterable[Any]]


@dataclass(frozen=True)
class _LogEntry:
    level: int
    text: str


def run_on_executors(frame: DataFrame, task: Task, schema: pa.Schema | None = None) -> DataFrame:
    """Runs the task on each partition of `frame`. Columns of `schema` that its tables lack are NULL."""
    whole = pa.schema([*(schema or ()), pa.field(REPORT, pa.binary())])

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context
        entries = _prepare_process(context.cpus())
        for number, item in enumerate(_with_errors(task, iter(batches), entries)):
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
    """Unpickles the reports, in input order. Logs each of the tasks' warnings once, and raises their first error."""
    reports = sorted(map(pickle.loads, rows[REPORT].drop_null().to_pylist()), key=lambda each: each[:2])
    items = [item for _, _, item in reports]
    for entry in dict.fromkeys(item for item in items if isinstance(item, _LogEntry)):
        log.log(entry.level, "%s", entry.text)
    for error in (item for item in items if isinstance(item, BlotterError)):
        raise error
    return [item for item in items if not isinstance(item, _LogEntry)]


def _with_errors(task: Task, batches: Iterator[pa.RecordBatch], entries: list[_LogEntry]) -> Iterator[Any]:
    entries.clear()
    try:
        yield from task(batches)
    except BlotterError as error:  # trying again, as Spark would, cannot help
        yield error
    except (FileNotFoundError, PermissionError) as error:
        yield DataError(
            f"An executor on {socket.gethostname()} cannot use {error.filename}: {error.strerror}."
        )
    yield from entries


@cache
def _prepare_process(cores: int) -> list[_LogEntry]:
    """Limits the worker's threads to the task's cores, and returns the list that collects its warnings."""
    entries: list[_LogEntry] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            entries.append(_LogEntry(record.levelno, record.getMessage()))

    log.addHandler(Collector())
    pa.set_cpu_count(cores)
    sql.scratch_database().execute(f"SET threads = {cores}")
    return entries
