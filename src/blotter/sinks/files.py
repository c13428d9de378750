"""Tables to files, each replaced in one step."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from blotter.errors import DataError, UsageError
from blotter.sinks import text
from blotter.sinks.writer import RowWriter

FORMATS = ("parquet", "csv", "json", "jsonl", "xlsx", "geojson")
SHEET_ROWS, CELL_CHARACTERS = 1_048_575, 32_767  # Excel's limits, less the header


def write_file(table: pa.Table, path: Path) -> None:
    """The format goes by the extension."""
    with replacing(path) as file:
        write_table(table, file, path.suffix[1:].lower())


def write_table(table: pa.Table, file: IO[bytes], format: str) -> None:
    if format == "parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(table, file)
    elif format == "xlsx":
        _write_sheet(table, file)
    elif format == "geojson":
        _write_features(table, file)
    else:
        writer = RowWriter(lambda piece: file.write(piece.encode()), format)
        writer.add(table)
        writer.close()


def write_json(content: dict[str, Any], path: Path) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content, indent=2, default=str).encode() + b"\n")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A reader sees the old file or the new one, never a part. A kill leaves a draft that the next write reuses."""
    try:
        if path.exists() and not path.is_file():  # a device or a pipe
            with path.open("wb") as file:
                yield file
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.draft")
        try:
            with draft.open("wb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error


def _write_sheet(table: pa.Table, file: IO[bytes]) -> None:
    import xlsxwriter

    if len(table) > SHEET_ROWS:
        raise DataError(
            f"A sheet holds {SHEET_ROWS:,} rows and the result has {len(table):,}. Write Parquet or CSV."
        )
    with xlsxwriter.Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.num_columns - 1)
        bold = workbook.add_format({"bold": True})
        columns = []
        for index, (field, cells) in enumerate(zip(table.schema, text.as_text(table), strict=True)):
            longest = pc.max(pc.utf8_length(cells)).as_py() or 0
            if longest > CELL_CHARACTERS:
                raise DataError(
                    f"A value of {field.name} is longer than a sheet's cell allows. Write Parquet or CSV."
                )
            is_time = pa.types.is_date(field.type) or field.type == pa.timestamp("us")
            shown = "yyyy-mm-dd" if pa.types.is_date(field.type) else "yyyy-mm-dd hh:mm:ss"
            style = workbook.add_format({"num_format": shown}) if is_time else None
            sheet.set_column(index, index, min(max(longest, len(field.name) + 2), 60) + 1)
            sheet.write_string(0, index, field.name, bold)
            # A sheet's numbers have 15 digits, so longer ids go in as text.
            is_exact = text.is_number(field.type) and (pa.types.is_floating(field.type) or longest <= 15)
            if is_time or is_exact or pa.types.is_boolean(field.type):
                columns.append((sheet.write, table[index].to_pylist(), style))
            else:
                columns.append((sheet.write_string, cells.to_pylist(), style))
        for row in range(len(table)):
            for index, (write, values, style) in enumerate(columns):
                if values[row] is not None:
                    write(row + 1, index, values[row], style)
        if notes := _notes(table):
            about = workbook.add_worksheet("Notes")
            for row, note in enumerate(notes):
                about.write_string(row, 0, note)


def _notes(table: pa.Table) -> list[str]:
    """The source, dates and exclusions, which travel with a file whose format has room for them."""
    return list((table.schema.metadata or {}).get(b"notes", b"").decode().splitlines())


def _write_features(table: pa.Table, file: IO[bytes]) -> None:
    """Each row is a feature: its `geometry` column if there is one (GeoJSON text), else its position."""
    names, notes = table.column_names, json.dumps(_notes(table))
    if "geometry" in names:
        shapes = [shape and json.loads(shape) for shape in table["geometry"].to_pylist()]
        table = table.drop_columns("geometry")
    elif pair := next(
        (pair for pair in (["lng", "lat"], ["longitude", "latitude"]) if set(pair) <= set(names)), None
    ):
        points = zip(*(table[name].to_pylist() for name in pair), strict=True)
        shapes = [None if None in point else {"type": "Point", "coordinates": point} for point in points]
    else:
        raise UsageError(
            "GeoJSON needs the columns lat and lng (or latitude and longitude), and the result lacks them."
        )
    features = (
        f'{{"type": "Feature", "geometry": {json.dumps(shape)}, "properties": {properties}}}'
        for shape, properties in zip(shapes, text.json_rows(table).to_pylist(), strict=True)
    )
    opening = f'{{"type": "FeatureCollection", "notes": {notes}, "features": [\n'
    file.write((opening + ",\n".join(features) + "\n]}\n").encode())
