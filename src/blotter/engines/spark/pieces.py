"""Dividing files among the executors. Long files are split between records."""

import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow as pa
from pyspark import SparkFiles
from pyspark.sql import DataFrame, SparkSession

from blotter import limits
from blotter.engines.spark.hadoop import HadoopPath
from blotter.engines.spark.reports import open_reports, run_on_executors
from blotter.engines.spark.session import cores, is_local
from blotter.formats.file import File
from blotter.formats.parser import Parsed, RecordMapping
from blotter.formats.scanning import Span
from blotter.sources.reader import read_span
from blotter.sources.splitting import split
from blotter.sql import temporary_folder

SMALLEST_PIECE, LARGEST_PIECE = 16 * limits.MEBIBYTE, 128 * limits.MEBIBYTE
TASKS_PER_CORE = 4

Item = TypeVar("Item")


@dataclass(frozen=True)
class Piece:
    """A whole file, or a span of one, that a single task reads."""

    file: File
    number: int
    span: Span | None
    is_frame: bool

    @property
    def size(self) -> int:
        return self.span.end - self.span.start if self.span else self.file.size

    def read(self, mapping: RecordMapping, time: int = 0) -> Iterator[Parsed]:
        file = self.file
        if self.is_frame:
            with file.open() as stream:
                file = replace(file, frame=pa.ipc.open_stream(stream).read_all())
        return read_span(file, self.span, mapping, self.number, time)


def pieces_of(
    session: SparkSession, files: list[File], mapping: RecordMapping, first: int = 0
) -> list[Piece]:
    def on_executors(calls: Sequence[Callable[[], Item]]) -> list[Item]:
        frame = share_out(session, calls, lambda own: (call() for call in own))
        return open_reports(frame.toArrow())

    share = -(-sum(file.size for file in files) // cores(session))
    size = min(max(share, SMALLEST_PIECE), LARGEST_PIECE)
    reachable = [_for_executors(session, file) for file in files]
    return [
        Piece(sent, number, span, file.frame is not None)
        for number, (file, sent) in enumerate(zip(files, reachable, strict=True), first)
        for span in split(file, sent, mapping.source, size, on_executors)
    ]


def share_out(
    session: SparkSession,
    items: Sequence[Item],
    task: Callable[[Iterator[Item]], Iterable[Any]],
    schema: pa.Schema | None = None,
) -> DataFrame:
    """Runs `task` on the executors. Each call gets consecutive items, so that rows keep their order."""

    def run(batches: Iterator[pa.RecordBatch]) -> Iterable[Any]:
        return task(items[index] for batch in batches for index in batch["id"].to_pylist())

    tasks = max(1, min(len(items), TASKS_PER_CORE * cores(session)))
    return run_on_executors(session.range(0, len(items), 1, tasks), run, schema)


def _for_executors(session: SparkSession, file: File) -> File:
    """Returns the file as executors can open it. What only the driver has, Spark copies to each of them."""
    if file.frame is None and (is_local(session) or isinstance(file.origin, HadoopPath)):
        return file
    copy = temporary_folder() / f"input-{uuid.uuid4().hex}"
    if file.path:
        with suppress(OSError):  # on Windows, only privileged users may make links
            copy.symlink_to(file.path.absolute())
    if not copy.is_symlink():
        with file.open() as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
    bare = replace(file, path=None, frame=None, origin=None)
    if is_local(session):
        return replace(bare, open=lambda: copy.open("rb"))
    session.sparkContext.addFile(copy.as_uri())
    return replace(bare, open=partial(_open_sent, copy.name))


def _open_sent(name: str) -> IO[bytes]:
    return Path(SparkFiles.get(name)).open("rb")
