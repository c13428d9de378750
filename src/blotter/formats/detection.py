"""Telling from the start of a file how its records are laid out."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Literal

import pyarrow as pa

from blotter import limits
from blotter.errors import DataError
from blotter.formats.file import File
from blotter.formats.names import Wanted, locate
from blotter.jobs.source import SourceSpec
from blotter.values.text import WIDE, encoding_of, name_encoding

HEAD_BYTES = 256 * 1024
DELIMITERS = ",;\t|"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

# Portals wrap their records in an object, as GeoJSON, CKAN and ArcGIS do.
WRAPPED_ARRAY = re.compile(rb'"(features|records|results|data|rows|items)"\s*:\s*(?=\[\s*[{\]])')
JSON_START = re.compile(rb'\s*(\[\s*(\{|\]\s*$)|\{\s*["}])')


@dataclass(frozen=True)
class Form:
    kind: Literal["lines", "delimited", "json_lines", "json_array", "json_values", "table"]
    delimiter: str = ","
    width: int = 0
    header: tuple[str, ...] | None = None
    header_line: int = 0  # the last line before the records
    wrapper: str | None = None  # the key that holds a JSON array
    start: int = 0  # the bytes before that array
    encoding: str | None = None  # of the bytes that are not UTF-8


@contextmanager
def open_text(file: File) -> Iterator[IO[bytes]]:
    """The file with ASCII's own bytes for ASCII, which takes transcoding only for UTF-16."""
    with file.open() as stream:
        head = stream.read(4096)
        stream.seek(len(BYTE_ORDER_MARK) if head.startswith(BYTE_ORDER_MARK) else 0)
        if head.count(0) * 8 <= len(head):
            yield stream
            return
        encoding = name_encoding(head, WIDE)
        if encoding is None:
            raise DataError(f"{file.name} is not text, nor Parquet, xlsx, zip or gzip.")
        try:
            yield pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
        except UnicodeError as error:
            raise DataError(f"{file.name} is damaged or cut off ({error}). Download it again.") from error


def find_form(file: File, source: SourceSpec | None = None) -> Form:
    """With a source, the header is the row that names most of its fields; without, the first full row."""
    with file.open() as stream:
        if file.frame is not None or stream.read(4) == b"PAR1":
            return Form("table")
    if source and source.format == "text":
        return Form("lines")
    with open_text(file) as stream:
        head = stream.read(HEAD_BYTES)
    if JSON_START.match(head):
        return _json_form(head)
    encoding = encoding_of(
        pa.array(head.splitlines()[: -1 if len(head) == HEAD_BYTES else None], pa.binary())
    )
    text = head.decode(encoding or "utf-8", "replace")
    wanted = {name: source.names_of(name) for name in source.fields} if source else {}
    delimiters = dict.fromkeys((source.delimiter if source else "") + DELIMITERS)
    likely = [each for each in delimiters if each in text] or list(delimiters)[:1]
    _, form = max((_delimited_form(text, each, wanted, encoding) for each in likely), key=lambda fit: fit[0])
    if form.width > limits.COLUMNS:
        raise DataError(f"{file.name} has {form.width:,} columns; the limit is {limits.COLUMNS:,}.")
    if source and source.format == "json" and form.header is None and re.search(rb'(?m)^\s*\{\s*"', head):
        return Form("json_lines")
    return form


def _json_form(head: bytes) -> Form:
    lines = [line.strip() for line in head.splitlines()[:20] if line.strip()]
    if lines[0].startswith(b"["):
        return Form("json_array")
    if len(lines) > 1 and any(map(_is_object, lines[:2] if lines[0].endswith(b"}") else ())):
        return Form("json_lines")
    if wrapper := WRAPPED_ARRAY.search(head):
        return Form("json_array", wrapper=wrapper[1].decode(), start=wrapper.end())
    return Form("json_lines" if sum(map(_is_object, lines)) * 2 >= len(lines) else "json_values")


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line.decode("latin-1")), dict)
    except (ValueError, RecursionError):
        return False


def _delimited_form(
    text: str, delimiter: str, wanted: Wanted, encoding: str | None
) -> tuple[tuple[int, ...], Form]:
    """The form with this delimiter, after a measure of how well it fits."""
    rows = list(islice(_rows(text, delimiter), 4 * limits.TITLE_LINES))
    if not rows:
        return (0, 0, 0), Form("delimited", delimiter, max(len(wanted), 1))
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    top = rows[: limits.TITLE_LINES]
    if wanted:
        line, header = max(top, key=lambda row: len(set(locate(wanted, row[1]).values())))
        matches = len(set(locate(wanted, header).values()))
    else:
        filled = [sum(map(bool, map(str.strip, cells))) if len(cells) >= width - 1 else 0 for _, cells in top]
        line, header = next(
            row for row, count in zip(top, filled, strict=True) if count * 3 >= max(filled) * 2
        )
        matches = 0
    fit = (matches, widths[width] if width > 1 else 0, width)
    if wanted and not matches:
        return fit, Form("delimited", delimiter, width, encoding=encoding)
    # Some programs end every row, or only the header, with the delimiter.
    padded_rows = width == len(header) + 1 and not any(cells[-1] for _, cells in rows if len(cells) == width)
    padded_header = width == len(header) - 1 and not header[-1]
    width = width if padded_rows or padded_header else len(header)
    return fit, Form("delimited", delimiter, width, tuple(header[:width]), line, encoding=encoding)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    try:
        yield from ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
    except csv.Error:
        return
