"""What the runner asks of an engine, done on Spark. Java starts only once there is work for it."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
from pyspark.sql import SparkSession

from blotter.engines.interface import BatchSpec
from blotter.engines.spark.hadoop import HadoopPath
from blotter.engines.spark.loaded import SparkSnapshot
from blotter.engines.spark.pieces import Piece, pieces_of, share_out
from blotter.engines.spark.reduction import Reduction
from blotter.engines.spark.session import (
    add_connector,
    cores,
    failures,
    open_session,
    suggest_shuffle_partitions,
)
from blotter.engines.spark.settings import check_settings
from blotter.engines.spark.translation import Translator
from blotter.errors import DataError, UsageError
from blotter.formats.file import File
from blotter.formats.parser import RecordMapping
from blotter.sinks.destinations import local_path
from blotter.sources.files import Input, expand, files_at
from blotter.sources.interface import Pace, Reader
from blotter.sources.reader import OnBytes
from blotter.store.batch import Batch
from blotter.store.snapshot import Snapshot

if TYPE_CHECKING:
    from blotter.sources.watch import TopicWatch

# Hadoop could read some of these, but they mean here what they mean on the embedded engine.
NOT_HADOOP = ("socrata://", "http://", "https://", "ftp://")


class SparkEngine:
    def __init__(self, master: str | None, conf: Mapping[str, str]) -> None:
        self._master = master
        self._conf = {name: str(value) for name, value in conf.items()}
        self._loaded: list[SparkSnapshot] = []
        check_settings(self._conf)

    @cached_property
    def _session(self) -> SparkSession:
        return open_session(self._master, self._conf)

    def locate(self, address: str) -> Path:
        """Returns a local path, or a place on a Hadoop file system that stands in for one."""
        if "://" not in address:
            return local_path(address)
        place = HadoopPath.parse(address, self._session.sparkContext)
        try:
            place.exists()
        except OSError as error:
            kind = UsageError if "No FileSystem for scheme" in str(error) else DataError
            raise kind(f"Cannot reach {address}: {error.strerror}.") from error
        return cast(Path, place)

    def expand(self, inputs: Sequence[Input]) -> list[File]:
        files = []
        for given in inputs:
            if isinstance(given, str) and "://" in given and not given.startswith(NOT_HADOOP):
                place: Any = self.locate(given)
                files += files_at(place, given, place.matches)
            else:
                files += expand([given])
        return files

    def check(self, title: str, query: str, schemas: Mapping[str, pa.Schema]) -> None:
        Translator(schemas).translate(title, query, {})

    def load(
        self,
        files: list[File],
        mapping: RecordMapping,
        columns: list[str],
        lookups: Mapping[str, pa.Table],
        on_bytes: OnBytes | None,
    ) -> Snapshot:
        session = self._session
        with failures():
            suggest_shuffle_partitions(session, self._conf, cores(session))
            self._loaded.append(
                SparkSnapshot(session, pieces_of(session, files, mapping), mapping, columns, lookups)
            )
        if on_bytes:
            on_bytes(sum(file.size for file in files))
        return self._loaded[-1]

    def reader(self, spec: BatchSpec) -> Reader:
        return _Reader(lambda: self._session, self._conf, spec)

    def close(self) -> None:
        """Frees the executors' memory. The application stays, for the process's next run."""
        while self._loaded:
            self._loaded.pop().release()


class _Reader:
    def __init__(self, session: Callable[[], SparkSession], conf: Mapping[str, str], spec: BatchSpec) -> None:
        self._session, self._conf, self._spec = session, conf, spec

    def read_file(self, file: File, number: int, time: int, on_bytes: OnBytes | None) -> Iterator[Batch]:
        """Reduces a piece for each core at a time, which bounds what the driver holds."""
        session, mapping = self._session(), self._spec.mapping
        with failures(), closing(Reduction(session, self._spec)) as reduction:
            pieces, count = pieces_of(session, [file], mapping, number), cores(session)
            suggest_shuffle_partitions(session, self._conf, count)
            for wave in (pieces[start : start + count] for start in range(0, len(pieces), count)):
                task = partial(_reduce_pieces, mapping, time, reduction.task())
                yield reduction.collect(share_out(session, wave, task, reduction.schema))
                if on_bytes:
                    on_bytes(sum(piece.size for piece in wave))

    def read_topic(self, watch: "TopicWatch", pace: Pace) -> Generator[Batch]:
        from blotter.engines.spark.stream import Stream

        session = self._session()
        with failures():
            add_connector(session)
            suggest_shuffle_partitions(session, self._conf, min(watch.partitions, cores(session)))
            yield from Stream(session, watch, pace, self._spec).batches()


def _reduce_pieces(
    mapping: RecordMapping, time: int, reduce: Callable[..., Any], pieces: Iterator[Piece]
) -> Any:
    return reduce(parsed for piece in pieces for parsed in piece.read(mapping, time))
