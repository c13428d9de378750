"""Files that hold a whole result, each replaced in one step."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from blotter.errors import DataError
from blotter.sinks.geojson import write_features
from blotter.sinks.interface import Busy, Changes, Sink
from blotter.sinks.text import as_text
from blotter.sinks.writer import RowWriter

FORMATS = ("parquet", "csv", "json", "jsonl", "xlsx", "geojson")


class FileSink(Sink):
    takes_whole = True

    def __init__(self, path: Path, writer: str | None = None) -> None:
        """Takes the file to keep up to date. `writer` names its draft, as in `replacing`."""
        super().__init__()
        self._path, self._writer = path, writer

    def send(self, changes: Changes) -> None:
        write_file(changes.rows, self._path, self._writer)


def write_file(table: pa.Table, path: Path, writer: str | None = None) -> None:
    """Writes a table in the format that the path's extension names."""
    with replacing(path, writer) as file:
        write_table(table, file, path.suffix[1:].lower())


def write_table(table: pa.Table | pa.RecordBatchReader, file: IO[bytes], format: str) -> None:
    """Writes a table, or one that comes in pieces, which most formats then never hold whole."""
    is_whole = isinstance(table, pa.Table)
    pieces = [table] if is_whole else chain([table.schema.empty_table()], map(pa.table, table))
    if format == "parquet":
        import pyarrow.parquet

        schema = _without_intervals(table.schema.empty_table()).schema
        with pyarrow.parquet.ParquetWriter(file, schema) as parquet:
            for piece in filter(len, pieces):
                parquet.write_table(_without_intervals(piece))
    elif format == "xlsx":
        from blotter.sinks.xlsx import write_sheet

        write_sheet(pa.concat_tables(pieces), file)
    elif format == "geojson":
        write_features(pa.concat_tables(pieces), file)
    else:
        writer = RowWriter(lambda text: file.write(text.encode()), format)
        for piece in pieces:
            writer.add(piece)
        writer.close()


def _without_intervals(table: pa.Table) -> pa.Table:
    """Spells intervals as text, since Arrow cannot write them to Parquet."""
    for index, field in enumerate(table.schema):
        if "month_day_nano_interval" in str(field.type):
            table = table.set_column(index, field.name, as_text(table.select([index]))[0])
    return table


def write_json(content: dict[str, Any], path: Path, writer: str | None = None) -> None:
    with replacing(path, writer) as file:
        file.write(json.dumps(content, indent=2, default=str).encode() + b"\n")


@contextmanager
def replacing(path: Path, writer: str | None = None) -> Iterator[IO[bytes]]:
    """Opens a draft that then takes the file's place, so that a reader sees the old file or the new one.

    Each writer has its own draft. One with a name reuses the draft that a kill has left.
    """
    try:
        if path.exists() and not path.is_file():  # a device or a pipe
            with path.open("wb") as file:
                yield file
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{writer or uuid.uuid4().hex[:12]}.draft")
        try:
            with draft.open("wb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            try:
                draft.replace(path)
            except PermissionError as error:  # Windows replaces no file that is open
                raise Busy(f"Cannot replace {path}: another program, such as Excel, has it open.") from error
        finally:
            with suppress(OSError):
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error
