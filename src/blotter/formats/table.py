"""Parquet files and data frames, whose records are in columns already."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from blotter.errors import DataError
from blotter.formats.file import File
from blotter.formats.format import Columns, Format
from blotter.formats.json_objects import pick_fields
from blotter.formats.names import locate
from blotter.formats.scanning import Span
from blotter.jobs.source import SourceSpec
from blotter.values.arrow_types import simplified
from blotter.values.batch import Records, Verdicts, whole
from blotter.values.json_text import rows_as_json
from blotter.values.text import decode_or_reject

BATCH_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class Table(Format):
    def scan(self, file: File, span: Span | None = None) -> Iterator[Records]:
        first = 1
        for batch in _parquet_batches(file) if file.frame is None else file.frame.to_batches(BATCH_ROWS):
            rows = pa.table(list(map(simplified, batch.columns)), names=batch.schema.names)
            yield Records(rows, first + np.arange(len(rows)))
            first += len(rows)

    def split(
        self, records: Records, source: SourceSpec, verdicts: Verdicts, encoding: str | None
    ) -> Columns:
        places = locate(source.names, records.values.column_names)
        columns = {name: whole(records.values[index]) for name, index in places.items()}
        return {
            name: decode_or_reject(column, None, verdicts) if column.type == pa.binary() else column
            for name, column in columns.items()
        }

    def names(self, batches: Iterator[Records]) -> list[str]:
        first = next(batches, None)
        return list(first.values.column_names) if first else []

    def to_bytes(self, records: Records) -> pa.Array:
        return rows_as_json(records.values)

    def message_fields(self, messages: pa.Array, names: Sequence[str]) -> tuple[list[str], Columns]:
        return pick_fields(messages.view(pa.string()), names)


def _parquet_batches(file: File) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet

    try:
        with file.open() as stream:
            yield from pyarrow.parquet.ParquetFile(stream).iter_batches(BATCH_ROWS)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{file.name} is damaged or cut off ({error}). Download it again.") from error
