"""The embedded engine: Arrow parses and DuckDB reduces, in this process."""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from blotter.engines.interface import BatchSpec
from blotter.engines.loaded import LoadedFiles
from blotter.engines.reducer import Reducer
from blotter.errors import QueryError
from blotter.formats.file import File
from blotter.formats.parser import Parser, RecordMapping
from blotter.sinks.destinations import local_path
from blotter.sources.files import Input, expand
from blotter.sources.interface import Pace, Reader
from blotter.sources.reader import OnBytes, read_files
from blotter.store.batch import Batch
from blotter.store.snapshot import Snapshot

if TYPE_CHECKING:
    from blotter.sources.watch import TopicWatch


class DuckDBEngine:
    def expand(self, inputs: Sequence[Input]) -> list[File]:
        return expand(list(inputs))

    def locate(self, address: str) -> Path:
        return local_path(address)

    def check(self, title: str, query: str, schemas: Mapping[str, pa.Schema]) -> None:
        """Refuses nothing, since jobs are written in this engine's own dialect."""

    def load(
        self,
        files: list[File],
        mapping: RecordMapping,
        columns: list[str],
        lookups: Mapping[str, pa.Table],
        on_bytes: OnBytes | None,
    ) -> Snapshot:
        return LoadedFiles(read_files(files, mapping, on_bytes), mapping, columns, lookups)

    def reader(self, spec: BatchSpec) -> Reader:
        return _Reader(spec)

    def close(self) -> None:
        """Does nothing, since it holds nothing between calls."""


class _Reader:
    def __init__(self, spec: BatchSpec) -> None:
        self._mapping = spec.mapping
        self._reducer = Reducer(spec)

    def read_file(self, file: File, number: int, time: int, on_bytes: OnBytes | None) -> Iterator[Batch]:
        return map(self._reducer.reduce, read_files([file], self._mapping, on_bytes, first=number, time=time))

    def read_topic(self, watch: "TopicWatch", pace: Pace) -> Generator[Batch]:
        from blotter.sources.topic import fetch_batches

        parser, reached = Parser(self._mapping, watch.topic.name), dict(watch.offsets)
        fetches = fetch_batches(watch, pace, with_times=bool(self._mapping.key))
        with closing(fetches), ThreadPoolExecutor(1) as fetcher:
            fetched = next(fetches, None)
            while fetched:
                # While behind, the next batch is fetched as this one is reduced and committed. Once caught
                # up, fetching early would only make messages wait.
                ahead = None if fetched.caught_up else fetcher.submit(next, fetches, None)
                started, bookmark = time.perf_counter(), fetched.bookmark
                try:
                    batch = (
                        self._reducer.reduce(parser.parse(fetched.records)) if fetched.records else Batch()
                    )
                except QueryError as error:
                    assert bookmark
                    raise error.on_offsets(bookmark.starts | reached, bookmark.offsets) from error
                yield replace(
                    batch,
                    bookmark=bookmark,
                    lag=fetched.lag,
                    connected=fetched.connected,
                    is_last=fetched.is_last,
                    seconds=time.perf_counter() - started,
                )
                reached = bookmark.offsets if bookmark else reached
                fetched = ahead.result() if ahead else next(fetches, None)
