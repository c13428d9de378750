"""The embedded engine: Arrow parses and DuckDB reduces, in this process."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from blotter.engines.interface import BatchSpec
from blotter.engines.loaded import LoadedFiles
from blotter.engines.reducer import Reducer
from blotter.errors import QueryError
from blotter.formats.file import File
from blotter.formats.parser import Parsed, Parser, RecordMapping
from blotter.sinks.destinations import local_path
from blotter.sources.files import Input, expand
from blotter.sources.interface import Pace, Reader
from blotter.sources.reader import OnBytes, read_files
from blotter.store.batch import Batch
from blotter.store.snapshot import Snapshot

if TYPE_CHECKING:
    from blotter.sources.topic import Fetched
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
        self._spec = spec

    @cached_property
    def _reducer(self) -> Reducer:
        return Reducer(self._spec)  # it opens a database, which a run that reads nothing can do without

    def read_file(self, file: File, number: int, time: int, on_bytes: OnBytes | None) -> Iterator[Batch]:
        return map(self._reducer.reduce, read_files([file], self._mapping, on_bytes, first=number, time=time))

    def read_topic(self, watch: "TopicWatch", pace: Pace) -> Generator[Batch]:
        from blotter.sources.topic import fetch_batches

        parser, reached = Parser(self._mapping, watch.topic.name), dict(watch.offsets)
        fetches = fetch_batches(watch, pace, with_times=bool(self._mapping.key))

        def fetch() -> "tuple[Fetched, Callable[[], Parsed | None]] | None":
            """Returns the next batch and its parsing, which starts at once unless the stream has caught up."""
            if not (fetched := next(fetches, None)):
                return None

            def parse() -> Parsed | None:
                return parser.parse(fetched.records) if fetched.records else None

            # Without its raw records, which can then go as soon as they are parsed.
            return replace(fetched, records=None), parse if fetched.caught_up else parsing.submit(
                parse
            ).result

        with closing(fetches), ThreadPoolExecutor(1) as parsing, ThreadPoolExecutor(1) as fetching:
            current = fetch()
            while current:
                # While behind, the next batch is fetched and parsed as this one is reduced and committed. Once
                # caught up, fetching early would only make messages wait.
                (fetched, parse), started = current, time.perf_counter()
                ahead = fetch if fetched.caught_up else fetching.submit(fetch).result
                bookmark = fetched.bookmark
                try:
                    batch = self._reducer.reduce(parsed) if (parsed := parse()) else Batch()
                except QueryError as error:
                    assert bookmark
                    raise error.on_offsets(bookmark.starts | reached, bookmark.offsets) from error
                batch = replace(batch, bookmark=bookmark, lag=fetched.lag, connected=fetched.connected)
                yield replace(batch, is_last=fetched.is_last, seconds=time.perf_counter() - started)
                reached = bookmark.offsets if bookmark else reached
                current = ahead()
