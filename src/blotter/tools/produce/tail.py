"""The lines of a file or pipe that is still being written."""

import logging
import os
import select
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from blotter.errors import DataError

log = logging.getLogger("blotter")

POLL_SECONDS = 0.05
READ_BYTES = 2**20
LINE_BYTES = 16 * 2**20
FINGERPRINT_BYTES = 256


class Lines(NamedTuple):
    """Whole lines with their ends; none while the writer is quiet."""

    data: bytes
    starts_file: bool


def tail(path: Path, stop: threading.Event) -> Iterator[Lines]:
    """From the file's start until `stop`, and from the start again when it is truncated or replaced."""
    while not stop.is_set():
        with path.open("rb", buffering=0) as file:
            yield from _whole_lines(_appended(file, path, stop), str(path), stop)


def piped(descriptor: int, stop: threading.Event) -> Iterator[Lines]:
    """Until the pipe closes, or `stop`."""
    return _whole_lines(_arriving(descriptor, stop), "standard input", stop)


def _whole_lines(pieces: Iterator[bytes], name: str, stop: threading.Event) -> Iterator[Lines]:
    unfinished, starts_file = b"", True
    for piece in pieces:
        data = unfinished + piece
        # A final CR may be half of CRLF, so it waits for the next byte.
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        unfinished = data[end:]
        if len(unfinished) > LINE_BYTES:
            raise DataError(f"{name} has a line over the limit of {LINE_BYTES >> 20} MB. Is it a text file?")
        yield Lines(data[:end], starts_file)
        starts_file = starts_file and not end
    if unfinished and stop.is_set():
        log.warning("The last line of %s is unfinished and was left out", name)
    elif unfinished:
        yield Lines(unfinished + b"\n", starts_file)


def _arriving(descriptor: int, stop: threading.Event) -> Iterator[bytes]:
    while not stop.is_set():
        if not select.select([descriptor], [], [], POLL_SECONDS)[0]:
            yield b""
        elif piece := os.read(descriptor, READ_BYTES):
            yield piece
        else:
            return


def _appended(file: BinaryIO, path: Path, stop: threading.Event) -> Iterator[bytes]:
    last = b""
    while not stop.is_set():
        replaced = _is_replaced(
            file, path
        )  # asked before reading, so the old file's last lines are not missed
        # Size alone would miss a file that was emptied and has already outgrown its old self.
        file.seek(-len(last), os.SEEK_CUR)
        data = file.read(len(last) + READ_BYTES)
        if not data.startswith(last):
            log.info("%s was truncated; reading it from its start", path)
            return
        piece, last = data[len(last) :], data[-FINGERPRINT_BYTES:]
        if replaced and not piece:
            log.info("%s was replaced; reading the new file from its start", path)
            return
        yield piece
        if not piece:
            stop.wait(POLL_SECONDS)


def _is_replaced(file: BinaryIO, path: Path) -> bool:
    """Only once the new file has content: until then, the writer may still be using the old one."""
    try:
        now = path.stat()
    except FileNotFoundError:
        return False
    return now.st_size > 0 and not os.path.samestat(now, os.fstat(file.fileno()))
