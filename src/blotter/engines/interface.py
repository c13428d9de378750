"""What the pipeline asks of an engine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from blotter.formats.file import File
from blotter.formats.parser import RecordMapping
from blotter.ledger import Ledger
from blotter.sources.files import Input
from blotter.sources.reader import OnBytes
from blotter.store.definition import Definition
from blotter.store.progress import Batch

if TYPE_CHECKING:  # a run over files does not import the Kafka client
    from blotter.sources.topic import Pace
    from blotter.sources.watch import TopicWatch


@dataclass(frozen=True)
class BatchSpec:
    """What to do to each batch on its way to a store."""

    mapping: RecordMapping
    lookups: Mapping[str, pa.Table]
    definition: Definition
    horizon: Callable[[], datetime | None]  # records before it are skipped
    folders: Mapping[str, Path] = field(default_factory=dict)  # by result: where alone its passing rows go


class Snapshot(Protocol):
    """Records as the table `events`, beside the lookups, with replaced ones left out."""

    @property
    def ledger(self) -> Ledger: ...

    def query(self, query: str, views: Mapping[str, str] | None = None) -> pa.Table:
        """In DuckDB's dialect. `views` are named queries that it, and later views, may read.

        On any engine, a query that fails on the data raises `duckdb.Error`.
        """

    def rejects(self) -> pa.Table: ...


class Engine(Protocol):
    def expand(self, inputs: Sequence[Input]) -> list[File]: ...

    def check(self, title: str, query: str, schemas: Mapping[str, pa.Schema]) -> None:
        """Refuses, by name, SQL that this engine might answer differently."""

    def load(
        self,
        files: list[File],
        mapping: RecordMapping,
        columns: list[str],
        lookups: Mapping[str, pa.Table],
        on_bytes: OnBytes | None,
    ) -> Snapshot:
        """`columns` are those that queries will read."""

    def reduce_file(
        self, file: File, number: int, time: int, work: BatchSpec, on_bytes: OnBytes | None
    ) -> Iterator[Batch]:
        """`number` and `time` place its records among those of other files and of messages."""

    def stream(
        self, watch: "TopicWatch", pace: "Pace", work: BatchSpec, commit: Callable[[Batch], None]
    ) -> None:
        """Calls `commit` for one batch at a time, in order, and with empty ones while the topic is quiet."""

    def close(self) -> None: ...
