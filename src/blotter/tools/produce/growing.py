"""The records of a file or pipe that is still being written, as messages."""

import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from blotter.errors import UsageError
from blotter.formats.detection import Form, find_form
from blotter.formats.file import from_bytes
from blotter.formats.records import raw_records
from blotter.sources.files import expand
from blotter.tools.produce.tail import LINE_BYTES, Lines, piped, tail
from blotter.values.text import decode, encoding_of

OPEN_QUOTE_SECONDS = 5  # after that, it was a stray quote and not a field of several lines


def growing_messages(name: str, stop: threading.Event) -> Iterator[tuple[Form, pa.Array] | None]:
    """None while the writer is quiet. The form is a new object whenever the file starts afresh."""
    form, held, held_since, afresh = Form("lines"), b"", 0.0, True
    for data, starts_file in _lines(name, stop):
        if starts_file:
            yield from _messages(name, form, held)
            held, afresh = b"", True
        if afresh and data.strip():
            form, afresh = _form(name, data), False
        was_holding, data = bool(held), held + data
        impatient = was_holding and (
            time.monotonic() - held_since > OPEN_QUOTE_SECONDS or len(data) > LINE_BYTES
        )
        end = len(data) if impatient or form.kind != "delimited" else _end_of_closed_quotes(data)
        data, held = data[:end], data[end:]
        if data or not was_holding:
            held_since = time.monotonic()
        yield from _messages(name, form, data) if data else [None]
    yield from _messages(name, form, held)


def _lines(name: str, stop: threading.Event) -> Iterator[Lines]:
    path = Path(name).expanduser()
    if name == "-":
        yield from piped(sys.stdin.fileno(), stop)
    elif path.is_fifo():
        with path.open("rb") as pipe:
            yield from piped(pipe.fileno(), stop)
    elif [file.path for file in expand(name)] == [path]:
        yield from tail(path, stop)
    else:
        raise UsageError(f"--follow reads one plain text file, and {name} is not one.")


def _form(name: str, head: bytes) -> Form:
    form = find_form(from_bytes(name, head))
    first_line = head.strip().splitlines()[0].rstrip()
    if form.kind.startswith("json") and first_line.endswith(b"}") and b"[" not in first_line[:1]:
        return Form("json_lines")
    if form.kind not in ("delimited", "json_lines") or b"\0" in first_line:
        raise UsageError(
            f"--follow needs a record on each line, as in CSV or JSON Lines, and no UTF-16; {name} differs."
        )
    return form


def _end_of_closed_quotes(data: bytes) -> int:
    end, is_open = len(data), data.count(b'"') % 2
    while is_open:
        start = data.rfind(b"\n", 0, end - 1) + 1
        is_open ^= data.count(b'"', start, end) % 2
        end = start
    return end


def _messages(name: str, form: Form, data: bytes) -> Iterator[tuple[Form, pa.Array]]:
    if not data:
        return
    for records in raw_records(from_bytes(name, data), replace(form, header_line=0)):
        text = pc.coalesce(
            decode(records.values, encoding_of(records.values)).view(pa.binary()), records.values
        )
        yield form, pc.ascii_rtrim(text.view(pa.string()), "\r\n").view(pa.binary())
