"""What the pipeline asks of an engine, done on Spark. Java starts only once there is work for it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
from pyspark.sql import SparkSession

from blotter.engines.interface import BatchSpec, Snapshot
from blotter.engines.spark.dataset import SparkSnapshot
from blotter.engines.spark.hadoop import HadoopPath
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
from blotter.sources.files import Input, expand, files_at
from blotter.sources.reader import OnBytes
from blotter.store.progress import Batch

if TYPE_CHECKING:
    from blotter.sources.topic import Pace
    from blotter.sources.watch import TopicWatch

# Hadoop could read some of these, but they mean here what they mean on the embedded engine.
NOT_HADOOP = ("socrata://", "http://", "https://", "ftp://")


class SparkEngine:
    def __init__(self, master: str | None, conf: Mapping[str, str]) -> None:
        self._master = master
        self._conf = {name: str(value) for name, value in conf.items()}
        self._datasets: list[SparkSnapshot] = []
        check_settings(self._conf)

    @cached_property
    def _session(self) -> SparkSession:
        return open_session(self._master, self._conf)

    def locate(self, address: str) -> Path:
        """A place on a Hadoop file system, which stands in for a path."""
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
            self._datasets.append(
                SparkSnapshot(session, pieces_of(session, files, mapping), mapping, columns, lookups)
            )
        if on_bytes:
            on_bytes(sum(file.size for file in files))
        return self._datasets[-1]

    def reduce_file(
        self, file: File, number: int, time: int, work: BatchSpec, on_bytes: OnBytes | None
    ) -> Iterator[Batch]:
        """A piece for each core at a time, which bounds what the driver holds."""
        session = self._session
        with failures(), closing(Reduction(session, work)) as reduction:
            pieces, count = pieces_of(session, [file], work.mapping, number), cores(session)
            suggest_shuffle_partitions(session, self._conf, count)
            for wave in (pieces[start : start + count] for start in range(0, len(pieces), count)):
                task = partial(_reduce_pieces, work.mapping, time, reduction.task())
                yield reduction.collect(share_out(session, wave, task, reduction.schema))
                if on_bytes:
                    on_bytes(sum(piece.size for piece in wave))

    def stream(
        self, watch: "TopicWatch", pace: "Pace", work: BatchSpec, commit: Callable[[Batch], None]
    ) -> None:
        from blotter.engines.spark.stream import Stream

        session = self._session
        with failures():
            add_connector(session)
            suggest_shuffle_partitions(session, self._conf, min(watch.partitions, cores(session)))
            Stream(session, watch, pace, work, commit).run()

    def close(self) -> None:
        """Frees the executors' memory. The application stays, for the process's next run."""
        while self._datasets:
            self._datasets.pop().release()


def _reduce_pieces(
    mapping: RecordMapping, time: int, reduce: Callable[..., Any], pieces: Iterator[Piece]
) -> Any:
    return reduce(parsed for piece in pieces for parsed in piece.read(mapping, time))
