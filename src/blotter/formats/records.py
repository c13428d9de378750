"""A file's records: raw for the parser, as messages for a topic, or as a table of text."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter.errors import DataError
from blotter.formats.detection import Form, find_form, open_text
from blotter.formats.file import File
from blotter.formats.scanning import Blocks, Span, scan_delimited, scan_json, scan_lines
from blotter.sql import evaluate
from blotter.values.batch import Records, whole
from blotter.values.text import decode, encoding_of

TABLE_ROWS = 100_000

# A feature of GeoJSON or ArcGIS keeps its fields one level down, and its position apart from them.
FLATTEN_FEATURES = """
SELECT CASE WHEN json_valid(value) THEN json_merge_patch(
    json_object(
        'longitude', coalesce(value -> '$.geometry.coordinates[0]', value -> '$.geometry.x'),
        'latitude', coalesce(value -> '$.geometry.coordinates[1]', value -> '$.geometry.y')
    ),
    coalesce(value -> '$.properties', value -> '$.attributes', value)
)::VARCHAR END
FROM raw
"""


def raw_records(file: File, form: Form, span: Span | None = None) -> Iterator[Records]:
    """Everything after the header, in batches that are never empty."""
    for records in _table_rows(file) if form.kind == "table" else _scan(file, form, span):
        if len(records) and records.offsets[0] <= form.header_line:
            records = records.take(np.flatnonzero(records.offsets > form.header_line))
        if len(records):
            yield _rewritten(records, FLATTEN_FEATURES) if form.wrapper == "features" else records


def raw_messages(file: File) -> Iterator[pa.Array]:
    """Each record or line in UTF-8, a header included. Bytes that do not decode go as they are."""
    form = replace(find_form(file), header_line=0)
    if form.kind == "delimited" and form.width == 1:
        form = Form("lines")
    encoding = None
    for records in raw_records(file, form):
        if form.kind == "table":
            yield rows_as_json(records.values)
            continue
        encoding = encoding or encoding_of(records.values)
        values = pc.coalesce(decode(records.values, encoding).view(pa.binary()), records.values)
        if form.kind in ("json_array", "json_values"):
            yield _rewritten(
                replace(records, values=values), "SELECT try(json(value))::VARCHAR FROM raw"
            ).values
        else:
            yield pc.ascii_rtrim(values.view(pa.string()), "\r\n").view(pa.binary())


def rows_as_json(rows: pa.Table) -> pa.Array:
    return whole(evaluate("SELECT to_json(_rows)::VARCHAR FROM _rows", _rows=rows)[0]).cast(pa.binary())


def _scan(file: File, form: Form, span: Span | None) -> Iterator[Records]:
    with open_text(file) as stream:
        blocks = Blocks(stream, file.name, 1 + stream.read(form.start).count(b"\n"))
        if span:
            stream.seek(span.start)
            blocks = Blocks(stream, file.name, span.line, span.end)
        if form.kind == "delimited":
            yield from scan_delimited(blocks, form.delimiter, form.width)
        elif form.kind in ("lines", "json_lines"):
            yield from scan_lines(blocks)
        else:
            in_array = form.kind == "json_array"
            yield from scan_json(blocks, file.name, in_array=in_array, first_array_only=bool(form.wrapper))


def _table_rows(file: File) -> Iterator[Records]:
    first = 1
    for batch in _parquet_batches(file) if file.frame is None else file.frame.to_batches(TABLE_ROWS):
        yield Records(pa.table(batch), first + np.arange(len(batch)))
        first += len(batch)


def _parquet_batches(file: File) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet

    try:
        with file.open() as stream:
            yield from pyarrow.parquet.ParquetFile(stream).iter_batches(TABLE_ROWS)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{file.name} is damaged or cut off ({error}). Download it again.") from error


def _rewritten(records: Records, query: str) -> Records:
    """Where the query gives NULL, a record stays as it was."""
    values = whole(evaluate(query, raw=pa.table({"value": decode(records.values, None)}))[0])
    return replace(records, values=pc.coalesce(values.cast(pa.binary()), records.values))
