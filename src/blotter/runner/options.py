"""The options that commands and library functions share, under the same names."""

import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from blotter.engines import open_engine
from blotter.engines.interface import Engine
from blotter.errors import DataError, UsageError
from blotter.formats.file import File
from blotter.kafka.client import Topic, is_topic, read_properties
from blotter.ledger import Ledger
from blotter.result import Result
from blotter.sinks.destinations import Destination, Place, local_path
from blotter.sinks.files import write_json
from blotter.sources.files import Input, as_list
from blotter.store.database import is_store
from blotter.wording import listed

if TYPE_CHECKING:
    from blotter.runner.monitor import BatchReport
    from blotter.runner.publisher import Publisher
    from blotter.store.store import Store

FORGIVEN_REJECTS = 10  # whatever share of the file they are
REJECT_KEY = ["source", "line", "partition", "offset"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """For anything that reads records and gives tables."""

    output: Place | None = None
    summary: Place | None = None
    rejects: Place | None = None
    max_rejects: str | int = "5%"
    engine: str = "duckdb"
    master: str | None = None
    conf: Mapping[str, str] = field(default_factory=dict)
    kafka_config: Place | None = None
    accept_loss: bool = False
    on_read: Callable[[int, int], None] | None = None  # the bytes of the files read so far, and in all

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\d+|\d+(\.\d+)?%", str(self.max_rejects)):
            raise UsageError(
                f"--max-rejects is {self.max_rejects}; give a count such as 100, or a share such as 20%."
            )

    @cached_property
    def properties(self) -> dict[str, str]:
        return read_properties(Path(self.kafka_config) if self.kafka_config else None)

    @cached_property
    def output_to(self) -> Destination | None:
        return self._destination(self.output)

    @cached_property
    def rejects_to(self) -> Destination | None:
        return self._destination(self.rejects)

    def open_engine(self) -> Engine:
        return open_engine(self.engine, self.master, self.conf)

    def locate(self, place: Place) -> Path:
        """Where to write. On Spark, that may be on any Hadoop file system."""
        if self.engine != "spark" or "://" not in os.fspath(place):
            return local_path(os.fspath(place))
        from blotter.engines.spark.engine import SparkEngine

        return SparkEngine(self.master, self.conf).locate(os.fspath(place))

    def protect(self, files: list[File]) -> None:
        """Refuses outputs that would replace an input, or cannot be written, before any work is done."""
        targets = [
            to.file_for("rejects") for to in (self.output_to, self.rejects_to) if to and to.kind == "file"
        ]
        targets += [self.locate(self.summary)] if self.summary else []
        for target in (target for target in targets if target.is_file()):
            if any(
                type(file.origin) is type(target) and target.samefile(file.origin or "") for file in files
            ):
                raise UsageError(f"{target} is an input, and writing to it would lose it. Name another file.")

    def byte_counter(self, files: list[File]) -> Callable[[int], None]:
        total, done = sum(file.size for file in files), 0

        def count(size: int) -> None:
            nonlocal done
            done += size
            if self.on_read:
                self.on_read(min(done, total), total)

        return count

    def account_for(self, result: Result, rejects: Callable[[], pa.Table]) -> None:
        """Writes the summary and the rejects, where they were asked for."""
        if self.summary:
            write_json(result.summary, self.locate(self.summary))
        if self.rejects_to:
            self.rejects_to.write("rejects", rejects(), REJECT_KEY)

    def judge(self, ledger: Ledger, rejects: Callable[[], pa.Table], names: str) -> None:
        """Fails a run over files that gave no usable record, or too many rejects."""
        limit = str(self.max_rejects)
        if limit.endswith("%"):
            share = float(limit[:-1]) / 100
            allowed = max(share * ledger.read, FORGIVEN_REJECTS if share else 0)
        else:
            allowed = int(limit)
        if ledger.used and ledger.rejected <= allowed:
            return
        reasons = "; ".join(
            f"{reason} ({count:,})"
            for reason, count in sorted(ledger.reasons.items(), key=lambda r: -r[1])[:3]
        )
        message = f"No record of {names} is usable ({ledger})."
        if ledger.used:
            message = f"Too many records of {names} were rejected: {ledger.rejected:,} of {ledger.read:,}."
        for first in rejects()[:1].to_pylist():
            shown = first["raw"][:160].decode(errors="replace")
            message += f" Causes: {reasons}. The first is on line {first['line']:,}: {shown!r}."
            message += " See them all with --rejects FILE" + (
                ", or allow more with --max-rejects." if ledger.used else "."
            )
        raise DataError(message)

    def _destination(self, given: Place | None) -> Destination | None:
        return None if given is None else Destination(given, self.properties, self.locate)


@dataclass(frozen=True, kw_only=True)
class StreamOptions(Options):
    """For anything that takes records into a store."""

    store: Place | None = None
    until_end: bool = False
    trigger: str | float | None = None
    max_batch: int | None = None
    progress: Place | None = None
    metrics: int | str | None = None  # a port, or host:port, for Prometheus
    stop: threading.Event = field(default_factory=threading.Event)  # once set, the batch in hand is the last
    on_batch: "Callable[[BatchReport], None] | None" = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_batch is not None and self.max_batch < 1:
            raise UsageError(f"--max-batch is {self.max_batch}; it must be 1 or more.")


@dataclass(frozen=True, kw_only=True)
class RunOptions(StreamOptions):
    result: str | None = None
    returns_tables: bool = True  # making them costs time and memory where a store has a long history
    lookup: Mapping[str, Input] = field(default_factory=dict)
    on_rows: Callable[[pa.Table], None] | None = None  # the chosen result's new or changed rows, on a stream
    on_table: Callable[[pa.Table], None] | None = None  # the whole of it, at a readable pace
    on_passing: Callable[[pa.Table], None] | None = None  # its rows, if it is row-by-row and so has no whole
    # Open for as long as the store takes records in, so that it may read the store from other threads.
    beside: "Callable[[Store, Publisher], AbstractContextManager[object]] | None" = None


def sort_inputs(
    inputs: Input | Sequence[Input], *, until_end: bool
) -> tuple[list[Input], list[Topic], list[str]]:
    """Files and the like, topics, and at most one store."""
    given = as_list(inputs)
    topics = [Topic.parse(each) for each in given if is_topic(each)]
    stores = [each for each in given if is_store(each)]
    if not given:
        raise UsageError("There is no input. Name a file, a folder, a store or kafka://host:port/topic.")
    if len(topics) > 1 and not until_end:
        raise UsageError("One run follows one topic. Add --until-end to read several, one after the other.")
    if len(stores) > 1:
        raise UsageError(f"{listed(stores)} are all stores. Give one.")
    return [each for each in given if not is_topic(each) and not is_store(each)], topics, stores
