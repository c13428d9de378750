"""What the runner asks of an engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from blotter.formats.file import File
from blotter.formats.parser import RecordMapping
from blotter.planner.plans import Plan
from blotter.sources.files import Input
from blotter.sources.interface import Reader
from blotter.sources.reader import OnBytes
from blotter.store.snapshot import Snapshot


@dataclass(frozen=True)
class BatchSpec:
    """What to do to each batch on its way to a store."""

    mapping: RecordMapping
    lookups: Mapping[str, pa.Table]
    plans: Mapping[str, Plan]  # by result
    kept: list[str] | None  # the columns of the records that the store keeps, if it keeps any
    clock_field: str | None  # under a retention
    horizon: Callable[[], datetime | None]  # records before it are skipped
    # For a row-by-row result that goes to one folder and nowhere else: that folder, and its column names.
    folders: Mapping[str, tuple[Path, list[str]]] = field(default_factory=dict)


class Engine(Protocol):
    def expand(self, inputs: Sequence[Input]) -> list[File]: ...

    def locate(self, address: str) -> Path:
        """Returns the place that an output's address names."""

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
        """Reads files to be queried with no store. `columns` are those that queries will read."""

    def reader(self, spec: BatchSpec) -> Reader: ...

    def close(self) -> None: ...
