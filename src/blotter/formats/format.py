"""What every format does. Each kind has a module, and only `detection` chooses among them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from blotter.errors import DataError
from blotter.formats.file import File
from blotter.formats.names import locate
from blotter.formats.scanning import Blocks, Span
from blotter.jobs.source import DecimalMark, SourceSpec
from blotter.values.batch import Records, Verdicts
from blotter.wording import listed

Columns = dict[str, pa.Array]
LineScanner = Callable[[Blocks], Iterator[Records]]


class MissingColumns(DataError):
    """A file lacks columns that the source needs."""


@dataclass(frozen=True, kw_only=True)
class Format(ABC):
    """Cuts a file into raw records, and turns raw records into columns and verdicts.

    Spark pickles it, so it holds settings and never an open file.
    """

    header: tuple[str, ...] | None = None
    header_line: int = 0  # the last line before the records
    encoding: str | None = None  # of the bytes that are not UTF-8, if the file's start has any
    usual_decimal: DecimalMark | None = "."  # assumed where neither the job nor the file shows one
    writes_points: bool = False  # whether numbers reach us with a point, whatever their author saw

    # Reading

    @abstractmethod
    def scan(self, file: File, span: Span | None = None) -> Iterator[Records]:
        """Cuts the file into batches of records, a title and a header included."""

    @abstractmethod
    def split(
        self, records: Records, source: SourceSpec, verdicts: Verdicts, encoding: str | None
    ) -> Columns:
        """Returns the untyped column of each field that the input has, with a row for every record."""

    @abstractmethod
    def names(self, batches: Iterator[Records]) -> list[str]:
        """Returns the names of the columns, reading no more of the batches than it must."""

    @abstractmethod
    def to_bytes(self, records: Records) -> pa.Array:
        """Returns each record as a reject shows it."""

    def records(self, file: File, span: Span | None = None) -> Iterator[Records]:
        """Yields the records after the header, in batches that are never empty."""
        return filter(len, map(self.after_header, self.scan(file, span)))

    def after_header(self, records: Records) -> Records:
        if len(records) and records.offsets[0] <= self.header_line:
            return records.take(np.flatnonzero(records.offsets > self.header_line))
        return records

    def encoding_of(self, records: Records) -> str | None:
        """Names the encoding of the records that are not UTF-8, if there are any."""
        return None

    def line_scanner(self) -> LineScanner | None:
        """Returns a scanner that keeps line ends, if reading can start at the first line of any record."""
        return None

    # Checking a file

    def check_columns(self, file: File, sample: Records | None, source: SourceSpec) -> str | None:
        """Raises MissingColumns if the file cannot give the source's fields. Returns a warning, if one is due."""
        names = self.names(iter([sample] if sample else []))
        if names and (missing := missing_columns(source, names)):
            raise missing_columns_error(file, missing, names)
        return None

    def check_rejects(self, rejects: pa.Table) -> None:  # noqa: B027
        """Raises DataError if one of a file's rejects may hide other records."""

    # Sending records to a topic

    def scan_messages(self, file: File) -> Iterator[Records]:
        """Yields everything that is sent of a file, in batches that are never empty."""
        return filter(len, self.scan(file))

    def end_of_records(self, lines: bytes) -> int:
        """Returns where the last finished record ends, in whole lines of a file that is still growing."""
        return len(lines)

    def to_messages(self, records: Records, encoding: str | None) -> pa.Array:
        """Returns each record as a message in UTF-8. Bytes that do not decode stay as they are."""
        return self.to_bytes(records)

    def to_json(self, messages: Records, origin: str) -> tuple[Records, pa.Array]:
        """Returns the messages that hold a record, and each of them as a JSON object if it can be one."""
        return messages, messages.values

    @abstractmethod
    def message_fields(self, messages: pa.Array, names: Sequence[str]) -> tuple[list[str], Columns]:
        """Returns the names that these messages have, and the text of those asked for."""

    def job_settings(self) -> dict[str, str]:
        """Returns the settings under [source] with which a job reads these messages."""
        return {"format": "json"}


def missing_columns(source: SourceSpec, names: Sequence[str]) -> list[str]:
    """Lists the columns that the source requires and `names` lacks."""
    found = locate(source.names, names)
    return [
        source.names_of(name)[0]
        for name, field in source.fields.items()
        if name not in found and not field.optional
    ]


def missing_columns_error(file: File, missing: Sequence[str], names: Sequence[str]) -> MissingColumns:
    return MissingColumns(
        f"{file.name} has no column {listed(missing)}. It has: {listed(names, 40) or 'none'}."
    )
