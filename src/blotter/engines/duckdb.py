"""The embedded engine: Arrow parses and DuckDB reduces, in this process."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from blotter.engines.datasets import LoadedFiles
from blotter.engines.interface import BatchSpec, Snapshot
from blotter.engines.reducer import Reducer
from blotter.errors import QueryError
from blotter.formats.file import File
from blotter.formats.parser import Parser, RecordMapping
from blotter.sources.files import Input, expand
from blotter.sources.reader import OnBytes, read_files
from blotter.store.progress import Batch

if TYPE_CHECKING:
    from blotter.sources.topic import Fetched, Pace
    from blotter.sources.watch import TopicWatch


class DuckDBEngine:
    def expand(self, inputs: Sequence[Input]) -> list[File]:
        return expand(list(inputs))

    def check(self, title: str, query: str, schemas: Mapping[str, pa.Schema]) -> None:
        """Jobs are written in this engine's own dialect."""

    def load(
        self,
        files: list[File],
        mapping: RecordMapping,
        columns: list[str],
        lookups: Mapping[str, pa.Table],
        on_bytes: OnBytes | None,
    ) -> Snapshot:
        return LoadedFiles(read_files(files, mapping, on_bytes), mapping, columns, lookups)

    def reduce_file(
        self, file: File, number: int, time: int, work: BatchSpec, on_bytes: OnBytes | None
    ) -> Iterator[Batch]:
        return map(Reducer(work).reduce, read_files([file], work.mapping, on_bytes, first=number, time=time))

    def stream(
        self, watch: "TopicWatch", pace: "Pace", work: BatchSpec, commit: Callable[[Batch], None]
    ) -> None:
        from blotter.sources.topic import fetch_batches

        parser, reducer = Parser(work.mapping, watch.topic.name), Reducer(work)

        def process(fetched: "Fetched") -> None:
            started = time.perf_counter()
            try:
                batch = reducer.reduce(parser.parse(fetched.records)) if fetched.records else Batch()
            except QueryError as error:
                raise QueryError(error.result, error.cause, _offsets(fetched)) from error
            batch = replace(batch, bookmark=fetched.bookmark, lag=fetched.lag, connected=fetched.connected)
            commit(replace(batch, is_last=fetched.is_last, seconds=time.perf_counter() - started))

        # While behind, the next batch is fetched as this one is processed. Once caught up, fetching
        # early would only make messages wait.
        batches = fetch_batches(watch, pace, with_times=bool(work.definition.key))
        with ThreadPoolExecutor(1) as worker, closing(batches):
            pending: Future[None] | None = None
            for fetched in batches:
                if pending:
                    pending.result()
                pending = None if fetched.caught_up else worker.submit(process, fetched)
                if fetched.caught_up:
                    process(fetched)
            if pending:
                pending.result()

    def close(self) -> None:
        """It holds nothing between calls."""


def _offsets(fetched: "Fetched") -> str:
    assert fetched.records
    positions = pa.table({"partition": fetched.records.partitions, "offset": fetched.records.offsets})
    spans = (
        positions.group_by("partition").aggregate([("offset", "min"), ("offset", "max")]).sort_by("partition")
    )
    places = (
        f"partition {row['partition']}, offsets {row['offset_min']} to {row['offset_max']}"
        for row in spans.to_pylist()
    )
    return f" on {'; '.join(places)}, which were not committed"
