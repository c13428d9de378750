"""The records of a file or pipe that is still being written."""

import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blotter.errors import UsageError
from blotter.formats.detection import detect_growing_format
from blotter.formats.file import from_bytes
from blotter.formats.format import Format
from blotter.sources.files import expand
from blotter.tools.produce.tail import LINE_BYTES, Lines, piped, tail
from blotter.values.batch import Records

OPEN_QUOTE_SECONDS = 5  # after that, it was a stray quote and not a field of several lines


class NewRecords(NamedTuple):
    format: Format
    records: Records
    starts_file: bool


def growing_records(name: str, stop: threading.Event) -> Iterator[NewRecords | None]:
    """Yields records as they are written, and None while the writer is quiet."""
    scanner = _Scanner(name)
    for lines in _lines(name, stop):
        if lines.starts_file:
            yield from scanner.finish()
            scanner = _Scanner(name)
        batches = list(scanner.add(lines.data))
        yield from batches
        if not batches:
            yield None
    yield from scanner.finish()


class _Scanner:
    """Cuts one file's lines into records as they come, holding back a record that is not finished."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._format: Format | None = None
        self._starts_file = True
        self._held, self._held_since = b"", 0.0

    def add(self, lines: bytes) -> Iterator[NewRecords]:
        was_holding, data = bool(self._held), self._held + lines
        if self._format is None and not data.strip():
            self._held = data[-LINE_BYTES:]
            self._held_since = time.monotonic()
            return
        self._format = self._format or _format(self._name, data)
        gives_up = was_holding and (
            time.monotonic() - self._held_since > OPEN_QUOTE_SECONDS or len(data) > LINE_BYTES
        )
        end = len(data) if gives_up else self._format.end_of_records(data)
        self._held = data[end:]
        if end or not was_holding:
            self._held_since = time.monotonic()
        yield from self._scan(data[:end])

    def finish(self) -> Iterator[NewRecords]:
        return self._scan(self._held)

    def _scan(self, data: bytes) -> Iterator[NewRecords]:
        if not data or (format := self._format) is None:
            return
        self._format = replace(format, header_line=0)  # later lines are counted from 1 again
        for records in filter(len, format.scan(from_bytes(self._name, data))):
            yield NewRecords(format, records, self._starts_file)
            self._starts_file = False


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


def _format(name: str, head: bytes) -> Format:
    if format := detect_growing_format(name, head):
        return format
    raise UsageError(
        f"{name} cannot be followed. --follow needs a record on each line, as in CSV or JSON Lines, and no UTF-16."
    )
